//! Watches a run's nodes and the pods of others, and stops the run when a change would harm the
//! cluster or invalidate the result. It also sends the nodes' heartbeats, and renews the namespace
//! that shows other commands that the run is alive (its registration).
//!
//! The survey is the reading of the cluster before the run, and a hazard is a way in which the run
//! and the cluster could interfere. A foreign pod is one that the run did not create.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedSender};

use super::{FakeNodes, ForeignPod, SharedState, heartbeat};
use crate::base::{Error, Result};
use crate::k8s::api::{Node, ObjectMeta, Pod};
use crate::k8s::{PodTemplate, kinds};
use crate::targets::live::client::{Versioned, WatchEvent};
use crate::targets::live::cluster::additions::Additions;
use crate::targets::live::cluster::daemon_sets::DaemonSets;
use crate::targets::live::cluster::hazard::{self, Hazard, gains_empty_domain};
use crate::targets::live::cluster::ownership::RUN_LABEL;
use crate::targets::live::cluster::placement::{is_daemon, owner_of, requested_resources};
use crate::targets::live::cluster::registration;

const INSPECTION_INTERVAL: Duration = Duration::from_millis(50);
const DAEMON_SET_INTERVAL: Duration = Duration::from_secs(2);

/// The background checks of a run in a shared cluster.
pub(crate) struct Guard {
    pub fake_nodes: Arc<FakeNodes>,
    pub real_nodes: Vec<Node>,
    pub planned_nodes: Vec<Node>,
    pub planned_pods: Vec<Arc<PodTemplate>>,
    pub(in crate::targets::live::cluster) surveyed_daemon_sets: DaemonSets,
    pub accepted_hazards: Vec<Hazard>,
}

impl Guard {
    /// Runs until the run has to stop, and returns the reason.
    pub async fn watch(self) -> Error {
        let FakeNodes { client, run, .. } = &*self.fake_nodes;
        let (sender, mut faults) = mpsc::unbounded_channel();
        let own = run.selector();
        let foreign = format!("{RUN_LABEL}!={run}");
        let nodes = client.watch_quiet(&kinds::NODE, &own, |event| {
            report(&sender, self.observe_nodes(event))
        });
        let pods = client.watch_quiet(&kinds::POD, &foreign, |event| {
            report(&sender, self.observe_pods(event))
        });
        tokio::select! {
            Some(fault) = faults.recv() => fault,
            error = nodes => error.while_trying("watch nodes"),
            error = pods => error.while_trying("watch the cluster's own pods"),
            fault = self.keep_inspecting() => fault,
            fault = self.keep_checking_daemon_sets() => fault,
            fault = heartbeat::keep_ready(&self.fake_nodes) => fault,
            fault = registration::keep_alive(client, run) => fault,
        }
    }

    fn observe_nodes(&self, event: WatchEvent<Value>) -> Result<()> {
        match event {
            WatchEvent::Stored(node) => self.check_node(&node),
            WatchEvent::Deleted(node) => match self.own_metadata(&node) {
                Some(metadata) => Err(deleted_node_error(&metadata.name)),
                None => Ok(()),
            },
            WatchEvent::Listed {
                items,
                requested_at,
            } => {
                self.check_all_present(&items, requested_at)?;
                for node in &items {
                    self.check_node(node)?;
                }
                Ok(())
            }
        }
    }

    /// Returns the metadata of a node that the run created. This is `None` for a node that only has
    /// the run's label, and for one that the scenario has deleted.
    fn own_metadata(&self, node: &Value) -> Option<ObjectMeta> {
        let metadata = ObjectMeta::deserialize(&node["metadata"]).ok()?;
        let is_deleted = self.fake_nodes.state().deleted.contains(&metadata.uid);
        (self.fake_nodes.run.has_created(&metadata) && !is_deleted).then_some(metadata)
    }

