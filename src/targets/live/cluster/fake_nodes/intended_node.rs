//! Tells the run's own changes to a fake node from those of others.
//!
//! Each of the run's writes is recorded before it is sent. The watch then shows the node in the
//! recorded states, in their order, so any other state was written by somebody else.

use std::collections::{BTreeSet, HashSet, VecDeque};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::k8s::api::{Node, Taint};
use crate::k8s::{Labels, ResourceList};

/// The node controller derives these taints from a node's conditions and `spec.unschedulable`, so
/// those fields are compared in their place. Every new node has the first taint for a moment.
const DERIVED_TAINTS: [&str; 7] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
];
/// The conditions that bring a node a taint while they are true.
const TAINTING_CONDITIONS: [&str; 4] = [
    "MemoryPressure",
    "DiskPressure",
    "PIDPressure",
    "NetworkUnavailable",
];

/// What the run has written to one node. The fields have separate histories, because one patch can
/// take two requests.
pub(super) struct IntendedNode {
    /// The parts of the node that bear on scheduling, as they are once every write has landed.
    manifest: Value,
    /// Every label that the run has ever given the node. Others may add labels of their own.
    label_keys: HashSet<String>,
    labels: History<Labels>,
    taints: History<HashSet<Taint>>,
    unschedulable: History<bool>,
    allocatable: History<ResourceList>,
    tainting_conditions: History<BTreeSet<String>>,
}

impl IntendedNode {
    pub fn new(manifest: &Value) -> serde_json::Result<Self> {
        let mut intended = Self {
            manifest: json!({}),
            label_keys: HashSet::new(),
            labels: History::default(),
            taints: History::default(),
            unschedulable: History::default(),
            allocatable: History::default(),
            tainting_conditions: History::default(),
        };
        intended.note_patch(manifest)?;
        Ok(intended)
    }

    /// Records a JSON merge patch that is about to be sent.
    pub fn note_patch(&mut self, patch: &Value) -> serde_json::Result<()> {
        let mut manifest = self.manifest.clone();
        json_patch::merge(&mut manifest, patch);
        let node = Node::deserialize(&manifest)?;
        self.label_keys.extend(node.metadata.labels.keys().cloned());
        self.labels.push(node.metadata.labels.clone());
        self.taints.push(taints(&node));
        self.unschedulable.push(node.spec.unschedulable);
        self.allocatable.push(node.allocatable().clone());
        self.tainting_conditions
            .push(tainting_conditions(&manifest));
        let status = json!({
            "capacity": node.status.capacity,
            "allocatable": node.allocatable(),
            "conditions": manifest["status"]["conditions"],
        });
        self.manifest = json!({
            "metadata": {"labels": node.metadata.labels},
            "spec": manifest["spec"],
            "status": status,
        });
        Ok(())
    }

    /// Takes the next state that the watch shows. Returns the name of a field whose value the run
    /// did not write, if there is one.
    pub fn foreign_change(&mut self, stored: &Value) -> serde_json::Result<Option<&'static str>> {
        let node = Node::deserialize(stored)?;
        let mut labels = node.metadata.labels.clone();
        labels.retain(|key, _| self.label_keys.contains(key));
        let checks = [
            (
                "spec.unschedulable",
                self.unschedulable.advance_to(&node.spec.unschedulable),
            ),
            ("spec.taints", self.taints.advance_to(&taints(&node))),
            ("metadata.labels", self.labels.advance_to(&labels)),
            (
                "status.allocatable",
                self.allocatable.advance_to(node.allocatable()),
            ),
            (
                "status.conditions",
                self.tainting_conditions
                    .advance_to(&tainting_conditions(stored)),
            ),
        ];
        Ok(checks
            .into_iter()
            .find(|(_, is_intended)| !is_intended)
            .map(|(field, _)| field))
    }
}

fn taints(node: &Node) -> HashSet<Taint> {
    node.spec
        .taints
        .iter()
        .filter(|taint| !DERIVED_TAINTS.contains(&taint.key.as_str()))
        .cloned()
        .collect()
}

/// Returns the types of the conditions for which the node controller taints the node.
fn tainting_conditions(node: &Value) -> BTreeSet<String> {
    let mut tainting_conditions = BTreeSet::new();
    let conditions = node["status"]["conditions"].as_array();
    for condition in conditions.into_iter().flatten() {
        let kind = condition["type"].as_str().unwrap_or("");
        let is_true = condition["status"] == "True";
        if (kind == "Ready" && !is_true) || (TAINTING_CONDITIONS.contains(&kind) && is_true) {
            tainting_conditions.insert(kind.to_owned());
        }
    }
    tainting_conditions
}

/// The value of a field that the watch showed last, followed by the values that the run has written
/// and the watch has yet to show.
#[derive(Default)]
struct History<T>(VecDeque<T>);

impl<T: PartialEq> History<T> {
    fn push(&mut self, value: T) {
        if self.0.back() != Some(&value) {
            self.0.push_back(value);
        }
    }

    /// Forgets the values that came before `value`. Returns `false`, and forgets nothing, if the
    /// history lacks it.
    fn advance_to(&mut self, value: &T) -> bool {
        let Some(position) = self.0.iter().position(|intended| intended == value) else {
            return false;
        };
        self.0.drain(..position);
        true
    }
}
