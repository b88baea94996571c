//! `schedbench explain`: shows where one pod would go in a cluster, why the other nodes were
//! rejected, and how the feasible ones scored.

use std::fmt::Write;
use std::ops::Range;
use std::path::PathBuf;

use comfy_table::{CellAlignment, Table, presets};
use indexmap::IndexMap;

use super::{Exit, output};
use crate::base::{Error, Result};
use crate::k8s::Release;
use crate::runner::explain::{Explanation, Question, explain};

/// How many of the nodes that tie for the best score are named.
const TIES_SHOWN: usize = 5;
/// How many nodes are named in a row of a table.
const NODES_SHOWN_PER_ROW: usize = 3;
/// How many rows of scores are shown unless `--top` is given.
pub(super) const DEFAULT_TOP: usize = 10;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A file or a folder of nodes, pods and other objects. It may be given several times
    #[arg(long, value_name = "FILE", required = true)]
    cluster: Vec<PathBuf>,
    /// The pod to place, or a workload such as a Deployment
    #[arg(long, value_name = "FILE")]
    pod: PathBuf,
    /// A KubeSchedulerConfiguration
    #[arg(long, value_name = "FILE")]
    scheduler_config: Option<PathBuf>,
    /// Give the pod to this profile of the scheduler config
    #[arg(long, value_name = "NAME", requires = "scheduler_config")]
    scheduler_name: Option<String>,
    /// The release whose rules to follow: 1.34, 1.35 or 1.36 [default: the cluster's, or else 1.34]
    #[arg(long, value_name = "VERSION", value_parser = Release::named)]
    kube_version: Option<Release>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Look at every node, where the scheduler would stop once it has enough
    #[arg(long)]
    all_nodes: bool,
    /// How many rows of scores the text shows
    #[arg(long, default_value_t = DEFAULT_TOP, value_name = "N")]
    top: usize,
    /// Let the config name extenders that are not on loopback
    #[arg(long)]
    allow_remote_extenders: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    let explanation = explain(&Question {
        cluster: &args.cluster,
        pod: &args.pod,
        config: args.scheduler_config.as_deref(),
        scheduler_name: args.scheduler_name.as_deref(),
        release: args.kube_version,
        allows_remote_extenders: args.allow_remote_extenders,
        visits_all: args.all_nodes,
    })?;
    for warning in explanation.warnings.as_slice() {
        output::note("warning", &warning.message);
    }
    let rendered = match args.format {
        Format::Json => {
            let json = serde_json::to_value(&explanation)
                .map_err(|error| Error::run(error.to_string()))?;
            format!("{json:#}")
        }
        Format::Text => output::sanitize(&text(&explanation, args.top)),
    };
    output::print(&rendered)?;
    Ok(Exit::Success)
}

