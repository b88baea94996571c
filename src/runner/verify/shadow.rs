//! Follows a real scheduler's run with a simulated core, and counts the decisions on which the two
//! agree.

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::agreement::{Agreement, Difference};
use crate::base::{Error, Event, Failure, Moment, NodeId, PodId, Result};
use crate::k8s::api::Timestamp;
use crate::runner::explain::Explanation;
use crate::scenario::{Action, Order};
use crate::scheduler::cluster::{Pod, Termination};
use crate::scheduler::{AttemptOptions, Scheduler, Trace};
use crate::targets::live::Observer;

/// A simulated core that sees every change that the real scheduler sees. After each comparison it
/// adopts the real scheduler's choice, so that one difference does not cause others.
pub(super) struct Shadow {
    core: Scheduler,
    extender_binds: ExtenderBinds,
    /// The pods that the scenario itself deleted. Any other pod that is deleted is a victim of the
    /// real scheduler.
    ordered_deletions: FxHashSet<PodId>,
    /// The victims that the core picked and whose deletion has not been seen yet.
    expected_victims: FxHashSet<PodId>,
    /// Deletions that nothing explains yet. A victim's deletion can be seen before the rejection of
    /// its preemptor, so these are held back until the next decision.
    early_departures: Vec<(PodId, Departure)>,
    /// The preemption that an unexpected victim is blamed on.
    last_preemption: Option<Rc<Preemption>>,
    /// The latest preemption of each preemptor that is not bound yet.
    preemptions: FxHashMap<PodId, Rc<Preemption>>,
    agreement: Agreement,
}

/// Whether the core calls an extender's bind verb for a pod that the real scheduler has bound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ExtenderBinds {
    /// All extenders are mocks. The core has its own copies of them, which need the call to keep
    /// their pools in step.
    Repeat,
    /// The config names a real extender, which would bind the pod twice.
    Skip,
}

/// How far a pod's deletion has got.
#[derive(Clone, Copy)]
enum Departure {
    Terminating,
    Gone,
}

/// A preemption in which both sides nominated the same node. It counts as agreed for now: the real
/// scheduler's victims show only later, as they are deleted.
struct Preemption {
    /// The victims that the core picked.
    victims: Vec<PodId>,
    /// What to report if the real victims turn out to be others. It is taken out then, so that the
    /// preemption is counted as a difference only once.
    difference: Cell<Option<Difference>>,
}

/// What the real scheduler did with a pod.
#[derive(Clone, Copy)]
enum RealDecision<'a> {
    Bound(NodeId),
    Rejected {
        failure: &'a Failure,
        /// The name of the node that the pod is nominated to.
        nominated: Option<&'a str>,
    },
}

impl RealDecision<'_> {
    fn bound_node(self) -> Option<NodeId> {
        match self {
            Self::Bound(node) => Some(node),
            Self::Rejected { .. } => None,
        }
    }

    /// Whether the real scheduler rejected the pod for the same reason as the core.
    fn fails_like(self, simulated: &Failure) -> bool {
        let Self::Rejected { failure, .. } = self else {
            return false;
        };
        // An error's text names URLs and sockets, which differ between the two sides.
        let are_both_errors = failure.is_error() && simulated.is_error();
        are_both_errors || failure.to_string() == simulated.to_string()
    }
}

impl Observer for Shadow {
    fn order(&mut self, now: Moment, order: &Order) -> Result<()> {
        let core = &mut self.core;
        match &order.action {
            Action::CreateNode { node, instance } | Action::PatchNode { node, instance, .. } => {
                core.put_node(*node, instance, now)
            }
            Action::DeleteNode { node } => core.remove_node(*node, now),
            Action::CreatePod {
                pod,
                instance,
                placed_on,
                ..
            } => {
                let pod = core.compile(*pod, instance)?;
                match placed_on {
                    None => {
                        core.add_pending(pod, now);
                    }
                    Some(_) if instance.template.pod.status.is_finished() => {}
                    Some(node) => core.add_bound(pod, *node, now),
                }
            }
            Action::PatchPod { pod, instance, .. } => {
                let pod = core.compile(*pod, instance)?;
                core.update_pod(pod, now);
            }
            Action::StartPod { pod } => {
                let start_time = Timestamp(jiff::Timestamp::now().as_second());
                core.mark_started(*pod, start_time, now);
            }
            Action::DeletePod { pod, .. } => {
                self.ordered_deletions.insert(*pod);
            }
            Action::PutObject(object) => core.put_object(object, now),
            Action::DeleteObject(object) => core.remove_object(object, now),
            Action::OpenWindow(_) | Action::Measure { .. } | Action::CloseWindow(_) => {}
        }
        Ok(())
    }

