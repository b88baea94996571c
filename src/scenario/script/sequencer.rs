//! Executes a plan's ops (instructions) in order. It starts the controllers that they call for, and
//! begins an op only when the previous one is done and the target has acknowledged all of its
//! orders (requests such as "create this pod").

use std::ops::Range;

use super::action::{Action, Origin, Wake};
use super::background::Background;
use super::controllers::{self, Context, Controller, require_match};
use super::wait::{self, BackgroundActivity};
use super::world::World;
use crate::base::{Event, Moment, PodPhase, Result, Span, WarningCode, WindowId};
use crate::input::Place;
use crate::scenario::plan::{Op, PodScope, WaitFor, Workload};

/// The op in progress, which blocks the next one.
enum CurrentOp<'a> {
    Running(Box<dyn Controller + 'a>),
    Waiting(&'a WaitFor),
    SleepingUntil(Moment),
}

/// An [`Op::Repeat`] that is under way.
struct Repetition<'a> {
    ops: Range<usize>,
    until: Moment,
    round_began: Moment,
    place: &'a Place,
}

pub(super) struct Sequencer<'a> {
    workload: &'a Workload,
    next_op: usize,
    current: Option<CurrentOp<'a>>,
    repetition: Option<Repetition<'a>>,
    background: Background<'a>,
    /// How many orders of [`Origin::Step`] the target has yet to acknowledge.
    unacknowledged: usize,
    /// How long there must be no event before rejected pods count as settled, so that waits give up
    /// on them.
    quiet_period: Span,
    /// When the latest orders of the background controllers will have had their effect.
    background_settles_at: Moment,
    /// Whether the cluster's controllers have yet to finish what is due in the current poll.
    cluster_is_busy: bool,
}

impl<'a> Sequencer<'a> {
    pub fn new(workload: &'a Workload, quiet_period: Span) -> Self {
        Self {
            workload,
            next_op: 0,
            current: None,
            repetition: None,
            background: Background::default(),
            unacknowledged: 0,
            quiet_period,
            background_settles_at: Moment::START,
            cluster_is_busy: false,
        }
    }

    /// Polls the background controllers, and then gets as far through the ops as it can. The
    /// cluster's controllers have been polled, and the next of them is due at `cluster_due`.
    pub fn poll(&mut self, context: &mut Context<'_>, cluster_due: Moment) -> Result<Wake> {
        self.cluster_is_busy = cluster_due <= context.now || context.outbox.sent() > 0;
        let background_due = if self.background.is_empty() {
            Moment::NEVER
        } else {
            self.background.poll(context)?
        };
        let background_orders = context.outbox.sent();
        if background_orders > 0 {
            self.background_settles_at = context.now + self.quiet_period.max(Span::from_nanos(1));
        }
        context.outbox.origin = Origin::Step;
        let wake = self.advance(context);
        self.unacknowledged += context.outbox.sent() - background_orders;
        Ok(match wake? {
            Wake::At(due) => Wake::At(due.min(background_due)),
            Wake::Finished => Wake::Finished,
        })
    }

    /// Counts one order of [`Origin::Step`] as carried out.
    pub fn acknowledge(&mut self) {
        self.unacknowledged -= 1;
    }

    /// Passes an event on to the controllers that ops have started.
    #[inline]
    pub fn observe(&mut self, now: Moment, event: &Event, world: &mut World) {
        self.background.observe(now, event, world);
        if let Some(CurrentOp::Running(controller)) = &mut self.current {
            controller.observe(now, event, world);
        }
    }

    /// Executes ops until one blocks, orders await acknowledgement, or a background controller
    /// starts.
    // Each event leads to a poll, so a call here would cost a simulation about 1% of its speed.
    #[inline(always)]
    fn advance(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        let sent_before = context.outbox.sent();
        let mut has_just_applied = false;
        loop {
            let repetition_ends_at = self.end_repetition_if_due(context);
            if let Wake::At(due) = self.poll_current(context)? {
                return Ok(Wake::At(due.min(repetition_ends_at)));
            }
            self.current = None;
            if self.unacknowledged > 0 || context.outbox.sent() > sent_before {
                return Ok(Wake::At(repetition_ends_at));
            }
            // The controllers act on one step before the next begins. The workloads of one step
            // start together.
            let applies_next = matches!(self.workload.ops.get(self.next_op), Some(Op::Apply(_)));
            if context.world.has_news_for_controllers() && !(applies_next && has_just_applied) {
                return Ok(Wake::At(context.now));
            }
            let Some(op) = self.take_next_op(context.now)? else {
                return Ok(Wake::Finished);
            };
            self.current = self.begin(op, context)?;
            has_just_applied = matches!(op, Op::Apply(_));
            if let Op::Run {
                in_background: true,
                ..
            } = op
            {
                // The new controller gets its first poll before the next op begins.
                return Ok(Wake::At(context.now));
            }
        }
    }

    /// Breaks off a repetition whose time is up. Returns when the repetition ends, if one goes on.
    fn end_repetition_if_due(&mut self, context: &mut Context<'_>) -> Moment {
        let Some(repetition) = &self.repetition else {
            return Moment::NEVER;
        };
        if context.now < repetition.until {
            return repetition.until;
        }
        self.next_op = repetition.ops.end;
        self.current = None;
        self.repetition = None;
        context.world.pods.stop_tally();
        Moment::NEVER
    }

