//! Confidence intervals for the difference between two means, by Student's t distribution. This is
//! only the mathematics, and knows nothing of runs or metrics.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The chance that an interval holds the true value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Confidence(f64);

impl Confidence {
    /// The confidence of every interval that is shown.
    pub const DEFAULT: Self = Self(0.95);
    /// The confidence for a test that is repeated after each round of runs, and so has many chances
    /// of a false positive.
    pub const STRICT: Self = Self(0.99);
}

/// The fewest pairs for a regression adjustment. With fewer, fitting the slope adds more
/// uncertainty than it removes.
const MIN_PAIRS_FOR_SLOPE: usize = 5;

/// An estimated difference of means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Difference {
    pub mean: f64,
    standard_error: f64,
    degrees_of_freedom: f64,
    /// The size of the smaller sample.
    runs: usize,
}

impl Difference {
    /// Returns a difference that has no uncertainty.
    pub fn exact(mean: f64) -> Self {
        Self {
            mean,
            standard_error: 0.0,
            degrees_of_freedom: 1.0,
            runs: 1,
        }
    }

    /// Estimates the mean of `after - before`, taken item by item. Returns `None` with fewer than
    /// two pairs.
    pub fn paired(before: &[f64], after: &[f64]) -> Option<Self> {
        let differences: Vec<f64> = before
            .iter()
            .zip(after)
            .map(|(before, after)| after - before)
            .collect();
        let runs = differences.len();
        let standard_error = variance_of_mean(&differences)?.sqrt();
        Some(Self {
            mean: mean(&differences),
            standard_error,
            degrees_of_freedom: (runs - 1) as f64,
            runs,
        })
    }

    /// Makes Welch's estimate, which lets the sides differ in variance. Returns `None` with fewer
    /// than two values on a side.
    pub fn independent(before: &[f64], after: &[f64]) -> Option<Self> {
        let of_before = variance_of_mean(before)?;
        let of_after = variance_of_mean(after)?;
        let variance = of_before + of_after;
        // The degrees of freedom come from the Welch-Satterthwaite equation.
        let denominator = of_before * of_before / (before.len() - 1) as f64
            + of_after * of_after / (after.len() - 1) as f64;
        let degrees_of_freedom = if denominator > 0.0 {
            variance.powi(2) / denominator
        } else {
            1.0
        };
        Some(Self {
            mean: mean(after) - mean(before),
            standard_error: variance.sqrt(),
            degrees_of_freedom,
            runs: before.len().min(after.len()),
        })
    }

    /// Like [`Self::paired`], but adjusted by linear regression for `disturbance`, a covariate with
    /// one value for each pair. This is the intercept of a least-squares line: the difference to
    /// expect where there is no disturbance.
    ///
    /// Returns `None` if there are too few pairs, if the disturbance explains nothing, or if it
    /// favours one side by more than chance, since it may then be an effect of that side and not
    /// noise.
    pub fn paired_adjusted(before: &[f64], after: &[f64], disturbance: &[f64]) -> Option<Self> {
        let runs = disturbance.len();
        if runs < MIN_PAIRS_FOR_SLOPE {
            return None;
        }
        let imbalance = Self::paired(&vec![0.0; runs], disturbance)?;
        if imbalance.mean.abs() >= imbalance.margin(Confidence::STRICT) {
            return None;
        }
        let plain = Self::paired(before, after)?;
        // The line is fitted to the disturbances (x) and the differences (y), each less its mean.
        let xs: Vec<f64> = disturbance
            .iter()
            .map(|value| value - imbalance.mean)
            .collect();
        let ys: Vec<f64> = before
            .iter()
            .zip(after)
            .map(|(before, after)| after - before - plain.mean)
            .collect();
        let x_squares: f64 = xs.iter().map(|x| x * x).sum();
        let slope = xs.iter().zip(&ys).map(|(x, y)| x * y).sum::<f64>() / x_squares;
        if slope <= 0.0 {
            return None;
        }
        let degrees_of_freedom = (runs - 2) as f64;
        let unexplained: f64 = xs
            .iter()
            .zip(&ys)
            .map(|(x, y)| (y - slope * x).powi(2))
            .sum();
        let variance = unexplained / degrees_of_freedom
            * (1.0 / runs as f64 + imbalance.mean.powi(2) / x_squares);
        Some(Self {
            mean: plain.mean - slope * imbalance.mean,
            standard_error: variance.sqrt(),
            degrees_of_freedom,
            runs,
        })
    }

