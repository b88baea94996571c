//! Checks a metric against a run's plan, so that a gate (one of a scenario's `expect` checks) that
//! can never have a value fails at once and not after a long run.

use super::metrics::{Availability, List, Metric, Period, Topic, usual_items};
use crate::base::Verb;
use crate::results::TargetKind;
use crate::results::live::{COMPANION_PREFIX, KUBE_SCHEDULER};

/// What is known of a run from its plan.
pub(crate) struct PlannedRun<'a> {
    pub target: TargetKind,
    /// The name of a scheduler other than kube-scheduler.
    pub scheduler: Option<&'a str>,
    pub windows: Vec<&'a str>,
    pub groups: Vec<&'a str>,
    pub measured_groups: Vec<&'a str>,
    /// The workloads that own pods.
    pub workloads: Vec<&'a str>,
    /// The pod groups that consist of jobs.
    pub job_groups: Vec<&'a str>,
    /// Each extender's name and verbs.
    pub extenders: Vec<(&'a str, Vec<Verb>)>,
}

impl PlannedRun<'_> {
    /// Fails if `metric` can never have a value in this run. The error names the fix.
    pub fn check_metric(&self, metric: &Metric) -> Result<(), String> {
        if let Some(reason) = self.why_target_lacks(metric) {
            // A misspelt item is reported first, because changing the target would not fix it.
            if metric.topic() == Topic::Live {
                self.check_items(metric, TargetKind::ControlPlane)?;
            }
            let target = self.target.name();
            return Err(format!(
                "`{metric}` has no value on the target {target}, as {reason}; use another target, \
                 or give the gate the `targets` that it is for"
            ));
        }
        if metric.topic() == Topic::Jobs && self.job_groups.is_empty() {
            return Err(format!(
                "the scenario has no jobs, so `{metric}` has no value; add a `jobs` step, or map \
                 a trace's column `workers`"
            ));
        }
        if metric.topic() == Topic::Workloads && self.workloads.is_empty() {
            return Err(format!(
                "no pod has an owner, so `{metric}` has no value; give a `pods` step \
                 `deployments: 1`, or a workload as its `template`"
            ));
        }
        self.check_items(metric, self.target)?;
        self.check_verb(metric)?;
        if let Some(group) = metric.item(List::Groups)
            && !self.measured_groups.contains(&group)
        {
            return Err(format!(
                "no pod of the group {group} is measured, so `{metric}` has no value; add \
                 `measure: true` to its step"
            ));
        }
        if metric.period() == Period::MeasuredWindows && self.measured_groups.is_empty() {
            return Err(format!(
                "no pod is measured, so `{metric}` would say nothing; add `measure: true` to a \
                 step that creates pods, or use placement.pendingPods, which covers all pods"
            ));
        }
        Ok(())
    }

    /// Returns why this run's target never has a value for `metric`, if it never does.
    fn why_target_lacks(&self, metric: &Metric) -> Option<&'static str> {
        use Availability::{OwnRealScheduler, OwnScheduler, RealScheduler, Simulation};

        match (self.target, metric.availability()) {
            (TargetKind::Sim, RealScheduler | OwnRealScheduler) => {
                Some("only a real scheduler has it")
            }
            (TargetKind::Sim, _) => None,
            (_, Simulation) => Some("only the simulation has it"),
            (TargetKind::Cluster, OwnScheduler | OwnRealScheduler) => {
                Some("a cluster's scheduler does not tell it")
            }
            _ => None,
        }
    }

    /// Fails if the metric names an item, such as a group, that a run on `target` will not have.
    fn check_items(&self, metric: &Metric, target: TargetKind) -> Result<(), String> {
        for (list, name) in metric.items() {
            // A companion is a command that `--companion` runs beside the scheduler. The plan does
            // not know how many there are, so any number is accepted.
            let is_companion = list == List::Processes && name.starts_with(COMPANION_PREFIX);
            if let Some(known) = self.items_of(list, target)
                && !known.iter().any(|item| item == name)
                && !is_companion
            {
                return Err(metric.no_such(name, known.iter().map(String::as_str)));
            }
        }
        Ok(())
    }

    /// Returns the names of the items that `list` will have, or `None` if only the run can tell.
    fn items_of(&self, list: List, target: TargetKind) -> Option<Vec<String>> {
        let names = match list {
            List::Windows => self.windows.clone(),
            List::Groups | List::GroupOutcomes => self.groups.clone(),
            List::Workloads => self.workloads.clone(),
            List::JobGroups => self.job_groups.clone(),
            List::ZoneBinds => self.measured_groups.clone(),
            List::Extenders => self.extenders.iter().map(|(name, _)| *name).collect(),
            List::Attempts => usual_items::ATTEMPT_RESULTS.to_vec(),
            List::ExtensionPoints => usual_items::extension_points().collect(),
            List::QueuePending => usual_items::QUEUES.to_vec(),
            List::Processes => processes(target, self.scheduler.unwrap_or(KUBE_SCHEDULER)),
            List::TimeSpent if self.scheduler.is_some() => return None,
            List::TimeSpent => return Some(usual_items::phases(target, self.extender_verbs())),
            List::Zones
            | List::Usage
            | List::HeldByJobs
            | List::Allocation
            | List::Stranded
            | List::PendingDemand
            | List::Skew
            | List::Plugins
            | List::QueueIncoming
            | List::RateLimiter => return None,
        };
        Some(names.into_iter().map(str::to_owned).collect())
    }

    /// Fails if the metric names a verb that its extender is not configured with.
    fn check_verb(&self, metric: &Metric) -> Result<(), String> {
        let (Topic::Extender(verb) | Topic::ExtenderCalls(verb)) = metric.topic() else {
            return Ok(());
        };
        let configured: Vec<&str> = self
            .extender_verbs()
            .filter(|(extender, _)| metric.item(List::Extenders) == Some(extender))
            .map(|(_, verb)| verb)
            .collect();
        if configured.contains(&verb.name()) {
            Ok(())
        } else {
            Err(metric.no_such(verb.name(), configured))
        }
    }

    /// Returns each extender's name with each of its verbs.
    fn extender_verbs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.extenders
            .iter()
            .flat_map(|(name, verbs)| verbs.iter().map(|verb| (*name, verb.name())))
    }
}

