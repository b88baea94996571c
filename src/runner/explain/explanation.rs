//! Turns the trace of one scheduling attempt into names and scores that can be printed. Both
//! `explain` and `verify` show an attempt in this form.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use crate::base::{NodeId, Warnings};
use crate::scheduler::cluster::{Cluster, Pod, Slot};
use crate::scheduler::{NodeNote, Rejected, Trace};

/// The outcome of one scheduling attempt, with nodes and pods given by name. The order of the
/// fields is that of the JSON output.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Explanation {
    /// The nodes that passed every filter.
    pub feasible: Vec<String>,
    /// The weighted scores, by node and then by plugin.
    pub scores: IndexMap<String, IndexMap<&'static str, i64>>,
    /// The total score of each node.
    pub totals: IndexMap<String, i64>,
    /// The nodes that tie for the top score, or the only feasible node.
    pub best: Vec<String>,
    /// What kube-scheduler would say of a pod that gets no node.
    pub message: Option<String>,
    /// The node that preemption nominated the pod to.
    pub nominated: Option<String>,
    /// The pods that preemption would evict, as `namespace/name`.
    pub victims: Vec<String>,
    /// The devices that the pod would have, by feasible node and then by claim. Each is written
    /// `request=driver/pool/device`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub devices: BTreeMap<String, BTreeMap<String, Vec<String>>>,
    /// The explained pod, as `namespace/name`.
    pub pod: String,
    /// The number of nodes in the cluster.
    pub nodes: usize,
    /// The rejected nodes, largest group first. A node that is neither here nor feasible was not
    /// looked at.
    pub rejected: Vec<RejectedNodes>,
    /// The node among `best` that the pod goes to, unless chance decides that.
    #[serde(skip)]
    pub winner: Option<String>,
    #[serde(skip)]
    pub warnings: Warnings,
}

/// The nodes that one plugin rejected for the same reasons.
#[derive(Serialize)]
pub(crate) struct RejectedNodes {
    pub plugin: &'static str,
    pub reasons: Vec<String>,
    /// What lies behind the reasons, where the plugin can say more than kube-scheduler does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    pub nodes: Vec<String>,
}

impl Explanation {
    /// Starts an explanation that names the pod and has no outcome yet.
    pub fn of(pod: &Pod, cluster: &Cluster) -> Self {
        Self {
            pod: full_name(pod),
            nodes: cluster.nodes().len(),
            ..Self::default()
        }
    }

    /// Adds why the pod got no node, and what preemption would do about it.
    pub fn add_rejection(&mut self, rejected: &Rejected, cluster: &Cluster) {
        self.message = Some(rejected.failure.to_string());
        if let Some(preemption) = &rejected.preemption {
            let slot = cluster.slot_of(preemption.node);
            self.nominated = slot.map(|slot| node_name(slot, cluster));
            self.victims = preemption.victims.iter().map(full_name).collect();
            self.victims.sort();
        }
    }

    /// Notes the node that the attempt chose, if it was not drawn.
    pub fn add_choice(&mut self, node: NodeId, trace: &Trace, cluster: &Cluster) {
        if !trace.was_drawn {
            self.winner = cluster.slot_of(node).map(|slot| node_name(slot, cluster));
        }
    }

    /// Adds what the filters and the scores said of each node.
    pub fn add_trace(&mut self, trace: &Trace, cluster: &Cluster) {
        self.feasible = sorted_node_names(&trace.feasible, cluster);
        self.best = sorted_node_names(&trace.best, cluster);
        self.rejected = group_rejections(trace, cluster);
        self.devices.clear();
        for slot in &trace.feasible {
            if let Some(NodeNote::Devices(devices)) = trace.notes.get(slot) {
                self.devices
                    .insert(node_name(*slot, cluster), devices.clone());
            }
        }

        let mut scored: Vec<Slot> = trace.totals.keys().copied().collect();
        scored.sort_by_cached_key(|slot| node_name(*slot, cluster));
        self.totals.clear();
        self.scores.clear();
        for slot in scored {
            let name = node_name(slot, cluster);
            self.totals.insert(name.clone(), trace.totals[&slot]);
            self.scores.insert(name, scores_by_plugin(trace, slot));
        }
    }
}

fn scores_by_plugin(trace: &Trace, node: Slot) -> IndexMap<&'static str, i64> {
    let mut by_plugin = IndexMap::new();
    for (plugin, scores) in &trace.scores {
        if let Some(score) = scores.get(&node) {
            by_plugin.insert(*plugin, *score);
        }
    }
    by_plugin
}

/// Groups the rejected nodes by plugin and reasons, largest group first.
fn group_rejections(trace: &Trace, cluster: &Cluster) -> Vec<RejectedNodes> {
    let mut by_cause = IndexMap::<_, Vec<Slot>>::new();
    for rejection in &trace.rejections {
        let reasons: Vec<String> = rejection
            .reasons
            .iter()
            .map(|reason| reason.to_string())
            .collect();
        for slot in &rejection.nodes {
            let cause = match trace.notes.get(slot) {
                Some(NodeNote::Cause(cause)) => Some(cause),
                _ => None,
            };
            let key = (rejection.plugin, reasons.clone(), cause);
            by_cause.entry(key).or_default().push(*slot);
        }
    }
    let mut groups = Vec::new();
    for ((plugin, reasons, cause), slots) in by_cause {
        groups.push(RejectedNodes {
            plugin,
            reasons,
            cause: cause.cloned(),
            nodes: sorted_node_names(&slots, cluster),
        });
    }
    groups.sort_by_key(|group| Reverse(group.nodes.len()));
    groups
}

fn node_name(slot: Slot, cluster: &Cluster) -> String {
    cluster.node(slot).info.name.clone()
}

fn sorted_node_names(slots: &[Slot], cluster: &Cluster) -> Vec<String> {
    let mut names: Vec<String> = slots.iter().map(|slot| node_name(*slot, cluster)).collect();
    names.sort();
    names.dedup();
    names
}

fn full_name(pod: &Pod) -> String {
    format!("{}/{}", pod.spec.namespace(), pod.name())
}
