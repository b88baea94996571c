//! Runs a profile's PreScore and Score plugins on the feasible nodes, and adds up the weighted
//! scores.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::trace::{EXTENDERS, Trace};
use crate::base::{Fingerprint, Reason};
use crate::scheduler::cluster::{Block, Slot};
use crate::scheduler::framework::{
    CycleContext, DynPlugin, PreScore, Profile, ScoreSums, Scorer, Scores,
};

/// The nodes to score.
#[derive(Clone, Copy)]
pub(super) struct FeasibleNodes<'a> {
    pub blocks: &'a [Block],
    /// An extender returned whole Node objects. As in kube-scheduler, those are scored as if they
    /// had no pods.
    pub without_pods: bool,
}

/// Sums the plugins' weighted scores, leaving out those that are the same for every node.
///
/// If the cached sums are the whole total, they are returned and `totals` is left alone. Otherwise
/// the sums go into `totals`.
#[inline]
pub(super) fn run_plugins<'p>(
    profile: &'p mut Profile,
    context: CycleContext<'_>,
    feasible: FeasibleNodes<'_>,
    totals: &mut Scores,
) -> Result<Option<&'p mut ScoreSums>, Reason> {
    let mut cacheable = SmallVec::<[Scorer; 4]>::new();
    let mut others = SmallVec::<[Scorer; 4]>::new();
    // The cache key (`class`) of the sum combines the keys of all cacheable plugins.
    let mut class = Fingerprint::default();
    let triggers = context.triggers();
    for scorer in &profile.steps.score {
        let plugin = &mut profile.plugins[scorer.plugin];
        if !scorer.has_pre_score {
            check_runs_without_pre_score(plugin.as_ref())?;
        }
        if !scorer.triggers.intersects(triggers) {
            continue;
        }
        match plugin.pre_score(context, feasible.blocks) {
            PreScore::Skip | PreScore::Same(_) => {}
            PreScore::Fail(error) => return Err(score_error(plugin.name(), &error)),
            PreScore::Run(Some(plugin_class)) if !feasible.without_pods => {
                class = class
                    .then(Fingerprint::of_number(scorer.plugin))
                    .then(plugin_class);
                cacheable.push(*scorer);
            }
            PreScore::Run(_) => others.push(*scorer),
        }
    }
    match profile.score_sums.open(
        class,
        &cacheable,
        &profile.plugins,
        context,
        feasible.blocks,
    ) {
        Some(sums) if others.is_empty() => return Ok(Some(sums)),
        Some(sums) => totals.copy_table(feasible.blocks, &sums.by_block),
        None => {
            totals.reset(feasible.blocks);
            others.extend(cacheable);
        }
    }
    for scorer in others {
        profile.plugins[scorer.plugin].add_scores(
            context,
            feasible.without_pods,
            scorer.weight,
            totals,
        );
    }
    Ok(None)
}

/// Does what [`run_plugins`] does, but one plugin at a time, so that the trace gets each plugin's
/// scores.
pub(super) fn trace_plugins(
    profile: &mut Profile,
    context: CycleContext<'_>,
    feasible: FeasibleNodes<'_>,
    totals: &mut Scores,
    trace: &mut Trace,
) -> Result<(), Reason> {
    totals.reset(feasible.blocks);
    for scorer in &profile.steps.score {
        let plugin = &mut profile.plugins[scorer.plugin];
        if !scorer.has_pre_score {
            check_runs_without_pre_score(plugin.as_ref())?;
        }
        let before = totals.clone();
        let mut same_for_all = 0;
        match plugin.pre_score(context, feasible.blocks) {
            PreScore::Skip if scorer.has_pre_score => continue,
            PreScore::Skip => {}
            PreScore::Fail(error) => return Err(score_error(plugin.name(), &error)),
            PreScore::Same(score) => same_for_all = score * scorer.weight,
            PreScore::Run(_) => {
                plugin.add_scores(context, feasible.without_pods, scorer.weight, totals)
            }
        }
        let gains = totals
            .iter()
            .zip(before.iter())
            .map(|((slot, now), (_, was))| (slot, i64::from(now - was + same_for_all)));
        trace.scores.push((plugin.name(), gains.collect()));
    }
    Ok(())
}

/// Returns upstream's error for a plugin that cannot score because its PreScore step is disabled.
fn check_runs_without_pre_score(plugin: &dyn DynPlugin) -> Result<(), Reason> {
    let Some(error) = plugin.error_without_pre_score() else {
        return Ok(());
    };
    Err(score_error(plugin.name(), error))
}

fn score_error(plugin: &str, error: &str) -> Reason {
    format!("running Score plugins: plugin \"{plugin}\" failed with: {error}").into()
}

/// Writes the best nodes to `best`, once the extenders' scores are added to the totals. Those
/// scores have no bounds, so the sums are made in 64 bits.
pub(super) fn best_with_extender_scores(
    totals: &Scores,
    extender_scores: &[(Slot, i64)],
    best: &mut Vec<Block>,
    trace: Option<&mut Trace>,
) {
    let mut added: FxHashMap<Slot, i64> = totals.iter().map(|(slot, _)| (slot, 0)).collect();
    for (slot, score) in extender_scores {
        if let Some(sum) = added.get_mut(slot) {
            *sum = sum.wrapping_add(*score);
        }
    }
    let sums = || {
        totals
            .iter()
            .map(|(slot, total)| (slot, added[&slot].wrapping_add(total.into())))
    };
    let top = sums().map(|(_, sum)| sum).max();
    best.clear();
    best.extend(
        sums()
            .filter(|(_, sum)| Some(*sum) == top)
            .map(|(slot, _)| Block::of(slot)),
    );
    if let Some(trace) = trace {
        trace.scores.push((EXTENDERS, added));
    }
}

/// Fills in the trace's totals from its scores, starting each node at `base_total`.
pub(super) fn sum_trace(trace: &mut Trace, base_total: i64) {
    let total = |slot: &Slot| {
        trace
            .scores
            .iter()
            .map(|(_, scores)| scores[slot])
            .fold(base_total, i64::wrapping_add)
    };
    trace.totals = trace
        .feasible
        .iter()
        .map(|slot| (*slot, total(slot)))
        .collect();
}
