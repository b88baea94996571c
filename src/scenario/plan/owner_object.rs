//! Gives a pod its reference to an owner, and makes the owner's object, from which the scheduler's
//! default topology spread constraints get their selector.

use std::sync::Arc;

use serde_json::{Value, json};

use super::owner::ControllerKind;
use super::pod_base::PodBase;
use crate::base::Result;
use crate::input::Place;
use crate::k8s::{LabelSelector, Object, kinds};

/// The direct owner of some pods. That of a Deployment's pods is a ReplicaSet.
pub(super) struct OwnerObject {
    pub controller: ControllerKind,
    pub name: String,
    pub selector: LabelSelector,
}

impl OwnerObject {
    /// Gives `pod` a reference to this owner. Returns the owner's object if it is of a kind that
    /// the scheduler reads. That has zero replicas, so a real cluster's controllers create no pods
    /// for it.
    pub fn adopt(&self, pod: &mut Value, place: &Place) -> Result<Option<Arc<Object>>> {
        let kind = match self.controller {
            ControllerKind::ReplicaSet => &kinds::REPLICA_SET,
            ControllerKind::StatefulSet => &kinds::STATEFUL_SET,
            ControllerKind::DaemonSet => &kinds::DAEMON_SET,
            ControllerKind::Job => &kinds::JOB,
        };
        // The last part of a UID holds 48 bits.
        let name_hash = xxhash_rust::xxh3::xxh3_64(self.name.as_bytes()) >> 16;
        pod["metadata"]["ownerReferences"] = json!([{
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "name": self.name,
            "uid": format!("00000000-0000-4000-8000-{name_hash:012x}"),
            "controller": true,
        }]);
        if matches!(
            self.controller,
            ControllerKind::DaemonSet | ControllerKind::Job
        ) {
            return Ok(None);
        }
        let template = json!({
            "metadata": {"labels": pod["metadata"]["labels"]},
            "spec": PodBase::plain().manifest["spec"],
        });
        let manifest = json!({
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "metadata": {"name": self.name, "namespace": pod["metadata"]["namespace"]},
            "spec": {"replicas": 0, "selector": self.selector, "template": template},
        });
        Object::generated(manifest, place).map(Some)
    }
}
