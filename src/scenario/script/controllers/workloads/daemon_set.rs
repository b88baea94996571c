//! Keeps one pod of a DaemonSet on each eligible node. The pod goes through the scheduler, with a
//! node affinity that names its node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;

use super::reconciler::{Owned, Reconciler};
use super::replacement::warn_of_unreplaced_pod;
use crate::base::{EndCause, Moment, NodeId, PodId, Result, WarningCode};
use crate::input::Decoding;
use crate::k8s::api::{PodSpec, TaintEffect, UpdateKind};
use crate::k8s::{NodeInstance, PodInstance, PodTemplate, PodsOrPercent};
use crate::scenario::plan::{ControllerKind, DaemonNodes, Desired, Draw};
use crate::scenario::script::world::{Notice, Replica};

#[derive(Default)]
pub(super) struct DaemonSet {
    desired: Arc<Desired>,
    /// The template by which nodes are judged, unless no further pod can be made.
    template: Option<Arc<PodTemplate>>,
    /// The nodes that have a pod or are to get one.
    nodes: BTreeMap<NodeId, NodePods>,
    node_of: FxHashMap<PodId, NodeId>,
    /// The nodes to look at again.
    changed: BTreeSet<NodeId>,
    /// The nodes whose state a rollout has to read, because their pods are being replaced or have
    /// changed. It would take too long to read every node after each pod.
    unsettled: BTreeSet<NodeId>,
    /// The other nodes that still have an old pod, which is available and has no successor yet.
    awaiting_turn: BTreeSet<NodeId>,
    /// The nodes from which a step has deleted the pod.
    scaled_down: FxHashSet<NodeId>,
    /// The nodes of a snapshot that seem eligible, and for which it lists no pod.
    listed_without_pod: FxHashSet<NodeId>,
    is_stopped: bool,
}

/// A node's pods, even if they are terminating.
#[derive(Default)]
struct NodePods {
    current: Option<PodId>,
    /// The pod of an earlier revision, during a rolling update.
    old: Option<PodId>,
    lost: Option<Replica>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Eligibility {
    Eligible,
    /// A `NoSchedule` taint keeps a new pod off the node, but lets one stay.
    MayKeepPod,
    Ineligible,
}

impl Reconciler for DaemonSet {
    const KIND: ControllerKind = ControllerKind::DaemonSet;

    fn take_notice(&mut self, notice: Notice, owned: &mut Owned<'_>) -> Result<()> {
        match notice {
            Notice::Applied(desired) => self.apply(desired, owned)?,
            Notice::Stopped => self.is_stopped = true,
            Notice::NodeChanged(node) => {
                self.changed.insert(node);
            }
            Notice::Added(pod, instance) => {
                if let Some(node) = owned.world.nodes.named(target_node(&instance)) {
                    self.listed_without_pod.remove(&node);
                    self.node_of.insert(pod, node);
                    self.unsettled.insert(node);
                    let pods = self.nodes.entry(node).or_default();
                    // Of two listed pods on one node, the first stands for both.
                    pods.current.get_or_insert(pod);
                }
            }
            Notice::Ended(pod, cause, replica) => {
                self.unsettled.extend(self.node_of.get(&pod));
                self.note_end(pod, cause, replica);
            }
            Notice::Gone(pod) => {
                if let Some(node) = self.node_of.remove(&pod)
                    && let Some(pods) = self.nodes.get_mut(&node)
                {
                    pods.current.take_if(|current| *current == pod);
                    pods.old.take_if(|old| *old == pod);
                    self.changed.insert(node);
                }
            }
            Notice::AvailabilityChanged(pod) => self.unsettled.extend(self.node_of.get(&pod)),
        }
        Ok(())
    }

