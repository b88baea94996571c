//! The controllers that keep the pods of Deployments, ReplicaSets, StatefulSets, DaemonSets and
//! Jobs. Such a workload is called an owner here.
//!
//! Each kind has a [`Reconciler`], which holds the state of one owner. A [`WorkloadController`] hands
//! the world's notices to the reconcilers of its kind, and then lets each of them act.

mod daemon_set;
mod job;
mod reconciler;
mod replacement;
mod replica_set;
mod stateful_set;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use self::daemon_set::DaemonSet;
use self::job::Job;
use self::reconciler::{Owned, Reconciler};
use self::replica_set::ReplicaSet;
use self::stateful_set::StatefulSet;
use super::interface::{Context, Controller};
use crate::base::{Moment, OwnerId, Result};
use crate::scenario::plan::Owner;
use crate::scenario::script::action::{Origin, Wake};
use crate::scenario::script::world::Notice;

/// Returns a controller for each kind among `owners`. That of DaemonSets is the first, so that
/// their pods reach a new node before others can fill it.
pub(super) fn controllers_for(owners: &[Owner]) -> Vec<Box<dyn Controller>> {
    let all = [
        WorkloadController::<DaemonSet>::for_any_of(owners),
        WorkloadController::<StatefulSet>::for_any_of(owners),
        WorkloadController::<ReplicaSet>::for_any_of(owners),
        WorkloadController::<Job>::for_any_of(owners),
    ];
    all.into_iter().flatten().collect()
}

#[derive(Default)]
struct WorkloadController<R> {
    reconcilers: FxHashMap<OwnerId, R>,
    /// The owners that have something to do, each with the time from which.
    agenda: BTreeSet<(Moment, OwnerId)>,
    /// A buffer for the notices, which is kept to save allocations.
    notices: Vec<(OwnerId, Notice)>,
}

impl<R: Reconciler + 'static> WorkloadController<R> {
    fn for_any_of(owners: &[Owner]) -> Option<Box<dyn Controller>> {
        let is_needed = owners.iter().any(|owner| owner.controller() == R::KIND);
        is_needed.then(|| Box::new(Self::default()) as Box<dyn Controller>)
    }

    fn hand_out_notices(&mut self, context: &mut Context<'_>) -> Result<()> {
        context
            .world
            .owners
            .take_notices(R::KIND, &mut self.notices);
        let now = context.now;
        for (owner, notice) in self.notices.drain(..) {
            let reconciler = self.reconcilers.entry(owner).or_default();
            reconciler.take_notice(notice, &mut Owned::new(owner, context))?;
            self.agenda.insert((now, owner));
        }
        Ok(())
    }
}

impl<R: Reconciler + 'static> Controller for WorkloadController<R> {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        self.hand_out_notices(context)?;
        while let Some(&(due, owner)) = self.agenda.first() {
            if due > context.now || context.outbox.is_full() {
                return Ok(Wake::At(due));
            }
            self.agenda.pop_first();
            let reconciler = self.reconcilers.entry(owner).or_default();
            if let Some(next) = reconciler.reconcile(&mut Owned::new(owner, context))? {
                self.agenda.insert((next, owner));
            }
        }
        Ok(Wake::At(Moment::NEVER))
    }

    fn background_origin(&self) -> Origin {
        Origin::Controller
    }
}
