//! The kinds that the volume plugins read, with the fields that a snapshot keeps of each.

use serde_json::{Value, json};

use super::common::{METADATA, METADATA_WITH_AGE, NAME_AND_NAMESPACE, add_to_spec};
use super::kept_fields::KeptFields;
use super::kind::{Decoder, Kind, Relevance};
use crate::k8s::api;
use crate::k8s::body::Body;

const STORAGE_V1: &str = "storage.k8s.io/v1";

/// A volume as a pod lists it.
pub(super) static POD_VOLUME: KeptFields = KeptFields::read_by::<api::Volume>().and_parts_of(&[
    ("cinder", &CINDER),
    ("ephemeral", &EPHEMERAL),
    ("iscsi", &ISCSI),
    ("rbd", &RBD),
    ("csi", &CSI),
]);

static CINDER: KeptFields = KeptFields::listed(&["volumeID"]);
static ISCSI: KeptFields = KeptFields::listed(&["iqn", "readOnly", "targetPortal", "lun"]);
static RBD: KeptFields = KeptFields::listed(&["monitors", "pool", "image", "readOnly"]);
static CSI: KeptFields = KeptFields::listed(&["driver", "volumeHandle"]);
static EPHEMERAL: KeptFields =
    KeptFields::listed(&[]).and_parts_of(&[("volumeClaimTemplate", &CLAIM_TEMPLATE)]);
static CLAIM_TEMPLATE: KeptFields = KeptFields::listed(&[]).and_parts_of(&[("spec", &CLAIM_SPEC)]);
static PHASE: KeptFields = KeptFields::listed(&["phase"]);

pub(crate) static PERSISTENT_VOLUME: Kind =
    Kind::cluster_scoped("v1", "PersistentVolume", "persistentvolumes")
        .short_name("pv")
        .with_status()
        .read_by_scheduler(
            Decoder::Object(|reader| reader.read().map(Body::Volume)),
            &VOLUME_FIELDS,
        )
        .trimmed_by(trim_volume);

static VOLUME_FIELDS: KeptFields = KeptFields::listed(&[]).and_parts_of(&[
    ("metadata", &METADATA),
    ("spec", &VOLUME_SPEC),
    ("status", &PHASE),
]);

static VOLUME_SPEC: KeptFields = KeptFields::listed(&[
    "capacity",
    "accessModes",
    "storageClassName",
    "volumeMode",
    "volumeAttributesClassName",
    "nodeAffinity",
    "awsElasticBlockStore",
    "portworxVolume",
    "gcePersistentDisk",
    "azureDisk",
])
.and_parts_of(&[
    ("cinder", &CINDER),
    ("csi", &CSI),
    ("claimRef", &CLAIM_REFERENCE),
    ("hostPath", &HOST_PATH),
]);

static CLAIM_REFERENCE: KeptFields = KeptFields::listed(&["namespace", "name", "uid"]);
/// Nothing of a real host path is kept. `trim_volume` puts a placeholder in its place.
static HOST_PATH: KeptFields = KeptFields::listed(&[]);

/// Gives a placeholder `hostPath` to a volume whose source was left out, because an API server
/// requires a source.
fn trim_volume(volume: &mut Value) -> Relevance {
    let sources = [
        "csi",
        "awsElasticBlockStore",
        "cinder",
        "portworxVolume",
        "gcePersistentDisk",
        "azureDisk",
    ];
    let has_source = sources
        .iter()
        .any(|source| volume["spec"][source].is_object());
    let host_path = if has_source {
        Value::Null
    } else {
        json!({"path": "/unused"})
    };
    add_to_spec(volume, &json!({"hostPath": host_path}));
    Relevance::Relevant
}

