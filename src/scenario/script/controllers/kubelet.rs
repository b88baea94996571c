//! Emulates the kubelet behaviour that a scheduler or a controller can observe: bound pods start,
//! turn ready, finish after their lifetime, and are removed once their grace period is over. The
//! kubelet of a node that has failed does none of this until the node returns.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::interface::{Context, Controller, NodeChange};
use crate::base::{EndCause, Event, Moment, NodeId, PodId, Result, Span};
use crate::k8s::PodTemplate;
use crate::scenario::plan::Workload;
use crate::scenario::script::action::{Action, Wake};
use crate::scenario::script::outbox::Outbox;
use crate::scenario::script::world::{Deletion, NodeIds, Readiness, World};

/// Something that a kubelet will do to a pod. Tasks are ordered by due time, then by pod, then by
/// kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct KubeletTask {
    due: Moment,
    pod: PodId,
    kind: TaskKind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TaskKind {
    Start,
    /// Makes a pod ready, or a ready pod available.
    AdvanceReadiness,
    /// Goes on with the deletion of a pod that was terminating when its dump was taken.
    Terminate,
    Remove,
}

/// The kubelets of all nodes together.
pub(super) struct Kubelets {
    tasks: BinaryHeap<Reverse<KubeletTask>>,
    /// Whether to set each pod's `status.startTime`. Start times matter only to preemption, so they
    /// are left out if all pods have one priority.
    reports_start_times: bool,
    /// Whether anything in the run depends on which pods are ready.
    reports_readiness: bool,
    /// When each pod that is coming up reaches its next readiness. A task with another time is void.
    coming_up: FxHashMap<PodId, Moment>,
    /// The nodes that have failed, each with the pods that are to be removed when it returns.
    failed_nodes: FxHashMap<NodeId, Vec<PodId>>,
}

impl Kubelets {
    pub fn new(workload: &Workload) -> Self {
        Self {
            tasks: BinaryHeap::new(),
            reports_start_times: workload.has_several_priorities(),
            reports_readiness: workload.depends_on_readiness(),
            coming_up: FxHashMap::default(),
            failed_nodes: FxHashMap::default(),
        }
    }

    #[inline]
    fn admit(&mut self, pod: PodId, node: NodeId, world: &mut World) {
        let Some(known) = world.pods.get(pod) else {
            return;
        };
        let now = world.now;
        if self.reports_start_times && known.instance.start_time().is_none() {
            self.enqueue(TaskKind::Start, pod, now);
        }
        // If the node was deleted while the bind was under way, the garbage collector has missed
        // the pod, so it ends at once.
        let lifetime = if world.nodes.was_deleted(node) {
            Some(Span::ZERO)
        } else {
            known.lifetime()
        };
        if let Some(lifetime) = lifetime {
            self.enqueue_removal(pod, now + lifetime, world);
        }
    }

    /// Takes in a pod that was created on its node. It is as ready as its manifest says.
    fn admit_placed(&mut self, pod: PodId, node: NodeId, world: &mut World) {
        let Some(known) = world.pods.get(pod) else {
            return;
        };
        let template = known.instance.template.clone();
        let metadata = &template.pod.metadata;
        if metadata.deletion_timestamp.is_some() {
            let grace = metadata.deletion_grace_period_seconds.map(Span::from_secs);
            let grace = grace.unwrap_or(template.pod.spec.grace_period());
            self.enqueue(TaskKind::Terminate, pod, world.now);
            self.enqueue_removal(pod, world.now + grace, world);
        } else if self.reports_readiness && !is_unready(&template) && !self.has_failed(node) {
            world.set_readiness(pod, Readiness::Available);
        }
    }

    fn has_failed(&self, node: NodeId) -> bool {
        self.failed_nodes.contains_key(&node)
    }

    /// Begins the start-up of an active pod.
    fn start_up(&mut self, pod: PodId, world: &mut World) {
        let Some(known) = world.pods.active(pod) else {
            return;
        };
        if is_unready(&known.instance.template) {
            return;
        }
        let startup = world.groups[known.group.index()].startup;
        if startup == Span::ZERO {
            return self.advance_readiness(pod, world);
        }
        let due = world.now + startup;
        world.groups[known.group.index()]
            .starting
            .record(due, Some(pod), known.is_churned);
        self.await_readiness(pod, due, world);
    }

