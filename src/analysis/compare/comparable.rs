//! Decides which times and rates can be compared between the two sides, baseline and candidate. If
//! a different workload or a limitation of the cost model could explain a metric's change, the
//! metric is *set aside*: it is shown, but does not count towards the verdict.
//!
//! The cost model turns a simulation's work counts into times. A config setting is *unpriced* if
//! the model does not account for its effect on time.

use indexmap::IndexMap;

use super::row::{MetricComparison, SetAside};
use super::samples::Samples;
use super::unpriced::{UnpricedChange, real_command, simulate_different_releases};
use crate::analysis::cases::Spread;
use crate::analysis::estimate::{Change, Estimator, Outcome};
use crate::analysis::metrics::{List, Metric, Topic};
use crate::base::WarningCode;
use crate::results::{Clock, RunRecord};

/// A scheduler counts as saturated if pods were waiting for at least this share of the time. Its
/// throughput is then limited by its own speed, and not by the arrival rate.
const SATURATED_UTILISATION: f64 = 0.9;
/// Two rates of arrival count as alike up to this ratio.
const MAX_RATE_RATIO: f64 = 1.1;
/// Two numbers of pods count as one size up to this ratio, because a scenario step that runs for a
/// set time creates a slightly varying number.
const MAX_SIZE_RATIO: f64 = 1.01;

/// What the two sides of one case have in common, and where they differ.
pub(super) struct Comparability {
    /// Whether both sides ran the same steps of a scenario.
    has_same_steps: bool,
    /// Whether both sides are known to be simulations of one scheduler, with one config and the
    /// same extenders.
    has_same_scheduler: bool,
    baseline: Load,
    candidate: Load,
    unpriced: UnpricedChange,
    /// The cost model's median error, if the sides' times are modelled and their configs differ.
    model_error: Option<f64>,
}

/// The load that one side's workload put on the scheduler. Each figure is the median of the side's
/// runs.
struct Load {
    pods: f64,
    nodes: f64,
    overall_rate: f64,
    /// Binds per second during the time in which some pod was waiting.
    backlogged_rate: f64,
    latency_p99: f64,
}

impl Comparability {
    pub fn of(samples: &Samples) -> Self {
        let old = &samples.baseline[0].provenance;
        let new = &samples.candidate[0].provenance;
        let has_same_steps = match (&old.steps_hash, &new.steps_hash) {
            (Some(old), Some(new)) => old == new,
            _ => old.workload_hash == new.workload_hash,
        };
        let mut comparability = Self {
            has_same_steps,
            has_same_scheduler: is_same_scheduler(samples.baseline[0], samples.candidate[0]),
            baseline: Load::of(&samples.baseline),
            candidate: Load::of(&samples.candidate),
            unpriced: UnpricedChange::default(),
            model_error: None,
        };
        let is_modelled = samples.all_runs().all(|run| run.clock == Clock::Simulated);
        if is_modelled && old.config_hash != new.config_hash {
            let [before, after] =
                [old, new].map(|side| side.unpriced_settings.clone().unwrap_or_default());
            comparability.unpriced = UnpricedChange::between(&before, &after);
            if !is_paced_by_different_rate_limits(samples) {
                let calibration = new
                    .cost_model
                    .as_ref()
                    .and_then(|model| model.calibration.as_ref());
                comparability.model_error = calibration.map(|calibration| calibration.error.median);
            }
        }
        comparability.unpriced.changes_release =
            simulate_different_releases(samples.baseline[0], samples.candidate[0]);
        comparability
    }

    /// Whether the sides simulate different releases of Kubernetes.
    pub fn changes_release(&self) -> bool {
        self.unpriced.changes_release
    }

    /// Whether the same jobs wait for others to end. The scheduler's decisions then set their
    /// waits, and not its speed.
    pub fn do_jobs_wait_for_room(&self) -> bool {
        self.has_same_steps && (self.baseline.waits_for_room() || self.candidate.waits_for_room())
    }

    pub fn has_same_steps(&self) -> bool {
        self.has_same_steps
    }

    pub fn has_same_scheduler(&self) -> bool {
        self.has_same_scheduler
    }

    /// Whether the number of pods bound can be compared, and not only their share.
    pub fn has_same_pods(&self) -> bool {
        self.has_same_steps || self.baseline.pods == self.candidate.pods
    }

    /// Whether the candidate could be slower for a reason that the cost model does not see. Turning
    /// a plugin off is no such reason.
    pub fn may_hide_slowdown(&self) -> bool {
        self.unpriced.changes_parallelism || !self.unpriced.turned_on.is_empty()
    }

