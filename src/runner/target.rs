//! Chooses between the simulation and a real scheduler, so that the rest of the runner need not
//! know which of them a plan (a checked scenario) runs against.

use crate::base::{Result, Seed};
use crate::results::TargetKind;
use crate::results::cost::CostModel;
use crate::scenario::Plan;
use crate::scheduler::Caches;
#[cfg(feature = "live")]
use crate::targets::live;
use crate::targets::{Control, Outcome, sim};

/// What a plan runs against, with the options that it takes to start it.
#[derive(Clone, Debug)]
pub(crate) enum Target {
    Sim,
    #[cfg(feature = "live")]
    Live(Box<live::LiveOptions>),
}

impl Target {
    pub fn kind(&self) -> TargetKind {
        match self {
            Self::Sim => TargetKind::Sim,
            #[cfg(feature = "live")]
            Self::Live(options) => options.kind(),
        }
    }

    /// Refuses what this target cannot run.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        match self {
            Self::Sim => sim::check(plan),
            #[cfg(feature = "live")]
            Self::Live(options) => options.check_plan(plan),
        }
    }

    /// Runs the plan once. Only the simulation uses `costs` and `caches`.
    pub fn run<'a>(
        &self,
        plan: &'a Plan,
        seed: Seed,
        costs: &'a CostModel,
        caches: Caches,
        control: &'a Control,
    ) -> Result<Outcome<'a>> {
        match self {
            Self::Sim => Ok(sim::Sim::new(plan, seed, costs, caches, control)?.run()),
            #[cfg(feature = "live")]
            Self::Live(options) => {
                let (outcome, _) = live::run(plan, seed, options, control, None)?;
                Ok(outcome)
            }
        }
    }
}
