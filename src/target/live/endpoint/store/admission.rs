//! Checking objects, and admitting pods by the rules of the simulated target.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;

use super::Fate;
use crate::manifest::input::{Decoding, Document, Place};
use crate::manifest::{Admission, Manifest, PodTemplate, TemplateId};
use crate::model::Result;
use crate::target::live::endpoint::json::text;
use crate::target::live::endpoint::refusal::{Answer, Refusal};
use crate::target::live::endpoint::resource::Resource;

/// Past this many templates the memo starts again.
const MOST_REMEMBERED: usize = 8192;

#[derive(Default)]
pub(super) struct Admitter {
    admission: Admission,
    admitted: FxHashMap<TemplateId, Arc<PodTemplate>>,
}

fn decode(object: Value) -> Result<Manifest> {
    let place = Place::described("the object");
    Manifest::decode(Document { value: object, place }, Decoding::Lenient)
}

/// One pod with a number where a string belongs, in any field, would stop the scheduler from reading all pods.
fn check_types(pod: &PodTemplate) -> Result<()> {
    k8s_openapi::api::core::v1::PodSpec::deserialize(&pod.manifest["spec"]).map(drop).map_err(|error| {
        pod.place.key("spec").error(format!("a field has the wrong type ({error}); quote numbers that stand for text"))
    })
}

/// Refuses what the API server would, as far as scheduling reads it.
pub(super) fn check(resource: &Resource, object: &Value) -> Answer<Option<Arc<PodTemplate>>> {
    let invalid = |error| Refusal::invalid(resource, text(&object["metadata"]["name"]), error);
    if !resource.is_built_in {
        return Ok(None);
    }
    match decode(object.clone()).map_err(invalid)? {
        Manifest::Pod(pod) => check_types(&pod).map(|()| Some(pod)).map_err(invalid),
        _ => Ok(None),
    }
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
        check_types(&admitted)?;
        if self.admitted.len() == MOST_REMEMBERED {
            self.admitted.clear();
        }
        self.admitted.insert(template.id, admitted.clone());
        Ok(admitted)
    }
}