    fn check_node(&self, node: &Value) -> Result<()> {
        let Some(metadata) = self.own_metadata(node) else {
            return Ok(());
        };
        let name = &metadata.name;
        if metadata.deletion_timestamp.is_some() {
            return Err(deleted_node_error(name));
        }
        // The survey cannot find this hazard in a cluster that had no node.
        if node["spec"]["podCIDR"].is_string() && !self.accepted_hazards.contains(&Hazard::PodCidrs)
        {
            let cause = format!("the fake node {name} was given one");
            return Err(Error::run(Hazard::PodCidrs.refusal(&[cause])));
        }
        let mut conditions = node["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        if conditions.any(|condition| {
            condition["type"] == "Ready" && condition["reason"] == "NodeStatusUnknown"
        }) {
            return Err(Error::run(format!(
                "the cluster marked the run's node {name} unreachable, because its heartbeats did \
                 not arrive in time"
            )));
        }
        self.check_unchanged(name, node)
    }

    fn check_unchanged(&self, name: &str, node: &Value) -> Result<()> {
        let mut state = self.fake_nodes.state();
        let Some(intended) = state.intended_nodes.get_mut(name) else {
            return Ok(());
        };
        match intended.foreign_change(node) {
            Ok(None) => Ok(()),
            Ok(Some(field)) => Err(Error::run(format!(
                "something other than the scenario changed {field} of the run's node {name}, \
                 which changes the result; make whatever manages the cluster's nodes pass over \
                 those with the label {RUN_LABEL}"
            ))),
            Err(error) => Err(Error::run(format!(
                "cannot read the run's node {name}: {error}"
            ))),
        }
    }

    /// Fails if a fresh list lacks a node that existed when the list was requested.
    fn check_all_present(&self, listed: &[Value], requested_at: Instant) -> Result<()> {
        let present: HashSet<&str> = listed
            .iter()
            .filter_map(|node| node["metadata"]["uid"].as_str())
            .collect();
        for (name, node) in &self.fake_nodes.state().nodes {
            if node.created < requested_at && !present.contains(node.uid.as_str()) {
                return Err(deleted_node_error(name));
            }
        }
        Ok(())
    }

    fn observe_pods(&self, event: WatchEvent<WatchedPod>) -> Result<()> {
        match event {
            WatchEvent::Stored(watched) => self.observe_pod(&watched.pod),
            WatchEvent::Deleted(watched) => {
                self.forget_pod(&watched.pod);
                Ok(())
            }
            WatchEvent::Listed { items, .. } => {
                self.forget_all_pods();
                for watched in &items {
                    self.observe_pod(&watched.pod)?;
                }
                Ok(())
            }
        }
    }

    fn observe_pod(&self, pod: &Pod) -> Result<()> {
        if pod.status.is_finished() {
            self.forget_pod(pod);
            return Ok(());
        }
        if pod.spec.node_name.is_empty() {
            return self.check_pending_pod(pod);
        }
        let daemon_requests = is_daemon(pod).then(|| requested_resources(pod));
        let foreign = ForeignPod {
            key: key_of(pod),
            owner: owner_of(pod),
            daemon_requests,
        };
        let mut state = self.fake_nodes.state();
        let node = &pod.spec.node_name;
        state.to_inspect.insert(node.clone());
        state
            .foreign_pods
            .entry(node.clone())
            .or_default()
            .insert(pod.metadata.uid.clone(), foreign);
        Ok(())
    }

    fn forget_pod(&self, pod: &Pod) {
        let mut state = self.fake_nodes.state();
        if let Some(pods) = state.foreign_pods.get_mut(&pod.spec.node_name) {
            pods.remove(&pod.metadata.uid);
            state.to_inspect.insert(pod.spec.node_name.clone());
        }
    }

    fn forget_all_pods(&self) {
        let mut state = self.fake_nodes.state();
        let forgotten = std::mem::take(&mut state.foreign_pods);
        state.to_inspect.extend(forgotten.into_keys());
    }

    /// Fails if one of the cluster's own pods preempts the run's pods, or is kept pending by the
    /// fake nodes.
    fn check_pending_pod(&self, pod: &Pod) -> Result<()> {
        let scheduled = pod.status.condition("PodScheduled");
        if scheduled.is_none_or(|condition| condition.reason != "Unschedulable") {
            return Ok(());
        }
        let nominee = &pod.status.nominated_node_name;
        if self.is_selectable_fake_node(nominee) {
            return Err(Error::run(format!(
                "the cluster's own pod {} preempted the run's pods on the fake node {nominee}, \
                 which changes the result",
                key_of(pod)
            )));
        }
        // The workload may be newer than the survey of the cluster.
        if !self.accepted_hazards.contains(&Hazard::TopologySpread)
            && gains_empty_domain(&pod.spec, &self.real_nodes, &self.planned_nodes)
        {
            return Err(Error::run(Hazard::TopologySpread.refusal(&[owner_of(pod)])));
        }
        Ok(())
    }

    fn is_selectable_fake_node(&self, name: &str) -> bool {
        let state = self.fake_nodes.state();
        state.nodes.get(name).is_some_and(|node| node.is_selectable)
    }

    /// Checks the hazards of DaemonSets again whenever they change. It polls, because DaemonSets
    /// are few and a list needs no right beyond those of the survey.
    async fn keep_checking_daemon_sets(&self) -> Error {
        let run = Additions {
            nodes: &self.planned_nodes,
            pods: &self.planned_pods,
            scheduler_settings: &[],
        };
        let mut checked = self.surveyed_daemon_sets.clone();
        loop {
            tokio::time::sleep(DAEMON_SET_INTERVAL).await;
            let present = match DaemonSets::list(&self.fake_nodes.client).await {
                Ok(present) => present,
                // The survey has judged whether the run may go ahead without this right.
                Err(error) if error.is(StatusCode::FORBIDDEN) => {
                    return std::future::pending().await;
                }
                Err(error) => return error.while_trying("list daemonsets"),
            };
            if present != checked
                && let Err(fault) =
                    hazard::check_daemon_sets(&present, &run, &self.accepted_hazards)
            {
                return fault;
            }
            checked = present;
        }
    }

    /// Keeps up to date the extra allocatable resources that each fake node has for DaemonSets'
    /// pods. A node and a pod on it become known in either order, so each only adds the node to
    /// `to_inspect`, and this loop does the work.
    async fn keep_inspecting(&self) -> Error {
        loop {
            let outdated = match self.inspect() {
                Ok(outdated) => outdated,
                Err(fault) => return fault,
            };
            for name in outdated {
                if let Err(error) = self.fake_nodes.make_room(&name).await {
                    return error.while_trying(format_args!(
                        "make room for DaemonSets' pods on Node {name}"
                    ));
                }
            }
            tokio::time::sleep(INSPECTION_INTERVAL).await;
        }
    }

    /// Takes and returns the nodes in `to_inspect`, whose extra resources for DaemonSets' pods may
    /// be out of date. It fails if one of them has a foreign pod that is not a DaemonSet's.
    fn inspect(&self) -> Result<Vec<String>> {
        let mut state = self.fake_nodes.state();
        let mut outdated = Vec::new();
        for name in std::mem::take(&mut state.to_inspect) {
            if !state.nodes.contains_key(&name) {
                continue;
            }
            if state
                .pods_on(&name)
                .any(|pod| pod.daemon_requests.is_none())
            {
                return Err(foreign_pods_error(&state));
            }
            outdated.push(name);
        }
        Ok(outdated)
    }
}

