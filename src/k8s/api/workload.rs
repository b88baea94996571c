//! The API types of the workloads that keep pods running, and of the objects that set their size or
//! limit it.

use serde::Deserialize;

use crate::base::Span;
use crate::k8s::{PodsOrPercent, ResourceList};

api_types! {
    /// The spec of a Deployment, ReplicaSet, ReplicationController, StatefulSet, DaemonSet or Job.
    /// Each kind has only some of these fields.
    struct WorkloadSpec {
        replicas: Option<u32>,
        min_ready_seconds: u32,
        paused: bool,
        strategy: UpdateStrategy,
        update_strategy: UpdateStrategy,
        pod_management_policy: PodManagementPolicy,
        ordinals: Ordinals,
        parallelism: Option<u32>,
        completions: Option<u32>,
        suspend: bool,
        backoff_limit: Option<u32>,
        active_deadline_seconds: Option<u32>,
        pod_failure_policy: Option<PodFailurePolicy>,
        pod_replacement_policy: Option<PodReplacementPolicy>,
    }
    ignoring {
        backoff_limit_per_index,
        completion_mode,
        managed_by,
        manual_selector,
        max_failed_indexes,
        persistent_volume_claim_retention_policy,
        progress_deadline_seconds,
        revision_history_limit,
        selector,
        service_name,
        success_policy,
        template,
        ttl_seconds_after_finished,
        volume_claim_templates,
    }

    struct UpdateStrategy {
        r#type: UpdateKind,
        rolling_update: RollingUpdate,
    }

    struct RollingUpdate {
        max_surge: Option<PodsOrPercent>,
        max_unavailable: Option<PodsOrPercent>,
        partition: u32,
    }

    struct Ordinals {
        start: u32,
    }

    struct PodFailurePolicy {
        rules: Vec<PodFailureRule>,
    }

    struct PodFailureRule {
        action: PodFailureAction,
        on_pod_conditions: Vec<ConditionPattern>,
    }
    ignoring { on_exit_codes }

    struct ConditionPattern {
        r#type: String,
        status: String,
    }

    /// The spec of a HorizontalPodAutoscaler.
    struct AutoscalerSpec {
        scale_target_ref: ScaleTarget,
        min_replicas: Option<u32>,
    }
    ignoring {
        behavior,
        max_replicas,
        metrics,
        #[serde(rename = "targetCPUUtilizationPercentage")] target_cpu_utilization_percentage,
    }

    struct ScaleTarget {
        kind: String,
        name: String,
    }
    ignoring { api_version }

    /// The spec of a ResourceQuota.
    struct QuotaSpec {
        hard: ResourceList,
        scopes: Vec<String>,
        scope_selector: ScopeSelector,
    }

    struct ScopeSelector {
        match_expressions: Vec<ScopeRequirement>,
    }

    struct ScopeRequirement {
        scope_name: String,
        operator: String,
        values: Vec<String>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum UpdateKind {
    #[default]
    #[serde(alias = "")]
    RollingUpdate,
    Recreate,
    OnDelete,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum PodManagementPolicy {
    #[default]
    #[serde(alias = "")]
    OrderedReady,
    Parallel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum PodReplacementPolicy {
    TerminatingOrFailed,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum PodFailureAction {
    #[default]
    Count,
    Ignore,
    FailJob,
    FailIndex,
}

impl WorkloadSpec {
    /// Returns how many of a Job's pods may fail before the Job does.
    pub fn backoff_limit(&self) -> u32 {
        self.backoff_limit.unwrap_or(6)
    }

    pub fn min_ready(&self) -> Span {
        Span::from_secs(self.min_ready_seconds.into())
    }

    /// Returns what a Job does about a pod that is preempted, evicted or lost with its node. All of
    /// these have the condition DisruptionTarget.
    pub fn action_on_disruption(&self) -> PodFailureAction {
        let is_disruption = |pattern: &ConditionPattern| {
            pattern.r#type == "DisruptionTarget" && matches!(pattern.status.as_str(), "" | "True")
        };
        let mut rules = self
            .pod_failure_policy
            .iter()
            .flat_map(|policy| &policy.rules);
        rules
            .find(|rule| rule.on_pod_conditions.iter().any(is_disruption))
            .map_or(PodFailureAction::Count, |rule| rule.action)
    }

    /// Returns whether a Job replaces a pod only once the pod is gone.
    pub fn replaces_only_failed_pods(&self) -> bool {
        match self.pod_replacement_policy {
            Some(policy) => policy == PodReplacementPolicy::Failed,
            None => self.pod_failure_policy.is_some(),
        }
    }
}
