//! Emulates the kubelet behaviour that a scheduler can observe: bound pods start, finish after
//! their lifetime, and are removed once their grace period is over.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::interface::{Context, Controller};
use crate::base::{Event, Moment, NodeId, PodId, Result, Span};
use crate::k8s::PodTemplate;
use crate::scenario::plan::Workload;
use crate::scenario::script::action::{Action, Wake};
use crate::scenario::script::world::{Deletion, World};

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
    Remove,
}

/// The kubelets of all nodes together.
pub(super) struct Kubelets {
    tasks: BinaryHeap<Reverse<KubeletTask>>,
    /// Whether to set each pod's `status.startTime`. Start times matter only to preemption, so they
    /// are left out if all pods have one priority.
    reports_start_times: bool,
}

impl Kubelets {
    pub fn new(workload: &Workload) -> Self {
        let mut pairs = workload.sample_pods.windows(2);
        Self {
            tasks: BinaryHeap::new(),
            reports_start_times: pairs.any(|pair| priority_of(&pair[0]) != priority_of(&pair[1])),
        }
    }

    fn enqueue_after_bind(&mut self, pod: PodId, node: NodeId, now: Moment, world: &mut World) {
        let Some(known) = world.pods.get(pod) else {
            return;
        };
        if self.reports_start_times && known.instance.start_time().is_none() {
            self.enqueue(TaskKind::Start, pod, now);
        }
        // If the node was deleted while the bind was under way, the garbage collector has missed
        // the pod, so it ends at once.
        let lifetime = if world.nodes.was_deleted(node) {
            Some(Span::ZERO)
        } else {
            known.lifetime
        };
        if let Some(lifetime) = lifetime {
            self.enqueue_removal(pod, now + lifetime, world);
        }
    }

    fn enqueue_removal(&mut self, pod: PodId, due: Moment, world: &mut World) {
        let Some(known) = world.pods.get(pod) else {
            return;
        };
        // Endless churn always has another removal to come, so waits must not be extended by those.
        if !known.is_churned {
            world.record_planned_removal(due);
        }
        self.enqueue(TaskKind::Remove, pod, due);
    }

    fn enqueue(&mut self, kind: TaskKind, pod: PodId, due: Moment) {
        self.tasks.push(Reverse(KubeletTask { due, pod, kind }));
    }
}

impl Controller for Kubelets {
    fn observe(&mut self, now: Moment, event: &Event, world: &mut World) {
        match *event {
            Event::Bound { pod, node, .. } | Event::Placed { pod, node } => {
                self.enqueue_after_bind(pod, node, now, world);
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
                TaskKind::Remove => context.delete_pod(pod, Deletion::Immediate),
            }
        }
        Ok(Wake::At(Moment::NEVER))
    }
}

/// Returns the two fields that decide a pod's priority: its number and its class.
fn priority_of(template: &PodTemplate) -> (i32, &str) {
    let spec = &template.pod.spec;
    (spec.priority.unwrap_or(0), &spec.priority_class_name)
}