pub(crate) static PERSISTENT_VOLUME_CLAIM: Kind =
    Kind::namespaced("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
        .short_name("pvc")
        .with_status()
        .read_by_scheduler(
            Decoder::Object(|reader| reader.read().map(Body::Claim)),
            &CLAIM_FIELDS,
        );

static CLAIM_FIELDS: KeptFields = KeptFields::listed(&[]).and_parts_of(&[
    ("metadata", &METADATA),
    ("spec", &CLAIM_SPEC),
    ("status", &PHASE),
]);

static CLAIM_SPEC: KeptFields = KeptFields::read_by::<api::ClaimSpec>();

pub(crate) static STORAGE_CLASS: Kind =
    Kind::cluster_scoped(STORAGE_V1, "StorageClass", "storageclasses")
        .short_name("sc")
        .read_by_scheduler(
            Decoder::Object(|reader| reader.read().map(Body::StorageClass)),
            &CLASS_FIELDS,
        );

static CLASS_FIELDS: KeptFields =
    KeptFields::listed(&["provisioner", "volumeBindingMode", "allowedTopologies"])
        .and_parts_of(&[("metadata", &METADATA_WITH_AGE)]);

pub(crate) static CSI_NODE: Kind = Kind::cluster_scoped(STORAGE_V1, "CSINode", "csinodes")
    .read_by_scheduler(
        Decoder::Object(|reader| reader.read().map(Body::CsiNode)),
        &CSI_NODE_FIELDS,
    );

static CSI_NODE_FIELDS: KeptFields =
    KeptFields::listed(&[]).and_parts_of(&[("metadata", &METADATA), ("spec", &CSI_NODE_SPEC)]);
static CSI_NODE_SPEC: KeptFields =
    KeptFields::listed(&[]).and_parts_of(&[("drivers", &CSI_NODE_DRIVER)]);
static CSI_NODE_DRIVER: KeptFields = KeptFields::listed(&["name", "nodeID", "allocatable"]);

pub(crate) static CSI_DRIVER: Kind = Kind::cluster_scoped(STORAGE_V1, "CSIDriver", "csidrivers")
    .read_by_scheduler(
        Decoder::Object(|reader| reader.read().map(Body::CsiDriver)),
        &CSI_DRIVER_FIELDS,
    );

static CSI_DRIVER_FIELDS: KeptFields = KeptFields::listed(&[]).and_parts_of(&[
    ("metadata", &NAME_AND_NAMESPACE),
    ("spec", &CSI_DRIVER_SPEC),
]);
static CSI_DRIVER_SPEC: KeptFields = KeptFields::listed(&["storageCapacity"]);

pub(crate) static STORAGE_CAPACITY: Kind =
    Kind::namespaced(STORAGE_V1, "CSIStorageCapacity", "csistoragecapacities").read_by_scheduler(
        Decoder::Object(|reader| reader.read().map(Body::StorageCapacity)),
        &CAPACITY_FIELDS,
    );

static CAPACITY_FIELDS: KeptFields = KeptFields::listed(&[
    "storageClassName",
    "nodeTopology",
    "capacity",
    "maximumVolumeSize",
])
.and_parts_of(&[("metadata", &NAME_AND_NAMESPACE)]);

pub(crate) static VOLUME_ATTACHMENT: Kind =
    Kind::cluster_scoped(STORAGE_V1, "VolumeAttachment", "volumeattachments")
        .with_status()
        .read_by_scheduler(
            Decoder::Object(|reader| reader.read().map(Body::Attachment)),
            &ATTACHMENT_FIELDS,
        );

static ATTACHMENT_FIELDS: KeptFields = KeptFields::listed(&[]).and_parts_of(&[
    ("metadata", &NAME_AND_NAMESPACE),
    ("spec", &ATTACHMENT_SPEC),
]);
static ATTACHMENT_SPEC: KeptFields =
    KeptFields::listed(&["attacher", "nodeName"]).and_parts_of(&[("source", &ATTACHMENT_SOURCE)]);
static ATTACHMENT_SOURCE: KeptFields = KeptFields::listed(&["persistentVolumeName"]);
