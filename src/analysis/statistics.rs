//! Student's t intervals at 95% confidence.

use std::f64::consts::FRAC_PI_2;

const CONFIDENCE: f64 = 0.95;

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
    pub fn exact(mean: f64) -> Self {
        Self { mean, standard_error: 0.0, degrees_of_freedom: 1.0, runs: 1 }
    }

    /// `after - before`, item by item. `None` with fewer than two pairs.
    pub fn paired(before: &[f64], after: &[f64]) -> Option<Self> {
        let differences: Vec<f64> = before.iter().zip(after).map(|(before, after)| after - before).collect();
        let runs = differences.len();
        let standard_error = variance_of_mean(&differences)?.sqrt();
        Some(Self { mean: mean(&differences), standard_error, degrees_of_freedom: (runs - 1) as f64, runs })
    }

    /// Welch's estimate, which lets the sides differ in variance. `None` with fewer than two values on a side.
    pub fn independent(before: &[f64], after: &[f64]) -> Option<Self> {
        let (first, second) = (variance_of_mean(before)?, variance_of_mean(after)?);
        let weights = first * first / (before.len() - 1) as f64 + second * second / (after.len() - 1) as f64;
        Some(Self {
            mean: mean(after) - mean(before),
            standard_error: (first + second).sqrt(),
            degrees_of_freedom: if weights > 0.0 { (first + second).powi(2) / weights } else { 1.0 },
            runs: before.len().min(after.len()),
        })
    }

    /// Half the interval's width.
    pub fn margin(&self) -> f64 {
        self.margin_with(self.runs)
    }

    /// The fewest runs a side, up to `most`, whose margin would be under `wanted` at the same noise.
    pub fn runs_for_margin(&self, wanted: f64, most: usize) -> Option<usize> {
        let counts: Vec<usize> = (self.runs + 1..=most).collect();
        counts.get(counts.partition_point(|&runs| self.margin_with(runs) >= wanted)).copied()
    }

    fn margin_with(&self, runs: usize) -> f64 {
        if self.standard_error == 0.0 {
            return 0.0;
        }
        let freedom = self.degrees_of_freedom * (runs - 1) as f64 / (self.runs - 1) as f64;
        critical_t(freedom) * self.standard_error * (self.runs as f64 / runs as f64).sqrt()
    }
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn variance_of_mean(values: &[f64]) -> Option<f64> {
    let (centre, count) = (mean(values), values.len() as f64);
    (values.len() > 1).then(|| values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (count - 1.0) / count)
}

/// With t = √ν·tan θ, Student's density is proportional to cos^(ν-1) θ on a finite range, so a sum integrates it.
fn critical_t(freedom: f64) -> f64 {
    const STEPS: usize = 512;
    // The density is negligible beyond ten of its standard deviations.
    let step = FRAC_PI_2.min(10.0 / freedom.sqrt()) / STEPS as f64;
    let slices: Vec<f64> = (0..STEPS).map(|index| ((index as f64 + 0.5) * step).cos().powf(freedom - 1.0)).collect();
    let (mut left, mut angle) = (CONFIDENCE * slices.iter().sum::<f64>(), 0.0);
    for slice in slices {
        angle += step * (left / slice).min(1.0);
        left -= slice;
        if left <= 0.0 {
            break;
        }
    }
    freedom.sqrt() * angle.tan()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_match_the_tables() {
        for (freedom, wanted) in [(1.0, 12.706), (2.0, 4.303), (4.0, 2.776), (18.0, 2.101), (1000.0, 1.962)] {
            assert!((critical_t(freedom) - wanted).abs() < 0.002, "{freedom}: {}", critical_t(freedom));
        }
    }

    #[test]
    fn welch_weighs_each_side_by_its_variance() {
        // The means have variances of 1/3 and 2, so ν = (7/3)² / ((1/3)²/2 + 2²/4).
        let difference = Difference::independent(&[1.0, 2.0, 3.0], &[2.0, 4.0, 6.0, 8.0, 10.0]).unwrap();
        assert_eq!(difference.mean, 4.0);
        assert!((difference.standard_error - (7.0f64 / 3.0).sqrt()).abs() < 1e-12);
        assert!((difference.degrees_of_freedom - 98.0 / 19.0).abs() < 1e-12);
    }

    #[test]
    fn pairing_removes_what_the_sides_share() {
        let difference = Difference::paired(&[10.0, 500.0, 90.0], &[11.0, 502.0, 93.0]).unwrap();
        assert!((difference.margin() - 4.303 / 3f64.sqrt()).abs() < 0.002);
        assert_eq!(difference.runs_for_margin(1.0, 100), Some(7));
    }
}
