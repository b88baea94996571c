//! The targets that a script runs against: the simulator in `sim`, and real schedulers in `live`.
//! Every target carries out the same orders and reports the same events, and this file holds the
//! types that they share.

#[cfg(feature = "live")]
pub(crate) mod live;
pub(crate) mod sim;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::base::{Error, Event, Moment, Seed, Span, Warnings};
use crate::measure::Recorder;
use crate::results::TimeShare;
use crate::results::cost::CostModel;
use crate::results::live::LiveRecord;
use crate::scenario::{Plan, Script};

/// Lets another thread interrupt a run and read its progress.
#[derive(Debug, Default)]
pub(crate) struct Control {
    is_interrupted: AtomicBool,
    binds: AtomicU64,
    /// Stands in for a bug, in the test of what a panic leaves behind.
    #[cfg(test)]
    panics_at_bind: bool,
}

impl Control {
    #[cfg(all(test, feature = "live"))]
    pub fn panicking_at_first_bind() -> Self {
        Self {
            panics_at_bind: true,
            ..Self::default()
        }
    }

    #[cfg(feature = "cli")]
    pub fn interrupt(&self) {
        self.is_interrupted.store(true, Ordering::Relaxed);
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }

    /// Returns how many pods the current run has bound so far.
    #[cfg(feature = "cli")]
    pub fn binds(&self) -> u64 {
        self.binds.load(Ordering::Relaxed)
    }
}

/// The two receivers of every event of a run: the script and the recorder.
pub(crate) struct EventSinks<'a> {
    pub script: Script<'a>,
    pub recorder: Recorder,
    control: &'a Control,
    binds: u64,
}

impl<'a> EventSinks<'a> {
    /// For `quiet_period`, see [`Script::new`].
    pub fn new(plan: &'a Plan, seed: Seed, quiet_period: Span, control: &'a Control) -> Self {
        let verbs_by_extender = plan.extenders().map(|extender| {
            let verbs = extender.verbs.iter().map(|(verb, _)| *verb).collect();
            (extender.name.clone(), verbs)
        });
        let recorder = Recorder::new(
            &plan.workload.pod_groups,
            &plan.workload.windows,
            verbs_by_extender.collect(),
        );
        control.binds.store(0, Ordering::Relaxed);
        Self {
            script: Script::new(plan, seed, quiet_period),
            recorder,
            control,
            binds: 0,
        }
    }

    /// Passes an event to the script and the recorder, and publishes the count of binds.
    pub fn tell(&mut self, now: Moment, event: &Event) {
        // A running pod that the scenario did not delete has been preempted. The script forgets the
        // pod when it observes the event, so this check comes first.
        if let Event::Terminating { pod, .. } | Event::Deleted { pod } = *event
            && let Some((group, instance)) = self.script.running_pod(pod)
        {
            self.recorder.note_preempted(group, instance);
        }
        self.script.observe(now, event);
        self.recorder.record(now, event);
        match *event {
            Event::Bound { .. } => {
                #[cfg(test)]
                assert!(!self.control.panics_at_bind, "a bug");
                self.binds += 1;
                self.control.binds.store(self.binds, Ordering::Relaxed);
            }
            Event::Placed { pod, .. } => {
                if let Some((group, _)) = self.script.running_pod(pod) {
                    self.recorder.record_created_on_node(group);
                }
            }
            _ => {}
        }
    }

    pub fn is_interrupted(&self) -> bool {
        self.control.is_interrupted()
    }
}

/// How a run ended.
pub(crate) enum Ending {
    Completed,
    Failed(Error),
    Interrupted,
}

/// What a target hands back, however the run ended.
pub(crate) struct Outcome<'a> {
    pub sinks: EventSinks<'a>,
    pub ending: Ending,
    /// The time on the run's clock at which it ended.
    pub ended: Moment,
    /// Whether the same seed would give the same results again.
    pub is_repeatable: bool,
    pub scheduler_version: String,
    /// The model that priced the simulator's work. A live run has none.
    pub cost_model: Option<CostModel>,
    /// The scheduler's time by phase and plugin. The recorder adds the time spent in extenders.
    pub time_spent: Vec<TimeShare>,
    /// The figures that only a real scheduler gives.
    pub live: Option<LiveRecord>,
    /// What the scheduler printed, if the run started one.
    pub scheduler_log: Option<String>,
    pub warnings: Warnings,
}