    fn reconcile(&mut self, owned: &mut Owned<'_>) -> Result<Option<Moment>> {
        while let Some(node) = self.changed.pop_first() {
            self.unsettled.insert(node);
            self.reconcile_node(node, owned)?;
            if owned.outbox.is_full() {
                return Ok(Some(owned.now));
            }
        }
        owned.set_replicas(self.nodes.len() as u32);
        if owned.state().is_rolling_out {
            self.roll_out(owned)?;
        }
        Ok(None)
    }
}

impl DaemonSet {
    fn apply(&mut self, desired: Arc<Desired>, owned: &mut Owned<'_>) -> Result<()> {
        if let Some(make) = &desired.make {
            let seed = owned.world.pods.group_seed(owned.state().owner.group);
            self.template = Some(make(Draw::ungrouped(seed, 0))?.instance.template);
        }
        if desired.outdates_pods && desired.strategy.r#type == UpdateKind::RollingUpdate {
            for pods in self.nodes.values_mut() {
                if let Some(current) = pods
                    .current
                    .take_if(|pod| !owned.is_up_to_date(*pod, &desired))
                    && let Some(older) = pods.old.replace(current)
                {
                    owned.delete(older);
                }
            }
        }
        self.unsettled.extend(self.nodes.keys());
        self.is_stopped = false;
        self.scaled_down.clear();
        self.listed_without_pod.clear();
        for (id, node) in owned.world.nodes.iter() {
            if desired.daemon_nodes == DaemonNodes::All {
                self.changed.insert(id);
            } else if self.eligibility(node) == Eligibility::Eligible {
                self.listed_without_pod.insert(id);
            }
        }
        self.desired = desired;
        Ok(())
    }

    fn note_end(&mut self, pod: PodId, cause: EndCause, replica: Replica) {
        let Some(&node) = self.node_of.get(&pod) else {
            return;
        };
        if cause.scales_down() {
            self.scaled_down.insert(node);
        } else if let Some(pods) = self.nodes.get_mut(&node)
            && cause != EndCause::DeletedByOwner
        {
            pods.lost = Some(replica);
        }
    }

    fn eligibility(&self, node: &NodeInstance) -> Eligibility {
        match &self.template {
            Some(template) => eligibility(&template.pod.spec, node),
            None => Eligibility::MayKeepPod,
        }
    }

    fn reconcile_node(&mut self, node: NodeId, owned: &mut Owned<'_>) -> Result<()> {
        let instance = owned.world.nodes.get(node);
        let eligibility = instance.map_or(Eligibility::Ineligible, |it| self.eligibility(it));
        let pods = self.nodes.entry(node).or_default();
        if pods.current.is_some() || pods.old.is_some() {
            if eligibility == Eligibility::Ineligible {
                for pod in [pods.current, pods.old].into_iter().flatten() {
                    owned.delete(pod);
                }
            }
            // With a surge, the rollout decides when the new pod joins an old one.
            return Ok(());
        }
        let has_lost_pod = pods.lost.is_some();
        if has_lost_pod && self.template.is_none() && eligibility != Eligibility::Ineligible {
            warn_of_unreplaced_pod(owned);
        }
        if eligibility == Eligibility::Eligible && self.is_meant_for(node, has_lost_pod, owned) {
            return self.create(node, owned);
        }
        self.nodes.remove(&node);
        Ok(())
    }

    /// Returns whether an eligible node is to have a pod.
    fn is_meant_for(&self, node: NodeId, has_lost_pod: bool, owned: &mut Owned<'_>) -> bool {
        if self.is_stopped
            || self.scaled_down.contains(&node)
            || self.listed_without_pod.contains(&node)
        {
            return false;
        }
        let has_unknown_rule = self.desired.daemon_nodes == DaemonNodes::LaterIfAllHaveOne
            && !self.listed_without_pod.is_empty();
        if has_unknown_rule && !has_lost_pod {
            let message = format!(
                "new nodes get no pod of the DaemonSet `{}`, because only its object tells which \
                 nodes it is for; add daemonsets to the dump",
                owned.state().owner.name
            );
            owned
                .world
                .warnings
                .raise(WarningCode::DumpLacksOwners, message);
            return false;
        }
        true
    }

    fn create(&mut self, node: NodeId, owned: &mut Owned<'_>) -> Result<()> {
        let (Some(make), Some(instance)) =
            (&self.desired.make, owned.world.nodes.get(node).cloned())
        else {
            return Ok(());
        };
        let mut new = owned.make(make)?;
        new.instance.template = pinned(&new.instance.template, &instance.name)?;
        let pods = self.nodes.entry(node).or_default();
        let pod = owned.create(new, pods.lost.take().as_ref())?;
        pods.current = Some(pod);
        self.node_of.insert(pod, node);
        Ok(())
    }

