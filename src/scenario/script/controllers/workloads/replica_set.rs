//! Keeps the pods of a Deployment or a ReplicaSet. It replaces a lost pod at once, scales to the
//! wanted number, and rolls out a new template by the Deployment's strategy.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::reconciler::{Owned, Reconciler};
use super::replacement::replace_all;
use crate::base::{Moment, NodeId, PodId, Result, Seed};
use crate::k8s::PodsOrPercent;
use crate::k8s::api::UpdateKind;
use crate::scenario::plan::{ControllerKind, Desired};
use crate::scenario::script::world::{Notice, Replica};

/// A Deployment's default for both `maxSurge` and `maxUnavailable`.
const DEFAULT_LIMIT: PodsOrPercent = PodsOrPercent::Percent(25);

#[derive(Default)]
pub(super) struct ReplicaSet {
    desired: Arc<Desired>,
    old_pods: OldPods,
    /// The lost pods that are yet to be replaced, those of an earlier revision apart.
    lost: Vec<Replica>,
    lost_old: Vec<Replica>,
    /// Whether a ReplicaSet's template has changed, so that a lost pod's copy would be outdated.
    keeps_outdated_pods: bool,
    /// Whether the strategy `Recreate` is waiting for the old pods to be gone.
    is_recreating: bool,
    /// The replicas that the last step asked for, if it asked.
    applied_replicas: Option<u32>,
}

/// The active pods of earlier revisions, in the order of their deletion: those that are not
/// available first, and then at random, since a ReplicaSet ignores zones.
#[derive(Default)]
struct OldPods {
    unavailable: BTreeSet<(u64, PodId)>,
    available: BTreeSet<(u64, PodId)>,
}

impl OldPods {
    fn key(pod: PodId, owned: &Owned<'_>) -> (u64, PodId) {
        let seed: Seed = owned.world.pods.group_seed(owned.state().owner.group);
        (seed.named("scale-down").numbered(pod.serial.into()).0, pod)
    }

    fn count(&self) -> u64 {
        (self.unavailable.len() + self.available.len()) as u64
    }

    fn insert(&mut self, pod: PodId, owned: &Owned<'_>) {
        if owned.is_available(pod) {
            self.available.insert(Self::key(pod, owned));
        } else {
            self.unavailable.insert(Self::key(pod, owned));
        }
    }

    /// Returns whether the pod was among these.
    fn remove(&mut self, pod: PodId, owned: &Owned<'_>) -> bool {
        if self.count() == 0 {
            return false;
        }
        let key = Self::key(pod, owned);
        self.unavailable.remove(&key) || self.available.remove(&key)
    }

    fn any(&self) -> Option<PodId> {
        let (_, pod) = self.available.first().or(self.unavailable.first())?;
        Some(*pod)
    }

    fn take_first(&mut self) -> Option<PodId> {
        let (_, pod) = self
            .unavailable
            .pop_first()
            .or_else(|| self.available.pop_first())?;
        Some(pod)
    }
}

impl Reconciler for ReplicaSet {
    const KIND: ControllerKind = ControllerKind::ReplicaSet;

    fn take_notice(&mut self, notice: Notice, owned: &mut Owned<'_>) -> Result<()> {
        match notice {
            Notice::Applied(desired) => self.apply(desired, owned),
            Notice::AvailabilityChanged(pod) if self.old_pods.remove(pod, owned) => {
                self.old_pods.insert(pod, owned);
            }
            Notice::Ended(pod, cause, replica) => {
                let was_old = self.old_pods.remove(pod, owned);
                if cause.is_disruption() && owned.state().owner.is_real() {
                    let lost = if was_old {
                        &mut self.lost_old
                    } else {
                        &mut self.lost
                    };
                    lost.push(replica);
                }
            }
            // The pods that are left are about to be deleted, so none is worth replacing.
            Notice::Stopped => {
                self.old_pods = OldPods::default();
                owned.set_rolling_out(false);
            }
            _ => {}
        }
        Ok(())
    }

    fn reconcile(&mut self, owned: &mut Owned<'_>) -> Result<Option<Moment>> {
        self.replace_lost_pods(owned)?;
        while !owned.outbox.is_full() {
            if !self.create_one(owned)? && !self.delete_one_old(owned) {
                self.finish(owned);
                return Ok(None);
            }
        }
        Ok(Some(owned.now))
    }
}

