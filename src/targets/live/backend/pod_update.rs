//! What a back end's watch reports of pods. A view holds only the few fields that the driver reads,
//! which keeps decoding cheap.

use std::sync::Arc;
use std::time::Instant;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::base::{Error, PodId};
use crate::k8s::{Object, ObjectChange};
use crate::targets::live::client::Versioned;
use crate::targets::live::pod_annotation;

/// What a back end has seen, in the order in which it happened.
pub(crate) enum PodWatchEvent {
    Pod(PodUpdate),
    /// A fresh list has just been reported pod by pod. A pod that existed before `requested_at` and
    /// is not `present` has been deleted.
    Listed {
        present: Vec<PodId>,
        requested_at: Instant,
        seen_at: Instant,
    },
    /// A resource claim has been stored or removed.
    Claim(Arc<Object>, ObjectChange),
    /// The watch or another background task has failed, which ends the run.
    Fault(Error),
}

pub(crate) struct PodUpdate {
    pub pod: PodId,
    pub view: PodView,
    /// Whether the pod's object has been removed. The view then shows its last state.
    pub is_gone: bool,
    pub seen_at: Instant,
}

/// Declares structs with public fields that are decoded from camelCase JSON and may all be missing.
macro_rules! views {
    ($(struct $name:ident { $($(#[$meta:meta])* $field:ident: $kind:ty,)* })*) => {
        $(
            #[derive(Clone, Default, Deserialize)]
            #[serde(default, rename_all = "camelCase")]
            pub(crate) struct $name {
                $($(#[$meta])* pub $field: $kind,)*
            }
        )*
    };
}

views! {
    struct PodView {
        metadata: Metadata,
        spec: Spec,
        status: Status,
    }

    struct Metadata {
        resource_version: String,
        annotations: Annotations,
        finalizers: Vec<IgnoredAny>,
        deletion_timestamp: Option<IgnoredAny>,
        deletion_grace_period_seconds: u64,
    }

    struct Annotations {
        #[serde(rename = "schedbench/pod")]
        pod: String,
    }

    struct Spec {
        node_name: String,
        scheduling_gates: Vec<IgnoredAny>,
    }

    struct Status {
        phase: String,
        nominated_node_name: String,
        conditions: Vec<Condition>,
    }

    struct Condition {
        r#type: String,
        status: String,
        reason: String,
        message: String,
    }
}

impl Versioned for PodView {
    fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }
}

impl PodView {
    /// Returns `None` for a pod that the scenario did not create.
    pub(super) fn id(&self) -> Option<PodId> {
        pod_annotation::decode(&self.metadata.annotations.pod)
    }

    /// Returns the reason of the DisruptionTarget condition, which says why the pod is about to be
    /// deleted.
    pub fn disruption(&self) -> Option<&str> {
        let mut conditions = self.status.conditions.iter();
        let target = conditions
            .find(|condition| condition.r#type == "DisruptionTarget" && condition.status == "True");
        target.map(|condition| condition.reason.as_str())
    }

    /// Returns the condition in which the scheduler reports its last failed attempt.
    pub fn rejection(&self) -> Option<&Condition> {
        let mut conditions = self.status.conditions.iter();
        conditions.find(|condition| {
            condition.r#type == "PodScheduled"
                && condition.status == "False"
                && condition.reason != "SchedulingGated"
        })
    }
}
