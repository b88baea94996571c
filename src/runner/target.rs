//! Chooses between the simulation and a real scheduler, so that the rest of the runner need not
//! know which of them a plan (a checked scenario) runs against.

#[cfg(feature = "live")]
use crate::base::Error;
use crate::base::{Result, Seed};
#[cfg(feature = "live")]
use crate::k8s::{MinorVersion, Release};
use crate::results::TargetKind;
use crate::results::cost::CostModel;
use crate::results::live::KUBE_SCHEDULER;
#[cfg(feature = "live")]
use crate::scenario::ReleaseChoice;
use crate::scenario::{GangSupport, Plan};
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
    /// Whether the scheduler follows the plan's KubeSchedulerConfiguration. One in a cluster has
    /// its own, and one that is no kube-scheduler has none.
    pub fn follows_config(&self) -> bool {
        match self {
            Self::Sim => true,
            #[cfg(feature = "live")]
            Self::Live(options) => options.writes_config(),
        }
    }

    /// Returns the scheduler's name, unless it is kube-scheduler.
    pub fn other_scheduler(&self) -> Option<&str> {
        let name = match self {
            Self::Sim => KUBE_SCHEDULER,
            #[cfg(feature = "live")]
            Self::Live(options) => &options.description.name,
        };
        (name != KUBE_SCHEDULER).then_some(name)
    }

    pub fn kind(&self) -> TargetKind {
        match self {
            Self::Sim => TargetKind::Sim,
            #[cfg(feature = "live")]
            Self::Live(options) => options.kind(),
        }
    }

    /// Returns this target set to the version of Kubernetes that the user has named, if any, and
    /// the release by which to plan for it.
    #[cfg(feature = "live")]
    pub fn at_version(&self, version: Option<&str>) -> Result<(Self, ReleaseChoice)> {
        let refuse = |problem: String| Error::input(format!("--kube-version: {problem}"));
        let mut options = match (self, version) {
            (Self::Sim, None) => return Ok((Self::Sim, ReleaseChoice::OfScenario)),
            (Self::Sim, Some(version)) => {
                let release = Release::named(version).map_err(refuse)?;
                return Ok((Self::Sim, ReleaseChoice::Named(release)));
            }
            (Self::Live(options), _) => options.clone(),
        };
        options.binaries.version = version.map(str::to_owned);
        options.check()?;
        let named = version.and_then(MinorVersion::parse);
        let actual = options.scheduler_version()?;
        if let (Some(named), Some(actual), None) = (named, actual, &options.scheduler)
            && named != actual
        {
            return Err(refuse(format!(
                "the scheduler that was found is {actual}, not {named}; name its folder with \
                 --bin-dir, or leave one of the two flags out"
            )));
        }
        let release = match actual.or(named) {
            Some(version) => ReleaseChoice::OfBinary(version),
            None => ReleaseChoice::OfScenario,
        };
        Ok((Self::Live(options), release))
    }

    /// Runs `work`, which may use this target. A real target starts an async runtime, and that
    /// would panic on a thread that is within the caller's own, so it gets another thread.
    pub fn outside_async<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        if self.kind() == TargetKind::Sim {
            return work();
        }
        let outcome = std::thread::scope(|scope| scope.spawn(work).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    pub fn gang_support(&self) -> GangSupport<'_> {
        match self {
            Self::Sim => GangSupport::OfRelease,
            #[cfg(feature = "live")]
            Self::Live(options) => options.description.gang_support(),
        }
    }

    /// Refuses what this target cannot run.
    pub fn check(&self, plan: &Plan, costs: &CostModel) -> Result<()> {
        match self {
            Self::Sim => sim::check(plan, costs),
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
