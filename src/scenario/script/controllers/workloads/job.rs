//! Keeps the pods of a Job. It runs up to `parallelism` at a time until enough have finished. A lost
//! pod counts as failed: its replacement comes after a delay, and too many failures end the Job.

use std::sync::Arc;

use super::reconciler::{Owned, Reconciler};
use super::replacement::replace_all;
use crate::base::{EndCause, Moment, Result, Span, WarningCode};
use crate::k8s::api::PodFailureAction;
use crate::scenario::plan::{ControllerKind, Desired};
use crate::scenario::script::world::{Notice, Planned, Replica};

/// The delay after a failure. It doubles with each further failure, until a pod finishes.
const FIRST_BACKOFF: Span = Span::from_secs(10);
const MAX_BACKOFF: Span = Span::from_secs(600);

#[derive(Default)]
pub(super) struct Job {
    desired: Arc<Desired>,
    parallelism: u32,
    /// The pods that steps have deleted and not added again. Each lowers the parallelism.
    scaled_down: u32,
    /// The pods that ended before they had finished, and that have not been replaced yet.
    unfinished: Vec<Replica>,
    failures: u32,
    failures_in_a_row: u32,
    /// No pod is created before this.
    backoff_ends: Moment,
    /// When the Job was last started or resumed, unless it is suspended.
    started: Option<Moment>,
    /// Whether the Job creates no more pods, and only lets those that it has finish.
    is_winding_down: bool,
    /// Why the Job has failed, if it has.
    failure: Option<&'static str>,
}

impl Reconciler for Job {
    const KIND: ControllerKind = ControllerKind::Job;

    fn take_notice(&mut self, notice: Notice, owned: &mut Owned<'_>) -> Result<()> {
        match notice {
            Notice::Applied(desired) => {
                // A Job that is known only by its listed pods runs all of those at once.
                let default = if desired.make.is_some() { 1 } else { u32::MAX };
                self.parallelism = desired.spec.parallelism.unwrap_or(default);
                self.started = (!desired.spec.suspend).then(|| self.started.unwrap_or(owned.now));
                self.scaled_down = 0;
                self.desired = desired;
            }
            Notice::Stopped => self.is_winding_down = true,
            Notice::Ended(_, EndCause::Finished, _) => {
                self.failures_in_a_row = 0;
                self.backoff_ends = Moment::START;
                // Without `completions`, the first pod to finish shows that the work is done.
                self.is_winding_down |= self.desired.spec.completions.is_none();
            }
            Notice::Ended(_, EndCause::Deleted, _) => self.scaled_down += 1,
            Notice::Added(..) => self.scaled_down = self.scaled_down.saturating_sub(1),
            Notice::Ended(_, cause, replica) => {
                if cause.is_disruption() {
                    self.count_failure(&replica, owned);
                }
                self.unfinished.push(replica);
            }
            _ => {}
        }
        Ok(())
    }

    fn reconcile(&mut self, owned: &mut Owned<'_>) -> Result<Option<Moment>> {
        let deadline = self.deadline().filter(|_| owned.state().replicas > 0);
        if deadline.is_some_and(|deadline| deadline <= owned.now) {
            self.failure
                .get_or_insert("it ran for longer than its `activeDeadlineSeconds`");
        }
        if let Some(reason) = self.failure {
            fail(reason, owned);
            return Ok(None);
        }
        if self.is_winding_down {
            owned.set_replicas(owned.state().active);
        }
        let parallelism = if self.started.is_some() {
            self.parallelism.saturating_sub(self.scaled_down)
        } else {
            0
        };
        let wanted = parallelism.min(owned.state().replicas);
        let surplus = owned.state().active.saturating_sub(wanted);
        if surplus > 0 {
            for pod in owned.pods().into_iter().rev().take(surplus as usize) {
                owned.delete(pod);
            }
        }
        if wanted == 0 {
            *owned.world.owners.busy_mut(owned.owner) = Planned::default();
        }
        let next = self.create_missing(wanted, owned)?;
        Ok([next, deadline].into_iter().flatten().min())
    }
}

impl Job {
    fn deadline(&self) -> Option<Moment> {
        let seconds = self.desired.spec.active_deadline_seconds?;
        Some(self.started? + Span::from_secs(seconds.into()))
    }

    fn count_failure(&mut self, lost: &Replica, owned: &mut Owned<'_>) {
        let spec = &self.desired.spec;
        match spec.action_on_disruption() {
            PodFailureAction::Ignore => {}
            PodFailureAction::FailJob => {
                self.failure
                    .get_or_insert("its `podFailurePolicy` ends it when it loses a pod");
            }
            PodFailureAction::Count | PodFailureAction::FailIndex => self.failures += 1,
        }
        if self.failures > spec.backoff_limit() {
            self.failure
                .get_or_insert("it lost more pods than its `backoffLimit` allows");
        }
        let backoff = FIRST_BACKOFF.times(2u64.saturating_pow(self.failures_in_a_row));
        self.failures_in_a_row += 1;
        self.backoff_ends = owned.now + backoff.min(MAX_BACKOFF);
        owned
            .world
            .owners
            .busy_mut(owned.owner)
            .record(self.backoff_ends, None, lost.is_churned);
    }

    /// Creates pods until there are as many as `wanted`. Returns when to go on, if it must wait.
    fn create_missing(&mut self, wanted: u32, owned: &mut Owned<'_>) -> Result<Option<Moment>> {
        let state = owned.state();
        let mut running = state.active;
        if self.desired.spec.replaces_only_failed_pods() {
            running += state.terminating;
        }
        let missing = wanted.saturating_sub(running) as usize;
        if missing == 0 {
            return Ok(None);
        }
        if owned.now < self.backoff_ends {
            return Ok(Some(self.backoff_ends));
        }
        let again: Vec<Replica> = self
            .unfinished
            .drain(..missing.min(self.unfinished.len()))
            .collect();
        let new_pods = missing - again.len();
        replace_all(again, owned)?;
        let Some(make) = &self.desired.make else {
            return Ok(None);
        };
        for _ in 0..new_pods {
            if owned.outbox.is_full() {
                return Ok(Some(owned.now));
            }
            let new = owned.make(make)?;
            owned.create(new, None)?;
        }
        Ok(None)
    }
}

/// Deletes the pods of a Job that has failed.
fn fail(reason: &str, owned: &mut Owned<'_>) {
    let message = format!(
        "the Job `{}` failed and its pods do not come back, because {reason}",
        owned.state().owner.name
    );
    owned.world.warnings.raise(WarningCode::JobFailed, message);
    owned.world.owners.mark_failed(owned.owner);
    owned.set_replicas(0);
    for pod in owned.pods() {
        owned.delete(pod);
    }
}
