//! Preemption, which finds the node where evicting the least important pods makes room. A
//! PostFilter plugin asks for it.
//!
//! It makes a dry run (`victims`) on nodes where evictions might help until it has enough
//! candidates, lets the extenders revise them, and picks the least disruptive one.

mod victims;

use std::cmp::Reverse;
use std::rc::Rc;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use self::victims::dry_run;
use super::cluster::{Cluster, NodeSet, Pod, Slot, StartTime, Termination};
use super::cycle::Trace;
use super::extenders::Extenders;
use super::framework::{
    Candidate, CycleContext, Diagnosis, DryRun, EnoughCandidates, Filters, PluginRejection,
    no_victims_error,
};
use crate::base::{Moment, PostFilterNote, Reason, ReasonCounts, Verb, WorkCounts};

/// How much a candidate's evictions would disrupt. Lower is better, and the fields are compared in
/// the order of upstream's `pickOneNodeForPreemption`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Disruption {
    budget_violations: i64,
    first_victim_priority: Option<i32>,
    priority_sum: i64,
    victims: usize,
    /// The earliest start among the victims of the highest priority. Later is better.
    earliest_start: Reverse<Option<StartTime>>,
}

impl Disruption {
    fn of(candidate: &Candidate) -> Self {
        /// This makes every priority non-negative, so that another victim never lowers the sum.
        const PRIORITY_OFFSET: i64 = 1 << 31;
        let victims = &candidate.victims;
        let priorities = || victims.iter().map(|victim| victim.spec.priority);
        let highest = priorities().max();
        let most_important = victims
            .iter()
            .filter(|victim| Some(victim.spec.priority) == highest);
        Self {
            budget_violations: candidate.violations,
            first_victim_priority: priorities().next(),
            priority_sum: priorities()
                .map(|priority| i64::from(priority) + PRIORITY_OFFSET)
                .sum(),
            victims: victims.len(),
            earliest_start: Reverse(most_important.map(|victim| victim.started).min()),
        }
    }
}

/// What becomes of the pod's nomination after a failed attempt.
pub(super) enum Nomination {
    Keep,
    Clear,
    Set(Candidate),
    /// The victims are deleted, but the pod is not nominated, because its group does not fit.
    Forgone(Candidate),
    /// The pod is nominated to the node that it has won, until its group's victims have gone.
    Kept(Slot),
}

pub(super) enum PreemptionResult {
    Chosen(Candidate),
    NoCandidate(PostFilterNote, Nomination),
    Error(Reason),
}

const NOT_HELPFUL: &str = "Preemption is not helpful for scheduling";
const NO_VICTIMS: &str = "No preemption victims found for incoming pod";

/// One attempt at preemption for one pod.
pub(super) struct PreemptionEvaluator<'a> {
    pub context: CycleContext<'a>,
    pub enough: EnoughCandidates,
    pub nominated: Option<Slot>,
    /// A node that is chosen if upstream's random search could have chosen it.
    pub favoured: Option<Slot>,
    pub now: Moment,
    pub random: &'a mut Xoshiro256PlusPlus,
    pub extenders: &'a mut Extenders,
    pub work: &'a mut WorkCounts,
    pub trace: Option<&'a mut Trace>,
}

