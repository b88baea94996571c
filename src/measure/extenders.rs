//! Counts and times the calls to each verb (filter, prioritize, preempt or bind) of each extender,
//! and warns of extenders that failed or were never called.

use super::samples::Samples;
use crate::base::{CallOutcome, ExtenderCall, Span, Verb, Warning, WarningCode, WindowId};
use crate::results::{Clock, ExtenderRecord, RunRecord, TimeKind, TimeShare, VerbRecord};

/// The calls to all extenders.
pub(super) struct ExtenderTally {
    verbs: Vec<VerbTally>,
    /// How long the scheduler's serial cycle was busy in the measured windows.
    cycle_time: Span,
}

/// The calls to one verb of one extender.
struct VerbTally {
    extender: String,
    verb: Verb,
    /// The counts of the measured windows, and the last error of the whole run.
    record: VerbRecord,
    latency: Samples,
    /// The time for which the measured calls held up the scheduling cycle.
    blocking: Span,
    /// The further time that the simulator's cost model charged for making those calls.
    overhead: Span,
    /// The calls in the whole run. They are counted because a failure during set-up matters too.
    calls_in_run: u64,
    errors_in_run: u64,
    /// Whether the scheduler went on without the extender after the last error.
    are_errors_skipped: bool,
}

impl ExtenderTally {
    pub fn new(extenders: Vec<(String, Vec<Verb>)>) -> Self {
        let mut tallies: Vec<VerbTally> = Vec::new();
        for (extender, verbs) in extenders {
            for verb in verbs {
                if !tallies.iter().any(|tally| tally.is_for(&extender, verb)) {
                    tallies.push(VerbTally::new(extender.clone(), verb));
                }
            }
        }
        Self {
            verbs: tallies,
            cycle_time: Span::ZERO,
        }
    }

    pub fn note_cycle(&mut self, span: Span) {
        self.cycle_time += span;
    }

    /// Records a call. It counts as measured only if a measurement window is open.
    pub fn note_call(&mut self, call: &ExtenderCall, open_window: Option<WindowId>) {
        let mut tallies = self.verbs.iter_mut();
        let Some(tally) = tallies.find(|tally| tally.is_for(&call.extender, call.verb)) else {
            return;
        };
        tally.note_call_in_run(call);
        if open_window.is_some() {
            tally.note_measured_call(call);
        }
    }

    /// Adds the extenders' records, shares of time and warnings to `run`.
    pub fn finish(self, run: &mut RunRecord) {
        // Only the simulation sees the calls to every extender.
        if run.clock == Clock::Simulated && self.cycle_time > Span::ZERO {
            self.warn_of_uncalled(&mut run.warnings);
        }
        for tally in self.verbs {
            let name = tally.extender.clone();
            let verb = tally.verb.name().to_owned();
            if let Some(warning) = tally.failure_warning() {
                run.warnings.push(warning);
            }
            if tally.blocking > Span::ZERO {
                run.time_spent.push(TimeShare {
                    kind: TimeKind::Extender,
                    name: format!("{name} {verb}"),
                    seconds: tally.blocking.seconds(),
                });
            }
            let record = tally.into_record(self.cycle_time, run.clock);
            if let Some(extender) = run.extenders.iter_mut().find(|known| known.name == name) {
                extender.verbs.insert(verb, record);
            } else {
                let verbs = [(verb, record)].into();
                run.extenders.push(ExtenderRecord { name, verbs });
            }
        }
    }

    fn warn_of_uncalled(&self, warnings: &mut Vec<Warning>) {
        for verbs in self.verbs.chunk_by(|a, b| a.extender == b.extender) {
            let name = verbs[0].extender.as_str();
            let was_called = self
                .verbs
                .iter()
                .any(|tally| tally.extender == name && tally.calls_in_run > 0);
            if was_called {
                continue;
            }
            let needs = match verbs[0].verb {
                Verb::Filter | Verb::Bind => "fitted a node",
                Verb::Prioritize => "fitted more than one node",
                Verb::Preempt => "had victims to preempt",
            };
            let message =
                format!("the extender {name} was never called: no pod that it manages {needs}");
            warnings.push(Warning {
                code: WarningCode::NoEffect,
                message,
            });
        }
    }
}

impl VerbTally {
    fn new(extender: String, verb: Verb) -> Self {
        Self {
            extender,
            verb,
            record: VerbRecord::default(),
            latency: Samples::default(),
            blocking: Span::ZERO,
            overhead: Span::ZERO,
            calls_in_run: 0,
            errors_in_run: 0,
            are_errors_skipped: false,
        }
    }

    fn is_for(&self, extender: &str, verb: Verb) -> bool {
        self.verb == verb && self.extender == extender
    }

    fn note_call_in_run(&mut self, call: &ExtenderCall) {
        self.calls_in_run += 1;
        if let CallOutcome::Failed {
            message, skipped, ..
        } = &call.outcome
        {
            self.errors_in_run += 1;
            self.are_errors_skipped = *skipped;
            self.record.last_error = Some(message.clone());
        }
    }

    fn note_measured_call(&mut self, call: &ExtenderCall) {
        let record = &mut self.record;
        record.calls += 1;
        record.bytes_sent += call.bytes_sent;
        record.bytes_received += call.bytes_received;
        if let CallOutcome::Failed {
            timed_out, skipped, ..
        } = call.outcome
        {
            record.errors += 1;
            record.timeouts += u64::from(timed_out);
            record.skipped += u64::from(skipped);
        }
        // A refused connection takes no time, and would make a broken extender look fast.
        if !matches!(
            call.outcome,
            CallOutcome::Failed {
                timed_out: false,
                ..
            }
        ) {
            self.latency.record(call.elapsed);
        }
        self.blocking += call.blocking;
        self.overhead += call.overhead;
    }

    /// Returns a warning if any call of the run failed.
    fn failure_warning(&self) -> Option<Warning> {
        let error = self.record.last_error.as_ref()?;
        let name = &self.extender;
        let verb = self.verb.name();
        let effect = if self.are_errors_skipped {
            "the scheduler went on without it"
        } else {
            "each failed its attempt"
        };
        let message = format!(
            "{} of {} {verb} calls to the extender {name} failed, and {effect}; the last: {error}",
            self.errors_in_run, self.calls_in_run
        );
        Some(Warning {
            code: WarningCode::ExtenderFailed,
            message,
        })
    }

    fn into_record(self, cycle_time: Span, clock: Clock) -> VerbRecord {
        // A bind runs concurrently with later cycles, so it has no share of their time.
        let blocks_cycle = self.verb != Verb::Bind && cycle_time > Span::ZERO;
        let share = |span: Span| blocks_cycle.then(|| span.seconds() / cycle_time.seconds());
        VerbRecord {
            latency: self.latency.summary(),
            share_of_scheduling_time: share(self.blocking),
            overhead_share: match clock {
                Clock::Simulated => share(self.overhead),
                Clock::Real => None,
            },
            calls_in_run: Some(self.calls_in_run),
            errors_in_run: Some(self.errors_in_run),
            ..self.record
        }
    }
}
