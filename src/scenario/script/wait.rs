//! Decides when a wait for pods is over, and when it has timed out.
//!
//! It works from a tally: the counts, by phase, of the pods that are being waited for.

use super::action::Wake;
use super::world::{Tally, World};
use crate::base::{Error, Moment, PodPhase, Result, Span};
use crate::scenario::plan::WaitFor;
use crate::scenario::spec::Wait;

/// The background work that could still change the pods of a wait.
pub(super) struct BackgroundActivity {
    /// Whether a background controller, other than endless churn, is still creating pods of the
    /// wait.
    pub more_pods_to_come: bool,
    /// Whether any background controller, other than endless churn, is still running.
    pub background_is_busy: bool,
    /// When the cluster will have gone without events for long enough to give up on rejected pods.
    pub quiet_at: Moment,
}

/// Checks the wait whose pods the world is tallying, and stops the tally once the wait is over.
pub(super) fn poll(
    wait: &WaitFor,
    activity: &BackgroundActivity,
    now: Moment,
    world: &mut World,
) -> Result<Wake> {
    let last_removal = world.last_planned_removal();
    let Some(tally) = world.pods.tally_mut() else {
        return Ok(Wake::Finished);
    };
    let wake = check(wait, tally, activity, now, last_removal)?;
    if wake == Wake::Finished {
        world.pods.stop_tally();
    }
    Ok(wake)
}

/// Returns whether the wait is over or when to check it again, and fails if it has timed out.
/// `last_removal` is the time of the last pod removal that the kubelets have scheduled.
fn check(
    wait: &WaitFor,
    tally: &mut Tally,
    activity: &BackgroundActivity,
    now: Moment,
    last_removal: Moment,
) -> Result<Wake> {
    if wait.enough.is_some_and(|enough| tally.ready() >= enough) {
        return Ok(Wake::Finished);
    }
    let is_changing =
        activity.more_pods_to_come || (activity.background_is_busy && wait.enough.is_none());
    if tally.unready() == 0 && !activity.more_pods_to_come {
        let has_unschedulable = tally.count(PodPhase::Unschedulable) > 0;
        let has_gated = tally.count(PodPhase::Gated) > 0;
        let may_yet_bind = wait.until == Wait::Settled && (has_unschedulable || has_gated);
        if !may_yet_bind {
            return Ok(Wake::Finished);
        }
        if !is_changing {
            // A pod that leaves may make room for an unschedulable one, but removes no scheduling
            // gate.
            let last_chance = if has_unschedulable { last_removal } else { now };
            let settles_at = activity.quiet_at.max(last_chance);
            // Endless churn may never leave the cluster quiet, so the timeout ends the wait too.
            let gives_up_at = tally.last_progress().max(last_removal) + wait.timeout;
            if now < settles_at && now < gives_up_at {
                return Ok(Wake::At(settles_at));
            }
            return Ok(Wake::Finished);
        }
    }
    if is_changing {
        tally.record_progress(now);
        return Ok(Wake::At(Moment::NEVER));
    }
    deadline(wait, tally, now, last_removal).map(Wake::At)
}

/// Returns when the wait times out unless its pods make progress, or an error if that time has
/// come. The timeout starts no earlier than `not_before`.
pub(super) fn deadline(
    wait: &WaitFor,
    tally: &Tally,
    now: Moment,
    not_before: Moment,
) -> Result<Moment> {
    let WaitFor { place, timeout, .. } = wait;
    let deadline = tally.last_progress().max(not_before) + (*timeout).max(Span::from_nanos(1));
    if now < deadline {
        return Ok(deadline);
    }
    let goal = match wait.until {
        Wait::Bound => "bound",
        Wait::Settled => "bound or finally rejected",
        Wait::Attempted | Wait::None => "tried",
    };
    let unready = tally.unready();
    Err(Error::run(format!(
        "{place}: timed out after {timeout} without progress; {unready} pods were not {goal}"
    )))
}
