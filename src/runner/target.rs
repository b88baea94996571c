//! Picks what a plan runs against.

use super::Runner;
use crate::model::{Result, Seed, TargetKind};
use crate::scenario::Plan;
use crate::scheduler::Caches;
use crate::target::{Outcome, sim};

#[derive(Clone, Debug)]
pub(crate) enum Target {
    Sim,
}

impl Target {
    pub fn kind(&self) -> TargetKind {
        match self {
            Self::Sim => TargetKind::Sim,
        }
    }

    /// Refuses what this target cannot run.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        match self {
            Self::Sim => sim::check(plan),
        }
    }

    pub fn run<'a>(&self, plan: &'a Plan, seed: Seed, runner: &'a Runner) -> Result<Outcome<'a>> {
        match self {
            Self::Sim => Ok(sim::Sim::new(plan, seed, &runner.costs, Caches::On, &runner.control)?.run()),
        }
    }
}
