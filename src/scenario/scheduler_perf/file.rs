//! The fields of a scheduler_perf file, under upstream's names. A field whose name begins with an
//! underscore is accepted and has no effect here.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::base::Span;
use crate::input::{ShortOrLong, Written};
use crate::k8s::{Labels, ResourceList};
use crate::scenario::spec::Params;

/// Declares structs whose fields are all optional.
macro_rules! fields {
    ($(
        $(#[$meta:meta])*
        struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $kind:ty,)* }
    )*) => {
        $(
            $(#[$meta])*
            #[derive(Clone, Debug, Default, Deserialize)]
            #[serde(default, rename_all = "camelCase")]
            pub(crate) struct $name {
                $($(#[$field_meta])* pub $field: $kind,)*
            }
        )*
    };
}

fields! {
    /// A test case: a list of ops, and the workloads that run them with different params.
    struct Case {
        name: String,
        labels: Vec<String>,
        feature_gates: BTreeMap<String, bool>,
        workload_template: Vec<Value>,
        workloads: Vec<WorkloadFile>,
        default_pod_template_path: Option<String>,
        scheduler_config_path: Option<String>,
        #[serde(rename = "metricsCollectorConfig")]
        _metrics_collector_config: Value,
        default_threshold_metric_selector: Option<MetricSelector>,
    }

    struct WorkloadFile {
        name: String,
        labels: Vec<String>,
        params: Params,
        feature_gates: BTreeMap<String, bool>,
        threshold: Option<ShortOrLong<f64, BTreeMap<String, f64>>>,
        threshold_metric_selector: Option<MetricSelector>,
    }

    struct MetricSelector {
        name: String,
        #[serde(rename = "labels")]
        _labels: Labels,
        expect_lower: bool,
        data_bucket: Option<String>,
    }

    struct CreateNodes {
        count: u64,
        count_param: Option<String>,
        node_template_path: Option<String>,
        template_params: Params,
        node_allocatable_strategy: Option<AllocatableStrategy>,
        label_node_prepare_strategy: Option<LabelStrategy>,
        unique_node_label_strategy: Option<LabelStrategy>,
    }

    struct AllocatableStrategy {
        /// Upstream sends this where the API server ignores it.
        #[serde(rename = "nodeAllocatable")]
        _node_allocatable: ResourceList,
        csi_node_allocatable: BTreeMap<String, Value>,
        migrated_plugins: Vec<String>,
    }

    struct LabelStrategy {
        label_key: String,
        label_values: Vec<String>,
    }

    struct CreateNamespaces {
        prefix: String,
        count: u64,
        count_param: Option<String>,
        namespace_template_path: Option<String>,
    }

    struct CreatePods {
        #[serde(rename = "opcode")]
        _opcode: String,
        count: u64,
        count_param: Option<String>,
        count_multiplier_param: Option<String>,
        namespace: Option<String>,
        pod_template_path: Option<String>,
        template_params: Params,
        collect_metrics: bool,
        skip_wait_to_completion: bool,
        steady_state: bool,
        steady_state_param: Option<String>,
        duration: Option<Written<Span>>,
        duration_param: Option<String>,
        persistent_volume_template_path: Option<String>,
        persistent_volume_claim_template_path: Option<String>,
        signature_batch_size: Option<u64>,
        signature_batch_size_param: Option<String>,
    }

    struct CreatePodSets {
        count: u64,
        count_param: Option<String>,
        namespace_prefix: String,
        create_pods_op: CreatePods,
    }

    struct DeletePods {
        namespace: String,
        label_selector: Labels,
        delete_pods_per_second: u32,
        skip_wait_to_completion: bool,
    }

    struct Churn {
        mode: Option<ChurnMode>,
        template_paths: Vec<String>,
        number: u64,
        interval_milliseconds: u64,
        namespace: Option<String>,
    }

    struct Barrier {
        namespaces: Vec<String>,
        label_selector: Labels,
        stage_requirement: Option<StageRequirement>,
    }

    struct Sleep {
        duration: Option<Written<Span>>,
        duration_param: Option<String>,
    }

    struct WaitForPodGroups {
        namespace: String,
        count: u64,
        count_param: Option<String>,
    }

    /// The fields of `createAny`, `updateAny`, `createResourceClaims` and `createPodGroups`.
    struct AnyOp {
        template_path: String,
        template_params: Params,
        namespace: Option<String>,
        count: Option<u64>,
        count_param: Option<String>,
        update_per_second: u32,
        #[serde(rename = "subresources")]
        _subresources: Vec<String>,
    }

    struct CreateResourceDriver {
        driver_name: String,
        nodes: String,
        max_claims_per_node: u64,
        max_claims_per_node_param: Option<String>,
        #[serde(rename = "structuredParameters")]
        _structured_parameters: bool,
    }

    struct AllocResourceClaims {
        namespace: String,
    }

    struct StartCollecting {
        name: String,
        namespaces: Vec<String>,
        label_selector: Labels,
    }

    /// The fields of an op that has only its opcode.
    struct NoFields {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ChurnMode {
    Create,
    Recreate,
}

/// What a barrier waits for its pods to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum StageRequirement {
    Scheduled,
    Attempted,
}