impl ReplicaSet {
    fn apply(&mut self, desired: Arc<Desired>, owned: &mut Owned<'_>) {
        self.desired = desired.clone();
        let is_scaled = desired.replicas.is_some() && desired.replicas != self.applied_replicas;
        self.applied_replicas = desired.replicas.or(self.applied_replicas);
        // A ReplicaSet without a Deployment has no strategy, and so is given `OnDelete`.
        if desired.outdates_pods && desired.strategy.r#type == UpdateKind::OnDelete {
            self.keeps_outdated_pods = true;
        } else if desired.outdates_pods {
            self.old_pods = OldPods::default();
            for pod in owned.pods() {
                if !owned.is_up_to_date(pod, &desired) {
                    self.old_pods.insert(pod, owned);
                }
            }
            self.lost.clear();
            self.is_recreating = desired.strategy.r#type == UpdateKind::Recreate;
        } else if is_scaled && self.old_pods.count() > 0 {
            self.scale_in_proportion(owned);
        }
    }

    /// Scales the old and the new pods alike, as a Deployment does in the middle of a rollout. Any
    /// new pods that are missing then come from the template.
    fn scale_in_proportion(&mut self, owned: &mut Owned<'_>) {
        let [replicas, active] = [owned.state().replicas, owned.state().active].map(u64::from);
        let (surge, _) = self.limits(replicas);
        let allowed = if replicas == 0 { 0 } else { replicas + surge };
        let old = self.old_pods.count();
        let old_wanted = ((old * allowed) as f64 / active as f64).round() as u64;
        let model = self
            .old_pods
            .any()
            .and_then(|pod| owned.world.pods.get(pod));
        for _ in old..old_wanted {
            self.lost_old.extend(model.map(Replica::of));
        }
        let mut new_pods = in_order_of_deletion(owned);
        new_pods.retain(|pod| owned.is_up_to_date(*pod, &self.desired));
        let new_surplus = new_pods
            .len()
            .saturating_sub((allowed - old_wanted) as usize);
        for pod in new_pods.into_iter().take(new_surplus) {
            owned.delete(pod);
        }
        for _ in old_wanted..old {
            if let Some(pod) = self.old_pods.take_first() {
                owned.delete(pod);
            }
        }
    }

    /// Replaces lost pods with copies. Any that are still missing then come from the template.
    fn replace_lost_pods(&mut self, owned: &mut Owned<'_>) -> Result<()> {
        for pod in replace_all(std::mem::take(&mut self.lost_old), owned)? {
            self.old_pods.insert(pod, owned);
        }
        let mut lost = std::mem::take(&mut self.lost);
        if !self.keeps_outdated_pods {
            let state = owned.state();
            let up_to_date = u64::from(state.active) - self.old_pods.count();
            lost.truncate(u64::from(state.replicas).saturating_sub(up_to_date) as usize);
            replace_all(lost, owned)?;
        }
        Ok(())
    }

    /// Returns how many pods a rolling update may add, and how many it may make unavailable. If
    /// both come to zero, a Deployment lets one be unavailable.
    fn limits(&self, replicas: u64) -> (u64, u64) {
        let limits = &self.desired.strategy.rolling_update;
        let surge = limits
            .max_surge
            .unwrap_or(DEFAULT_LIMIT)
            .rounded_up(replicas);
        let unavailable = limits
            .max_unavailable
            .unwrap_or(DEFAULT_LIMIT)
            .rounded_down(replicas);
        (
            surge,
            if surge == 0 {
                unavailable.max(1)
            } else {
                unavailable
            },
        )
    }

    /// Creates a pod from the template, if one is missing and there is room for it.
    fn create_one(&mut self, owned: &mut Owned<'_>) -> Result<bool> {
        let state = owned.state();
        let [replicas, active] = [state.replicas, state.active].map(u64::from);
        self.is_recreating &= self.old_pods.count() > 0 || state.terminating > 0;
        let (surge, _) = self.limits(replicas);
        let is_missing = active - self.old_pods.count() < replicas;
        let Some(make) = &self.desired.make else {
            return Ok(false);
        };
        if !is_missing || active >= replicas + surge || self.is_recreating {
            return Ok(false);
        }
        let new = owned.make(make)?;
        owned.create(new, None)?;
        Ok(true)
    }

    /// Deletes a pod of an earlier revision, if enough others would remain.
    fn delete_one_old(&mut self, owned: &mut Owned<'_>) -> bool {
        let state = owned.state();
        let replicas = u64::from(state.replicas);
        let (_, max_unavailable) = self.limits(replicas);
        let new_available = u64::from(state.available) - self.old_pods.available.len() as u64;
        let has_spare_pod =
            self.old_pods.count() + new_available > replicas.saturating_sub(max_unavailable);
        if (has_spare_pod || self.is_recreating)
            && let Some(pod) = self.old_pods.take_first()
        {
            owned.delete(pod);
            return true;
        }
        false
    }

    /// Scales down and ends the rollout, once no pod of an earlier revision is left.
    fn finish(&self, owned: &mut Owned<'_>) {
        if self.old_pods.count() > 0 {
            return;
        }
        let surplus = owned.state().active.saturating_sub(owned.state().replicas);
        if surplus > 0 {
            for pod in in_order_of_deletion(owned)
                .into_iter()
                .take(surplus as usize)
            {
                owned.delete(pod);
            }
        }
        let state = owned.state();
        if state.is_rolling_out && state.available >= state.replicas {
            owned.set_rolling_out(false);
        }
    }
}

/// Returns the pods in the order in which a ReplicaSet scales down: those without a node, those
/// that are not ready, those that share a node with the most others, and then the newest.
fn in_order_of_deletion(owned: &Owned<'_>) -> Vec<PodId> {
    let store = &owned.world.pods;
    let mut pods = owned.pods();
    let mut pods_on_node = FxHashMap::<Option<NodeId>, usize>::default();
    for known in pods.iter().filter_map(|pod| store.get(*pod)) {
        *pods_on_node.entry(known.node).or_default() += 1;
    }
    pods.sort_by_cached_key(|pod| {
        let known = store.get(*pod)?;
        let crowding = Reverse(pods_on_node[&known.node]);
        Some((
            known.node.is_some(),
            known.is_ready(),
            crowding,
            Reverse(*pod),
        ))
    });
    pods
}
