//! Evicts the pods of a node that has a `NoExecute` taint, once they have tolerated it for as long
//! as they say, as Kubernetes' taint eviction controller does. Disruption budgets do not apply.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::interface::{Context, Controller};
use crate::base::limits::LONGEST_DURATION;
use crate::base::{EndCause, Event, GroupId, Moment, NodeId, PodId, Result, Span, WarningCode};
use crate::k8s::api::{Taint, TaintEffect};
use crate::k8s::{NodeInstance, PodInstance};
use crate::scenario::script::action::{Origin, Wake};
use crate::scenario::script::world::{Deletion, World};

#[derive(Default)]
pub(super) struct TaintEviction {
    tainted_nodes: FxHashSet<NodeId>,
    /// The nodes whose taints may have changed since the last poll.
    changed_nodes: Vec<NodeId>,
    /// The pods that have come to a tainted node since the last poll.
    arrived_pods: Vec<PodId>,
    evictions: FxHashMap<PodId, Eviction>,
    agenda: BTreeSet<(Moment, PodId)>,
}

#[derive(Clone, Copy)]
struct Eviction {
    /// When the pod began to tolerate the taints.
    since: Moment,
    due: Moment,
    /// Whether the pod is a replacement that was put on a node which was tainted already. That can
    /// go on for ever, so no wait includes such an eviction.
    is_repeated: bool,
}

impl TaintEviction {
    /// Plans, moves or cancels the eviction of a pod, by its node's taints and its tolerations as
    /// they are now.
    fn review(&mut self, pod: PodId, has_just_arrived: bool, world: &World) {
        let earlier = self.evictions.remove(&pod);
        if let Some(earlier) = earlier {
            self.agenda.remove(&(earlier.due, pod));
        }
        let Some(known) = world.pods.active(pod) else {
            return;
        };
        let node = known.node.and_then(|node| world.nodes.get(node));
        let Some(tolerated) = node.and_then(|node| time_tolerated(&known.instance, node)) else {
            return;
        };
        let since = earlier.map_or(world.now, |earlier| earlier.since);
        let eviction = Eviction {
            since,
            due: since + tolerated,
            is_repeated: earlier.map_or(has_just_arrived && known.is_replacement, |it| {
                it.is_repeated
            }),
        };
        self.evictions.insert(pod, eviction);
        self.agenda.insert((eviction.due, pod));
    }
}

impl Controller for TaintEviction {
    fn observe(&mut self, _now: Moment, event: &Event, world: &mut World) {
        match *event {
            Event::NodeSeen { node, .. } => {
                let was_tainted = self.tainted_nodes.remove(&node);
                let instance = world.nodes.get(node);
                if instance.is_some_and(|it| evicting_taints(it).next().is_some()) {
                    self.tainted_nodes.insert(node);
                } else if !was_tainted {
                    return;
                }
                self.changed_nodes.push(node);
            }
            Event::Bound { pod, node, .. } | Event::Placed { pod, node }
                if self.tainted_nodes.contains(&node) =>
            {
                self.arrived_pods.push(pod);
            }
            _ => {}
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        for pod in std::mem::take(&mut self.arrived_pods) {
            self.review(pod, true, context.world);
            if self
                .evictions
                .get(&pod)
                .is_some_and(|eviction| eviction.is_repeated)
            {
                context.world.warnings.raise(
                    WarningCode::EvictedAgain,
                    "evicted pods came back to a node whose `NoExecute` taint they tolerate for a \
                     while, and will be evicted again; add a `NoSchedule` taint to keep them off",
                );
            }
        }
        for node in std::mem::take(&mut self.changed_nodes) {
            for &pod in context.world.pods.on_node(node) {
                self.review(pod, false, context.world);
            }
        }
        while let Some(&(due, pod)) = self.agenda.first() {
            if due > context.now || context.outbox.is_full() {
                return Ok(Wake::At(due));
            }
            // A patch may have given the pod a longer toleration.
            self.review(pod, false, context.world);
            let Some(&eviction) = self.evictions.get(&pod).filter(|it| it.due <= context.now)
            else {
                continue;
            };
            if eviction.is_repeated {
                context.world.pods.mark_churned(pod);
            }
            context.delete_pod(pod, Deletion::Graceful, EndCause::Tainted);
            self.review(pod, false, context.world);
        }
        Ok(Wake::At(Moment::NEVER))
    }

    fn next_planned_change(&self, groups: &[GroupId], world: &World) -> Option<Moment> {
        let is_awaited = |pod: &PodId| {
            let known = world.pods.active(*pod);
            !self.evictions[pod].is_repeated
                && known
                    .is_some_and(|known| groups.contains(&known.group) && world.is_awaited(known))
        };
        let (due, _) = self.agenda.iter().find(|(_, pod)| is_awaited(pod))?;
        Some(*due)
    }

    fn background_origin(&self) -> Origin {
        Origin::Controller
    }
}

fn evicting_taints(node: &NodeInstance) -> impl Iterator<Item = &Taint> {
    let taints = node.spec().taints.iter();
    taints.filter(|taint| taint.effect == TaintEffect::NoExecute)
}

/// Returns how long a pod may stay on a node, or `None` if it may stay for ever. For each taint,
/// the first toleration that covers it counts.
fn time_tolerated(pod: &PodInstance, node: &NodeInstance) -> Option<Span> {
    let pod = &pod.template.pod;
    // Deleting a static pod's mirror does not stop the pod.
    if pod
        .metadata
        .owner_references
        .iter()
        .any(|owner| owner.kind == "Node")
    {
        return None;
    }
    let seconds = evicting_taints(node).filter_map(|taint| {
        match pod
            .spec
            .tolerations
            .iter()
            .find(|toleration| toleration.covers(taint))
        {
            Some(toleration) => toleration.toleration_seconds,
            None => Some(0),
        }
    });
    let time = Span::from_secs(seconds.min()?.max(0) as u64);
    (time <= LONGEST_DURATION).then_some(time)
}
