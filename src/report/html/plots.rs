//! Chooses the data for the charts of a run, and for the charts that overlay the baseline and the
//! candidate of a comparison. `chart` draws them.

use std::ops::Range;

use indexmap::IndexSet;

use super::chart::Plot;
use super::detail::Detail;
use super::marks::{Mark, Series};
use super::unit::{MEDIAN_IN_NINES, Unit};
use super::view::{Block, Chart};
use crate::analysis::{CaseComparison, Latencies, coarsened, seed_to_show, workload_label};
use crate::base::Result;
use crate::report::text;
use crate::results::{NODES_IN_USE, RunRecord, Summary, Timeline};

/// A curve of percentiles goes no further than p99.99.
const MAX_NINES: f64 = 4.0;

/// Returns the charts of one run's latency, throughput and backlog.
pub(super) fn of_run(run: &RunRecord, detail: Detail) -> Result<Vec<Block>> {
    let latency = &run.figures.measured.latency;
    let clock = text::clock(run.clock);
    let mut curves = vec![percentile_curve("all pods", [&latency.samples], detail)];
    if (2..Chart::MAX_SERIES).contains(&run.groups.len()) {
        for group in &run.groups {
            let samples = &group.measured.latency.samples;
            curves.push(percentile_curve(&group.name, [samples], detail));
        }
    }
    let percentiles = percentile_plot("Latency by percentile", clock, curves);
    let histogram = Plot {
        title: format!("Latency histogram ({clock})"),
        x_title: "latency".into(),
        ..histogram("pods", &latency.samples, 1.0, detail)
    };
    let mut blocks = vec![
        percentiles
            .draw()?
            .with_note(latency_note(latency.censored)),
        histogram
            .draw()?
            .with_note("Pods in each range of latency."),
    ];
    blocks.extend(timeline_charts(run, detail)?);
    Ok(blocks)
}

/// Returns the charts of how long the run's jobs waited, if it has jobs.
pub(super) fn job_waits(run: &RunRecord, detail: Detail) -> Result<Vec<Block>> {
    let Some(jobs) = &run.jobs else {
        return Ok(Vec::new());
    };
    let clock = text::clock(run.clock);
    let wait = &jobs.all.wait;
    let mut curves = vec![percentile_curve("all jobs", [&wait.samples], detail)];
    if (2..Chart::MAX_SERIES).contains(&jobs.groups.len()) {
        for group in &jobs.groups {
            let samples = &group.figures.wait.samples;
            curves.push(percentile_curve(&group.name, [samples], detail));
        }
    }
    let mut note = "From a job's arrival until all of its pods were bound.".to_owned();
    if wait.censored > 0 {
        note += &format!(
            " Not shown: {} that never started.",
            text::counted(wait.censored, "job")
        );
    }
    let plot = percentile_plot("Wait of jobs by percentile", clock, curves);
    Ok(vec![plot.draw()?.with_note(note)])
}

