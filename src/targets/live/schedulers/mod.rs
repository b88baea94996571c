//! The schedulers that a live run can measure, whichever API server they run against.
//!
//! The testbed and the driver see only a [`SchedulerUnderTest`]. All that is known of one
//! scheduler's flags, config and metrics is in that scheduler's folder.

mod kube_scheduler;
mod under_test;

pub(super) use self::under_test::{Encoding, Launch, SchedulerProgram, SchedulerUnderTest};
use super::options::{ApiServerKind, LiveOptions};
use crate::base::Result;
use crate::scenario::Plan;

/// Returns the scheduler that a run with these options measures.
pub(super) fn choose(plan: &Plan, options: &LiveOptions) -> Result<SchedulerUnderTest> {
    match &options.api_server {
        ApiServerKind::Cluster(cluster) => Ok(SchedulerUnderTest::already_running(
            cluster.scheduler_name.clone(),
        )),
        ApiServerKind::Endpoint { .. } | ApiServerKind::ControlPlane => {
            kube_scheduler::describe(plan, options)
        }
    }
}
