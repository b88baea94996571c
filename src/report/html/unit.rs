//! The units that a chart's axis can have, and how their values are written.

use crate::analysis::show_number;
use crate::report::text;

/// The median in [`Unit::Nines`].
pub(super) const MEDIAN_IN_NINES: f64 = std::f64::consts::LOG10_2;

#[derive(Clone, Default)]
pub(super) enum Unit {
    #[default]
    Number,
    Seconds,
    /// A percentile, as its number of nines: 1 is p90, 2 is p99 and so on. This stretches the tail.
    Nines,
    /// An index into this list of names.
    Names(Vec<String>),
    /// An index into this list of descriptions. The axis only numbers them.
    Numbered(Vec<String>),
    /// One of these numbers, each with its text as the user wrote it. They are the axis' ticks.
    Values(Vec<(f64, String)>),
}

/// Returns the length in seconds and the suffix of the unit that suits a time this long.
pub(super) fn time_unit(seconds: f64) -> (f64, &'static str) {
    const MINUTE: f64 = 60.0;
    const HOUR: f64 = 60.0 * MINUTE;
    const DAY: f64 = 24.0 * HOUR;
    if seconds >= 5.0 * DAY {
        (DAY, " d")
    } else if seconds >= 5.0 * HOUR {
        (HOUR, " h")
    } else if seconds >= 10.0 * MINUTE {
        (MINUTE, " min")
    } else {
        (1.0, " s")
    }
}

impl Unit {
    /// Writes a value of the data, for the tip that appears on hovering.
    pub fn show(&self, value: f64) -> String {
        match self {
            Self::Number => show_number(value),
            Self::Seconds => text::time(value),
            Self::Nines => {
                let percentile = 100.0 - 100.0 * 0.1f64.powf(value);
                let decimals = (value.ceil() as usize).saturating_sub(1);
                let percentile = format!("{percentile:.decimals$}");
                format!("p{}", without_trailing_zeros(&percentile))
            }
            Self::Names(names) => match names.get(value as usize) {
                Some(name) => text::one_line(name),
                None => String::new(),
            },
            Self::Numbered(descriptions) => match descriptions.get(value as usize) {
                Some(description) => format!("#{}, {}", value + 1.0, text::one_line(description)),
                None => String::new(),
            },
            Self::Values(values) => match values.iter().find(|(number, _)| *number == value) {
                Some((_, written)) => text::one_line(written),
                None => show_number(value),
            },
        }
    }

    /// Writes the round value of a tick, as briefly as it can. A time of a second or more gets the
    /// unit that suits `largest`.
    pub fn tick_label(&self, value: f64, largest: f64) -> String {
        let in_units_of = |size: f64, suffix| {
            let number = show_number(value / size);
            format!("{}{suffix}", without_trailing_zeros(&number))
        };
        match self {
            Self::Nines | Self::Names(_) | Self::Values(_) => self.show(value),
            Self::Numbered(_) => format!("#{}", value + 1.0),
            Self::Seconds if value == 0.0 => "0".to_owned(),
            Self::Seconds if value >= 1.0 => {
                let (size, suffix) = time_unit(largest);
                in_units_of(size, suffix)
            }
            Self::Seconds if value >= 1e-3 => in_units_of(1e-3, " ms"),
            Self::Seconds => in_units_of(1e-6, " µs"),
            Self::Number if value >= 1e6 => in_units_of(1e6, "M"),
            Self::Number if value >= 1e5 => in_units_of(1e3, "k"),
            Self::Number => in_units_of(1.0, ""),
        }
    }
}

fn without_trailing_zeros(number: &str) -> &str {
    if number.contains('.') {
        number.trim_end_matches('0').trim_end_matches('.')
    } else {
        number
    }
}
