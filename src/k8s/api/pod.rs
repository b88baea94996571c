//! The API types of a pod: its containers, its rules for placement, and its status.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    ObjectMeta, Resources, SchedulingGroup, Timestamp, Toleration, Volume, WorkloadReference,
};
use crate::base::Span;
use crate::k8s::names::DEFAULT_SCHEDULER;
use crate::k8s::{LabelSelector, Labels, NodeSelector, NodeSelectorTerm, ResourceList};

const DEFAULT_GRACE_PERIOD_SECONDS: u64 = 30;

api_types! {
    struct Pod {
        metadata: ObjectMeta,
        spec: Arc<PodSpec>,
        status: PodStatus,
    }
    ignoring { api_version, kind }

    struct PodSpec {
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        resources: Resources,
        overhead: ResourceList,
        node_name: String,
        node_selector: Labels,
        affinity: Affinity,
        tolerations: Vec<Toleration>,
        topology_spread_constraints: Vec<SpreadConstraint>,
        priority: Option<i32>,
        priority_class_name: String,
        preemption_policy: Option<PreemptionPolicy>,
        runtime_class_name: String,
        scheduler_name: String,
        scheduling_gates: Vec<SchedulingGate>,
        resource_claims: Vec<PodResourceClaim>,
        workload_ref: Option<WorkloadReference>,
        scheduling_group: Option<SchedulingGroup>,
        host_network: bool,
        host_users: Option<bool>,
        volumes: Vec<Volume>,
        termination_grace_period_seconds: Option<u64>,
    }
    ignoring {
        active_deadline_seconds,
        automount_service_account_token,
        dns_config,
        dns_policy,
        enable_service_links,
        ephemeral_containers,
        host_aliases,
        #[serde(rename = "hostIPC")] host_ipc,
        #[serde(rename = "hostPID")] host_pid,
        hostname,
        hostname_override,
        image_pull_secrets,
        os,
        readiness_gates,
        restart_policy,
        security_context,
        service_account,
        service_account_name,
        #[serde(rename = "setHostnameAsFQDN")] set_hostname_as_fqdn,
        share_process_namespace,
        subdomain,
    }

    struct SchedulingGate {
        name: String,
    }

    /// An entry of a pod's `resourceClaims`, or of the `resourceClaimStatuses` in its status.
    struct PodResourceClaim {
        name: String,
        resource_claim_name: String,
        resource_claim_template_name: String,
    }
    ignoring { source }

    struct Container {
        name: String,
        image: String,
        resources: Resources,
        ports: Vec<ContainerPort>,
        restart_policy: String,
        restart_policy_rules: Vec<RestartRule>,
    }
    ignoring {
        args,
        command,
        env,
        env_from,
        image_pull_policy,
        lifecycle,
        liveness_probe,
        readiness_probe,
        resize_policy,
        security_context,
        startup_probe,
        stdin,
        stdin_once,
        termination_message_path,
        termination_message_policy,
        tty,
        volume_devices,
        volume_mounts,
        working_dir,
    }

    struct RestartRule {
        action: String,
    }
    ignoring { exit_codes }

    struct ContainerPort {
        container_port: u16,
        host_port: u16,
        #[serde(rename = "hostIP")]
        host_ip: String,
        protocol: Protocol,
    }
    ignoring { name }

    struct Affinity {
        node_affinity: NodeAffinity,
        pod_affinity: PodAffinity,
        pod_anti_affinity: PodAffinity,
    }

    struct NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Option<NodeSelector>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Option<Vec<PreferredNodeTerm>>,
    }

    struct PreferredNodeTerm {
        weight: i32,
        preference: NodeSelectorTerm,
    }

    struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Vec<PodAffinityTerm>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Vec<PreferredPodTerm>,
    }

    struct PreferredPodTerm {
        weight: i32,
        pod_affinity_term: PodAffinityTerm,
    }

    struct PodAffinityTerm {
        label_selector: Option<LabelSelector>,
        namespaces: Vec<String>,
        namespace_selector: Option<LabelSelector>,
        topology_key: String,
        match_label_keys: Vec<String>,
        mismatch_label_keys: Vec<String>,
    }

    struct SpreadConstraint {
        max_skew: i32,
        topology_key: String,
        when_unsatisfiable: Option<WhenUnsatisfiable>,
        label_selector: Option<LabelSelector>,
        min_domains: Option<i32>,
        node_affinity_policy: Option<InclusionPolicy>,
        node_taints_policy: Option<InclusionPolicy>,
        match_label_keys: Vec<String>,
    }

    struct PodStatus {
        phase: String,
        start_time: Option<Timestamp>,
        nominated_node_name: String,
        conditions: Vec<PodCondition>,
        container_statuses: Vec<ContainerStatus>,
        init_container_statuses: Vec<ContainerStatus>,
        resources: Option<Resources>,
        allocated_resources: ResourceList,
        resource_claim_statuses: Vec<PodResourceClaim>,
    }
    ignoring all other_fields;

    struct PodCondition {
        r#type: String,
        status: String,
        reason: String,
    }
    ignoring all other_fields;

    struct ContainerStatus {
        name: String,
        resources: Option<Resources>,
        allocated_resources: ResourceList,
    }
    ignoring all other_fields;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Protocol {
    #[default]
    #[serde(alias = "")]
    Tcp,
    Udp,
    Sctp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) enum PreemptionPolicy {
    #[default]
    PreemptLowerPriority,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) enum WhenUnsatisfiable {
    DoNotSchedule,
    ScheduleAnyway,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) enum InclusionPolicy {
    Honor,
    Ignore,
}

impl PodSpec {
    /// Whether the pod names one of kube-scheduler's pod groups.
    pub fn names_pod_group(&self) -> bool {
        self.workload_ref.is_some() || self.scheduling_group.is_some()
    }

    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }

    pub fn scheduler_name(&self) -> &str {
        if self.scheduler_name.is_empty() {
            DEFAULT_SCHEDULER
        } else {
            &self.scheduler_name
        }
    }

    pub fn grace_period(&self) -> Span {
        let stated = self.termination_grace_period_seconds;
        Span::from_secs(stated.unwrap_or(DEFAULT_GRACE_PERIOD_SECONDS))
    }
}

impl Container {
    /// Whether this init container keeps running beside the pod's other containers.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl NodeAffinity {
    pub fn preferred_terms(&self) -> &[PreferredNodeTerm] {
        self.preferred.as_deref().unwrap_or_default()
    }
}

impl PodStatus {
    /// Whether the pod has run to its end. The scheduler never sees such a pod.
    pub fn is_finished(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }

    pub fn condition(&self, kind: &str) -> Option<&PodCondition> {
        self.conditions
            .iter()
            .find(|condition| condition.r#type == kind)
    }
}
