//! The six large figures at the top of a case's section. A case is a set of runs that differ only
//! in their repeat, and each figure is the median of those runs.

use super::view::Tile;
use crate::analysis::{Case, Spread, show_number};
use crate::report::table::Tone;
use crate::report::{cost_model, text};
use crate::results::{RunRecord, Summary};

pub(super) fn of_case(case: &Case) -> Vec<Tile> {
    let first = case.first();
    let clock = cost_model::clock_and_fit_error(first);
    let clock_and_limit = format!("{clock}; {}", text::rate_limit([first]));
    let rate = |label, note: &str, figure: fn(&RunRecord) -> Option<f64>| {
        tile(label, case.spread(figure), show_number, "pods/s", note)
    };
    let latency = |label, figure: fn(&Summary) -> Option<f64>| {
        let spread = case.spread(|run| figure(&run.figures.measured.latency.samples));
        tile(label, spread, text::time, "", &clock)
    };

    let mut tiles = vec![
        pods_bound(case),
        rate("Throughput", &clock_and_limit, |run| {
            run.figures.measured.throughput.overall
        }),
        rate("While backlogged", &clock_and_limit, |run| {
            run.figures.measured.throughput.while_backlogged
        }),
        latency("Latency p50", |times| times.p50),
        latency("Latency p99", |times| times.p99),
    ];
    if first.figures.simulator.is_some() {
        let note = if first.provenance.jobs.is_some() {
            "own wall time, cores shared"
        } else {
            "own wall time"
        };
        tiles.push(rate("Simulator speed", note, |run| {
            Some(run.figures.simulator?.pods_per_second)
        }));
    } else {
        tiles.push(latency("Latency max", |times| times.max));
    }
    tiles
}

fn pods_bound(case: &Case) -> Tile {
    let spread = |count: fn(&RunRecord) -> u64| case.spread(|run| Some(count(run) as f64));
    let median = |count| spread(count).map_or(0.0, |spread| spread.median);
    let bound = spread(|run| run.figures.measured.pods.scheduled);
    let created = median(|run| run.figures.measured.pods.created);
    let never_bound = median(|run| run.figures.measured.latency.censored);
    let (note, tone) = if never_bound > 0.0 {
        (
            format!("{} never bound", show_number(never_bound)),
            Tone::Doubtful,
        )
    } else {
        ("none left".to_owned(), Tone::Plain)
    };
    let of_created = format!("of {}", show_number(created));
    Tile {
        tone,
        ..tile("Pods bound", bound, show_number, &of_created, &note)
    }
}

/// Returns a tile that shows the median. If the repeats differ visibly, the note also gives their
/// range. `unit` is used unless `show` writes a unit of its own, as it does for a time.
fn tile(
    label: &'static str,
    spread: Option<Spread>,
    show: fn(f64) -> String,
    unit: &str,
    note: &str,
) -> Tile {
    let mut note = note.to_owned();
    if let Some(spread) = spread {
        let least = show(spread.least);
        let most = show(spread.most);
        if least != most {
            note += &format!("; {least} to {most}");
        }
    }
    let median = text::or_no_value(spread.map(|spread| spread.median), show);
    let (value, unit) = median.split_once(' ').unwrap_or((&median, unit));
    Tile {
        label,
        value: value.to_owned(),
        unit: unit.to_owned(),
        note,
        tone: Tone::Plain,
    }
}
