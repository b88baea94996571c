//! The large figures at the top of a case's section. A case is a set of runs that differ only
//! in their repeat, and each figure is the median of those runs.

use super::view::Tile;
use crate::analysis::{Case, Spread, show_number};
use crate::report::table::Tone;
use crate::report::{cost_model, text};
use crate::results::{DecisionRecord, JobFigures, RunRecord, Summary};

pub(super) fn of_case(case: &Case) -> Vec<Tile> {
    let first = case.first();
    let clock = text::clock(first.clock);
    // The fit error is that of throughput, so it says nothing of the times.
    let clock_and_limit = format!(
        "{}; {}",
        cost_model::clock_and_fit_error(first),
        text::rate_limit([first])
    );
    let rate = |label, note: &str, figure: fn(&RunRecord) -> Option<f64>| {
        tile(label, case.spread(figure), show_number, "pods/s", note)
    };
    let latency = |label, figure: fn(&Summary) -> Option<f64>| {
        let spread = case.spread(|run| figure(&run.figures.measured.latency.samples));
        tile(label, spread, text::time, "", clock)
    };

    let mut tiles = of_decisions(case);
    tiles.extend(of_jobs(case, clock));
    tiles.extend([
        pods_bound(case),
        rate("Throughput", &clock_and_limit, |run| {
            run.figures.measured.throughput.overall
        }),
        rate("While backlogged", &clock_and_limit, |run| {
            run.figures.measured.throughput.while_backlogged
        }),
        latency("Latency p50", |times| times.p50),
        latency("Latency p99", |times| times.p99),
    ]);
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

/// Returns a row of tiles about single decisions, if the case is a benchmark's.
fn of_decisions(case: &Case) -> Vec<Tile> {
    const CLOCK: &str = "own wall time";
    if case.first().decisions.is_none() {
        return Vec::new();
    }
    let spread = |figure: fn(&DecisionRecord) -> Option<f64>| {
        case.spread(|run| figure(run.decisions.as_ref()?))
    };
    let time = |label, figure| tile(label, spread(figure), text::time, "", CLOCK);
    let share = spread(DecisionRecord::share_of_plugins);
    let share_note = if share.is_some() {
        "of all decisions' time"
    } else {
        "no plugin of yours"
    };
    vec![
        time("Decision p50", |decisions| decisions.wall_time.p50),
        time("Decision p90", |decisions| decisions.wall_time.p90),
        time("Decision p99", |decisions| decisions.wall_time.p99),
        time("Decision p99.9", |decisions| decisions.wall_time.p999),
        time("Decision mean", |decisions| decisions.wall_time.mean),
        tile("Plugins' share", share, text::share, "", share_note),
    ]
}

/// Returns a row of tiles about the case's jobs, if it has any.
fn of_jobs(case: &Case, clock: &str) -> Vec<Tile> {
    if case.first().jobs.is_none() {
        return Vec::new();
    }
    let spread =
        |figure: fn(&JobFigures) -> Option<f64>| case.spread(|run| figure(&run.jobs.as_ref()?.all));
    let created = spread(|jobs| Some(jobs.created as f64));
    let of_created = format!("of {}", show_number(created.map_or(0.0, |all| all.median)));
    let count = |label, figure, note| tile(label, spread(figure), show_number, &of_created, note);
    let wait_note = format!("of those started, {clock}");
    let wait = |label, figure| tile(label, spread(figure), text::time, "", &wait_note);
    let has_deadlock =
        spread(|jobs| Some(jobs.deadlocked as f64)).is_some_and(|all| all.most > 0.0);
    vec![
        count(
            "Jobs started",
            |jobs| Some(jobs.started as f64),
            "had every pod bound",
        ),
        count(
            "Jobs completed",
            |jobs| Some(jobs.completed as f64),
            "ran to their end",
        ),
        Tile {
            tone: if has_deadlock {
                Tone::Doubtful
            } else {
                Tone::Plain
            },
            ..count(
                "Deadlocked",
                |jobs| Some(jobs.deadlocked as f64),
                "hold nodes, cannot start",
            )
        },
        tile(
            "Job starts",
            spread(|jobs| jobs.per_second),
            show_number,
            "jobs/s",
            clock,
        ),
        wait("Job wait p50", |jobs| jobs.wait.samples.p50),
        wait("Job wait p99", |jobs| jobs.wait.samples.p99),
    ]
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