    fn event(&mut self, now: Moment, event: &Event, nominated: Option<&str>) -> Result<()> {
        match *event {
            Event::Bound { pod, node, .. } => {
                self.apply_early_departures(now);
                self.check_victims_left(pod);
                self.compare(pod, RealDecision::Bound(node), now)?;
            }
            Event::Rejected {
                pod, ref failure, ..
            } => {
                self.compare(pod, RealDecision::Rejected { failure, nominated }, now)?;
                self.apply_early_departures(now);
            }
            Event::Terminating { pod, .. } => {
                self.observe_departure(pod, Departure::Terminating, now)
            }
            Event::Withdrawn { pod } | Event::Deleted { pod } => {
                self.observe_departure(pod, Departure::Gone, now);
            }
            _ => {}
        }
        // Nothing here reads these two lists, so they are emptied to keep them from growing.
        for _ in self.core.drain_requeued() {}
        for _ in self.core.drain_extender_calls() {}
        Ok(())
    }
}

impl Shadow {
    pub fn new(core: Scheduler, extender_binds: ExtenderBinds) -> Self {
        Self {
            core,
            extender_binds,
            ordered_deletions: FxHashSet::default(),
            expected_victims: FxHashSet::default(),
            early_departures: Vec::new(),
            last_preemption: None,
            preemptions: FxHashMap::default(),
            agreement: Agreement::default(),
        }
    }

    /// Applies the deletions that are still held back, and returns the final count.
    pub fn finish(mut self, ended: Moment) -> Agreement {
        self.apply_early_departures(ended);
        self.agreement
    }

    /// Lets the core attempt `pod`, counts whether it decides as the real scheduler did, and then
    /// makes the core follow the real decision.
    fn compare(&mut self, pod: PodId, real: RealDecision<'_>, now: Moment) -> Result<()> {
        let popped = self
            .core
            .take(pod)
            .ok_or_else(|| Error::run("the scheduler decided on a pod that is not pending"))?;
        let compiled = popped.pod.clone();
        let real_nomination = self.nominated_node(real);
        let mut trace = Trace::default();
        let options = AttemptOptions {
            // The real scheduler breaks ties at random, so its choice wins any tie in the core.
            favoured: real.bound_node().or(real_nomination),
            trace: Some(&mut trace),
            ..AttemptOptions::default()
        };
        let attempt = self.core.attempt(popped, now, options);
        self.agreement.simulated += attempt.work;
        self.agreement.decisions += 1;

        let mut simulated = Explanation::of(&compiled, self.core.cluster());
        let mut victims = None;
        let agrees = match attempt.decision {
            Ok(placement) => real.bound_node() == Some(placement.node),
            Err(failed_attempt) => {
                let rejected = self.core.put_back(pod, failed_attempt, now, now);
                simulated.add_rejection(&rejected, self.core.cluster());
                if let Some(preemption) = &rejected.preemption {
                    let ids: Vec<PodId> =
                        preemption.victims.iter().map(|victim| victim.id).collect();
                    self.expected_victims.extend(&ids);
                    victims = Some(ids);
                }
                real.fails_like(&rejected.failure) && self.core.nomination(pod) == real_nomination
            }
        };

        if agrees {
            self.agreement.agreed += 1;
            if let Some(victims) = victims {
                let difference = self.difference(real, simulated, &trace);
                self.await_victims(pod, victims, difference);
            }
        } else if self.agreement.first_difference.is_none() {
            self.agreement.first_difference = Some(self.difference(real, simulated, &trace));
        }

        match real {
            RealDecision::Bound(_) if agrees => self.confirm_bind(pod, now),
            RealDecision::Bound(node) => {
                self.core.remove_pod(pod, now);
                self.core.add_bound(compiled, node, now);
            }
            RealDecision::Rejected { .. } if agrees => {}
            RealDecision::Rejected { .. } => {
                self.core.fail_bind(pod, now);
                self.core.renominate(pod, real_nomination, now);
            }
        }
        Ok(())
    }

    /// The node that the real scheduler nominated the pod to, if the core knows that node.
    fn nominated_node(&self, real: RealDecision<'_>) -> Option<NodeId> {
        let RealDecision::Rejected { nominated, .. } = real else {
            return None;
        };
        let node = self.core.cluster().find_node(nominated?)?;
        Some(node.id)
    }

