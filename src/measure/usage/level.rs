//! A quantity that changes in steps, with its peak and its sum over time.

use super::streak::Streak;
use crate::base::Moment;

const NANOS_PER_SECOND: f64 = 1e9;

/// An amount in use, and the total that it is a share of.
#[derive(Default)]
pub(super) struct Level {
    used: f64,
    total: f64,
    has_had_total: bool,
    since: Moment,
    /// The share's integral over time until `since`, in seconds.
    area: f64,
    peak: f64,
}

impl Level {
    #[inline]
    pub fn add_used(&mut self, now: Moment, amount: f64) {
        self.advance(now);
        self.used += amount;
    }

    /// Adds the pods of a streak, each of which uses `amount`.
    pub fn add_streak(&mut self, streak: &Streak, amount: f64) {
        self.advance(streak.last_bind);
        if self.total > 0.0 {
            self.area += amount * streak.pod_nanos / NANOS_PER_SECOND / self.total;
            if streak.earlier_pods > 0.0 {
                self.peak = self
                    .peak
                    .max((self.used + amount * streak.earlier_pods) / self.total);
            }
        }
        self.used += amount * streak.pods;
    }

    pub fn add_total(&mut self, now: Moment, amount: f64) {
        self.advance(now);
        self.total += amount;
        self.has_had_total |= self.total > 0.0;
    }

    /// Returns whether there was ever anything to use.
    pub fn has_had_total(&self) -> bool {
        self.has_had_total
    }

    /// Returns the share's integral over time until `now`, in seconds.
    pub fn area(&mut self, now: Moment) -> f64 {
        self.advance(now);
        self.area
    }

    /// Returns the share that is in use now.
    #[inline]
    pub fn share(&self) -> f64 {
        if self.total > 0.0 {
            self.used.max(0.0) / self.total
        } else {
            0.0
        }
    }

    pub fn peak(&self) -> f64 {
        self.peak.max(self.share())
    }

    /// Counts the time since the last change. A share that is held for no time, between two changes
    /// of one moment, is no peak.
    #[inline]
    fn advance(&mut self, now: Moment) {
        if now > self.since {
            let share = self.share();
            self.area += share * (now - self.since).seconds();
            self.peak = self.peak.max(share);
            self.since = now;
        }
    }
}