/// Returns the processes whose CPU and memory use is recorded on `target`, apart from `--companion`
/// commands.
fn processes(target: TargetKind, scheduler: &str) -> Vec<&str> {
    match target {
        TargetKind::Sim | TargetKind::Cluster => vec!["schedbench"],
        TargetKind::KubeScheduler => vec!["schedbench", scheduler],
        TargetKind::ControlPlane => vec!["schedbench", scheduler, "kube-apiserver", "etcd"],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::TargetKind::{Cluster, ControlPlane, KubeScheduler, Sim};

    fn check(target: TargetKind, metric: &str) -> Result<(), String> {
        let run = PlannedRun {
            target,
            scheduler: None,
            windows: vec!["main"],
            groups: vec!["web", "web.v2", "warm-up"],
            measured_groups: vec!["web", "web.v2"],
            workloads: vec!["shop/web"],
            job_groups: vec!["web"],
            extenders: vec![("gpu.example", vec![Verb::Filter])],
        };
        run.check_metric(&Metric::parse(metric)?)
    }

    #[test]
    fn names_follow_the_json_and_may_hold_dots() {
        for (target, name) in [
            (Sim, "latency.p99"),
            (Sim, "work.nodesFiltered"),
            (Sim, "simulator.podsPerSecond"),
            (Sim, "windows.main.throughput.overall"),
            (Sim, "groups.web.v2.pods.unscheduled"),
            (Sim, "extenders.gpu.example.filter.latency.p99"),
            (Sim, "zones.eu.west.binds.web.v2"),
            (Sim, "zones.eu.west.nodes"),
            (Sim, "workloads.shop/web.fewestReady"),
            (Sim, "jobs.groups.web.wait.p99"),
            (Sim, "usage.nvidia.com/gpu.mean"),
            (Sim, "timeSpent.waiting for extenders.seconds"),
            (Cluster, "placement.allocation.nvidia.com/gpu"),
            (KubeScheduler, "timeSpent.PreFilter.seconds"),
            (KubeScheduler, "live.cpuSecondsPerPod"),
            (KubeScheduler, "live.scheduler.plugins.Mine/Filter.mean"),
            (KubeScheduler, "live.processes.companion-2.peakMemoryBytes"),
            (ControlPlane, "live.processes.etcd.cpuSeconds"),
        ] {
            assert_eq!(check(target, name), Ok(()));
        }
    }

    #[test]
    fn a_metric_that_can_never_have_a_value_gets_its_fix() {
        for (target, name, fix) in [
            (Sim, "latncy.p99", "did you mean `latency`?"),
            (Sim, "groups.wev.latency.p99", "did you mean `web`?"),
            (Sim, "throughput", "add one of: overall, whileBacklogged"),
            (Sim, "latency.p99.x", "end it at `p99`"),
            (Sim, "latency.histogram", "use one of"),
            (Sim, "status", "there is no `status`"),
            (Sim, "", "use one of"),
            (
                Sim,
                "groups.warm-up.pods.unscheduled",
                "add `measure: true`",
            ),
            (
                Sim,
                "extenders.gpu.example.bind.errors",
                "there is no `bind`",
            ),
            (Sim, "zones.a.nonsense", "there is no `nonsense`"),
            (Sim, "zones.a.binds.warm-up", "there is no `warm-up`"),
            (Sim, "timeSpent.Filter.seconds", "there is no `Filter`"),
            (Sim, "live.firstBind", "only a real scheduler"),
            (Sim, "live.nonsense", "there is no `nonsense`"),
            (KubeScheduler, "live.nonsense", "there is no `nonsense`"),
            (
                KubeScheduler,
                "live.scheduler.extensionPoints.Filtr.total",
                "did you mean `Filter`?",
            ),
            (
                KubeScheduler,
                "live.processes.etcd.cpuSeconds",
                "there is no `etcd`",
            ),
            (
                KubeScheduler,
                "groups.web.queueWait.p99",
                "only the simulation",
            ),
            (
                ControlPlane,
                "windows.main.simulator.podsPerSecond",
                "only the simulation",
            ),
            (Cluster, "work.attempts", "does not tell"),
        ] {
            let error = check(target, name).unwrap_err();
            assert!(error.contains(fix), "{name}: {error}");
        }
    }
}