    /// Returns half the width of the confidence interval.
    pub fn margin(&self, confidence: Confidence) -> f64 {
        self.margin_with(self.runs, confidence)
    }

    /// Returns the fewest runs on each side, up to `max_runs`, that would bring the margin at 95%
    /// confidence under `wanted` if the noise stayed the same.
    pub fn runs_for_margin(&self, wanted: f64, max_runs: usize) -> Option<usize> {
        let counts: Vec<usize> = (self.runs + 1..=max_runs).collect();
        let too_few =
            counts.partition_point(|&runs| self.margin_with(runs, Confidence::DEFAULT) >= wanted);
        counts.get(too_few).copied()
    }

    /// Returns the margin that `runs` runs on each side would give at the same noise.
    fn margin_with(&self, runs: usize, confidence: Confidence) -> f64 {
        if self.standard_error == 0.0 {
            return 0.0;
        }
        let degrees_of_freedom =
            self.degrees_of_freedom * (runs - 1) as f64 / (self.runs - 1) as f64;
        let error_ratio = (self.runs as f64 / runs as f64).sqrt();
        critical_t(degrees_of_freedom, confidence) * self.standard_error * error_ratio
    }
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Returns the square of the mean's standard error, or `None` with fewer than two values.
fn variance_of_mean(values: &[f64]) -> Option<f64> {
    if values.len() < 2 {
        return None;
    }
    let centre = mean(values);
    let count = values.len() as f64;
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    Some(squares / (count - 1.0) / count)
}

/// Returns how many standard errors a two-sided interval reaches from its centre.
fn critical_t(degrees_of_freedom: f64, Confidence(confidence): Confidence) -> f64 {
    match StudentsT::new(0.0, 1.0, degrees_of_freedom) {
        Ok(distribution) => distribution.inverse_cdf((1.0 + confidence) / 2.0),
        Err(_) => f64::INFINITY,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_match_the_tables() {
        for (freedom, wanted) in [
            (1.0, 12.706),
            (2.0, 4.303),
            (4.0, 2.776),
            (18.0, 2.101),
            (1000.0, 1.962),
        ] {
            assert!(
                (critical_t(freedom, Confidence::DEFAULT) - wanted).abs() < 0.002,
                "{freedom}"
            );
        }
        assert!((critical_t(4.0, Confidence::STRICT) - 4.604).abs() < 0.002);
    }

    #[test]
    fn welch_weighs_each_side_by_its_variance() {
        // The means have variances of 1/3 and 2, so ν = (7/3)² / ((1/3)²/2 + 2²/4).
        let difference =
            Difference::independent(&[1.0, 2.0, 3.0], &[2.0, 4.0, 6.0, 8.0, 10.0]).unwrap();
        assert_eq!(difference.mean, 4.0);
        assert!((difference.standard_error - (7.0f64 / 3.0).sqrt()).abs() < 1e-12);
        assert!((difference.degrees_of_freedom - 98.0 / 19.0).abs() < 1e-12);
    }

    #[test]
    fn a_disturbance_is_taken_out_unless_it_follows_one_side() {
        let after = [-0.9, 0.2, 0.9, 3.2, 4.9];
        let fitted =
            Difference::paired_adjusted(&[0.0; 5], &after, &[-2.0, -1.0, 0.0, 2.0, 4.0]).unwrap();
        // These are the intercept and its standard error by SciPy's `linregress`.
        assert!((fitted.mean - 1.075000).abs() < 1e-6, "{fitted:?}");
        assert!(
            (fitted.standard_error - 0.074616).abs() < 1e-6,
            "{fitted:?}"
        );
        assert_eq!(
            Difference::paired_adjusted(&[0.0; 5], &after, &[18.0, 19.0, 20.0, 22.0, 24.0]),
            None
        );
        assert_eq!(
            Difference::paired_adjusted(&[0.0; 5], &after, &[2.0, 1.0, 0.0, -2.0, -4.0]),
            None
        );
        assert_eq!(
            Difference::paired_adjusted(&[0.0; 5], &after, &[0.0; 5]),
            None
        );
    }

    #[test]
    fn pairing_removes_what_the_sides_share() {
        let difference = Difference::paired(&[10.0, 500.0, 90.0], &[11.0, 502.0, 93.0]).unwrap();
        assert!((difference.margin(Confidence::DEFAULT) - 4.303 / 3f64.sqrt()).abs() < 0.002);
        assert_eq!(difference.runs_for_margin(1.0, 100), Some(7));
    }
}
