//! The simulated scheduler, which takes the decisions of kube-scheduler 1.34 ("upstream" in these
//! comments). It does no I/O and reads no clock: callers tell it what happened and when.
//!
//! # One pod's path
//!
//! 1. [`Scheduler::compile`] turns a pod into the scheduler's own form (`compiler`), and
//!    [`Scheduler::add_pending`] puts it in the `queue`.
//! 2. [`Scheduler::pop`] takes the next pod, and [`Scheduler::attempt`] runs a scheduling `cycle`
//!    for it. The cycle filters nodes until enough are feasible, scores those, and draws one of the
//!    best. It asks the `plugins` through the `framework`, and then the `extenders`.
//! 3. If the cycle found a node, the pod is *assumed* there: it counts on the node in the `cluster`
//!    while `binding` runs the plugins' last steps and the caller binds it. The caller then calls
//!    [`Scheduler::confirm_bind`] or [`Scheduler::fail_bind`].
//! 4. If the cycle found none, it tries `preemption`, and [`Scheduler::put_back`] returns the pod
//!    to the queue as unschedulable. The pod is requeued when a plugin that rejected it says that a
//!    later cluster event may help.
//!
//! `cluster` defines slots and blocks, the units in which nodes are handled. `framework` defines
//! classes and trials, and lists the caches. No cache may change a decision: tests compare runs
//! with [`Caches::On`] and [`Caches::Off`].

mod attempts;
mod binding;
mod binding_cycles;
pub(crate) mod cluster;
mod compiler;
pub(crate) mod config;
pub(crate) mod custom;
mod cycle;
pub(crate) mod extenders;
mod framework;
mod plugins;
mod preemption;
mod queue;
#[cfg(test)]
mod tests;

use std::rc::Rc;
use std::sync::Arc;

pub(crate) use attempts::{AttemptOptions, Preemption, Rejected};
pub(crate) use binding::{NextStep, Placement};
pub(crate) use cluster::Caches;
pub(crate) use cycle::Trace;
pub(crate) use framework::{Candidate, CycleContext, PluginFactory};
pub(crate) use plugins::check_simulated;

use self::binding_cycles::BindingCycles;
use self::cluster::{Cluster, Pod, Termination};
use self::compiler::PodCompiler;
use self::config::{ConfiguredPlugin, SchedulerConfig};
use self::cycle::SharedCycleState;
use self::extenders::{Extender, Extenders};
use self::framework::{ClusterEvent, ContractViolation, Handle, PluginSet, Profile};
use self::queue::{Queue, QueueState};
use crate::base::{Error, ExtenderCall, Moment, NodeId, PodId, Reason, Result, Seed, Span};
use crate::k8s::api::Timestamp;
use crate::k8s::{NodeInstance, Object, ObjectChange, PodInstance};

/// A simulated kube-scheduler. This file has the methods that tell it of changes in the cluster,
/// `attempts` has those that find a pod a node, and `binding` those that bind it there.
pub(crate) struct Scheduler {
    cluster: Cluster,
    queue: Queue,
    profiles: Vec<Profile>,
    extenders: Extenders,
    compiler: PodCompiler,
    shared: SharedCycleState,
    binding_cycles: BindingCycles,
    /// The pods whose wait at Permit has ended, each with the time of its PreBind steps.
    permitted: Vec<(PodId, Span)>,
    violation: ContractViolation,
}

impl Scheduler {
    /// Fails only if a user's plugin refuses the arguments that it accepted in the config's check.
    pub fn new(
        config: &SchedulerConfig,
        extenders: Vec<Extender>,
        seed: Seed,
        caches: Caches,
    ) -> Result<Self> {
        let mut cluster = Cluster::new(caches);
        let extender_configs: Vec<_> = extenders
            .iter()
            .map(|extender| extender.config.clone())
            .collect();
        let violation = ContractViolation::default();
        let mut profiles = Vec::new();
        for (index, profile) in config.profiles.iter().enumerate() {
            let mut plugins = Vec::new();
            for ConfiguredPlugin { plugin, args } in &profile.configured {
                let mut handle = Handle {
                    release: config.release,
                    profile: index,
                    points: profile.plugins.points_of(plugin.name),
                    extenders: &extender_configs,
                    violation: &violation,
                    cluster: &mut cluster,
                };
                plugins.push(plugin.build(args, &mut handle)?);
            }
            profiles.push(Profile::new(profile, plugins));
        }
        let profile_names = config.profiles.iter().map(|profile| profile.name.clone());
        Ok(Self {
            profiles,
            cluster,
            queue: Queue::new(config.initial_backoff, config.max_backoff),
            extenders: Extenders::new(extenders),
            compiler: PodCompiler::new(profile_names.collect()),
            shared: SharedCycleState::new(seed.named("scheduler").generator()),
            binding_cycles: BindingCycles::default(),
            permitted: Vec::new(),
            violation,
        })
    }

