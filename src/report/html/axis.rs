//! One axis of a chart. plotters' coordinate types map its values to positions and pick its ticks;
//! this file chooses the range and the kind of scale to give them.

use std::ops::Range;

use plotters::coord::combinators::{IntoLogRange, LogCoord};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged};
use plotters::coord::types::RangedCoordf64;

use super::unit::{MEDIAN_IN_NINES, Unit, time_unit};

/// The ratio of largest to smallest value at which values become hard to tell apart on a linear
/// scale.
pub(super) const WIDE_RANGE: f64 = 40.0;

// plotters panics or never returns if a range is NaN or overflows, and gives no useful ticks for a
// tiny one. So every range that it is asked about keeps within these two sizes.
const SMALLEST_SIZE: f64 = 1e-9;
const LARGEST_SIZE: f64 = 1e250;

/// The most ticks that plotters may put within the data on a linear scale.
const MAX_LINEAR_TICKS: usize = 6;
/// More swept values than this cannot all get a tick.
const MAX_TICKS_AT_VALUES: usize = 12;
/// A logarithmic scale that spans more powers of ten than this labels only some of them.
const MAX_DECADES: usize = 5;
/// A logarithmic scale with fewer powers of ten than this also gets ticks between them.
const MIN_POWERS_OF_TEN: usize = 3;
/// A close scale spans at least this share of its largest value, so that no noise looks like a
/// trend.
const LEAST_CLOSE_SPAN: f64 = 0.1;
/// About how many characters fit side by side under a chart on a phone.
const LABEL_CHARS: usize = 36;

/// Which scales an axis of numbers or times may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scaling {
    Linear,
    /// Logarithmic if the values are all positive and span [`WIDE_RANGE`], and otherwise linear.
    LogarithmicIfWide,
    /// Linear, and close around the values, so that a drift of a few percent can be seen.
    Close,
}

pub(super) struct Axis {
    unit: Unit,
    scale: Scale,
    /// The values that get a label, in ascending order.
    ticks: Vec<f64>,
    /// The largest value, which decides the unit of times on a linear scale.
    most: f64,
}

enum Scale {
    Linear(RangedCoordf64),
    Logarithmic(LogCoord<f64>),
}

/// A label, and its position in percent of the axis' length.
pub(super) struct Tick {
    pub percent: f64,
    pub label: String,
}

impl Axis {
    /// Returns an axis that holds `values`. Those that are not finite are ignored.
    pub fn fitting(unit: Unit, values: impl IntoIterator<Item = f64>, scaling: Scaling) -> Self {
        let mut least = f64::INFINITY;
        let mut most: f64 = 0.0;
        for value in values.into_iter().filter(|value| value.is_finite()) {
            let value = value.clamp(-LARGEST_SIZE, LARGEST_SIZE);
            least = least.min(value);
            most = most.max(value);
        }
        let is_wide = least >= SMALLEST_SIZE && most / least >= WIDE_RANGE;
        let is_logarithmic = scaling == Scaling::LogarithmicIfWide && is_wide;
        let range = if scaling == Scaling::Close && least > 0.0 && least <= most {
            least.min(most * (1.0 - LEAST_CLOSE_SPAN))..most
        } else {
            least.min(0.0)..most
        };
        let (scale, ticks) = match &unit {
            Unit::Nines => percentile_scale(most),
            Unit::Names(names) => {
                let longest = names.iter().map(|name| name.chars().count()).max();
                name_scale(names.len(), longest.unwrap_or(0))
            }
            Unit::Numbered(items) => name_scale(items.len(), "#00".len()),
            Unit::Seconds if is_logarithmic => logarithmic_time_scale(least..most),
            Unit::Seconds => linear_time_scale(range),
            Unit::Number | Unit::Values(_) if is_logarithmic => logarithmic_scale(least..most),
            Unit::Number | Unit::Values(_) => linear_scale(range),
        };
        let mut axis = Self {
            unit,
            scale,
            ticks,
            most,
        };
        if let Unit::Values(values) = &axis.unit {
            axis.ticks = axis.values_that_fit(values);
        }
        axis
    }

