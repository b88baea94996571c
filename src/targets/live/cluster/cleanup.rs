//! Removes what a run created in a cluster. A run does that at its own end, and the next run or
//! `schedbench cleanup` does it for one that died.

use std::collections::HashSet;

use futures::future::try_join_all;
use futures::{StreamExt, stream};
use hyper::StatusCode;
use indexmap::IndexSet;
use serde_json::json;

use super::ownership::{RUN_LABEL, RunId};
use super::{registration, stranded};
use crate::base::{Error, Result};
use crate::k8s::api::{AnyObject, ObjectMeta};
use crate::k8s::kinds::{self, Kind, Removal, Scope};
use crate::targets::live::client::{ApiResult, Client, ClusterAccess, GracePeriod, if_found};
use crate::targets::live::runtime::runtime;

const CONCURRENT_DELETIONS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CleanupAction {
    Remove,
    /// Counts the objects and removes nothing, for `--dry-run`.
    Count,
}

/// What a clean-up found under one run's label.
pub(crate) struct Leftover {
    pub run: RunId,
    pub verdict: Verdict,
}

/// Whether a run is still renewing its registration, which is a namespace that it updates as a
/// heartbeat. Only a dead run's objects are touched.
pub(crate) enum Verdict {
    StillRunning,
    Dead(SweepReport),
}

/// What one pass over a run's objects found.
#[derive(Default)]
pub(crate) struct SweepReport {
    /// How many objects of each resource the run had left.
    pub counts: Vec<(&'static str, usize)>,
    /// Objects that have the run's label though it did not create them, such as `nodes/worker-3`.
    pub spared: Vec<String>,
    /// The names of the nodes that the run is known to have had.
    node_names: HashSet<String>,
}

/// Removes or counts the objects of one run, or of every run if none is named. A run that is still
/// going on is left alone.
pub(crate) fn cleanup(
    access: &ClusterAccess,
    run: Option<&str>,
    action: CleanupAction,
) -> Result<Vec<Leftover>> {
    let run = run
        .map(str::parse::<RunId>)
        .transpose()
        .map_err(|fault| Error::input(format!("--run: {fault}")))?;
    runtime()?.block_on(async {
        let (client, _) = Client::reach(access).await?;
        let runs = match run {
            Some(run) => IndexSet::from([run]),
            None => labelled_runs(&client, &kinds_to_clean_up()).await?,
        };
        sweep_if_dead(&client, runs, action).await
    })
}

/// The clean-up with which every run starts. It looks for runs only among namespaces, which a run
/// creates first and removes last, and nodes, which can do harm. That avoids listing all of the
/// cluster's pods.
pub(super) async fn remove_dead_runs(client: &Client) -> Result<Vec<Leftover>> {
    let runs = labelled_runs(client, &[&kinds::NODE, &kinds::NAMESPACE]).await?;
    sweep_if_dead(client, runs, CleanupAction::Remove).await
}

/// Returns the kinds that a clean-up looks for, in the order in which it removes them.
fn kinds_to_clean_up() -> Vec<&'static Kind> {
    // Nodes go first, because they are what can harm the cluster. Namespaces go last, because one
    // of them is the run's registration.
    let first = [&kinds::NODE, &kinds::LEASE, &kinds::POD];
    let last = &kinds::NAMESPACE;
    let mut others: Vec<&Kind> = kinds::all()
        .filter(|kind| kind.removal != Removal::NotListed)
        .filter(|kind| !first.contains(kind) && *kind != last)
        .collect();
    // An object in a namespace may refer to one outside, so it goes before those.
    others.sort_by_key(|kind| kind.scope == Scope::Cluster);
    first.into_iter().chain(others).chain([last]).collect()
}

/// Returns the runs whose label is on any object of these kinds.
async fn labelled_runs(client: &Client, kinds: &[&Kind]) -> Result<IndexSet<RunId>> {
    let mut runs = IndexSet::new();
    for kind in kinds {
        let objects = list(client, kind, RUN_LABEL).await;
        let objects =
            objects.map_err(|error| error.while_trying(format_args!("list {}", kind.plural)))?;
        runs.extend(objects.iter().filter_map(RunId::on_label_of));
    }
    Ok(runs)
}

async fn sweep_if_dead(
    client: &Client,
    runs: IndexSet<RunId>,
    action: CleanupAction,
) -> Result<Vec<Leftover>> {
    let are_alive =
        try_join_all(runs.iter().map(|run| registration::is_alive(client, run))).await?;
    let mut leftovers = Vec::new();
    for (run, is_alive) in runs.into_iter().zip(are_alive) {
        let verdict = if is_alive {
            Verdict::StillRunning
        } else {
            Verdict::Dead(sweep(client, &run, action, HashSet::new()).await?)
        };
        leftovers.push(Leftover { run, verdict });
    }
    Ok(leftovers)
}

