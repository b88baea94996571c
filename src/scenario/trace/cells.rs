//! Parses the text of one cell. Most parsers take the cell and the unit of its column, which is
//! empty if none is stated, and return an error message that says how to correct an invalid cell.

use crate::base::Span;
use crate::base::limits::LONGEST_DURATION;
use crate::k8s::names::{check_label_value, check_namespace};
use crate::k8s::{Quantity, parse_duration};

/// A larger number, an infinity or NaN is not read as a number.
const NUMBER_LIMIT: f64 = 1e24;
/// A float holds every whole number below this exactly.
const EXACT_LIMIT: f64 = 1e15;
/// Times stay below this many nanoseconds, so that subtracting two cannot overflow.
const NANOS_LIMIT: u128 = 1 << 125;
/// The unit of times that are written like 20250131, to the day, the minute or the second.
const DATE: &str = "date";
pub(super) const COMPACT_DATE_LENGTHS: [usize; 3] = [8, 12, 14];

/// A point in time, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Time {
    /// The cell is a number or a duration, which counts from a zero that the table chooses.
    Counted(i128),
    /// The cell is a date, which counts from 1970.
    Dated(i128),
}

impl Time {
    /// Parses a number, a date or a duration. A date without an offset is in UTC.
    pub fn parse(cell: &str, unit: &str) -> Result<Self, String> {
        if unit == DATE {
            return compact_date(cell).map(Self::Dated);
        }
        if let Some(number) = number(cell) {
            return Ok(Self::Counted(nanos(number, unit)?));
        }
        let in_utc = |local: jiff::civil::DateTime| jiff::tz::Offset::UTC.to_timestamp(local);
        let date = cell
            .parse::<jiff::Timestamp>()
            .or_else(|_| cell.parse().and_then(in_utc));
        if let Ok(date) = date {
            return Ok(Self::Dated(date.as_nanosecond()));
        }
        if let Ok(span) = parse_duration(cell) {
            return Ok(Self::Counted(span.nanos().into()));
        }
        Err(format!(
            "`{cell}` is not a time; write it like 90.5 (seconds), 1m30s or 2025-01-31T12:00:00Z"
        ))
    }

    pub fn since(self, earlier: Self) -> Result<Span, String> {
        match (self, earlier) {
            (Self::Counted(end), Self::Counted(start)) | (Self::Dated(end), Self::Dated(start)) => {
                span(end - start)
            }
            _ => Err("dates and counted times are mixed; use one or the other".to_owned()),
        }
    }
}

fn number(cell: &str) -> Option<f64> {
    cell.parse()
        .ok()
        .filter(|number: &f64| number.abs() < NUMBER_LIMIT)
}

/// Returns the nanoseconds since 1970 of a date in digits alone, which is in UTC.
fn compact_date(cell: &str) -> Result<i128, String> {
    let digits = format!("{cell:0<14}");
    let date = jiff::civil::DateTime::strptime("%Y%m%d%H%M%S", digits)
        .and_then(|local| jiff::tz::Offset::UTC.to_timestamp(local));
    match date {
        Ok(date) if COMPACT_DATE_LENGTHS.contains(&cell.len()) => Ok(date.as_nanosecond()),
        _ => Err(format!(
            "`{cell}` is not a date; write it like 20250131 or 20250131120000"
        )),
    }
}

/// Spells out what 1 means in a unit, which may have a number of its own, as `4Ki` does.
fn one_of(unit: &str) -> String {
    match unit {
        "%" => "10m".to_owned(),
        "B" => "1".to_owned(),
        _ if unit.starts_with(char::is_alphabetic) => format!("1{unit}"),
        _ => unit.to_owned(),
    }
}

/// Converts a number in `unit`, which is seconds by default, to nanoseconds.
fn nanos(number: f64, unit: &str) -> Result<i128, String> {
    let one = parse_duration(&one_of(if unit.is_empty() { "s" } else { unit }));
    let unit = one
        .ok()
        .filter(|one| unit != "%" && *one > Span::ZERO)
        .ok_or_else(|| format!("`{unit}` is not a unit of time; use ns, us, ms, s, m or h"))?;
    // The fraction is converted apart from the whole part, because the nanoseconds since 1970 have
    // more digits than a float holds.
    let fraction = (number.fract() * unit.nanos() as f64).round();
    let whole = (number.trunc() as i128)
        .checked_mul(unit.nanos().into())
        .filter(|nanos| nanos.unsigned_abs() < NANOS_LIMIT);
    whole
        .map(|whole| whole + fraction as i128)
        .ok_or_else(|| format!("{number:e} is too large; check the column's unit"))
}

