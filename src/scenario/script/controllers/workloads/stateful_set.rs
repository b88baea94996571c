//! Keeps the pods of a StatefulSet. Each pod has an index and a name of its own, so it is replaced
//! only once it is gone. Unless the set's policy is `Parallel`, a pod is created only once all
//! those before it are available.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::reconciler::{Owned, Reconciler};
use super::replacement::same_again;
use crate::base::{Moment, PodId, Result};
use crate::k8s::api::{PodManagementPolicy, UpdateKind};
use crate::k8s::{PodInstance, PodsOrPercent};
use crate::scenario::plan::{ControllerKind, Desired, Draw, Maker, NewPod};
use crate::scenario::script::world::{Notice, Replica};

#[derive(Default)]
pub(super) struct StatefulSet {
    desired: Arc<Desired>,
    /// The pod at each index, even if it is terminating.
    pods: BTreeMap<u32, PodId>,
    index_of: FxHashMap<PodId, u32>,
    /// The last pod of each index that has lost one.
    lost: FxHashMap<u32, Replica>,
    /// The indices that are to have a pod.
    wanted: BTreeSet<u32>,
    /// The wanted indices that have no pod.
    vacant: BTreeSet<u32>,
    /// The wanted indices that have no available pod.
    unavailable: BTreeSet<u32>,
    /// The indices that are no longer wanted, and still have a pod.
    surplus: BTreeSet<u32>,
    /// Those of the surplus indices whose pod is yet to be deleted.
    condemned: BTreeSet<u32>,
    /// The indices whose pod is of an earlier revision.
    outdated: BTreeSet<u32>,
    /// Makes the pods below the partition, which keep the last revision that all pods had.
    make_held_back: Option<Maker<NewPod>>,
    /// How many lost pods the run could not replace. They still count as missing.
    abandoned: u32,
}

impl Reconciler for StatefulSet {
    const KIND: ControllerKind = ControllerKind::StatefulSet;

    fn take_notice(&mut self, notice: Notice, owned: &mut Owned<'_>) -> Result<()> {
        let index = match notice {
            Notice::Applied(desired) => {
                self.apply(desired, owned);
                None
            }
            Notice::Stopped => {
                let is_active = |pod: &PodId| owned.is_active(*pod);
                self.outdated.clear();
                for index in self.unavailable.clone() {
                    if !self.pods.get(&index).is_some_and(is_active) {
                        self.wanted.remove(&index);
                        self.refresh(index, owned);
                    }
                }
                None
            }
            Notice::Added(pod, instance) => {
                let index = self.index_for(&instance);
                self.wanted.insert(index);
                self.pods.insert(index, pod);
                self.index_of.insert(pod, index);
                Some(index)
            }
            Notice::Ended(pod, cause, replica) => {
                self.index_of.get(&pod).copied().inspect(|index| {
                    if cause.scales_down() {
                        self.wanted.remove(index);
                    } else {
                        self.lost.insert(*index, replica);
                    }
                })
            }
            Notice::Gone(pod) => self.index_of.remove(&pod).inspect(|index| {
                self.pods.remove(index);
            }),
            Notice::AvailabilityChanged(pod) => self.index_of.get(&pod).copied(),
            Notice::NodeChanged(_) => None,
        };
        if let Some(index) = index {
            self.refresh(index, owned);
        }
        Ok(())
    }

    fn reconcile(&mut self, owned: &mut Owned<'_>) -> Result<Option<Moment>> {
        while let Some(index) = self.next_to_create() {
            if owned.outbox.is_full() {
                return Ok(Some(owned.now));
            }
            self.create(index, owned)?;
        }
        owned.set_replicas(self.wanted.len() as u32 + self.abandoned);
        // In order, nothing is deleted until every pod is available. Only a `rollingUpdate` step's own
        // limit allows more.
        if self.is_ordered() && !self.unavailable.is_empty() && self.max_unavailable() == 1 {
            return Ok(None);
        }
        self.scale_down(owned);
        if self.surplus.is_empty() || !self.is_ordered() {
            self.update(owned);
        }
        let has_outdated_pods = self.last_outdated().is_some();
        let is_coming_up = owned.state().is_rolling_out && !self.unavailable.is_empty();
        owned.set_rolling_out(has_outdated_pods || is_coming_up || !self.surplus.is_empty());
        Ok(None)
    }
}

impl StatefulSet {
    fn is_ordered(&self) -> bool {
        self.desired.spec.pod_management_policy == PodManagementPolicy::OrderedReady
    }

    fn max_unavailable(&self) -> usize {
        let limit = self.desired.strategy.rolling_update.max_unavailable;
        let limit = limit.unwrap_or(PodsOrPercent::Pods(1));
        limit.rounded_down(self.wanted.len() as u64).max(1) as usize
    }

