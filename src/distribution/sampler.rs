//! Draws values from a checked distribution. A draw depends only on its seed, and is the same on
//! every platform: `libm` promises the same bits everywhere, which the standard library does not.

use rand::RngExt;

use super::curve::{Choice, Curve, Drawable, amount};
use super::spec::{DistributionSpec, Shape};
use crate::base::{Seed, Span};
use crate::input::{Faults, Place, ShortOrLong, Written};
use crate::k8s::Quantity;

/// One whole unit of a quantity, such as a core or a byte, in thousandths.
const UNIT: u128 = 1000;
const MEBIBYTE: u128 = UNIT << 20;
const NO_MAXIMUM: u128 = u128::MAX;

/// A checked distribution over whole numbers: thousandths for a quantity, nanoseconds for a
/// duration.
#[derive(Clone, Debug)]
pub(crate) struct Sampler {
    curve: Curve,
    /// The spacing of the grid that draws are rounded to.
    step: u128,
    min: u128,
    max: u128,
}

impl Sampler {
    /// Validates a distribution of the amounts of a resource. By default CPU comes in steps of
    /// 100m, bytes in 64Mi and the rest in whole units, so that many pods are alike, as in real
    /// clusters. Small amounts of CPU and bytes get finer steps. If the distribution is invalid,
    /// this records the error at `place` in `faults` and returns `None`.
    pub fn for_resource(
        spec: &DistributionSpec<Quantity>,
        resource: &str,
        place: &Place,
        faults: &mut Faults,
    ) -> Option<Self> {
        let steps: &[u128] = match resource {
            "cpu" => &[100, 10, 1],
            "memory" | "ephemeral-storage" => &[64 * MEBIBYTE, MEBIBYTE, UNIT],
            _ => &[UNIT],
        };
        faults.at(place, Self::new(spec, steps))
    }

    /// Like [`Self::for_resource`], for durations. The default step is one nanosecond.
    pub fn for_duration(
        spec: &DistributionSpec<Span>,
        place: &Place,
        faults: &mut Faults,
    ) -> Option<Self> {
        faults.at(place, Self::new(spec, &[1]))
    }

    fn new(spec: &DistributionSpec<impl Drawable>, default_steps: &[u128]) -> Result<Self, String> {
        match &spec.0 {
            ShortOrLong::Short(constant) => Ok(Self {
                curve: Curve::Constant(amount(constant)?),
                step: 1,
                min: 0,
                max: NO_MAXIMUM,
            }),
            ShortOrLong::Long(shape) => Self::of_shape(shape, default_steps),
        }
    }

    fn of_shape(
        shape: &Shape<Written<impl Drawable>>,
        default_steps: &[u128],
    ) -> Result<Self, String> {
        let curve = Curve::of(shape)?;
        let amount_or = |setting: &Option<_>, default| match setting {
            Some(written) => amount(written),
            None => Ok(default),
        };
        let min = amount_or(&shape.min, 0)?;
        let max = amount_or(&shape.max, NO_MAXIMUM)?;
        let step = amount_or(&shape.step, curve.default_step(default_steps))?;
        if step == 0 {
            return Err("`step` is zero; use a larger one".to_owned());
        }
        if min > max {
            return Err("`min` is above `max`; swap them".to_owned());
        }
        Ok(Self {
            curve,
            step,
            min,
            max,
        })
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.curve, Curve::Constant(_))
    }

    /// Whether every draw is a whole number of units.
    pub fn is_whole(&self) -> bool {
        let is_whole = |millis: u128| millis.is_multiple_of(UNIT) || millis == NO_MAXIMUM;
        let draws_are_whole = match &self.curve {
            Curve::Constant(value) => is_whole(*value),
            Curve::Choice(choices) => choices.iter().all(|choice| is_whole(choice.value)),
            Curve::Uniform { lowest, .. } => is_whole(*lowest) && is_whole(self.step),
            _ => is_whole(self.step),
        };
        draws_are_whole && is_whole(self.min) && is_whole(self.max)
    }

    pub fn quantity(&self, seed: Seed) -> Quantity {
        Quantity::from_millis(self.draw(seed))
    }

    pub fn duration(&self, seed: Seed) -> Span {
        Span::from_nanos(u64::try_from(self.draw(seed)).unwrap_or(u64::MAX))
    }

    fn draw(&self, seed: Seed) -> u128 {
        let drawn = match &self.curve {
            Curve::Constant(value) => *value,
            Curve::Uniform { lowest, highest } => {
                let steps_in_range = (highest - lowest) / self.step;
                lowest + self.step * seed.generator().random_range(0..=steps_in_range)
            }
            Curve::Choice(choices) => draw_choice(choices, seed),
            Curve::Normal { mean, deviation } => {
                self.round_to_step(mean + deviation * draw_standard_normal(seed))
            }
            Curve::Exponential { mean } => {
                let uniform = seed.generator().random::<f64>();
                self.round_to_step(-mean * libm::log(1.0 - uniform))
            }
            Curve::LogNormal { median, sigma } => {
                self.round_to_step(median * libm::exp(sigma * draw_standard_normal(seed)))
            }
        };
        drawn.clamp(self.min, self.max)
    }

    /// Rounds to the nearest multiple of the step. A negative value becomes zero.
    fn round_to_step(&self, value: f64) -> u128 {
        let steps = (value / self.step as f64 + 0.5) as u64;
        u128::from(steps).saturating_mul(self.step)
    }
}

