use super::samples::Samples;
use crate::model::results::{ExtenderRecord, RunRecord, TimeKind, TimeShare, VerbRecord};
use crate::model::{CallOutcome, ExtenderCall, Span, Verb, Warning};

struct VerbTally {
    extender: String,
    verb: Verb,
    record: VerbRecord,
    latency: Samples,
    blocking: Span,
    /// Over the whole run, since a failure during set-up matters too.
    calls_in_run: u64,
    errors_in_run: u64,
    are_errors_skipped: bool,
}

/// Calls to extenders in the measured windows.
pub(super) struct ExtenderTally {
    verbs: Vec<VerbTally>,
    cycle_time: Span,
}

impl ExtenderTally {
    pub fn new(extenders: Vec<(String, Vec<Verb>)>) -> Self {
        let mut verbs: Vec<VerbTally> = Vec::new();
        for (extender, verb) in extenders.iter().flat_map(|(name, verbs)| verbs.iter().map(move |verb| (name, *verb))) {
            if !verbs.iter().any(|known| known.extender == *extender && known.verb == verb) {
                let (record, latency, blocking) = Default::default();
                verbs.push(VerbTally {
                    extender: extender.clone(),
                    verb,
                    record,
                    latency,
                    blocking,
                    calls_in_run: 0,
                    errors_in_run: 0,
                    are_errors_skipped: false,
                });
            }
        }
        Self { verbs, cycle_time: Span::ZERO }
    }

    pub fn note_cycle(&mut self, span: Span) {
        self.cycle_time += span;
    }

    pub fn note_call(&mut self, call: &ExtenderCall, is_measured: bool) {
        let Some(tally) =
            self.verbs.iter_mut().find(|tally| tally.verb == call.verb && *tally.extender == *call.extender)
        else {
            return;
        };
        let record = &mut tally.record;
        tally.calls_in_run += 1;
        if let CallOutcome::Failed { message, timed_out, skipped } = &call.outcome {
            (tally.errors_in_run, tally.are_errors_skipped) = (tally.errors_in_run + 1, *skipped);
            record.last_error = Some(message.clone());
            record.errors += u64::from(is_measured);
            record.timeouts += u64::from(is_measured && *timed_out);
            record.skipped += u64::from(is_measured && *skipped);
        }
        if is_measured {
            record.calls += 1;
            record.bytes_sent += call.bytes_sent;
            record.bytes_received += call.bytes_received;
            tally.latency.record(call.elapsed);
            tally.blocking += call.blocking;
        }
    }

    pub fn finish(self, run: &mut RunRecord) {
        for tally in self.verbs {
            let (name, verb) = (&tally.extender, tally.verb.name());
            if let Some(error) = &tally.record.last_error {
                let effect = if tally.are_errors_skipped {
                    "the scheduler went on without it"
                } else {
                    "each failed its attempt"
                };
                let message = format!(
                    "{} of {} {verb} calls to the extender {name} failed, and {effect}; the last: {error}",
                    tally.errors_in_run, tally.calls_in_run
                );
                run.warnings.push(Warning { code: "extender-failed".to_owned(), message });
            }
            if tally.blocking > Span::ZERO {
                run.time_spent.push(TimeShare {
                    kind: TimeKind::Extender,
                    name: format!("{name} {verb}"),
                    seconds: tally.blocking.seconds(),
                });
            }
            let holds_cycle = tally.verb != Verb::Bind && self.cycle_time > Span::ZERO;
            let share_of_scheduling_time = holds_cycle.then(|| tally.blocking.seconds() / self.cycle_time.seconds());
            let record = VerbRecord { latency: tally.latency.summary(), share_of_scheduling_time, ..tally.record };
            match run.extenders.iter_mut().find(|known| known.name == *name) {
                Some(known) => _ = known.verbs.insert(verb.to_owned(), record),
                None => {
                    run.extenders.push(ExtenderRecord { name: name.clone(), verbs: [(verb.to_owned(), record)].into() })
                }
            }
        }
    }
}
