//! The charts of a figure over past results. A case is a set of runs that differ only in their
//! repeat.

use indexmap::IndexMap;

use super::axis::Scaling;
use super::chart::{Marker, Plot};
use super::figure_curves::{
    self as figures, CROSSES, Curve, DECISION_MEAN, Figure, LATENCY_P99, THROUGHPUT,
};
use super::marks::Series;
use super::unit::Unit;
use super::view::Block;
use crate::analysis::{Case, cases};
use crate::base::Result;
use crate::report::contents::Report;
use crate::report::text;
use crate::results::RunRecord;

const MAX_PAST_RESULTS: usize = 60;
/// The note under a chart's title lists this many changes. Hovering shows the others.
const MAX_LISTED_CHANGES: usize = 6;

const OF_RUNS: &[Figure] = &[THROUGHPUT, LATENCY_P99];
const OF_BENCHMARKS: &[Figure] = &[DECISION_MEAN];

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

    /// Returns `case` and its other results, oldest first.
    fn results_of<'c>(&'c self, case: &'c Case<'c>) -> Vec<&'c Case<'c>> {
        let params = |case: &Case<'c>| &case.first().provenance.params;
        let mut cases = vec![case];
        for past in self.0.get(&Self::key(case)).into_iter().flatten() {
            // Cases that share a label must not share their past.
            if case.distinctions.is_empty() || params(past) == params(case) {
                cases.push(past);
            }
        }
        cases.sort_by_key(|case| &case.first().provenance.started_at);
        // The history may hold this very case, and the `report` command makes copies of others.
        cases.dedup_by_key(|case| &case.first().provenance.started_at);
        cases.drain(..cases.len().saturating_sub(MAX_PAST_RESULTS));
        cases
    }

    /// Returns the charts of `case` and its earlier results over time, or none if it has no earlier
    /// results.
    pub fn trend(&self, case: &Case) -> Result<Vec<Block>> {
        let cases = self.results_of(case);
        if cases.len() < 2 {
            return Ok(Vec::new());
        }
        let started = |case: &Case| text::date_and_second(&case.first().provenance.started_at);
        let times: Vec<String> = cases.iter().map(|case| started(case)).collect();
        let x_title = format!(
            "results, from {} to {} UTC",
            times[0],
            times[times.len() - 1]
        );
        let curve: Curve = (0..).map(f64::from).zip(cases.iter().copied()).collect();
        let conditions = text::conditions(cases.iter().map(|case| case.first()));
        let shown_figures = match case.first().decisions {
            Some(_) => OF_BENCHMARKS,
            None => OF_RUNS,
        };
        let mut blocks = Vec::new();
        for figure in shown_figures {
            let series = figures::medians(figure.title, &curve, figure);
            let mut markers = changes(&curve);
            markers.extend(figures::unfinished(&curve));
            let note = note(&series, &markers);
            let plot = Plot {
                title: format!("Trend: {}", figure.title_with(&conditions)),
                x_unit: Unit::Numbered(times.clone()),
                x_title: x_title.clone(),
                y_unit: figure.unit.clone(),
                y_scaling: Some(Scaling::Close),
                series: vec![series],
                markers,
                ..Plot::default()
            };
            blocks.push(plot.draw()?.with_note(note));
        }
        blocks.retain(|block| !block.is_empty());
        Ok(blocks)
    }
}

fn note(series: &Series, markers: &[Marker]) -> String {
    let number = |x: f64| x as usize + 1;
    let mut sentences = Vec::new();
    let mut points = series.points.iter().filter(|(_, y)| y.is_finite());
    if let (Some(&(from, first)), Some(&(to, last))) = (points.next(), points.next_back())
        && first > 0.0
    {
        let change = text::change(last / first - 1.0);
        let [from, to] = [from, to].map(number);
        sentences.push(format!("From #{from} to #{to}: {change}."));
    }
    sentences.push("The vertical axis need not start at zero.".to_owned());
    for Marker { x, label } in markers.iter().take(MAX_LISTED_CHANGES) {
        sentences.push(format!("At #{}: {label}.", number(*x)));
    }
    if markers.len() > MAX_LISTED_CHANGES {
        sentences.push("Hover over the other dashed lines for what they mark.".to_owned());
    }
    if !series.crosses.is_empty() {
        sentences.push(CROSSES.to_owned());
    }
    sentences.join(" ")
}

/// Marks each result whose inputs differ from those before it, since they may explain a jump.
fn changes(curve: &Curve) -> Vec<Marker> {
    let mut markers = Vec::new();
    for ((_, before), &(x, after)) in curve.iter().zip(&curve[1..]) {
        let changes = changed_inputs(before.first(), after.first());
        if !changes.is_empty() {
            let label = changes.join(", ");
            markers.push(Marker { x, label });
        }
    }
    markers
}

fn changed_inputs(before: &RunRecord, after: &RunRecord) -> Vec<String> {
    let inputs = before.provenance.differences_from(&after.provenance);
    let mut changes: Vec<String> = inputs
        .iter()
        .map(|input| format!("another {input}"))
        .collect();
    for (name, new) in &after.provenance.params {
        if let Some(old) = before.provenance.params.get(name).filter(|old| *old != new) {
            changes.push(format!("{name} from {old} to {new}"));
        }
    }
    if before.seed != after.seed {
        changes.push("another seed".to_owned());
    }
    changes
}
