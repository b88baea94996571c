//! The part of [`Runner`] that registers and checks plugins which the library's user wrote.

use serde::de::DeserializeOwned;

use super::{FIRST_REPEAT, Placement, Run, Runner};
use crate::base::{Error, Result};
use crate::scenario::Scenario;
use crate::scheduler::Caches;
use crate::scheduler::custom::plugin::Plugin;
use crate::scheduler::custom::user_plugin;

impl Runner {
    /// Lets scheduler configs enable a [plugin](crate::plugin) by its name.
    ///
    /// `build` is given the plugin's `args` from `pluginConfig`, or `()` if it takes none. It is
    /// called for each profile that enables the plugin, once to check the config and again for each
    /// run. Its error should name the fix.
    pub fn plugin<P: Plugin, Args: DeserializeOwned + 'static>(
        mut self,
        build: impl Fn(Args) -> Result<P, String> + Send + Sync + 'static,
    ) -> Self {
        self.plugins.push(user_plugin(build));
        self
    }

    /// Tests the plugins' [cache keys](crate::plugin::Reuse): runs the scenario with caches and
    /// without, and fails if any decision or reason differs. The second run is slow, so keep the
    /// scenario small.
    pub fn check_plugin_caching(&self, scenario: &Scenario) -> Result<()> {
        let plan = self.plan(scenario)?;
        if plan.config.user_plugin().is_none() {
            return Err(Error::input(
                "the scheduler config enables none of the runner's plugins; enable one to check it",
            ));
        }
        if !plan.config.extenders.is_empty() {
            return Err(Error::input(
                "runs with a real extender differ anyway; check with a mock in its place",
            ));
        }
        let run_with = |caches| {
            let runner = Self {
                caches,
                keeps_placements: true,
                ..self.clone()
            };
            let run = runner.run_plan(&plan, FIRST_REPEAT)?;
            match run.failure {
                Some(error) => Err(error),
                None => Ok(run),
            }
        };
        let cached = run_with(Caches::On)?;
        let uncached = run_with(Caches::Off)?;
        match first_difference(&cached, &uncached) {
            None => Ok(()),
            Some(difference) => Err(Error::run(format!(
                "{difference}; a class in `filter_reuse` or `score_reuse` leaves out something \
                 that the answer reads, or the answer lasts less long than claimed"
            ))),
        }
    }
}

/// Describes the first way in which a run with caches differs from one without.
fn first_difference(cached: &Run, uncached: &Run) -> Option<String> {
    for (with, without) in cached.placements.iter().zip(&uncached.placements) {
        if with.pod == without.pod && with != without {
            let Placement { namespace, pod, .. } = with;
            return Some(format!(
                "{namespace}/{pod} ends {} with caches, but {} without",
                describe_placement(with),
                describe_placement(without)
            ));
        }
    }
    let difference = if cached.placement_digest() != uncached.placement_digest() {
        "pods are bound to other nodes"
    } else if cached.record.failure_reasons != uncached.record.failure_reasons {
        "attempts fail for other reasons"
    } else if cached.record.figures.work != uncached.record.figures.work {
        "the work counts are not the same"
    } else {
        return None;
    };
    Some(format!("{difference} with caches as against without"))
}

fn describe_placement(placement: &Placement) -> String {
    match &placement.node {
        Some(node) => format!("on {node}"),
        None => "pending".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Nodes;
    use crate::results::TargetKind;
    use crate::runner::checks::refuse_user_plugins;
    use crate::scenario::Plan;
    use crate::scenario::PlanSettings;

    struct Mine;

    impl Plugin for Mine {
        const NAME: &'static str = "Mine";
        type CycleState = ();
        type NodeState = ();
        type Reservation = ();
    }

    #[test]
    fn an_unknown_plugin_fails_only_the_simulation_but_a_misspelt_one_fails_the_plan() {
        let plan_with = |name: &str| {
            let queue_sort = json!({"disabled": [{"name": "*"}], "enabled": [{"name": name}]});
            let args = json!([{"name": name, "args": {"permitWaitingTimeSeconds": 10}}]);
            let config =
                json!({"profiles": [{"plugins": {"queueSort": queue_sort}, "pluginConfig": args}]});
            Plan::of(
                &Scenario::new("any")
                    .step(Nodes::new("worker", 1))
                    .scheduler(config),
            )
        };
        let error =
            crate::targets::sim::check(&plan_with("Coscheduling").unwrap(), &Default::default())
                .unwrap_err();
        assert!(
            error.to_string().contains("unknown plugin `Coscheduling`"),
            "{error}"
        );
        let error = plan_with("PrioritySrot").err().unwrap().to_string();
        assert!(error.contains("did you mean `PrioritySort`?"));
    }

    #[test]
    fn only_the_simulation_takes_a_config_that_enables_a_users_plugin() {
        let config =
            json!({"profiles": [{"plugins": {"filter": {"enabled": [{"name": "Mine"}]}}}]});
        let plugins = [user_plugin(|()| Ok(Mine))];
        let plain = Scenario::new("any").step(Nodes::new("worker", 1));
        let settings = PlanSettings {
            user_plugins: &plugins,
            ..PlanSettings::default()
        };
        let enabling = Plan::with(&plain.clone().scheduler(config), settings).unwrap();
        assert_eq!(refuse_user_plugins(&enabling, TargetKind::Sim), Ok(()));
        for target in [
            TargetKind::KubeScheduler,
            TargetKind::ControlPlane,
            TargetKind::Cluster,
        ] {
            let error = refuse_user_plugins(&enabling, target).unwrap_err();
            assert!(error.to_string().contains("the plugin Mine"), "{error}");
            assert_eq!(
                refuse_user_plugins(&Plan::with(&plain, settings).unwrap(), target),
                Ok(())
            );
        }
    }
}
