//! Estimates how one metric changed between a baseline and a candidate. From each side's values,
//! one for each run, it works out the relative change, its confidence interval and a verdict.

use serde::Serialize;

use super::cases::Spread;
use super::metrics::Direction;
use super::statistics::{Confidence, Difference, mean};

/// The most repeats that a comparison advises, and the most that `run` makes while it repeats until
/// the verdict is conclusive.
pub(crate) const MAX_REPEATS: usize = 200;
/// The repeats that are advised when there are too few runs to tell how noisy they are.
const REPEATS_TO_GAUGE_NOISE: usize = 5;
/// Added to every tolerance. Sums of logarithms are not exact, and a tolerance of zero must still
/// let equal figures pass.
const ROUNDING: f64 = 1e-12;

/// How the two sides' runs are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Method {
    /// Each side has one deterministic run, with the same seed. The change is exact for that seed.
    Exact,
    /// Each run has a partner on the other side, and the differences within pairs are tested.
    Paired,
    /// The sides are independent samples, compared by Welch's t-test.
    Welch,
}

/// The verdict on one metric. Of several verdicts, the greatest in this order is the one that
/// counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Outcome {
    /// The two sides' figures cannot be compared.
    NotJudged,
    /// The whole interval lies within the tolerance.
    Unchanged,
    /// The whole interval lies beyond the tolerance, on the better side.
    Improved,
    /// The interval crosses an edge of the tolerance, or there are too few runs for an interval.
    Inconclusive,
    /// The whole interval lies beyond the tolerance, on the worse side.
    Regressed,
}

/// The change in one metric, relative to the baseline: 0.1 is 10% more. A change from zero is
/// infinite, and so is a change to or from a figure that has no finite value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Change {
    pub estimate: f64,
    /// The low and the high end of the 95% confidence interval, or `None` if there are too few
    /// runs.
    pub interval: Option<(f64, f64)>,
    pub verdict: Outcome,
    /// The repeats on each side that would probably settle an inconclusive verdict, or `None` if no
    /// practical number would.
    pub repeats_needed: Option<usize>,
    /// Whether the host's own speed was allowed for, so that this is not just the ratio of the two
    /// sides' figures.
    pub allows_for_host: bool,
}

impl Change {
    /// Marks the change as not judged. Its estimate and interval are kept, to be shown.
    pub fn withdraw_verdict(&mut self) {
        self.verdict = Outcome::NotJudged;
        self.repeats_needed = None;
    }

    /// Whether the interval lies wholly to one side of zero.
    pub fn is_significant(&self) -> bool {
        self.interval
            .is_some_and(|(low, high)| low > 0.0 || high < 0.0)
    }
}

/// How much slower the host was for the candidate than for the baseline, as the logarithm of a
/// ratio of times.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum HostSlowdown {
    Unknown,
    /// The slowdown within each pair of interleaved runs.
    ByPair(Vec<f64>),
    /// The slowdown between two sets of runs that were made at different times.
    Overall(f64),
}

/// The scale on which the two sides' values are subtracted.
#[derive(Clone, Copy)]
enum Scale {
    /// The values' logarithms are subtracted, because noise in timings is proportional.
    Ratio,
    /// The values themselves are subtracted, because some are not positive. A difference is made
    /// relative to the number held here, which is the size of the baseline's mean.
    Linear(f64),
}

impl Scale {
    /// Converts a difference on this scale to a relative change.
    fn relative(self, difference: f64) -> f64 {
        if difference == 0.0 {
            return 0.0;
        }
        match self {
            Self::Ratio => difference.exp_m1(),
            // No figure can fall by more than all of it, though the end of an interval may.
            Self::Linear(baseline) if baseline > 0.0 => (difference / baseline).max(-1.0),
            Self::Linear(baseline) => difference / baseline,
        }
    }

    /// Converts a relative change to a difference on this scale.
    fn difference(self, relative: f64) -> f64 {
        match self {
            Self::Ratio => relative.max(-1.0).ln_1p(),
            Self::Linear(baseline) => relative * baseline,
        }
    }
}

