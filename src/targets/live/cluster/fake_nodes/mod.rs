//! Manages a run's fake nodes, which are Node objects without a machine in a shared cluster, and
//! makes up for the resources that DaemonSets' pods take on them.
//!
//! No taint keeps off a DaemonSet that tolerates everything. So a node's allocatable resources are
//! always what the scenario says plus what the DaemonSets' pods on it request, which leaves the
//! run's pods exactly the resources that the scenario gives. A node that expects such pods gets the
//! label that the run's pods select only once they are all there.

mod guard;
mod heartbeat;
mod intended_node;

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use self::guard::Guard;
use self::intended_node::IntendedNode;
use super::isolation::PIN_LABEL;
use super::ownership::RunId;
use super::placement::ClusterPod;
use super::timestamp::stamp_heartbeats;
use crate::k8s::api::Node;
use crate::k8s::{ResourceList, kinds};
use crate::targets::live::client::{ApiResult, Client, Collection, if_found};

/// How long a new node waits for a DaemonSet's pod. The wait needs a limit, because a quota may
/// keep the DaemonSet from creating any pod.
const DAEMON_POD_TIMEOUT: Duration = Duration::from_secs(20);
const DAEMON_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The run's nodes. The back end creates, patches and deletes them, while the [`Guard`] watches
/// them and sends their heartbeats.
pub(crate) struct FakeNodes {
    client: Client,
    run: RunId,
    state: Mutex<SharedState>,
    /// This is held while a node's allocatable resources are written, so that an older sum cannot
    /// overtake a newer one.
    resizing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct SharedState {
    /// The nodes that the run has created and not deleted, by name.
    nodes: HashMap<String, FakeNode>,
    /// What the run has written to the latest node of each name. An entry is made before its node
    /// exists, and stays afterwards.
    intended_nodes: HashMap<String, IntendedNode>,
    /// The names of all nodes that the run has created, including those that have gone.
    names_used: HashSet<String>,
    /// The uids of the nodes that the scenario itself has deleted.
    deleted: HashSet<String>,
    /// The pods that are not the run's, by the name of their node and then by uid. Pods on every
    /// node are kept, because a pod stays bound to the name of a deleted node for a while, and so
    /// can be on a fake node from the moment that node is created.
    foreign_pods: HashMap<String, HashMap<String, ForeignPod>>,
    /// The names of the nodes that are new, or whose foreign pods have changed.
    to_inspect: HashSet<String>,
    /// The DaemonSets whose pods a new node waits for.
    daemon_sets: Vec<ClusterPod>,
}

struct FakeNode {
    uid: String,
    created: Instant,
    /// Whether the node has the label that the run's pods select.
    is_selectable: bool,
    /// The allocatable resources that the scenario gives the node.
    allocatable: ResourceList,
    /// The resources for DaemonSets' pods that the stored node has on top of `allocatable`.
    added: ResourceList,
}

/// A pod that the run did not create.
struct ForeignPod {
    /// The namespace and the name.
    key: String,
    owner: String,
    /// What the pod requests, if it is a DaemonSet's. Any other foreign pod on a fake node stops
    /// the run.
    daemon_requests: Option<ResourceList>,
}

impl SharedState {
    fn pods_on(&self, node: &str) -> impl Iterator<Item = &ForeignPod> {
        self.foreign_pods
            .get(node)
            .into_iter()
            .flat_map(HashMap::values)
    }

    /// Returns the sum of the requests of the DaemonSets' pods on a node.
    fn daemon_requests(&self, node: &str) -> ResourceList {
        let mut total = ResourceList::new();
        for pod in self.pods_on(node) {
            let Some(requests) = &pod.daemon_requests else {
                continue;
            };
            for (resource, amount) in requests {
                let sum = total.entry(resource.clone()).or_default();
                *sum = *sum + *amount;
            }
        }
        total
    }