fn draw_choice(choices: &[Choice], seed: Seed) -> u128 {
    let total_weight = choices.last().map_or(0.0, |last| last.cumulative_weight);
    let point = seed.generator().random::<f64>() * total_weight;
    let index = choices.partition_point(|choice| choice.cumulative_weight <= point);
    choices[index.min(choices.len() - 1)].value
}

/// Draws from the normal distribution with mean 0 and deviation 1, by the Box-Muller transform.
fn draw_standard_normal(seed: Seed) -> f64 {
    let (radius, turn): (f64, f64) = seed.generator().random();
    (-2.0 * libm::log(1.0 - radius)).sqrt() * libm::cos(std::f64::consts::TAU * turn)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::distribution::Distribution;

    fn sorted_cpu_draws(distribution: Distribution) -> Vec<u128> {
        let sampler = Sampler::for_resource(
            &distribution.into_quantities(),
            "cpu",
            &Place::described(""),
            &mut Faults::default(),
        )
        .unwrap();
        let mut draws: Vec<u128> = (0..10_000)
            .map(|ordinal| sampler.quantity(Seed(1).numbered(ordinal)).millis())
            .collect();
        draws.sort_unstable();
        draws
    }

    #[test]
    fn uniform_draws_reach_both_ends_in_steps() {
        let mut draws = sorted_cpu_draws(Distribution::uniform("250m", "1").step("250m"));
        draws.dedup();
        assert_eq!(draws, [250, 500, 750, 1000]);
    }

    #[test]
    fn the_default_step_keeps_a_range_s_ends_and_mean() {
        for (lowest, highest) in [
            (50, 500),
            (100, 1000),
            (1, 998),
            (250, 2000),
            (7, 9),
            (300, 300),
        ] {
            let draws = sorted_cpu_draws(Distribution::uniform(
                &format!("{lowest}m"),
                &format!("{highest}m"),
            ));
            let mean = draws.iter().sum::<u128>() as f64 / draws.len() as f64;
            assert_eq!((draws[0], draws[draws.len() - 1]), (lowest, highest));
            assert!(
                (2.0 * mean / (lowest + highest) as f64 - 1.0).abs() < 0.02,
                "{lowest} to {highest}: {mean}"
            );
        }
        let mut draws = sorted_cpu_draws(Distribution::uniform("50m", "500m"));
        draws.dedup();
        assert_eq!(draws, [50, 140, 230, 320, 410, 500]);
    }

    #[test]
    fn the_default_step_resolves_a_narrow_tail() {
        let draws = sorted_cpu_draws(Distribution::log_normal("440m", "480m"));
        assert_eq!((draws[5000], draws[9900]), (440, 480));
    }

    #[test]
    fn curves_have_the_stated_quantiles() {
        let cases = [
            (Distribution::normal("10", "2"), 5000, 10_000.0),
            (Distribution::normal("10", "2"), 8413, 12_000.0),
            (Distribution::exponential("10"), 6321, 10_000.0),
            (Distribution::log_normal("10", "50"), 5000, 10_000.0),
            (Distribution::log_normal("10", "50"), 9900, 50_000.0),
            (Distribution::choice([("1", 3.0), ("2", 1.0)]), 7300, 1000.0),
            (Distribution::choice([("1", 3.0), ("2", 1.0)]), 7700, 2000.0),
        ];
        for (distribution, rank, expected) in cases {
            let drawn = sorted_cpu_draws(distribution.clone())[rank] as f64;
            assert!(
                (drawn / expected - 1.0).abs() < 0.06,
                "{distribution:?} gave {drawn} at {rank}"
            );
        }
    }
}
