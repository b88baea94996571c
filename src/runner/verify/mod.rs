//! The `verify` command: runs a real scheduler one pod at a time, and checks each of its decisions
//! against the one that the simulated core takes in the same state.

mod agreement;
mod shadow;
#[cfg(test)]
mod tests;

pub(crate) use self::agreement::Agreement;
use self::shadow::{ExtenderBinds, Shadow};
use crate::base::{Result, Seed};
use crate::extender;
use crate::scenario::Plan;
use crate::scheduler::{Caches, Scheduler};
use crate::targets::live::{self, LiveOptions};
use crate::targets::{Control, Ending};

/// Runs `plan` on a real scheduler with the core beside it. Returns how far the two agreed, and how
/// the run ended.
pub(crate) fn verify(
    plan: &Plan,
    seed: Seed,
    options: LiveOptions,
    control: &Control,
) -> Result<(Agreement, Ending)> {
    let options = LiveOptions {
        lockstep: true,
        ..options
    };
    options.check()?;
    options.check_plan(plan)?;
    plan.config.check_simulated()?;
    let extenders = extender::connect(&plan.mocks, &plan.config.extenders, seed)?;
    let core = Scheduler::new(&plan.config, extenders, seed, Caches::On)?;
    let extender_binds = if plan.config.extenders.is_empty() {
        ExtenderBinds::Repeat
    } else {
        ExtenderBinds::Skip
    };
    let mut shadow = Shadow::new(core, extender_binds);
    let (outcome, real_work) = live::run(plan, seed, &options, control, Some(&mut shadow))?;
    let agreement = Agreement {
        real: real_work,
        ..shadow.finish(outcome.ended)
    };
    Ok((agreement, outcome.ending))
}
