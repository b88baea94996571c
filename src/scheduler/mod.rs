//! The simulated scheduler, which takes the decisions of a release of kube-scheduler ("upstream" in
//! these comments). It does no I/O and reads no clock: callers tell it what happened and when.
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
//! The pods of a pod group are held back and woken together (`members`), and from 1.36 they are
//! tried together too (`group_cycle`).
//!
//! `cluster` defines slots and blocks, the units in which nodes are handled. `framework` defines
//! classes and trials, and lists the caches. No cache may change a decision: tests compare runs
//! with [`Caches::On`] and [`Caches::Off`].

mod attempts;
mod binding;
mod binding_cycles;
mod claims;
pub(crate) mod cluster;
mod compiler;
pub(crate) mod config;
pub(crate) mod custom;
mod cycle;
pub(crate) mod extenders;
mod framework;
mod group_cycle;
mod idle_state;
mod members;
mod messages;
mod plugins;
mod preemption;
mod queue;
mod requeueing;
mod rules;
#[cfg(test)]
mod tests;

use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use attempts::{AttemptOptions, FailedCycle, PoppedPod, Preemption, Rejected};
pub(crate) use binding::{NextStep, Placement};
pub(crate) use cluster::Caches;
#[cfg(feature = "cli")]
pub(crate) use cycle::BatchAge;
pub(crate) use cycle::Trace;
pub(crate) use framework::ExtensionPoint;
pub(crate) use framework::{Availability, Candidate, CycleContext, NodeNote, PluginFactory};
pub(crate) use group_cycle::MemberAttempt;
pub(crate) use idle_state::IdleState;
pub(crate) use plugins::{Census, DeviceCount, Inventory};
pub(crate) use queue::RETRY_PERIOD;

use self::binding_cycles::BindingCycles;
use self::cluster::{Cluster, Pod, PodGroups, StartTime, Termination, Triggers};
use self::compiler::PodCompiler;
use self::config::{ConfiguredPlugin, SchedulerConfig};
use self::cycle::SharedCycleState;
use self::extenders::{Extender, Extenders};
use self::framework::{ApiClient, ClusterEvent, ContractViolation, Handle, Profile};
use self::messages::Messages;
use self::queue::{Queue, QueueState};
use self::rules::Rules;
use crate::base::{Error, ExtenderCall, Moment, NodeId, PodId, Reason, Result, Seed, Stopwatch};
use crate::k8s::api::{ResourceClaim, Timestamp};
use crate::k8s::{Body, ClaimKey, NodeInstance, Object, ObjectChange, PodInstance};

