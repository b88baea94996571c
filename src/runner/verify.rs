//! Runs a real scheduler one pod at a time, and asks the simulated core about each of its decisions.

use std::collections::BTreeSet;

use super::explain::Explanation;
use crate::manifest::api::Timestamp;
use crate::model::{Error, Event, Failure, Moment, NodeId, PodId, Result, Seed, WorkCounts};
use crate::scenario::{Action, Order, Plan};
use crate::scheduler::cluster::{Life, Pod};
use crate::scheduler::{Caches, Scheduler, Steering, Trace};
use crate::target::live::{self, LiveOptions, Observer};
use crate::target::{Control, Ending};

#[derive(Default)]
pub(crate) struct Agreement {
    pub decisions: u64,
    pub agreed: u64,
    /// The core's work on those decisions.
    pub simulated: WorkCounts,
    /// From the scheduler's own metrics.
    pub real: Option<WorkCounts>,
    pub first_difference: Option<Difference>,
}

pub(crate) struct Difference {
    /// Counts from 1.
    pub decision: u64,
    /// What the real scheduler did.
    pub real: String,
    pub simulated: Explanation,
}

pub(crate) fn verify(plan: &Plan, seed: Seed, options: LiveOptions, control: &Control) -> Result<(Agreement, Ending)> {
    let options = LiveOptions { lockstep: true, ..options };
    options.check()?;
    options.check_plan(plan)?;
    plan.config.check_simulated()?;
    let extenders = crate::extender::connect(&plan.mocks, &plan.config.extenders, seed)?;
    let mut shadow = Shadow {
        core: Scheduler::new(&plan.config, extenders, seed, Caches::On),
        repeats_binds: plan.config.extenders.is_empty(),
        ordered_deletions: BTreeSet::new(),
        expected_victims: BTreeSet::new(),
        early_departures: Vec::new(),
        last_preemption: None,
        agreement: Agreement::default(),
    };
    let (outcome, real) = live::run(plan, seed, &options, control, Some(&mut shadow))?;
    shadow.apply_early_departures(outcome.ended);
    Ok((Agreement { real, ..shadow.agreement }, outcome.ending))
}

/// A core that is told all that the real scheduler is, and follows its choices.
struct Shadow {
    core: Scheduler,
    /// A mock's bind verb is called again, to keep its pool in step. A real extender's would bind twice.
    repeats_binds: bool,
    /// Any other pod that is deleted is a victim of the real scheduler.
    ordered_deletions: BTreeSet<PodId>,
    expected_victims: BTreeSet<PodId>,
    /// A victim's deletion can overtake the rejection that caused it. Each is here with whether it is gone.
    early_departures: Vec<(PodId, bool)>,
    /// The latest decision that preempted, until its victims turn out to differ.
    last_preemption: Option<Difference>,
    agreement: Agreement,
}

impl Observer for Shadow {
    fn order(&mut self, now: Moment, order: &Order) -> Result<()> {
        let core = &mut self.core;
        match &order.action {
            Action::CreateNode { node, instance } | Action::PatchNode { node, instance, .. } => {
                core.put_node(*node, instance, now)
            }
            Action::DeleteNode { node } => core.remove_node(*node, now),
            Action::CreatePod { pod, instance, placed_on, .. } => match (core.compile(*pod, instance)?, placed_on) {
                (pod, None) => _ = core.add_pending(pod, now),
                (pod, Some(node)) if !instance.template.pod.status.is_finished() => core.add_bound(pod, *node, now),
                _ => {}
            },
            Action::PatchPod { pod, instance, .. } => {
                let pod = core.compile(*pod, instance)?;
                core.update_pod(pod, now);
            }
            Action::StartPod { pod } => core.mark_started(*pod, Timestamp(jiff::Timestamp::now().as_second()), now),
            Action::DeletePod { pod, .. } => _ = self.ordered_deletions.insert(*pod),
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
                self.compare(pod, Ok(node), now)?;
            }
            Event::Rejected { pod, ref failure, .. } => {
                self.compare(pod, Err((failure, nominated)), now)?;
                self.apply_early_departures(now);
            }
            Event::Terminating { pod, .. } | Event::Withdrawn { pod } | Event::Deleted { pod } => {
                let is_gone = !matches!(event, Event::Terminating { .. });
                let is_known = self.ordered_deletions.contains(&pod) || self.expected_victims.contains(&pod);
                match is_known || self.core.pod(pod).is_none_or(Pod::is_terminating) {
                    true => self.apply_departure(pod, is_gone, now),
                    false => self.early_departures.push((pod, is_gone)),
                }
            }
            _ => {}
        }
        self.core.drain_requeued().for_each(drop);
        self.core.drain_extender_calls().for_each(drop);
        Ok(())
    }
}

