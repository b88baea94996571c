//! The value types that only scenarios have: shares (scale factors) and bounds on result metrics.

use crate::base::Span;
use crate::input::{Scalar, Written};
use crate::k8s::parse_duration;

/// A factor above zero, written like `130%` or `1.3`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Share(f64);

impl Share {
    /// The message for a share that is invalid or missing.
    pub const FIX: &str = "give a share above 0, like 130% or 1.3";
    /// A share above this without a `%` is more likely a percentage that lost its sign.
    const MAX_BARE: f64 = 10.0;

    pub fn factor(self) -> f64 {
        self.0
    }

    /// Takes a builder's factor as if it were written as a percentage, which may be of any size.
    pub fn as_percentage(factor: f64) -> Written<Self> {
        Written::spelt(Self::new(factor), format!("{}%", factor * 100.0))
    }

    /// Takes a builder's factor as if it were written as a bare number.
    pub fn as_number(factor: f64) -> Written<Self> {
        Written::spelt(Self::bare(factor), factor.to_string())
    }

    fn new(factor: f64) -> Result<Self, String> {
        if factor > 0.0 && factor.is_finite() {
            Ok(Self(factor))
        } else {
            Err(Self::FIX.to_owned())
        }
    }

    fn bare(factor: f64) -> Result<Self, String> {
        if factor > Self::MAX_BARE {
            return Err(Self::FIX.to_owned());
        }
        Self::new(factor)
    }
}

impl Scalar for Share {
    const EXPECTED: &str = "a share such as 130% or 1.3";

    fn parse(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.parse::<f64>().map_err(|_| Self::FIX.to_owned());
        match text.strip_suffix('%') {
            Some(percent) => Self::new(number(percent.trim())? / 100.0),
            None => Self::bare(number(text)?),
        }
    }
}

/// The lowest or the highest value of a result metric that passes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bound {
    Number(f64),
    /// Only a metric that is a time may have such a bound.
    Duration(Span),
}

impl Bound {
    /// Converts a bound that was given to a builder in Rust code.
    pub fn number(number: f64) -> Written<Self> {
        let spelling = number.to_string();
        let bound = if number.is_finite() {
            Ok(Self::Number(number))
        } else {
            Err(not_a_bound(&spelling))
        };
        Written::spelt(bound, spelling)
    }

    /// Returns the bound in the unit of its metric. Times are in seconds.
    pub fn amount(self) -> f64 {
        match self {
            Self::Number(number) => number,
            Self::Duration(span) => span.seconds(),
        }
    }
}

impl Scalar for Bound {
    const EXPECTED: &str = "a number, or a duration such as 500ms";

    fn parse(text: &str) -> Result<Self, String> {
        match text.parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(Self::Number(number)),
            _ => parse_duration(text)
                .map(Self::Duration)
                .map_err(|_| not_a_bound(text)),
        }
    }
}

fn not_a_bound(text: &str) -> String {
    format!("`{text}` is not a bound; write a number, or for a time a duration such as 500ms")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_above_zero_and_large_only_as_a_percentage() {
        for (text, factor) in [
            ("130%", Some(1.3)),
            ("80 %", Some(0.8)),
            ("1.3", Some(1.3)),
            ("2000%", Some(20.0)),
            ("20", None),
            ("0", None),
            ("-5%", None),
            ("NaN", None),
            ("inf%", None),
            ("half", None),
        ] {
            assert_eq!(Share::parse(text).ok().map(Share::factor), factor, "{text}");
        }
        assert_eq!(Share::as_percentage(20.0).value(), Ok(Share(20.0)));
        assert!(Share::as_number(20.0).value().is_err());
    }

    #[test]
    fn a_builder_s_share_is_hashed_as_a_file_spells_it() {
        let shares = [Share::as_percentage(0.8), Share::as_number(1.3)];
        assert_eq!(serde_json::json!(shares), serde_json::json!(["80%", "1.3"]));
    }

    #[test]
    fn a_bound_is_a_finite_number_or_a_duration() {
        assert_eq!(Bound::parse("0"), Ok(Bound::Number(0.0)));
        assert_eq!(
            Bound::parse("500ms"),
            Ok(Bound::Duration(Span::from_millis(500)))
        );
        assert_eq!(Bound::number(f64::NAN).value(), Bound::parse("NaN"));
        assert!(Bound::parse("NaN").is_err());
    }
}
