//! Kubernetes resource quantities, in exact integer arithmetic.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::input::{NumberOrText, Scalar};

/// Amounts by the name of their resource.
pub(crate) type ResourceList = BTreeMap<String, Quantity>;

/// A non-negative amount in thousandths, rounded up, which is how the API server stores one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Quantity(u128);

const MILLIS_PER_UNIT: u128 = 1000;
/// Each suffix stands for 1024 times the one before, starting at 1024.
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// Each suffix stands for 1000 times the one before, starting at a billionth.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

impl Quantity {
    pub const ZERO: Self = Self(0);
    /// The largest amount is 8Ei, which storage drivers use for "no limit".
    const LARGEST: u128 = MILLIS_PER_UNIT << 63;

    pub const fn from_millis(millis: u128) -> Self {
        Self(millis)
    }

    pub const fn from_units(units: u64) -> Self {
        Self(units as u128 * MILLIS_PER_UNIT)
    }

    pub const fn millis(self) -> u128 {
        self.0
    }

    pub const fn is_whole(self) -> bool {
        self.0.is_multiple_of(MILLIS_PER_UNIT)
    }

    /// Returns the amount in the scheduler's unit for the resource: millicores for CPU, and
    /// otherwise whole units, rounded up.
    pub fn scheduler_amount(self, resource: &str) -> i64 {
        let amount = if resource == "cpu" {
            self.0
        } else {
            self.0.div_ceil(MILLIS_PER_UNIT)
        };
        i64::try_from(amount).unwrap_or(i64::MAX)
    }

    /// Returns a warning if this is a valid amount of the resource that hardly anyone means, such
    /// as `500m` of memory.
    pub fn doubt(self, resource: &str) -> Option<String> {
        const MEBIBYTE: u128 = MILLIS_PER_UNIT << 20;
        const MILLION_CORES: u128 = 1_000_000_000;
        /// A fractional byte count below this many thousandths is assumed to have `m` in place of
        /// `Mi`.
        const MAX_MISTYPED_MILLIS: u128 = 1_024_000;
        let millis = self.0;
        let units = millis as f64 / 1e3;
        match (resource, millis) {
            ("memory" | "ephemeral-storage", 1..MEBIBYTE)
                if !self.is_whole() && millis < MAX_MISTYPED_MILLIS =>
            {
                Some(format!(
                    "{resource} of {self} is {units} bytes, since `m` is a thousandth; did you \
                     mean {millis}Mi?"
                ))
            }
            ("memory" | "ephemeral-storage", 1..MEBIBYTE) => Some(format!(
                "{resource} is only {units} bytes; if you meant more, write it with Mi or Gi"
            )),
            ("cpu", MILLION_CORES..) => Some(format!(
                "cpu is {units} cores; write cores like 4, or thousandths like 500m"
            )),
            _ => None,
        }
    }
}

impl std::ops::Add for Quantity {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("`{text}` is not a quantity; write it like 2, 500m, 1.5Gi or 4G");
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let number_length = unsigned
            .find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(number_length);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
            return Err(invalid());
        }
        let Some(Multiplier {
            power_of_two,
            power_of_ten,
        }) = parse_suffix(suffix)
        else {
            return Err(match intended_suffix(suffix) {
                Some(unit) => format!("`{text}` is not a quantity; did you mean {number}{unit}?"),
                None => invalid(),
            });
        };
        let too_large =
            || format!("`{text}` is too large or has too many digits; the limit is 8Ei");
        // The digits are read as one whole number, and the decimal point is put back at the end.
        let fraction = fraction.trim_end_matches('0');
        let digits = whole
            .bytes()
            .chain(fraction.bytes())
            .try_fold(0u128, |sum, digit| {
                sum.checked_mul(10)?.checked_add(u128::from(digit - b'0'))
            });
        let scaled = digits
            .and_then(|digits| digits.checked_mul(1 << power_of_two))
            .ok_or_else(too_large)?;
        if scaled == 0 {
            return Ok(Self::ZERO);
        }
        if text.starts_with('-') {
            return Err(format!("`{text}` is negative; use 0 or more"));
        }
        // Three more places turn units into thousandths.
        let exponent = power_of_ten + 3 - fraction.len() as i64;
        times_power_of_ten(scaled, exponent)
            .filter(|millis| *millis <= Self::LARGEST)
            .map(Self)
            .ok_or_else(too_large)
    }
}

