//! Runs a plan. A [`Script`] is a state machine that every target (the simulator or a real cluster)
//! drives, so that a scenario's steps mean the same on all of them. Its only I/O is to check how
//! much memory is left.
//!
//! A target calls [`Script::poll`] for orders (requests such as "create this pod"), carries them
//! out in sequence, acknowledges each, and passes on every event. It polls again after any of that,
//! or when the script asked to be woken.
//!
//! Inside, the [`World`] records what exists, [`controllers`] create and delete things in it, and
//! the [`Sequencer`] goes through the plan's ops (instructions), which start controllers and wait
//! for pods.

mod action;
mod background;
mod change;
mod controllers;
mod outbox;
mod owner_report;
mod sequencer;
#[cfg(test)]
mod tests;
mod wait;
mod world;

#[cfg(feature = "live")]
use std::sync::Arc;

pub(crate) use action::{Action, Order, Origin, Wake};
pub(crate) use change::{Change, EndedPod, JobChange, Waste};
pub(crate) use owner_report::OwnerReport;
pub(crate) use world::DeviceStore;

use self::controllers::{ClusterControllers, Context, Controller};
use self::outbox::Outbox;
use self::sequencer::Sequencer;
use self::world::World;
use super::footprint::MEMORY_FIX;
use super::plan::{Plan, Workload};
use crate::base::{
    Error, Event, GroupId, Moment, NodeId, PodId, PodPhase, Result, Seed, Span, WarningCode,
    Warnings,
};
use crate::host::memory::{Bound, MemoryGuard};
#[cfg(feature = "live")]
use crate::k8s::PodTemplate;
use crate::k8s::{NodeInstance, Object, ObjectChange, PodInstance};

/// One run of a plan, with one seed.
pub(crate) struct Script<'a> {
    workload: &'a Workload,
    world: World,
    /// The controllers that run from start to end. Those that ops start belong to the sequencer.
    cluster_controllers: Vec<Box<dyn Controller>>,
    sequencer: Sequencer<'a>,
    /// The first order that failed. The next poll ends the run with it.
    failure: Option<Error>,
    memory: MemoryGuard,
    orders_of_last_poll: usize,
}

impl<'a> Script<'a> {
    /// Starts a run. Rejected pods count as settled, meaning that waits give up on them, only after
    /// `quiet_period` without an event. A target that reports every [`Event::Requeued`] needs no
    /// such period.
    pub fn new(plan: &'a Plan, seed: Seed, quiet_period: Span) -> Self {
        let workload = &plan.workload;
        Self {
            workload,
            world: World::new(workload, plan.config.release, seed),
            cluster_controllers: controllers::of_cluster(workload),
            sequencer: Sequencer::new(workload, quiet_period),
            failure: None,
            memory: MemoryGuard::new(),
            orders_of_last_poll: 0,
        }
    }