    fn apply(&mut self, desired: Arc<Desired>, owned: &mut Owned<'_>) {
        if desired.outdates_pods {
            if self.outdated.is_empty() {
                self.make_held_back.clone_from(&self.desired.make);
            }
            self.outdated.clear();
            for (index, pod) in &self.pods {
                if !owned.is_up_to_date(*pod, &desired) {
                    self.outdated.insert(*index);
                }
            }
        }
        if let Some(replicas) = desired.replicas {
            self.abandoned = 0;
            let before = std::mem::replace(&mut self.wanted, (0..replicas).collect());
            for index in (0..replicas).chain(before) {
                self.refresh(index, owned);
            }
            // A step that creates a pod itself, as churn does, goes on with the next index.
            if let Some(last) = replicas.checked_sub(1) {
                let group = owned.state().owner.group;
                owned.world.pods.reserve_ordinal(group, last);
            }
        }
        self.desired = desired;
    }

    /// Returns the index of a pod that a step has created. A listed pod has it at the end of its
    /// name, unless it is a copy that scaling made, which then comes after all others.
    fn index_for(&self, instance: &PodInstance) -> u32 {
        if self.desired.make.is_some() {
            return instance.ordinal;
        }
        let name = instance.name();
        let in_name = name
            .rsplit_once('-')
            .and_then(|(_, number)| number.parse().ok());
        let mut candidates = in_name.into_iter().chain((0..=u32::MAX).rev());
        candidates
            .find(|index| !self.pods.contains_key(index))
            .unwrap_or(0)
    }

    /// Puts an index into the sets that its state calls for.
    fn refresh(&mut self, index: u32, owned: &Owned<'_>) {
        let is_wanted = self.wanted.contains(&index);
        let pod = self.pods.get(&index).copied();
        let is_available = pod.is_some_and(|pod| owned.is_available(pod));
        for (set, is_member) in [
            (&mut self.vacant, is_wanted && pod.is_none()),
            (&mut self.unavailable, is_wanted && !is_available),
            (&mut self.surplus, !is_wanted && pod.is_some()),
            (
                &mut self.condemned,
                !is_wanted && pod.is_some_and(|pod| owned.is_active(pod)),
            ),
        ] {
            if is_member {
                set.insert(index);
            } else {
                set.remove(&index);
            }
        }
        if !is_wanted {
            self.outdated.remove(&index);
            self.lost.remove(&index);
        }
    }

    fn next_to_create(&self) -> Option<u32> {
        let index = self.vacant.first()?;
        (!self.is_ordered() || self.unavailable.first() == Some(index)).then_some(*index)
    }

    fn create(&mut self, index: u32, owned: &mut Owned<'_>) -> Result<()> {
        let lost = self.lost.remove(&index);
        let is_held_back =
            !self.outdated.is_empty() && index < self.desired.strategy.rolling_update.partition;
        let make = if is_held_back {
            self.outdated.insert(index);
            &self.make_held_back
        } else {
            self.outdated.remove(&index);
            &self.desired.make
        };
        let new = match (make, &lost) {
            (Some(make), _) => {
                let seed = owned.world.pods.group_seed(owned.state().owner.group);
                Some(make(Draw::ungrouped(seed, index.into()))?)
            }
            (None, Some(lost)) => same_again(lost, owned)?,
            (None, None) => None,
        };
        match new {
            Some(new) => {
                let pod = owned.create(new, lost.as_ref())?;
                self.pods.insert(index, pod);
                self.index_of.insert(pod, index);
            }
            None => {
                self.wanted.remove(&index);
                self.abandoned += 1;
            }
        }
        self.refresh(index, owned);
        Ok(())
    }

    /// Deletes the pods that are no longer wanted. In order, that is the highest, and the next once
    /// it is gone.
    fn scale_down(&mut self, owned: &mut Owned<'_>) {
        let indices = if self.is_ordered() {
            self.surplus.last().copied().into_iter().collect()
        } else {
            std::mem::take(&mut self.condemned)
        };
        for index in indices.iter().rev() {
            owned.delete(self.pods[index]);
        }
    }

    /// Returns the highest index that a rolling update has yet to bring up to date.
    fn last_outdated(&self) -> Option<u32> {
        let strategy = &self.desired.strategy;
        let last = *self.outdated.last()?;
        let is_due = strategy.r#type == UpdateKind::RollingUpdate
            && last >= strategy.rolling_update.partition;
        is_due.then_some(last)
    }

    /// Deletes outdated pods from the highest down, while few enough are unavailable.
    fn update(&mut self, owned: &mut Owned<'_>) {
        if self.last_outdated().is_none() {
            return;
        }
        let partition = self.desired.strategy.rolling_update.partition;
        let limit = self.max_unavailable();
        let candidates: Vec<u32> = self
            .outdated
            .range(partition..)
            .rev()
            .take(limit)
            .copied()
            .collect();
        for index in candidates {
            // With `Parallel`, only the pods that the update has reached can hold it up.
            let first_awaited = if self.is_ordered() { 0 } else { index + 1 };
            if self.unavailable.range(first_awaited..).take(limit).count() == limit {
                return;
            }
            if let Some(pod) = self.pods.get(&index) {
                owned.delete(*pod);
            }
            self.refresh(index, owned);
        }
    }
}
