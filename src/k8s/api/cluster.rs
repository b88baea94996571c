//! The API types of the kinds that select pods or set rules for them: Services, workload
//! controllers, disruption budgets, priority and runtime classes, and limit ranges.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{PreemptionPolicy, Toleration};
use crate::k8s::{LabelSelector, Labels, PodsOrPercent, ResourceList};

api_types! {
    /// A Service or a ReplicationController. The selector of both is a plain map of labels.
    struct ServiceLike {
        spec: ServiceLikeSpec,
    }
    ignoring { api_version, kind, metadata, status }

    struct ServiceLikeSpec {
        selector: Labels,
    }
    ignoring all other_fields;

    /// A ReplicaSet or a StatefulSet, as the scheduler reads it.
    struct PodOwner {
        spec: PodOwnerSpec,
    }
    ignoring { api_version, kind, metadata, status }

    struct PodOwnerSpec {
        selector: Option<LabelSelector>,
    }
    ignoring all other_fields;

    struct DisruptionBudget {
        spec: DisruptionBudgetSpec,
        status: DisruptionBudgetStatus,
    }
    ignoring { api_version, kind, metadata }

    struct DisruptionBudgetSpec {
        selector: Option<LabelSelector>,
        min_available: Option<PodsOrPercent>,
        max_unavailable: Option<PodsOrPercent>,
        unhealthy_pod_eviction_policy: UnhealthyPodEvictionPolicy,
    }

    struct DisruptionBudgetStatus {
        disruptions_allowed: i32,
        disrupted_pods: BTreeMap<String, String>,
    }
    ignoring all other_fields;

    struct PriorityClass {
        value: i32,
        global_default: bool,
        preemption_policy: PreemptionPolicy,
    }
    ignoring { api_version, kind, metadata, description }

    struct RuntimeClass {
        overhead: Overhead,
        scheduling: RuntimeScheduling,
    }
    ignoring { api_version, kind, metadata, handler }

    struct Overhead {
        pod_fixed: ResourceList,
    }

    struct RuntimeScheduling {
        node_selector: Labels,
        tolerations: Vec<Toleration>,
    }

    struct LimitRange {
        spec: LimitRangeSpec,
    }
    ignoring { api_version, kind, metadata, status }

    struct LimitRangeSpec {
        limits: Vec<LimitRangeItem>,
    }

    struct LimitRangeItem {
        r#type: String,
        min: ResourceList,
        max: ResourceList,
        default: ResourceList,
        default_request: ResourceList,
    }
    ignoring { max_limit_request_ratio }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum UnhealthyPodEvictionPolicy {
    #[default]
    IfHealthyBudget,
    AlwaysAllow,
}
