//! The methods of [`Scheduler`] that take a pod from the node that it won to its bind: Reserve,
//! Permit and PreBind, and Unreserve if the pod is not bound after all.

use super::Scheduler;
use super::binding_cycles::{BindingCycle, PermitWait};
use super::cluster::{Pod, Slot};
use super::extenders::{ExtenderBind, Reply};
use super::framework::{ClusterEvent, CycleContext, ObjectWrite, Permit, PluginSet};
use crate::base::{Failure, FailureKind, Moment, NodeId, PodId, Reason, ReasonCounts, Span};

/// The plugin that upstream names as the one that has rejected a victim at Permit.
const PREEMPTION_PLUGIN: &str = "DefaultPreemption";

/// A successful attempt. The pod is now assumed on the node, and awaits [`Scheduler::confirm_bind`]
/// or [`Scheduler::fail_bind`].
pub(crate) struct Placement {
    pub node: NodeId,
    pub next: NextStep,
}

pub(crate) enum NextStep {
    /// The bind may begin.
    Bind,
    /// The caller calls [`Scheduler::pre_bind`] when the cycle is over.
    PreBind,
    /// The bind has to wait until [`Scheduler::drain_permitted`] yields the pod. At each deadline
    /// the caller calls [`Scheduler::time_out_permit`].
    AwaitPermit { deadlines: Vec<Moment> },
}

impl Scheduler {
    /// Runs the Reserve and Permit steps, and counts the pod on its node ahead of the bind.
    #[inline]
    pub(super) fn assume(
        &mut self,
        pod: Pod,
        nominated: Option<NodeId>,
        slot: Slot,
        now: Moment,
    ) -> Placement {
        if let Some(node) = nominated {
            self.cluster.withdraw_nomination(pod.id, node);
        }
        let id = pod.id;
        let cycle = self.reserve_and_permit(&pod, slot, now);
        self.cluster.add_pod(pod, slot);
        let next = if cycle.waits.is_empty() && cycle.reserved.is_empty() {
            NextStep::Bind
        } else {
            self.begin_binding_cycle(id, cycle)
        };
        let node = self.cluster.node(slot).id;
        Placement { node, next }
    }

    #[inline]
    fn reserve_and_permit(&mut self, pod: &Pod, slot: Slot, now: Moment) -> BindingCycle {
        let mut cycle = BindingCycle {
            profile: pod.spec.profile_index(),
            reserved: PluginSet::default(),
            waits: Vec::new(),
            has_seen_new_member: false,
        };
        let profile = &mut self.profiles[cycle.profile];
        let context = CycleContext {
            pod,
            cluster: &self.cluster,
        };
        let node = context.node(slot);
        let triggers = context.triggers();
        for step in &profile.steps.reserve {
            if step.triggers.intersects(triggers)
                && profile.plugins[step.plugin].reserve(context, node)
            {
                cycle.reserved.add(PluginSet::of(step.plugin));
            }
        }
        let mut allowed = Vec::new();
        let mut to_activate = Vec::new();
        for step in &profile.steps.permit {
            if !step.triggers.intersects(triggers) {
                continue;
            }
            let plugin = step.plugin;
            match profile.plugins[plugin].permit(context, node, now) {
                Permit::Allow(others) => allowed.push((plugin, others)),
                Permit::Wait { timeout, activates } => {
                    to_activate.extend(activates);
                    cycle.waits.push(PermitWait {
                        plugin,
                        timeout,
                        deadline: now + timeout,
                    });
                }
            }
        }
        if !to_activate.is_empty() {
            self.activate(to_activate);
        }
        for (plugin, others) in allowed {
            for other in others {
                self.allow(other, cycle.profile, plugin);
            }
        }
        cycle
    }

    fn begin_binding_cycle(&mut self, pod: PodId, cycle: BindingCycle) -> NextStep {
        let deadlines: Vec<Moment> = cycle.waits.iter().map(|wait| wait.deadline).collect();
        self.binding_cycles.insert(pod, cycle);
        if deadlines.is_empty() {
            NextStep::PreBind
        } else {
            NextStep::AwaitPermit { deadlines }
        }
    }

