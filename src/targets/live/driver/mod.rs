//! Runs a scenario against a real scheduler, on the real clock.
//!
//! The script is the state machine that runs the scenario's steps. It gives orders, such as "create
//! this pod", and the driver acknowledges each once it has taken effect. A window is a part of the
//! run that is measured.
//!
//! This file holds the main loop, which feeds the script the time and what has happened. `orders`
//! carries out what the script asks for, and `pods` turns the API server's pod updates into events.

mod deletion_check;
mod message;
mod orders;
mod pacing;
mod pods;
mod readiness;
mod settling;
mod silence;
mod stepping;
mod tracked_pod;

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use self::pacing::Pacing;
use self::pods::PodTracker;
use self::silence::Silence;
use self::tracked_pod::Notification;
use super::backend::{Backend, BackendEvent, PodWatchEvent, PodWrite, WriteContext, WriteOutcome};
use super::lockstep::Lockstep;
use super::testbed::Testbed;
use crate::base::{Event, Moment, NodeId, Result, Seed, Span, WarningCode, WindowId, WorkCounts};
use crate::k8s::NodeInstance;
use crate::scenario::{Origin, Plan, Wake};
use crate::targets::EventSinks;

/// How often the driver checks that the child processes are still running.
const LIVENESS_INTERVAL: Duration = Duration::from_millis(100);
const FINISH_WRITES_TIMEOUT: Duration = Duration::from_secs(20);
/// The driver yields once in this many orders, because the in-memory API server and the mock
/// extenders share its thread.
const ORDERS_PER_YIELD: usize = 16;

pub(super) struct Driver<'a, 'run> {
    plan: &'a Plan,
    sinks: &'run mut EventSinks<'a>,
    testbed: &'run mut Testbed,
    backend: Backend,
    /// This is set if the scheduler is to see one change at a time.
    lockstep: Option<Lockstep<'run>>,
    /// The real time at which the run's clock reads [`Moment::START`].
    started: Instant,
    /// The run's clock. It never goes back.
    now: Moment,
    seed: Seed,
    silence: Silence,
    next_liveness_check: Instant,
    pods: PodTracker,
    nodes: FxHashMap<NodeId, Arc<NodeInstance>>,
    /// Whether a step of the scenario has added nodes since the scheduler was last known to have
    /// them all.
    has_unseen_nodes: bool,
    /// How many nodes the run has created, including those that it has deleted since.
    nodes_created: u64,
    open_window: Option<WindowId>,
    pacing: Pacing,
    first_bind: Option<Instant>,
}

/// What a driver knows once the script has stopped.
#[derive(Default)]
pub(super) struct DriverSummary {
    pub ended: Moment,
    pub first_bind: Option<Instant>,
    pub total_work: Option<WorkCounts>,
}

impl<'a, 'run> Driver<'a, 'run> {
    pub fn new(
        plan: &'a Plan,
        seed: Seed,
        sinks: &'run mut EventSinks<'a>,
        testbed: &'run mut Testbed,
        backend: Backend,
        lockstep: Option<Lockstep<'run>>,
    ) -> Self {
        if let Some(mocks) = &testbed.mocks {
            mocks.restart_clock();
        }
        let pods = if backend.is_in_cluster() {
            PodTracker::in_cluster()
        } else {
            PodTracker::default()
        };
        Self {
            plan,
            sinks,
            testbed,
            backend,
            lockstep,
            started: Instant::now(),
            now: Moment::START,
            seed,
            silence: Silence::new(),
            next_liveness_check: Instant::now(),
            pods,
            nodes: FxHashMap::default(),
            has_unseen_nodes: false,
            nodes_created: 0,
            open_window: None,
            pacing: Pacing::default(),
            first_bind: None,
        }
    }

