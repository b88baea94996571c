//! Turns counts of work into time on the simulated clock, and warns where the cost model does not
//! cover a run.

use crate::base::{Error, Result, Span, WarningCode, Warnings, WorkCounts};
use crate::results::cost::{CYCLE_TERMS, CostModel, Extent, Term, Terms};
use crate::results::{TimeKind, TimeShare};
use crate::scenario::Plan;

/// How many of the terms a plain pod pays for.
const PLAIN_TERMS: usize = 3;
/// How many of the terms come before those for volumes, victims, extenders and devices.
const USUAL_TERMS: usize = 12;

fn time_in_timeouts(work: &WorkCounts) -> Span {
    Span::from_millis(work.estimated_timeout_millis)
}

impl CostModel {
    /// Returns how long some work keeps the scheduling cycle busy.
    #[inline(always)]
    pub(super) fn time_of(&self, work: &WorkCounts) -> Span {
        // A long sum takes a good part of a simple attempt's time, so the last terms are left out
        // if they are 0.
        let sum_of_first =
            |terms| Span::from_secs_f64(self.seconds.shares(work).into_iter().take(terms).sum());
        let has_any =
            |terms: &[Term]| terms.iter().fold(0, |any, term| any | (term.count)(work)) != 0;
        if has_any(&Terms::OF_CYCLE[USUAL_TERMS..]) {
            sum_of_first(CYCLE_TERMS) + time_in_timeouts(work)
        } else if has_any(&Terms::OF_CYCLE[PLAIN_TERMS..USUAL_TERMS]) {
            sum_of_first(USUAL_TERMS)
        } else {
            sum_of_first(PLAIN_TERMS)
        }
    }

    pub(super) fn api_call_time(&self) -> Span {
        Span::from_secs_f64(self.seconds.api_call)
    }

    /// Divides the time of some work among the model's terms, leaving out those that took none.
    pub(super) fn time_spent(&self, work: &WorkCounts, in_extenders: Span) -> Vec<TimeShare> {
        let terms = Terms::OF_CYCLE
            .iter()
            .map(|term| term.title)
            .zip(self.seconds.shares(work));
        terms
            .chain([(Terms::IN_EXTENDERS, in_extenders.seconds())])
            .chain([(Terms::IN_TIMEOUTS, time_in_timeouts(work).seconds())])
            .filter(|(_, seconds)| *seconds > 0.0)
            .map(|(name, seconds)| TimeShare {
                kind: TimeKind::Phase,
                name: name.to_owned(),
                seconds,
            })
            .collect()
    }

    /// Returns the model as results quote it, which is without the probes of its calibration.
    pub(super) fn without_probes(&self) -> Self {
        let mut quoted = self.clone();
        if let Some(calibration) = &mut quoted.calibration {
            calibration.probes.clear();
        }
        quoted
    }

    /// Refuses a plan with devices if the model was made before they had prices. Its times would be
    /// far too short.
    pub(super) fn check_prices(&self, plan: &Plan) -> Result<()> {
        if !plan.workload.uses_devices() || self.seconds.prices_devices() {
            return Ok(());
        }
        Err(Error::input(
            "the scenario has devices, and the cost model has no prices for their allocation; make \
             a new model with `schedbench calibrate`, or use the built-in one",
        ))
    }

    /// Warns if the run's cluster grew beyond the calibrated sizes, or if the run has a user's
    /// plugin, for which the model has no price.
    pub(super) fn warn_of_limits(&self, plan: &Plan, extent: Extent, warnings: &mut Warnings) {
        if let Some(calibration) = &self.calibration {
            let mut check = |what: &str, reached: usize, covered: usize| {
                if reached > covered {
                    let message = format!(
                        "the run reached {reached} {what} and the cost model's probes only \
                         {covered}, so modelled times are extrapolated"
                    );
                    warnings.raise(WarningCode::OutsideCalibratedRange, message);
                }
            };
            check("nodes", extent.nodes, calibration.range.nodes);
            check("bound pods", extent.pods, calibration.range.pods);
        }
        if let Some(plugin) = plan.config.user_plugin() {
            let message = format!(
                "the cost model has no cost for the plugin {plugin}, so modelled times leave it \
                 out"
            );
            warnings.raise(WarningCode::PluginWithoutCost, message);
        }
    }
}
