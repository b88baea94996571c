//! The simulated target: it runs a scenario's script against the scheduler core on a virtual clock.
//! The clock jumps from one event to the next, and a cost model says how long each attempt takes.

mod agenda;
mod api;
mod binding;
mod claims;
mod cost;
mod cost_file;
mod cycles;
mod decision_timer;
mod decision_times;
mod feature_gates;
mod flush_rounds;
mod pod_groups;
mod preflight;
#[cfg(test)]
mod properties;
mod round;
mod stall_guard;
mod token_bucket;
mod windows;

use std::panic::{self, AssertUnwindSafe};

use rustc_hash::FxHashMap;

pub(crate) use decision_timer::Timed;
pub(crate) use decision_times::DecisionTimes;
pub(crate) use preflight::check;

use self::agenda::{Agenda, BindInFlight, Binding, Due};
use self::round::{FlushRound, GroupRound};
use self::stall_guard::StallGuard;
use self::token_bucket::TokenBucket;
use self::windows::Windows;
use super::{Control, Ending, EventSinks, Outcome};
use crate::base::limits::{LONGEST_RUN, MAX_IDLE_EVENTS};
use crate::base::{
    Error, Event, Moment, PodId, Result, Seed, Span, WarningCode, Warnings, WorkCounts,
};
use crate::extender::Mock;
use crate::host::error_of_panic;
use crate::results::cost::{CostModel, Extent};
use crate::scenario::{Order, Plan, Wake};
use crate::scheduler::{Caches, Scheduler};

/// One simulated run.
pub(crate) struct Sim<'a> {
    plan: &'a Plan,
    costs: &'a CostModel,
    now: Moment,
    scheduler: Scheduler,
    sinks: EventSinks<'a>,
    agenda: Agenda,
    /// When the current scheduling cycle ends, and the next may start.
    busy_until: Moment,
    rate_limiter: TokenBucket,
    has_extenders: bool,
    /// The pods whose PreBind steps are under way.
    in_pre_bind: FxHashMap<PodId, Binding>,
    /// The pods that a Permit plugin has made wait.
    awaiting_permit: FxHashMap<PodId, Binding>,
    /// The latest cycles of pod groups that do not fit.
    group_round: GroupRound,
    /// The latest retries of hopeless pods. Any order of the script voids this.
    flush_round: Option<FlushRound>,
    /// The binds that an extender has yet to answer.
    extender_binds: Vec<BindInFlight>,
    /// A buffer for the script's orders, which is kept to save allocations.
    orders: Vec<Order>,
    /// When the script has to be polled next.
    script_due: Moment,
    stall_guard: StallGuard,
    /// The work of every attempt so far.
    work: WorkCounts,
    windows: Windows,
    /// The most nodes and the most bound pods that any attempt has seen.
    extent: Extent,
    /// The wall times of the decisions so far, if a benchmark asks for them.
    decision_times: Option<Box<DecisionTimes>>,
}

/// Whether the scenario's script has more to do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Running,
    Finished,
}

impl<'a> Sim<'a> {
    pub fn new(
        plan: &'a Plan,
        seed: Seed,
        costs: &'a CostModel,
        caches: Caches,
        control: &'a Control,
    ) -> Result<Self> {
        let extenders = crate::extender::connect(&plan.mocks, &plan.config.extenders, seed)?;
        Ok(Self {
            plan,
            costs,
            now: Moment::START,
            has_extenders: !extenders.is_empty(),
            scheduler: Scheduler::new(&plan.config, extenders, seed, caches)?,
            sinks: EventSinks::new(plan, seed, Span::ZERO, control),
            agenda: Agenda::default(),
            busy_until: Moment::START,
            rate_limiter: TokenBucket::new(plan.config.rate_limit),
            in_pre_bind: FxHashMap::default(),
            awaiting_permit: FxHashMap::default(),
            group_round: GroupRound::default(),
            flush_round: None,
            extender_binds: Vec::new(),
            orders: Vec::new(),
            script_due: Moment::START,
            stall_guard: StallGuard::new(MAX_IDLE_EVENTS),
            work: WorkCounts::default(),
            windows: Windows::default(),
            extent: Extent::default(),
            decision_times: None,
        })
    }