    /// Carries out the script's orders until it ends or fails.
    pub async fn follow_script(&mut self) -> Result<()> {
        let mut orders = Vec::new();
        loop {
            self.step_before(None).await?;
            self.catch_up()?;
            let Wake::At(due) = self.sinks.poll(self.now, &mut orders)? else {
                return Ok(());
            };
            if orders.is_empty() {
                self.wait(Duration::from(due - self.now)).await?;
                self.check_settling().await?;
            }
            for (index, order) in orders.drain(..).enumerate() {
                self.carry_out(order).await?;
                if index % ORDERS_PER_YIELD == 0 {
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    /// Closes the open window and takes the last readings, as far as the scheduler still answers.
    pub async fn finish(mut self) -> DriverSummary {
        // The run's outcome is already decided. What fails from here on only leaves figures null.
        let _ = self.catch_up();
        let _ = self.close_window().await;
        let total_work = self.testbed.meter.total_work(self.pods.binds).await;
        let mut total_work = total_work.ok().flatten();
        if let (Some(work), Some(lockstep)) = (&mut total_work, &self.lockstep) {
            work.attempts = work.attempts.saturating_sub(lockstep.blocker.created);
        }
        self.finish_writes().await;
        self.pacing.warn(&mut self.testbed.warnings);
        DriverSummary {
            ended: self.now,
            first_bind: self.first_bind,
            total_work,
        }
    }

    /// Waits for the writes in flight, so that a clean-up finds what they create.
    pub async fn finish_writes(&mut self) {
        let _ = tokio::time::timeout(FINISH_WRITES_TIMEOUT, self.backend.finish_writes()).await;
    }

    /// Handles everything that has happened so far, and moves the clock to the present.
    fn catch_up(&mut self) -> Result<()> {
        while let Some(event) = self.backend.try_next_event() {
            self.handle(event)?;
        }
        self.advance_to(Instant::now());
        if let Some(mocks) = &self.testbed.mocks {
            for call in mocks.drain_calls() {
                // The script is not told, because the calls for a pod that is rejected over and over
                // would keep it from ever finding that pod settled.
                self.sinks
                    .recorder
                    .record(self.now, &Event::ExtenderCalled(Box::new(call)));
            }
        }
        Ok(())
    }

    /// Waits for one event from the back end and handles it. It may return earlier than `limit`
    /// without one.
    async fn wait(&mut self, limit: Duration) -> Result<()> {
        self.check_programs()?;
        if limit.is_zero() {
            tokio::task::yield_now().await;
            return Ok(());
        }
        match tokio::time::timeout(limit.min(LIVENESS_INTERVAL), self.backend.next_event()).await {
            Ok(event) => self.handle(event),
            Err(_) => Ok(()),
        }
    }

    /// Fails if a program has exited. It looks only now and then.
    fn check_programs(&mut self) -> Result<()> {
        if Instant::now() >= self.next_liveness_check {
            self.testbed.programs.check_alive()?;
            self.next_liveness_check = Instant::now() + LIVENESS_INTERVAL;
        }
        Ok(())
    }

    /// Keeps handling events while `condition` holds. Returns `false` if it still holds after
    /// `limit`.
    async fn wait_while(
        &mut self,
        limit: Duration,
        condition: impl Fn(&Self) -> bool,
    ) -> Result<bool> {
        let started = Instant::now();
        while condition(self) {
            let Some(left) = limit.checked_sub(started.elapsed()) else {
                return Ok(false);
            };
            self.wait(left).await?;
        }
        Ok(true)
    }

    fn advance_to(&mut self, time: Instant) {
        let elapsed = Span::from(time.saturating_duration_since(self.started));
        self.now = self.now.max(Moment::START + elapsed);
        let backlog = self.pods.active() + self.pods.nominated();
        self.pacing
            .advance_to(self.now, backlog, self.pods.creating());
    }

    fn handle(&mut self, event: BackendEvent) -> Result<()> {
        match event {
            BackendEvent::WriteFinished(context, outcome) => {
                // The back end gives out watch events first, so the clock cannot move past a watch
                // event that is still unread.
                self.advance_to(Instant::now());
                self.note_outcome(context, outcome)?;
            }
            BackendEvent::Watch(PodWatchEvent::Pod(update)) => {
                self.advance_to(update.seen_at);
                self.pods.observe(&update)?;
            }
            BackendEvent::Watch(PodWatchEvent::Listed {
                present,
                requested_at,
                seen_at,
            }) => {
                self.advance_to(seen_at);
                self.pods.remove_unlisted(&present, requested_at)?;
            }
            BackendEvent::Watch(PodWatchEvent::Claim(claim, change)) => {
                self.sinks.tell_of_claim(self.now, &claim, change);
            }
            BackendEvent::Watch(PodWatchEvent::Fault(error)) => return Err(error),
        }
        self.deliver_notifications();
        Ok(())
    }

    fn deliver_notifications(&mut self) {
        for notification in std::mem::take(&mut self.pods.notifications) {
            self.deliver(notification);
        }
    }

    /// Acknowledges the order behind a finished write. A successful write to a pod is left to the
    /// pod tracker, which acknowledges it once the watch has shown its effect.
    fn note_outcome(&mut self, context: WriteContext, outcome: Result<WriteOutcome>) -> Result<()> {
        let Some(origin) = context.origin else {
            return outcome.map(drop);
        };
        match (&outcome, context.pod) {
            (Ok(WriteOutcome::InvalidatesRun(fault)), _) => return Err(fault.clone()),
            (Ok(written), Some((pod, pod_write))) => {
                self.pods.confirm(pod, pod_write, written, origin);
                return Ok(());
            }
            (Ok(WriteOutcome::UnknownKind(kind)), _) => {
                let message =
                    format!("the API server has no kind {kind}, so objects of it were left out");
                self.testbed
                    .warnings
                    .raise(WarningCode::UnknownKind, message);
            }
            (Err(_), Some((pod, PodWrite::Creation))) => self.pods.abandon(pod),
            _ => {}
        }
        self.acknowledge(origin, outcome.map(drop));
        Ok(())
    }

    fn acknowledge(&mut self, origin: Origin, outcome: Result<()>) {
        self.note_progress();
        self.sinks.script.acknowledge(origin, outcome);
    }

    fn deliver(&mut self, notification: Notification) {
        match notification {
            Notification::Event(event) => self.emit_event(&event),
            Notification::Retry(event) => {
                self.note_retry();
                self.pass_on(&event);
            }
            Notification::Nominated(pod, node) => {
                if let Some(lockstep) = &mut self.lockstep {
                    lockstep.journal.add_nomination(pod, &node);
                }
            }
            Notification::Gone(id, pod) => {
                self.backend.delete_group_of(id);
                if let Some(mocks) = &self.testbed.mocks {
                    mocks.release(pod.namespace(), &pod.name());
                }
            }
            Notification::Acknowledge(origin) => self.acknowledge(origin, Ok(())),
        }
    }

    fn emit_event(&mut self, event: &Event) {
        self.note_progress();
        self.pass_on(event);
    }

    /// Passes an event to the script, the recorder and, in lockstep, the journal.
    fn pass_on(&mut self, event: &Event) {
        self.note_answer(event);
        self.sinks.tell(self.now, event);
        if matches!(event, Event::Bound { .. }) {
            self.pacing.note_bind();
            let bound_at = self.started + Duration::from(self.now.since_start());
            self.first_bind.get_or_insert(bound_at);
        }
        if let Some(lockstep) = &mut self.lockstep {
            lockstep.journal.add_event(event);
            if let Event::Rejected { pod, failure, .. } = event
                && failure.has_preempted()
            {
                // The script is next asked at rest, when the pod has had any retry that is due. It
                // should not wait five minutes for the periodic one.
                self.sinks.tell(self.now, &Event::LeftWaiting { pod: *pod });
            }
        }
    }
}
