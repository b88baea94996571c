//! Scores the feasible nodes and finds those that tie for the top.

use std::collections::BTreeMap;

use super::trace::{EXTENDERS, Trace};
use crate::manifest::config::PluginName;
use crate::model::Reason;
use crate::scheduler::cluster::{Block, Slot};
use crate::scheduler::framework::{Attempted, PreScore, Profile, Scores};

/// Sums the plugins' weighted scores into `totals`. What every node gets alike is left out, except from the trace.
pub(super) fn run_plugins(
    profile: &mut Profile,
    at: Attempted<'_>,
    are_hollow: bool,
    totals: &mut Scores,
    mut trace: Option<&mut Trace>,
) -> Result<(), Reason> {
    for scorer in &profile.scorers {
        let plugin = &mut profile.plugins[scorer.plugin];
        if !scorer.has_pre_score {
            check_runs_without_pre_score(plugin.name())?;
        }
        let before = trace.is_some().then(|| totals.clone());
        let outcome = plugin.score(at, are_hollow, scorer.weight, totals);
        if let (Some(trace), Some(before)) = (&mut trace, before) {
            let shared = match outcome {
                PreScore::Skip if scorer.has_pre_score => continue,
                PreScore::Same(score) => score * scorer.weight,
                PreScore::Skip | PreScore::Run(()) => 0,
            };
            let gains =
                totals.iter().zip(before.iter()).map(|((slot, now), (_, was))| (slot, i64::from(now - was + shared)));
            trace.scores.push((plugin.name().as_str(), gains.collect()));
        }
    }
    Ok(())
}

fn check_runs_without_pre_score(plugin: PluginName) -> Result<(), Reason> {
    let (name, verb) = match plugin {
        PluginName::TaintToleration | PluginName::InterPodAffinity => (plugin.as_str(), "failed to read"),
        PluginName::PodTopologySpread => (plugin.as_str(), "error reading"),
        _ => return Ok(()),
    };
    Err(format!(
        "running Score plugins: plugin \"{name}\" failed with: {verb} \"PreScore{name}\" from cycleState: not found"
    )
    .into())
}

/// The best nodes once extenders have added to the totals. Their scores have no bounds, so these sums are wide.
pub(super) fn best_with_additions(
    totals: &Scores,
    additions: &[(Slot, i64)],
    best: &mut Vec<Block>,
    trace: Option<&mut Trace>,
) {
    let mut added: rustc_hash::FxHashMap<Slot, i64> = totals.iter().map(|(slot, _)| (slot, 0)).collect();
    for (slot, score) in additions {
        added.get_mut(slot).into_iter().for_each(|sum| *sum = sum.wrapping_add(*score));
    }
    let sums = || totals.iter().map(|(slot, total)| (slot, added[&slot].wrapping_add(total.into())));
    let top = sums().map(|(_, sum)| sum).max();
    best.clear();
    best.extend(sums().filter(|(_, sum)| Some(*sum) == top).map(|(slot, _)| Block::of(slot)));
    if let Some(trace) = trace {
        trace.scores.push((EXTENDERS, added.into_iter().collect()));
    }
}

/// `unscored` is every node's total when nothing scores.
pub(super) fn sum_trace(trace: &mut Trace, unscored: i64) {
    let total = |slot: &Slot| trace.scores.iter().map(|(_, scores)| scores[slot]).fold(unscored, i64::wrapping_add);
    trace.totals = trace.feasible.iter().map(|slot| (*slot, total(slot))).collect::<BTreeMap<_, _>>();
}