/// A pod with the resource version that a watch resumes from.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
struct WatchedPod {
    pod: Pod,
    resource_version: String,
}

impl TryFrom<Value> for WatchedPod {
    type Error = serde_json::Error;

    fn try_from(manifest: Value) -> Result<Self, Self::Error> {
        Ok(Self {
            pod: Pod::deserialize(&manifest)?,
            resource_version: manifest.resource_version().to_owned(),
        })
    }
}

impl Versioned for WatchedPod {
    fn resource_version(&self) -> &str {
        &self.resource_version
    }
}

fn report(faults: &UnboundedSender<Error>, outcome: Result<()>) {
    if let Err(fault) = outcome {
        // Sending fails only once the run is over.
        let _ = faults.send(fault);
    }
}

fn key_of(pod: &Pod) -> String {
    format!("{}/{}", pod.metadata.namespace, pod.metadata.name)
}

fn deleted_node_error(node: &str) -> Error {
    Error::run(format!(
        "the run's nodes were deleted by something else, {node} first; a cloud's node controller \
         or an autoscaler may remove nodes that have no machine"
    ))
}

/// Returns an error that names every foreign pod on a fake node, other than those of DaemonSets.
fn foreign_pods_error(state: &SharedState) -> Error {
    let mut bindings = Vec::new();
    for node in state.nodes.keys() {
        let intruders = state
            .pods_on(node)
            .filter(|pod| pod.daemon_requests.is_none());
        bindings.extend(
            intruders.map(|pod| format!("pod {} is bound to the fake node {node}", pod.key)),
        );
    }
    bindings.sort();
    Error::run(format!(
        "the cluster's own {}; no pod can run there; the cluster deletes such pods about a minute \
         after the node, or you can with `kubectl delete --force`",
        bindings.join(", ")
    ))
}