    /// Appends the orders that are due to `orders`, and returns when to poll again. An error ends
    /// the run: a wait timed out, or a step could not be carried out.
    pub fn poll(&mut self, now: Moment, orders: &mut Vec<Order>) -> Result<Wake> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        if let Err(bound) = self.memory.count(1 + self.orders_of_last_poll) {
            return Err(self.out_of_memory(bound));
        }
        self.world.now = now;
        self.world.is_disturbed = false;
        let mut context = Context {
            now,
            world: &mut self.world,
            outbox: Outbox::new(orders, Origin::Background),
            cluster_controllers: ClusterControllers::all(&mut self.cluster_controllers),
        };
        let cluster_due = context.poll_cluster_controllers()?;
        let wake = self.sequencer.poll(&mut context, cluster_due);
        self.orders_of_last_poll = context.outbox.sent();
        if let Some(refusal) = &self.world.quotas.refusal {
            return Err(refusal.clone());
        }
        Ok(match wake? {
            Wake::At(_) if self.world.has_news_for_controllers() => Wake::At(now),
            Wake::At(due) => Wake::At(due.min(cluster_due)),
            Wake::Finished => Wake::Finished,
        })
    }

    /// Takes the target's answer to an order. A failed order ends the run, which would otherwise
    /// measure a different scenario from the one that was written.
    pub fn acknowledge(&mut self, origin: Origin, outcome: Result<()>) {
        if origin == Origin::Step {
            self.sequencer.acknowledge();
        }
        let Err(error) = outcome else {
            return;
        };
        if origin == Origin::BestEffort {
            let warnings = &mut self.world.warnings;
            warnings.raise(WarningCode::BackgroundOrderFailed, error.to_string());
        } else if self.failure.is_none() {
            self.failure = Some(error);
        }
    }

    /// Takes an event that the target saw.
    pub fn observe(&mut self, now: Moment, event: &Event) {
        self.world.now = now;
        for controller in &mut self.cluster_controllers {
            controller.observe(now, event, &mut self.world);
        }
        self.sequencer.observe(now, event, &mut self.world);
        // The world comes last, so that controllers can still look up a pod that was deleted.
        self.world.observe(now, event);
    }

    /// Takes a resource claim as the API server has it now, or had it last.
    pub fn observe_claim(&mut self, claim: &Object, change: ObjectChange) {
        self.world
            .devices
            .observe(claim, change, &mut self.world.changes);
    }

    pub fn devices(&self) -> &DeviceStore {
        &self.world.devices
    }

    /// Records that the scheduler is still at work, although no event shows it, so that waits do
    /// not yet give up on rejected pods.
    #[cfg(feature = "live")]
    pub fn restart_quiet_period(&mut self, now: Moment) {
        self.world.record_activity(now);
    }

    /// Returns a pod that exists, with its group and its node.
    #[inline]
    pub fn pod(&self, pod: PodId) -> Option<(&PodInstance, GroupId, Option<NodeId>)> {
        let known = self.world.pods.get(pod)?;
        Some((&known.instance, known.group, known.node))
    }

    pub fn group_name(&self, group: GroupId) -> &str {
        &self.workload.pod_groups[group.index()]
    }

    /// Returns the name of the workload that owns a pod, if one does.
    pub fn workload_of(&self, pod: PodId) -> Option<&str> {
        let owner = &self
            .world
            .owners
            .get(self.world.pods.get(pod)?.owner?)
            .owner;
        owner.is_real().then_some(&owner.name)
    }

    #[inline]
    pub fn has_changes(&self) -> bool {
        !self.world.changes.is_empty()
    }

    /// Takes what has changed since the last call, oldest first. The devices are returned too,
    /// since the caller cannot ask for them meanwhile.
    pub fn take_changes(&mut self) -> (impl Iterator<Item = Change>, &DeviceStore) {
        (self.world.changes.drain(..), &self.world.devices)
    }

    /// Adds the changes that report each job which is not running, as the run ends `now`.
    pub fn report_waiting_jobs(&mut self, now: Moment) {
        controllers::report_waiting_jobs(&mut self.world, now);
    }

    /// Returns what has become of each workload, for a run that ended at `end`.
    pub fn owner_reports(&self, end: Moment) -> Vec<OwnerReport<'_>> {
        owner_report::owner_reports(&self.world, end)
    }

    /// Returns how many pods have a node and are neither terminating nor finished.
    pub fn bound_pods(&self) -> usize {
        let pods = self.world.pods.iter().map(|(_, known)| known);
        let bound = pods.filter(|known| known.phase() == PodPhase::Bound);
        bound
            .filter(|known| !known.instance.template.pod.status.is_finished())
            .count()
    }

    /// Returns a pod's template as admission would store it now.
    #[cfg(feature = "live")]
    pub fn admit_pod(&mut self, template: &Arc<PodTemplate>) -> Result<Arc<PodTemplate>> {
        self.world.admission.admit_pod(template)
    }

    /// Returns the warnings of the run so far.
    pub fn warnings(&self) -> Warnings {
        let mut warnings = self.world.warnings.clone();
        if let Some(claim) = self.world.volumes.claims_without_class().next() {
            let message = format!(
                "the {claim} got no volume, because it names no StorageClass and none was the \
                 default; create a default class in an earlier step"
            );
            warnings.raise(WarningCode::NoStorageClass, message);
        }
        let mut pending = self.pods().filter(|(.., node)| node.is_none());
        if let Some(missing) = pending.find_map(|(_, pod, _)| self.devices().missing_for(pod)) {
            let message =
                format!("pods were never tried, because the {missing} does not exist; create it");
            warnings.raise(WarningCode::NoResourceClaim, message);
        }
        warnings
    }

    /// Returns the pods that exist, each with its node.
    pub fn pods(&self) -> impl Iterator<Item = (PodId, &PodInstance, Option<NodeId>)> {
        let pods = self.world.pods.iter();
        pods.map(|(pod, known)| (pod, &known.instance, known.node))
    }

    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &NodeInstance)> {
        self.world.nodes.iter()
    }

    /// Returns a node's name, or an empty string for a node that is gone.
    pub fn node_name(&self, node: NodeId) -> &str {
        self.world.nodes.get(node).map_or("", |node| &node.name)
    }

    #[cold]
    fn out_of_memory(&self, bound: Bound) -> Error {
        let pods = self.world.pods.count();
        let nodes = self.world.nodes.count();
        let created_pods = self.world.pods.created().into();
        let expected_pods = self.workload.expected_pods.max(created_pods);
        Error::run(format!(
            "memory is running out at {pods} of the scenario's {expected_pods} pods and {nodes} \
             nodes: {bound}; {MEMORY_FIX}"
        ))
    }
}
