//! Finds the pod groups and workloads that were placed in the baseline and no longer are. Such a
//! *loss* makes the verdict a regression, whatever the speed and however few pods it concerns. One
//! that may be due to chance is a *doubt*, which keeps the candidate from passing.
//!
//! A workload here is an owner of pods, such as a ReplicaSet. A victim is a preempted pod.

use indexmap::IndexSet;

use super::findings::{Findings, Loss};
use super::samples::Samples;
use crate::analysis::units::show_number;
use crate::results::{GroupOutcome, PendingCause, RunRecord, WorkloadPods};

/// A baseline's group counts as fully placed with up to this share of unbound pods. A pod can end
/// unbound without being unschedulable: it may have been deleted, or still be in the queue.
const FEW_UNBOUND: f64 = 0.01;
/// A candidate's group is not fully placed if it has over this share of unbound pods. The gap
/// between the two shares keeps a small change from counting as a loss.
const MANY_UNBOUND: f64 = 0.05;
/// The greatest p-value at which a difference between runs that vary counts as a loss.
const SIGNIFICANCE_LEVEL: f64 = 0.01;
const MAX_WORKLOADS_NAMED: usize = 5;
/// What became of pods that count as lost.
#[derive(Clone, Copy)]
enum Fate {
    WithoutNode,
    Preempted,
}

impl Fate {
    fn words(self) -> &'static str {
        match self {
            Self::WithoutNode => "without a node",
            Self::Preempted => "preempted",
        }
    }

    /// Returns the run's workloads that have pods with this fate.
    fn workloads(self, run: &RunRecord) -> &[WorkloadPods] {
        match self {
            Self::WithoutNode => run.pending_workloads.as_deref().unwrap_or_default(),
            Self::Preempted => &run.preempted_workloads,
        }
    }
}

/// Adds a loss or a doubt for each group or workload whose pods fare worse in the candidate. The
/// checks of a group stop at the first that finds a loss.
pub(super) fn compare(samples: &Samples, findings: &mut Findings) {
    let baseline = &samples.baseline;
    // A baseline that does not count victims may have had as many as the candidate.
    let baseline_counts_victims = baseline.iter().all(|run| run.group_outcomes.is_some());
    for group in groups_to_check(&samples.candidate) {
        // Jobs are judged as a whole, by their own figures.
        if baseline[0].is_group_of_jobs(group) {
            continue;
        }
        let losses_before = findings.losses.len();
        let was_fully_placed = baseline
            .iter()
            .all(|run| unplaced_pods(run, group, FEW_UNBOUND) == 0);
        if was_fully_placed {
            compare_group(samples, group, findings);
        } else if baseline.iter().all(|run| run.pending_workloads.is_some()) {
            // The group had pending pods already, but perhaps not in the same workloads.
            compare_workloads(samples, group, Fate::WithoutNode, findings);
        }
        if baseline_counts_victims && findings.losses.len() == losses_before {
            compare_victims(samples, group, findings);
        }
        if findings.losses.len() == losses_before {
            compare_placed_pods(samples, group, findings);
        }
    }
}

/// Returns the groups that have pending pods, measured pods or victims in any of the runs.
fn groups_to_check<'a>(runs: &[&'a RunRecord]) -> IndexSet<&'a str> {
    let mut groups = IndexSet::new();
    for run in runs {
        groups.extend(run.pending.iter().map(|cause| cause.group.as_str()));
        groups.extend(run.groups.iter().map(|group| group.name.as_str()));
        for outcome in run.group_outcomes.iter().flatten() {
            if outcome.preempted > 0 {
                groups.insert(outcome.name.as_str());
            }
        }
    }
    groups
}

fn outcome_of<'a>(run: &'a RunRecord, group: &str) -> Option<&'a GroupOutcome> {
    run.group_outcomes
        .as_ref()?
        .iter()
        .find(|outcome| outcome.name == group)
}

fn victims(run: &RunRecord, group: &str) -> u64 {
    outcome_of(run, group).map_or(0, |outcome| outcome.preempted)
}

/// Returns why the group's pods were pending at the end, leaving out those that were never tried.
fn rejection_causes<'a>(run: &'a RunRecord, group: &str) -> impl Iterator<Item = &'a PendingCause> {
    run.pending
        .iter()
        .filter(move |cause| cause.group == group && cause.reasons != [PendingCause::NOT_YET_TRIED])
}

