//! One scheduling cycle, which decides where a pod goes and changes no pod or node.
//!
//! [`Cycle::run`] runs the PreFilter plugins, and then `search` looks for enough feasible nodes
//! with the help of `scan`. If it finds some, `select` has them scored by `scoring` and picks one
//! of the best. If it finds none, `post_filter` may try preemption. From 1.35, a pod may skip the
//! search through `batching`, which takes the next node from an earlier pod's `ranking`.

mod batch;
mod batching;
mod post_filter;
mod ranking;
mod scan;
mod scoring;
mod search;
mod select;
mod state;
mod trace;

pub(crate) use batch::BatchAge;
pub(super) use state::{Cycle, SharedCycleState};
pub(crate) use trace::Trace;

use self::search::Search;
use self::trace::TracedRejection;
use super::cluster::{NodeSet, Slot};
use super::framework::{Diagnosis, Filters, PluginSet, Profile};
use super::preemption::Nomination;
use crate::base::{Failure, FailureKind, Reason, Verb, prefetch};

/// The outcome of a cycle that found no node.
pub(super) struct CycleFailure {
    pub failure: Failure,
    /// The plugins that rejected the pod. It is empty after an error.
    pub unschedulable_plugins: PluginSet,
    pub nomination: Nomination,
}

impl CycleFailure {
    pub fn error(message: Reason) -> Box<Self> {
        Box::new(Self {
            failure: Failure::error(message),
            unschedulable_plugins: PluginSet::default(),
            nomination: Nomination::Clear,
        })
    }
}

impl Cycle<'_> {
    pub fn run(mut self, profile: &mut Profile) -> Result<Slot, Box<CycleFailure>> {
        self.shared.cycles += 1;
        let nodes = self.context.cluster.nodes().len();
        if nodes == 0 {
            let failure = Failure {
                kind: FailureKind::NoNodes,
                nominated: false,
            };
            return Err(Box::new(CycleFailure {
                failure,
                unschedulable_plugins: PluginSet::default(),
                nomination: Nomination::Clear,
            }));
        }
        let configured_percentage = profile.percentage_of_nodes_to_score;
        // If nothing could choose between feasible nodes, the search stops at the first.
        let has_choice = !profile.steps.score.is_empty()
            || self.extenders.any_has(Verb::Filter)
            || self.extenders.any_has(Verb::Prioritize);
        let may_batch = self.rules.batches && self.extenders.is_empty();
        let signature = if may_batch {
            profile.signature_of(self.context.pod)
        } else {
            None
        };
        let mut filters = Filters::prepare(profile, self.context, self.nominated_slot());
        if let Some((plugin, reason)) = &filters.pre_filter_rejection {
            return Err(self.fail_pre_filter(*plugin, reason.clone(), &mut filters));
        }
        let percentage = if self.trace.as_ref().is_some_and(|trace| trace.visits_all) {
            100
        } else {
            configured_percentage
        };
        let hint = signature.and_then(|signature| self.take_hint(signature, &mut filters));
        let first_choice = self.nominated.or(hint);
        let first_choice = first_choice.and_then(|node| self.context.cluster.slot_of(node));
        let search = self
            .search(&mut filters, has_choice.then_some(percentage), first_choice)
            .map_err(CycleFailure::error)?;
        self.trace_filtering(&filters, &search.diagnosis);
        if self.shared.feasible.is_empty() {
            return Err(self.fail_filter(&mut filters, &search));
        }
        if let Some(name) = filters.steps.broken_filter {
            let message = format!(
                "running \"{name}\" filter plugin: error reading \"PreFilter{name}\" from \
                 cycleState: not found"
            );
            return Err(CycleFailure::error(message.into()));
        }
        let (slot, losers) = match signature {
            Some(signature) if search.feasible > 1 => {
                let ranked = self.choose_by_ranking(profile, &search);
                let (slot, losers) = ranked.map_err(CycleFailure::error)?;
                (slot, Some((signature, losers)))
            }
            _ => (
                self.choose(profile, &search).map_err(CycleFailure::error)?,
                None,
            ),
        };
        if may_batch {
            self.update_batch(self.context.node(slot).id, hint, losers);
        }
        prefetch(self.context.node(slot));
        Ok(slot)
    }

    /// Ends a cycle in which no node passed the filters and the extenders.
    fn fail_filter(&mut self, filters: &mut Filters<'_>, search: &Search) -> Box<CycleFailure> {
        let mut unschedulable_plugins = search.diagnosis.unschedulable_plugins();
        if search.extender_dropped_a_node {
            unschedulable_plugins.add(PluginSet::EXTENDERS);
        }
        let (notes, nomination) = self.post_filter(filters, Some(&search.diagnosis));
        let kind = FailureKind::Filter {
            nodes: self.context.cluster.nodes().len(),
            reasons: search.diagnosis.reason_counts(),
            notes,
        };
        let failure = Failure {
            kind,
            nominated: false,
        };
        Box::new(CycleFailure {
            failure,
            unschedulable_plugins,
            nomination,
        })
    }

    /// Ends a cycle in which a PreFilter plugin rejected the pod.
    fn fail_pre_filter(
        &mut self,
        plugin: usize,
        reason: Reason,
        filters: &mut Filters<'_>,
    ) -> Box<CycleFailure> {
        let nodes = self.context.cluster.nodes().len();
        if let Some(trace) = &mut self.trace {
            trace.rejections.push(TracedRejection {
                plugin: filters.plugins[plugin].name(),
                reasons: vec![reason.clone()],
                nodes: NodeSet::all(nodes).slots().collect(),
            });
        }
        let (notes, nomination) = self.post_filter(filters, None);
        let failure = Failure {
            kind: FailureKind::PreFilter {
                nodes,
                reason,
                notes,
            },
            nominated: false,
        };
        Box::new(CycleFailure {
            failure,
            unschedulable_plugins: PluginSet::of(plugin),
            nomination,
        })
    }

    fn trace_filtering(&mut self, filters: &Filters<'_>, diagnosis: &Diagnosis) {
        let Some(trace) = &mut self.trace else {
            return;
        };
        trace.feasible = self.shared.feasible_slots();
        for group in &diagnosis.groups {
            if group.nodes.is_empty() {
                continue;
            }
            let plugin = match group.plugin {
                Some(plugin) => filters.plugins[plugin].name(),
                None => trace::EXTENDERS,
            };
            trace.rejections.push(TracedRejection {
                plugin,
                reasons: group.reasons.to_vec(),
                nodes: group.nodes.slots().collect(),
            });
        }
    }
}
