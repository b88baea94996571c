//! Hazards: the ways in which a run's fake nodes and pods could harm a cluster, or the cluster
//! could invalidate the run's result, however well the two are isolated. A run is refused for each
//! hazard that the user has not accepted with `--accept-hazard`.

mod cluster_pods;
mod daemons;

use indexmap::IndexSet;

pub(super) use self::cluster_pods::gains_empty_domain;
use self::daemons::PodSizes;
use super::additions::Additions;
use super::daemon_sets::DaemonSets;
use super::survey::Survey;
use crate::base::{Error, Result, WarningCode, Warnings};

const MAX_NAMED_CAUSES: usize = 5;

/// A way in which a run and a cluster could interfere. [`Hazard::harm`] describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hazard {
    TopologySpread,
    PodCidrs,
    Autoscaler,
    PendingPods,
    PodAntiAffinity,
    HostPorts,
    TopologyRouting,
    TolerantWorkloads,
    DaemonSetRollout,
    DaemonSetScores,
    RealDomains,
    SchedulerConfig,
    ClusterNotRead,
}

impl Hazard {
    pub const ALL: [Self; 13] = [
        Self::TopologySpread,
        Self::PodCidrs,
        Self::Autoscaler,
        Self::PendingPods,
        Self::PodAntiAffinity,
        Self::HostPorts,
        Self::TopologyRouting,
        Self::TolerantWorkloads,
        Self::DaemonSetRollout,
        Self::DaemonSetScores,
        Self::RealDomains,
        Self::SchedulerConfig,
        Self::ClusterNotRead,
    ];

    /// Returns the name that `--accept-hazard` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::TopologySpread => "topology-spread",
            Self::PodCidrs => "pod-cidrs",
            Self::Autoscaler => "autoscaler",
            Self::PendingPods => "pending-pods",
            Self::PodAntiAffinity => "pod-anti-affinity",
            Self::HostPorts => "host-ports",
            Self::TopologyRouting => "topology-routing",
            Self::TolerantWorkloads => "tolerant-workloads",
            Self::DaemonSetRollout => "daemon-set-rollout",
            Self::DaemonSetScores => "daemon-set-scores",
            Self::RealDomains => "real-domains",
            Self::SchedulerConfig => "scheduler-config",
            Self::ClusterNotRead => "cluster-not-read",
        }
    }

    /// Returns what could go wrong. In a message, the list of causes follows this text, and is what
    /// "these" refers to.
    fn harm(self) -> &'static str {
        match self {
            Self::TopologySpread => {
                "the fake nodes count as empty domains, so new pods of these would stay pending"
            }
            Self::PodCidrs => {
                "the cluster gives every node a range of pod addresses, so the fake nodes could \
                 leave none for a real one"
            }
            Self::Autoscaler => {
                "an autoscaler counts the fake nodes, so it could stop adding real ones, or scale \
                 wrongly"
            }
            Self::PendingPods => {
                "these have pending pods that tolerate the fake nodes' taint, and could be bound \
                 there"
            }
            Self::PodAntiAffinity => {
                "these avoid pods like the run's in other namespaces, and share a domain with the \
                 fake nodes"
            }
            Self::HostPorts => {
                "these would take a host port on the fake nodes that the run's pods need"
            }
            Self::TopologyRouting => {
                "the fake nodes would change or turn off the routing by zone of these"
            }
            Self::TolerantWorkloads => {
                "these tolerate the fake nodes' taint, so their next pods could be bound there and \
                 never run"
            }
            Self::DaemonSetRollout => {
                "these are being rolled out, and their pods on the fake nodes never become ready, \
                 which holds that up"
            }
            Self::DaemonSetScores => {
                "the pods of these count in the fake nodes' scores, and would change which nodes \
                 the run's pods get"
            }
            Self::RealDomains => {
                "the run's pods spread with `nodeAffinityPolicy: Ignore`, so the cluster's nodes \
                 count as empty domains"
            }
            Self::SchedulerConfig => {
                "a run cannot configure the cluster's scheduler, which may not have what the \
                 scenario sets"
            }
            Self::ClusterNotRead => {
                "other hazards cannot be ruled out, because you may not read these"
            }
        }
    }

    /// Returns the advice on how to avoid the hazard.
    fn fix(self) -> &'static str {
        match self {
            Self::TolerantWorkloads => "keep them to real nodes with a node selector",
            Self::DaemonSetRollout => "wait until the rollout is over",
            Self::DaemonSetScores => "use --target control-plane",
            Self::RealDomains => "leave that policy out",
            Self::SchedulerConfig => "use --target kube-scheduler",
            Self::ClusterNotRead => "get the rights that docs/cluster.md lists",
            _ => "use another cluster",
        }
    }

    fn describe(self, causes: &[String]) -> String {
        let mut named = causes[..causes.len().min(MAX_NAMED_CAUSES)].join(", ");
        if causes.len() > MAX_NAMED_CAUSES {
            named += &format!(" and {} more", causes.len() - MAX_NAMED_CAUSES);
        }
        format!("hazard {}: {}: {named}", self.name(), self.harm())
    }

    /// Returns the message with which a run is refused or stopped for this hazard.
    pub(super) fn refusal(self, causes: &[String]) -> String {
        format!(
            "{}; {}, or pass --accept-hazard {}",
            self.describe(causes),
            self.fix(),
            self.name()
        )
    }
}