/// Lists the first `shown` names, and says how many more there are.
fn first_names(names: &[String], shown: usize) -> String {
    match names.split_at_checked(shown) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

/// Renders an explanation for the terminal, with at most `top` rows of scores.
pub(super) fn text(explanation: &Explanation, top: usize) -> String {
    let mut text = decision(explanation);
    _ = write!(text, "\n{}", node_counts(explanation));
    if !explanation.rejected.is_empty() {
        _ = write!(text, "\n\n{}", rejection_table(explanation));
    }
    if !explanation.totals.is_empty() {
        let scores = score_table(explanation, top);
        _ = write!(text, "\n\nWeighted scores, best first:\n{scores}");
    }
    text
}

/// Says where the pod goes or why it goes nowhere, and which pods it preempts.
fn decision(explanation: &Explanation) -> String {
    let pod = &explanation.pod;
    let mut text = match (&explanation.message, explanation.best.as_slice()) {
        (None, [only]) => format!("{pod} goes to {only}.\n"),
        (None, best) if let Some(winner) = &explanation.winner => format!(
            "{pod} goes to {winner}, which wins by its position among {} nodes that tie: {}.\n",
            best.len(),
            first_names(best, TIES_SHOWN)
        ),
        (None, best) => format!(
            "{pod} goes to one of {} nodes that tie: {}.\n",
            best.len(),
            first_names(best, TIES_SHOWN)
        ),
        (Some(message), _) => {
            format!("{pod} gets no node. kube-scheduler would say:\n  {message}\n")
        }
    };
    if let Some(node) = &explanation.nominated {
        let victims = explanation.victims.join(", ");
        _ = writeln!(text, "It is nominated to {node}, and preempts {victims}.");
    }
    if let Some(node) = explanation.winner.as_ref().or(explanation.best.first()) {
        for (claim, devices) in explanation.devices.get(node).into_iter().flatten() {
            _ = writeln!(text, "On {node}, the claim {claim} has:");
            for device in devices {
                _ = writeln!(text, "  {device}");
            }
        }
    }
    text
}

fn node_counts(explanation: &Explanation) -> String {
    let nodes = explanation.nodes;
    let feasible = explanation.feasible.len();
    let rejected: usize = explanation
        .rejected
        .iter()
        .map(|group| group.nodes.len())
        .sum();
    let unseen = nodes.saturating_sub(feasible + rejected);
    let mut text = format!("Of {nodes} nodes, {feasible} fit and {rejected} were rejected.");
    if unseen > 0 && feasible > 0 {
        _ = write!(
            text,
            " The scheduler had enough before the other {unseen}; --all-nodes looks at them too."
        );
    }
    text
}

fn rejection_table(explanation: &Explanation) -> String {
    let header = vec!["Nodes", "Rejected by", "Reason", "Which"];
    let rows = explanation.rejected.iter().map(|group| {
        let mut reasons = group.reasons.clone();
        reasons.extend(
            group
                .cause
                .iter()
                .flat_map(|cause| cause.split("; "))
                .map(|part| format!("  {part}")),
        );
        vec![
            group.nodes.len().to_string(),
            group.plugin.to_owned(),
            reasons.join("\n"),
            first_names(&group.nodes, NODES_SHOWN_PER_ROW),
        ]
    });
    table(header, rows, 0..1)
}

/// Renders the `top` best rows of scores. Nodes with the same scores share a row.
fn score_table(explanation: &Explanation, top: usize) -> String {
    // Each key is a total followed by the plugins' scores, so keys sort by their totals.
    let mut nodes_by_scores: IndexMap<Vec<i64>, Vec<String>> = IndexMap::new();
    for (node, by_plugin) in &explanation.scores {
        let mut scores = vec![explanation.totals[node]];
        scores.extend(by_plugin.values());
        nodes_by_scores
            .entry(scores)
            .or_default()
            .push(node.clone());
    }
    nodes_by_scores.sort_by(|a, _, b, _| b.cmp(a));

    let mut header = vec!["Total"];
    if let Some(by_plugin) = explanation.scores.values().next() {
        for plugin in by_plugin.keys() {
            header.push(plugin.trim_start_matches("NodeResources"));
        }
    }
    let number_columns = 0..header.len();
    header.push("Nodes");

    let rows = nodes_by_scores.iter().take(top).map(|(scores, nodes)| {
        let mut row: Vec<String> = scores.iter().map(i64::to_string).collect();
        row.push(first_names(nodes, NODES_SHOWN_PER_ROW));
        row
    });
    let shown = table(header, rows, number_columns);
    let hidden: usize = nodes_by_scores.values().skip(top).map(Vec::len).sum();
    if hidden == 0 {
        shown
    } else {
        format!("{shown}\n and {hidden} nodes with lower scores; --top shows more.")
    }
}

fn table(
    header: Vec<&str>,
    rows: impl Iterator<Item = Vec<String>>,
    number_columns: Range<usize>,
) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header)
        .add_rows(rows);
    for index in number_columns {
        if let Some(column) = table.column_mut(index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