/// Returns the charts of throughput, backlog and latency over time, with the measured windows
/// shaded.
fn timeline_charts(run: &RunRecord, detail: Detail) -> Result<[Block; 3]> {
    let timeline = timeline_of(run, detail);
    let binds = per_second(run, &timeline, &timeline.binds);
    let mut rates = vec![over_time("binds", Mark::Area, &timeline, binds)];
    if timeline.failed_attempts.iter().any(|count| *count > 0) {
        let failures = per_second(run, &timeline, &timeline.failed_attempts);
        rates.push(over_time(
            "failed attempts",
            Mark::Line,
            &timeline,
            failures,
        ));
    }
    let backlog = vec![over_time(
        "pending",
        Mark::Area,
        &timeline,
        pending(&timeline),
    )];
    let latency_series = |name, times: &[Option<f64>]| {
        let times = times.iter().map(|time| time.unwrap_or(f64::NAN));
        over_time(name, Mark::Line, &timeline, times)
    };
    let latencies = vec![
        latency_series("mean", &timeline.latency_mean),
        latency_series("max", &timeline.latency_max),
    ];

    let failing = periods_with_extender_errors(&run.timeline);
    let draw = |title, conditions: &str, y_unit, series| {
        let mut plot = time_plot(title, conditions, y_unit, series);
        for window in &run.windows {
            plot.bands.push(window.opened_at..window.closed_at);
        }
        plot.failing.clone_from(&failing);
        plot.draw()
    };
    let noted = |note: &str| {
        if failing.is_empty() {
            note.to_owned()
        } else {
            format!("{note} Red marks the times at which calls to an extender failed.")
        }
    };
    let clock = text::clock(run.clock);
    let conditions = text::conditions([run]);
    let interval = text::time(timeline.interval);
    let rates_note = format!("All pods, in intervals of {interval}. Measured windows are shaded.");
    Ok([
        draw("Throughput, per second", &conditions, Unit::Number, rates)?
            .with_note(noted(&rates_note)),
        draw("Backlog", clock, Unit::Number, backlog)?
            .with_note(noted("The most pods without a node in each interval.")),
        draw("Latency over time", clock, Unit::Seconds, latencies)?
            .with_note(noted("Of the pods bound in each interval.")),
    ])
}

fn periods_with_extender_errors(timeline: &Timeline) -> Vec<Range<f64>> {
    let mut periods = Vec::new();
    let mut start = 0.0;
    for alike in timeline
        .extender_errors
        .chunk_by(|a, b| (*a > 0) == (*b > 0))
    {
        let end = start + alike.len() as f64 * timeline.interval;
        if alike[0] > 0 {
            periods.push(start..end);
        }
        start = end;
    }
    periods
}

/// Returns the charts of the resources and of the nodes in use over time.
pub(super) fn usage(run: &RunRecord, detail: Detail) -> Result<[Block; 2]> {
    let timeline = coarsened(&run.timeline, detail.points);
    let mut resources = Vec::new();
    let mut nodes = Vec::new();
    for (name, values) in &timeline.usage {
        let values = values.iter().copied();
        if name == NODES_IN_USE {
            nodes.push(over_time("nodes", Mark::Area, &timeline, values));
        } else {
            let percentages = values.map(|share| share * 100.0);
            resources.push(over_time(name, Mark::Line, &timeline, percentages));
        }
    }
    let clock = text::clock(run.clock);
    let resources = time_plot(
        "Resources requested, in percent",
        clock,
        Unit::Number,
        resources,
    );
    let nodes = time_plot("Nodes in use", clock, Unit::Number, nodes);
    Ok([
        resources
            .draw()?
            .with_note("What bound pods request of all nodes' allocatable amounts."),
        nodes
            .draw()?
            .with_note("Nodes with a pod other than a DaemonSet's or a static one."),
    ])
}

/// Returns a chart with the latency of each verb of each extender.
pub(super) fn extender_calls(run: &RunRecord, detail: Detail) -> Result<Block> {
    let mut curves = Vec::new();
    for extender in &run.extenders {
        for (verb, record) in &extender.verbs {
            let name = format!("{} {verb}", extender.name);
            curves.push(percentile_curve(&name, [&record.latency], detail));
        }
    }
    percentile_plot("Extender call latency", text::clock(run.clock), curves).draw()
}

