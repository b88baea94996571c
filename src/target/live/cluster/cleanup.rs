//! Removes what runs left in a cluster, found by their label alone.

use futures::{StreamExt, stream};
use hyper::Method;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;

use super::RUN_LABEL;
use crate::manifest::api::ObjectMeta;
use crate::model::{Error, Result};
use crate::target::live::client::{Answer, Client, ClusterAccess, if_found};
use crate::target::live::runtime;

const AT_ONCE: usize = 16;
/// Everything that a run may create. Pods go first, while their nodes and classes still exist.
const RESOURCES: [(&str, &str); 10] = [
    ("/api/v1", "pods"),
    ("/api/v1", "services"),
    ("/api/v1", "configmaps"),
    ("/api/v1", "secrets"),
    ("/api/v1", "serviceaccounts"),
    ("/apis/policy/v1", "poddisruptionbudgets"),
    ("/api/v1", "nodes"),
    ("/apis/scheduling.k8s.io/v1", "priorityclasses"),
    ("/apis/node.k8s.io/v1", "runtimeclasses"),
    ("/api/v1", "namespaces"),
];

/// How many objects of one resource a run had left.
#[derive(Debug)]
pub(crate) struct Leftover {
    pub run: String,
    pub resource: &'static str,
    pub count: usize,
}

#[derive(Deserialize)]
struct Item {
    metadata: ObjectMeta,
}

/// Removes the objects of one run, or of all. A dry run only counts them.
pub(crate) fn cleanup(access: &ClusterAccess, run: Option<&str>, dry_run: bool) -> Result<Vec<Leftover>> {
    if let Some(run) = run.filter(|run| run.is_empty() || !run.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
        return Err(Error::input(format!("--run: `{run}` is not a run's id; --dry-run lists them")));
    }
    let selector = run.map_or_else(|| RUN_LABEL.to_owned(), |run| format!("{RUN_LABEL}={run}"));
    runtime()?.block_on(async { sweep(&Client::for_cluster(access).await?, &selector, dry_run).await })
}

pub(crate) async fn remove_run(client: &Client, selector: &str) -> Result<()> {
    sweep(client, selector, false).await.map(drop)
}

/// A refusal does not stop the rest from being removed; a server that does not answer does.
async fn sweep(client: &Client, selector: &str, dry_run: bool) -> Result<Vec<Leftover>> {
    let (mut leftovers, mut first_fault) = (Vec::new(), None);
    for (root, resource) in RESOURCES {
        let items = match client.list::<Item>(&format!("{root}/{resource}"), selector).await {
            Ok((items, _)) => items,
            Err(error) if error.code.is_none() => return Err(error.while_trying(format_args!("list {resource}"))),
            Err(error) => {
                first_fault.get_or_insert(error.while_trying(format_args!("list {resource}")));
                continue;
            }
        };
        let mut counts = IndexMap::<&str, usize>::new();
        let items: Vec<_> = items.iter().map(|item| &item.metadata).filter(|it| !is_leaving(resource, it)).collect();
        items.iter().filter_map(|it| it.labels.get(RUN_LABEL)).for_each(|run| *counts.entry(run).or_default() += 1);
        leftovers.extend(counts.into_iter().map(|(run, count)| Leftover { run: run.to_owned(), resource, count }));
        let removals = items.iter().filter(|_| !dry_run).map(|metadata| remove(client, root, resource, metadata));
        let mut removals = stream::iter(removals).buffer_unordered(AT_ONCE);
        while let Some(removal) = removals.next().await {
            match removal.map_err(|error| (error.code, error.while_trying(format_args!("delete {resource}")))) {
                Ok(()) => {}
                Err((None, fault)) => return Err(fault),
                Err((_, fault)) => drop(first_fault.get_or_insert(fault)),
            }
        }
    }
    first_fault.map_or(Ok(leftovers), Err)
}

/// A deleted namespace lingers until the cluster's own controller has emptied it.
fn is_leaving(resource: &str, metadata: &ObjectMeta) -> bool {
    resource == "namespaces" && metadata.deletion_timestamp.is_some()
}

async fn remove(client: &Client, root: &str, resource: &str, metadata: &ObjectMeta) -> Answer<()> {
    let ObjectMeta { name, namespace, uid, finalizers, .. } = metadata;
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    let path = format!("{root}{scope}/{resource}/{name}");
    if !finalizers.is_empty() {
        if_found(client.send(Method::PATCH, &path, &json!({"metadata": {"uid": uid, "finalizers": null}})).await)?;
    }
    let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
    if_found(client.send(Method::DELETE, &path, &options).await).map(drop)
}
