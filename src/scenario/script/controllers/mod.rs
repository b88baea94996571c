//! Everything that creates, changes or deletes objects during a run is a [`Controller`], with a
//! file of its own in this folder.
//!
//! A controller that is part of the cluster is listed in [`of_cluster`]. One that an op (plan
//! instruction) starts has an arm in [`start`], or in [`for_task`] if it repeats one piece of work
//! at a set rate.

mod churn;
mod create;
mod delete;
mod disruption;
mod drain;
mod fill;
mod garbage_collector;
mod interface;
mod jobs;
mod kubelet;
mod node_lifecycle;
mod outage;
mod pacer;
mod patch;
mod perf_churn;
mod perf_devices;
mod replay;
mod resource_claims;
mod rollout_status;
mod scaled_waits;
mod selection;
mod taint_eviction;
mod update;
mod volumes;
mod workloads;
mod zone_health;

pub(super) use interface::{ClusterControllers, Context, Controller};
pub(super) use jobs::report_waiting_jobs;
pub(super) use selection::require_match;

use self::churn::ChurnController;
use self::create::{CreateController, PutController};
use self::delete::DeleteController;
use self::disruption::DisruptionController;
use self::drain::DrainController;
use self::fill::FillController;
use self::garbage_collector::GarbageCollector;
use self::jobs::{JobArrivals, JobController};
use self::kubelet::Kubelets;
use self::node_lifecycle::NodeLifecycle;
use self::outage::OutageController;
use self::patch::PatchController;
use self::perf_churn::PerfChurnController;
use self::replay::ReplayController;
use self::resource_claims::ClaimController;
use self::rollout_status::RolloutStatus;
use self::scaled_waits::ScaledWaits;
use self::taint_eviction::TaintEviction;
use self::update::UpdateController;
use self::volumes::VolumeController;
use super::world::Deletion;
use crate::base::Result;
use crate::k8s::kinds;
use crate::scenario::plan::{ControllerSpec, Task, Work, Workload};

/// Returns the controllers that run from the start of a run to its end, in the order in which they
/// are polled. One that the run has no use for is left out, because each costs time at every event.
pub(super) fn of_cluster(workload: &Workload) -> Vec<Box<dyn Controller>> {
    let mut all: Vec<Box<dyn Controller>> = Vec::new();
    if workload.uses_devices() {
        all.push(Box::new(ClaimController::default()));
    }
    // scheduler_perf's cluster has no other controller, and no kubelets.
    if !workload.has_controllers {
        return all;
    }
    all.push(Box::new(Kubelets::new(workload)));
    all.push(Box::new(GarbageCollector));
    if workload.outages().next().is_some() {
        all.push(Box::new(NodeLifecycle::new()));
    }
    if workload.may_have_evicting_taints() {
        all.push(Box::new(TaintEviction::default()));
    }
    all.extend(workloads::controllers_for(&workload.owners));
    if !workload.job_groups.is_empty() {
        all.push(Box::new(JobController::new(workload)));
    }
    if workload.creates(&kinds::DISRUPTION_BUDGET) {
        all.push(Box::new(DisruptionController::new(workload)));
    }
    if workload.may_have_claims() {
        all.push(Box::new(VolumeController));
    }
    if !workload.sped_up_groups.is_empty() {
        all.push(Box::new(ScaledWaits::new(workload)));
    }
    all
}

/// Starts the controller of an op that runs until its goal is reached.
pub(super) fn start<'a>(
    spec: &'a ControllerSpec,
    context: &mut Context<'_>,
) -> Result<Box<dyn Controller + 'a>> {
    Ok(match spec {
        ControllerSpec::Drain(drain) => Box::new(DrainController::start(drain, context)?),
        ControllerSpec::Fill(fill) => Box::new(FillController::start(fill, context)),
        ControllerSpec::Outage(outage) => Box::new(OutageController::start(outage, context)?),
        ControllerSpec::RolloutStatus(wait) => Box::new(RolloutStatus::start(wait)),
        ControllerSpec::PublishDevices(publish) => Box::new(publish),
        ControllerSpec::AllocateClaims(allocate) => Box::new(allocate),
    })
}

/// Starts the controller that does a task's work.
pub(super) fn for_task<'a>(
    task: &'a Task,
    context: &mut Context<'_>,
) -> Result<Box<dyn Controller + 'a>> {
    Ok(match &task.work {
        Work::Create(source) => Box::new(CreateController::start(task, source, context)?),
        Work::Replay {
            group,
            parts,
            window,
            timetable,
        } => Box::new(ReplayController::start(
            timetable, *group, parts, *window, context,
        )?),
        Work::CreateJobs(source) => Box::new(JobArrivals::start(task, source, context)),
        Work::PutObjects(make) => Box::new(PutController::start(task, make, context)),
        Work::Update(make) => Box::new(UpdateController::start(task, make, context)),
        Work::Delete { members, at_once } => {
            let deletion = if *at_once {
                Deletion::Immediate
            } else {
                Deletion::Graceful
            };
            Box::new(DeleteController::start(task, members, deletion, context))
        }
        Work::Patch {
            members,
            merge,
            place,
        } => Box::new(PatchController::start(task, members, merge, place, context)),
        Work::Replace { source, count } => {
            Box::new(ChurnController::start(task, source, *count, context))
        }
        Work::Cycle {
            sources,
            turns_per_phase,
        } => Box::new(PerfChurnController::start(
            task,
            sources,
            *turns_per_phase,
            context,
        )),
    })
}
