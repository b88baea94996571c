//! The charts whose points are whole cases: a figure over the values of a swept param, and a figure
//! over past results.
//!
//! A case is a set of runs that differ only in their repeat. A figure is one number in a run's
//! results, and a swept param is one that `--sweep` gives several values.

use indexmap::{IndexMap, IndexSet};

use super::chart::Plot;
use super::marks::{ErrorBar, Mark, Series};
use super::unit::Unit;
use super::view::{Block, Chart, Section};
use crate::analysis::{Case, cases};
use crate::base::Result;
use crate::report::contents::Report;
use crate::report::text;
use crate::results::{Provenance, RunRecord};

const MAX_PAST_RESULTS: usize = 60;
/// A swept value at least this large is treated as a name, and not as a number.
const MAX_SWEPT_NUMBER: f64 = 1e15;

/// A figure that gets a chart.
struct Figure {
    title: &'static str,
    unit: Unit,
    /// Whether the figure depends on the clock and the rate limit, which the title must then name.
    depends_on_clock: bool,
    value: fn(&RunRecord) -> Option<f64>,
}

const THROUGHPUT: Figure = Figure {
    title: "Pods/s while backlogged",
    unit: Unit::Number,
    depends_on_clock: true,
    value: |run| run.figures.measured.throughput.while_backlogged,
};
const LATENCY_P99: Figure = Figure {
    title: "Latency p99",
    unit: Unit::Seconds,
    depends_on_clock: true,
    value: |run| run.figures.measured.latency.samples.p99,
};
const LATENCY_P50: Figure = Figure {
    title: "Latency p50",
    unit: Unit::Seconds,
    depends_on_clock: true,
    value: |run| run.figures.measured.latency.samples.p50,
};
const NODES_FILTERED: Figure = Figure {
    title: "Nodes filtered per attempt",
    unit: Unit::Number,
    depends_on_clock: false,
    value: |run| Some(run.figures.work.nodes_filtered? as f64 / run.figures.work.attempts? as f64),
};
const NEVER_BOUND: Figure = Figure {
    title: "Pods never bound",
    unit: Unit::Number,
    depends_on_clock: false,
    value: |run| Some(run.figures.measured.latency.censored as f64),
};
const SWEEP_FIGURES: [Figure; 5] = [
    THROUGHPUT,
    LATENCY_P99,
    LATENCY_P50,
    NODES_FILTERED,
    NEVER_BOUND,
];
const TREND_FIGURES: [Figure; 2] = [THROUGHPUT, LATENCY_P99];

/// The cases along one curve, each with its x.
type Curve<'a> = Vec<(f64, &'a Case<'a>)>;

/// What the cases of one sweep have in common.
#[derive(PartialEq, Eq, Hash)]
struct SweepKey<'a> {
    scenario: &'a str,
    target: &'static str,
    /// The first of the swept params.
    param: &'a str,
}

/// Returns a section for each swept scenario. The first swept param runs along the x axis, and each
/// combination of the other params and the variant gets a curve.
pub(super) fn sweeps<'a>(cases: &'a [Case<'a>]) -> Result<Vec<Section>> {
    let mut sweeps = IndexMap::<SweepKey, Vec<(&String, &Case)>>::new();
    for case in cases {
        let run = case.first();
        if let Some((param, value)) = run.sweep.first() {
            let key = SweepKey {
                scenario: &run.name,
                target: run.target.name(),
                param,
            };
            sweeps.entry(key).or_default().push((value, case));
        }
    }
    sweeps
        .iter()
        .map(|(key, cases)| sweep_section(key, cases))
        .collect()
}

/// Draws one sweep. Each case comes with its value of the first swept param.
fn sweep_section<'a>(key: &SweepKey, cases: &[(&String, &'a Case<'a>)]) -> Result<Section> {
    let (x_unit, curves) = sweep_curves(cases);
    let conditions = text::conditions(cases.iter().map(|(_, case)| case.first()));
    let mut blocks = Vec::new();
    for figure in SWEEP_FIGURES {
        let mut title = figure.title.to_owned();
        if figure.depends_on_clock {
            title += &format!(" ({conditions})");
        }
        for curves in curves.chunks(Chart::MAX_SERIES) {
            let series: Vec<Series> = curves
                .iter()
                .map(|(name, curve)| medians(name, curve, &figure))
                .collect();
            let mut points = series.iter().flat_map(|series| &series.points);
            if !points.any(|&(_, y)| y > 0.0) {
                continue;
            }
            let plot = Plot {
                title: title.clone(),
                x_unit: x_unit.clone(),
                x_title: key.param.to_owned(),
                y_unit: figure.unit.clone(),
                series,
                bands: Vec::new(),
            };
            blocks.push(plot.draw()?);
        }
    }
    let has_repeats = cases.iter().any(|(_, case)| case.runs.len() > 1);
    let note = if has_repeats {
        "Latency is of bound pods. A point is the median of its repeats, with a bar from the least \
         to the most."
    } else {
        "Latency is of bound pods."
    };
    Ok(Section {
        note: note.to_owned(),
        ..Section::new(format!("{}, by {}", key.scenario, key.param), blocks)
    })
}