/// The settings with which one metric's change is estimated and judged.
#[derive(Clone, Copy)]
pub(super) struct Estimator<'a> {
    pub method: Method,
    /// The largest relative change that counts as unchanged.
    pub tolerance: f64,
    pub better: Direction,
    pub confidence: Confidence,
    /// The change in the host's speed. It is `Unknown` for a figure that does not depend on that
    /// speed.
    pub host: &'a HostSlowdown,
}

impl Estimator<'_> {
    /// Estimates the change from `baseline` to `candidate`, neither of which may be empty.
    ///
    /// A value that is not finite is the worst there can be. So two things are judged separately:
    /// how often each side has such a value, and the finite values. The worse of the two results is
    /// returned.
    pub fn change(self, baseline: &[f64], candidate: &[f64]) -> Change {
        let mut all_values = baseline.iter().chain(candidate);
        if all_values.all(|value| value.is_finite()) {
            return self.change_of_finite(baseline, candidate);
        }
        let count_if_not_finite = |value: f64| {
            if value.is_finite() {
                0.0
            } else {
                self.sign_of_worse()
            }
        };
        let of_non_finite =
            self.estimate(Scale::Linear(0.0), baseline, candidate, count_if_not_finite);

        let before = self.finite_values(baseline, candidate);
        let after = self.finite_values(candidate, baseline);
        if before.is_empty() || after.is_empty() {
            return of_non_finite;
        }
        // With runs left out, the host's slowdowns no longer line up with the values.
        let without_host = Estimator {
            host: &HostSlowdown::Unknown,
            ..self
        };
        let of_finite = without_host.change_of_finite(&before, &after);
        if of_finite.verdict >= of_non_finite.verdict {
            of_finite
        } else {
            of_non_finite
        }
    }

    /// Returns 1 if the metric gets worse as it rises, and -1 if it gets worse as it falls.
    fn sign_of_worse(self) -> f64 {
        match self.better {
            Direction::Higher => -1.0,
            Direction::Lower => 1.0,
        }
    }

    /// Returns the finite values of `side`. Where runs are paired, the partner's value in
    /// `other_side` must be finite too.
    fn finite_values(self, side: &[f64], other_side: &[f64]) -> Vec<f64> {
        let is_paired = self.method != Method::Welch;
        let mut values = Vec::new();
        for (run, value) in side.iter().enumerate() {
            if value.is_finite() && (!is_paired || other_side[run].is_finite()) {
                values.push(*value);
            }
        }
        values
    }

    fn change_of_finite(self, baseline: &[f64], candidate: &[f64]) -> Change {
        if baseline.iter().chain(candidate).all(|value| *value > 0.0) {
            self.estimate(Scale::Ratio, baseline, candidate, f64::ln)
        } else {
            let scale = Scale::Linear(mean(baseline).abs());
            self.estimate(scale, baseline, candidate, |value| value)
        }
    }

    /// Estimates the change on `scale`, onto which `rescale` puts each value.
    fn estimate(
        self,
        scale: Scale,
        baseline: &[f64],
        candidate: &[f64],
        rescale: impl Fn(f64) -> f64,
    ) -> Change {
        let before: Vec<f64> = baseline.iter().copied().map(&rescale).collect();
        let after: Vec<f64> = candidate.iter().copied().map(&rescale).collect();
        let shift = mean(&after) - mean(&before);

        // A slow host makes times and rates worse by a ratio, so only that scale can allow for it.
        let mut host_corrected = None;
        let mut drift = 0.0;
        match (self.host, scale) {
            (HostSlowdown::ByPair(slowdowns), Scale::Ratio) => {
                let disturbance: Vec<f64> = slowdowns
                    .iter()
                    .map(|slowdown| slowdown * self.sign_of_worse())
                    .collect();
                host_corrected = Difference::paired_adjusted(&before, &after, &disturbance);
            }
            (HostSlowdown::Overall(slowdown), Scale::Ratio) => {
                drift = slowdown * self.sign_of_worse();
            }
            _ => {}
        }
        let difference = host_corrected.or_else(|| match self.method {
            Method::Exact => Some(Difference::exact(shift)),
            Method::Paired => Difference::paired(&before, &after),
            Method::Welch => Difference::independent(&before, &after),
        });
        let Some(difference) = difference else {
            return Change {
                estimate: scale.relative(shift),
                interval: None,
                verdict: Outcome::Inconclusive,
                repeats_needed: Some(REPEATS_TO_GAUGE_NOISE),
                allows_for_host: false,
            };
        };

        let margin = difference.margin(self.confidence);
        // The host's drift may explain any part of the change up to its own size, so the interval
        // is widened to cover the change both with and without the drift.
        let low = difference.mean - margin - f64::max(drift, 0.0);
        let high = difference.mean + margin - f64::min(drift, 0.0);
        let interval = (scale.relative(low), scale.relative(high));
        let verdict = self.verdict(interval);
        let repeats_needed = if verdict == Outcome::Inconclusive {
            self.repeats_to_settle(&difference, scale)
        } else {
            None
        };
        Change {
            estimate: scale.relative(difference.mean),
            interval: Some(interval),
            verdict,
            repeats_needed,
            allows_for_host: host_corrected.is_some() || drift != 0.0,
        }
    }

    /// Returns the repeats with which the interval would no longer reach the nearer edge of the
    /// tolerance, if the estimate and the noise stayed as they are.
    fn repeats_to_settle(self, difference: &Difference, scale: Scale) -> Option<usize> {
        let distance_to = |edge: f64| (scale.difference(edge) - difference.mean).abs();
        let to_nearer_edge = distance_to(self.tolerance).min(distance_to(-self.tolerance));
        difference.runs_for_margin(to_nearer_edge, MAX_REPEATS)
    }

    /// Judges an interval of relative change against the tolerance.
    pub fn verdict(self, (low, high): (f64, f64)) -> Outcome {
        let (least_harm, most_harm) = if self.better == Direction::Higher {
            (-high, -low)
        } else {
            (low, high)
        };
        let tolerance = self.tolerance + ROUNDING;
        if least_harm > tolerance {
            Outcome::Regressed
        } else if most_harm < -tolerance {
            Outcome::Improved
        } else if least_harm >= -tolerance && most_harm <= tolerance {
            Outcome::Unchanged
        } else {
            Outcome::Inconclusive
        }
    }
}

