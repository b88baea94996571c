//! Runs kube-scheduler one change at a time, so that `verify` knows what it had seen at each of its
//! attempts.
//!
//! The in-memory API server holds all of the scheduler's writes (`held_writes`), so the cluster
//! changes only when the driver lets it. After each change, be it an order of the scenario or a
//! held write, the driver waits until the scheduler is idle. The scheduler's log (`log`) then tells
//! which pods it tried, and `journal` puts the changes and the attempts in their order. Once no
//! write is left, the cluster is *at rest*, and the [`Observer`] is given what has happened.

mod blocker;
mod held_writes;
mod journal;
mod log;
mod observation;

use tokio::sync::mpsc::UnboundedReceiver;

pub(super) use self::blocker::Blocker;
use self::held_writes::{HeldWrites, WriteKind};
pub(super) use self::journal::Journal;
use self::log::SchedulerLog;
pub(crate) use self::observation::{AttemptOutcome, Observation, Observer, RealAttempt};
use super::programs::{Activity, Programs};
use crate::apiserver::HeldWrite;
use crate::base::{Error, Moment, PodId, Result};
use crate::k8s::api::Timestamp;

/// The flag that makes kube-scheduler log everything that `log` reads.
pub(super) const VERBOSITY_FLAG: &str = "--v=4";
/// How long ago the first pod is said to have started. Pods that have not started count as starting
/// now, so the made-up times must stay in the past.
const START_TIMES_BEGIN: jiff::SignedDuration = jiff::SignedDuration::from_hours(72);

/// What the driver needs to step through a run.
pub(super) struct Lockstep<'run> {
    pub observer: &'run mut dyn Observer,
    pub journal: Journal,
    pub activity: Activity,
    /// Whether the cluster has changed since the scheduler was last idle.
    pub has_unseen_changes: bool,
    /// Whether any pod was pending when the cluster was last at rest.
    pub knows_of_pending_pods: bool,
    pub blocker: Blocker,
    latest_start: jiff::Timestamp,
    log: SchedulerLog,
    arrivals: UnboundedReceiver<HeldWrite>,
    held: HeldWrites,
}

impl<'run> Lockstep<'run> {
    /// Follows the scheduler that runs as the program `name`, whose writes come on `arrivals`.
    pub fn new(
        observer: &'run mut dyn Observer,
        programs: &Programs,
        name: &str,
        arrivals: UnboundedReceiver<HeldWrite>,
        blocker: Blocker,
    ) -> Result<Self> {
        let (log, activity) = programs
            .follow(name)
            .ok_or_else(|| Error::run(format!("cannot follow the log of {name}")))?;
        Ok(Self {
            observer,
            journal: Journal::default(),
            activity,
            has_unseen_changes: false,
            knows_of_pending_pods: false,
            blocker,
            latest_start: jiff::Timestamp::now() - START_TIMES_BEGIN,
            log: SchedulerLog::new(log),
            arrivals,
            held: HeldWrites::default(),
        })
    }

    /// Takes in what the scheduler has logged and written since the last call. Returns whether
    /// there was anything.
    pub fn read_news(&mut self) -> Result<bool> {
        // The writes are taken first, so that the log is sure to have the attempts behind them.
        let mut writes = Vec::new();
        while let Ok(write) = self.arrivals.try_recv() {
            writes.push(write);
        }
        let entries = self.log.read_new_entries()?;
        let has_news = !writes.is_empty() || !entries.is_empty();
        for entry in entries {
            self.journal.add_log_entry(entry);
        }
        for write in writes {
            let kind = WriteKind::of(&write.request, &mut self.journal);
            self.held.add(kind, write);
        }
        Ok(has_news)
    }

    /// Whether an attempt is under way that has come neither to its end nor to a held write. The
    /// scheduler may look idle meanwhile, as while it waits for an extender.
    pub fn awaits_attempt(&self) -> bool {
        self.journal.unfinished_attempts() > self.held.of_unfinished_attempts()
    }

    /// Lets the next held write or answer go. Returns false if nothing is held.
    pub fn release_next(&mut self) -> bool {
        let has_released = self.held.release_next(&mut self.journal);
        self.has_unseen_changes |= has_released;
        has_released
    }

    /// Returns the start time to give a pod. No two are the same, because kube-scheduler sorts
    /// possible victims with a sort that leaves equal pods in no set order.
    pub fn start_pod(&mut self, pod: PodId) -> jiff::Timestamp {
        self.latest_start += jiff::SignedDuration::from_secs(1);
        let time = Timestamp(self.latest_start.as_second());
        self.journal.add(Observation::Started(pod, time));
        self.latest_start
    }

    /// Gives the observer what has happened since the last call.
    pub fn report(&mut self, now: Moment) -> Result<()> {
        for observation in self.journal.drain() {
            self.observer.observe(now, observation)?;
        }
        Ok(())
    }
}
