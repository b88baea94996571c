//! Turns series of points into a chart: it picks the axes, draws the marks (lines, dots, areas and
//! columns), and lists the values to show on hovering.
//!
//! Only the marks are SVG. The labels are the page's own text, so that they follow its theme and
//! keep their size on a phone.

use std::ops::Range;

use super::axis::{Axis, Scaling, WIDE_RANGE};
use super::marks::{self, Mark, Point, Series};
use super::unit::Unit;
use super::view::{Block, Body, Chart};
use crate::base::{Error, Result};
use crate::report::text;

/// The description of a chart, which [`Plot::draw`] turns into a block of the page.
#[derive(Default)]
pub(super) struct Plot {
    pub title: String,
    pub x_unit: Unit,
    pub x_title: String,
    pub y_unit: Unit,
    /// The scale of the vertical axis, unless it is to be chosen by the data.
    pub y_scaling: Option<Scaling>,
    pub series: Vec<Series>,
    /// The ranges of x to shade.
    pub bands: Vec<Range<f64>>,
    /// The ranges of x in which calls to an extender failed.
    pub failing: Vec<Range<f64>>,
    pub markers: Vec<Marker>,
}

/// A dashed vertical line, whose label shows on hovering.
pub(super) struct Marker {
    pub x: f64,
    pub label: String,
}

impl Plot {
    pub fn draw(mut self) -> Result<Block> {
        let has_several_series = self.series.len() > 1;
        self.series
            .retain(|series| series.finite_points().next().is_some());
        let x_axis = self.x_axis();
        let y_axis = self.y_axis();
        let svg = marks::svg(&self.series, &x_axis, &y_axis)
            .map_err(|error| Error::run(format!("cannot draw {}: {error}", self.title)))?;
        let scales = match (x_axis.is_logarithmic(), y_axis.is_logarithmic()) {
            (true, true) => " (both axes logarithmic)",
            (true, false) => " (logarithmic)",
            (false, true) => " (vertical axis logarithmic)",
            (false, false) => "",
        };
        let start_and_width = |range: &Range<f64>| {
            let start = x_axis.percent(range.start);
            let width = x_axis.percent(range.end) - start;
            (start, (width * 10.0).round() / 10.0)
        };
        let mut crosses = Vec::new();
        for (index, series) in self.series.iter().enumerate() {
            for (x, y) in series.crosses.iter().map(|cross| cross.point) {
                crosses.push((index, x_axis.percent(x), y_axis.percent(y)));
            }
        }
        let chart = Chart {
            svg,
            x_ticks: x_axis.ticks(),
            y_ticks: y_axis.ticks(),
            x_title: format!("{}{scales}", self.x_title),
            bands: self.bands.iter().map(start_and_width).collect(),
            failing: self.failing.iter().map(start_and_width).collect(),
            markers: self
                .markers
                .iter()
                .map(|marker| x_axis.percent(marker.x))
                .collect(),
            crosses,
            legend: self
                .series
                .iter()
                .map(|series| series.name.clone())
                .collect(),
            shows_legend: has_several_series,
            hover: self.hover_lines(&x_axis),
        };
        Ok(Block::new(self.title, Body::Chart(Box::new(chart))))
    }

    fn points(&self) -> impl Iterator<Item = Point> + Clone {
        self.series.iter().flat_map(Series::finite_points)
    }

    /// Yields the x of each point and each marker. A chart without points has none.
    fn xs(&self) -> impl Iterator<Item = f64> + Clone {
        let markers = self.markers.iter().filter(|_| !self.series.is_empty());
        self.points()
            .map(|(x, _)| x)
            .chain(markers.map(|marker| marker.x))
    }

    fn has_any_mark(&self, marks: &[Mark]) -> bool {
        self.series
            .iter()
            .any(|series| marks.contains(&series.mark))
    }

    fn x_axis(&self) -> Axis {
        let xs = self.xs();
        let scaling = if self.has_any_mark(&[Mark::Dots, Mark::RatioColumns]) {
            Scaling::LogarithmicIfWide
        } else {
            Scaling::Linear
        };
        let axis = Axis::fitting(self.x_unit.clone(), xs.clone(), scaling);
        axis.ending_at(xs.fold(0.0, f64::max))
    }