    /// Ends a pod's wait for one plugin of one profile. If it waits for no other, it is permitted.
    fn allow(&mut self, pod: PodId, profile: usize, plugin: usize) {
        let Some(cycle) = self.binding_cycles.get_mut(&pod) else {
            return;
        };
        if cycle.profile != profile || cycle.waits.is_empty() {
            return;
        }
        cycle.waits.retain(|wait| wait.plugin != plugin);
        if cycle.waits.is_empty() {
            self.permitted.push(pod);
        }
    }

    /// Returns how many calls to the API server pass before the pod's PreBind steps take effect.
    pub fn pre_bind_calls(&self, pod: PodId) -> u32 {
        let Some(cycle) = self.binding_cycles.get(&pod) else {
            return 0;
        };
        let plugins = &self.profiles[cycle.profile].plugins;
        let reserved = cycle.reserved.plugins();
        reserved
            .map(|plugin| plugins[plugin].pre_bind_calls(pod))
            .sum()
    }

    /// Runs an assumed pod's PreBind steps one after another, and returns how long they take. After
    /// an error the caller calls [`Self::fail_bind`].
    pub fn pre_bind(&mut self, pod: PodId, now: Moment) -> Result<Span, Reason> {
        let Some(cycle) = self.binding_cycles.get(&pod) else {
            return Ok(Span::ZERO);
        };
        let profile = &mut self.profiles[cycle.profile];
        let mut time = Span::ZERO;
        let mut writes = Vec::new();
        let mut failure = None;
        for step in &profile.steps.pre_bind {
            let plugin = &mut profile.plugins[step.plugin];
            let done = plugin.pre_bind(pod);
            time += done.time;
            writes.extend(done.writes);
            if let Some(error) = done.error {
                failure = Some(format!(
                    "running PreBind plugin \"{}\": {error}",
                    plugin.name()
                ));
                break;
            }
        }
        for ObjectWrite { old, new } in &writes {
            let old = old.as_ref();
            self.handle_event(ClusterEvent::ObjectPut { old, new }, now);
        }
        self.store_writes(now);
        match failure {
            Some(message) => Err(message.into()),
            None => Ok(time),
        }
    }

    /// Yields the pods whose wait at Permit has ended since the last call. Their PreBind steps come
    /// next.
    pub fn drain_permitted(&mut self) -> impl Iterator<Item = PodId> {
        self.permitted.drain(..)
    }

    /// Returns the first time at which the pod's wait at Permit fails, if it is waiting.
    pub fn permit_deadline(&self, pod: PodId) -> Option<Moment> {
        let waits = &self.binding_cycles.get(&pod)?.waits;
        waits.iter().map(|wait| wait.deadline).min()
    }

    /// Fails a pod that is still waiting at Permit although a deadline has come, and returns why.
    pub fn time_out_permit(&mut self, pod: PodId, now: Moment) -> Option<Failure> {
        let cycle = self.binding_cycles.get(&pod)?;
        let wait = *cycle.waits.iter().find(|wait| wait.deadline <= now)?;
        let reason = format!(
            "rejected due to timeout after waiting {} at plugin {}",
            go_duration(wait.timeout),
            self.profiles[cycle.profile].plugins[wait.plugin].name()
        );
        let is_helped = cycle.has_seen_new_member;
        let failure = self.reject_at_permit(pod, wait.plugin, reason.into(), now);
        if is_helped {
            self.queue.retry_after_backoff(pod, now);
        }
        Some(failure)
    }

    /// Sends a victim of preemption back to the queue if it is waiting at Permit, and returns its
    /// failure. Such a victim is not deleted.
    pub fn preempt_waiting_pod(&mut self, pod: PodId, now: Moment) -> Option<Failure> {
        self.permit_deadline(pod)?;
        let profile = &self.profiles[self.binding_cycles.get(&pod)?.profile];
        let mut plugins = profile.plugins.iter();
        match plugins.position(|plugin| plugin.name() == PREEMPTION_PLUGIN) {
            Some(plugin) if !self.rules.waiting_victims_back_off => {
                Some(self.reject_at_permit(pod, plugin, "preempted".into(), now))
            }
            _ => {
                self.give_up_node(pod, PluginSet::default(), now);
                Some(Failure::error("waiting on permit for pod: preempted"))
            }
        }
    }

