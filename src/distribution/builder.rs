//! The public [`Distribution`], the Rust equivalent of a distribution in a scenario file.

use std::time::Duration;

use super::spec::{DistributionSpec, Shape};
use crate::base::Span;
use crate::input::{ShortOrLong, Written};
use crate::k8s::{Quantity, spell_duration};

/// A constant, or a way to draw a quantity or a duration for each pod or call.
///
/// Values are written as in Kubernetes: `"500m"`, `"4Gi"`, `"30s"`. A string, a whole number or a
/// [`Duration`] converts into a constant.
#[derive(Clone, Debug)]
pub struct Distribution(ShortOrLong<Argument, Shape<Argument>>);

impl Distribution {
    fn of(shape: Shape<Argument>) -> Self {
        Self(ShortOrLong::Long(shape))
    }

    /// Any value from `lowest` to `highest`, each as likely.
    pub fn uniform(lowest: &str, highest: &str) -> Self {
        Self::of(Shape {
            uniform: Some(texts([lowest, highest])),
            ..Shape::EMPTY
        })
    }

    /// One of some values, each with its weight.
    pub fn choice<'a>(weighted: impl IntoIterator<Item = (&'a str, f64)>) -> Self {
        let (values, weights): (Vec<_>, Vec<_>) = weighted.into_iter().unzip();
        Self::of(Shape {
            choice: Some(texts(values)),
            weights: Some(weights),
            ..Shape::EMPTY
        })
    }

    /// A normal distribution, in which a negative draw becomes zero.
    pub fn normal(mean: &str, standard_deviation: &str) -> Self {
        Self::of(Shape {
            normal: Some(texts([mean, standard_deviation])),
            ..Shape::EMPTY
        })
    }

    /// An exponential distribution, as of the gaps between events that come at random.
    pub fn exponential(mean: &str) -> Self {
        Self::of(Shape {
            exponential: Some(Argument::text(mean)),
            ..Shape::EMPTY
        })
    }

    /// A log-normal distribution, which has a long tail as latencies and job lengths do.
    pub fn log_normal(median: &str, p99: &str) -> Self {
        Self::of(Shape {
            log_normal: Some(texts([median, p99])),
            ..Shape::EMPTY
        })
    }

    /// Rounds draws to multiples of `step`.
    pub fn step(self, step: &str) -> Self {
        self.with(|shape| shape.step = Some(Argument::text(step)))
    }

    /// Keeps draws from `min` to `max`.
    pub fn clamp(self, min: &str, max: &str) -> Self {
        self.at_least(min).at_most(max)
    }

    /// Keeps draws from falling below `min`.
    pub fn at_least(self, min: &str) -> Self {
        self.with(|shape| shape.min = Some(Argument::text(min)))
    }

    /// Keeps draws from rising above `max`.
    pub fn at_most(self, max: &str) -> Self {
        self.with(|shape| shape.max = Some(Argument::text(max)))
    }

    /// Changes a setting. A constant has no settings, so it first becomes a choice of one value.
    fn with(self, change: impl FnOnce(&mut Shape<Argument>)) -> Self {
        let mut shape = match self.0 {
            ShortOrLong::Short(constant) => Shape {
                choice: Some(vec![constant]),
                ..Shape::EMPTY
            },
            ShortOrLong::Long(shape) => shape,
        };
        change(&mut shape);
        Self::of(shape)
    }

    pub(crate) fn into_quantities(self) -> DistributionSpec<Quantity> {
        self.into_spec(Argument::into_quantity)
    }

    pub(crate) fn into_durations(self) -> DistributionSpec<Span> {
        self.into_spec(Argument::into_duration)
    }

    fn into_spec<T>(self, convert: fn(Argument) -> Written<T>) -> DistributionSpec<T> {
        DistributionSpec(match self.0 {
            ShortOrLong::Short(constant) => ShortOrLong::Short(convert(constant)),
            ShortOrLong::Long(shape) => ShortOrLong::Long(shape.map(convert)),
        })
    }
}

impl From<&str> for Distribution {
    fn from(constant: &str) -> Self {
        Self(ShortOrLong::Short(Argument::text(constant)))
    }
}

impl From<u32> for Distribution {
    fn from(constant: u32) -> Self {
        Self(ShortOrLong::Short(Argument::Number(constant)))
    }
}

impl From<Duration> for Distribution {
    fn from(constant: Duration) -> Self {
        Self(ShortOrLong::Short(Argument::Duration(constant)))
    }
}

/// A value as the caller gave it. Whether `5m` is a quantity or a duration is known only once the
/// distribution is given to a setting.
#[derive(Clone, Debug)]
enum Argument {
    Text(String),
    Number(u32),
    Duration(Duration),
}

// An argument of the wrong kind is parsed from the text that a scenario file would have, to get the
// message that the file would get.
impl Argument {
    fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    fn into_quantity(self) -> Written<Quantity> {
        match self {
            Self::Text(text) => Written::parse(text),
            Self::Number(units) => {
                Written::spelt(Ok(Quantity::from_units(units.into())), units.to_string())
            }
            Self::Duration(duration) => Written::parse(spell_duration(duration)),
        }
    }

    fn into_duration(self) -> Written<Span> {
        match self {
            Self::Text(text) => Written::parse(text),
            Self::Number(number) => Written::parse(number.to_string()),
            Self::Duration(duration) => duration.into(),
        }
    }
}

fn texts<'a>(values: impl IntoIterator<Item = &'a str>) -> Vec<Argument> {
    values.into_iter().map(Argument::text).collect()
}
