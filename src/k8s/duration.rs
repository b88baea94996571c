//! Durations as Go writes them: `500ms`, `1m30s`, `1.5h`.

use std::time::Duration;

use crate::base::Span;
use crate::base::limits::LONGEST_DURATION;
use crate::input::{Scalar, Written};

/// Each unit with its length in nanoseconds. Go takes both the micro sign and the Greek letter mu.
const UNITS: [(&str, f64); 8] = [
    ("ns", 1.0),
    ("us", 1e3),
    ("µs", 1e3),
    ("μs", 1e3),
    ("ms", 1e6),
    ("s", 1e9),
    ("m", 60e9),
    ("h", 3600e9),
];

/// Parses one or more numbers, each with its unit, and adds them up.
pub(crate) fn parse_duration(text: &str) -> Result<Span, String> {
    if text.starts_with('-') {
        return Err(format!("`{text}` is negative; use 0s or more"));
    }
    if text == "0" {
        return Ok(Span::ZERO);
    }
    let invalid = || {
        format!("`{text}` is not a duration; write it with a unit, like 500ms, 30s, 1m30s or 2h")
    };
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    let mut nanos = 0.0;
    loop {
        let number_length = rest.find(|c| !is_numeric(c)).ok_or_else(invalid)?;
        let (number, after) = rest.split_at(number_length);
        let unit_length = after.find(is_numeric).unwrap_or(after.len());
        let (unit, after) = after.split_at(unit_length);
        let (_, unit_nanos) = UNITS
            .iter()
            .find(|(name, _)| *name == unit)
            .ok_or_else(invalid)?;
        nanos += number.parse::<f64>().map_err(|_| invalid())? * unit_nanos;
        rest = after;
        if rest.is_empty() {
            break;
        }
    }
    check_length(Span::from_nanos(nanos.round() as u64), text)
}

fn check_length(span: Span, text: &str) -> Result<Span, String> {
    if span > LONGEST_DURATION {
        return Err(format!("`{text}` is too long; the limit is ten years"));
    }
    Ok(span)
}

/// Formats a duration in seconds, such as `0.25s`.
pub(crate) fn spell_duration(duration: Duration) -> String {
    format!("{}s", duration.as_secs_f64())
}

impl Scalar for Span {
    const EXPECTED: &str = "a duration such as 500ms or 30s";

    fn parse(text: &str) -> Result<Self, String> {
        parse_duration(text)
    }

    #[cfg(test)]
    fn schema() -> (&'static str, schemars::Schema) {
        let definition = schemars::json_schema!({
            "type": "string",
            "description": "A duration such as `500ms`, `30s` or `1m30s`.",
        });
        ("Duration", definition)
    }
}

impl From<Duration> for Written<Span> {
    fn from(duration: Duration) -> Self {
        let spelling = spell_duration(duration);
        Self::spelt(check_length(duration.into(), &spelling), spelling)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_go_durations() {
        for (text, nanos) in [
            ("0", 0),
            ("250us", 250_000),
            ("1m30s", 90_000_000_000),
            (".5ms", 500_000),
        ] {
            assert_eq!(parse_duration(text), Ok(Span::from_nanos(nanos)), "{text}");
        }
    }

    #[test]
    fn refuses_what_has_no_one_meaning() {
        for text in [
            "",
            "10",
            "-1s",
            "s",
            "1d",
            "1s2",
            "1.2.3s",
            "NaNs",
            "1e3s",
            "99999999999h",
        ] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