/// A simulated kube-scheduler. This file has the methods that tell it of changes in the cluster,
/// `attempts` has those that find a pod a node, and `binding` those that bind it there.
pub(crate) struct Scheduler {
    pub rules: Rules,
    cluster: Cluster,
    /// The pods whose node has been deleted, each with that node's name. They count nowhere, but
    /// their deletion is still an event.
    orphans: FxHashMap<PodId, (String, Pod)>,
    queue: Queue,
    messages: Messages,
    profiles: Vec<Profile>,
    extenders: Extenders,
    compiler: PodCompiler,
    shared: SharedCycleState,
    binding_cycles: BindingCycles,
    /// The pods whose wait at Permit has ended.
    permitted: Vec<PodId>,
    claims: FxHashMap<ClaimKey, Arc<ResourceClaim>>,
    /// The pods that are held back, under each of their resource claims.
    awaiting_claims: FxHashMap<ClaimKey, SmallVec<[PodId; 2]>>,
    /// This is `None` if the release's feature gates allow no pod groups.
    pod_groups: Option<Rc<PodGroups>>,
    /// The pods whose wait for a claim or for their group has ended.
    released: Vec<PodId>,
    client: ApiClient,
    /// The claims that plugins have written, of which the caller has yet to learn.
    written: Vec<Arc<Object>>,
    violation: ContractViolation,
    stopwatches: IndexMap<&'static str, Stopwatch>,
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
        let client = ApiClient::default();
        let mut stopwatches = IndexMap::new();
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
                    client: &client,
                    stopwatches: &mut stopwatches,
                    cluster: &mut cluster,
                };
                plugins.push(plugin.build(args, &mut handle)?);
            }
            profiles.push(Profile::new(profile, plugins));
        }
        let profile_names = config.profiles.iter().map(|profile| profile.name.clone());
        let rules = Rules::of(config.release);
        let messages = if extenders.is_empty() && config.rate_limit.is_none() {
            Messages::Ignored
        } else {
            Messages::Kept(FxHashMap::default())
        };
        Ok(Self {
            rules,
            shared: SharedCycleState::new(seed.named("scheduler").generator(), profiles.len()),
            profiles,
            pod_groups: rules
                .gang_api
                .map(|_| cluster.observers.find_or_add(PodGroups::default)),
            cluster,
            orphans: FxHashMap::default(),
            queue: Queue::new(config.initial_backoff, config.max_backoff, rules),
            messages,
            extenders: Extenders::new(extenders),
            compiler: PodCompiler::new(profile_names.collect(), config.release),
            binding_cycles: BindingCycles::default(),
            permitted: Vec::new(),
            claims: FxHashMap::default(),
            awaiting_claims: FxHashMap::default(),
            released: Vec::new(),
            client,
            written: Vec::new(),
            violation,
            stopwatches,
        })
    }

    /// Returns an error if a user's plugin has broken its contract, as with a score above 100.
    pub fn contract_violation(&self) -> Option<&Error> {
        self.violation.get()
    }

    /// Returns the stopwatch of each of the user's plugins, by the plugin's name.
    pub fn plugin_stopwatches(&self) -> &IndexMap<&'static str, Stopwatch> {
        &self.stopwatches
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Turns a pod, as the API server has stored it, into the scheduler's own form. From then on
    /// it counts as a member of its pod group, if it has one.
    #[inline]
    pub fn compile(&mut self, id: PodId, instance: &PodInstance) -> Result<Pod> {
        let resources = &mut self.cluster.resources;
        let pod = self.compiler.compile(id, instance, resources)?;
        if pod.spec.triggers.contains(Triggers::POD_GROUP) {
            self.join_group(id, instance);
        }
        Ok(pod)
    }

    /// Finds a pod, whether it is pending or on a node.
    pub fn pod(&self, id: PodId) -> Option<&Pod> {
        if let Some(pending) = self.queue.get(id) {
            return Some(&pending.pod);
        }
        match self.cluster.bound_pod(id) {
            Some((_, pod)) => Some(pod),
            None => self.orphans.get(&id).map(|(_, pod)| pod),
        }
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

    /// Adds a pod that needs a node, with any nomination that its status holds. Returns whether it
    /// is held back, as by a scheduling gate.
    #[inline]
    pub fn add_pending(&mut self, pod: Pod, now: Moment) -> bool {
        let id = pod.id;
        let is_held = self.is_held(&pod);
        if is_held {
            self.await_claims(&pod);
            self.park(id);
        }
        if pod.spec.triggers.contains(Triggers::POD_GROUP) {
            self.welcome_member(&pod, now);
        }
        let name = &pod.spec.template.pod.status.nominated_node_name;
        let nominated = if name.is_empty() || is_held {
            None
        } else {
            self.cluster.find_node(name)
        };
        self.queue.add(pod, is_held, now);
        if let Some(node) = nominated {
            self.renominate(id, Some(node.id), now);
        }
        is_held
    }

    /// Adds a pod that already has its node.
    pub fn add_bound(&mut self, pod: Pod, node: NodeId, now: Moment) {
        if let Some(slot) = self.cluster.slot_of(node) {
            self.handle_event(ClusterEvent::PodAssigned(&pod), now);
            self.welcome_member(&pod, now);
            self.cluster.add_pod(pod, slot);
        }
    }

    /// Gives a pod a new spec. A pod on a node keeps its start time and any termination. Returns
    /// whether the update lifted the pod's last scheduling gate.
    pub fn update_pod(&mut self, new: Pod, now: Moment) -> bool {
        let id = new.id;
        // The API server stores nothing, and so tells no one, if an update changes nothing.
        if self.pod(id).is_some_and(|old| old.has_manifest_of(&new)) {
            return false;
        }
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
        self.update_bound_pod(pod, now, |pod| pod.started = StartTime::of(Some(time)));
    }

    pub fn mark_terminating(&mut self, pod: PodId, cause: Termination, now: Moment) {
        self.update_bound_pod(pod, now, |pod| pod.termination = Some(cause));
    }

    /// Takes note of a victim's DisruptionTarget condition, unless it had that already. The
    /// condition is read only once the pod is terminating.
    pub fn mark_as_victim(&mut self, id: PodId, now: Moment) {
        match self.pod(id).and_then(|pod| pod.termination) {
            Some(Termination::Preempted) => {}
            Some(_) => self.mark_terminating(id, Termination::Preempted, now),
            None => self.update_bound_pod(id, now, |_| {}),
        }
    }

    /// Makes a pod the last in its node's list, as upstream does when it sees the pod's bind. The
    /// list's order decides among victims that are otherwise equal. A benchmark leaves this out,
    /// since the order in which binds are seen is a matter of chance there.
    #[cfg(feature = "cli")]
    pub fn move_to_end_of_node(&mut self, id: PodId) {
        self.cluster.update_pod(id, |_| {});
    }

    fn update_bound_pod(&mut self, id: PodId, now: Moment, update: impl FnOnce(&mut Pod)) {
        let updated = match self.orphans.get_mut(&id) {
            Some((_, orphan)) => {
                let old = orphan.clone();
                update(orphan);
                Some((old, orphan.clone()))
            }
            None => self.cluster.update_pod(id, update),
        };
        if let Some((old, new)) = &updated {
            self.handle_event(ClusterEvent::AssignedPodUpdated { old, new }, now);
        }
    }

    pub fn remove_pod(&mut self, id: PodId, now: Moment) {
        if let Some(pending) = self.queue.remove(id)
            && let Some(node) = pending.nominated
        {
            self.cluster.withdraw_nomination(id, node);
            self.handle_event(ClusterEvent::NominationDropped(&pending.pod), now);
        }
        self.messages.forget(id);
        self.unreserve(id, now);
        if let Some(pod) = self.remove_assigned_pod(id) {
            self.extenders.release(&pod);
            self.handle_event(ClusterEvent::PodRemoved(&pod), now);
        }
        if let Some(groups) = &self.pod_groups {
            groups.leave(id);
            self.queue.note_change_for_members();
        }
    }

    /// Takes a bound or assumed pod off its node, which may have been deleted.
    fn remove_assigned_pod(&mut self, id: PodId) -> Option<Pod> {
        let on_node = self.cluster.remove_pod(id);
        on_node.or_else(|| self.orphans.remove(&id).map(|(_, pod)| pod))
    }

    /// Adds a node, or replaces its manifest.
    pub fn put_node(&mut self, id: NodeId, node: &Arc<NodeInstance>, now: Moment) {
        let Some(old) = self.cluster.put_node(id, node.clone()) else {
            self.restore_orphans(id, &node.name);
            self.handle_event(ClusterEvent::NodeAdded(node), now);
            return;
        };
        if let Some(event) = ClusterEvent::of_node_update(&old, node) {
            self.handle_event(event, now);
        }
    }

    /// Puts the pods that outlived an earlier node of this name on the new one.
    fn restore_orphans(&mut self, node: NodeId, name: &str) {
        let Some(slot) = self.cluster.slot_of(node) else {
            return;
        };
        let orphans = self
            .orphans
            .extract_if(|_, (node_name, _)| node_name == name);
        let mut pods: Vec<Pod> = orphans.map(|(_, (_, pod))| pod).collect();
        pods.sort_by_key(|pod| pod.id);
        for pod in pods {
            self.cluster.add_pod(pod, slot);
        }
    }

    /// Removes a node. Its pods stay until the caller removes them too.
    pub fn remove_node(&mut self, id: NodeId, now: Moment) {
        if let Some(slot) = self.cluster.slot_of(id) {
            let node = self.cluster.node(slot);
            for pod in &node.pods {
                self.orphans
                    .insert(pod.id, (node.info.name.clone(), pod.clone()));
            }
        }
        if let Some(node) = self.cluster.remove_node(id) {
            self.handle_event(ClusterEvent::NodeRemoved(&node), now);
        }
    }

    /// Adds or replaces an object that is neither a pod nor a node, such as a claim or a Service.
    pub fn put_object(&mut self, object: &Arc<Object>, now: Moment) {
        self.store_object(object, now);
        if matches!(object.body, Body::PodGroups(_)) {
            self.release_members_of_object(&object.key, now);
        }
    }

    fn store_object(&mut self, object: &Arc<Object>, now: Moment) {
        let old = self.cluster.observe(object, ObjectChange::Put);
        if let Body::ResourceClaim(claim) = &object.body {
            self.note_claim(object, claim, now);
            return;
        }
        let old = old.as_deref();
        if object.manifest.is_null() || old.is_none_or(|old| old.manifest != object.manifest) {
            self.handle_event(ClusterEvent::ObjectPut { old, new: object }, now);
        }
    }

    pub fn remove_object(&mut self, object: &Arc<Object>, now: Moment) {
        self.cluster.observe(object, ObjectChange::Removed);
        if let Body::ResourceClaim(claim) = &object.body {
            self.claims.remove(&claim.key());
        }
        self.handle_event(ClusterEvent::ObjectRemoved(object), now);
    }

    /// Returns when [`Self::tick`] next has something to do.
    #[inline]
    pub fn next_tick(&self) -> Moment {
        self.queue.next_tick()
    }

    /// Runs the queue's timers, which end backoffs and retry pods that have long been
    /// unschedulable.
    pub fn tick(&mut self, now: Moment) {
        let profiles = &self.profiles;
        self.queue.tick(now, |pod| {
            profiles[pod.spec.profile_index()].holds_back_for_group(pod)
        });
    }

    /// Whether a pod has been rejected, and only a cluster event can lead to another outcome.
    pub fn is_unschedulable(&self, pod: PodId) -> bool {
        let pending = self.queue.get(pod);
        pending.is_some_and(|pending| pending.state == QueueState::Unschedulable)
            || self.queue.is_retried_in_vain(pod)
    }

    /// Whether a pod is in the active queue or backs off, so that it is tried without any event.
    #[cfg(feature = "cli")]
    pub fn awaits_turn(&self, pod: PodId) -> bool {
        self.queue
            .get(pod)
            .is_some_and(|pending| pending.awaits_turn())
    }

    /// Whether the periodic flush would requeue the pod now.
    #[cfg(feature = "cli")]
    pub fn is_due_for_flush(&self, pod: PodId, now: Moment) -> bool {
        self.queue.get(pod).is_some_and(|pending| {
            pending.state == QueueState::Unschedulable && pending.is_due_for_flush(now)
        })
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
