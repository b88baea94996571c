//! The requests with which a run stands in for Kubernetes' ResourceClaim controller, on the
//! in-memory API server and on a real one alike.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::k8s::api::ResourceClaim;
use crate::k8s::{ClaimChange, Object};

/// The claims that are made for one pod from its templates.
pub(super) struct NewClaims {
    pub namespace: String,
    pub pod: String,
    /// The manifest of each claim, with the name of its entry in the pod's `resourceClaims`.
    pub claims: Vec<(String, Value)>,
    pub stage: ClaimStage,
}

/// How much of the controller's work on a new pod is to be done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ClaimStage {
    Creation,
    /// The claims exist, and are to be named in the pod's status.
    Naming,
    Both,
}

impl NewClaims {
    /// Yields the claims to create, with their owner. The scheduler checks that against the pod's
    /// UID.
    pub fn owned_by(&self, stored_pod: &Value) -> impl Iterator<Item = Value> {
        let owner = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "name": self.pod,
            "uid": stored_pod["metadata"]["uid"],
            "controller": true,
        });
        let claims = self
            .claims
            .iter()
            .filter(|_| self.stage != ClaimStage::Naming);
        claims.map(move |(_, manifest)| {
            let mut manifest = manifest.clone();
            manifest["metadata"]["ownerReferences"] = json!([owner]);
            manifest
        })
    }

    /// Returns the patch that records the claims in the pod's status, if that is due.
    pub fn pod_patch(&self) -> Option<Value> {
        let status = |(entry, manifest): &(String, Value)| json!({"name": entry, "resourceClaimName": manifest["metadata"]["name"]});
        let statuses: Vec<Value> = self.claims.iter().map(status).collect();
        let patch = json!({"status": {"resourceClaimStatuses": statuses}});
        (self.stage != ClaimStage::Creation).then_some(patch)
    }
}

/// The requests that make one change to a stored claim, in the order in which they are sent.
#[derive(Default)]
pub(super) struct ClaimRequests {
    /// This names the version that it was made for, since the scheduler writes the status too.
    pub status_patch: Option<Value>,
    pub finalizers_patch: Option<Value>,
    pub deletes: bool,
}

impl ClaimRequests {
    pub fn of(change: &ClaimChange, manifest: &Value) -> Self {
        let Ok(stored) = ResourceClaim::deserialize(manifest) else {
            return Self::default();
        };
        let claim = change.applied_to(&stored);
        let mut status = json!({"reservedFor": claim.status.reserved_for});
        if claim.status.allocation.is_none() {
            status["allocation"] = Value::Null;
        }
        let version = json!({"resourceVersion": manifest["metadata"]["resourceVersion"]});
        let finalizers = &claim.metadata.finalizers;
        Self {
            status_patch: (claim.status != stored.status)
                .then(|| json!({"metadata": version, "status": status})),
            finalizers_patch: (*finalizers != stored.metadata.finalizers)
                .then(|| json!({"metadata": {"finalizers": finalizers}})),
            deletes: change.deletes(&claim),
        }
    }
}

/// Reads a claim that a watch has shown.
pub(super) fn watched_claim(manifest: &Value) -> Option<Arc<Object>> {
    ResourceClaim::deserialize(manifest)
        .ok()
        .map(Object::of_claim)
}
