//! The units of the numbers in a run's results, and how their values are written for people to
//! read.

use crate::base::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Seconds,
    /// A rate, with the word for what it counts.
    PerSecond(&'static str),
    /// A share of a whole, from 0 to 1.
    Share,
    Bytes,
    /// A number of things, such as pods or cores. It need not be whole.
    Count,
}

impl Unit {
    /// Returns the unit in which Kubernetes measures `resource`.
    pub fn of_resource(resource: &str) -> Self {
        let is_memory_or_storage = ["memory", "ephemeral-storage"].contains(&resource)
            || resource.starts_with("hugepages-");
        if is_memory_or_storage {
            Self::Bytes
        } else {
            Self::Count
        }
    }

    pub fn is_rate(self) -> bool {
        matches!(self, Self::PerSecond(_))
    }

    /// Whether a figure in this unit is read from a clock, as times and rates are.
    pub fn is_timed(self) -> bool {
        self == Self::Seconds || self.is_rate()
    }

    /// Writes a value with this unit.
    pub fn show(self, value: f64) -> String {
        if value.is_infinite() {
            return "never".to_owned();
        }
        match self {
            Self::Seconds if value >= 0.0 => Span::from_secs_f64(value).to_string(),
            Self::PerSecond(things) => format!("{} {things}/s", show_number(value)),
            Self::Share => show_share(value),
            Self::Bytes => show_bytes(value),
            Self::Seconds | Self::Count => show_number(value),
        }
    }
}

/// Writes a small fraction to three significant digits, and any other number as a whole one with
/// its thousands marked.
pub(crate) fn show_number(value: f64) -> String {
    /// From here on, three significant digits leave no decimals.
    const ROUNDS_TO_100: f64 = 99.95;
    /// Lifts a number such as 9.996 to the power of ten that it will be rounded to.
    const ROUNDING_LIFT: f64 = 1.0005;
    const MAX_DECIMALS: f64 = 12.0;

    let size = value.abs();
    if size < ROUNDS_TO_100 && value.fract() != 0.0 {
        let exponent = (size * ROUNDING_LIFT).log10().floor();
        let decimals = (2.0 - exponent).clamp(1.0, MAX_DECIMALS) as usize;
        return format!("{value:.decimals$}");
    }
    let digits = format!("{size:.0}");
    let mut text = String::from(if value < 0.0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Writes a share as a percentage. A share above zero is never shown as 0.0%.
pub(crate) fn show_share(share: f64) -> String {
    const ROUNDS_TO_ZERO: f64 = 0.0005;
    if share > 0.0 && share < ROUNDS_TO_ZERO {
        "<0.1%".to_owned()
    } else {
        format!("{:.1}%", share * 100.0)
    }
}

/// Writes a size in the largest binary unit that it reaches.
pub(crate) fn show_bytes(bytes: f64) -> String {
    for (exponent, unit) in [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")] {
        let unit_size = 2f64.powi(exponent);
        if bytes >= unit_size {
            return format!("{} {unit}", show_number(bytes / unit_size));
        }
    }
    format!("{} B", show_number(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_or_all_whole_ones() {
        let shown = [0.0, 7.0, 0.01234, 9.996, 12.34, 369.4, -1234567.0].map(show_number);
        assert_eq!(
            shown,
            ["0", "7", "0.0123", "10.0", "12.3", "369", "-1,234,567"]
        );
    }
}
