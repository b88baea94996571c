//! Checking objects, and admitting pods by the rules of the simulated target.

use std::sync::Arc;

use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::storage::v1 as storage;
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Fate;
use crate::manifest::input::{Decoding, Document, Place, decode_with};
use crate::manifest::{Admission, Manifest, PodTemplate, TemplateId};
use crate::model::Result;
use crate::target::live::endpoint::json::{drop_nulls, text};
use crate::target::live::endpoint::refusal::{Answer, Refusal};
use crate::target::live::endpoint::resource::Resource;

/// Past this many templates the memo starts again.
const MOST_REMEMBERED: usize = 8192;

#[derive(Default)]
pub(super) struct Admitter {
    admission: Admission,
    admitted: FxHashMap<TemplateId, Arc<PodTemplate>>,
}

fn place() -> Place {
    Place::described("the object")
}

fn decode(object: Value) -> Result<Manifest> {
    Manifest::decode(Document { value: object, place: place() }, Decoding::Lenient)
}

/// One object with a number or a boolean where text belongs, in any field, would stop a scheduler from reading its
/// whole kind. These are the kinds it watches that have free text beyond what `Manifest` reads.
fn check_types(kind: &str, object: &Value, place: &Place) -> Result<()> {
    fn check_as<T: DeserializeOwned>(object: &Value, place: &Place) -> Result<()> {
        decode_with::<T>(object, place, Decoding::Lenient).map(drop)
    }
    match kind {
        "Pod" => check_as::<core::Pod>(object, place),
        "Node" => check_as::<core::Node>(object, place),
        "Service" => check_as::<core::Service>(object, place),
        "PersistentVolume" => check_as::<core::PersistentVolume>(object, place),
        "ReplicationController" => check_as::<core::ReplicationController>(object, place),
        "ReplicaSet" => check_as::<apps::ReplicaSet>(object, place),
        "StatefulSet" => check_as::<apps::StatefulSet>(object, place),
        "StorageClass" => check_as::<storage::StorageClass>(object, place),
        _ => Ok(()),
    }
}

/// Refuses what the API server would, as far as scheduling reads it. A pod comes back decoded.
pub(super) fn check(resource: &Resource, object: &Value) -> Answer<Option<Arc<PodTemplate>>> {
    if !resource.is_built_in {
        return Ok(None);
    }
    let invalid = |error| Refusal::invalid(resource, text(&object["metadata"]["name"]), error);
    let manifest = decode(object.clone()).map_err(invalid)?;
    check_types(&resource.kind, object, &place()).map_err(invalid)?;
    Ok(if let Manifest::Pod(pod) = manifest { Some(pod) } else { None })
}

impl Admitter {
    pub fn observe(&mut self, object: Value, fate: Fate) {
        if let Ok(Manifest::Other(object)) = decode(object) {
            self.admission.observe(&object, fate == Fate::Kept);
            self.admitted.clear();
        }
    }

    pub fn admit(&self, pod: &Arc<PodTemplate>) -> Result<Arc<PodTemplate>> {
        self.admission.admit(pod)
    }

    pub fn admit_once(&mut self, template: &Arc<PodTemplate>) -> Result<Arc<PodTemplate>> {
        if let Some(admitted) = self.admitted.get(&template.id) {
            return Ok(admitted.clone());
        }
        let admitted = self.admit(template)?;
        let mut manifest = admitted.manifest.clone();
        drop_nulls(&mut manifest);
        check_types("Pod", &manifest, &admitted.place)?;
        if self.admitted.len() == MOST_REMEMBERED {
            self.admitted.clear();
        }
        self.admitted.insert(template.id, admitted.clone());
        Ok(admitted)
    }
}
