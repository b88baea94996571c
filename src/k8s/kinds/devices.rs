//! The kinds of dynamic resource allocation (DRA), with the fields that a snapshot keeps of each.
//! No `config` is kept, because it has no bearing on scheduling and may hold anything.

use serde_json::{Map, Value};

use super::common::{NAME_AND_NAMESPACE, OWNER_REFERENCE};
use super::kept_fields::KeptFields;
use super::kind::{Decoder, Kind, Relevance};
use crate::k8s::api;
use crate::k8s::devices::validation;

const RESOURCE_V1: &str = "resource.k8s.io/v1";
const RESOURCE_BETAS: &[&str] = &["resource.k8s.io/v1beta2", "resource.k8s.io/v1beta1"];

pub(crate) static DEVICE_CLASS: Kind =
    Kind::cluster_scoped(RESOURCE_V1, "DeviceClass", "deviceclasses")
        .also_served_as(RESOURCE_BETAS)
        .read_by_scheduler(Decoder::Object(validation::read_class), &CLASS_FIELDS);

static CLASS_FIELDS: KeptFields = KeptFields::listed(&[])
    .and_parts_of(&[("metadata", &NAME_AND_NAMESPACE), ("spec", &CLASS_SPEC)]);
static CLASS_SPEC: KeptFields = KeptFields::read_by::<api::DeviceClassSpec>();

pub(crate) static RESOURCE_SLICE: Kind =
    Kind::cluster_scoped(RESOURCE_V1, "ResourceSlice", "resourceslices")
        .also_served_as(RESOURCE_BETAS)
        .read_by_scheduler(Decoder::Object(validation::read_slice), &SLICE_FIELDS)
        .trimmed_by(trim_slice);

static SLICE_FIELDS: KeptFields = KeptFields::listed(&[])
    .and_parts_of(&[("metadata", &NAME_AND_NAMESPACE), ("spec", &SLICE_SPEC)]);
static SLICE_SPEC: KeptFields = KeptFields::read_by::<api::ResourceSliceSpec>();

pub(crate) static RESOURCE_CLAIM_TEMPLATE: Kind = Kind::namespaced(
    RESOURCE_V1,
    "ResourceClaimTemplate",
    "resourceclaimtemplates",
)
.also_served_as(RESOURCE_BETAS)
.read_by_scheduler(Decoder::Object(validation::read_template), &TEMPLATE_FIELDS)
.trimmed_by(|template| trim_requests(template, "/spec/spec/devices/requests"));

static TEMPLATE_FIELDS: KeptFields = KeptFields::listed(&[])
    .and_parts_of(&[("metadata", &STORED_METADATA), ("spec", &TEMPLATE_SPEC)]);
static TEMPLATE_SPEC: KeptFields = KeptFields::listed(&[]).and_parts_of(&[("spec", &CLAIM_SPEC)]);

pub(crate) static RESOURCE_CLAIM: Kind =
    Kind::namespaced(RESOURCE_V1, "ResourceClaim", "resourceclaims")
        .also_served_as(RESOURCE_BETAS)
        .with_status()
        .read_by_scheduler(Decoder::Object(validation::read_claim), &CLAIM_FIELDS)
        .trimmed_by(|claim| trim_requests(claim, "/spec/devices/requests"));

static CLAIM_FIELDS: KeptFields = KeptFields::listed(&[]).and_parts_of(&[
    ("metadata", &STORED_METADATA),
    ("spec", &CLAIM_SPEC),
    ("status", &CLAIM_STATUS),
]);
static STORED_METADATA: KeptFields = KeptFields::listed(&[
    "name",
    "namespace",
    "uid",
    "finalizers",
    "deletionTimestamp",
])
.and_parts_of(&[("ownerReferences", &OWNER_REFERENCE)]);
static CLAIM_SPEC: KeptFields = KeptFields::listed(&[]).and_parts_of(&[("devices", &DEVICE_CLAIM)]);
static DEVICE_CLAIM: KeptFields = KeptFields::read_by::<api::DeviceClaim>();
static CLAIM_STATUS: KeptFields =
    KeptFields::read_by::<api::ResourceClaimStatus>().and_parts_of(&[("allocation", &ALLOCATION)]);
static ALLOCATION: KeptFields =
    KeptFields::read_by::<api::Allocation>().and_parts_of(&[("devices", &ALLOCATED_DEVICES)]);
static ALLOCATED_DEVICES: KeptFields =
    KeptFields::read_by::<api::AllocatedDevices>().and_parts_of(&[("results", &ALLOCATED_DEVICE)]);
static ALLOCATED_DEVICE: KeptFields = KeptFields::read_by::<api::AllocatedDevice>();

fn objects_in<'a>(
    object: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Map<String, Value>> {
    let list = object.pointer_mut(pointer).and_then(Value::as_array_mut);
    list.into_iter().flatten().filter_map(Value::as_object_mut)
}

/// Gives a slice of `v1beta1`, which has each device's fields under `basic`, the form of `v1`.
fn trim_slice(slice: &mut Value) -> Relevance {
    for device in objects_in(slice, "/spec/devices") {
        if let Some(Value::Object(fields)) = device.shift_remove("basic") {
            device.extend(fields);
        }
    }
    Relevance::Relevant
}

/// Gives the requests of `v1beta1`, which have the fields of `exactly` as their own, the form of
/// `v1`.
fn trim_requests(claim: &mut Value, pointer: &str) -> Relevance {
    for request in objects_in(claim, pointer) {
        let class = request.get("deviceClassName");
        if class.is_some_and(|class| class != "") {
            let mut exactly = std::mem::take(request);
            request.extend(exactly.shift_remove_entry("name"));
            request.insert("exactly".to_owned(), exactly.into());
        }
    }
    Relevance::Relevant
}
