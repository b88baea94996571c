//! A run's record of the pods that exist, each with the phase that events have brought it to. Pods
//! are found by id and by group (the pods that a scenario creates under one name).
//!
//! While the run waits for pods, the store also keeps a tally: the counts of those pods by phase.

use rustc_hash::FxHashSet;

use super::group::Group;
use super::tally::Tally;
use crate::base::limits::MAX_PODS;
use crate::base::{
    Error, Event, Failure, GroupId, Moment, NodeId, PodId, PodPhase, PodTable, Result, Seed, Span,
};
use crate::k8s::{Naming, PodInstance, has_labels};
use crate::scenario::plan::{Draw, PodScope, WaitFor};

/// Deleted pods are pruned from a group's member list once the list is twice as long as after the
/// last pruning, plus this margin.
const PRUNING_MARGIN: usize = 64;

/// What the run knows of one pod.
pub(crate) struct KnownPod {
    pub instance: PodInstance,
    pub group: GroupId,
    pub node: Option<NodeId>,
    /// How long after its bind the pod finishes, if it ever does.
    pub lifetime: Option<Span>,
    /// Whether endless churn, or any churn of scheduler_perf's, created or deleted the pod. Waits
    /// leave such pods out while the churn runs, or they might never end.
    pub is_churned: bool,
    phase: PodPhase,
    /// Whether the pod is counted in the current tally.
    is_tallied: bool,
}

impl KnownPod {
    pub(super) fn new(instance: PodInstance, group: GroupId, lifetime: Option<Span>) -> Self {
        Self {
            instance,
            group,
            node: None,
            lifetime,
            is_churned: false,
            phase: PodPhase::Queued,
            is_tallied: false,
        }
    }

    pub fn phase(&self) -> PodPhase {
        self.phase
    }

    fn is_active(&self) -> bool {
        self.phase != PodPhase::Terminating
    }

    fn matches_labels_of(&self, scope: &PodScope) -> bool {
        has_labels(&self.instance.template.pod.metadata.labels, &scope.labels)
    }
}

/// The pods that exist. As in Kubernetes' controllers, a pod is called active unless it is
/// terminating.
pub(crate) struct PodStore {
    table: PodTable<KnownPod>,
    /// How many pods there have ever been, which is also the next serial number.
    created: u32,
    slots_used: u32,
    /// The indexes into `table` that deleted pods have freed for new ones.
    free_slots: Vec<u32>,
    /// A group's members may include pods that are gone, until it is next pruned.
    groups: Vec<Group<PodId>>,
    /// The number of members at which each group is next pruned.
    prune_at: Vec<usize>,
    /// The namespace and name of each pod whose name is given explicitly. The other names are a
    /// prefix and an ordinal, and cannot clash.
    fixed_names: FxHashSet<(String, String)>,
    /// The counts of the pods that are being waited for, if any are.
    tally: Option<Tally>,
}

impl PodStore {
    pub(super) fn new(group_names: &[String], run_seed: Seed) -> Self {
        let seed = run_seed.named("pods");
        Self {
            table: PodTable::default(),
            created: 0,
            slots_used: 0,
            free_slots: Vec::new(),
            groups: group_names
                .iter()
                .map(|name| Group::new(seed.named(name)))
                .collect(),
            prune_at: vec![PRUNING_MARGIN; group_names.len()],
            fixed_names: FxHashSet::default(),
            tally: None,
        }
    }

    /// Returns a pod that exists, even if it is terminating.
    #[inline]
    pub fn get(&self, pod: PodId) -> Option<&KnownPod> {
        self.table.get(pod)
    }

    /// Returns a pod that exists and is not terminating.
    #[inline]
    pub fn active(&self, pod: PodId) -> Option<&KnownPod> {
        self.get(pod).filter(|known| known.is_active())
    }

    /// Returns whether a pod has a node and is not terminating.
    pub fn is_bound(&self, pod: PodId) -> bool {
        self.is_in_phase(pod, PodPhase::Bound)
    }

    fn is_in_phase(&self, pod: PodId, phase: PodPhase) -> bool {
        self.get(pod).is_some_and(|known| known.phase == phase)
    }

    /// Returns all pods that exist, in the order of their slots.
    pub fn iter(&self) -> impl Iterator<Item = (PodId, &KnownPod)> {
        self.table.iter()
    }