    /// Returns as many of the values as have room for their labels side by side. If there are
    /// very many, and they include the scale's own round ticks, it returns those ticks.
    fn values_that_fit(&self, values: &[(f64, String)]) -> Vec<f64> {
        let is_value = |tick: &f64| values.iter().any(|(value, _)| value == tick);
        if values.len() > MAX_TICKS_AT_VALUES && self.ticks.iter().all(is_value) {
            return self.ticks.clone();
        }
        let mut values = Vec::from_iter(values);
        values.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let mut ticks = Vec::new();
        let mut free_from = f64::NEG_INFINITY;
        for (value, label) in values {
            let half_width = 50.0 * (label.chars().count() + 1) as f64 / LABEL_CHARS as f64;
            let middle = self.percent(*value);
            if middle - half_width >= free_from {
                ticks.push(*value);
                free_from = middle + half_width;
            }
        }
        ticks
    }

    /// Ends a linear axis of numbers or times just past `most`, instead of at the next tick.
    pub fn ending_at(mut self, most: f64) -> Self {
        const MARGIN: f64 = 1.02;
        if let Scale::Linear(scale) = &mut self.scale
            && matches!(self.unit, Unit::Number | Unit::Seconds | Unit::Values(_))
            && most >= SMALLEST_SIZE
        {
            let Range { start, end } = scale.range();
            let end = end.min(most * MARGIN);
            *scale = (start..end).into();
            self.ticks.retain(|tick| *tick <= end);
        }
        self
    }

    /// Returns the position of `value` in percent of the axis' length, to one decimal.
    pub fn percent(&self, value: f64) -> f64 {
        f64::from(self.map(&value, (0, 1000))) / 10.0
    }

    pub fn ticks(&self) -> Vec<Tick> {
        let tick = |&value: &f64| {
            let largest = if self.is_logarithmic() {
                value
            } else {
                self.most
            };
            Tick {
                percent: self.percent(value),
                label: self.unit.tick_label(value, largest),
            }
        };
        self.ticks.iter().map(tick).collect()
    }

    pub fn is_logarithmic(&self) -> bool {
        matches!(self.scale, Scale::Logarithmic(_))
    }
}

/// This lets plotters draw in the data's own coordinates, whichever scale was chosen.
impl Ranged for &Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    /// Maps a value to a pixel. A value beyond the axis goes to the nearer end, and NaN to the
    /// start.
    fn map(&self, value: &f64, pixels: (i32, i32)) -> i32 {
        let Range { start, end } = self.range();
        let value = value.max(start).min(end);
        match &self.scale {
            Scale::Linear(scale) => scale.map(&value, pixels),
            Scale::Logarithmic(scale) => scale.map(&value, pixels),
        }
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.ticks.clone()
    }

    fn range(&self) -> Range<f64> {
        match &self.scale {
            Scale::Linear(scale) => scale.range(),
            Scale::Logarithmic(scale) => scale.range(),
        }
    }
}

/// Returns a scale that holds `data` and starts and ends on a tick. `data` must be wide enough for
/// its ticks to differ within three digits.
fn linear_scale(data: Range<f64>) -> (Scale, Vec<f64>) {
    if data.end - data.start < SMALLEST_SIZE {
        return (Scale::Linear((0.0..1.0).into()), vec![0.0, 1.0]);
    }
    // plotters picks the finest round step that the limit allows, so there are two ticks at least.
    let mut ticks = RangedCoordf64::from(data.clone()).key_points(MAX_LINEAR_TICKS);
    let step = ticks[1] - ticks[0];

    // plotters' ticks lie within the data, so each end may need another tick to enclose it.
    let slack = step * 1e-9;
    while ticks[0] > data.start + slack {
        ticks.insert(0, ticks[0] - step);
    }
    while let Some(&last) = ticks.last()
        && last < data.end - slack
    {
        ticks.push(last + step);
    }

    for tick in &mut ticks {
        let is_zero = tick.abs() < slack;
        *tick = if is_zero { 0.0 } else { rounded(*tick) };
    }
    let range = ticks[0]..ticks[ticks.len() - 1];
    (Scale::Linear(range.into()), ticks)
}

