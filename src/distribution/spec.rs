//! A distribution as a scenario writes it, before its values are checked against each other.

use serde::{Deserialize, Serialize};

use crate::input::{Scalar, ShortOrLong, Written};

/// A constant, or how to draw a value. `T` is a quantity or a duration.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent, bound = "T: Scalar")]
pub(crate) struct DistributionSpec<T>(pub(super) ShortOrLong<Written<T>, Shape<Written<T>>>);

/// Quantities and durations share one definition, which takes text or a number for each value.
#[cfg(test)]
impl<T> schemars::JsonSchema for DistributionSpec<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "DistributionSpec".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        type Amount = Written<crate::k8s::Quantity>;
        ShortOrLong::<Amount, Shape<Amount>>::json_schema(generator)
    }
}

impl<T: Scalar> DistributionSpec<T> {
    /// Returns the valid values that show how large the draws will be: the ends of a range, the
    /// choices, the mean, the median, the 99th percentile and `max`. A constant is not drawn, and
    /// has none.
    pub fn characteristic_values(&self) -> Vec<T> {
        let ShortOrLong::Long(shape) = &self.0 else {
            return Vec::new();
        };
        let lists = [&shape.uniform, &shape.choice, &shape.log_normal];
        let listed = lists.into_iter().flatten().flatten();
        let normal_mean = shape.normal.as_ref().and_then(|values| values.first());
        listed
            .chain(normal_mean)
            .chain(&shape.exponential)
            .chain(&shape.max)
            .filter_map(|written| written.value().ok())
            .collect()
    }
}

/// Exactly one of `uniform`, `choice`, `normal`, `exponential` and `logNormal`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Distribution"))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Shape<V> {
    /// The lowest and the highest value.
    pub uniform: Option<Vec<V>>,
    /// The values to pick from.
    pub choice: Option<Vec<V>>,
    /// One for each value of `choice`; equal by default.
    pub weights: Option<Vec<f64>>,
    /// The mean and the standard deviation.
    pub normal: Option<Vec<V>>,
    /// The mean.
    pub exponential: Option<V>,
    /// The median and the 99th percentile.
    pub log_normal: Option<Vec<V>>,
    /// Values are multiples of this; for `uniform`, counted from its lowest.
    pub step: Option<V>,
    /// Lower draws are raised to this.
    pub min: Option<V>,
    /// Higher draws are lowered to this.
    pub max: Option<V>,
}

impl<V> Shape<V> {
    /// A shape with no field set. A derived `Default` would ask for a default of `V`.
    pub const EMPTY: Self = Self {
        uniform: None,
        choice: None,
        weights: None,
        normal: None,
        exponential: None,
        log_normal: None,
        step: None,
        min: None,
        max: None,
    };

    /// Returns the same shape with each of its values converted.
    pub fn map<W>(self, convert: fn(V) -> W) -> Shape<W> {
        let convert_all = |values: Vec<V>| values.into_iter().map(convert).collect();
        Shape {
            uniform: self.uniform.map(convert_all),
            choice: self.choice.map(convert_all),
            weights: self.weights,
            normal: self.normal.map(convert_all),
            exponential: self.exponential.map(convert),
            log_normal: self.log_normal.map(convert_all),
            step: self.step.map(convert),
            min: self.min.map(convert),
            max: self.max.map(convert),
        }
    }
}
