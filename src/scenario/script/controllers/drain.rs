//! Carries out a `drain` step as `kubectl drain` does, on all of its nodes at once. It cordons them,
//! evicts their pods as far as disruption budgets allow, and waits until the pods are gone.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde_json::json;

use super::interface::{Context, Controller};
use super::patch::Patcher;
use super::selection::choose_nodes;
use crate::base::{EndCause, Error, Event, Moment, PodId, Result, Span, WarningCode};
use crate::k8s::Naming;
use crate::scenario::plan::Drain;
use crate::scenario::script::action::Wake;
use crate::scenario::script::world::{Deletion, NodeIds, Refusal, World};

/// How long kubectl waits before it tries a refused eviction again.
const RETRY_INTERVAL: Span = Span::from_secs(5);

pub(super) struct DrainController<'a> {
    drain: &'a Drain,
    nodes: NodeIds,
    /// The pods that are yet to be evicted, oldest first.
    to_evict: Vec<PodId>,
    /// The pods that are not gone yet, evicted or not.
    remaining: FxHashSet<PodId>,
    /// Why the first pod of `to_evict` was refused.
    last_refusal: String,
    next_try: Moment,
    /// The timeout counts from this time, which may lie ahead while a grace period runs.
    last_progress: Moment,
}

impl<'a> DrainController<'a> {
    pub fn start(drain: &'a Drain, context: &mut Context<'_>) -> Result<Self> {
        let store = &context.world.nodes;
        let nodes = choose_nodes(&drain.nodes, store, "drained", |node| {
            // A node that has been uncordoned gets its next turn only after all the others.
            let times_drained = store.times_drained(node);
            let is_still_drained = times_drained > 0 && store.get(node)?.spec().unschedulable;
            (!is_still_drained).then_some(times_drained)
        })?;
        let cordon = Arc::new(json!({"spec": {"unschedulable": true}}));
        for &node in &nodes {
            // Copies of a snapshot's node share a template, so each gets a patcher of its own.
            Patcher::new(&cordon, &drain.nodes.place).patch_node(node, context)?;
            context.world.nodes.mark_drained(node);
        }
        let pods = &context.world.pods;
        let is_evicted = |pod: &PodId| {
            pods.get(*pod)
                .is_some_and(|known| !known.instance.template.is_daemon_or_static())
        };
        let mut to_evict: Vec<PodId> = pods.on_nodes(&nodes).filter(is_evicted).collect();
        to_evict.sort();
        let mut last_progress = context.now;
        for known in to_evict.iter().filter_map(|pod| pods.get(*pod)) {
            if !known.is_active() {
                last_progress = last_progress.max(context.now + known.grace_period());
            }
        }
        Ok(Self {
            drain,
            nodes,
            remaining: to_evict.iter().copied().collect(),
            to_evict,
            last_refusal: String::new(),
            next_try: context.now,
            last_progress,
        })
    }

    /// Evicts each pod that its budget lets go.
    fn evict(&mut self, context: &mut Context<'_>) -> Result<()> {
        for pod in std::mem::take(&mut self.to_evict) {
            let world = &mut *context.world;
            let Some(known) = world.pods.active(pod) else {
                continue;
            };
            match world.budgets.check_eviction(known, &world.owners) {
                Ok(()) => {
                    let grace_ends = context.now + known.grace_period();
                    self.last_progress = self.last_progress.max(grace_ends);
                    if !world.has_real_owner(known)
                        && matches!(known.instance.template.naming, Naming::Numbered(_))
                    {
                        self.warn_of_lost_pods(world);
                    }
                    context.delete_pod(pod, Deletion::Graceful, EndCause::Drained);
                }
                Err(Refusal::ForNow(reason)) => {
                    if self.to_evict.is_empty() {
                        self.last_refusal = reason;
                    }
                    self.to_evict.push(pod);
                }
                Err(Refusal::ForGood(reason)) => {
                    let place = &self.drain.nodes.place;
                    let name = known.instance.name();
                    return Err(Error::run(format!(
                        "{place}: cannot evict `{name}`, as {reason}"
                    )));
                }
            }
        }
        Ok(())
    }

    fn warn_of_lost_pods(&self, world: &mut World) {
        let message = format!(
            "{}: pods without an owner do not come back; to have them replaced, give their step \
             `deployments: 1`",
            self.drain.nodes.place
        );
        world
            .warnings
            .raise(WarningCode::DrainedWithoutOwner, message);
    }

    /// Returns when the drain times out. A pod that is starting up may yet free its budget.
    fn deadline(&self, world: &World) -> Moment {
        let start_ups = world
            .groups
            .iter()
            .map(|group| group.starting.until(world.awaits_churned_pods()));
        start_ups.fold(self.last_progress, Moment::max)
            + self.drain.timeout.max(Span::from_nanos(1))
    }

    fn timed_out(&self, world: &World) -> Error {
        let Drain { nodes, timeout, .. } = self.drain;
        let stuck = self.to_evict.first().or(self.remaining.iter().min());
        let known = stuck.and_then(|pod| world.pods.get(*pod));
        let name = known.map(|known| known.instance.name()).unwrap_or_default();
        let why = if self.to_evict.is_empty() {
            format!(
                "`{name}` does not finish terminating, as its node is down or it has a finalizer"
            )
        } else {
            format!(
                "the drain is blocked at `{name}`, since {}",
                self.last_refusal
            )
        };
        Error::run(format!(
            "{}: timed out after {timeout} without progress; {why} (pods left: {})",
            nodes.place,
            self.remaining.len()
        ))
    }
}

impl Controller for DrainController<'_> {
    fn observe(&mut self, now: Moment, event: &Event, _world: &mut World) {
        if let Event::Deleted { pod } = event
            && self.remaining.remove(pod)
        {
            self.last_progress = self.last_progress.max(now);
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        if context.now >= self.next_try {
            self.evict(context)?;
            let deadline = self.deadline(context.world);
            if context.now >= deadline && !self.remaining.is_empty() {
                return Err(self.timed_out(context.world));
            }
            self.next_try = if self.to_evict.is_empty() {
                deadline
            } else {
                deadline.min(context.now + RETRY_INTERVAL)
            };
        }
        if !self.remaining.is_empty() {
            return Ok(Wake::At(self.next_try));
        }
        if self.drain.removes_nodes {
            context.delete_nodes(&Vec::from_iter(self.nodes.iter().copied()));
        }
        Ok(Wake::Finished)
    }
}