/// Returns the charts that show the candidate and the baseline of one case (the repeats of one
/// scenario) together.
pub(super) fn overlays(compared: &CaseComparison, detail: Detail) -> Result<Vec<Block>> {
    let sides = [
        (&compared.candidate_name, &compared.candidate),
        (&compared.baseline_name, &compared.baseline),
    ];
    let mut curves = Vec::new();
    let mut speeds = Vec::new();
    let mut rates = Vec::new();
    let mut backlogs = Vec::new();
    let seed = seed_to_show([&compared.baseline, &compared.candidate].into_iter());
    let mut seeds = IndexSet::new();
    for (name, case) in sides {
        let samples = case
            .runs
            .iter()
            .map(|run| &run.figures.measured.latency.samples);
        curves.push(percentile_curve(name, samples, detail));
        speeds.push(speed_of_each_run(name, &case.runs));
        let run = case
            .run_with_seed(seed)
            .unwrap_or(case.representative_run());
        seeds.insert(format!("the seed {}", run.seed));
        let timeline = timeline_of(run, detail);
        let binds = per_second(run, &timeline, &timeline.binds);
        rates.push(over_time(name, Mark::Line, &timeline, binds));
        backlogs.push(over_time(name, Mark::Line, &timeline, pending(&timeline)));
    }

    let first_runs = sides.map(|(_, case)| case.first());
    let clock = text::common_clock(first_runs);
    let conditions = text::conditions(first_runs);
    let repeats = usize::max(compared.baseline.runs.len(), compared.candidate.runs.len());
    let workload = workload_label(compared.candidate.first());
    let merged = if repeats > 1 { ", repeats merged" } else { "" };
    let which_run = if repeats > 1 {
        format!(", with {}", Vec::from_iter(seeds).join(" and "))
    } else {
        String::new()
    };
    let latency_note = format!("{workload}: bound pods{merged}.");
    let timeline_note = format!("{workload}: all pods{which_run}.");

    let percentiles = percentile_plot("Latency by percentile", clock, curves);
    let mut blocks = vec![percentiles.draw()?.with_note(latency_note)];
    if repeats > 1 {
        let plot = Plot {
            x_unit: Unit::Names((1..=repeats).map(|run| run.to_string()).collect()),
            x_title: "run".into(),
            ..time_plot("Pods/s while backlogged", &conditions, Unit::Number, speeds)
        };
        blocks.push(plot.draw()?.with_note(format!("{workload}: every run.")));
    }
    let rates = time_plot("Binds per second", &conditions, Unit::Number, rates);
    blocks.push(rates.draw()?.with_note(&timeline_note));
    let backlogs = time_plot("Backlog", clock, Unit::Number, backlogs);
    blocks.push(backlogs.draw()?.with_note(&timeline_note));
    blocks.retain(|block| !block.is_empty());
    Ok(blocks)
}

fn speed_of_each_run(name: &str, runs: &[&RunRecord]) -> Series {
    let points = runs.iter().enumerate().map(|(index, run)| {
        let speed = run.figures.measured.throughput.while_backlogged;
        (index as f64, speed.unwrap_or(f64::NAN))
    });
    Series::new(name, Mark::Dots, points)
}

fn latency_note(censored: u64) -> String {
    match censored {
        0 => "From intended creation to bind.".to_owned(),
        _ => format!(
            "From intended creation to bind. Leaves out {} that never bound.",
            text::counted(censored, "pod")
        ),
    }
}

/// Returns the latency at each percentile of all `summaries` together, as far out as there are
/// samples for. The x of each point is in [`Unit::Nines`].
fn percentile_curve<'a>(
    name: &str,
    summaries: impl IntoIterator<Item = &'a Summary>,
    detail: Detail,
) -> Series {
    /// The point of the curve nearest to this number of nines is moved onto the median, so that
    /// hovering shows an exact p50. It lies just below the median, so that it is never halfway
    /// between two points.
    const NEAR_MEDIAN: f64 = 0.29;

    let latencies = Latencies::of(summaries).unwrap_or_default();
    let last_nine = (latencies.samples() as f64)
        .log10()
        .ceil()
        .clamp(1.0, MAX_NINES);
    let steps_per_nine = (detail.points / 8) as f64;
    let mut points = Vec::new();
    for step in 1..=(last_nine * steps_per_nine) as u32 {
        let mut nines = f64::from(step) / steps_per_nine;
        if (nines - NEAR_MEDIAN).abs() < 0.5 / steps_per_nine {
            nines = MEDIAN_IN_NINES;
        }
        if let Some(seconds) = latencies.quantile(1.0 - 0.1f64.powf(nines)) {
            points.push((nines, seconds));
        }
    }
    Series::new(name, Mark::Line, points)
}