/// Removes or counts one run's objects. A rejected request does not stop the rest from being
/// removed, but an outage does. `node_names` may name nodes of the run that have gone already,
/// whose DaemonSets' pods are then removed too.
pub(super) async fn sweep(
    client: &Client,
    run: &RunId,
    action: CleanupAction,
    node_names: HashSet<String>,
) -> Result<SweepReport> {
    let mut swept = SweepReport {
        node_names,
        ..SweepReport::default()
    };
    let mut first_fault = None;
    for kind in kinds_to_clean_up() {
        let Err(error) = sweep_kind(client, run, kind, action, &mut swept).await else {
            continue;
        };
        let fault = error.while_trying(format_args!("remove {}", kind.plural));
        if error.is_outage() {
            return Err(fault);
        }
        first_fault.get_or_insert(fault);
    }
    if action == CleanupAction::Remove
        && let Err(error) =
            stranded::remove_daemon_pods(client, &swept.node_names, CONCURRENT_DELETIONS).await
    {
        first_fault.get_or_insert(
            error.while_trying("remove DaemonSets' pods from the deleted fake nodes"),
        );
    }
    match first_fault {
        Some(fault) => Err(fault),
        None => Ok(swept),
    }
}

async fn sweep_kind(
    client: &Client,
    run: &RunId,
    kind: &Kind,
    action: CleanupAction,
    swept: &mut SweepReport,
) -> ApiResult<()> {
    let labelled = list(client, kind, &run.selector()).await?;
    let (created, others): (Vec<_>, Vec<_>) = labelled
        .into_iter()
        .partition(|object| run.has_created(object));
    swept.spared.extend(
        others
            .iter()
            .map(|object| format!("{}/{}", kind.plural, object.name)),
    );
    if !created.is_empty() {
        swept.counts.push((kind.plural, created.len()));
    }
    if *kind == kinds::NODE {
        swept
            .node_names
            .extend(created.iter().map(|node| node.name.clone()));
    }
    if action == CleanupAction::Count {
        return Ok(());
    }
    let deletions = created.iter().map(|object| delete(client, kind, object));
    let mut deletions = stream::iter(deletions).buffer_unordered(CONCURRENT_DELETIONS);
    let mut outcome = Ok(());
    while let Some(deletion) = deletions.next().await {
        match deletion {
            Err(error) if error.is_outage() => return Err(error),
            deletion => outcome = outcome.and(deletion),
        }
    }
    outcome
}

async fn list(client: &Client, kind: &Kind, selector: &str) -> ApiResult<Vec<ObjectMeta>> {
    let collection = match kind.removal {
        Removal::ListedIfAllowed {
            only_in: Some(namespace),
        } => client.namespaced(kind, namespace),
        _ => client.all(kind),
    };
    let is_optional = kind.removal != Removal::Listed;
    let objects = match collection.list::<AnyObject>(selector).await {
        Ok(objects) => objects,
        Err(error) if error.is(StatusCode::FORBIDDEN) && is_optional => Vec::new(),
        Err(error) => return Err(error),
    };
    // A deleted namespace lingers until the cluster's own controller has emptied it.
    let is_leaving =
        |object: &ObjectMeta| *kind == kinds::NAMESPACE && object.deletion_timestamp.is_some();
    Ok(objects
        .into_iter()
        .map(|object| object.metadata)
        .filter(|object| !is_leaving(object))
        .collect())
}

/// Removes an object's finalizers and deletes it. Both requests name the uid, so that they cannot
/// reach another object that has taken the name since the list.
async fn delete(client: &Client, kind: &Kind, object: &ObjectMeta) -> ApiResult<()> {
    let collection = client.namespaced(kind, &object.namespace);
    if !object.finalizers.is_empty() {
        let patch = json!({"metadata": {"uid": object.uid, "finalizers": null}});
        if_found(collection.patch(&object.name, &patch).await)?;
    }
    let deletion = collection.delete(&object.name, Some(&object.uid), GracePeriod::Zero);
    match deletion.await {
        // The uid differs, or a namespace is being deleted already. Either way the object needs
        // nothing more.
        Err(error) if error.is(StatusCode::CONFLICT) => Ok(()),
        answer => answer,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_are_removed_first_and_namespaces_last_and_secrets_are_never_listed() {
        let listed = kinds_to_clean_up();
        assert_eq!(listed.first(), Some(&&kinds::NODE));
        assert_eq!(listed.last(), Some(&&kinds::NAMESPACE));
        assert!(listed.contains(&&kinds::SERVICE) && listed.contains(&&kinds::PRIORITY_CLASS));
        assert!(!listed.contains(&&kinds::SECRET) && !listed.contains(&&kinds::CONFIG_MAP));
    }
}
