//! Shows other commands, on any machine, that a run is still going on.
//!
//! A run creates an empty namespace before anything else, and keeps changing an annotation on it.
//! That namespace is the run's registration. Others watch for a change and never read the time in
//! it, so the machines' clocks need not agree. A Lease would be the usual object for this, but a
//! run must work without the right to write one.

use std::time::Duration;

use serde_json::json;

use super::ownership::RunId;
use super::timestamp::timestamp;
use crate::base::{Error, Result};
use crate::k8s::api::AnyObject;
use crate::k8s::kinds;
use crate::targets::live::client::{Client, if_found};

const RENEWED: &str = "schedbench/renewed";
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A run is dead after 20 s without a renewal. Polls are counted in place of seconds, so that an
/// outage of the API server, during which no run can renew, does not count.
const MAX_POLLS_WITHOUT_RENEWAL: u32 = 40;

/// Returns the name of the namespace that registers the run.
pub(super) fn namespace(run: &RunId) -> String {
    format!("schedbench-{run}")
}

/// Creates the run's namespace, and returns its uid.
pub(super) async fn register(client: &Client, run: &RunId) -> Result<String> {
    let mut manifest =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace(run)}});
    run.mark(&mut manifest);
    let stored = client
        .all(&kinds::NAMESPACE)
        .create(&manifest)
        .await
        .and_then(|stored| stored.identity());
    let stored = stored
        .map_err(|error| error.while_trying(format_args!("create Namespace {}", namespace(run))))?;
    Ok(stored.uid)
}

/// Renews the registration until that fails, and returns the error.
pub(super) async fn keep_alive(client: &Client, run: &RunId) -> Error {
    let namespaces = client.all(&kinds::NAMESPACE);
    loop {
        let renewal = json!({"metadata": {"annotations": {RENEWED: timestamp()}}});
        let stored = namespaces.patch(&namespace(run), &renewal).await;
        let stored = stored.and_then(|stored| stored.decode::<AnyObject>());
        match if_found(stored) {
            Ok(Some(stored)) if stored.metadata.deletion_timestamp.is_none() => {}
            Ok(_) => {
                return Error::run(format!(
                    "the run's namespace {} was deleted, as a clean-up does when a run has been \
                     suspended for 20 s",
                    namespace(run)
                ));
            }
            Err(error) => {
                return error.while_trying(format_args!("change Namespace {}", namespace(run)));
            }
        }
        tokio::time::sleep(RENEWAL_INTERVAL).await;
    }
}

/// Waits until the run has either renewed its registration or failed to for too long. A run without
/// a registration is dead.
pub(super) async fn is_alive(client: &Client, run: &RunId) -> Result<bool> {
    let namespaces = client.all(&kinds::NAMESPACE);
    let mut first_seen = None;
    for _ in 0..=MAX_POLLS_WITHOUT_RENEWAL {
        let stored = namespaces.get(&namespace(run)).await;
        let stored = if_found(stored.and_then(|stored| stored.decode::<AnyObject>()));
        let stored = stored.map_err(|error| {
            error.while_trying(format_args!("read Namespace {}", namespace(run)))
        })?;
        let Some(mut stored) = stored.filter(|stored| stored.metadata.deletion_timestamp.is_none())
        else {
            return Ok(false);
        };
        let renewed = stored.metadata.annotations.remove(RENEWED);
        if *first_seen.get_or_insert_with(|| renewed.clone()) != renewed {
            return Ok(true);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(false)
}
