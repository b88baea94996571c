//! Reads and writes the objects of one kind, as JSON.

use std::collections::HashSet;

use hyper::StatusCode;
use kube::api::{Api, DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::error::{ApiError, ApiResult, if_found};
use super::resource::{AsResource, RawObject};

/// The label selector that every object matches.
pub(crate) const EVERYTHING: &str = "";
const PAGE_SIZE: u32 = 500;
/// How many times in a row a list may expire without having returned a new object.
const MAX_FRUITLESS_EXPIRIES: u32 = 3;

/// The grace period of a deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GracePeriod {
    /// The object gets the period that it asks for, if any.
    Default,
    Zero,
}

/// The objects of one kind, in one namespace or in all. Every patch is a JSON merge patch.
pub(crate) struct Collection {
    api: Api<AsResource<RawObject>>,
}

impl Collection {
    pub(super) fn new(api: Api<AsResource<RawObject>>) -> Self {
        Self { api }
    }

    /// Narrows this to one namespace, unless the kind belongs to none.
    pub fn within(self, namespace: &str) -> Self {
        Self::new(self.api.constrain(namespace))
    }

    /// Returns the collection's path in the API, which no other collection has.
    pub fn path(&self) -> &str {
        self.api.resource_url()
    }

    pub async fn get(&self, name: &str) -> ApiResult<RawObject> {
        Ok(self.api.get(name).await?.object)
    }

    /// Returns how many objects there are, without fetching them all.
    pub async fn count(&self) -> ApiResult<u64> {
        let page = self.api.list(&ListParams::default().limit(1)).await?;
        let remaining = page.metadata.remaining_item_count.unwrap_or(0);
        Ok(page.items.len() as u64 + remaining.unsigned_abs())
    }

    /// Returns every object that matches a label selector.
    pub async fn list<T: DeserializeOwned>(&self, selector: &str) -> ApiResult<Vec<T>> {
        let mut objects = Vec::new();
        self.for_each(selector, |object| objects.push(object))
            .await?;
        Ok(objects)
    }

    /// Lists a page at a time, so that whole objects never pile up in memory. kube follows pages
    /// only inside its watcher, which needs the right to watch and cannot go on after an expiry.
    ///
    /// A list's continue token expires after about five minutes. The server may then offer a token
    /// for the rest of a newer list; otherwise this starts again from the first page. Either way
    /// `take` gets each object once.
    pub async fn for_each<T: DeserializeOwned>(
        &self,
        selector: &str,
        mut take: impl FnMut(T),
    ) -> ApiResult<()> {
        let mut params = ListParams::default().labels(selector).limit(PAGE_SIZE);
        let mut taken = HashSet::new();
        let mut fruitless_expiries = 0;
        loop {
            let page = match self.api.list(&params).await.map_err(ApiError::from) {
                Ok(page) => page,
                Err(error)
                    if error.is(StatusCode::GONE)
                        && fruitless_expiries < MAX_FRUITLESS_EXPIRIES =>
                {
                    fruitless_expiries += 1;
                    params.continue_token = error.continue_token;
                    continue;
                }
                Err(error) => return Err(error),
            };
            for item in page.items {
                let identity = item.object.identity()?;
                if taken.insert((identity.namespace, identity.name)) {
                    fruitless_expiries = 0;
                    take(item.object.decode()?);
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    /// Creates an object, and returns it as stored.
    pub async fn create(&self, manifest: &Value) -> ApiResult<RawObject> {
        let object = AsResource::encode(manifest)?;
        let answer = self.api.create(&PostParams::default(), &object).await;
        let conflict = match answer.map_err(ApiError::from) {
            Ok(stored) => return Ok(stored.object),
            Err(error) if error.is(StatusCode::CONFLICT) && error.was_resent => error,
            Err(error) => return Err(error),
        };
        // The request may have collided with its own earlier try. The stored object then has the
        // manifest's labels.
        let name = manifest["metadata"]["name"].as_str().unwrap_or("");
        match if_found(self.get(name).await)? {
            Some(stored) if has_labels_of(&stored.decode()?, manifest) => Ok(stored),
            _ => Err(conflict),
        }
    }

    /// Creates an object, and fails on any conflict. Unlike [`Self::create`], this never reads the
    /// object, so it needs no right to do so.
    pub async fn create_without_reading(&self, manifest: &Value) -> ApiResult<()> {
        let object = AsResource::encode(manifest)?;
        self.api.create(&PostParams::default(), &object).await?;
        Ok(())
    }

    pub async fn create_subresource(
        &self,
        subresource: &str,
        name: &str,
        manifest: &Value,
    ) -> ApiResult<()> {
        let params = PostParams::default();
        let _: IgnoredAny = self
            .api
            .create_subresource(subresource, name, &params, manifest)
            .await?;
        Ok(())
    }

    pub async fn replace(&self, name: &str, manifest: &Value) -> ApiResult<()> {
        let object = AsResource::encode(manifest)?;
        self.api
            .replace(name, &PostParams::default(), &object)
            .await?;
        Ok(())
    }

    pub async fn replace_subresource(
        &self,
        subresource: &str,
        name: &str,
        manifest: &Value,
    ) -> ApiResult<()> {
        let params = PostParams::default();
        self.api
            .replace_subresource(subresource, name, &params, manifest)
            .await?;
        Ok(())
    }

    /// Patches an object, and returns it as stored.
    pub async fn patch(&self, name: &str, patch: &Value) -> ApiResult<RawObject> {
        let params = PatchParams::default();
        let stored = self.api.patch(name, &params, &Patch::Merge(patch)).await?;
        Ok(stored.object)
    }

    pub async fn patch_subresource(
        &self,
        subresource: &str,
        name: &str,
        patch: &Value,
    ) -> ApiResult<RawObject> {
        let params = PatchParams::default();
        let patch = Patch::Merge(patch);
        let stored = self
            .api
            .patch_subresource(subresource, name, &params, &patch)
            .await?;
        Ok(stored.object)
    }

    pub async fn patch_status(&self, name: &str, patch: &Value) -> ApiResult<RawObject> {
        self.patch_subresource("status", name, patch).await
    }

    /// Deletes an object, unless it has gone already. Given a uid, the server answers with a
    /// conflict if another object has taken the name.
    pub async fn delete(&self, name: &str, uid: Option<&str>, grace: GracePeriod) -> ApiResult<()> {
        let params = DeleteParams {
            grace_period_seconds: (grace == GracePeriod::Zero).then_some(0),
            preconditions: uid.map(|uid| Preconditions {
                uid: Some(uid.to_owned()),
                resource_version: None,
            }),
            ..DeleteParams::default()
        };
        if_found(self.api.delete(name, &params).await.map_err(ApiError::from)).map(drop)
    }
}

fn has_labels_of(stored: &Value, manifest: &Value) -> bool {
    let Some(labels) = manifest["metadata"]["labels"].as_object() else {
        return true;
    };
    labels
        .iter()
        .all(|(key, value)| stored["metadata"]["labels"][key] == *value)
}