/// Multiplies a `number` above zero by ten to the `exponent`, rounding up. Returns `None` if the
/// product overflows.
fn times_power_of_ten(number: u128, exponent: i64) -> Option<u128> {
    let factor = u32::try_from(exponent.abs())
        .ok()
        .and_then(|power| 10u128.checked_pow(power));
    if exponent >= 0 {
        return number.checked_mul(factor?);
    }
    // A divisor that overflows is larger than the number, so the quotient rounds up to 1.
    Some(factor.map_or(1, |divisor| number.div_ceil(divisor)))
}

/// What a suffix multiplies its number by.
struct Multiplier {
    power_of_two: u32,
    power_of_ten: i64,
}

/// Parses a suffix such as `Gi`, `m` or `e3`.
fn parse_suffix(suffix: &str) -> Option<Multiplier> {
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some(Multiplier {
            power_of_two: 10 * (index as u32 + 1),
            power_of_ten: 0,
        });
    }
    let power_of_ten = match DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        Some(index) => 3 * index as i64 - 9,
        None => suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
    };
    Some(Multiplier {
        power_of_two: 0,
        power_of_ten,
    })
}

/// Guesses the valid suffix behind an invalid one: `Gi` for `GB`, `gib`, ` Gi` and the like.
fn intended_suffix(suffix: &str) -> Option<&'static str> {
    if let Some(exact) = DECIMAL_SUFFIXES
        .into_iter()
        .find(|known| !known.is_empty() && *known == suffix.trim())
    {
        return Some(exact);
    }
    let suffix = suffix.trim().to_ascii_lowercase();
    let letter = suffix.trim_end_matches('b').trim_end_matches('i');
    BINARY_SUFFIXES
        .into_iter()
        .find(|known| known[..1].eq_ignore_ascii_case(letter))
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_whole() {
            return write!(f, "{}m", self.0);
        }
        let units = self.0 / MILLIS_PER_UNIT;
        // The largest binary suffix that leaves a whole number is used.
        let power_of_1024 = (units.trailing_zeros() as usize / 10).min(BINARY_SUFFIXES.len());
        if units == 0 || power_of_1024 == 0 {
            return write!(f, "{units}");
        }
        let suffix = BINARY_SUFFIXES[power_of_1024 - 1];
        write!(f, "{}{suffix}", units >> (10 * power_of_1024))
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer
            .deserialize_any(NumberOrText(Self::EXPECTED))?
            .parse()
            .map_err(de::Error::custom)
    }
}

impl Scalar for Quantity {
    const EXPECTED: &str = "a quantity such as 2, 500m or 4Gi";

    fn parse(text: &str) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_what_the_api_server_accepts() {
        let cases = [
            ("1", 1000),
            (".5", 500),
            ("5.", 5000),
            ("+1", 1000),
            ("-0", 0),
            ("100n", 1),
            ("1500u", 2),
            ("0.0001", 1),
            ("1e3", 1_000_000),
            ("1E-2", 10),
            ("1e-99", 1),
            ("1.5Gi", 1_610_612_736_000),
            ("0.1Ki", 102_400),
            ("1E", 10u128.pow(21)),
            ("8Ei", 1000 << 63),
        ];
        for (text, millis) in cases {
            let quantity: Quantity = text.parse().unwrap();
            assert_eq!(quantity.millis(), millis, "{text}");
            assert_eq!(quantity.to_string().parse(), Ok(quantity), "{text} printed");
        }
    }

    #[test]
    fn refuses_the_rest_with_a_fix() {
        let cases = [
            ("4GB", "did you mean 4Gi?"),
            ("1K", "did you mean 1Ki?"),
            ("1 Gi", "did you mean 1Gi?"),
            ("500 m", "did you mean 500m?"),
            ("banana", "write it like"),
            ("", "write it like"),
            ("1.2.3", "write it like"),
            ("-1", "negative"),
            ("1e40", "too large"),
            ("9Ei", "too large"),
        ];
        for (text, fix) in cases {
            let error = text.parse::<Quantity>().unwrap_err();
            assert!(error.contains(fix), "{text}: {error}");
        }
    }
}
