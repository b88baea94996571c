//! The charts of a figure over the values of a swept param, which is one that `--sweep` gives
//! several values. A case is a set of runs that differ only in their repeat.

use indexmap::{IndexMap, IndexSet};

use super::chart::Plot;
use super::figure_curves::{
    self as figures, CROSSES, Curve, DECISION_MEAN, DECISION_P99, Figure, LATENCY_P50, LATENCY_P99,
    NEVER_BOUND, NODES_FILTERED, THROUGHPUT,
};
use super::marks::Series;
use super::unit::Unit;
use super::view::{Chart, Section};
use crate::analysis::Case;
use crate::base::Result;
use crate::report::text;
use crate::results::RunRecord;

/// A swept value at least this large is treated as a name, and not as a number.
const MAX_SWEPT_NUMBER: f64 = 1e15;

const OF_SWEEP: &[Figure] = &[
    THROUGHPUT,
    LATENCY_P99,
    LATENCY_P50,
    NODES_FILTERED,
    NEVER_BOUND,
];
const OF_BENCHMARKS: &[Figure] = &[DECISION_MEAN, DECISION_P99, THROUGHPUT, LATENCY_P99];

/// What the cases of one sweep have in common.
#[derive(PartialEq, Eq, Hash)]
struct SweepKey<'a> {
    /// This is `None` for the benchmarks of a `BenchReport`, which share their charts.
    scenario: Option<&'a str>,
    target: &'static str,
    /// The first of the swept params.
    param: &'a str,
}

/// Returns a section for each swept scenario. The first swept param runs along the x axis, and each
/// combination of the other params and the variant gets a curve.
pub(super) fn sections<'a>(cases: &'a [Case<'a>]) -> Result<Vec<Section>> {
    let mut sweeps = IndexMap::<SweepKey, Vec<(&String, &Case)>>::new();
    for case in cases {
        let run = case.first();
        if let Some((param, value)) = run.sweep.first() {
            let key = SweepKey {
                scenario: run.decisions.is_none().then_some(&run.name),
                target: run.target.name(),
                param,
            };
            sweeps.entry(key).or_default().push((value, case));
        }
    }
    sweeps.retain(|key, cases| key.scenario.is_some() || cases.len() > 1);
    sweeps
        .iter()
        .map(|(key, cases)| section(key, cases))
        .collect()
}

/// Draws one sweep. Each case comes with its value of the first swept param.
fn section<'a>(key: &SweepKey, cases: &[(&String, &'a Case<'a>)]) -> Result<Section> {
    let (x_unit, curves) = curves(cases);
    let conditions = text::conditions(cases.iter().map(|(_, case)| case.first()));
    let (title, shown_figures) = match key.scenario {
        Some(scenario) => (format!("{scenario}, by {}", key.param), OF_SWEEP),
        None => ("By cluster size".to_owned(), OF_BENCHMARKS),
    };
    let charts_per_figure = curves.len().div_ceil(Chart::MAX_SERIES);
    let mut has_crosses = false;
    let mut blocks = Vec::new();
    for figure in shown_figures {
        for curves in curves.chunks(curves.len().div_ceil(charts_per_figure)) {
            let series: Vec<Series> = curves
                .iter()
                .map(|(name, curve)| figures::medians(name, curve, figure))
                .collect();
            let has_values = series
                .iter()
                .flat_map(Series::finite_points)
                .any(|(_, y)| y > 0.0);
            if !has_values {
                continue;
            }
            has_crosses |= series.iter().any(|series| !series.crosses.is_empty());
            let markers = curves
                .iter()
                .flat_map(|(_, curve)| figures::unfinished(curve));
            let plot = Plot {
                title: figure.title_with(&conditions),
                x_unit: x_unit.clone(),
                x_title: key.param.to_owned(),
                y_unit: figure.unit.clone(),
                series,
                markers: markers.collect(),
                ..Plot::default()
            };
            blocks.push(plot.draw()?);
        }
    }
    let mut sentences = vec!["Latency is of bound pods."];
    if cases.iter().any(|(_, case)| case.runs.len() > 1) {
        sentences
            .push("A point is the median of its repeats, with a bar from the least to the most.");
    }
    if has_crosses {
        sentences.push(CROSSES);
    }
    if cases.iter().any(|(_, case)| case.completed().is_empty()) {
        sentences.push("A dashed line marks a run that did not finish.");
    }
    Ok(Section {
        note: sentences.join(" "),
        ..Section::new(title, blocks)
    })
}

/// Sorts the cases of a sweep into named curves, and returns those with the unit of their x. If all
/// the swept values are numbers, each is its own x. Otherwise they are spaced evenly, in the order
/// in which they were first met.
fn curves<'a>(cases: &[(&String, &'a Case<'a>)]) -> (Unit, Vec<(String, Curve<'a>)>) {
    let values: IndexSet<&String> = cases.iter().map(|(value, _)| *value).collect();
    let numbers: Option<Vec<f64>> = values.iter().map(|value| as_number(value)).collect();
    let mut curves = IndexMap::<String, Curve>::new();
    for &(value, case) in cases {
        let index = values.get_index_of(value).unwrap_or(0);
        let x = match &numbers {
            Some(numbers) => numbers[index],
            None => index as f64,
        };
        let curve = curves.entry(curve_name(case)).or_default();
        curve.push((x, case));
    }
    for curve in curves.values_mut() {
        curve.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    }
    let names = values.into_iter().cloned();
    let x_unit = match numbers {
        Some(numbers) => Unit::Values(numbers.into_iter().zip(names).collect()),
        None => Unit::Names(names.collect()),
    };
    (x_unit, curves.into_iter().collect())
}

fn as_number(swept_value: &str) -> Option<f64> {
    let number: f64 = swept_value.parse().ok()?;
    (number.abs() < MAX_SWEPT_NUMBER).then_some(number)
}

/// Names a curve by what sets its cases apart other than the first swept param, or else by their
/// scenario.
fn curve_name(case: &Case) -> String {
    let RunRecord {
        name,
        variant,
        sweep,
        ..
    } = case.first();
    let mut parts = Vec::new();
    if let Some(variant) = variant {
        parts.push(variant.name.clone());
    }
    for (param, value) in sweep.iter().skip(1) {
        parts.push(format!("{param}={value}"));
    }
    parts.extend(case.distinctions.iter().cloned());
    if parts.is_empty() {
        name.clone()
    } else {
        parts.join(" ")
    }
}
