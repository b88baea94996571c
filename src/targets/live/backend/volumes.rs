//! Stands in for the volume controller and the provisioners on a real API server. The scheduler
//! waits for them before it binds a pod with a PersistentVolumeClaim ("claim" below) whose class is
//! WaitForFirstConsumer.

use hyper::StatusCode;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::write::metadata_field;
use crate::base::Error;
use crate::k8s::api::{AnyObject, BIND_COMPLETED, SELECTED_NODE};
use crate::k8s::kinds;
use crate::k8s::provisioner::{stated_class, volume_for};
use crate::targets::live::client::{ApiResult, Client, EVERYTHING, WatchEvent, if_found};

/// Watches volumes and claims, and completes the bindings that the scheduler begins. It runs until
/// it is dropped or fails.
pub(super) async fn complete_bindings(client: Client) -> Error {
    let (sender, mut changed) = mpsc::unbounded_channel();
    let forward = |event| match event {
        WatchEvent::Listed { items, .. } => {
            for item in items {
                drop(sender.send(item));
            }
        }
        WatchEvent::Stored(item) => drop(sender.send(item)),
        WatchEvent::Deleted(_) => {}
    };
    let react = async {
        loop {
            let Some(object): Option<Value> = changed.recv().await else {
                std::future::pending().await
            };
            let is_claim = !metadata_field(&object, "namespace").is_empty();
            let outcome = if is_claim {
                provision(&client, &object).await
            } else {
                bind(&client, &object).await
            };
            if let Err(error) = if_found(outcome) {
                break error;
            }
        }
    };
    let error = tokio::select! {
        error = client.watch(&kinds::PERSISTENT_VOLUME, EVERYTHING, forward) => error,
        error = client.watch(&kinds::PERSISTENT_VOLUME_CLAIM, EVERYTHING, forward) => error,
        error = react => error,
    };
    error.while_trying("bind volumes")
}

/// Completes the binding of a volume that is reserved for a claim.
async fn bind(client: &Client, volume: &Value) -> ApiResult<()> {
    let [uid, namespace, name] = ["uid", "namespace", "name"]
        .map(|field| volume["spec"]["claimRef"][field].as_str().unwrap_or(""));
    // The scenario's volumes are sent without a claim's uid, so a uid shows that the scheduler or
    // `provision` has reserved this one.
    if uid.is_empty() || volume["status"]["phase"] == "Bound" {
        return Ok(());
    }
    let claims = client.namespaced(&kinds::PERSISTENT_VOLUME_CLAIM, namespace);
    let volumes = client.all(&kinds::PERSISTENT_VOLUME);
    let volume_name = metadata_field(volume, "name");
    let claim_patch = json!({
        "metadata": {"annotations": {BIND_COMPLETED: "yes"}},
        "spec": {"volumeName": volume_name},
    });
    claims.patch(name, &claim_patch).await?;
    let bound = json!({"status": {"phase": "Bound"}});
    claims.patch_status(name, &bound).await?;
    volumes.patch_status(volume_name, &bound).await?;
    Ok(())
}

/// Creates a volume for an unbound claim for which the scheduler has selected a node.
async fn provision(client: &Client, claim: &Value) -> ApiResult<()> {
    if !claim["spec"]["volumeName"].is_null() {
        return Ok(());
    }
    let node_name = claim["metadata"]["annotations"][SELECTED_NODE].as_str();
    let (Some(node_name), Some(class_name)) = (node_name, stated_class(claim)) else {
        return Ok(());
    };
    let node: AnyObject = client.all(&kinds::NODE).get(node_name).await?.decode()?;
    let classes = client.all(&kinds::STORAGE_CLASS);
    let class: Value = classes.get(class_name).await?.decode()?;
    let Some(volume) = volume_for(claim, &class, Some(&node.metadata.labels)) else {
        return Ok(());
    };
    match client.all(&kinds::PERSISTENT_VOLUME).create(&volume).await {
        Err(error) if !error.is(StatusCode::CONFLICT) => Err(error),
        _ => Ok(()),
    }
}
