//! Decides when a wait for pods is over, and when it has timed out.
//!
//! It works from a tally: the counts, by phase, of the pods that are being waited for.

use super::action::Wake;
use super::controllers::Context;
use super::world::{Planned, World};
use crate::base::{Moment, PodPhase, Result};
use crate::scenario::plan::WaitFor;
use crate::scenario::spec::Wait;

/// The background work that could still change the pods of a wait.
pub(super) struct BackgroundActivity {
    /// Whether a background controller, other than endless churn, is still creating pods of the
    /// wait.
    pub more_pods_to_come: bool,
    /// Whether any background controller, other than endless churn, is still running.
    pub background_is_busy: bool,
    /// Whether the cluster's controllers have just given orders, or have more that are due.
    pub cluster_is_busy: bool,
    /// When the cluster will have gone without events for long enough to give up on rejected pods.
    pub quiet_at: Moment,
}

/// Checks the wait whose pods the world is tallying, and stops the tally once the wait is over.
#[inline]
pub(super) fn poll(
    wait: &WaitFor,
    activity: &BackgroundActivity,
    context: &mut Context<'_>,
) -> Result<Wake> {
    let now = context.now;
    let last_change = context.world.last_planned_change();
    let outcome = check(wait, context.world, activity, now, last_change);
    if let Ok(Wake::At(_)) = outcome {
        return outcome;
    }
    // The tally knows only the pods that exist, and the controllers may be about to add to them.
    if activity.cluster_is_busy || context.world.has_news_for_controllers() {
        return Ok(Wake::At(now));
    }
    let Some(due) = next_planned_change(wait, context) else {
        let outcome = outcome.and_then(|wake| {
            context.world.check_has_settled(wait)?;
            Ok(wake)
        });
        context.world.pods.stop_tally();
        return outcome;
    };
    if let Some(tally) = context.world.pods.tally_mut() {
        tally.record_progress(due);
    }
    Ok(Wake::At(due))
}

/// Returns a time to come at which the cluster will create, evict or ready some pod of the wait.
fn next_planned_change(wait: &WaitFor, context: &Context<'_>) -> Option<Moment> {
    let world = &*context.world;
    let groups = &wait.scope.groups;
    let if_to_come = |planned: &Planned| {
        Some(planned.until(world.awaits_churned_pods())).filter(|due| *due > context.now)
    };
    let of_owners = world
        .owners
        .unfinished_in(groups)
        .find_map(|owner| if_to_come(&owner.busy))
        .or_else(|| {
            world
                .jobs
                .next_planned_change(groups, wait.awaits_ends_of_jobs)
        });
    if of_owners.is_some() || wait.until != Wait::Settled {
        return of_owners;
    }
    let of_start_ups = groups
        .iter()
        .find_map(|group| if_to_come(&world.groups[group.index()].starting));
    of_start_ups.or_else(|| {
        let mut controllers = context.cluster_controllers.iter();
        controllers.find_map(|controller| controller.next_planned_change(groups, world))
    })
}

/// Returns whether the wait is over or when to check it again, and fails if it has timed out.
/// `last_change` is the last time at which room is planned to come free.
fn check(
    wait: &WaitFor,
    world: &mut World,
    activity: &BackgroundActivity,
    now: Moment,
    last_change: Moment,
) -> Result<Wake> {
    let World { pods, jobs, .. } = world;
    let Some(tally) = pods.tally() else {
        return Ok(Wake::Finished);
    };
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
            let last_chance = if has_unschedulable { last_change } else { now };
            let mut settles_at = activity.quiet_at.max(last_chance);
            // Endless churn may never leave the cluster quiet, so the timeout ends the wait too.
            let gives_up_at = tally.last_progress().max(last_change) + wait.timeout;
            // Gangs may also take turns at holding nodes for ever, or one may get enough at last. And
            // a scheduler that reserves nodes may tell a gang only minutes later of new room.
            if now >= settles_at
                && (pods.are_reservations_contested()
                    || (jobs.has_room_come_free() && pods.may_gang_be_overlooked()))
            {
                settles_at = gives_up_at;
            }
            if now < settles_at && now < gives_up_at {
                return Ok(Wake::At(settles_at));
            }
            return Ok(Wake::Finished);
        }
    }
    if is_changing {
        if let Some(tally) = pods.tally_mut() {
            tally.record_progress(now);
        }
        return Ok(Wake::At(Moment::NEVER));
    }
    let mut not_before = last_change;
    if wait.until == Wait::Settled {
        // The retries after a gang's timeout may fall just on that of the wait, and must not fail it.
        let latest = tally.last_progress().max(last_change) + wait.timeout;
        not_before = not_before.max(pods.last_reservation_lost().min(latest));
    }
    tally.deadline(wait, now, not_before).map(Wake::At)
}
