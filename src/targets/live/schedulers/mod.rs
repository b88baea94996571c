//! The schedulers that a live run can measure, whichever API server they run against.
//!
//! The testbed and the driver see only a [`SchedulerUnderTest`], which is made from the scheduler's
//! `description`. `kube_scheduler` starts a build of kube-scheduler, and `command` any other.

mod command;
pub(super) mod description;
mod kube_scheduler;
mod under_test;

use std::rc::Rc;

use self::command::DescribedScheduler;
use self::description::{Grouping, Interface};
use self::under_test::PodAssignment;
pub(super) use self::under_test::{Encoding, Launch, SchedulerProgram, SchedulerUnderTest};
use super::options::LiveOptions;
use crate::base::{Result, Span};
use crate::k8s::GangApi;
use crate::scenario::Plan;

/// kube-scheduler's default `podMaxBackoffSeconds`, which is assumed for a scheduler whose config
/// is unknown.
const DEFAULT_MAX_BACKOFF: Span = Span::from_secs(10);

/// Returns the scheduler that a run with these options measures. It starts nothing.
pub(super) fn choose(plan: &Plan, options: &LiveOptions) -> Result<SchedulerUnderTest> {
    let description = &options.description;
    let scheduler_name = options
        .scheduler_name
        .as_ref()
        .or(description.scheduler_name.as_ref());
    let period = description.period;
    let mut scheduler = SchedulerUnderTest {
        name: description.name.clone(),
        program: None,
        pods: scheduler_name
            .cloned()
            .map_or(PodAssignment::AsNamed, PodAssignment::Renamed),
        grouping: description.grouping.clone(),
        is_kube_scheduler: description.is_kube_scheduler(),
        extenders: Vec::new(),
        period,
        max_backoff: DEFAULT_MAX_BACKOFF,
        // Its queues cannot be read, so the period has to outlast a backoff and two whole cycles.
        quiet_period: DEFAULT_MAX_BACKOFF + Span::SECOND + period + period,
    };
    if scheduler.grouping.is_none() && scheduler.is_kube_scheduler {
        scheduler.grouping = GangApi::of(plan.config.release).map(Grouping::of_api);
    }
    if options.api_server.is_shared_cluster() {
        return Ok(scheduler);
    }
    match &description.interface {
        Interface::KubeScheduler(spec) => kube_scheduler::describe(scheduler, spec, plan, options),
        Interface::Command(command) => {
            if command
                .metrics
                .as_ref()
                .is_some_and(|metrics| metrics.cycles.is_some())
            {
                // Its count of cycles shows when it has had its chance with every pod.
                scheduler.quiet_period = Span::SECOND;
            }
            scheduler.program = Some(Rc::new(DescribedScheduler {
                description: description.clone(),
                command: (**command).clone(),
                binary: options.scheduler_program()?,
                scheduler_name: scheduler_name.cloned().unwrap_or_default(),
                arguments: options.scheduler_arguments.clone(),
            }));
            Ok(scheduler)
        }
    }
}
