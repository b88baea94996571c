//! The section of one case: the medians of its repeats, then one of its runs in detail.

use indexmap::IndexSet;

use super::heat::HeatMap;
use super::view::{Block, Body, Tile};
use super::{Detail, live, plots};
use crate::analysis::{Case, show_number, zone_skew};
use crate::model::Result;
use crate::model::results::{Clock, RunRecord, TimeKind};
use crate::report::table::{Cell, Table, Tone};
use crate::report::{tables, text};

const MOST_BARS: usize = 12;

pub(super) fn note(case: &Case) -> String {
    let run = case.exemplar();
    let mut sentences = vec![run.description.trim().to_owned()];
    if case.runs.len() > 1 {
        let repeats = case.runs.len();
        sentences
            .push(format!("The large figures are medians of {repeats} repeats; the rest is repeat {}.", run.repeat));
    }
    if run.clock == Clock::Simulated {
        sentences
            .push("Modelled figures are on a simulated clock, which a cost model of kube-scheduler drives.".into());
    }
    sentences.join(" ").trim().to_owned()
}

pub(super) fn tiles(case: &Case) -> Vec<Tile> {
    let clock = text::clock(case.first().clock);
    let tile = |label, figure: fn(&RunRecord) -> Option<f64>, show: fn(f64) -> String, unit: &str, clock: &str| {
        let spread = case.spread(figure);
        let range = spread.filter(|spread| show(spread.least) != show(spread.most));
        let note = range.map_or(clock.to_owned(), |all| format!("{clock}; {} to {}", show(all.least), show(all.most)));
        let value = text::or_no_value(spread.map(|spread| spread.median), show);
        let (value, unit) = value.split_once(' ').unwrap_or((&value, unit));
        Tile { label, value: value.to_owned(), unit: unit.to_owned(), note, tone: Tone::Plain }
    };
    let median =
        |figure: fn(&RunRecord) -> u64| case.spread(|run| Some(figure(run) as f64)).map_or(0.0, |all| all.median);
    let unbound = median(|run| run.figures.measured.latency.censored);
    let fate = if unbound > 0.0 { format!("{} never bound", show_number(unbound)) } else { "none left".to_owned() };
    let created = format!("of {}", show_number(median(|run| run.figures.measured.pods.created)));
    let bound =
        tile("Pods bound", |run| Some(run.figures.measured.pods.scheduled as f64), show_number, &created, &fate);
    let mut tiles = vec![
        Tile { tone: if unbound > 0.0 { Tone::Doubtful } else { Tone::Plain }, ..bound },
        tile("Throughput", |run| run.figures.measured.throughput.overall, show_number, "pods/s", clock),
        tile("While backlogged", |run| run.figures.measured.throughput.while_backlogged, show_number, "pods/s", clock),
        tile("Latency p50", |run| run.figures.measured.latency.samples.p50, text::time, "", clock),
        tile("Latency p99", |run| run.figures.measured.latency.samples.p99, text::time, "", clock),
    ];
    tiles.push(match case.first().figures.simulator {
        Some(_) => {
            let speed = |run: &RunRecord| Some(run.figures.simulator?.pods_per_second);
            let clock =
                if case.first().provenance.jobs.is_some() { "own wall time, cores shared" } else { "own wall time" };
            tile("Simulator speed", speed, show_number, "pods/s", clock)
        }
        None => tile("Latency max", |run| run.figures.measured.latency.samples.max, text::time, "", clock),
    });
    tiles
}

pub(super) fn blocks(case: &Case, detail: Detail) -> Result<Vec<Block>> {
    let run = case.exemplar();
    let mut blocks = plots::of_run(run, detail)?;
    blocks.push(plots::extender_calls(run, detail)?);
    blocks.extend([TimeKind::Phase, TimeKind::Plugin, TimeKind::Extender].map(|kind| time_spent(run, kind)));
    blocks.extend([failure_reasons(run), Block::table(tables::work(run)), Block::table(tables::gates(run))]);
    blocks.push(Block::table(zones(run)).noted("Measured binds. Skew is the fullest zone's less the emptiest's."));
    let call_note = "Time share is the part of the scheduler's serial cycle spent waiting for the verb.";
    blocks.push(Block::wide_table(tables::extenders(run)).noted(call_note));
    let wide = [tables::extender_errors(run), tables::pending(run), tables::latencies(run), tables::groups(run)];
    blocks.extend(wide.into_iter().chain([tables::windows(run)]).map(Block::wide_table));
    if case.runs.len() > 1 {
        blocks.push(Block::wide_table(tables::repeats(case)));
    }
    blocks.extend(run.live.iter().flat_map(live::blocks));
    let maps = run.utilisation.iter().map(|resource| HeatMap::of(resource, detail.heat_cells));
    let heat_note = "The share of each node that is requested at the end. In a large cluster a cell is several nodes.";
    let heat = Body::Heat(maps.filter(|map| !map.zones.is_empty()).collect());
    blocks.extend([Block::new("Node utilisation", heat).widened().noted(heat_note), provenance(run)]);
    blocks.retain(|block| !block.is_empty());
    Ok(blocks)
}

