//! A run's record of the pods that exist, each with the phase that events have brought it to. Pods
//! are found by id, by node and by group (the pods that a scenario creates under one name).
//!
//! While the run waits for pods, the store also keeps a tally: the counts of those pods by phase.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::group::Group;
use super::known_pod::KnownPod;
use super::tally::Tally;
use crate::base::limits::MAX_PODS;
use crate::base::{
    Error, Event, Failure, GroupId, Moment, NodeId, PodId, PodPhase, PodTable, Result, Seed,
};
use crate::k8s::{Naming, PodGroupKey, PodInstance};
use crate::scenario::plan::{Draw, PodScope, WaitFor};

/// Deleted pods are pruned from a group's member list once the list is twice as long as after the
/// last pruning, plus this margin.
const PRUNING_MARGIN: usize = 64;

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
    /// The pods on each node. Most runs never ask for these, so they are listed on first use.
    by_node: OnceCell<FxHashMap<NodeId, Vec<PodId>>>,
    /// How many pods of each group are in each phase.
    counts: Vec<[u32; PodPhase::COUNT]>,
    /// Whether any pod has ever been marked as churned.
    has_churned: bool,
    last_reservation_lost: Moment,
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
            by_node: OnceCell::new(),
            counts: vec![Default::default(); group_names.len()],
            has_churned: false,
            last_reservation_lost: Moment::START,
            tally: None,
        }
    }

    /// Returns a pod that exists, even if it is terminating.
    #[inline]
    pub fn get(&self, pod: PodId) -> Option<&KnownPod> {
        self.table.get(pod)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, pod: PodId) -> Option<&mut KnownPod> {
        self.table.get_mut(pod)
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

    /// Returns the pods on a node, terminating ones included.
    pub fn on_node(&self, node: NodeId) -> &[PodId] {
        let by_node = self.by_node.get_or_init(|| {
            let mut by_node = FxHashMap::<NodeId, Vec<PodId>>::default();
            for (pod, known) in self.iter() {
                if let Some(node) = known.node {
                    by_node.entry(node).or_default().push(pod);
                }
            }
            by_node
        });
        by_node.get(&node).map_or(&[], Vec::as_slice)
    }

    pub fn on_nodes<'a>(
        &self,
        nodes: impl IntoIterator<Item = &'a NodeId>,
    ) -> impl Iterator<Item = PodId> {
        nodes
            .into_iter()
            .flat_map(|node| self.on_node(*node))
            .copied()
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

    pub fn count_in_phase(&self, phase: PodPhase) -> u32 {
        self.counts
            .iter()
            .map(|of_group| of_group[phase as usize])
            .sum()
    }

    /// Returns how many pods there have ever been.
    pub fn created(&self) -> u32 {
        self.created
    }

    pub fn group_seed(&self, group: GroupId) -> Seed {
        self.groups[group.index()].seed
    }

    /// Gives out the group's next ordinal (sequence number).
    pub fn take_ordinal(&mut self, group: GroupId) -> u32 {
        self.groups[group.index()].take_ordinal()
    }

    /// Gives a replacement an ordinal (sequence number) that no pod of the group has had.
    pub fn take_replacement_ordinal(&mut self, group: GroupId) -> u32 {
        let group = &mut self.groups[group.index()];
        group.replacements += 1;
        group.take_ordinal()
    }

    /// Returns how many of a group's ordinals have gone to replacements.
    #[inline]
    pub(super) fn replacements(&self, group: GroupId) -> u32 {
        self.groups[group.index()].replacements
    }

    /// Keeps a group from giving out this ordinal or any lower one, for a pod that brings its own.
    pub fn reserve_ordinal(&mut self, group: GroupId, ordinal: u32) {
        let group = &mut self.groups[group.index()];
        group.next_ordinal = group.next_ordinal.max(ordinal + 1);
    }

    /// Records that endless churn, or a cause that is as endless, is about to delete a pod.
    pub fn mark_churned(&mut self, pod: PodId) {
        if let Some(known) = self.table.get_mut(pod) {
            known.is_churned = true;
            self.has_churned = true;
        }
    }

    /// Returns the inputs from which the group's next pod is generated.
    pub(super) fn next_draw(&mut self, group: GroupId, index: u64) -> Draw {
        self.groups[group.index()].next_draw(index)
    }

    /// Returns whether a pod has this name, other than as a prefix and an ordinal.
    pub fn has_name(&self, namespace: &str, name: &str) -> bool {
        self.fixed_names
            .contains(&(namespace.to_owned(), name.to_owned()))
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
            && tally.has_group(known.group)
            && known.matches_labels_of(&tally.scope)
        {
            known.is_tallied = true;
            tally.add(1, known.phase, intended);
        }
        let group = known.group.index();
        self.counts[group][known.phase as usize] += 1;
        self.has_churned |= known.is_churned;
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

    /// Moves an active pod to the phase that an event implies.
    pub(super) fn observe(&mut self, now: Moment, event: &Event) {
        match *event {
            Event::Created {
                pod, gated: true, ..
            } => self.set_phase(pod, PodPhase::Gated, now),
            Event::Ungated { pod } => self.set_phase(pod, PodPhase::Queued, now),
            Event::Requeued { pod } if self.is_in_phase(pod, PodPhase::Unschedulable) => {
                self.set_phase(pod, PodPhase::Retrying, now);
            }
            Event::Reserved { pod } if !self.is_bound(pod) => {
                self.set_phase(pod, PodPhase::Reserved, now);
            }
            Event::Permitted { pod } if self.is_in_phase(pod, PodPhase::Reserved) => {
                self.set_phase(pod, PodPhase::Retrying, now);
            }
            Event::LeftWaiting { pod }
                if self.is_in_phase(pod, PodPhase::Retrying)
                    || self.is_in_phase(pod, PodPhase::Queued) =>
            {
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
                    if let Some(by_node) = self.by_node.get_mut() {
                        by_node.entry(node).or_default().push(pod);
                    }
                }
            }
            _ => {}
        }
    }

    /// Whether the event only tells of another attempt for a pod that has been tried before.
    #[inline]
    pub(super) fn is_retry(&self, event: &Event) -> bool {
        let (Event::Rejected { pod, .. } | Event::Reserved { pod }) = *event else {
            return false;
        };
        self.get(pod).is_some_and(|known| known.phase.is_tried())
    }

    /// Whether the scheduler keeps nodes for one gang that pods outside it could have once that
    /// gang's wait has timed out.
    pub fn are_reservations_contested(&self) -> bool {
        if self.count_in_phase(PodPhase::Reserved) == 0 {
            return false;
        }
        let pods = self.iter().map(|(_, known)| known);
        let mut gangs = pods.filter(|known| known.phase.is_tried()).map(|known| {
            let named = PodGroupKey::named_by(&known.instance.template.pod);
            (known.instance.gang, named)
        });
        let Some(first) = gangs.next() else {
            return false;
        };
        gangs.any(|gang| gang != first || gang == (None, None))
    }

    /// Whether a gang is waiting under a scheduler that places a gang's pods one at a time. Such a
    /// scheduler does not retry those that it has rejected for the gang's sake when room comes free.
    pub fn may_gang_be_overlooked(&self) -> bool {
        let reserves = self.count_in_phase(PodPhase::Reserved) > 0
            || self.last_reservation_lost > Moment::START;
        let mut pods = self.iter().map(|(_, known)| known);
        reserves && pods.any(|known| known.phase.is_tried() && known.instance.gang.is_some())
    }

    /// Whether some member of a gang is active and has no node.
    pub(super) fn is_gang_waiting(&self) -> bool {
        self.iter().any(|(_, known)| {
            let PodInstance { gang, template, .. } = &known.instance;
            let is_member = gang.is_some() || template.pod.spec.names_pod_group();
            is_member && known.is_active() && known.node.is_none()
        })
    }

    /// Returns when a pod last lost a node that the scheduler had kept for it.
    pub fn last_reservation_lost(&self) -> Moment {
        self.last_reservation_lost
    }

    fn record_rejection(&mut self, pod: PodId, failure: &Failure, now: Moment) {
        if self.get(pod).is_none_or(|known| known.node.is_some()) {
            return;
        }
        if self.is_in_phase(pod, PodPhase::Reserved) {
            self.last_reservation_lost = now;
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
            && (known.is_tallied
                || (pod.serial < tally.has_all_before && tally.has_group(known.group)))
        {
            tally.shift(known.phase, phase, now);
        }
        let counts = &mut self.counts[known.group.index()];
        counts[known.phase as usize] -= 1;
        counts[phase as usize] += 1;
        known.phase = phase;
    }

    pub(super) fn remove(&mut self, pod: PodId) -> Option<KnownPod> {
        let known = self.table.remove(pod)?;
        self.counts[known.group.index()][known.phase as usize] -= 1;
        self.free_slots.push(pod.slot);
        if let Some(name) = fixed_name(&known.instance) {
            self.fixed_names.remove(&name);
        }
        if let Some(by_node) = self.by_node.get_mut()
            && let Some(node) = known.node
            && let Some(pods) = by_node.get_mut(&node)
        {
            pods.retain(|other| *other != pod);
            if pods.is_empty() {
                by_node.remove(&node);
            }
        }
        Some(known)
    }

    /// Starts counting the pods of a wait that are created from now on. There is one tally at a
    /// time.
    pub fn start_tally(&mut self, wait: &WaitFor, now: Moment) {
        self.tally = Some(Tally::new(wait, now));
    }

    /// Adds the active pods of its scope to the tally. Churned pods are left out unless
    /// `includes_churned`.
    pub fn add_existing_to_tally(&mut self, now: Moment, includes_churned: bool) {
        let Some(mut tally) = self.tally.take() else {
            return;
        };
        if tally.scope.labels.is_empty() && (includes_churned || !self.has_churned) {
            // A scenario may wait thousands of times, so whole groups join by their counts.
            tally.has_all_before = self.created;
            for phase in PodPhase::ACTIVE {
                let groups = tally.groups().iter();
                let pods = groups
                    .map(|group| self.counts[group.index()][phase as usize])
                    .sum();
                tally.add(pods, phase, now);
            }
        } else {
            let pods: Vec<PodId> = self.in_scope(&tally.scope).collect();
            for pod in pods {
                // A scope may list a group twice.
                if let Some(known) = self.table.get_mut(pod)
                    && !known.is_tallied
                    && (includes_churned || !known.is_churned)
                {
                    known.is_tallied = true;
                    tally.add(1, known.phase, now);
                }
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
        for group in tally.groups() {
            let newest_first = self.groups[group.index()].members.iter().rev();
            for pod in newest_first.take_while(|pod| pod.serial >= tally.has_all_before) {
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
