//! The API types of a node, and of the taints and tolerations that keep pods off it.

use serde::{Deserialize, Serialize};

use super::ObjectMeta;
use crate::k8s::ResourceList;

api_types! {
    struct Node {
        metadata: ObjectMeta,
        spec: NodeSpec,
        status: NodeStatus,
    }
    ignoring { api_version, kind }

    struct NodeSpec {
        unschedulable: bool,
        taints: Vec<Taint>,
    }
    ignoring {
        #[serde(rename = "podCIDR")] pod_cidr,
        #[serde(rename = "podCIDRs")] pod_cidrs,
        #[serde(rename = "providerID")] provider_id,
        config_source,
        #[serde(rename = "externalID")] external_id,
    }

    struct NodeStatus {
        capacity: ResourceList,
        allocatable: ResourceList,
        images: Vec<ContainerImage>,
        declared_features: Vec<String>,
    }
    ignoring {
        phase,
        conditions,
        addresses,
        daemon_endpoints,
        node_info,
        volumes_in_use,
        volumes_attached,
        config,
        runtime_handlers,
        features,
    }

    struct ContainerImage {
        names: Vec<String>,
        size_bytes: i64,
    }

    struct Taint {
        key: String,
        value: String,
        effect: TaintEffect,
    }
    ignoring { time_added }

    #[derive(Serialize)]
    struct Toleration {
        key: String,
        operator: TolerationOperator,
        value: String,
        effect: TaintEffect,
        #[serde(skip_serializing_if = "Option::is_none")]
        toleration_seconds: Option<i64>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum TaintEffect {
    /// No effect is stated. A toleration then covers every effect, and a taint is invalid.
    #[default]
    #[serde(rename = "")]
    Any,
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum TolerationOperator {
    #[default]
    #[serde(alias = "")]
    Equal,
    Exists,
    /// The taint's value is a greater number than the toleration's.
    Gt,
    Lt,
}

impl Node {
    /// Returns what the node offers to pods. Its capacity stands in only if it has no allocatable
    /// at all.
    pub fn allocatable(&self) -> &ResourceList {
        if self.status.allocatable.is_empty() {
            &self.status.capacity
        } else {
            &self.status.allocatable
        }
    }
}

impl Taint {
    pub fn blocks_scheduling(&self) -> bool {
        matches!(
            self.effect,
            TaintEffect::NoSchedule | TaintEffect::NoExecute
        )
    }

    pub fn is_tolerated_by(&self, tolerations: &[Toleration]) -> bool {
        tolerations.iter().any(|toleration| toleration.covers(self))
    }
}

impl Toleration {
    /// Makes a toleration of every taint with this key and effect, for any length of time.
    pub fn of(key: &str, effect: TaintEffect) -> Self {
        Self {
            key: key.to_owned(),
            operator: TolerationOperator::Exists,
            effect,
            ..Self::default()
        }
    }

    pub fn covers(&self, taint: &Taint) -> bool {
        (self.effect == TaintEffect::Any || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && self.accepts(&taint.value)
    }

    /// Whether the operator compares numbers, which takes a feature gate.
    pub fn compares_numbers(&self) -> bool {
        matches!(
            self.operator,
            TolerationOperator::Gt | TolerationOperator::Lt
        )
    }

    fn accepts(&self, taint_value: &str) -> bool {
        let numbers = || plain_integer(taint_value).zip(plain_integer(&self.value));
        match self.operator {
            TolerationOperator::Equal => self.value == taint_value,
            TolerationOperator::Exists => true,
            TolerationOperator::Gt => numbers().is_some_and(|(taint, own)| taint > own),
            TolerationOperator::Lt => numbers().is_some_and(|(taint, own)| taint < own),
        }
    }
}

/// Parses an integer that is written without a plus sign or leading zeros.
fn plain_integer(text: &str) -> Option<i64> {
    let number: i64 = text.parse().ok()?;
    (number.to_string() == text).then_some(number)
}
