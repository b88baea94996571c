//! The `verify` command: runs a real scheduler one change at a time, and checks that the simulated
//! core tries the same pods after each change, with the same outcome.

mod agreement;
mod placements;
mod retries;
mod shadow;
#[cfg(test)]
mod tests;

pub(crate) use self::agreement::{Agreement, Difference, Side, Standing, Tally};
use self::shadow::{ExtenderBinds, Shadow};
use super::Runner;
use super::target::Target;
use crate::base::{Error, ErrorKind, Result, Seed};
use crate::extender;
use crate::k8s::GangApi;
use crate::scenario::Plan;
use crate::scheduler::{Caches, Scheduler};
use crate::targets::Ending;
use crate::targets::live::{self, LiveOptions};

/// Whether `verify` also runs a plan in the simulation alone, to compare where the pods end up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FinalPlacements {
    Compare,
    Skip,
}

/// The scheduler logs no attempt for the single pods of such a cycle, so there is none to follow.
fn refuse_pod_group_cycles(plan: &Plan) -> Result<()> {
    let release = plan.config.release;
    if plan.workload.has_pod_groups() && GangApi::of(release) == Some(GangApi::PodGroup) {
        let why = format!(
            "verify cannot follow the pod-group cycle of {}; use a scheduler of 1.35, or compare \
             the results of `run` on both targets",
            release.minor_version()
        );
        return Err(Error::new(ErrorKind::Unsupported, why));
    }
    Ok(())
}

/// Runs `plan` on the runner's real scheduler with the core beside it. Returns how far the two
/// agreed, and how the run ended.
pub(crate) fn verify(
    plan: &mut Plan,
    runner: &Runner,
    final_placements: FinalPlacements,
) -> Result<(Agreement, Ending)> {
    let Target::Live(options) = &runner.target else {
        return Err(Error::input("verify needs a real scheduler"));
    };
    let options = LiveOptions {
        lockstep: true,
        ..(**options).clone()
    };
    let seed = Seed(runner.seed);
    let control = &runner.control;
    plan.config.check_simulated()?;
    refuse_pod_group_cycles(plan)?;
    for mock in &mut plan.mocks {
        mock.share_call_times();
    }
    let plan = &*plan;
    let extenders = extender::connect(&plan.mocks, &plan.config.extenders, seed)?;
    let core = Scheduler::new(&plan.config, extenders, seed, Caches::On)?;
    let extender_binds = if plan.config.extenders.is_empty() {
        ExtenderBinds::Repeat
    } else {
        ExtenderBinds::Skip
    };
    let mut shadow = Shadow::new(core, extender_binds, plan.config.max_backoff);
    let (real, real_work) = live::run(plan, seed, &options, control, Some(&mut shadow))?;
    let mut agreement = Agreement {
        real: real_work,
        warnings: real.warnings.clone(),
        ..shadow.finish()
    };
    agreement.warnings.absorb(&real.sinks.script.warnings());
    if final_placements == FinalPlacements::Skip
        || !matches!(real.ending, Ending::Completed)
        || agreement.was_left_to_chance()
    {
        return Ok((agreement, real.ending));
    }
    let simulated = Target::Sim.run(plan, seed, &runner.costs, Caches::On, control)?;
    if matches!(simulated.ending, Ending::Completed) {
        placements::compare(&real.sinks.script, &simulated.sinks.script, &mut agreement);
    }
    Ok((agreement, simulated.ending))
}
