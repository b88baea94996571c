//! Turns a pod that has a node back into a pending one. The `snapshot` step does so, and so do the
//! controllers that replace a lost pod.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::base::Result;
use crate::input::Decoding;
use crate::k8s::{PodIdentity, PodOrigin, PodTemplate};

/// Which of its volumes that are backed by PersistentVolumeClaims a pod keeps when it is recreated.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KeptClaims {
    #[default]
    None,
    /// A replacement loses its ephemeral volumes, whose claims belong to the pod that it replaces.
    Persistent,
    All,
}

impl KeptClaims {
    fn keeps(self, volume: &Value) -> bool {
        let is_ephemeral = !volume["ephemeral"].is_null();
        let is_persistent = !volume["persistentVolumeClaim"].is_null();
        match self {
            Self::All => true,
            Self::Persistent => !is_ephemeral,
            Self::None => !is_ephemeral && !is_persistent,
        }
    }
}

/// Returns whether a run could place this pod again: it names one of `schedulers`, and it has no
/// resource claims unless the cluster's devices are known.
pub(crate) fn can_reschedule(
    template: &PodTemplate,
    schedulers: &[String],
    knows_devices: bool,
) -> bool {
    let spec = &template.pod.spec;
    (knows_devices || spec.resource_claims.is_empty())
        && schedulers.iter().any(|name| name == spec.scheduler_name())
}

/// Returns the template without its node and its status, as it was before its pods were scheduled.
pub(crate) fn pending_template(
    template: &PodTemplate,
    claims: KeptClaims,
) -> Result<Arc<PodTemplate>> {
    let value = pending_manifest(template, claims);
    template.revised(value, template.place.clone(), Decoding::Lenient)
}

fn pending_manifest(template: &PodTemplate, claims: KeptClaims) -> Value {
    let mut value = template.manifest.to_value();
    json_patch::merge(
        &mut value,
        &json!({"spec": {"nodeName": null}, "status": null}),
    );
    if let Some(Value::Array(volumes)) = value.pointer_mut("/spec/volumes") {
        volumes.retain(|volume| claims.keeps(volume));
    }
    value
}

/// Returns the template of pods that were pending in the dump, with the nomination that they had.
pub(crate) fn nominated_template(
    template: &PodTemplate,
    claims: KeptClaims,
) -> Result<Arc<PodTemplate>> {
    let pending = pending_template(template, claims)?;
    let mut value = pending.manifest.to_value();
    value["status"] = json!({"nominatedNodeName": template.pod.status.nominated_node_name});
    pending.revised(value, pending.place.clone(), Decoding::Lenient)
}

/// Returns the template for a replacement or a copy of one of this template's pods. Unlike the
/// original, such a pod is new to the cluster, so admission applies to it.
pub(crate) fn new_pod_template(
    template: &PodTemplate,
    claims: KeptClaims,
) -> Result<Arc<PodTemplate>> {
    let mut value = pending_manifest(template, claims);
    let not_deleted = json!({"deletionTimestamp": null, "deletionGracePeriodSeconds": null});
    json_patch::merge(&mut value["metadata"], &not_deleted);
    let pending = template.revised(value, template.place.clone(), Decoding::Lenient)?;
    Ok(PodTemplate::with_origin(pending, PodOrigin::New))
}

/// Returns the per-pod fields (name, node and start time) of a pod that has no node and has not
/// started.
pub(crate) fn pending_identity(name: String) -> PodIdentity {
    PodIdentity {
        name,
        node: String::new(),
        started: None,
    }
}
