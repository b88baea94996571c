//! Warns when the scheduler had too little to do in the measured windows, so that the throughput is
//! that of the load generator or of the scenario's own timing.

use crate::base::{Moment, Span, WarningCode, Warnings};

/// With fewer pods waiting than this, the scheduler takes them about as fast as they are made.
const SMALL_BACKLOG: usize = 32;
/// The load generator or the scenario's timing gets a warning if it limited the throughput for this
/// share of the time.
const MIN_SHARE_FOR_WARNING: f64 = 0.25;
/// Windows that are shorter than this in total get no warning.
const MIN_LENGTH_FOR_WARNING: Span = Span::SECOND;

/// Splits the windows' time by how much the scheduler had to do. The time after a window's last
/// bind is left out.
#[derive(Default)]
pub(super) struct Pacing {
    /// The time up to which the open window has been counted. This is `None` while no window is
    /// open.
    counted_until: Option<Moment>,
    /// The time since the last bind, which the next bind adds to `total`.
    since_last_bind: TimeSplit,
    total: TimeSplit,
}

#[derive(Clone, Copy, Default)]
struct TimeSplit {
    all: Span,
    /// The time in which the scheduler had a small backlog while more pods were still being
    /// created.
    behind_generator: Span,
    /// The time in which the scheduler had no pod to try, and at most one was being created.
    idle: Span,
}

impl Pacing {
    pub fn open(&mut self, now: Moment) {
        self.counted_until = Some(now);
        self.since_last_bind = TimeSplit::default();
    }

    pub fn close(&mut self) {
        self.counted_until = None;
    }

    /// Counts the time up to `now`, during which `backlog` pods waited for the scheduler and
    /// `creating` pods were on their way to the API server.
    pub fn advance_to(&mut self, now: Moment, backlog: usize, creating: usize) {
        let Some(since) = self.counted_until else {
            return;
        };
        self.counted_until = Some(now);
        let elapsed = now - since;
        self.since_last_bind.all += elapsed;
        // One pod on its way is an ordinary arrival, and no sign of a generator that cannot keep
        // up.
        if backlog == 0 && creating <= 1 {
            self.since_last_bind.idle += elapsed;
        } else if backlog < SMALL_BACKLOG && creating > 1 {
            self.since_last_bind.behind_generator += elapsed;
        }
    }

    pub fn note_bind(&mut self) {
        let recent = std::mem::take(&mut self.since_last_bind);
        self.total.all += recent.all;
        self.total.behind_generator += recent.behind_generator;
        self.total.idle += recent.idle;
    }

    pub fn warn(&self, warnings: &mut Warnings) {
        let TimeSplit {
            all,
            behind_generator,
            idle,
        } = self.total;
        let percent = |part: Span| {
            let share = part.seconds() / all.seconds();
            (all >= MIN_LENGTH_FOR_WARNING && share >= MIN_SHARE_FOR_WARNING)
                .then(|| (share * 100.0).round())
        };
        if let Some(percent) = percent(behind_generator) {
            let advice = "the throughput is that of creating pods, and the scheduler's capacity \
                          may be higher";
            let message = format!(
                "for {percent}% of the time the scheduler kept up with pod creation; {advice}"
            );
            warnings.raise(WarningCode::PacedByGenerator, message);
        }
        if let Some(percent) = percent(idle) {
            let advice = "throughput.overall follows the scenario's timing, so read \
                          throughput.whileBacklogged";
            let message = format!("for {percent}% of the time no new pod was waiting; {advice}");
            warnings.raise(WarningCode::PacedByArrivals, message);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the codes of the warnings. Each stretch is (seconds, backlog, pods being created),
    /// and ends with a bind.
    fn codes(stretches: &[(u64, usize, usize)]) -> Vec<WarningCode> {
        let mut pacing = Pacing::default();
        let mut now = Moment::START;
        let mut warnings = Warnings::default();
        pacing.open(now);
        for (seconds, backlog, creating) in stretches {
            now = now + Span::from_secs(*seconds);
            pacing.advance_to(now, *backlog, *creating);
            pacing.note_bind();
        }
        pacing.advance_to(now + Span::from_secs(100), 0, 0);
        pacing.warn(&mut warnings);
        warnings
            .as_slice()
            .iter()
            .map(|warning| warning.code.clone())
            .collect()
    }

    #[test]
    fn only_a_starved_scheduler_is_worth_a_warning() {
        assert!(codes(&[(1, 0, 16), (9, 500, 16)]).is_empty());
        assert_eq!(
            codes(&[(5, 3, 16), (5, 500, 0)]),
            [WarningCode::PacedByGenerator]
        );
        assert_eq!(
            codes(&[(5, 0, 0), (5, 1, 0)]),
            [WarningCode::PacedByArrivals]
        );
    }
}