/// Refuses the run for every hazard that the user has not accepted, and adds a warning for each
/// accepted one that is present.
pub(super) fn check(
    survey: &Survey,
    run: &Additions,
    accepted: &[Hazard],
    warnings: &mut Warnings,
) -> Result<()> {
    let mut refusals = Vec::new();
    for hazard in Hazard::ALL {
        let causes: Vec<String> = causes_of(hazard, survey, run).into_iter().collect();
        if causes.is_empty() {
            continue;
        }
        if accepted.contains(&hazard) {
            // Results get published, so they do not name the cluster's workloads.
            warnings.raise(
                WarningCode::HazardAccepted,
                format!("the run went ahead despite the hazard {}", hazard.name()),
            );
        } else {
            refusals.push(Error::input(hazard.refusal(&causes)));
        }
    }
    match refusals.into_iter().reduce(Error::and) {
        Some(all_refusals) => Err(all_refusals),
        None => Ok(()),
    }
}

/// Stops a run for the hazards of DaemonSets that are new or have changed since the cluster was
/// surveyed before the run.
pub(super) fn check_daemon_sets(
    daemon_sets: &DaemonSets,
    run: &Additions,
    accepted: &[Hazard],
) -> Result<()> {
    let found = [
        (
            Hazard::DaemonSetRollout,
            daemons::blocked_rollouts(daemon_sets, run),
        ),
        (
            Hazard::DaemonSetScores,
            daemons::score_changers(daemon_sets, run, PodSizes::of(run)),
        ),
        (
            Hazard::HostPorts,
            daemons::host_port_users(daemon_sets, run),
        ),
    ];
    for (hazard, causes) in found {
        if !causes.is_empty() && !accepted.contains(&hazard) {
            return Err(Error::run(hazard.refusal(&Vec::from_iter(causes))));
        }
    }
    Ok(())
}

/// Returns the error that must stop the run if its pods turn out to differ in their resource
/// requests, or `None` if that would do no harm or the user has accepted it.
pub(super) fn fault_of_mixed_sizes(
    daemon_sets: &DaemonSets,
    run: &Additions,
    accepted: &[Hazard],
) -> Option<Error> {
    let causes = Vec::from_iter(daemons::score_changers(daemon_sets, run, PodSizes::Several));
    let is_fault = !causes.is_empty() && !accepted.contains(&Hazard::DaemonSetScores);
    is_fault.then(|| Error::run(Hazard::DaemonSetScores.refusal(&causes)))
}

/// Names what in the cluster or the scenario brings the hazard about. The set is empty if the
/// hazard is absent.
fn causes_of(hazard: Hazard, survey: &Survey, run: &Additions) -> IndexSet<String> {
    if run.nodes.is_empty() {
        return IndexSet::new();
    }
    match hazard {
        Hazard::TopologySpread => cluster_pods::owners_with(survey, |spec| {
            gains_empty_domain(spec, &survey.nodes, run.nodes)
        }),
        Hazard::PodCidrs => survey
            .node_with_pod_cidr
            .iter()
            .map(|name| format!("Node {name} has one"))
            .collect(),
        Hazard::Autoscaler => cluster_pods::autoscalers(survey),
        Hazard::PendingPods => cluster_pods::pending_pods(survey, run),
        Hazard::PodAntiAffinity => cluster_pods::owners_with(survey, |spec| {
            let mut terms = spec.affinity.pod_anti_affinity.required.iter();
            terms.any(|term| cluster_pods::avoids_run(term, survey, run))
        }),
        Hazard::HostPorts => daemons::host_port_users(&survey.daemon_sets, run),
        Hazard::TopologyRouting => cluster_pods::services_routed_by_zone(survey),
        Hazard::TolerantWorkloads => cluster_pods::tolerant_workloads(survey, run),
        Hazard::DaemonSetRollout => daemons::blocked_rollouts(&survey.daemon_sets, run),
        Hazard::DaemonSetScores => {
            daemons::score_changers(&survey.daemon_sets, run, PodSizes::of(run))
        }
        Hazard::RealDomains => cluster_pods::keys_with_real_domains(survey, run),
        Hazard::SchedulerConfig => run.scheduler_settings.iter().cloned().collect(),
        Hazard::ClusterNotRead => survey
            .unread
            .iter()
            .map(|resource| (*resource).to_owned())
            .collect(),
    }
}
