//! Finds what each kind of work costs, from how long known mixtures of work took. `calibrate` uses
//! this to fit a cost model. A *term* is one kind of work, and its *price* is the seconds that one
//! unit of it takes.

/// Some work, and how long it took.
#[derive(Clone, Copy)]
pub(crate) struct Sample<const TERMS: usize> {
    /// How much there was of each kind of work.
    pub counts: [f64; TERMS],
    pub seconds: f64,
}

impl<const TERMS: usize> Sample<TERMS> {
    /// Returns the seconds that this work would take at these prices.
    pub fn predicted(&self, prices: &[f64; TERMS]) -> f64 {
        dot(&self.counts, prices)
    }
}

fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

/// Returns the prices, none below zero, that minimise the squares of the relative errors.
pub(crate) fn fit_prices<const TERMS: usize>(samples: &[Sample<TERMS>]) -> [f64; TERMS] {
    const REFITS: usize = 4;
    /// When a sample's error is scaled, its predicted time counts as at least this share of the
    /// measured one.
    const MIN_PREDICTED_SHARE: f64 = 0.25;

    let mut prices = least_squares(samples, |sample| sample.seconds);
    // Errors that are relative to the measured times alone favour the samples that happened to be
    // quick. So the fit is repeated, relative to the geometric mean of measured and predicted time.
    for _ in 0..REFITS {
        let scale = |sample: &Sample<TERMS>| {
            let predicted = sample
                .predicted(&prices)
                .max(sample.seconds * MIN_PREDICTED_SHARE);
            (sample.seconds * predicted).sqrt()
        };
        prices = least_squares(samples, scale);
    }
    prices
}

/// Solves a non-negative least-squares problem by coordinate descent. Each sample's error is
/// divided by its `scale`.
fn least_squares<const TERMS: usize>(
    samples: &[Sample<TERMS>],
    scale: impl Fn(&Sample<TERMS>) -> f64,
) -> [f64; TERMS] {
    const MAX_ITERATIONS: usize = 20_000;
    /// The descent stops once no price moves the scaled errors by this much.
    const CONVERGED_STEP: f64 = 1e-7;

    // These are the two sides of the normal equations: `matrix * prices = right_side`.
    let mut matrix = [[0.0; TERMS]; TERMS];
    let mut right_side = [0.0; TERMS];
    for sample in samples {
        let weight = scale(sample).powi(-2);
        for (term, count) in sample.counts.iter().enumerate() {
            for (cell, other_count) in matrix[term].iter_mut().zip(sample.counts) {
                *cell += weight * count * other_count;
            }
            right_side[term] += weight * count * sample.seconds;
        }
    }

    let mut prices = [0.0; TERMS];
    for _ in 0..MAX_ITERATIONS {
        let mut largest_step = 0.0f64;
        // A kind of work that no sample has keeps the price zero.
        for term in (0..TERMS).filter(|term| matrix[*term][*term] > 0.0) {
            let diagonal = matrix[term][term];
            let residual = right_side[term] - dot(&matrix[term], &prices);
            let price = (prices[term] + residual / diagonal).max(0.0);
            largest_step = largest_step.max((price - prices[term]).abs() * diagonal.sqrt());
            prices[term] = price;
        }
        if largest_step < CONVERGED_STEP {
            break;
        }
    }
    prices
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::Seed;

    fn samples(prices: [f64; 3], noise: f64) -> Vec<Sample<3>> {
        let mut random = Seed(9).generator();
        let sample = |_| {
            let counts = [
                1.0,
                random.random_range(0.0..5000.0),
                random.random_range(0.0..1e6),
            ];
            Sample {
                counts,
                seconds: dot(&counts, &prices) * (1.0 + noise * random.random_range(-1.0..1.0)),
            }
        };
        (0..400).map(sample).collect()
    }

    #[test]
    fn prices_of_very_different_sizes_are_found_through_noise() {
        let truth = [2e-3, 1e-6, 3e-9];
        for (noise, within) in [(0.0, 1e-4), (0.2, 0.1)] {
            let found = fit_prices(&samples(truth, noise));
            assert!(
                found
                    .iter()
                    .zip(truth)
                    .all(|(found, truth)| (found / truth - 1.0).abs() < within),
                "{found:?}"
            );
        }
    }

    #[test]
    fn work_that_seems_to_save_time_costs_nothing() {
        let found = fit_prices(&samples([2e-3, 1e-6, -1e-9], 0.0));
        assert!(
            found[0] > 0.0 && found[1] > 0.0 && found[2] == 0.0,
            "{found:?}"
        );
    }
}
