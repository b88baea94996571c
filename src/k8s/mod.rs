//! Kubernetes' objects: their kinds and types, quantities, selectors, and the API server's
//! defaulting and validation.

mod admission;
pub(crate) mod api;
mod body;
pub(crate) mod cel;
mod cordon;
mod default_class;
mod defaulting;
mod devices;
mod duration;
mod gang;
mod gang_id;
mod instance;
pub(crate) mod kinds;
mod labels;
pub(crate) mod lints;
mod list;
mod manifest;
pub(crate) mod merge;
pub(crate) mod names;
mod object;
mod pod_manifest;
mod pod_update;
mod pods_or_percent;
pub(crate) mod provisioner;
pub(crate) mod quantity;
mod reader;
mod release;
mod selector;
mod selector_syntax;
mod template;
pub(crate) mod validation;
mod volume_binder;

pub(crate) use admission::Admission;
pub(crate) use body::Body;
pub(crate) use cordon::sync_cordon_taint;
pub(crate) use devices::{
    ClaimChange, ClaimKey, ClaimSource, ClaimUse, DeviceAdmission, claim_sources, generated_claim,
};
pub(crate) use duration::{parse_duration, spell_duration};
pub(crate) use gang::{Gang, GangApi, PodGroupKey};
#[cfg(feature = "live")]
pub(crate) use gang_id::GROUP_NAME_PREFIX;
pub(crate) use gang_id::GangId;
pub(crate) use instance::{NodeInstance, PodInstance, RequestOverrides};
pub(crate) use labels::{Labels, has_labels};
pub(crate) use list::manifests_in;
pub(crate) use manifest::Manifest;
pub(crate) use object::{Object, ObjectChange, ObjectKey};
pub(crate) use pod_manifest::OwnLabels;
pub(crate) use pods_or_percent::PodsOrPercent;
pub(crate) use quantity::{Quantity, ResourceList};
pub(crate) use release::{
    Change, DEFAULT_RELEASE, FeatureGate, GateDefault, MinorVersion, Release,
};
pub(crate) use selector::{LabelSelector, NodeSelector, NodeSelectorTerm, Operator, Requirement};
pub(crate) use template::{Naming, NodeTemplate, PodIdentity, PodOrigin, PodTemplate, TemplateId};
pub(crate) use volume_binder::VolumeBinder;