/// Sorts the cases of a sweep into named curves, and returns those with the unit of their x. If all
/// the swept values are numbers, each is its own x. Otherwise they are spaced evenly, in the order
/// in which they were first met.
fn sweep_curves<'a>(cases: &[(&String, &'a Case<'a>)]) -> (Unit, Vec<(String, Curve<'a>)>) {
    let values: IndexSet<&String> = cases.iter().map(|(value, _)| *value).collect();
    let numbers: Option<Vec<f64>> = values.iter().map(|value| as_number(value)).collect();
    let mut curves = IndexMap::<String, Curve>::new();
    for &(value, case) in cases {
        let index = values.get_index_of(value).unwrap_or(0);
        let x = match &numbers {
            Some(numbers) => numbers[index],
            None => index as f64,
        };
        let curve = curves.entry(curve_name(case.first())).or_default();
        curve.push((x, case));
    }
    for curve in curves.values_mut() {
        curve.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    }
    let x_unit = if numbers.is_some() {
        Unit::Number
    } else {
        Unit::Names(values.into_iter().cloned().collect())
    };
    (x_unit, curves.into_iter().collect())
}

fn as_number(swept_value: &str) -> Option<f64> {
    let number: f64 = swept_value.parse().ok()?;
    (number.abs() < MAX_SWEPT_NUMBER).then_some(number)
}

/// Names a curve by the run's variant and its swept params after the first, or else by its
/// scenario.
fn curve_name(run: &RunRecord) -> String {
    let mut parts = Vec::new();
    if let Some(variant) = &run.variant {
        parts.push(variant.name.clone());
    }
    for (param, value) in run.sweep.iter().skip(1) {
        parts.push(format!("{param}={value}"));
    }
    if parts.is_empty() {
        run.name.clone()
    } else {
        parts.join(" ")
    }
}

/// Returns the median of `figure` in each case of a curve, with an error bar where the repeats
/// differ. A case without a completed run leaves a gap.
fn medians(name: &str, curve: &Curve, figure: &Figure) -> Series {
    let mut series = Series::new(name, Mark::Dots, []);
    for &(x, case) in curve {
        if !case.completed().is_empty()
            && let Some(spread) = case.spread(figure.value)
        {
            series.points.push((x, spread.median));
            if spread.least < spread.most {
                series.error_bars.push(ErrorBar {
                    x,
                    low: spread.least,
                    high: spread.most,
                });
            }
        } else {
            series.points.push((x, f64::NAN));
        }
    }
    series
}

/// The cases of earlier results, by their label and the name of their target.
pub(super) struct History<'a>(IndexMap<(String, &'static str), Vec<Case<'a>>>);

impl<'a> History<'a> {
    pub fn of(report: &Report<'a>) -> Self {
        let mut past = IndexMap::<_, Vec<Case>>::new();
        for results in report.history {
            for case in cases(&results.runs) {
                past.entry(Self::key(&case)).or_default().push(case);
            }
        }
        Self(past)
    }

    fn key(case: &Case) -> (String, &'static str) {
        (case.label(), case.first().target.name())
    }

    /// Returns the charts of `case` and its earlier results over time, or none if it has no earlier
    /// results.
    pub fn trend(&self, case: &Case) -> Result<Vec<Block>> {
        let mut cases = vec![case];
        if let Some(past) = self.0.get(&Self::key(case)) {
            cases.extend(past);
        }
        cases.sort_by_key(|case| &case.first().provenance.started_at);
        // The history may hold this very case, and the `report` command makes copies of others.
        cases.dedup_by_key(|case| &case.first().provenance.started_at);
        if cases.len() < 2 {
            return Ok(Vec::new());
        }
        cases.drain(..cases.len().saturating_sub(MAX_PAST_RESULTS));

        let mut dates = Vec::new();
        let mut curve = Curve::new();
        for (index, &case) in cases.iter().enumerate() {
            dates.push(text::date_and_minute(&case.first().provenance.started_at));
            curve.push((index as f64, case));
        }
        let conditions = text::conditions(cases.iter().map(|case| case.first()));
        let note = what_changed(&cases);
        let mut blocks = Vec::new();
        for figure in TREND_FIGURES {
            let plot = Plot {
                title: format!("Trend: {} ({conditions})", figure.title),
                x_unit: Unit::Names(dates.clone()),
                x_title: "started (UTC)".to_owned(),
                y_unit: figure.unit.clone(),
                series: vec![medians(figure.title, &curve, &figure)],
                bands: Vec::new(),
            };
            blocks.push(plot.draw()?.with_note(&note));
        }
        Ok(blocks)
    }
}

/// Names the inputs that differ between `cases`, since they may explain a jump in the trend.
fn what_changed(cases: &[&Case]) -> String {
    let mut changed = Vec::new();
    let mut check = |input: &'static str, differs: fn(&Provenance, &Provenance) -> bool| {
        let mut pairs = cases.windows(2);
        if pairs.any(|pair| differs(&pair[0].first().provenance, &pair[1].first().provenance)) {
            changed.push(input);
        }
    };
    check("workload", |a, b| a.workload_hash != b.workload_hash);
    check("scheduler config", |a, b| a.config_hash != b.config_hash);
    check("scheduler version", |a, b| {
        a.scheduler_and_version() != b.scheduler_and_version()
    });
    check("cost model", |a, b| a.cost_model != b.cost_model);
    check("host", |a, b| a.host != b.host);
    if changed.is_empty() {
        String::new()
    } else {
        format!("Changed along the way: {}.", changed.join(", "))
    }
}
