//! Curves whose points are whole cases, which sweeps and trends share. A case is a set of runs that
//! differ only in their repeat, and a figure is one number in a run's results.

use super::chart::Marker;
use super::marks::{Cross, ErrorBar, Mark, Series};
use super::unit::Unit;
use crate::analysis::{Case, failed_gates};
use crate::report::text;
use crate::results::RunRecord;

/// A figure that gets a chart.
pub(super) struct Figure {
    pub title: &'static str,
    pub unit: Unit,
    /// Whether the figure depends on the run's clock and its rate limit.
    depends_on_clock: bool,
    value: fn(&RunRecord) -> Option<f64>,
}

impl Figure {
    pub fn title_with(&self, conditions: &str) -> String {
        if self.depends_on_clock {
            format!("{} ({conditions})", self.title)
        } else {
            self.title.to_owned()
        }
    }
}

pub(super) const THROUGHPUT: Figure = Figure {
    title: "Pods/s while backlogged",
    unit: Unit::Number,
    depends_on_clock: true,
    value: |run| run.figures.measured.throughput.while_backlogged,
};
pub(super) const LATENCY_P99: Figure = Figure {
    title: "Latency p99",
    unit: Unit::Seconds,
    depends_on_clock: true,
    value: |run| run.figures.measured.latency.samples.p99,
};
pub(super) const LATENCY_P50: Figure = Figure {
    title: "Latency p50",
    unit: Unit::Seconds,
    depends_on_clock: true,
    value: |run| run.figures.measured.latency.samples.p50,
};
pub(super) const NODES_FILTERED: Figure = Figure {
    title: "Nodes filtered per attempt",
    unit: Unit::Number,
    depends_on_clock: false,
    value: |run| Some(run.figures.work.nodes_filtered? as f64 / run.figures.work.attempts? as f64),
};
pub(super) const NEVER_BOUND: Figure = Figure {
    title: "Pods never bound",
    unit: Unit::Number,
    depends_on_clock: false,
    value: |run| Some(run.figures.measured.latency.censored as f64),
};
pub(super) const DECISION_MEAN: Figure = Figure {
    title: "Decision time, mean (own wall time)",
    unit: Unit::Seconds,
    depends_on_clock: false,
    value: |run| run.decisions.as_ref()?.wall_time.mean,
};
pub(super) const DECISION_P99: Figure = Figure {
    title: "Decision time p99 (own wall time)",
    unit: Unit::Seconds,
    depends_on_clock: false,
    value: |run| run.decisions.as_ref()?.wall_time.p99,
};

/// The cases along one curve, each with its x.
pub(super) type Curve<'a> = Vec<(f64, &'a Case<'a>)>;

pub(super) const CROSSES: &str = "A cross is a run that failed a gate, had a repeat that did not \
                                  finish, or left clearly more of its pods unbound than the best \
                                  run did. Its figures may look better than they are, so it is not \
                                  on the line.";

/// A scenario may be meant to leave pods unbound. A case has failed only if its share of them is
/// this much above the lowest on its curve.
const MORE_UNBOUND: f64 = 0.01;

fn unbound_share(case: &Case) -> f64 {
    let shares = case.spread(|run| {
        let measured = &run.figures.measured;
        Some(measured.latency.censored as f64 / measured.pods.created.max(1) as f64)
    });
    shares.map_or(0.0, |shares| shares.median)
}

/// Returns why the figures of a case that has completed runs must not be read as those of a success.
fn failure_of(case: &Case, lowest_unbound_share: f64) -> Option<String> {
    let unbound = unbound_share(case);
    if case
        .runs
        .iter()
        .any(|run| failed_gates(run).next().is_some())
    {
        Some("gate failed".to_owned())
    } else if case.completed().len() < case.runs.len() {
        Some("a repeat did not finish".to_owned())
    } else if unbound > lowest_unbound_share + MORE_UNBOUND {
        Some(text::share(unbound) + " of the pods never bound")
    } else {
        None
    }
}

/// Returns the median of `figure` in each case of a curve, with an error bar where the repeats
/// differ. A case that failed leaves a gap in the line.
pub(super) fn medians(name: &str, curve: &Curve, figure: &Figure) -> Series {
    let mut series = Series::new(name, Mark::Dots, []);
    let finished = curve
        .iter()
        .filter(|(_, case)| !case.completed().is_empty());
    let lowest_unbound_share = finished
        .map(|(_, case)| unbound_share(case))
        .fold(1.0, f64::min);
    for &(x, case) in curve {
        let spread = case.spread(figure.value);
        let Some(spread) = spread.filter(|_| !case.completed().is_empty()) else {
            series.points.push((x, f64::NAN));
            continue;
        };
        let point = (x, spread.median);
        if let Some(reason) = failure_of(case, lowest_unbound_share) {
            series.crosses.push(Cross { point, reason });
            series.points.push((x, f64::NAN));
            continue;
        }
        series.points.push(point);
        if spread.least < spread.most {
            series.error_bars.push(ErrorBar {
                x,
                low: spread.least,
                high: spread.most,
            });
        }
    }
    series
}

/// Returns a marker for each case of which no run finished.
pub(super) fn unfinished(curve: &Curve) -> impl Iterator<Item = Marker> {
    let cases = curve.iter().filter(|(_, case)| case.completed().is_empty());
    cases.map(|(x, case)| Marker {
        x: *x,
        label: format!("{} did not finish", case.title()),
    })
}