    /// Returns the active pods group by group, each group's oldest first.
    pub fn active_by_group(&self) -> impl Iterator<Item = (PodId, &KnownPod)> {
        let members = self.groups.iter().flat_map(|group| &group.members);
        members.filter_map(|pod| Some((*pod, self.active(*pod)?)))
    }

    /// Returns the active pods of a scope, each group's oldest first.
    pub fn in_scope<'a>(&'a self, scope: &'a PodScope) -> impl Iterator<Item = PodId> {
        let members = scope
            .groups
            .iter()
            .flat_map(|group| &self.groups[group.index()].members);
        members.copied().filter(|pod| {
            self.active(*pod)
                .is_some_and(|known| known.matches_labels_of(scope))
        })
    }

    /// Returns a group's oldest active pod. The members before it are forgotten, so that the next
    /// call need not pass them again.
    pub fn oldest(&mut self, group: GroupId) -> Option<PodId> {
        let members = &mut self.groups[group.index()].members;
        while let Some(&pod) = members.front() {
            if self.table.get(pod).is_some_and(KnownPod::is_active) {
                return Some(pod);
            }
            members.pop_front();
        }
        None
    }

    /// Returns how many pods exist.
    pub fn count(&self) -> usize {
        self.slots_used as usize - self.free_slots.len()
    }

    /// Returns how many pods there have ever been.
    pub fn created(&self) -> u32 {
        self.created
    }

    pub fn group_seed(&self, group: GroupId) -> Seed {
        self.groups[group.index()].seed
    }

    /// Gives out an ordinal (sequence number) that no pod of the group has had.
    pub fn take_ordinal(&mut self, group: GroupId) -> u32 {
        self.groups[group.index()].take_ordinal()
    }

    /// Keeps a group from giving out this ordinal or any lower one, for a pod that brings its own.
    pub fn reserve_ordinal(&mut self, group: GroupId, ordinal: u32) {
        let group = &mut self.groups[group.index()];
        group.next_ordinal = group.next_ordinal.max(ordinal + 1);
    }

    /// Records that endless churn is about to delete a pod.
    pub fn mark_churned(&mut self, pod: PodId) {
        if let Some(known) = self.table.get_mut(pod) {
            known.is_churned = true;
        }
    }

    /// Returns the inputs from which the group's next pod is generated.
    pub(super) fn next_draw(&mut self, group: GroupId, index: u64) -> Draw {
        self.groups[group.index()].next_draw(index)
    }

    /// Reserves a new pod's name, and fails if another pod has it.
    pub(super) fn reserve_name(&mut self, instance: &PodInstance) -> Result<()> {
        if let Some(name) = fixed_name(instance)
            && !self.fixed_names.insert(name)
        {
            let name = instance.name();
            let problem = format!("the pod `{name}` already exists; give each its own name");
            return Err(instance.template.place.error(problem));
        }
        Ok(())
    }

    /// Adds a pod that was wanted at `intended`, and gives it an id.
    #[inline]
    pub(super) fn insert(&mut self, mut known: KnownPod, intended: Moment) -> Result<PodId> {
        let pod = self.next_id()?;
        if let Some(tally) = &mut self.tally
            && !known.is_churned
            && tally.scope.groups.contains(&known.group)
            && known.matches_labels_of(&tally.scope)
        {
            known.is_tallied = true;
            tally.add(known.phase, intended);
        }
        let group = known.group.index();
        self.table.insert(pod, known);
        let members = &mut self.groups[group].members;
        members.push_back(pod);
        if members.len() >= self.prune_at[group] {
            members.retain(|member| self.table.get(*member).is_some());
            self.prune_at[group] = members.len() * 2 + PRUNING_MARGIN;
        }
        Ok(pod)
    }

    /// Gives out the next serial number, with the slot of a deleted pod if there is one.
    fn next_id(&mut self) -> Result<PodId> {
        let serial = self.created;
        if u64::from(serial) >= MAX_PODS {
            return Err(Error::run(format!(
                "the run reached the limit of {serial} pods; slow its churn or shorten it"
            )));
        }
        self.created += 1;
        let slot = self.free_slots.pop().unwrap_or(self.slots_used);
        self.slots_used = self.slots_used.max(slot + 1);
        Ok(PodId { serial, slot })
    }

    /// Stores a changed form of an existing pod.
    pub(super) fn replace(&mut self, pod: PodId, instance: PodInstance) {
        if let Some(known) = self.table.get_mut(pod) {
            known.instance = instance;
        }
    }

    /// Moves a pod to the phase that an event implies.
    pub(super) fn observe(&mut self, now: Moment, event: &Event) {
        match *event {
            Event::Created {
                pod, gated: true, ..
            } => self.set_phase(pod, PodPhase::Gated, now),
            Event::Ungated { pod } => self.set_phase(pod, PodPhase::Queued, now),
            Event::Requeued { pod } if self.is_in_phase(pod, PodPhase::Unschedulable) => {
                self.set_phase(pod, PodPhase::Retrying, now);
            }
            Event::LeftWaiting { pod } if self.is_in_phase(pod, PodPhase::Retrying) => {
                self.set_phase(pod, PodPhase::Unschedulable, now);
            }
            Event::Rejected {
                pod, ref failure, ..
            } => self.record_rejection(pod, failure, now),
            Event::Bound { pod, node, .. } | Event::Placed { pod, node } => {
                self.table.look_ahead(pod);
                self.set_phase(pod, PodPhase::Bound, now);
                if let Some(known) = self.table.get_mut(pod) {
                    known.node = Some(node);
                }
            }
            Event::Terminating { pod, .. } | Event::Withdrawn { pod } => {
                self.set_phase(pod, PodPhase::Terminating, now);
            }
            Event::Deleted { pod } => {
                self.set_phase(pod, PodPhase::Terminating, now);
                self.remove(pod);
            }
            _ => {}
        }
    }

    fn record_rejection(&mut self, pod: PodId, failure: &Failure, now: Moment) {
        if self.get(pod).is_none_or(|known| known.node.is_some()) {
            return;
        }
        let phase = if failure.has_preempted() || failure.is_error() {
            PodPhase::Retrying
        } else {
            PodPhase::Unschedulable
        };
        self.set_phase(pod, phase, now);
    }

    /// Changes the phase of an active pod, and updates the tally.
    pub(super) fn set_phase(&mut self, pod: PodId, phase: PodPhase, now: Moment) {
        let Some(known) = self.table.get_mut(pod).filter(|known| known.is_active()) else {
            return;
        };
        if let Some(tally) = &mut self.tally
            && known.is_tallied
        {
            tally.shift(known.phase, phase, now);
        }
        known.phase = phase;
    }

    fn remove(&mut self, pod: PodId) {
        let Some(known) = self.table.remove(pod) else {
            return;
        };
        self.free_slots.push(pod.slot);
        if let Some(name) = fixed_name(&known.instance) {
            self.fixed_names.remove(&name);
        }
    }

    /// Starts counting the pods of a wait that are created from now on. There is one tally at a
    /// time.
    pub fn start_tally(&mut self, wait: &WaitFor, now: Moment) {
        self.tally = Some(Tally::new(wait, now));
    }

    /// Adds to the tally the active pods of its scope for which `is_wanted` returns true.
    pub fn add_existing_to_tally(&mut self, now: Moment, is_wanted: impl Fn(&KnownPod) -> bool) {
        let Some(mut tally) = self.tally.take() else {
            return;
        };
        let pods: Vec<PodId> = self.in_scope(&tally.scope).collect();
        for pod in pods {
            // A scope may list a group twice.
            if let Some(known) = self.table.get_mut(pod)
                && !known.is_tallied
                && is_wanted(known)
            {
                known.is_tallied = true;
                tally.add(known.phase, now);
            }
        }
        self.tally = Some(tally);
    }

    #[inline]
    pub fn tally(&self) -> Option<&Tally> {
        self.tally.as_ref()
    }

    #[inline]
    pub fn tally_mut(&mut self) -> Option<&mut Tally> {
        self.tally.as_mut()
    }

    pub fn stop_tally(&mut self) {
        let Some(tally) = self.tally.take() else {
            return;
        };
        for group in tally.scope.groups {
            for pod in &self.groups[group.index()].members {
                if let Some(known) = self.table.get_mut(*pod) {
                    known.is_tallied = false;
                }
            }
        }
    }
}

/// Returns a pod's namespace and name, unless its name is a prefix and its ordinal.
#[inline]
fn fixed_name(instance: &PodInstance) -> Option<(String, String)> {
    match instance.template.naming {
        Naming::Numbered(_) => None,
        Naming::Fixed(_) | Naming::Explicit(_) => {
            Some((instance.namespace().to_owned(), instance.name()))
        }
    }
}
