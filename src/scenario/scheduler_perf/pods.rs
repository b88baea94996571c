//! Makes the pods that scheduler_perf's ops create, and the volumes that come with them.

use std::sync::Arc;

use serde_json::json;

use super::amount_pattern::AmountPattern;
use super::blueprint::{Blueprint, Contents, FIRST_DRAW, maker_by_text};
use super::objects::{decode_object, naming, patched, with_default_kind};
use crate::base::Result;
use crate::input::{Decoding, Document};
use crate::k8s::{Object, PodInstance, PodTemplate};
use crate::scenario::plan::{Draw, FIRST_ORDINAL, Maker, NewPod};

/// What an op adds to each of its pods.
#[derive(Default)]
pub(super) struct PodExtras {
    pub volumes: Option<VolumeTemplates>,
    /// How many pods in a row get the same value of the label `signature`.
    pub signature_batch: Option<u64>,
}

/// The manifests from which each pod gets a PersistentVolume and a PersistentVolumeClaim of its
/// own.
pub(super) struct VolumeTemplates {
    pub volume: Document,
    pub claim: Document,
}

/// What an op's pods depend on, apart from their manifest.
pub(super) struct PodSetting {
    /// The index of the op.
    pub op: usize,
    pub namespace: String,
    pub decoding: Decoding,
    /// Whether an earlier op creates a LimitRange. Admission then has to see each pod's amounts,
    /// because it may add a limit that is too low for them.
    pub has_limit_ranges: bool,
}

/// Returns a sample pod, which planning checks, and the maker of an op's pods.
pub(super) fn pod_maker(
    blueprint: Blueprint,
    setting: PodSetting,
    extras: PodExtras,
) -> Result<(Arc<PodTemplate>, Maker<NewPod>)> {
    let namespace = setting.namespace.clone();
    let (sample, make_instance) = instance_maker(blueprint, setting, &extras)?;
    let volume_objects = move |index| match &extras.volumes {
        Some(templates) => bound_volume(templates, &namespace, index),
        None => Ok(Vec::new()),
    };
    // Making the first pod's volume now finds errors in the templates during planning, and not
    // during the run.
    volume_objects(0)?;
    let make: Maker<NewPod> = Arc::new(move |draw| {
        let volume_objects = volume_objects(draw.index)?;
        let mut instance = make_instance(draw)?;
        instance.ordinal = draw.ordinal;
        Ok(NewPod {
            volume_objects,
            ..instance.into()
        })
    });
    Ok((sample.template, make))
}

/// Returns a sample pod and a maker of pods that have yet to get their ordinals.
fn instance_maker(
    blueprint: Blueprint,
    setting: PodSetting,
    extras: &PodExtras,
) -> Result<(PodInstance, Maker<PodInstance>)> {
    let has_volumes = extras.volumes.is_some();
    let signature_batch = extras.signature_batch;
    let decode = move |document, draw: Draw| {
        let mut patch = json!({"metadata": {"namespace": setting.namespace}});
        if let Some(size) = signature_batch {
            let batch = draw.index / size.max(1);
            patch["metadata"]["labels"] = json!({"signature": format!("signature-label-{batch}")});
        }
        if has_volumes {
            let claim = json!({"claimName": claim_name(draw.index)});
            patch["spec"] = json!({"volumes": [{"name": "vol", "persistentVolumeClaim": claim}]});
        }
        let document = patched(with_default_kind(document, "Pod"), &patch);
        let template = PodTemplate::decode(document, setting.decoding)?;
        let naming = naming(&template.pod.metadata, setting.op, &template.place)?;
        let template = PodTemplate::renamed(template, naming);
        Ok(PodInstance::of(template, FIRST_ORDINAL))
    };
    if has_volumes || signature_batch.is_some() {
        return blueprint.maker(Contents::DifferByObject, decode);
    }
    match blueprint {
        Blueprint::Rendered(go_template) if !setting.has_limit_ranges => {
            let sample = decode(go_template.render(0)?, FIRST_DRAW)?;
            let pattern = AmountPattern::find(&go_template, sample.template.clone())?;
            let make = maker_by_text(go_template, move |text| pattern.pod_of(text), decode);
            Ok((sample, make))
        }
        blueprint => blueprint.maker(Contents::SameForAll, decode),
    }
}

fn claim_name(pod_index: u64) -> String {
    format!("pvc-{pod_index}")
}

/// Makes the volume and the claim of the pod with this index, already bound to each other.
fn bound_volume(
    templates: &VolumeTemplates,
    namespace: &str,
    index: u64,
) -> Result<Vec<Arc<Object>>> {
    let VolumeTemplates { volume, claim } = templates;
    let volume_name = format!("{namespace}-vol-{index}");
    let claim_name = claim_name(index);
    let mut volume_spec = json!({
        "claimRef": {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "namespace": namespace,
            "name": claim_name,
        },
    });
    if volume.value["spec"]["csi"].is_object() {
        volume_spec["csi"] = json!({"volumeHandle": volume_name});
    } else if volume.value["spec"]["awsElasticBlockStore"].is_object() {
        volume_spec["awsElasticBlockStore"] = json!({"volumeID": format!("vol-{index}")});
    }
    let volume_patch = json!({
        "metadata": {"name": volume_name},
        "spec": volume_spec,
        "status": {"phase": "Bound"},
    });
    let claim_patch = json!({
        "metadata": {"name": claim_name, "namespace": namespace},
        "spec": {"volumeName": volume_name},
        "status": {"phase": "Bound"},
    });
    Ok(vec![
        decode_object(patched(volume.clone(), &volume_patch))?,
        decode_object(patched(claim.clone(), &claim_patch))?,
    ])
}