    /// Describes both sides of the decision that was just compared.
    fn difference(
        &self,
        real: RealDecision<'_>,
        mut simulated: Explanation,
        trace: &Trace,
    ) -> Difference {
        simulated.add_trace(trace, self.core.cluster());
        let real = match real {
            RealDecision::Bound(node) => format!("bound it to {}", self.node_name(node)),
            RealDecision::Rejected { failure, nominated } => match nominated {
                Some(node) => format!("nominated it to {node}, and said: {failure}"),
                None => format!("said: {failure}"),
            },
        };
        Difference {
            decision: self.agreement.decisions,
            real,
            simulated,
        }
    }

    fn node_name(&self, node: NodeId) -> String {
        let cluster = self.core.cluster();
        match cluster.slot_of(node) {
            Some(slot) => cluster.node(slot).info.name.clone(),
            None => "a deleted node".to_owned(),
        }
    }

    fn confirm_bind(&mut self, pod: PodId, now: Moment) {
        if self.extender_binds == ExtenderBinds::Repeat {
            self.core.start_extender_bind(pod, now);
        }
        self.core.confirm_bind(pod, now);
    }

    /// Remembers a preemption until its victims can be checked against the real deletions.
    fn await_victims(&mut self, preemptor: PodId, victims: Vec<PodId>, difference: Difference) {
        let preemption = Rc::new(Preemption {
            victims,
            difference: Cell::new(Some(difference)),
        });
        self.last_preemption = Some(Rc::clone(&preemption));
        self.preemptions.insert(preemptor, preemption);
    }

    /// Applies a deletion at once if it is accounted for, and otherwise holds it back.
    fn observe_departure(&mut self, pod: PodId, departure: Departure, now: Moment) {
        let is_expected =
            self.ordered_deletions.contains(&pod) || self.expected_victims.contains(&pod);
        if is_expected || self.active_pod(pod).is_none() {
            self.apply_departure(pod, departure, now);
        } else {
            self.early_departures.push((pod, departure));
        }
    }

    fn apply_early_departures(&mut self, now: Moment) {
        for (pod, departure) in std::mem::take(&mut self.early_departures) {
            self.apply_departure(pod, departure, now);
        }
    }

    fn apply_departure(&mut self, pod: PodId, departure: Departure, now: Moment) {
        let is_victim = self.check_departing_pod(pod);
        match departure {
            Departure::Gone => {
                self.ordered_deletions.remove(&pod);
                self.core.remove_pod(pod, now);
            }
            Departure::Terminating => {
                let cause = if is_victim {
                    Termination::Preempted
                } else {
                    Termination::Deleted
                };
                self.core.mark_terminating(pod, cause, now);
            }
        }
    }

    /// Returns the pod if the core has it and its deletion has not begun.
    fn active_pod(&self, pod: PodId) -> Option<&Pod> {
        self.core.pod(pod).filter(|pod| !pod.is_terminating())
    }

    /// Returns whether a pod whose deletion begins now is a victim of the real scheduler. If it is
    /// a victim that the core did not pick, the latest preemption no longer counts as agreed.
    fn check_departing_pod(&mut self, pod: PodId) -> bool {
        let Some(name) = self.active_pod(pod).map(Pod::name) else {
            return false;
        };
        let is_victim = !self.ordered_deletions.contains(&pod);
        let was_expected = self.expected_victims.remove(&pod);
        if is_victim
            && !was_expected
            && let Some(preemption) = self.last_preemption.take()
        {
            self.count_as_difference(&preemption, &format!("preempted {name}"));
        }
        is_victim
    }

    /// Checks, as a preemptor is bound, that the core's victims have all left. A preemptor is held
    /// back until its victims are deleted, so the real scheduler did not pick one that remains.
    fn check_victims_left(&mut self, preemptor: PodId) {
        let Some(preemption) = self.preemptions.remove(&preemptor) else {
            return;
        };
        let survivor = preemption
            .victims
            .iter()
            .find_map(|victim| self.active_pod(*victim));
        if let Some(name) = survivor.map(Pod::name) {
            self.count_as_difference(&preemption, &format!("spared {name}"));
        }
    }

    /// Takes back the agreement on a preemption. `real_action` says how the real victims differed.
    fn count_as_difference(&mut self, preemption: &Preemption, real_action: &str) {
        if let Some(mut difference) = preemption.difference.take() {
            difference.real = format!("{real_action}, {}", difference.real);
            self.agreement.agreed -= 1;
            self.agreement.first_difference.get_or_insert(difference);
        }
    }
}
