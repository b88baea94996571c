//! Removes the DaemonSets' pods that a run's deleted nodes leave behind.
//!
//! These pods never ran and never can. The cluster would take about a minute to collect them.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use hyper::StatusCode;

use super::ownership::RUN_LABEL;
use super::placement::is_daemon;
use crate::k8s::api::{AnyObject, Pod};
use crate::k8s::kinds;
use crate::targets::live::client::{ApiResult, Client, EVERYTHING, GracePeriod};

/// Deletes the DaemonSets' pods that are bound to one of `node_names`, unless a node of that name
/// exists.
pub(super) async fn remove_daemon_pods(
    client: &Client,
    node_names: &HashSet<String>,
    concurrency: usize,
) -> ApiResult<()> {
    if node_names.is_empty() {
        return Ok(());
    }
    let not_of_any_run = format!("!{RUN_LABEL}");
    let mut pods: Vec<Pod> = client.all(&kinds::POD).list(&not_of_any_run).await?;
    pods.retain(|pod| is_daemon(pod) && node_names.contains(&pod.spec.node_name));
    if pods.is_empty() {
        return Ok(());
    }
    // Another node may have taken one of the names by now, and then the pods are that node's.
    let nodes: Vec<AnyObject> = client.all(&kinds::NODE).list(EVERYTHING).await?;
    let taken: HashSet<String> = nodes.into_iter().map(|node| node.metadata.name).collect();
    pods.retain(|pod| !taken.contains(&pod.spec.node_name));
    stream::iter(&pods)
        .map(Ok)
        .try_for_each_concurrent(concurrency, |pod| delete(client, pod))
        .await
}

async fn delete(client: &Client, pod: &Pod) -> ApiResult<()> {
    let pods = client.namespaced(&kinds::POD, &pod.metadata.namespace);
    let deletion = pods.delete(
        &pod.metadata.name,
        Some(&pod.metadata.uid),
        GracePeriod::Zero,
    );
    match deletion.await {
        // Either the name is another pod's by now, or a policy protects the pod and the cluster
        // will collect it.
        Err(error) if error.is(StatusCode::CONFLICT) || error.is(StatusCode::FORBIDDEN) => Ok(()),
        answer => answer,
    }
}