fn span(nanos: i128) -> Result<Span, String> {
    match u64::try_from(nanos).map(Span::from_nanos) {
        Ok(span) if span <= LONGEST_DURATION => Ok(span),
        _ if nanos < 0 => {
            Err("the pod ends before it starts; correct it, or leave it empty".to_owned())
        }
        _ => Err(
            "this spans over ten years; if the column is not in seconds, give its `unit`"
                .to_owned(),
        ),
    }
}

pub(super) fn duration(cell: &str, unit: &str) -> Result<Span, String> {
    match number(cell) {
        Some(number) => span(nanos(number, unit)?),
        None => parse_duration(cell),
    }
}

pub(super) fn quantity(cell: &str, unit: &str) -> Result<Quantity, String> {
    if unit.is_empty() {
        return cell.parse();
    }
    match number(cell) {
        Some(number) if unit != "B" && unit.starts_with(char::is_alphabetic) => {
            format!("{number}{unit}").parse()
        }
        Some(number) => match one_of(unit).parse::<Quantity>() {
            Ok(one) if one > Quantity::ZERO => {
                format!("{}m", (number * one.millis() as f64).round()).parse()
            }
            _ => Err(format!(
                "`{unit}` is not a unit of an amount; write one like m, %, Mi or 4Ki"
            )),
        },
        None => Err(format!(
            "`{cell}` is not a number; this column is in `{unit}`, so write it like 1500 or 2.5"
        )),
    }
}

/// Parses an amount of a resource, and refuses one that has probably lost its unit.
pub(super) fn amount(resource: &str, cell: &str, unit: &str) -> Result<Quantity, String> {
    let amount = quantity(cell, unit)?;
    let has_unit_of_bytes = resource != "cpu" && cell.ends_with(['i', 'k', 'M', 'G']);
    let has_clear_unit = !unit.is_empty() || has_unit_of_bytes;
    match amount.doubt(resource) {
        Some(_) if !has_clear_unit && number(cell).is_some() => Err(format!(
            "{cell} is an unlikely amount of {resource}; map the column with its unit, such as \
             `unit: Mi`, or `unit: B` for bytes"
        )),
        Some(doubt) if !has_clear_unit => Err(doubt),
        _ => Ok(amount),
    }
}

pub(super) fn whole<T: TryFrom<i64>>(cell: &str) -> Result<T, String> {
    let whole = number(cell).filter(|number| number.fract() == 0.0 && number.abs() < EXACT_LIMIT);
    whole
        .and_then(|number| T::try_from(number as i64).ok())
        .ok_or_else(|| format!("`{cell}` is not a whole number in range; write it like 2"))
}

pub(super) fn label_value(cell: &str, _unit: &str) -> Result<String, String> {
    check_label_value(cell).map(|()| cell.to_owned())
}

/// Parses label values that are joined by bars, such as `A10|T4`.
pub(super) fn label_values(cell: &str, unit: &str) -> Result<Vec<String>, String> {
    cell.split('|')
        .map(|value| label_value(value, unit))
        .collect()
}

pub(super) fn namespace(cell: &str, _unit: &str) -> Result<String, String> {
    check_namespace(cell).map(|()| cell.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_in_each_form() {
        let between = |start, end, unit| Time::parse(end, unit)?.since(Time::parse(start, unit)?);
        assert_eq!(
            between("1700000000", "1700000001.5", ""),
            Ok(Span::from_millis(1500))
        );
        assert_eq!(between("500", "2000", "ms"), Ok(Span::from_millis(1500)));
        assert_eq!(between("30", "1m30s", ""), Ok(Span::from_secs(60)));
        assert_eq!(
            between("2025-01-31 12:00:00", "2025-01-31T14:00:00+01:00", ""),
            Ok(Span::from_secs(3600))
        );
        assert!(
            between("0", "2025-01-31T12:00:00Z", "")
                .unwrap_err()
                .contains("mixed")
        );
        assert!(
            between("-1e23", "1e23", "10000h")
                .unwrap_err()
                .contains("too large")
        );
        assert!(
            between("0", "01/02/2025", "")
                .unwrap_err()
                .contains("not a time")
        );
    }
}
