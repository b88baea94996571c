//! CSI migration: the in-tree volume plugins whose work a CSI driver has taken over.

use crate::k8s::Labels;
use crate::k8s::names::{HOSTNAME, ZONE};

/// An in-tree volume plugin and the CSI driver that replaced it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Migration {
    pub plugin: &'static str,
    pub driver: &'static str,
    /// The driver's own zone label.
    pub zone_key: Option<&'static str>,
    /// Volumes count against the driver's limit only where the CSINode lists the plugin as
    /// migrated.
    pub needs_annotation: bool,
}

pub(crate) static MIGRATIONS: [Migration; 5] = [AWS_EBS, GCE_PD, AZURE_DISK, CINDER, PORTWORX];

/// Returns the CSI driver of the volumes that a StorageClass's provisioner makes.
pub(crate) fn driver_of(provisioner: &str) -> String {
    let mut migrations = MIGRATIONS.iter();
    match migrations.find(|migration| migration.plugin == provisioner) {
        Some(migration) => migration.driver.to_owned(),
        // A driver's name has no slash.
        None => provisioner.replace('/', "."),
    }
}

/// Returns the node label that ties a new volume to the place where it was made, given the labels
/// of the node that it is made for. The clouds' disks can be used within their zone. Any other
/// volume is taken to be local to its node.
pub(crate) fn volume_domain<'a>(
    provisioner: &str,
    node: &'a Labels,
) -> Option<(&'static str, &'a str)> {
    let driver = driver_of(provisioner);
    let zonal_disks = [AWS_EBS, GCE_PD, AZURE_DISK, CINDER];
    let is_zonal = zonal_disks.iter().any(|disk| disk.driver == driver);
    let key = if is_zonal { ZONE } else { HOSTNAME };
    Some((key, node.get(key)?))
}

pub(super) const AWS_EBS: Migration = Migration {
    plugin: "kubernetes.io/aws-ebs",
    driver: "ebs.csi.aws.com",
    zone_key: Some("topology.ebs.csi.aws.com/zone"),
    needs_annotation: false,
};

pub(super) const GCE_PD: Migration = Migration {
    plugin: "kubernetes.io/gce-pd",
    driver: "pd.csi.storage.gke.io",
    zone_key: Some("topology.gke.io/zone"),
    needs_annotation: false,
};

pub(super) const AZURE_DISK: Migration = Migration {
    plugin: "kubernetes.io/azure-disk",
    driver: "disk.csi.azure.com",
    zone_key: None,
    needs_annotation: false,
};

pub(super) const CINDER: Migration = Migration {
    plugin: "kubernetes.io/cinder",
    driver: "cinder.csi.openstack.org",
    zone_key: Some("topology.cinder.csi.openstack.org/zone"),
    needs_annotation: false,
};

pub(super) const PORTWORX: Migration = Migration {
    plugin: "kubernetes.io/portworx-volume",
    driver: "pxd.portworx.com",
    zone_key: None,
    needs_annotation: true,
};