    /// Returns the reason to set aside a time or a rate of the scheduler, if there is one, and then
    /// marks `change` as not judged. It may instead weaken a verdict to inconclusive, to allow for
    /// the cost model's error.
    pub fn review(
        &self,
        metric: &Metric,
        estimator: Estimator,
        change: &mut Change,
    ) -> Option<SetAside> {
        // A workload's recovery is made of tolerations, grace periods and start-ups, so a change to
        // the workload is just what such a figure is meant to judge.
        let is_of_scheduler = metric.unit().is_timed()
            && !matches!(metric.topic(), Topic::SimulatorSpeed | Topic::Workloads);
        if !is_of_scheduler || metric.item(List::Extenders).is_some() {
            return None;
        }
        if metric.topic() == Topic::Jobs && self.do_jobs_wait_for_room() {
            return None;
        }
        let set_aside = if self.unpriced.exists() {
            SetAside::Unpriced
        } else if !self.is_independent_of_workload(metric, change) {
            SetAside::DifferentWorkloads
        } else {
            let cautious = self.verdict_with_model_error(metric, estimator, change)?;
            if change.verdict == Outcome::Unchanged || change.verdict == cautious {
                return None;
            }
            if cautious == Outcome::Inconclusive {
                change.verdict = cautious;
                return None;
            }
            SetAside::WithinModelError
        };
        change.withdraw_verdict();
        Some(set_aside)
    }

    /// Judges `change` again, with the cost model's error added to the tolerance. Returns `None` if
    /// that error plays no part, or if the change has no interval.
    fn verdict_with_model_error(
        &self,
        metric: &Metric,
        estimator: Estimator,
        change: &Change,
    ) -> Option<Outcome> {
        let (Some(_), Some(interval)) = (self.model_error, change.interval) else {
            return None;
        };
        let tolerance = self.tolerance_with_model_error(metric, estimator.tolerance);
        Some(
            Estimator {
                tolerance,
                ..estimator
            }
            .verdict(interval),
        )
    }

    /// Widens `tolerance`, so that a modelled change counts only if it would still lie beyond the
    /// tolerance if the model were off by its median error.
    pub fn tolerance_with_model_error(&self, metric: &Metric, tolerance: f64) -> f64 {
        let Some(error) = self.model_error else {
            return tolerance;
        };
        let of_rate = tolerance + error;
        if metric.unit().is_rate() || of_rate >= 1.0 {
            return of_rate;
        }
        // A rate that falls by a fifth makes times rise by a quarter. The tolerance is converted in
        // the same way, so that one slowdown gets the same verdict as a rate and as a time.
        let of_time = of_rate / (1.0 - of_rate);
        of_time.max(tolerance + error * self.latency_error_factor())
    }

    /// Whether the differences between the two workloads, if any, cannot explain the metric's
    /// change.
    fn is_independent_of_workload(&self, metric: &Metric, change: &Change) -> bool {
        if self.has_same_steps {
            return true;
        }
        let old = &self.baseline;
        let new = &self.candidate;
        // Each pod costs more among more pods or nodes, so another size could explain any change.
        let has_same_size = are_alike(old.pods, new.pods, MAX_SIZE_RATIO) && old.nodes == new.nodes;
        if !has_same_size && change.verdict != Outcome::Unchanged {
            return false;
        }
        let have_similar_arrivals = !old.is_saturated()
            && !new.is_saturated()
            && are_alike(old.overall_rate, new.overall_rate, MAX_RATE_RATIO);
        match metric.topic() {
            // These figures do not include any wait in the queue, so the rate of arrival does not
            // matter.
            Topic::Live | Topic::AttemptLatency => true,
            Topic::BackloggedThroughput => {
                // This figure understates what a scheduler with idle time can do. So where pods
                // arrive at different rates, a gap is real only if the slower side had no idle
                // time.
                let slower = if old.backlogged_rate < new.backlogged_rate {
                    old
                } else {
                    new
                };
                have_similar_arrivals || slower.is_saturated()
            }
            Topic::OverallThroughput => old.is_saturated() && new.is_saturated(),
            Topic::TimeSpent => self.has_same_pods(),
            Topic::Duration => false,
            _ => have_similar_arrivals,
        }
    }

    /// Returns the factor by which a relative error in throughput grows when it becomes one in
    /// latency. A scheduler that is nearly saturated magnifies the error, but no pod can be delayed
    /// by more than the error in the scheduler's whole busy time.
    fn latency_error_factor(&self) -> f64 {
        let load = &self.baseline;
        let by_queueing = 1.0 / (1.0 - load.utilisation().min(1.0));
        let by_busy_time = load.pods / load.backlogged_rate / load.latency_p99;
        let factor = by_queueing.min(by_busy_time);
        if factor.is_finite() {
            factor.max(1.0)
        } else {
            1.0
        }
    }

