//! Finds a kind's collection by asking the API server, so that a scenario can create custom
//! resources too.

use std::collections::HashMap;

use kube::api::{Api, ApiResource};
use kube::core::GroupVersion;
use kube::discovery::{ApiCapabilities, pinned_group};
use tokio::sync::Mutex;

use super::Client;
use super::collection::Collection;
use super::error::{ApiError, ApiResult, if_found};

type ServedResources = Vec<(ApiResource, ApiCapabilities)>;

/// A cache of the resources that each API version served when the server was last asked. A kind
/// that it lacks is asked for again, because the scenario may have defined the kind since.
#[derive(Default)]
pub(crate) struct Discovery {
    resources_by_version: Mutex<HashMap<String, ServedResources>>,
}

impl Discovery {
    /// Returns the kind's objects in all namespaces, or `None` if the server has no such kind.
    pub async fn collection(
        &self,
        client: &Client,
        api_version: &str,
        kind: &str,
    ) -> ApiResult<Option<Collection>> {
        let find_in = |resources: &ServedResources| {
            let mut resources = resources.iter();
            let (resource, capabilities) = resources.find(|(resource, _)| resource.kind == kind)?;
            let api = Api::dynamic(client.kube.clone(), resource, &capabilities.scope);
            Some(Collection::new(api))
        };
        let mut known = self.resources_by_version.lock().await;
        if let Some(collection) = known.get(api_version).and_then(find_in) {
            return Ok(Some(collection));
        }
        let resources = served_resources(client, api_version).await?;
        let collection = find_in(&resources);
        known.insert(api_version.to_owned(), resources);
        Ok(collection)
    }
}

async fn served_resources(client: &Client, api_version: &str) -> ApiResult<ServedResources> {
    let version: GroupVersion = api_version
        .parse()
        .map_err(|error| ApiError::without_status(&error))?;
    let group = pinned_group(&client.kube, &version).await;
    match if_found(group.map_err(ApiError::from))? {
        Some(group) => Ok(group.versioned_resources(&version.version)),
        None => Ok(Vec::new()),
    }
}