fn percentile_plot(title: &str, clock: &str, series: Vec<Series>) -> Plot {
    Plot {
        x_unit: Unit::Nines,
        x_title: "percentile".into(),
        ..time_plot(title, clock, Unit::Seconds, series)
    }
}

/// Returns a histogram of the fastest `share` of `times`, without titles. If they have a long tail,
/// the columns grow by a ratio, because equal widths would put nearly all samples into the first.
pub(super) fn histogram(name: &str, times: &Summary, share: f64, detail: Detail) -> Plot {
    const MIN_COLUMNS: usize = 20;

    let latencies = Latencies::of([times]).unwrap_or_default();
    let [min, median, max] =
        [0.0, 0.5, share].map(|share| latencies.quantile(share).unwrap_or(0.0));
    let columns = (detail.points / 4).max(MIN_COLUMNS);
    let has_long_tail = min > 0.0 && max > median * 10.0 && max > min * 100.0;
    // This maps a column position to a time. Position `n` is the left edge of column `n`.
    let seconds_at = |column: f64| {
        let share = column / columns as f64;
        if has_long_tail {
            min * (max / min).powf(share)
        } else {
            max * share
        }
    };
    let samples_before = |column: usize| {
        if column == 0 {
            0
        } else if column == columns {
            latencies.samples_up_to(max)
        } else {
            latencies.samples_up_to(seconds_at(column as f64))
        }
    };
    let mut points = Vec::new();
    if latencies.samples() > 0 {
        for column in 0..columns {
            let samples = samples_before(column + 1) - samples_before(column);
            points.push((seconds_at(column as f64 + 0.5), samples as f64));
        }
    }
    let mark = if has_long_tail {
        Mark::RatioColumns
    } else {
        Mark::Columns
    };
    Plot {
        x_unit: Unit::Seconds,
        series: vec![Series::new(name, mark, points)],
        ..Plot::default()
    }
}

/// Returns a plot over the time of a run. `conditions`, such as the clock, follow the title in
/// brackets.
fn time_plot(title: &str, conditions: &str, y_unit: Unit, series: Vec<Series>) -> Plot {
    Plot {
        title: format!("{title} ({conditions})"),
        x_unit: Unit::Seconds,
        x_title: "time since the run began".to_owned(),
        y_unit,
        series,
        ..Plot::default()
    }
}

/// Returns the run's timeline in as many intervals as are worth drawing. With only a few binds in
/// each interval, rounding would look like a pattern.
fn timeline_of(run: &RunRecord, detail: Detail) -> Timeline {
    const BINDS_PER_INTERVAL: usize = 20;
    const MIN_INTERVALS: usize = 30;

    let timeline = &run.timeline;
    let binds = timeline.binds.iter().copied().fold(0, u64::saturating_add);
    let intervals = (binds as usize / BINDS_PER_INTERVAL).max(MIN_INTERVALS);
    coarsened(timeline, intervals.min(detail.points))
}

/// Returns a series with each of `values` at the middle of its interval of the timeline.
fn over_time(
    name: &str,
    mark: Mark,
    timeline: &Timeline,
    values: impl Iterator<Item = f64>,
) -> Series {
    let middles = (0u32..).map(|index| (f64::from(index) + 0.5) * timeline.interval);
    Series::new(name, mark, middles.zip(values))
}

/// Turns counts for each interval into rates. The run ends partway through its last interval, which
/// gets no rate (NaN) if that part is too short to give a fair one.
fn per_second(run: &RunRecord, timeline: &Timeline, counts: &[u64]) -> impl Iterator<Item = f64> {
    counts.iter().enumerate().map(|(index, count)| {
        let time_left = run.duration - index as f64 * timeline.interval;
        let length = timeline.interval.min(time_left);
        if index == 0 || length > timeline.interval / 4.0 {
            *count as f64 / length
        } else {
            f64::NAN
        }
    })
}

fn pending(timeline: &Timeline) -> impl Iterator<Item = f64> {
    timeline.pending.iter().map(|pods| *pods as f64)
}
