//! The API types by which kube-scheduler knows of pod groups: the Workload of 1.35, and the
//! PodGroup of 1.36.

use super::ObjectMeta;

api_types! {
    /// A Workload of the API group `scheduling.k8s.io`. From 1.36 it only has templates, which the
    /// scheduler does not read.
    struct SchedulingWorkload {
        metadata: ObjectMeta,
        spec: SchedulingWorkloadSpec,
    }
    ignoring { api_version, kind }

    struct SchedulingWorkloadSpec {
        pod_groups: Vec<NamedPodGroup>,
    }
    ignoring { controller_ref, pod_group_templates }

    struct NamedPodGroup {
        name: String,
        policy: PodGroupPolicy,
    }

    struct PodGroup {
        metadata: ObjectMeta,
        spec: PodGroupSpec,
    }
    ignoring { api_version, kind, status }

    /// The ignored fields take effect only under feature gates that a simulation refuses.
    struct PodGroupSpec {
        scheduling_policy: PodGroupPolicy,
    }
    ignoring {
        disruption_mode,
        pod_group_template_ref,
        priority,
        priority_class_name,
        resource_claims,
        scheduling_constraints,
    }

    /// Exactly one of the two fields is set.
    struct PodGroupPolicy {
        basic: Option<BasicPolicy>,
        gang: Option<GangPolicy>,
    }

    struct BasicPolicy {}

    struct GangPolicy {
        min_count: u32,
    }

    /// A pod's `workloadRef`.
    struct WorkloadReference {
        name: String,
        pod_group: String,
        pod_group_replica_key: String,
    }

    /// A pod's `schedulingGroup`.
    struct SchedulingGroup {
        pod_group_name: String,
    }
}