    pub fn run(self) -> Outcome<'a> {
        self.run_by(Self::step_to_the_end)
    }

    /// Runs `steps` and then finishes the run. A panic fails the run, which keeps its figures so
    /// far. If the run has a library user's plugin or extender, the panic may be a failed assertion
    /// of theirs, so it is passed on to them instead.
    fn run_by(mut self, steps: impl FnOnce(&mut Self) -> Ending) -> Outcome<'a> {
        let runs_users_code =
            self.plan.config.user_plugin().is_some() || self.plan.mocks.iter().any(Mock::is_custom);
        let ending = match panic::catch_unwind(AssertUnwindSafe(|| steps(&mut self))) {
            Ok(ending) => ending,
            Err(panic) if runs_users_code => panic::resume_unwind(panic),
            Err(panic) => Ending::Failed(error_of_panic(&*panic)),
        };
        match self.scheduler.contract_violation().cloned() {
            Some(error) => self.finish(Ending::Failed(error)),
            None => self.finish(ending),
        }
    }

    fn step_to_the_end(&mut self) -> Ending {
        loop {
            match self.step() {
                Ok(Progress::Running) if self.sinks.is_interrupted() => return Ending::Interrupted,
                Ok(Progress::Running) => {}
                Ok(Progress::Finished) => return Ending::Completed,
                Err(error) => return Ending::Failed(error),
            }
        }
    }

    /// Does everything that is due now, and moves the clock to the next event.
    fn step(&mut self) -> Result<Progress> {
        self.stall_guard.count_event(self.sinks.binds)?;
        while let Some(due) = self.agenda.pop_due(self.now) {
            self.handle(due);
        }
        if self.scheduler.next_tick() <= self.now {
            if self.scheduler.next_flush() <= self.now {
                self.skip_flush_rounds();
            }
            self.scheduler.tick(self.now);
        }
        if self.scheduler.has_news_of_claims() {
            self.report_claims();
        }
        self.report_requeued();
        if self.script_due <= self.now && self.follow_script()? == Progress::Finished {
            return Ok(Progress::Finished);
        }
        // All the orders of one moment come before its cycle, so that it makes no difference how
        // the script divides them into batches.
        if self.script_due <= self.now {
            return Ok(Progress::Running);
        }
        if self.busy_until <= self.now {
            self.start_cycle();
        }
        self.advance_clock()?;
        Ok(Progress::Running)
    }

    #[inline]
    fn advance_clock(&mut self) -> Result<()> {
        let cycle_end = if self.busy_until > self.now {
            self.busy_until
        } else {
            Moment::NEVER
        };
        let mut next = self
            .agenda
            .next_time()
            .min(self.script_due)
            .min(cycle_end)
            .min(self.scheduler.next_tick());
        if !self.extender_binds.is_empty() {
            next = self.await_extender_binds(next);
        }
        if next.since_start() > LONGEST_RUN {
            return Err(Error::run(
                "the simulated clock passed 100 years; raise the scenario's rates, or shorten its \
                 waits",
            ));
        }
        self.now = next.max(self.now);
        Ok(())
    }

    fn handle(&mut self, due: Due) {
        match due {
            Due::PermitDeadline(pod) => self.reach_permit_deadline(pod),
            Due::StartPreBind(binding) => self.start_pre_bind(binding),
            Due::EndPreBind(binding) => self.end_pre_bind(binding),
            Due::StartBind(binding) => self.start_bind(binding),
            Due::ExtenderReplied(answered) => self.finish_extender_bind(*answered),
            Due::Bound(binding) => self.confirm_bind(binding),
            Due::Rejected(attempt) => self.report_rejection(attempt),
            Due::Repeated(attempts) => self
                .sinks
                .recorder
                .record(self.now, &Event::Repeated(attempts)),
            Due::NoNewVictims(pod) => self.report_if_left_waiting(pod),
            Due::DeleteVictims { preemptor, victims } => self.delete_victims(preemptor, victims),
        }
    }

    /// Polls the script, and carries out the orders that it gives.
    fn follow_script(&mut self) -> Result<Progress> {
        let Wake::At(due) = self.sinks.poll(self.now, &mut self.orders)? else {
            return Ok(Progress::Finished);
        };
        self.script_due = due;
        if !self.orders.is_empty() {
            let mut orders = std::mem::take(&mut self.orders);
            for Order { action, origin } in orders.drain(..) {
                let outcome = self.carry_out(action);
                self.sinks.script.acknowledge(origin, outcome);
            }
            self.orders = orders;
            self.flush_round = None;
            self.script_due = self.now;
        }
        Ok(Progress::Running)
    }

    /// Reports an event. The script may be waiting for it, so the script is polled again.
    fn tell(&mut self, event: &Event) {
        self.sinks.tell(self.now, event);
        self.script_due = self.now;
    }

    fn report_requeued(&mut self) {
        for pod in self.scheduler.drain_requeued() {
            self.sinks.tell(self.now, &Event::Requeued { pod });
        }
    }

    fn finish(mut self, ending: Ending) -> Outcome<'a> {
        if let Some(window) = self.windows.open_id() {
            self.close_window(window);
        }
        Outcome {
            warnings: self.warnings(),
            is_repeatable: self.is_repeatable(),
            sinks: self.sinks,
            ending,
            ended: self.now,
            scheduler_version: format!("simulated v{}", self.plan.config.release.version()),
            cost_model: Some(self.costs.without_probes()),
            time_spent: self
                .costs
                .time_spent(&self.windows.work, self.windows.extender_time),
            live: None,
            scheduler_log: None,
        }
    }

    /// Returns whether the same seed gives the same run again. The config's extenders, unlike
    /// mocks, are real servers.
    fn is_repeatable(&self) -> bool {
        self.plan.config.extenders.is_empty()
    }

    fn warnings(&self) -> Warnings {
        let mut warnings = preflight::warnings(self.plan);
        self.costs
            .warn_of_limits(self.plan, self.extent, &mut warnings);
        if !self.is_repeatable() {
            warnings.raise(
                WarningCode::NotRepeatable,
                "calls to real extenders add their real time to the simulated clock, so this run \
                 is not repeatable",
            );
        }
        if let Some(limit) = self.plan.config.rate_limit
            && self.rate_limiter.total_wait > Span::ZERO
        {
            let message = format!(
                "the config's client limit of {} requests a second held up binds",
                limit.per_second
            );
            warnings.raise(WarningCode::RateLimited, message);
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::RunRecord;
    use crate::scenario::{Nodes, Pods, Scenario};

    #[test]
    fn retries_that_are_only_counted_give_the_figures_of_those_carried_out() {
        let pods = |name, cpu| Pods::new(name, 4).request("cpu", cpu).lifetime("7h");
        let scenario = Scenario::new("backlog")
            .step(Nodes::new("node", 2).capacity("cpu", 4))
            .step(pods("large", "3").measure(true))
            .step(pods("hopeless", "5").measure(true));
        let plan = Plan::of(&scenario).unwrap();
        let costs = CostModel::default();
        let control = Control::default();
        let [(few_steps, counted), (all_steps, carried_out)] =
            [Caches::On, Caches::Off].map(|caches| {
                let mut sim = Sim::new(&plan, Seed(1), &costs, caches, &control).unwrap();
                let mut steps = 0;
                while sim.step().unwrap() == Progress::Running {
                    steps += 1;
                }
                let outcome = sim.finish(Ending::Completed);
                let mut run = RunRecord::default();
                outcome.sinks.recorder.finish(outcome.ended, &mut run);
                let figures = (run.figures.measured, run.figures.work);
                (steps, (figures, run.timeline, run.failure_reasons))
            });
        assert_eq!(counted, carried_out);
        assert!(few_steps * 4 < all_steps, "{few_steps} and {all_steps}");
    }

    #[test]
    fn a_panic_fails_the_run_and_keeps_what_it_had_bound() {
        let scenario = Scenario::new("any")
            .step(Nodes::new("node", 2))
            .step(Pods::new("pod", 20));
        let plan = Plan::of(&scenario).unwrap();
        let costs = CostModel::default();
        let control = Control::default();
        let sim = Sim::new(&plan, Seed(1), &costs, Caches::On, &control).unwrap();
        let outcome = sim.run_by(|sim| {
            while sim.sinks.binds < 5 {
                sim.step().unwrap();
            }
            panic!("on purpose")
        });
        let Ending::Failed(error) = &outcome.ending else {
            panic!("the run did not fail");
        };
        assert!(error.to_string().ends_with("panicked: on purpose"));
        let pods = outcome.sinks.script.pods();
        assert_eq!(pods.filter(|(.., node)| node.is_some()).count(), 5);
    }
}