/// Counts the group's pods that ended rejected or gated. If over `allowed_share` of the group never
/// bound, for whatever reason, all of those count.
fn unplaced_pods(run: &RunRecord, group: &str, allowed_share: f64) -> u64 {
    let rejected = rejection_causes(run, group).map(|cause| cause.pods).sum();
    let Some(record) = run.groups.iter().find(|record| record.name == group) else {
        return rejected;
    };
    let measured = record.measured.pods;
    let unbound = measured.created.saturating_sub(measured.scheduled);
    if unbound as f64 > measured.created as f64 * allowed_share {
        unbound.max(rejected)
    } else {
        rejected
    }
}

/// Checks that a group which was fully placed in every run of the baseline still is.
fn compare_group(samples: &Samples, group: &str, findings: &mut Findings) {
    let affected = AffectedPods::count(samples, Fate::WithoutNode, |run| {
        unplaced_pods(run, group, MANY_UNBOUND)
    });
    let Some(worst_run) = affected.worst_run else {
        return;
    };
    let baseline_groups = &samples.baseline[0].groups;
    let summary = if baseline_groups.iter().any(|record| record.name == group) {
        format!("{group} is no longer fully placed")
    } else {
        format!("{group} is not fully placed")
    };
    let mut detail = format!("the group {group} {affected}");
    let names: Vec<&str> = workload_names(worst_run, group, Fate::WithoutNode).collect();
    if names.len() > MAX_WORKLOADS_NAMED {
        detail += &format!(" ({} and others)", names[..MAX_WORKLOADS_NAMED].join(", "));
    } else if !names.is_empty() {
        detail += &format!(" ({})", names.join(", "));
    }
    if let Some(cause) = rejection_causes(worst_run, group).next() {
        let reason = if cause.message.is_empty() {
            cause.reasons.join(", ")
        } else {
            cause.message.clone()
        };
        detail += &format!(": {reason}");
    }
    affected.judge_group(samples, Loss { summary, detail }, findings);
}

/// Checks whether preemption takes pods from a group or a workload that it spared in the baseline.
/// Even a pod that its owner replaces has lost the work that it was doing.
fn compare_victims(samples: &Samples, group: &str, findings: &mut Findings) {
    let victims_before = samples.baseline.iter().map(|run| victims(run, group));
    let most_before = victims_before.max().unwrap_or(0);
    if most_before == 0 {
        let preempted = AffectedPods::count(samples, Fate::Preempted, |run| victims(run, group));
        if preempted.worst_run.is_some() {
            let summary = format!("{group} loses pods to preemption");
            let detail = format!("the group {group} {preempted}");
            preempted.judge_group(samples, Loss { summary, detail }, findings);
        }
        return;
    }
    // If there are no more victims than before, different workloads were hit only by chance.
    let has_more_victims = samples
        .candidate
        .iter()
        .all(|run| victims(run, group) > most_before);
    if has_more_victims {
        compare_workloads(samples, group, Fate::Preempted, findings);
    }
}

/// Checks whether the group's placed pods fell by half or more. This catches a group that was not
/// fully placed in the baseline either, but has now lost most of what it had.
fn compare_placed_pods(samples: &Samples, group: &str, findings: &mut Findings) {
    let placed =
        |run: &&RunRecord| outcome_of(run, group).map(|outcome| outcome.bound - outcome.preempted);
    let lacking = |run: &&RunRecord| unplaced_pods(run, group, MANY_UNBOUND) + victims(run, group);
    let Some(before) = samples.baseline.iter().map(placed).min().flatten() else {
        return;
    };
    let Some(after) = samples.candidate.iter().map(placed).max().flatten() else {
        return;
    };
    // A group that is simply smaller in the candidate has fewer pods placed, but lacks no more than
    // before.
    let lacks_more =
        samples.candidate.iter().map(lacking).min() > samples.baseline.iter().map(lacking).max();
    if before > 0 && after * 2 <= before && lacks_more {
        let [before, after] = [before, after].map(|pods| show_number(pods as f64));
        findings.losses.push(Loss {
            summary: format!("the placed pods of {group} fell from {before} to {after}"),
            detail: format!("the group {group} has {after} of its pods placed, and had {before}"),
        });
    }
}