    fn advance_readiness(&mut self, pod: PodId, world: &mut World) {
        let Some(known) = world.pods.active(pod) else {
            return;
        };
        let min_ready = known
            .owner
            .map_or(Span::ZERO, |owner| world.owners.get(owner).min_ready);
        if known.is_ready() || min_ready == Span::ZERO {
            world.set_readiness(pod, Readiness::Available);
        } else {
            world.set_readiness(pod, Readiness::Ready);
            self.await_readiness(pod, world.now + min_ready, world);
        }
    }

    fn await_readiness(&mut self, pod: PodId, due: Moment, world: &mut World) {
        world.record_plan_for_owner(pod, due);
        self.coming_up.insert(pod, due);
        self.enqueue(TaskKind::AdvanceReadiness, pod, due);
    }

    fn enqueue_removal(&mut self, pod: PodId, due: Moment, world: &mut World) {
        world.record_departure(pod, due);
        self.enqueue(TaskKind::Remove, pod, due);
    }

    fn enqueue(&mut self, kind: TaskKind, pod: PodId, due: Moment) {
        self.tasks.push(Reverse(KubeletTask { due, pod, kind }));
    }

    fn remove(&mut self, pod: PodId, context: &mut Context<'_>) {
        let Some(node) = context.world.pods.get(pod).and_then(|known| known.node) else {
            return;
        };
        if let Some(left_over) = self.failed_nodes.get_mut(&node) {
            left_over.push(pod);
        } else if context.world.nodes.was_deleted(node) {
            context.delete_pod(pod, Deletion::Immediate, EndCause::NodeDeleted);
        } else {
            context.delete_pod(pod, Deletion::Immediate, EndCause::Finished);
        }
    }
}

impl Controller for Kubelets {
    fn observe(&mut self, now: Moment, event: &Event, world: &mut World) {
        match *event {
            Event::Bound { pod, node, .. } => {
                self.admit(pod, node, world);
                if self.reports_readiness && !self.has_failed(node) {
                    self.start_up(pod, world);
                }
            }
            Event::Placed { pod, node } => {
                self.admit(pod, node, world);
                self.admit_placed(pod, node, world);
            }
            Event::Terminating { pod, grace } => self.enqueue_removal(pod, now + grace, world),
            _ => {}
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        while let Some(&Reverse(KubeletTask { due, pod, kind })) = self.tasks.peek() {
            if due > context.now || context.outbox.is_full() {
                return Ok(Wake::At(due));
            }
            self.tasks.pop();
            match kind {
                TaskKind::Start => {
                    if context.world.pods.active(pod).is_some() {
                        context.outbox.send(Action::StartPod { pod });
                    }
                }
                TaskKind::AdvanceReadiness => {
                    if self.coming_up.get(&pod) == Some(&due) {
                        self.coming_up.remove(&pod);
                        self.advance_readiness(pod, context.world);
                    }
                }
                TaskKind::Terminate => {
                    context.delete_pod(pod, Deletion::Graceful, EndCause::WasTerminating);
                }
                TaskKind::Remove => self.remove(pod, context),
            }
        }
        Ok(Wake::At(Moment::NEVER))
    }

    fn on_nodes_changed(
        &mut self,
        change: NodeChange,
        nodes: &NodeIds,
        world: &mut World,
        _: &mut Outbox<'_>,
    ) {
        for &node in nodes {
            match change {
                NodeChange::Deleted => {
                    self.failed_nodes.remove(&node);
                }
                NodeChange::Failed { .. } => {
                    self.failed_nodes.entry(node).or_default();
                    for pod in world.pods.on_node(node).to_vec() {
                        self.coming_up.remove(&pod);
                        world.set_readiness(pod, Readiness::NotReady);
                    }
                }
                NodeChange::Returned => {
                    for pod in self.failed_nodes.remove(&node).unwrap_or_default() {
                        self.enqueue_removal(pod, world.now, world);
                    }
                    for pod in world.pods.on_node(node).to_vec() {
                        self.start_up(pod, world);
                    }
                }
            }
        }
    }
}

/// Returns whether a manifest's status shows a pod that is not ready, or that has finished.
fn is_unready(template: &PodTemplate) -> bool {
    let status = &template.pod.status;
    status.is_finished()
        || status
            .condition("Ready")
            .is_some_and(|ready| ready.status != "True")
}
