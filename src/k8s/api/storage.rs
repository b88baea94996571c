//! The API types that the volume plugins read: a pod's volumes, PersistentVolumes and their claims,
//! StorageClasses and the CSI objects.

use serde::Deserialize;

use super::migration::{self, Migration};
use super::{ObjectMeta, Resources};
use crate::k8s::{LabelSelector, NodeSelector, Quantity, ResourceList};

/// Declares a struct with the given fields and the in-tree disks that pods and PersistentVolumes
/// share.
macro_rules! with_disks {
    (struct $name:ident { $($field:ident: $kind:ty,)* } ignoring $ignored:tt) => {
        api_types! {
            struct $name {
                $($field: $kind,)*
                aws_elastic_block_store: Option<Box<DiskById>>,
                cinder: Option<Box<DiskById>>,
                portworx_volume: Option<Box<DiskById>>,
                gce_persistent_disk: Option<Box<GceDisk>>,
                azure_disk: Option<Box<AzureDisk>>,
            }
            ignoring $ignored
        }

        impl $name {
            /// If the volume is a disk of an in-tree plugin that a CSI driver has taken over,
            /// returns that migration and the disk's handle.
            pub fn migrated_disk(&self) -> Option<(&'static Migration, &str)> {
                if let Some(disk) = &self.aws_elastic_block_store {
                    // The id may be written as `aws://ZONE/vol-123`.
                    let handle = disk.volume_id.rsplit('/').next().unwrap_or("");
                    Some((&migration::AWS_EBS, handle))
                } else if let Some(disk) = &self.gce_persistent_disk {
                    Some((&migration::GCE_PD, &disk.pd_name))
                } else if let Some(disk) = &self.azure_disk {
                    Some((&migration::AZURE_DISK, &disk.disk_uri))
                } else if let Some(disk) = &self.cinder {
                    Some((&migration::CINDER, &disk.volume_id))
                } else if let Some(disk) = &self.portworx_volume {
                    Some((&migration::PORTWORX, &disk.volume_id))
                } else {
                    None
                }
            }
        }
    };
}

with_disks! {
    struct Volume {
        name: String,
        persistent_volume_claim: Option<ClaimSource>,
        ephemeral: Option<EphemeralSource>,
        iscsi: Option<Box<IscsiDisk>>,
        rbd: Option<Box<RbdDisk>>,
        csi: Option<Box<CsiSource>>,
        image: Option<ImageSource>,
    }
    ignoring {
        azure_file,
        cephfs,
        config_map,
        #[serde(rename = "downwardAPI")] downward_api,
        empty_dir,
        fc,
        flex_volume,
        flocker,
        git_repo,
        glusterfs,
        host_path,
        nfs,
        photon_persistent_disk,
        projected,
        quobyte,
        #[serde(rename = "scaleIO")] scale_io,
        secret,
        storageos,
        vsphere_volume,
    }
}

with_disks! {
    struct PersistentVolumeSpec {
        capacity: ResourceList,
        access_modes: Vec<String>,
        claim_ref: Option<ClaimReference>,
        storage_class_name: String,
        volume_mode: VolumeMode,
        volume_attributes_class_name: String,
        node_affinity: VolumeAffinity,
        csi: Option<CsiSource>,
    }
    ignoring {
        azure_file,
        cephfs,
        fc,
        flex_volume,
        flocker,
        glusterfs,
        host_path,
        iscsi,
        local,
        mount_options,
        nfs,
        persistent_volume_reclaim_policy,
        photon_persistent_disk,
        quobyte,
        rbd,
        #[serde(rename = "scaleIO")] scale_io,
        storageos,
        vsphere_volume,
    }
}