/// Does what [`linear_scale`] does, with ticks that are round in minutes, hours or days if need be.
fn linear_time_scale(data: Range<f64>) -> (Scale, Vec<f64>) {
    let (size, _) = time_unit(data.end);
    let (_, ticks) = linear_scale(data.start / size..data.end / size);
    let ticks: Vec<f64> = ticks.into_iter().map(|tick| tick * size).collect();
    let range = ticks[0]..ticks[ticks.len() - 1];
    (Scale::Linear(range.into()), ticks)
}

/// Does what [`logarithmic_scale`] does, and moves each tick to a round time in its own unit.
fn logarithmic_time_scale(data: Range<f64>) -> (Scale, Vec<f64>) {
    let (scale, mut ticks) = logarithmic_scale(data);
    for tick in &mut ticks {
        let (size, _) = time_unit(*tick);
        *tick = format!("{:.0e}", *tick / size).parse().unwrap_or(1.0) * size;
    }
    if let Scale::Logarithmic(scale) = &scale {
        ticks.retain(|tick| scale.range().contains(tick));
    }
    (scale, ticks)
}

/// Returns a scale that holds `data` with a margin, and has its ticks at powers of ten.
fn logarithmic_scale(data: Range<f64>) -> (Scale, Vec<f64>) {
    const MARGIN: f64 = 1.25;
    let range = data.start / MARGIN..data.end * MARGIN;
    let scale = LogCoord::from(range.clone().log_scale());
    let mut ticks = scale.key_points(MAX_DECADES);
    if ticks.len() < MIN_POWERS_OF_TEN {
        // plotters offers either no tick between two powers or all eight, which would not fit.
        // Three times a power is about halfway to the next.
        ticks = ticks
            .iter()
            .flat_map(|&power| [power * 0.3, power, power * 3.0])
            .collect();
    }
    ticks = ticks.into_iter().map(rounded).collect();
    ticks.dedup();
    ticks.retain(|tick| range.contains(tick));
    (Scale::Logarithmic(scale), ticks)
}

/// Returns a scale in [`Unit::Nines`] that holds `most`, with ticks at the usual percentiles.
fn percentile_scale(most: f64) -> (Scale, Vec<f64>) {
    let end = most.ceil().max(1.0);
    let mut ticks = vec![MEDIAN_IN_NINES, 1.0, 2.0, 3.0, 4.0];
    ticks.retain(|tick| *tick <= end);
    (Scale::Linear((0.0..end).into()), ticks)
}

/// Returns a scale with an equal slot for each name, and ticks for as many names as fit.
fn name_scale(names: usize, longest_name: usize) -> (Scale, Vec<f64>) {
    const GAP_CHARS: usize = 2;
    let labels_that_fit = (LABEL_CHARS / (longest_name + GAP_CHARS)).max(1);
    let last_index = names as f64 - 1.0;
    // With no more ticks than names, plotters puts none between two names.
    let max_ticks = labels_that_fit.min(names);
    let ticks = RangedCoordf64::from(0.0..last_index).key_points(max_ticks);
    let ticks = ticks.into_iter().map(f64::round).collect();
    (Scale::Linear((-0.5..last_index + 0.5).into()), ticks)
}