    fn take_next_op(&mut self, now: Moment) -> Result<Option<&'a Op>> {
        if let Some(repetition) = &mut self.repetition
            && self.next_op == repetition.ops.end
        {
            if now == repetition.round_began {
                return Err(repetition.place.error(
                    "these pods need no time to be scheduled, so `steadyState` would never end; \
                     remove `nodeName` from their template, or remove `steadyState`",
                ));
            }
            repetition.round_began = now;
            self.next_op = repetition.ops.start;
        }
        let Some(op) = self.workload.ops.get(self.next_op) else {
            return Ok(None);
        };
        self.next_op += 1;
        Ok(Some(op))
    }

    fn poll_current(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        match &mut self.current {
            Some(CurrentOp::Running(controller)) => controller.poll(context),
            &mut Some(CurrentOp::Waiting(wait)) => {
                let activity = self.activity(context.world);
                wait::poll(wait, &activity, context)
            }
            Some(CurrentOp::SleepingUntil(end)) if *end > context.now => Ok(Wake::At(*end)),
            Some(CurrentOp::SleepingUntil(_)) | None => Ok(Wake::Finished),
        }
    }

    /// Reports the background work that could still change the pods of the current wait.
    fn activity(&self, world: &World) -> BackgroundActivity {
        let mut activity = BackgroundActivity {
            more_pods_to_come: false,
            background_is_busy: false,
            cluster_is_busy: self.cluster_is_busy,
            quiet_at: (world.last_event() + self.quiet_period).max(self.background_settles_at),
        };
        if !self.background.is_empty()
            && let Some(tally) = world.pods.tally()
        {
            let mut creators = self.background.with_an_end().peekable();
            activity.background_is_busy = creators.peek().is_some();
            activity.more_pods_to_come = creators.any(|creator| {
                creator
                    .creates_pods_in()
                    .is_some_and(|group| tally.has_group(group))
            });
        }
        activity
    }

    /// Carries out an op, or starts it and returns what the next op must wait for.
    #[inline(never)]
    fn begin(&mut self, op: &'a Op, context: &mut Context<'_>) -> Result<Option<CurrentOp<'a>>> {
        let now = context.now;
        match op {
            Op::Run {
                task,
                in_background,
            } => {
                let controller = controllers::for_task(task, context)?;
                if !in_background {
                    return Ok(Some(CurrentOp::Running(controller)));
                }
                self.background.add(controller);
            }
            Op::Start(spec) => {
                return Ok(Some(CurrentOp::Running(controllers::start(spec, context)?)));
            }
            Op::Apply(apply) => context.world.apply(apply),
            Op::ApplyQuota(quota) => context.world.apply_quota(quota),
            Op::StopOwners(group) => context.world.owners.stop(*group, now),
            Op::MeasureOwnedPods(measured) => context.world.owned_pods_measured = *measured,
            Op::Wait(wait) => {
                let includes_churned = context.world.awaits_churned_pods();
                let pods = &mut context.world.pods;
                pods.start_tally(wait, now);
                // While endless churn runs, a wait that counted its pods might never end.
                pods.add_existing_to_tally(now, includes_churned);
                return Ok(Some(CurrentOp::Waiting(wait)));
            }
            Op::Sleep(duration) => return Ok(Some(CurrentOp::SleepingUntil(now + *duration))),
            Op::RequireMatch(members, place) => require_match(members, place, context.world)?,
            Op::OpenWindow(window) => {
                self.warn_of_backlog(*window, context.world);
                context.world.open_window = Some(*window);
                context.outbox.send(Action::OpenWindow(*window));
            }
            Op::MeasurePending(window, scope) => measure_pending(*window, scope, context),
            Op::CloseWindow(window) => {
                context.world.open_window = None;
                context.outbox.send(Action::CloseWindow(*window));
            }
            Op::Repeat {
                ops,
                duration,
                place,
            } => {
                self.repetition = Some(Repetition {
                    ops: self.next_op..self.next_op + ops,
                    until: now + *duration,
                    round_began: now,
                    place,
                });
            }
            Op::StopEndlessTasks => {
                self.background.stop_endless();
                context.world.churn_has_ended = true;
            }
        }
        Ok(None)
    }

    /// Warns if a measurement window opens while pods that it does not measure are still queued.
    fn warn_of_backlog(&self, window: WindowId, world: &mut World) {
        if world.pods.count_in_phase(PodPhase::Queued) == 0 {
            return;
        }
        let queued = world
            .pods
            .iter()
            .filter(|(_, pod)| pod.phase() == PodPhase::Queued && !pod.is_churned)
            .count();
        if queued > 0 {
            let name = &self.workload.windows[window.index()];
            let message = format!(
                "the window `{name}` opened with {queued} earlier pods still queued; its \
                 throughput and latency include the wait behind them"
            );
            world
                .warnings
                .raise(WarningCode::BacklogBeforeWindow, message);
        }
    }
}

/// Adds the pods of `scope` that are not yet bound to a measurement window.
fn measure_pending(window: WindowId, scope: &PodScope, context: &mut Context<'_>) {
    let all_pods = &context.world.pods;
    let pods: Vec<_> = all_pods
        .in_scope(scope)
        .filter(|pod| !all_pods.is_bound(*pod))
        .collect();
    if !pods.is_empty() {
        context.outbox.send(Action::Measure { window, pods });
    }
}