    /// Replaces as many old pods as the strategy's limits allow.
    fn roll_out(&mut self, owned: &mut Owned<'_>) -> Result<()> {
        let total = self.nodes.len() as u64;
        let limits = &self.desired.strategy.rolling_update;
        let max_surge = limits.max_surge.map_or(0, |limit| limit.rounded_up(total));
        let max_unavailable = limits.max_unavailable.unwrap_or(PodsOrPercent::Pods(1));
        let is_available = |pod: Option<PodId>| pod.is_some_and(|pod| owned.is_available(pod));

        let mut busy_nodes = 0;
        let mut outdated = Vec::new();
        for node in std::mem::take(&mut self.unsettled) {
            self.awaiting_turn.remove(&node);
            let Some(pods) = self.nodes.get(&node) else {
                continue;
            };
            let old = pods.old.filter(|old| owned.is_active(*old));
            if is_available(old) && pods.current.is_none() {
                self.awaiting_turn.insert(node);
                continue;
            }
            if pods.old.is_none() && is_available(pods.current) {
                continue;
            }
            self.unsettled.insert(node);
            outdated.extend(old.map(|old| (node, old, pods.current)));
            let is_busy = if max_surge > 0 {
                old.is_some() && pods.current.is_some() && !is_available(pods.current)
            } else {
                !is_available(pods.old) && !is_available(pods.current)
            };
            busy_nodes += u64::from(is_busy);
        }
        let limit = if max_surge > 0 {
            max_surge
        } else {
            max_unavailable.rounded_up(total).max(1)
        };

        while busy_nodes < limit
            && let Some(node) = self.awaiting_turn.pop_first()
        {
            busy_nodes += 1;
            self.unsettled.insert(node);
            outdated.extend(self.nodes[&node].old.map(|old| (node, old, None)));
        }
        outdated.sort_unstable_by_key(|(node, ..)| *node);

        // An old pod that is not available is replaced whatever the limit, as that costs nothing.
        for &(node, old, current) in &outdated {
            if let Some(current) = current {
                if owned.is_available(current) {
                    owned.delete(old);
                }
                continue;
            }
            if max_surge > 0 {
                self.create(node, owned)?;
            } else {
                owned.delete(old);
            }
        }
        let state = owned.state();
        let has_old_pods = !outdated.is_empty() || !self.awaiting_turn.is_empty();
        if !has_old_pods && state.available >= state.replicas {
            owned.set_rolling_out(false);
        }
        Ok(())
    }
}

fn eligibility(pod: &PodSpec, node: &NodeInstance) -> Eligibility {
    let has_untolerated = |effect| {
        let mut taints = node.spec().taints.iter();
        taints.any(|taint| taint.effect == effect && !taint.is_tolerated_by(&pod.tolerations))
    };
    let names_other_node = !pod.node_name.is_empty() && pod.node_name != node.name;
    if names_other_node || !node.is_selected_by(pod) || has_untolerated(TaintEffect::NoExecute) {
        Eligibility::Ineligible
    } else if has_untolerated(TaintEffect::NoSchedule) {
        Eligibility::MayKeepPod
    } else {
        Eligibility::Eligible
    }
}

/// Returns the template with a required node affinity for one node, in place of its own.
fn pinned(template: &PodTemplate, node: &str) -> Result<Arc<PodTemplate>> {
    let by_name = json!({"key": "metadata.name", "operator": "In", "values": [node]});
    let required = json!({"nodeSelectorTerms": [{"matchFields": [by_name]}]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
    let mut manifest = template.manifest.to_value();
    json_patch::merge(&mut manifest, &json!({"spec": {"affinity": affinity}}));
    template.revised(manifest, template.place.clone(), Decoding::Lenient)
}

/// Returns the node that a listed pod is on, or else the one that its affinity names.
fn target_node(pod: &PodInstance) -> &str {
    if !pod.node_name().is_empty() {
        return pod.node_name();
    }
    let required = pod.template.pod.spec.affinity.node_affinity.required.iter();
    let terms = required.flat_map(|selector| &selector.node_selector_terms);
    let mut names = terms
        .flat_map(|term| &term.match_fields)
        .flat_map(|field| &field.values);
    names.next().map_or("", String::as_str)
}