api_types! {
    struct ImageSource {
        reference: String,
    }
    ignoring { pull_policy }

    struct ClaimSource {
        claim_name: String,
    }
    ignoring { read_only }

    struct EphemeralSource {}
    ignoring all other_fields;

    /// An AWS, Cinder or Portworx disk.
    struct DiskById {
        #[serde(rename = "volumeID")]
        volume_id: String,
    }
    ignoring all other_fields;

    struct GceDisk {
        pd_name: String,
        read_only: bool,
    }
    ignoring all other_fields;

    struct AzureDisk {
        #[serde(rename = "diskURI")]
        disk_uri: String,
    }
    ignoring all other_fields;

    struct IscsiDisk {
        iqn: String,
        read_only: bool,
    }
    ignoring all other_fields;

    struct RbdDisk {
        monitors: Vec<String>,
        pool: Option<String>,
        image: String,
        read_only: bool,
    }
    ignoring all other_fields;

    struct CsiSource {
        driver: String,
        volume_handle: String,
    }
    ignoring all other_fields;

    struct PersistentVolume {
        metadata: ObjectMeta,
        spec: PersistentVolumeSpec,
        status: StorageStatus,
    }
    ignoring { api_version, kind }

    /// The status of a PersistentVolume or of a claim.
    struct StorageStatus {
        phase: String,
    }
    ignoring all other_fields;

    struct ClaimReference {
        namespace: String,
        name: String,
        uid: String,
    }
    ignoring all other_fields;

    struct VolumeAffinity {
        required: Option<NodeSelector>,
    }

    /// A PersistentVolumeClaim.
    struct Claim {
        metadata: ObjectMeta,
        spec: ClaimSpec,
        status: StorageStatus,
    }
    ignoring { api_version, kind }

    struct ClaimSpec {
        access_modes: Vec<String>,
        resources: Resources,
        selector: Option<LabelSelector>,
        storage_class_name: Option<String>,
        volume_mode: VolumeMode,
        volume_name: String,
        volume_attributes_class_name: String,
    }
    ignoring { data_source, data_source_ref }

    struct StorageClass {
        provisioner: String,
        volume_binding_mode: BindingMode,
        allowed_topologies: Vec<TopologyTerm>,
    }
    ignoring {
        api_version,
        kind,
        metadata,
        parameters,
        reclaim_policy,
        mount_options,
        allow_volume_expansion,
    }

    struct TopologyTerm {
        match_label_expressions: Vec<TopologyRequirement>,
    }

    struct TopologyRequirement {
        key: String,
        values: Vec<String>,
    }

    struct CsiNode {
        metadata: ObjectMeta,
        spec: CsiNodeSpec,
    }
    ignoring { api_version, kind }

    struct CsiNodeSpec {
        drivers: Vec<CsiNodeDriver>,
    }

    struct CsiNodeDriver {
        name: String,
        allocatable: VolumeLimit,
    }
    ignoring { #[serde(rename = "nodeID")] node_id, topology_keys }

    struct VolumeLimit {
        count: Option<u32>,
    }

    struct CsiDriver {
        spec: CsiDriverSpec,
    }
    ignoring { api_version, kind, metadata, status }

    struct CsiDriverSpec {
        storage_capacity: bool,
    }
    ignoring all other_fields;

    struct StorageCapacity {
        storage_class_name: String,
        node_topology: Option<LabelSelector>,
        capacity: Option<Quantity>,
        maximum_volume_size: Option<Quantity>,
    }
    ignoring { api_version, kind, metadata }

    struct VolumeAttachment {
        spec: AttachmentSpec,
    }
    ignoring { api_version, kind, metadata, status }

    struct AttachmentSpec {
        attacher: String,
        node_name: String,
        source: AttachmentSource,
    }

    struct AttachmentSource {
        persistent_volume_name: String,
    }
    ignoring { inline_volume_spec }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum VolumeMode {
    #[default]
    Filesystem,
    Block,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum BindingMode {
    #[default]
    Immediate,
    WaitForFirstConsumer,
}

/// The older way to name a StorageClass. It wins over `spec.storageClassName`.
pub(crate) const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";
/// The annotation with which the volume controller marks a claim as bound.
pub(crate) const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
/// The annotation with which the scheduler tells a provisioner the node to make a volume for.
pub(crate) const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
/// The annotation of a CSINode that lists, with commas, the in-tree plugins migrated on its node.
pub(crate) const MIGRATED_PLUGINS: &str = "storage.alpha.kubernetes.io/migrated-plugins";

impl Claim {
    /// Returns the claim's StorageClass, or `None` if it leaves that to the cluster's default.
    pub fn stated_class(&self) -> Option<&str> {
        self.metadata
            .annotation(CLASS_ANNOTATION)
            .or(self.spec.storage_class_name.as_deref())
    }

    pub fn class(&self) -> &str {
        self.stated_class().unwrap_or("")
    }

    pub fn size(&self) -> Option<Quantity> {
        self.spec.resources.requests.get("storage").copied()
    }

    pub fn is_bound(&self) -> bool {
        !self.spec.volume_name.is_empty() && self.metadata.annotations.contains_key(BIND_COMPLETED)
    }
}

impl PersistentVolume {
    pub fn class(&self) -> &str {
        self.metadata
            .annotation(CLASS_ANNOTATION)
            .unwrap_or(&self.spec.storage_class_name)
    }

    pub fn size(&self) -> Quantity {
        self.spec
            .capacity
            .get("storage")
            .copied()
            .unwrap_or_default()
    }
}

impl CsiNode {
    pub fn has_migrated(&self, plugin: &str) -> bool {
        self.metadata
            .annotation(MIGRATED_PLUGINS)
            .is_some_and(|plugins| plugins.split(',').any(|name| name == plugin))
    }

    /// Returns how many volumes of a driver the node can attach, if there is a limit.
    pub fn limit(&self, driver: &str) -> Option<u32> {
        let installed = self
            .spec
            .drivers
            .iter()
            .find(|known| known.name == driver)?;
        installed.allocatable.count
    }
}