/// The node that a pod was bound to, or why it was not and the node that it is nominated to.
type RealDecision<'a> = Result<NodeId, (&'a Failure, Option<&'a str>)>;

impl Shadow {
    fn node_name(&self, node: NodeId) -> String {
        let cluster = self.core.cluster();
        cluster.slot_of(node).map_or_else(|| "a deleted node".to_owned(), |slot| cluster.node(slot).info.name.clone())
    }

    fn compare(&mut self, pod: PodId, real: RealDecision<'_>, now: Moment) -> Result<()> {
        let taken =
            self.core.take(pod).ok_or_else(|| Error::run("the scheduler decided on a pod that is not pending"))?;
        let (subject, mut trace) = (taken.pod.clone(), Trace::default());
        let real_nominee = real.err().and_then(|(_, name)| Some(self.core.cluster().find_node(name?)?.id));
        let attempt =
            self.core.attempt(taken, now, Steering { favoured: real.ok().or(real_nominee), trace: Some(&mut trace) });
        self.agreement.simulated += attempt.work;
        self.agreement.decisions += 1;
        let mut simulated = Explanation::of(&subject, self.core.cluster());
        let (agrees, has_preempted) = match attempt.decision {
            Ok(placement) => (real.ok() == Some(placement.node), false),
            Err(setback) => {
                let rejected = self.core.put_back(pod, setback, now, now);
                simulated.add_rejection(&rejected, self.core.cluster());
                self.expected_victims
                    .extend(rejected.preemption.iter().flat_map(|it| &it.victims).map(|victim| victim.id));
                // An error's text names URLs and sockets, which differ between the two.
                let says_the_same = |failure: &Failure| {
                    (failure.is_error() && rejected.failure.is_error())
                        || Some(failure.to_string()) == simulated.message
                };
                (
                    real.is_err_and(|(failure, _)| says_the_same(failure)) && self.core.nomination(pod) == real_nominee,
                    rejected.preemption.is_some(),
                )
            }
        };
        self.agreement.agreed += u64::from(agrees);
        if (agrees && has_preempted) || (!agrees && self.agreement.first_difference.is_none()) {
            simulated.add_trace(&trace, self.core.cluster());
            let real = match real {
                Ok(node) => format!("bound it to {}", self.node_name(node)),
                Err((failure, None)) => format!("said: {failure}"),
                Err((failure, Some(node))) => format!("nominated it to {node}, and said: {failure}"),
            };
            let difference = Some(Difference { decision: self.agreement.decisions, real, simulated });
            *if agrees { &mut self.last_preemption } else { &mut self.agreement.first_difference } = difference;
        }
        match real {
            Ok(_) if agrees => self.confirm(pod, now),
            Ok(node) => {
                self.core.remove_pod(pod, now);
                self.core.add_bound(subject, node, now);
            }
            Err(_) if agrees => {}
            Err(_) => {
                self.core.fail_bind(pod, now);
                self.core.renominate(pod, real_nominee, now);
            }
        }
        Ok(())
    }

    fn confirm(&mut self, pod: PodId, now: Moment) {
        if self.repeats_binds {
            self.core.start_extender_bind(pod, now);
        }
        self.core.confirm_bind(pod, now);
    }

    fn apply_early_departures(&mut self, now: Moment) {
        for (pod, is_gone) in std::mem::take(&mut self.early_departures) {
            self.apply_departure(pod, is_gone, now);
        }
    }

    fn apply_departure(&mut self, pod: PodId, is_gone: bool, now: Moment) {
        let is_victim = self.note_leaving(pod);
        if is_gone {
            self.ordered_deletions.remove(&pod);
            self.core.remove_pod(pod, now);
        } else {
            self.core.mark_terminating(pod, if is_victim { Life::Preempted } else { Life::Terminating }, now);
        }
    }

    /// Says whether the pod is a victim. One that the core did not pick undoes the agreement on its preemption.
    fn note_leaving(&mut self, pod: PodId) -> bool {
        let Some(leaving) = self.core.pod(pod).filter(|leaving| !leaving.is_terminating()) else { return false };
        let (name, is_victim) = (leaving.name(), !self.ordered_deletions.contains(&pod));
        if !self.expected_victims.remove(&pod)
            && is_victim
            && let Some(mut difference) = self.last_preemption.take()
        {
            difference.real = format!("preempted {name}, {}", difference.real);
            self.agreement.agreed -= 1;
            self.agreement.first_difference.get_or_insert(difference);
        }
        is_victim
    }
}