    /// Returns the DaemonSets that have yet to get a pod onto the node.
    fn awaited_daemon_sets(&self, node: &Node) -> Vec<String> {
        let has_arrived = |owner: &str| {
            self.pods_on(&node.metadata.name)
                .any(|pod| pod.owner == owner)
        };
        let expected = self
            .daemon_sets
            .iter()
            .filter(|daemon_set| daemon_set.runs_as_daemon_on(node));
        expected
            .map(|daemon_set| daemon_set.owner.clone())
            .filter(|owner| !has_arrived(owner))
            .collect()
    }
}

impl FakeNode {
    fn allocatable_with(&self, added: &ResourceList) -> ResourceList {
        let mut total = self.allocatable.clone();
        for (resource, amount) in &mut total {
            *amount = *amount + added.get(resource).copied().unwrap_or_default();
        }
        total
    }
}

impl FakeNodes {
    pub(super) fn new(client: Client, run: RunId, daemon_sets: Vec<ClusterPod>) -> Self {
        let state = Mutex::new(SharedState {
            daemon_sets,
            ..SharedState::default()
        });
        Self {
            client,
            run,
            state,
            resizing: tokio::sync::Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, SharedState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stored_nodes(&self) -> Collection {
        self.client.all(&kinds::NODE)
    }

    fn uid_of(&self, name: &str) -> Option<String> {
        self.state().nodes.get(name).map(|node| node.uid.clone())
    }

    /// Creates a node, and returns its uid once the run's pods may use it.
    pub async fn create(&self, manifest: &Value) -> ApiResult<String> {
        let node = Node::deserialize(manifest)?;
        let name = &node.metadata.name;
        let expects_daemons = self
            .state()
            .daemon_sets
            .iter()
            .any(|daemon_set| daemon_set.runs_as_daemon_on(&node));
        let mut manifest = manifest.clone();
        // The node controller remembers the last heartbeat under a node's name even after the node
        // has gone. Without a new time it would take this node for an earlier run's, and mark it
        // unreachable at once.
        stamp_heartbeats(&mut manifest["status"]["conditions"]);
        if expects_daemons {
            json_patch::merge(
                &mut manifest,
                &json!({"metadata": {"labels": {PIN_LABEL: null}}}),
            );
        }
        let intended = IntendedNode::new(&manifest)?;
        self.state().intended_nodes.insert(name.clone(), intended);
        let stored = self.stored_nodes().create(&manifest).await?;
        let uid = stored.identity()?.uid;
        let created = FakeNode {
            uid: uid.clone(),
            created: Instant::now(),
            is_selectable: !expects_daemons,
            allocatable: node.allocatable().clone(),
            added: ResourceList::new(),
        };
        self.state().nodes.insert(name.clone(), created);
        self.state().names_used.insert(name.clone());
        self.state().to_inspect.insert(name.clone());

        self.await_daemons(&node).await;
        self.make_room(name).await?;
        if expects_daemons {
            let pin = json!({"metadata": {"uid": uid, "labels": {PIN_LABEL: self.run}}});
            self.note_patch(name, &pin)?;
            self.stored_nodes().patch(name, &pin).await?;
            if let Some(node) = self.state().nodes.get_mut(name) {
                node.is_selectable = true;
            }
        }
        Ok(uid)
    }

    /// Waits until each DaemonSet that is expected on the node has a pod there. A DaemonSet that
    /// times out is not waited for on later nodes either.
    async fn await_daemons(&self, node: &Node) {
        let started = Instant::now();
        loop {
            let awaited = self.state().awaited_daemon_sets(node);
            if awaited.is_empty() {
                return;
            }
            if started.elapsed() > DAEMON_POD_TIMEOUT {
                self.state()
                    .daemon_sets
                    .retain(|daemon_set| !awaited.contains(&daemon_set.owner));
            }
            tokio::time::sleep(DAEMON_POLL_INTERVAL).await;
        }
    }

    /// Brings a node's allocatable resources in line with the DaemonSets' pods that are on it now.
    async fn make_room(&self, name: &str) -> ApiResult<()> {
        let _resizing = self.resizing.lock().await;
        let patch = {
            let mut state = self.state();
            let needed = state.daemon_requests(name);
            let Some(node) = state
                .nodes
                .get_mut(name)
                .filter(|node| node.added != needed)
            else {
                return Ok(());
            };
            node.added = needed;
            let allocatable = node.allocatable_with(&node.added);
            json!({"metadata": {"uid": node.uid}, "status": {"allocatable": allocatable}})
        };
        self.note_patch(name, &patch)?;
        if_found(self.stored_nodes().patch_status(name, &patch).await).map(drop)
    }

    /// Adds the requests of the DaemonSets' pods to the allocatable amounts in a scenario's patch.
    /// The caller holds the returned lock until it has sent the patch.
    pub async fn adjust_patch(
        &self,
        name: &str,
        patch: &mut Value,
    ) -> Option<tokio::sync::MutexGuard<'_, ()>> {
        let changes = patch.pointer_mut("/status/allocatable")?.as_object_mut()?;
        let resizing = self.resizing.lock().await;
        let mut state = self.state();
        let node = state.nodes.get_mut(name)?;
        for (resource, amount) in changes {
            let Ok(quantity) = Deserialize::deserialize(&*amount) else {
                node.allocatable.remove(resource);
                continue;
            };
            node.allocatable.insert(resource.clone(), quantity);
            *amount = json!(quantity + node.added.get(resource).copied().unwrap_or_default());
        }
        Some(resizing)
    }

    /// Records a patch that the run is about to send, so that its effect is not taken for somebody
    /// else's change.
    pub fn note_patch(&self, name: &str, patch: &Value) -> ApiResult<()> {
        match self.state().intended_nodes.get_mut(name) {
            Some(intended) => Ok(intended.note_patch(patch)?),
            None => Ok(()),
        }
    }

    /// Returns the names of all the nodes that the run has created, including those that have gone.
    pub(super) fn names_used(&self) -> HashSet<String> {
        self.state().names_used.clone()
    }

    /// Notes that the scenario is about to delete the node, so that the guard does not take the
    /// deletion for a fault.
    pub fn expect_deletion(&self, name: &str) {
        let mut state = self.state();
        if let Some(node) = state.nodes.remove(name) {
            state.deleted.insert(node.uid);
        }
    }
}