/// Returns the figure to show for each side, or `None` for a side that has no value.
///
/// This is the kind of mean that the change is estimated between: geometric if all values of both
/// sides are positive, and otherwise arithmetic. If some value is not finite, it is the median.
pub(super) fn central_values(sides: [&[f64]; 2]) -> [Option<f64>; 2] {
    let all_finite = sides.into_iter().flatten().all(|value| value.is_finite());
    let all_positive = sides.into_iter().flatten().all(|value| *value > 0.0);
    sides.map(|side| {
        let spread = Spread::of(side.iter().copied().filter(|value| !value.is_nan()))?;
        // A mean of equal values could differ from them by rounding.
        let centre = if spread.least == spread.most || !all_finite {
            spread.median
        } else if all_positive {
            let logarithms: Vec<f64> = side.iter().map(|value| value.ln()).collect();
            mean(&logarithms).exp()
        } else {
            mean(side)
        };
        Some(centre)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEVER: f64 = f64::INFINITY;

    fn estimator(method: Method) -> Estimator<'static> {
        let host = &HostSlowdown::Unknown;
        Estimator {
            method,
            tolerance: 0.05,
            better: Direction::Lower,
            confidence: Confidence::DEFAULT,
            host,
        }
    }

    fn latency(method: Method, baseline: &[f64], candidate: &[f64]) -> Change {
        estimator(method).change(baseline, candidate)
    }

    #[test]
    fn a_regression_needs_both_significance_and_size() {
        let steady = [100.0, 100.1, 99.9];
        let verdict = |candidate: [f64; 3]| latency(Method::Welch, &steady, &candidate).verdict;
        assert_eq!(verdict([102.0, 102.1, 101.9]), Outcome::Unchanged);
        assert_eq!(verdict([80.0, 120.0, 160.0]), Outcome::Inconclusive);
        assert_eq!(verdict([120.0, 121.0, 119.0]), Outcome::Regressed);
        assert_eq!(verdict([80.0, 81.0, 79.0]), Outcome::Improved);
    }

    #[test]
    fn the_repeats_asked_for_settle_the_verdict() {
        let (baseline, candidate) = ([96.0, 104.0], [108.0, 116.0]);
        let needed = latency(Method::Welch, &baseline, &candidate)
            .repeats_needed
            .unwrap();
        let more = |side: [f64; 2]| side.into_iter().cycle().take(needed).collect::<Vec<_>>();
        assert!((3..12).contains(&needed), "{needed}");
        assert_eq!(
            latency(Method::Welch, &more(baseline), &more(candidate)).verdict,
            Outcome::Regressed
        );
    }

    #[test]
    fn the_change_is_that_between_the_figures_shown() {
        for sides in [
            [&[1.0, 2.0, 9.0][..], &[1.0, 3.0, 3.0]],
            [&[0.0, 1.0, 8.0], &[2.0, 2.0, 2.0]],
        ] {
            let [before, after] = central_values(sides).map(Option::unwrap);
            let change = latency(Method::Welch, sides[0], sides[1]);
            assert!((change.estimate - (after / before - 1.0)).abs() < 1e-12);
        }
    }

    #[test]
    fn a_run_with_no_finite_value_hides_no_change_in_the_others() {
        for method in [Method::Paired, Method::Welch] {
            let change = latency(
                method,
                &[1.0, NEVER, 1.01, 0.99],
                &[40.0, NEVER, 40.4, 39.6],
            );
            assert_eq!(change.verdict, Outcome::Regressed);
            assert!((change.estimate - 39.0).abs() < 1e-9, "{change:?}");
        }
    }

    #[test]
    fn a_change_that_the_hosts_drift_could_explain_is_no_regression() {
        let rates = |drift: f64| {
            let throughput = Estimator {
                better: Direction::Higher,
                host: &HostSlowdown::Overall(drift),
                ..estimator(Method::Welch)
            };
            throughput
                .change(&[100.0, 101.0, 99.0], &[80.0, 81.0, 79.0])
                .verdict
        };
        assert_eq!(rates(0.0), Outcome::Regressed);
        assert_eq!(rates(0.2), Outcome::Inconclusive);
        assert_eq!(rates(-0.2), Outcome::Regressed);
    }

    #[test]
    fn one_real_run_a_side_decides_nothing() {
        let change = latency(Method::Welch, &[1.0], &[9.0]);
        assert_eq!(
            (change.verdict, change.interval),
            (Outcome::Inconclusive, None)
        );
    }

    #[test]
    fn zeros_and_pods_that_never_bound_have_verdicts() {
        for (baseline, candidate, wanted) in [
            (0.0, 0.0, Outcome::Unchanged),
            (0.0, 1.0, Outcome::Regressed),
            (1.0, 0.0, Outcome::Improved),
            (1.0, NEVER, Outcome::Regressed),
            (NEVER, 1.0, Outcome::Improved),
            (NEVER, NEVER, Outcome::Unchanged),
        ] {
            assert_eq!(
                latency(Method::Exact, &[baseline], &[candidate]).verdict,
                wanted
            );
            assert_eq!(
                latency(Method::Welch, &[baseline; 3], &[candidate; 3]).verdict,
                wanted
            );
        }
        let throughput = Estimator {
            better: Direction::Higher,
            ..estimator(Method::Exact)
        };
        assert_eq!(
            throughput.change(&[100.0], &[f64::NAN]).verdict,
            Outcome::Regressed
        );
    }
}