/// Rounds a tick to three significant digits. plotters reaches its ticks by repeated arithmetic,
/// and a result of 0.9999999999999999 seconds would be labelled "1,000 ms".
fn rounded(tick: f64) -> f64 {
    format!("{tick:.2e}").parse().unwrap_or(tick)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(unit: Unit, values: &[f64]) -> Vec<String> {
        let axis = Axis::fitting(unit, values.iter().copied(), Scaling::LogarithmicIfWide);
        axis.ticks().into_iter().map(|tick| tick.label).collect()
    }

    #[test]
    fn linear_ticks_are_round_and_enclose_the_values() {
        assert_eq!(
            labels(Unit::Number, &[120.0, 369.0]),
            ["0", "100", "200", "300", "400"]
        );
        assert_eq!(
            labels(Unit::Number, &[-0.25, 0.15]),
            ["-0.3", "-0.2", "-0.1", "0", "0.1", "0.2"]
        );
        assert_eq!(
            labels(Unit::Seconds, &[0.9]),
            ["0", "200 ms", "400 ms", "600 ms", "800 ms", "1 s"]
        );
    }

    #[test]
    fn a_wide_range_gets_ticks_at_powers_of_ten() {
        assert_eq!(
            labels(Unit::Seconds, &[0.004, 12.0]),
            ["10 ms", "100 ms", "1 s", "10 s"]
        );
        assert_eq!(
            labels(Unit::Number, &[100.0, 5000.0]),
            ["100", "300", "1,000", "3,000"]
        );
        assert_eq!(labels(Unit::Number, &[15.0, 700.0]), ["30", "100", "300"]);
    }

    #[test]
    fn long_times_get_ticks_in_minutes_hours_or_days() {
        assert_eq!(
            labels(Unit::Seconds, &[0.0, 80_000.0]),
            ["0", "5 h", "10 h", "15 h", "20 h", "25 h"]
        );
        assert_eq!(
            labels(Unit::Seconds, &[0.0, 1800.0]),
            ["0", "10 min", "20 min", "30 min"]
        );
        assert_eq!(
            labels(Unit::Seconds, &[90.0, 2e6]),
            ["100 s", "20 min", "200 min", "30 h", "10 d"]
        );
    }

    #[test]
    fn percentiles_and_names_are_labelled_as_far_as_they_fit() {
        assert_eq!(
            labels(Unit::Nines, &[0.0, 4.0]),
            ["p50", "p90", "p99", "p99.9", "p99.99"]
        );
        let numbered = |count: usize| Unit::Names((1..=count).map(|n| n.to_string()).collect());
        assert!(labels(numbered(0), &[]).is_empty());
        assert_eq!(labels(numbered(1), &[]), ["1"]);
        assert_eq!(labels(numbered(3), &[]), ["1", "2", "3"]);
        assert_eq!(
            labels(numbered(30), &[]),
            ["1", "6", "11", "16", "21", "26"]
        );
    }

    #[test]
    fn values_without_a_usable_range_get_an_axis_from_zero_to_one() {
        let cases: [&[f64]; 5] = [
            &[],
            &[0.0, 0.0],
            &[5e-324, 1e-300],
            &[f64::NAN],
            &[f64::NEG_INFINITY, f64::INFINITY],
        ];
        for values in cases {
            assert_eq!(labels(Unit::Number, values), ["0", "1"], "{values:?}");
        }
    }

    #[test]
    fn values_of_any_size_get_a_few_round_ticks_on_an_axis_that_holds_them() {
        for exponent in (-9..=22).chain([100, 240]) {
            for digits in [1.0, 1.2, 2.0, 2.999, 3.0, 5.9, 6.0, 7.0, 9.999] {
                let value = digits * 10f64.powi(exponent) * (1.0 + f64::EPSILON);
                for other in [
                    value,
                    0.0,
                    -value,
                    -value * 7.3,
                    value * 41.0,
                    value * 1e7,
                    1e-9,
                ] {
                    assert_sound_axis([value, other], Scaling::Linear);
                    assert_sound_axis([value, other], Scaling::LogarithmicIfWide);
                }
                assert_sound_axis([-value, -value], Scaling::Linear);
            }
        }
    }

    fn assert_sound_axis(values: [f64; 2], scaling: Scaling) {
        let axis = Axis::fitting(Unit::Number, values, scaling);
        let context = format!("{values:?} gave {:?}", axis.ticks);
        assert!((2..=8).contains(&axis.ticks.len()), "{context}");
        assert!(axis.ticks.is_sorted_by(|a, b| a < b), "{context}");
        for &tick in &axis.ticks {
            assert_eq!(format!("{tick:.1e}").parse(), Ok(tick), "{context}");
        }
        let Range { start, end } = (&axis).range();
        let slack = (end - start) * 1e-9;
        for value in values {
            assert!((start - slack..=end + slack).contains(&value), "{context}");
        }
    }
}