    /// Returns the vertical axis. A linear scale shows proportions, so it is used unless it would
    /// press most of some line flat against the bottom. Filled marks always get one, since they
    /// rise from zero.
    fn y_axis(&self) -> Axis {
        let mut ys: Vec<f64> = self.points().map(|(_, y)| y).collect();
        if self.y_scaling == Some(Scaling::Close) {
            // One failed run's cross would stretch the axis, and hide the drift of the others.
            let on_lines = self.series.iter().flat_map(|series| &series.points);
            let on_lines: Vec<f64> = on_lines
                .map(|(_, y)| *y)
                .filter(|y| y.is_finite())
                .collect();
            if !on_lines.is_empty() {
                ys = on_lines;
            }
        }
        for bar in self.series.iter().flat_map(|series| &series.error_bars) {
            ys.extend([bar.low, bar.high].into_iter().filter(|y| y.is_finite()));
        }
        let top = ys.iter().copied().fold(0.0, f64::max);
        let would_be_flat = |series: &Series| {
            let points = series.finite_points();
            let near_bottom = points.clone().filter(|(_, y)| y * WIDE_RANGE < top);
            near_bottom.count() * 2 > points.count()
        };
        let is_filled = self.has_any_mark(&[Mark::Area, Mark::Columns, Mark::RatioColumns]);
        let scaling = if !is_filled && self.series.iter().any(would_be_flat) {
            Scaling::LogarithmicIfWide
        } else {
            Scaling::Linear
        };
        Axis::fitting(self.y_unit.clone(), ys, self.y_scaling.unwrap_or(scaling))
    }

    /// Returns the text of [`Chart::hover`].
    fn hover_lines(&self, x_axis: &Axis) -> String {
        let mut xs: Vec<f64> = self.xs().collect();
        xs.sort_by(f64::total_cmp);
        xs.dedup();
        let mut lines = Vec::new();
        for x in xs {
            let mut label = self.x_unit.show(x);
            for marker in self.markers.iter().filter(|marker| marker.x == x) {
                label += &format!("; {}", text::one_line(&marker.label));
            }
            if self.failing.iter().any(|range| range.contains(&x)) {
                label += "; calls to an extender failed";
            }
            let mut fields = vec![x_axis.percent(x).to_string(), label];
            for series in &self.series {
                let point = series.finite_points().find(|&(other, _)| other == x);
                let mut value = text::or_no_value(point.map(|(_, y)| y), |y| self.y_unit.show(y));
                if let Some(cross) = series
                    .crosses
                    .iter()
                    .find(|cross| Some(cross.point) == point)
                {
                    value += &format!(" ({})", cross.reason);
                }
                fields.push(value);
            }
            lines.push(fields.join("\t"));
        }
        lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::html::marks::ErrorBar;

    const AWKWARD: [f64; 11] = [
        0.0,
        1.0,
        -1.0,
        5e-324,
        1e-16,
        1e-9,
        1e200,
        f64::MAX,
        f64::MIN,
        f64::INFINITY,
        f64::NAN,
    ];

    /// Draws `points`, and checks that every tick and band lies on the chart.
    fn assert_drawable(mark: Mark, points: &[Point]) {
        let mut series = Series::new("series", mark, points.iter().copied());
        let mut bands = Vec::new();
        for &(x, y) in points {
            series.error_bars.push(ErrorBar {
                x,
                low: y,
                high: y * 2.0,
            });
            bands.push(x..y);
        }
        let plot = Plot {
            title: "title".to_owned(),
            x_unit: Unit::Seconds,
            x_title: "x".to_owned(),
            y_unit: Unit::Number,
            series: vec![series],
            bands,
            ..Plot::default()
        };
        let Body::Chart(chart) = plot.draw().unwrap().body else {
            panic!("a plot must give a chart");
        };
        let ticks = chart.x_ticks.iter().chain(&chart.y_ticks);
        let band_starts = chart.bands.iter().map(|(start, _)| *start);
        for percent in ticks.map(|tick| tick.percent).chain(band_starts) {
            assert!((0.0..=100.0).contains(&percent), "{points:?}");
        }
        assert!(chart.y_ticks.len() >= 2, "{points:?}");
    }

    #[test]
    fn empty_constant_tiny_huge_and_non_finite_data_can_be_drawn() {
        for mark in [
            Mark::Line,
            Mark::Area,
            Mark::Dots,
            Mark::Columns,
            Mark::RatioColumns,
        ] {
            assert_drawable(mark, &[]);
            for a in AWKWARD {
                for b in AWKWARD {
                    assert_drawable(mark, &[(a, b)]);
                    assert_drawable(mark, &[(a, a), (a, a), (b, b)]);
                }
            }
        }
    }
}