/// The largest first, and the smallest as one.
fn largest(mut items: Vec<(String, f64)>) -> Vec<(String, f64)> {
    items.sort_by(|a, b| b.1.total_cmp(&a.1));
    if items.len() > MOST_BARS {
        let rest = items.split_off(MOST_BARS - 1);
        items.push((format!("{} others", rest.len()), rest.iter().map(|item| item.1).sum()));
    }
    items
}

fn time_spent(run: &RunRecord, kind: TimeKind) -> Block {
    let shares = run.time_spent.iter().filter(|share| share.kind == kind && share.seconds > 0.0);
    let total: f64 = shares.clone().map(|share| share.seconds).sum();
    let kind = match kind {
        TimeKind::Phase => "phase",
        TimeKind::Plugin => "plugin",
        TimeKind::Extender => "extender",
    };
    Block::bars(
        format!("Where time went, by {kind} ({})", text::clock(run.clock)),
        largest(shares.map(|share| (share.name.clone(), share.seconds)).collect()),
        |seconds| format!("{} · {}", text::time(seconds), text::share(seconds / total)),
    )
}

fn failure_reasons(run: &RunRecord) -> Block {
    let reasons = run.failure_reasons.iter().map(|failure| (failure.reason.clone(), failure.attempts as f64));
    Block::bars("Why attempts failed", largest(reasons.collect()), show_number)
        .noted("Attempts that met each reason on some node.")
}

/// Empty unless there is more than one zone to tell apart.
fn zones(run: &RunRecord) -> Table {
    const MOST_COLUMNS: usize = 6;
    let groups: IndexSet<&String> = run.zones.iter().flat_map(|zone| zone.binds.keys()).collect();
    let shown = &run.zones[..run.zones.len().min(MOST_COLUMNS)];
    let skew = |group: &str| Cell::number(zone_skew(&run.zones, group).map(|skew| skew as f64));
    let group_row = |group: &String| {
        let binds = shown.iter().map(|zone| Cell::count(zone.binds.get(group).copied().unwrap_or(0)));
        [Cell::text(group)].into_iter().chain(binds).chain([skew(group)]).collect::<Vec<_>>()
    };
    let nodes = shown.iter().map(|zone| Cell::count(zone.nodes).toned(Tone::Quiet));
    let nodes = [Cell::text("(nodes)").toned(Tone::Quiet)].into_iter().chain(nodes).chain([Cell::text("")]).collect();
    let rows = groups.into_iter().map(group_row).chain([nodes]).filter(|_| run.zones.len() > 1);
    let names = shown.iter().map(|zone| text::zone(&zone.name));
    let header: Vec<&str> = ["Group"].into_iter().chain(names).chain(["Skew"]).collect();
    match run.zones.len() {
        all if all > shown.len() => Table::new(format!("Placement by zone ({} of {all})", shown.len()), &header, rows),
        _ => Table::new("Placement by zone", &header, rows),
    }
}

fn provenance(run: &RunRecord) -> Block {
    let (origin, host) = (&run.provenance, &run.provenance.host);
    let params: Vec<String> = origin.params.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let cpu = host.cpu.as_deref().unwrap_or("unknown CPU");
    let repeats = if run.repeatable { "it gives the same figures again" } else { "a real clock had a say" };
    let mut facts = vec![
        ("Ended", format!("{}, after {} ({})", run.end_reason, text::time(run.duration), text::clock(run.clock))),
        ("Scheduler", format!("{} on {}", origin.scheduler_version, run.target.name())),
        ("Seed", format!("{}; {repeats}", run.seed)),
        ("Params", params.join(", ")),
        ("Placement digest", run.placement_digest.clone()),
        ("Workload hash", origin.workload_hash.clone()),
        ("Config hash", origin.config_hash.clone()),
        (
            "Cost model",
            origin.cost_model.as_ref().map(|model| format!("{model:#}").replace('"', "")).unwrap_or_default(),
        ),
        ("Host", format!("{cpu}, {}, {} {}", text::counted(host.cores, "core"), host.os, host.arch)),
        ("Started", origin.started_at.clone()),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    Block::new("Reproduce this run", Body::Facts { command: origin.command.clone(), facts }).widened()
}
