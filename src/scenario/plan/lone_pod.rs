//! Reads the one pod that `explain` is asked about, with the objects that come with it.

use std::path::Path;
use std::sync::Arc;

use super::bundle::Bundle;
use super::owner::ControllerKind;
use super::owner_object::OwnerObject;
use super::pod_base::PodBase;
use super::source::{FIRST_ORDINAL, NewPod};
use super::stateful_pod::stateful_pod;
use crate::base::{Result, Warnings};
use crate::dump::{Keep, Manifests, read_objects};
use crate::input::{Decoding, Document, Place};
use crate::k8s::{Manifest, Object, PodInstance, PodTemplate, lints};

/// What stands in the name of a workload's new pod, in place of a number.
const NEW_POD_SUFFIX: &str = "new";

pub(crate) struct LonePod {
    pub template: Arc<PodTemplate>,
    /// The file's other objects, then the pod's owner and its claims.
    pub objects: Vec<Arc<Object>>,
}

impl LonePod {
    /// Reads a file or a folder that holds one Pod or one workload. For a workload, the pod is a
    /// new one of its own.
    pub fn read(path: &Path, warnings: &mut Warnings) -> Result<Self> {
        let mut bundle = Bundle::default();
        let paths = [path.to_owned()];
        read_objects(Manifests::Paths(&paths), Keep::Everything, |document| {
            bundle.add(document)
        })?;
        let place = Place::described(path.display().to_string());
        let document = bundle.take_only_workload(&place)?;
        bundle.warn_of_idle_objects(&place, false, warnings);
        let mut objects = Vec::new();
        for document in bundle.objects {
            lints::warn_of_object(&document, warnings);
            if let Manifest::Other(object) = Manifest::decode(document, Decoding::Strict)? {
                objects.push(object);
            }
        }
        let template = if document.value["kind"] == "Pod" {
            PodTemplate::decode(document, Decoding::Strict)?
        } else {
            new_pod_of(&document, &mut objects)?
        };
        Ok(Self { template, objects })
    }
}

/// Returns a new pod of a workload, and adds the pod's owner and its claims to `objects`.
fn new_pod_of(document: &Document, objects: &mut Vec<Arc<Object>>) -> Result<Arc<PodTemplate>> {
    let base = PodBase::of(document, Decoding::Strict)?;
    let workload_name = document.value["metadata"]["name"].as_str().unwrap_or("pod");
    let name = format!("{workload_name}-{NEW_POD_SUFFIX}");
    let mut value = base.manifest;
    value["metadata"]["name"] = name.as_str().into();
    if let Some(workload) = &base.workload {
        let owner = OwnerObject {
            controller: workload.controller(),
            name,
            selector: workload.selector.clone(),
        };
        objects.extend(owner.adopt(&mut value, &document.place)?);
    }
    let place = document.place.generated();
    let template = PodTemplate::decode(Document { value, place }, Decoding::Strict)?;
    let mut pod = NewPod::from(PodInstance::of(template, FIRST_ORDINAL));
    if let Some(set) = &base.workload
        && set.controller() == ControllerKind::StatefulSet
    {
        pod = stateful_pod(pod, set, workload_name, NEW_POD_SUFFIX)?;
    }
    objects.extend(pod.volume_objects);
    Ok(pod.instance.template)
}
