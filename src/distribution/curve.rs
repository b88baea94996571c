//! The mathematical form of a distribution, built by validating its [`Shape`]. All values are whole
//! numbers of the smallest unit: thousandths for a quantity, nanoseconds for a duration.
//!
//! Draws are rounded to a grid, and the *step* is the spacing of that grid.

use super::spec::Shape;
use crate::base::Span;
use crate::input::{Scalar, Written};
use crate::k8s::Quantity;

/// The number of standard deviations from the median to the 99th percentile.
const Z_99: f64 = 2.326_347_874_040_841;
/// A default step fits at least this often into the spread of the draws.
const MIN_STEPS_IN_SPREAD: u128 = 4;
/// How many ways to divide a range are tried in the search for a step that lands on both its ends.
const MAX_DIVISIONS_TRIED: usize = 1000;

/// A type whose values can be drawn.
pub(super) trait Drawable: Scalar {
    fn in_smallest_unit(self) -> u128;
}

impl Drawable for Quantity {
    fn in_smallest_unit(self) -> u128 {
        self.millis()
    }
}

impl Drawable for Span {
    fn in_smallest_unit(self) -> u128 {
        self.nanos().into()
    }
}

/// Returns a written value in its smallest unit, or what is wrong with it.
pub(super) fn amount(written: &Written<impl Drawable>) -> Result<u128, String> {
    written.value().map(Drawable::in_smallest_unit)
}

#[derive(Clone, Debug)]
pub(super) enum Curve {
    Constant(u128),
    Uniform {
        lowest: u128,
        highest: u128,
    },
    /// The list is never empty.
    Choice(Vec<Choice>),
    Normal {
        mean: f64,
        deviation: f64,
    },
    Exponential {
        mean: f64,
    },
    LogNormal {
        median: f64,
        sigma: f64,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Choice {
    pub value: u128,
    /// The sum of the weights of this value and of all before it.
    pub cumulative_weight: f64,
}

impl Curve {
    pub fn of(shape: &Shape<Written<impl Drawable>>) -> Result<Self, String> {
        if shape.weights.is_some() && shape.choice.is_none() {
            return Err("`weights` go with `choice`; remove them".to_owned());
        }
        let Shape {
            uniform,
            choice,
            normal,
            exponential,
            log_normal,
            ..
        } = shape;
        match (uniform, choice, normal, exponential, log_normal) {
            (Some(values), None, None, None, None) => Self::uniform(values),
            (None, Some(values), None, None, None) => Self::choice(values, shape),
            (None, None, Some(values), None, None) => Self::normal(values),
            (None, None, None, Some(mean), None) => Ok(Self::Exponential {
                mean: amount(mean)? as f64,
            }),
            (None, None, None, None, Some(values)) => Self::log_normal(values),
            _ => Err(
                "give exactly one of uniform, choice, normal, exponential and logNormal".to_owned(),
            ),
        }
    }

    fn uniform(values: &[Written<impl Drawable>]) -> Result<Self, String> {
        let (lowest, highest) = pair(values, "`uniform: [lowest, highest]`")?;
        if lowest > highest {
            return Err(
                "the range of `uniform` runs backwards; put the lowest value first".to_owned(),
            );
        }
        Ok(Self::Uniform { lowest, highest })
    }

    fn choice<T: Drawable>(
        values: &[Written<T>],
        shape: &Shape<Written<T>>,
    ) -> Result<Self, String> {
        let weights = shape
            .weights
            .clone()
            .unwrap_or_else(|| vec![1.0; values.len()]);
        let are_positive = weights
            .iter()
            .all(|weight| weight.is_finite() && *weight > 0.0);
        if values.is_empty() || weights.len() != values.len() || !are_positive {
            return Err(
                "`choice` needs at least one value, and `weights` one number above zero for each"
                    .to_owned(),
            );
        }
        if shape.step.is_some() {
            return Err("`step` has no effect on a choice; remove it".to_owned());
        }
        let mut choices = Vec::new();
        let mut cumulative_weight = 0.0;
        for (value, weight) in values.iter().zip(weights) {
            cumulative_weight += weight;
            choices.push(Choice {
                value: amount(value)?,
                cumulative_weight,
            });
        }
        Ok(Self::Choice(choices))
    }

    fn normal(values: &[Written<impl Drawable>]) -> Result<Self, String> {
        let (mean, deviation) = pair(values, "`normal: [mean, standard deviation]`")?;
        Ok(Self::Normal {
            mean: mean as f64,
            deviation: deviation as f64,
        })
    }

    fn log_normal(values: &[Written<impl Drawable>]) -> Result<Self, String> {
        let (median, p99) = pair(values, "`logNormal: [median, 99th percentile]`")?;
        if median == 0 || median > p99 {
            return Err(
                "`logNormal` needs a median above zero, then a 99th percentile no lower".to_owned(),
            );
        }
        Ok(Self::LogNormal {
            median: median as f64,
            sigma: libm::log(p99 as f64 / median as f64) / Z_99,
        })
    }

    /// Chooses the step for a distribution that states none. `steps` are the candidates, coarsest
    /// first. The step is adjusted so that it lands on both ends of a range, or is fine enough for
    /// a narrow log-normal tail.
    pub fn default_step(&self, steps: &[u128]) -> u128 {
        let usual = step_for(self.spread(), steps);
        match *self {
            Self::Uniform { lowest, highest } => step_dividing(highest - lowest, usual, steps),
            Self::LogNormal { median, sigma } => {
                let median_to_p99 = (median * libm::expm1(sigma * Z_99)).round() as u128;
                usual.min(step_for(median_to_p99, steps))
            }
            _ => usual,
        }
    }

    /// Returns how far apart typical draws lie.
    fn spread(&self) -> u128 {
        match *self {
            Self::Constant(_) | Self::Choice(_) => 0,
            Self::Uniform { lowest, highest } => highest - lowest,
            Self::Normal { deviation, .. } => deviation as u128,
            Self::Exponential { mean } => mean as u128,
            Self::LogNormal { median, .. } => median as u128,
        }
    }
}

/// Returns the amounts of a list that must have two values. `form` shows the user how to write it.
fn pair(values: &[Written<impl Drawable>], form: &str) -> Result<(u128, u128), String> {
    match values {
        [first, second] => Ok((amount(first)?, amount(second)?)),
        _ => Err(format!("write it as {form}")),
    }
}

/// Returns the coarsest of `steps` that leaves a few values within `spread`, or else the finest.
fn step_for(spread: u128, steps: &[u128]) -> u128 {
    steps
        .iter()
        .find(|step| **step * MIN_STEPS_IN_SPREAD <= spread)
        .or(steps.last())
        .copied()
        .unwrap_or(1)
}

/// Returns a step near `usual` that divides `range` and is a multiple of one of `steps`. If none of
/// `steps` divides the range, it returns `usual`.
fn step_dividing(range: u128, usual: u128, steps: &[u128]) -> u128 {
    if range.is_multiple_of(usual) {
        return usual;
    }
    let Some(unit) = steps.iter().find(|unit| range.is_multiple_of(**unit)) else {
        return usual;
    };
    let parts = (range / usual..)
        .take(MAX_DIVISIONS_TRIED)
        .find(|parts| (range / unit).is_multiple_of(*parts));
    parts.map_or(*unit, |parts| range / parts)
}
