//! Validates objects before they are stored, and applies the same admission rules as a simulated
//! run.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde_json::Value;

use super::collection::ChangeKind;
use super::types::check_types;
use crate::apiserver::json::{drop_nulls, text};
use crate::apiserver::refusal::{ApiResult, Refusal};
use crate::apiserver::resource::Resource;
use crate::base::Result;
use crate::input::{Decoding, Document, Place};
use crate::k8s::{Admission, Manifest, ObjectChange, PodTemplate, TemplateId};

/// The set of checked templates is cleared when it reaches this size.
const MAX_CHECKED_TEMPLATES: usize = 8192;

/// Runs admission, and remembers which pod templates have passed the type check.
#[derive(Default)]
pub(super) struct Admitter {
    pub admission: Admission,
    /// The templates whose fields are known to have the right types.
    checked: FxHashSet<TemplateId>,
}

/// Returns the location that error messages give for the object, which comes from no file.
fn place() -> Place {
    Place::described("the object")
}

fn decode(object: Value) -> Result<Manifest> {
    let document = Document {
        value: object,
        place: place(),
    };
    Manifest::decode(document, Decoding::Lenient)
}

/// Refuses an object that kube-apiserver would refuse for a field that scheduling reads, or for a
/// field's type. Returns the decoded pod if the object is one.
pub(super) fn check(resource: &Resource, object: &Value) -> ApiResult<Option<Arc<PodTemplate>>> {
    if !resource.is_built_in {
        return Ok(None);
    }
    let invalid = |error| Refusal::invalid(resource, text(&object["metadata"]["name"]), error);
    let manifest = decode(object.clone()).map_err(invalid)?;
    check_types(&resource.kind, object, &place()).map_err(invalid)?;
    match manifest {
        Manifest::Pod(pod) => Ok(Some(pod)),
        _ => Ok(None),
    }
}

impl Admitter {
    /// Tells admission that an object which it reads was stored or removed.
    pub fn observe(&mut self, object: Value, change_kind: ChangeKind) {
        let change = if change_kind == ChangeKind::Stored {
            ObjectChange::Put
        } else {
            ObjectChange::Removed
        };
        if let Ok(Manifest::Other(object)) = decode(object) {
            self.admission.observe(&object, change);
        }
    }

    /// Returns the template as admission changes it. Its field types are checked the first time.
    pub fn admit_template(&mut self, template: &Arc<PodTemplate>) -> Result<Arc<PodTemplate>> {
        let admitted = self.admission.admit_pod(template)?;
        if !self.checked.contains(&admitted.id) {
            let mut manifest = admitted.manifest.to_value();
            drop_nulls(&mut manifest);
            check_types("Pod", &manifest, &admitted.place)?;
            if self.checked.len() == MAX_CHECKED_TEMPLATES {
                self.checked.clear();
            }
            self.checked.insert(admitted.id);
        }
        Ok(admitted)
    }
}
