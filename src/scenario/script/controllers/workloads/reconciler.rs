//! The [`Reconciler`] trait, and the view of one owner through which a reconciler acts.

use crate::base::{EndCause, Moment, OwnerId, PodId, Result};
use crate::k8s::has_labels;
use crate::scenario::plan::{ControllerKind, Desired, Maker, NewPod};
use crate::scenario::script::controllers::interface::Context;
use crate::scenario::script::outbox::Outbox;
use crate::scenario::script::world::{Deletion, Notice, OwnerState, Readiness, Replica, World};

/// Keeps the pods of one owner as its steps ask.
pub(super) trait Reconciler: Default {
    const KIND: ControllerKind;

    /// Takes note of a change. All notices are taken before the next [`Self::reconcile`].
    fn take_notice(&mut self, notice: Notice, owned: &mut Owned<'_>) -> Result<()>;

    /// Creates and deletes pods. Returns when to be called again even if nothing changes, which is
    /// at once if the outbox has filled up.
    fn reconcile(&mut self, owned: &mut Owned<'_>) -> Result<Option<Moment>>;
}

/// One owner and its pods, with the rest of the world.
pub(super) struct Owned<'a> {
    pub owner: OwnerId,
    pub now: Moment,
    pub world: &'a mut World,
    pub outbox: Outbox<'a>,
}

impl<'a> Owned<'a> {
    pub fn new(owner: OwnerId, context: &'a mut Context<'_>) -> Self {
        Self {
            owner,
            now: context.now,
            world: context.world,
            outbox: context.outbox.reborrow(),
        }
    }

    pub fn state(&self) -> &OwnerState {
        self.world.owners.get(self.owner)
    }

    /// Returns the active pods, oldest first.
    pub fn pods(&self) -> Vec<PodId> {
        self.state().active_pods(&self.world.pods)
    }

    pub fn is_active(&self, pod: PodId) -> bool {
        self.world.pods.active(pod).is_some()
    }

    pub fn is_available(&self, pod: PodId) -> bool {
        let known = self.world.pods.get(pod);
        known.is_some_and(|known| known.readiness() == Readiness::Available)
    }

    /// Returns whether a pod is of the revision that `desired` asks for, as it is after a rollback.
    pub fn is_up_to_date(&self, pod: PodId, desired: &Desired) -> bool {
        self.world.pods.get(pod).is_some_and(|known| {
            has_labels(
                &known.instance.template.pod.metadata.labels,
                &desired.revision_labels,
            )
        })
    }

    /// Makes the next pod of the owner's template, without creating it.
    pub fn make(&mut self, make: &Maker<NewPod>) -> Result<NewPod> {
        let group = self.state().owner.group;
        self.world.make_pod(group, make, 0)
    }

    /// Creates a pod. `replaces` is the pod whose place it takes, if there is one.
    pub fn create(&mut self, new: NewPod, replaces: Option<&Replica>) -> Result<PodId> {
        self.world
            .add_owned_pod(self.owner, new, replaces, &mut self.outbox)
    }

    /// Deletes a pod with its grace period, unless it is terminating already.
    pub fn delete(&mut self, pod: PodId) {
        if self.is_active(pod) {
            let cause = EndCause::DeletedByOwner;
            self.world
                .delete_pod(pod, Deletion::Graceful, cause, &mut self.outbox);
        }
    }

    pub fn set_replicas(&mut self, replicas: u32) {
        self.world
            .owners
            .set_replicas(self.owner, replicas, self.now);
    }

    pub fn set_rolling_out(&mut self, is_rolling_out: bool) {
        self.world
            .owners
            .set_rolling_out(self.owner, is_rolling_out, self.now);
    }
}