    fn reject_at_permit(
        &mut self,
        pod: PodId,
        plugin: usize,
        reason: Reason,
        now: Moment,
    ) -> Failure {
        // The scheduler clears a nomination only if the pod had one when its attempt began. So the
        // node that it has announced since then stays the pod's nomination.
        let is_announced = self.rules.announces_chosen_node && self.nomination(pod).is_none();
        let announced = self
            .cluster
            .bound_pod(pod)
            .filter(|_| is_announced)
            .map(|(node, _)| node.id);
        self.give_up_node(pod, PluginSet::of(plugin), now);
        self.renominate(pod, announced, now);
        let kind = FailureKind::Filter {
            nodes: 1,
            reasons: ReasonCounts(vec![(reason, 1)]),
            notes: Vec::new(),
        };
        Failure {
            kind,
            nominated: false,
        }
    }

    /// Hands an assumed pod to the extender that binds it, if one does.
    pub fn start_extender_bind(&mut self, pod: PodId, now: Moment) -> Option<ExtenderBind> {
        self.extenders.start_bind(pod, &self.cluster, now)
    }

    /// Returns whether the extender bound the pod. `Ok(false)` means that an ignorable extender
    /// failed, and the default binder takes over.
    pub fn finish_extender_bind(
        &mut self,
        bind: &ExtenderBind,
        reply: Reply<()>,
    ) -> Result<bool, Reason> {
        self.extenders.finish_bind(bind, reply)
    }

    /// Records that the pod's binding has been observed. Returns false if the pod was deleted
    /// meanwhile.
    #[inline]
    pub fn confirm_bind(&mut self, pod: PodId, now: Moment) -> bool {
        let Some(pending) = self.queue.remove(pod) else {
            return false;
        };
        if !self.binding_cycles.is_empty()
            && let Some(cycle) = self.binding_cycles.remove(&pod)
        {
            for plugin in cycle.reserved.plugins() {
                self.profiles[cycle.profile].plugins[plugin].forget_reservation(pod);
            }
        }
        self.messages.forget(pod);
        if pending.nominated.is_some() && self.rules.bind_drops_nomination {
            self.handle_event(ClusterEvent::NominationDropped(&pending.pod), now);
        }
        self.handle_event(ClusterEvent::PodAssigned(&pending.pod), now);
        true
    }

    /// Takes an assumed pod off its node and lets it back off. Returns false if the pod was deleted
    /// meanwhile.
    pub fn fail_bind(&mut self, pod: PodId, now: Moment) -> bool {
        let is_pending = self.is_pending(pod);
        if is_pending {
            self.give_up_node(pod, PluginSet::default(), now);
        }
        is_pending
    }

    /// Takes an assumed pod off its node, and returns it to the queue as rejected by these plugins.
    fn give_up_node(&mut self, pod: PodId, unschedulable_plugins: PluginSet, now: Moment) {
        self.unreserve(pod, now);
        if let Some(pending) = self.queue.get_mut(pod) {
            pending.nominated = None;
        }
        self.messages.forget(pod);
        if let Some(assumed) = self.remove_assigned_pod(pod) {
            self.handle_event(ClusterEvent::PodRemoved(&assumed), now);
        }
        self.queue.fail(pod, unschedulable_plugins, now);
        self.return_to_group(pod, now);
    }

    /// Ends the pod's binding cycle, if it has one. As upstream, the plugins take back their
    /// reservations in reverse order.
    pub(super) fn unreserve(&mut self, pod: PodId, now: Moment) {
        let Some(cycle) = self.binding_cycles.remove(&pod) else {
            return;
        };
        let profile = &mut self.profiles[cycle.profile];
        for step in profile.steps.reserve.iter().rev() {
            profile.plugins[step.plugin].unreserve(pod);
        }
        self.store_writes(now);
    }
}

/// Prints a time of a second or more as Go does, such as `30s` or `5m0s`.
fn go_duration(time: Span) -> String {
    let whole_minutes = time.whole_seconds() / 60;
    let rest = Span::from_nanos(time.nanos() % Span::from_secs(60).nanos()).seconds();
    match (whole_minutes / 60, whole_minutes % 60) {
        (0, 0) => format!("{rest}s"),
        (0, minutes) => format!("{minutes}m{rest}s"),
        (hours, minutes) => format!("{hours}h{minutes}m{rest}s"),
    }
}