/// Returns the names of the group's workloads that have pods with this fate in the run.
fn workload_names<'a>(
    run: &'a RunRecord,
    group: &str,
    fate: Fate,
) -> impl Iterator<Item = &'a str> {
    fate.workloads(run)
        .iter()
        .filter(move |workload| workload.group == group)
        .map(|workload| workload.name.as_str())
}

/// Finds the group's workloads that have pods with this fate in the candidate, and in no run of the
/// baseline.
fn compare_workloads(samples: &Samples, group: &str, fate: Fate, findings: &mut Findings) {
    let [before, after] = [&samples.baseline, &samples.candidate].map(|runs| {
        let names = runs.iter().flat_map(|run| workload_names(run, group, fate));
        names.collect::<IndexSet<&str>>()
    });
    for name in after.difference(&before) {
        let affected = AffectedPods::count(samples, fate, |run| {
            let mut workloads = fate.workloads(run).iter();
            let own = workloads.find(|workload| workload.group == group && workload.name == *name);
            own.map_or(0, |workload| workload.pods)
        });
        let detail = format!("{name}, of the group {group}, {affected}");
        // In a full cluster, chance decides which workloads are left over. Each of them could be a
        // false positive, so the significance level is divided among them (Bonferroni's
        // correction).
        let corrected_level = SIGNIFICANCE_LEVEL / after.len() as f64;
        if samples.are_repeatable() || affected.p_value(samples) <= corrected_level {
            findings.losses.push(Loss {
                summary: format!("{name} is no longer fully placed"),
                detail,
            });
        } else if affected.is_in_every_run() {
            findings.add_doubt(&detail);
        }
    }
}

/// The candidate's pending or preempted pods, in a group or workload that had none in the baseline.
struct AffectedPods<'a> {
    fate: Fate,
    /// The number of the candidate's runs that have such pods.
    runs_affected: usize,
    runs: usize,
    /// The number of such pods in `worst_run`.
    most_pods: u64,
    worst_run: Option<&'a RunRecord>,
}

impl<'a> AffectedPods<'a> {
    /// Counts the pods in each of the candidate's runs with `pods_in`.
    fn count(samples: &Samples<'a>, fate: Fate, pods_in: impl Fn(&RunRecord) -> u64) -> Self {
        let mut affected = Self {
            fate,
            runs_affected: 0,
            runs: samples.candidate.len(),
            most_pods: 0,
            worst_run: None,
        };
        for run in &samples.candidate {
            let pods = pods_in(run);
            if pods > 0 {
                affected.runs_affected += 1;
            }
            if pods > affected.most_pods {
                affected.most_pods = pods;
                affected.worst_run = Some(run);
            }
        }
        affected
    }

    /// Records a group's loss, or only a doubt if the loss may be due to chance.
    fn judge_group(&self, samples: &Samples, loss: Loss, findings: &mut Findings) {
        if samples.are_repeatable()
            || self.is_in_every_run()
            || self.p_value(samples) <= SIGNIFICANCE_LEVEL
        {
            findings.losses.push(loss);
        } else {
            findings.add_doubt(&loss.detail);
        }
    }

    fn is_in_every_run(&self) -> bool {
        self.runs_affected == self.runs
    }

    /// Returns the chance that all affected runs would be the candidate's if the two sides were
    /// equal. This is Fisher's exact test.
    fn p_value(&self, samples: &Samples) -> f64 {
        let all_runs = self.runs + samples.baseline.len();
        (0..self.runs_affected)
            .map(|drawn| (self.runs - drawn) as f64 / (all_runs - drawn) as f64)
            .product()
    }
}

impl std::fmt::Display for AffectedPods<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let pods = if self.most_pods == 1 {
            "1 pod".to_owned()
        } else {
            show_number(self.most_pods as f64) + " pods"
        };
        let fate = self.fate.words();
        if self.is_in_every_run() {
            write!(f, "has {pods} {fate}, and had none")
        } else {
            write!(
                f,
                "has up to {pods} {fate} in {} of {} runs, and had none",
                self.runs_affected, self.runs
            )
        }
    }
}
