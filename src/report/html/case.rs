//! The body of the page's section for one case, a set of runs that differ only in their repeat. It
//! shows one of those runs in detail, which `Case::representative_run` chooses.

use super::detail::Detail;
use super::view::{Block, Body};
use super::{decisions, live, placement, plots};
use crate::analysis::{Case, show_number};
use crate::base::Result;
use crate::report::{cost_model, jobs, run_tables, text, workloads};
use crate::results::{Clock, Host, RunRecord, TimeKind};

/// Returns the text under the section's title: the scenario's description, and how to read the
/// figures.
pub(super) fn note(case: &Case) -> String {
    let run = case.representative_run();
    let mut sentences = vec![run.description.trim().to_owned()];
    let repeats = case.completed().len();
    if repeats > 1 {
        sentences.push(format!(
            "The large figures are medians of {repeats} repeats; the rest is repeat {}, with the \
             seed {}.",
            run.repeat, run.seed
        ));
    }
    if run.clock == Clock::Simulated {
        sentences.push(cost_model::caveat(run));
    }
    sentences.join(" ").trim().to_owned()
}

/// Returns the section's charts and tables in order, without those that would be empty.
pub(super) fn blocks(case: &Case, detail: Detail) -> Result<Vec<Block>> {
    let run = case.representative_run();
    let extender_note = "Time share is the part of the scheduler's serial cycle spent waiting for \
                         the verb. In a simulation, overhead is the further part that is modelled \
                         for making the calls, encoding and decoding.";
    let mut blocks = decisions::blocks(run)?;
    blocks.extend(plots::job_waits(run, detail)?);
    blocks.extend([
        Block::wide_table(jobs::groups(run)),
        Block::wide_table(jobs::waste(run)),
    ]);
    blocks.extend(plots::of_run(run, detail)?);
    blocks.extend([
        time_spent(run, TimeKind::Phase),
        time_spent(run, TimeKind::Extender),
        plots::extender_calls(run, detail)?,
        Block::wide_table(run_tables::extenders(run)).with_note(extender_note),
        Block::wide_table(run_tables::extender_errors(run)),
    ]);
    blocks.extend(plots::usage(run, detail)?);
    blocks.push(workloads_block(run));
    blocks.extend(placement::blocks(run, detail));
    blocks.extend([
        Block::table(run_tables::pending(run)),
        failure_reasons(run),
        Block::wide_table(run_tables::latencies(run)),
        Block::wide_table(run_tables::groups(run)),
        Block::wide_table(run_tables::windows(run)),
    ]);
    if case.runs.len() > 1 {
        blocks.push(Block::wide_table(run_tables::repeats(case)));
    }
    blocks.push(Block::table(run_tables::work(run)));
    blocks.push(Block::table(run_tables::gates(run)));
    if let Some(live) = &run.live {
        blocks.extend(live::blocks(live, &run.figures.work));
    }
    blocks.push(how_to_reproduce(run));
    blocks.retain(|block| !block.is_empty());
    Ok(blocks)
}

/// Returns a bar chart of where the run's time went, by phase, plugin or extender as `kind` says.
fn time_spent(run: &RunRecord, kind: TimeKind) -> Block {
    let mut bars = Vec::new();
    for share in &run.time_spent {
        if share.kind == kind && share.seconds > 0.0 {
            bars.push((share.name.clone(), share.seconds));
        }
    }
    let total: f64 = bars.iter().map(|(_, seconds)| seconds).sum();
    let subject = match kind {
        TimeKind::Phase if run.clock == Clock::Simulated => "term of the cost model",
        TimeKind::Phase => "phase",
        TimeKind::Plugin => "plugin",
        TimeKind::Extender => "extender",
    };
    let note = if kind == TimeKind::Phase && run.clock == Clock::Real {
        "Extension points only: waiting for extenders is not among them."
    } else {
        ""
    };
    let title = format!("Where time went, by {subject} ({})", text::clock(run.clock));
    let show = |seconds| text::time_and_share(seconds, total);
    Block::bars(title, bars, total, show).with_note(note)
}

fn workloads_block(run: &RunRecord) -> Block {
    const MAX_ROWS: usize = 20;

    let note = "Counts of pods, worst workload first. Recovery is the longest time until lost pods \
                were ready again.";
    Block::wide_table(workloads::all(run, MAX_ROWS)).with_note(note)
}

fn failure_reasons(run: &RunRecord) -> Block {
    let mut bars = Vec::new();
    for failure in &run.failure_reasons {
        bars.push((failure.reason.clone(), failure.attempts as f64));
    }
    let longest = bars.iter().map(|(_, count)| *count).fold(1.0, f64::max);
    Block::bars("Why attempts failed", bars, longest, show_number)
        .with_note("Attempts that met each reason on some node.")
}

/// Returns the command that repeats the run, and the facts of its provenance.
fn how_to_reproduce(run: &RunRecord) -> Block {
    let provenance = &run.provenance;
    let duration = text::time(run.duration);
    let clock = text::clock(run.clock);
    let ending = format!("{}, after {duration} ({clock})", run.end_reason);
    let scheduler = format!(
        "{} on {}",
        provenance.scheduler_and_version(),
        run.target.name()
    );
    let repeatability = if run.repeatable {
        "it gives the same figures again"
    } else {
        "a real clock had a say"
    };
    let params: Vec<String> = provenance
        .params
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    let mut facts = vec![
        ("Ended", ending),
        ("Scheduler", scheduler),
        ("Seed", format!("{}; {repeatability}", run.seed)),
        ("Params", params.join(", ")),
        ("Placement digest", run.placement_digest.clone()),
        ("Workload hash", provenance.workload_hash.clone()),
        ("Config hash", provenance.config_hash.clone()),
        ("Cost model", cost_model::prices(run)),
        ("Host", describe_host(&provenance.host)),
        ("Started", provenance.started_at.clone()),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    let command = provenance.command.clone();
    Block::new("Reproduce this run", Body::Facts { command, facts }).full_width()
}

fn describe_host(host: &Host) -> String {
    let cpu = host.cpu.as_deref().unwrap_or("unknown CPU");
    let cores = text::counted(host.cores, "core");
    format!("{cpu}, {cores}, {} {}", host.os, host.arch)
}