    /// Returns a sentence for each reason why metrics that should count towards the verdict were
    /// set aside.
    pub fn notes(&self, metrics: &[MetricComparison], samples: &Samples) -> Vec<String> {
        let mut names_by_reason = IndexMap::<SetAside, Vec<&str>>::new();
        for metric in metrics.iter().filter(|metric| metric.should_decide) {
            if let Some(reason) = metric.set_aside {
                names_by_reason
                    .entry(reason)
                    .or_default()
                    .push(metric.metric.name());
            }
        }
        names_by_reason
            .into_iter()
            .map(|(reason, names)| self.note(reason, &names.join(", "), samples))
            .collect()
    }

    fn note(&self, reason: SetAside, names: &str, samples: &Samples) -> String {
        match reason {
            SetAside::DifferentWorkloads if self.has_same_scheduler => format!(
                "The scheduler is the same on both sides, so it is the workloads that move: \
                 {names}."
            ),
            SetAside::DifferentWorkloads => {
                format!("The workloads differ, which can move these figures by itself: {names}.")
            }
            SetAside::WithinModelError => format!(
                "The cost model usually errs by {:.0}% in throughput, and by more in latency when \
                 the scheduler is busy, so it cannot vouch for the change in: {names}.",
                self.model_error.unwrap_or(0.0) * 100.0
            ),
            SetAside::Unpriced => format!(
                "There is no verdict on time, because the cost model has no price for {}. Measure \
                 it on a real scheduler: {}",
                self.unpriced.describe(),
                real_command(samples.baseline[0], samples.candidate[0])
            ),
        }
    }
}

/// Whether both runs are known to have had the same scheduler. This is known only for deterministic
/// (`repeatable`) runs, since a real binary or a real extender may have changed without any sign of
/// it in the results.
fn is_same_scheduler(old: &RunRecord, new: &RunRecord) -> bool {
    let before = &old.provenance;
    let after = &new.provenance;
    let has_same_extenders = match (&before.extenders_hash, &after.extenders_hash) {
        (Some(before), Some(after)) => before == after,
        _ => old.extenders.is_empty() && new.extenders.is_empty(),
    };
    old.repeatable
        && new.repeatable
        && has_same_extenders
        && before.config_hash == after.config_hash
        && before.scheduler_version == after.scheduler_version
}

/// Whether both sides were throttled by the scheduler's API rate limit, and those limits differ.
/// Such a limit determines the throughput exactly, whatever the cost model's error.
fn is_paced_by_different_rate_limits(samples: &Samples) -> bool {
    let old = samples.baseline[0];
    let new = samples.candidate[0];
    let was_throttled = |run: &RunRecord| {
        run.warnings
            .iter()
            .any(|warning| warning.code == WarningCode::RateLimited)
    };
    old.provenance.client_rate_limit != new.provenance.client_rate_limit
        && was_throttled(old)
        && was_throttled(new)
}

/// Whether neither number exceeds the other by more than the factor `ratio`.
fn are_alike(one: f64, other: f64, ratio: f64) -> bool {
    one <= other * ratio && other <= one * ratio
}

impl Load {
    fn of(runs: &[&RunRecord]) -> Self {
        let median = |figure: fn(&RunRecord) -> Option<f64>| {
            Spread::of(runs.iter().filter_map(|run| figure(run)))
                .map_or(f64::NAN, |spread| spread.median)
        };
        Self {
            pods: median(|run| Some(run.figures.measured.pods.created as f64)),
            nodes: median(|run| Some(run.placement.nodes as f64)),
            overall_rate: median(|run| run.figures.measured.throughput.overall),
            backlogged_rate: median(|run| run.figures.measured.throughput.while_backlogged),
            latency_p99: median(|run| run.figures.measured.latency.samples.p99),
        }
    }

    /// The share of the time in which some pod was waiting.
    fn utilisation(&self) -> f64 {
        self.overall_rate / self.backlogged_rate
    }

    /// Whether some pods waited far longer than the scheduler took for all of them together.
    fn waits_for_room(&self) -> bool {
        const FAR_LONGER: f64 = 10.0;
        self.latency_p99 > FAR_LONGER * self.pods / self.backlogged_rate
    }

    fn is_saturated(&self) -> bool {
        self.utilisation() >= SATURATED_UTILISATION
    }
}