impl PreemptionEvaluator<'_> {
    /// Looks for a node to preempt on. There is no `diagnosis` after a PreFilter rejection, which
    /// rules out every node.
    pub fn run(
        mut self,
        filters: &mut Filters<'_>,
        diagnosis: Option<&Diagnosis>,
    ) -> PreemptionResult {
        let no_candidate = |text: &'static str| {
            PreemptionResult::NoCandidate(PostFilterNote::Text(text.into()), Nomination::Keep)
        };
        if !self.context.pod.spec.may_preempt {
            return no_candidate("preemption: not eligible due to preemptionPolicy=Never.");
        }
        if let Some(diagnosis) = diagnosis
            && self.awaits_victims(diagnosis)
        {
            return no_candidate(
                "preemption: not eligible due to a terminating pod on the nominated node.",
            );
        }
        let mut reasons = ReasonCounts::default();
        let found = match diagnosis {
            Some(diagnosis) => self.find_candidates(filters, diagnosis, &mut reasons),
            None => {
                reasons.add(NOT_HELPFUL.into(), self.context.cluster.nodes().len());
                Ok(Vec::new())
            }
        };
        let mut candidates = match found {
            Ok(candidates) => candidates,
            Err(message) => return PreemptionResult::Error(message),
        };
        if candidates.is_empty() {
            let note = PostFilterNote::NoPreemptionCandidate(reasons);
            return PreemptionResult::NoCandidate(note, Nomination::Clear);
        }
        if self.extenders.would_call(Verb::Preempt, self.context.pod) {
            let offered = candidates.into_iter().map(Rc::unwrap_or_clone).collect();
            candidates = match self.extenders.preempt(self.context, offered, self.now) {
                Ok(kept) => kept.into_iter().map(Rc::new).collect(),
                Err(message) => return PreemptionResult::Error(message),
            };
        }
        if let Some(trace) = &mut self.trace {
            let mut disruptions: Vec<_> = candidates
                .iter()
                .map(|found| Disruption::of(found))
                .collect();
            disruptions.sort_unstable();
            trace.was_drawn = matches!(&disruptions[..], [first, second, ..] if first == second);
        }
        let best = candidates.into_iter().min_by_key(|candidate| {
            let is_favoured = Some(candidate.node) == self.favoured;
            (Disruption::of(candidate), !is_favoured)
        });
        match best {
            Some(best) => PreemptionResult::Chosen(Rc::unwrap_or_clone(best)),
            None => no_candidate("preemption: no candidate node for preemption"),
        }
    }

    /// Whether pods that were preempted on the nominated node are still on their way out.
    fn awaits_victims(&self, diagnosis: &Diagnosis) -> bool {
        let is_leaving = |other: &Pod| {
            other.termination == Some(Termination::Preempted)
                && other.spec.priority < self.context.pod.spec.priority
        };
        self.nominated.is_some_and(|slot| {
            !diagnosis.rules_out(slot) && self.context.node(slot).pods.iter().any(is_leaving)
        })
    }

    /// Returns the nodes in the order in which to make dry runs: from a random offset, as upstream.
    fn dry_run_order(&mut self, filters: &mut Filters<'_>, nodes: &NodeSet) -> Vec<Slot> {
        let count = nodes.len();
        let mut order = Vec::with_capacity(count);
        order.extend(nodes.slots());
        let offset = self.random.random_range(0..count as u32) as usize;
        order.rotate_left(offset);
        if let Some(favoured) = self.favoured {
            // Upstream may visit the nodes in any order. The favoured node has its best chance if
            // it comes first, followed by the most disruptive candidates.
            order.sort_by_cached_key(|slot| match filters.cached_dry_run(*slot, dry_run) {
                DryRun::Fits(candidate) => {
                    (*slot != favoured, Reverse(Some(Disruption::of(&candidate))))
                }
                _ => (true, Reverse(None)),
            });
        }
        order
    }

    /// Makes dry runs until there are enough candidates, and adds to `reasons` why other nodes are
    /// none.
    fn find_candidates(
        &mut self,
        filters: &mut Filters<'_>,
        diagnosis: &Diagnosis,
        reasons: &mut ReasonCounts,
    ) -> Result<Vec<Rc<Candidate>>, Reason> {
        let cluster = self.context.cluster;
        let resolvable = diagnosis.resolvable(cluster.nodes().len());
        let count = resolvable.len();
        reasons.add(NOT_HELPFUL.into(), cluster.nodes().len() - count);
        if count == 0 || !cluster.totals.any_below(self.context.pod.spec.priority) {
            self.work.estimated_dry_runs += count as u64;
            reasons.add(NO_VICTIMS.into(), count);
            return Ok(Vec::new());
        }
        let share = count * self.enough.percentage / 100;
        let enough = share.max(self.enough.absolute).min(count);
        let mut non_violating = Vec::with_capacity(enough);
        let mut violating = Vec::new();
        let mut rejections: Vec<(PluginRejection, usize)> = Vec::new();
        let mut without_victims = 0;
        // Upstream reports an error for a node where the pod fits without any eviction.
        let mut fits_already = Vec::new();
        for slot in self.dry_run_order(filters, &resolvable) {
            self.work.estimated_dry_runs += 1;
            match filters.cached_dry_run(slot, dry_run) {
                DryRun::NoLowerPriority => without_victims += 1,
                DryRun::StillFails(rejected) => {
                    match rejections.iter_mut().find(|(known, _)| *known == rejected) {
                        Some((_, nodes)) => *nodes += 1,
                        None => rejections.push((rejected, 1)),
                    }
                }
                DryRun::Fits(candidate) if candidate.victims.is_empty() => {
                    fits_already.push(slot);
                }
                DryRun::Fits(candidate) => {
                    let list = if candidate.violations == 0 {
                        &mut non_violating
                    } else {
                        &mut violating
                    };
                    if list.len() < enough {
                        list.push(candidate);
                    }
                    if !non_violating.is_empty() && non_violating.len() + violating.len() >= enough
                    {
                        break;
                    }
                }
            }
        }
        let mut candidates = non_violating;
        candidates.append(&mut violating);
        if !fits_already.is_empty() && candidates.is_empty() {
            return Err(no_victims_errors(cluster, fits_already));
        }
        reasons.add(NO_VICTIMS.into(), without_victims);
        for (rejected, nodes) in rejections {
            for reason in filters.reasons(rejected) {
                reasons.add(reason, nodes);
            }
        }
        Ok(candidates)
    }
}

/// Joins the errors of several nodes as upstream does. There their order is a matter of chance.
/// Here it is fixed, because a pod whose message kept changing could be retried without end.
fn no_victims_errors(cluster: &Cluster, mut slots: Vec<Slot>) -> Reason {
    if let [slot] = slots[..] {
        return no_victims_error(cluster.node(slot));
    }
    slots.sort_unstable();
    let errors: Vec<String> = slots
        .iter()
        .map(|slot| no_victims_error(cluster.node(*slot)).to_string())
        .collect();
    format!("[{}]", errors.join(", ")).into()
}
