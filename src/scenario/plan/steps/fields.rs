//! Checks the fields that several kinds of step share: counts, start-up times, rates and arrivals.
//!
//! These are methods of `Lowering`, the state kept while a scenario's steps are translated into a
//! plan. Each returns `None` after it has reported an invalid value.

use super::lowering::Lowering;
use crate::base::Span;
use crate::base::limits::RATES;
use crate::input::{Place, Written};
use crate::scenario::plan::op::Pace;
use crate::scenario::spec::{ArrivalSpec, RampSpec};

impl Lowering<'_> {
    /// Checks a step's `count`, which must be given.
    pub(super) fn count(&mut self, count: Option<u64>, limit: u64, step: &Place) -> Option<u64> {
        let checked = match count {
            None => Err("add a `count`".to_owned()),
            Some(count) if count > limit => {
                Err(format!("{count} is above the limit; use at most {limit}"))
            }
            Some(count) => Ok(count),
        };
        self.faults.at(&step.key("count"), checked)
    }

    /// Checks a step's `startup`, which is zero unless it is given.
    pub(super) fn startup(
        &mut self,
        startup: Option<&Written<Span>>,
        step: &Place,
    ) -> Option<Span> {
        let startup = startup.map_or(Ok(Span::ZERO), Written::value);
        self.faults.at(&step.key("startup"), startup)
    }

    /// Checks a rate per second.
    fn rate(&mut self, rate: f64, place: &Place) -> Option<f64> {
        if !RATES.contains(&rate) {
            self.faults
                .add(place, "use a rate per second from 0.000001 to 1e9");
            return None;
        }
        Some(rate)
    }

    /// Checks a rate per second, and returns the pace that starts at once and keeps that rate.
    pub(super) fn even_pace(&mut self, rate: f64, place: &Place) -> Option<Pace> {
        Some(Pace::Even {
            per_second: self.rate(rate, place)?,
            waits_first: false,
        })
    }

    /// Checks a step's `arrival`.
    pub(super) fn arrival_pace(
        &mut self,
        arrival: Option<&ArrivalSpec>,
        step: &Place,
    ) -> Option<Pace> {
        let place = step.key("arrival");
        match arrival {
            None | Some(ArrivalSpec::Burst) => Some(Pace::AtOnce),
            Some(ArrivalSpec::Constant(rate)) => self.even_pace(*rate, &place),
            Some(ArrivalSpec::Poisson(rate)) => Some(Pace::Poisson {
                per_second: self.rate(*rate, &place)?,
            }),
            Some(ArrivalSpec::Ramp(ramp)) => self.ramp_pace(ramp, &place.key("ramp")),
        }
    }

    fn ramp_pace(&mut self, ramp: &RampSpec, place: &Place) -> Option<Pace> {
        // A ramp may start from a standstill, though no other rate may be zero.
        let from = if ramp.from == 0.0 {
            Some(0.0)
        } else {
            self.rate(ramp.from, &place.key("from"))
        };
        let to = self.rate(ramp.to, &place.key("to"))?;
        let over = self
            .faults
            .at(&place.key("over"), ramp_duration(ramp.over.as_ref()))?;
        Some(Pace::Ramp {
            from: from?,
            to,
            over,
        })
    }
}

fn ramp_duration(over: Option<&Written<Span>>) -> Result<Span, String> {
    match over.map(Written::value).transpose()? {
        Some(duration) if duration > Span::ZERO => Ok(duration),
        _ => Err("say how long the ramp takes, such as 30s".to_owned()),
    }
}