    /// Returns an error if a user's plugin has broken its contract, as with a score above 100.
    pub fn contract_violation(&self) -> Option<&Error> {
        self.violation.get()
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Turns a pod, as the API server has stored it, into the scheduler's own form.
    #[inline]
    pub fn compile(&mut self, id: PodId, instance: &PodInstance) -> Result<Pod> {
        self.compiler
            .compile(id, instance, &mut self.cluster.resources)
    }

    /// Finds a pod, whether it is pending or on a node.
    pub fn pod(&self, id: PodId) -> Option<&Pod> {
        if let Some(pending) = self.queue.get(id) {
            return Some(&pending.pod);
        }
        self.cluster.bound_pod(id).map(|(_, pod)| pod)
    }

    /// Whether the pod is in the queue. An assumed pod stays there until its bind is confirmed.
    pub fn is_pending(&self, id: PodId) -> bool {
        self.queue.get(id).is_some()
    }

    /// Returns the reason for which a PreEnqueue plugin holds the pod back, if one does.
    #[inline]
    pub fn reason_for_holding(&self, pod: &Pod) -> Option<Reason> {
        self.profiles[pod.spec.profile?].pre_enqueue(pod).err()
    }

    /// Whether the pod must not be tried, because no profile has its `schedulerName` or because a
    /// plugin holds it back.
    #[inline]
    fn is_held(&self, pod: &Pod) -> bool {
        pod.spec.profile.is_none() || self.reason_for_holding(pod).is_some()
    }

    /// Adds a pod that needs a node. Returns whether it is held back, as by a scheduling gate.
    #[inline]
    pub fn add_pending(&mut self, pod: Pod, now: Moment) -> bool {
        let is_held = self.is_held(&pod);
        self.queue.add(pod, is_held, now);
        is_held
    }

    /// Adds a pod that already has its node.
    pub fn add_bound(&mut self, pod: Pod, node: NodeId, now: Moment) {
        if let Some(slot) = self.cluster.slot_of(node) {
            self.handle_event(ClusterEvent::PodAssigned(&pod), now);
            self.cluster.add_pod(pod, slot);
        }
    }

    /// Gives a pod a new spec. A pod on a node keeps its start time and any termination. Returns
    /// whether the update lifted the pod's last scheduling gate.
    pub fn update_pod(&mut self, new: Pod, now: Moment) -> bool {
        let id = new.id;
        let is_held = self.is_held(&new);
        self.update_bound_pod(id, now, |pod| {
            pod.spec = new.spec.clone();
            pod.demand = new.demand.clone();
        });
        let Some(pending) = self.queue.get_mut(id) else {
            return false;
        };
        let old = std::mem::replace(&mut pending.pod, new.clone());
        let state = pending.state;
        let is_released = state == QueueState::Gated && !is_held;
        if let Some(node) = pending.nominated
            && state != QueueState::InFlight
        {
            // The cluster holds its own copy of a nominated pod, which is now out of date.
            self.cluster.withdraw_nomination(id, node);
            self.cluster.nominate(new, node);
        }
        if is_released {
            self.queue.release(id, now);
        } else if state == QueueState::Unschedulable {
            self.requeue_helped_pods(ClusterEvent::OwnPodUpdated { old: &old }, now, |pod| {
                pod.id == id
            });
        }
        is_released
    }

    pub fn mark_started(&mut self, pod: PodId, time: Timestamp, now: Moment) {
        self.update_bound_pod(pod, now, |pod| pod.started = Some(time));
    }

    pub fn mark_terminating(&mut self, pod: PodId, cause: Termination, now: Moment) {
        self.update_bound_pod(pod, now, |pod| pod.termination = Some(cause));
    }

    fn update_bound_pod(&mut self, id: PodId, now: Moment, update: impl FnOnce(&mut Pod)) {
        if let Some((old, new)) = &self.cluster.update_pod(id, update) {
            self.handle_event(ClusterEvent::AssignedPodUpdated { old, new }, now);
        }
    }

    pub fn remove_pod(&mut self, id: PodId, now: Moment) {
        self.renominate(id, None, now);
        self.queue.remove(id);
        self.unreserve(id);
        if let Some(pod) = self.cluster.remove_pod(id) {
            self.extenders.release(&pod);
            self.handle_event(ClusterEvent::PodRemoved(&pod), now);
        }
    }

    /// Adds a node, or replaces its manifest.
    pub fn put_node(&mut self, id: NodeId, node: &Arc<NodeInstance>, now: Moment) {
        match self.cluster.put_node(id, node.clone()) {
            Some(old) if old.labels == node.labels && old.template.node == node.template.node => {}
            Some(old) => self.handle_event(
                ClusterEvent::NodeUpdated {
                    old: &old,
                    new: node,
                },
                now,
            ),
            None => self.handle_event(ClusterEvent::NodeAdded(node), now),
        }
    }

    pub fn remove_node(&mut self, id: NodeId, now: Moment) {
        if let Some(slot) = self.cluster.slot_of(id) {
            for pod in &self.cluster.node(slot).pods {
                self.extenders.release(pod);
            }
        }
        if let Some(node) = self.cluster.remove_node(id) {
            self.handle_event(ClusterEvent::NodeRemoved(&node), now);
        }
    }

    /// Adds or replaces an object that is neither a pod nor a node, such as a claim or a Service.
    pub fn put_object(&mut self, object: &Arc<Object>, now: Moment) {
        let old = self.cluster.observe(object, ObjectChange::Put);
        self.handle_event(
            ClusterEvent::ObjectPut {
                old: old.as_deref(),
                new: object,
            },
            now,
        );
    }

    pub fn remove_object(&mut self, object: &Arc<Object>, now: Moment) {
        self.cluster.observe(object, ObjectChange::Removed);
        self.handle_event(ClusterEvent::ObjectRemoved(object), now);
    }

    /// Requeues the unschedulable pods that an event may help.
    fn handle_event(&mut self, event: ClusterEvent<'_>, now: Moment) {
        self.queue.note_cluster_event();
        if !self.queue.has_unschedulable() {
            return;
        }
        match event {
            ClusterEvent::NominationDropped(nominated_pod) => {
                // A nomination only ever stood in the way of pods of the same or a lower priority.
                self.requeue_helped_pods(event, now, |pod| {
                    pod.spec.priority <= nominated_pod.spec.priority && pod.id != nominated_pod.id
                });
            }
            _ => self.requeue_helped_pods(event, now, |_| true),
        }
    }

    /// Requeues each unschedulable pod that `is_concerned` accepts, if a plugin that rejected it
    /// says that the event may help.
    fn requeue_helped_pods(
        &mut self,
        event: ClusterEvent<'_>,
        now: Moment,
        is_concerned: impl Fn(&Pod) -> bool,
    ) {
        let profiles = &self.profiles;
        let cluster = &self.cluster;
        // A pod that only starts or begins to terminate is of no interest to any plugin.
        let is_status_update = match event {
            ClusterEvent::AssignedPodUpdated { old, new } => Rc::ptr_eq(&old.spec, &new.spec),
            _ => false,
        };
        let may_care = |profile: usize, unschedulable_plugins: PluginSet| match event {
            ClusterEvent::PodAssigned(_) => {
                unschedulable_plugins.intersects(profiles[profile].bind_watchers)
            }
            _ => !is_status_update || unschedulable_plugins.intersects(PluginSet::EXTENDERS),
        };
        self.queue
            .requeue_unschedulable(now, may_care, |pending, plugins| {
                let pod = &pending.pod;
                let profile = &profiles[pod.spec.profile_index()];
                is_concerned(pod) && profile.requeues(plugins, CycleContext { pod, cluster }, event)
            });
    }

    /// Returns when [`Self::tick`] next has something to do.
    #[inline]
    pub fn next_tick(&self) -> Moment {
        self.queue.next_tick()
    }

    /// Runs the queue's timers, which end backoffs and retry pods that have long been
    /// unschedulable.
    pub fn tick(&mut self, now: Moment) {
        self.queue.tick(now);
    }

    /// Whether a pod has been rejected and waits for a cluster event.
    pub fn is_unschedulable(&self, pod: PodId) -> bool {
        self.queue
            .get(pod)
            .is_some_and(|pending| pending.state == QueueState::Unschedulable)
    }

    /// Yields the pods that a cluster event has given another chance since the last call.
    ///
    /// A pod that only the periodic flush requeued is left out. With enough pods that can never
    /// fit, the flush always has one to retry, so a caller that waited for those would wait for
    /// ever.
    #[inline]
    pub fn drain_requeued(&mut self) -> impl Iterator<Item = PodId> {
        self.queue.requeued.drain(..)
    }

    /// Returns the extender calls made since the last [`Self::drain_extender_calls`].
    pub fn extender_calls(&self) -> &[ExtenderCall] {
        &self.extenders.calls
    }

    #[inline]
    pub fn drain_extender_calls(&mut self) -> impl Iterator<Item = ExtenderCall> {
        self.extenders.calls.drain(..)
    }
}
