//! The kinds and fields that a snapshot keeps. Whatever is not named here is left out.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::manifest::api::fields_without_effect;

pub(crate) struct Kind {
    pub name: &'static str,
    pub api_version: &'static str,
    /// Its name in the API's paths.
    #[cfg_attr(not(feature = "live"), expect(dead_code))]
    pub plural: &'static str,
    pub(super) shape: &'static Shape,
}

/// The fields to keep of an object, or of each object in a list.
pub(super) struct Shape {
    /// The type whose fields without effect are left out in silence. With none, any field is, but for a slip.
    pub api_type: &'static str,
    whole: &'static str,
    nested: &'static [(&'static str, &'static Shape)],
    kept: OnceLock<Vec<&'static str>>,
    rules: OnceLock<FxHashMap<&'static str, Rule>>,
}

#[derive(Clone, Copy)]
pub(super) enum Rule {
    Keep,
    Sift(&'static Shape),
    Drop,
    /// In a shape that has no list of valid fields.
    Unlisted,
    Unknown,
}

impl Shape {
    pub fn kept(&self) -> impl Iterator<Item = &'static str> {
        let list = || self.whole.split_ascii_whitespace().chain(self.nested.iter().map(|(field, _)| *field)).collect();
        self.kept.get_or_init(list).iter().copied()
    }

    pub fn rule(&self, field: &str) -> Rule {
        let rules = self.rules.get_or_init(|| {
            let dropped =
                fields_without_effect(self.api_type).split_ascii_whitespace().map(|field| (field, Rule::Drop));
            let kept = self.whole.split_ascii_whitespace().map(|field| (field, Rule::Keep));
            dropped.chain(kept).chain(self.nested.iter().map(|(field, shape)| (*field, Rule::Sift(shape)))).collect()
        });
        rules.get(field).copied().unwrap_or(if self.api_type.is_empty() { Rule::Unlisted } else { Rule::Unknown })
    }
}

macro_rules! shapes {
    ($($name:ident $(as $api_type:literal)? = $whole:literal $(, $field:literal: $shape:ident)*;)*) => {
        $(static $name: Shape = Shape {
            api_type: concat!("" $(, $api_type)?),
            whole: $whole,
            nested: &[$(($field, &$shape)),*],
            kept: OnceLock::new(),
            rules: OnceLock::new(),
        };)*
    };
}

shapes! {
    META = "name namespace uid labels deletionTimestamp", "annotations": ANNOTATIONS, "ownerReferences": OWNER;
    NAME_ONLY = "name namespace";
    ANNOTATIONS = "storageclass.kubernetes.io/is-default-class volume.beta.kubernetes.io/storage-class \
        pv.kubernetes.io/bind-completed volume.kubernetes.io/selected-node storage.alpha.kubernetes.io/migrated-plugins";
    OWNER = "apiVersion kind name uid controller";
    EMPTY = "";
    PHASE = "phase";

    POD as "Pod" = "apiVersion kind", "metadata": META, "spec": POD_SPEC, "status": POD_STATUS;
    POD_SPEC as "PodSpec" = "overhead nodeName nodeSelector affinity tolerations topologySpreadConstraints priority \
        priorityClassName preemptionPolicy runtimeClassName schedulerName schedulingGates resourceClaims hostNetwork \
        terminationGracePeriodSeconds",
        "containers": CONTAINER, "initContainers": CONTAINER, "resources": RESOURCES, "volumes": VOLUME;
    CONTAINER as "Container" = "name image restartPolicy", "resources": RESOURCES, "ports": PORT;
    RESOURCES as "Resources" = "requests limits";
    PORT as "ContainerPort" = "containerPort hostPort hostIP protocol";
    VOLUME as "Volume" = "name persistentVolumeClaim awsElasticBlockStore portworxVolume gcePersistentDisk azureDisk",
        "cinder": CINDER, "ephemeral": EPHEMERAL, "iscsi": ISCSI, "rbd": RBD, "csi": CSI;
    CINDER = "volumeID";
    ISCSI = "iqn readOnly targetPortal lun";
    RBD = "monitors pool image readOnly";
    CSI = "driver volumeHandle";
    EPHEMERAL = "", "volumeClaimTemplate": CLAIM_TEMPLATE;
    CLAIM_TEMPLATE = "", "spec": CLAIM_SPEC;
    POD_STATUS = "phase startTime nominatedNodeName", "conditions": CONDITION,
        "containerStatuses": CONTAINER_STATUS, "initContainerStatuses": CONTAINER_STATUS;
    CONDITION = "type status reason";
    CONTAINER_STATUS = "name allocatedResources", "resources": RESOURCES;

    NODE as "Node" = "apiVersion kind", "metadata": META, "spec": NODE_SPEC, "status": NODE_STATUS;
    NODE_SPEC as "NodeSpec" = "unschedulable", "taints": TAINT;
    TAINT as "Taint" = "key value effect";
    NODE_STATUS as "NodeStatus" = "capacity allocatable images", "conditions": CONDITION;

    NAMESPACE = "apiVersion kind", "metadata": META;
    SELECTING = "apiVersion kind", "metadata": NAME_ONLY, "spec": SELECTOR;
    SELECTOR = "selector";
    CONTROLLER = "apiVersion kind", "metadata": NAME_ONLY, "spec": CONTROLLER_SPEC;
    CONTROLLER_SPEC = "selector", "template": TEMPLATE;
    TEMPLATE = "", "metadata": LABELS_ONLY;
    LABELS_ONLY = "labels";
    BUDGET = "apiVersion kind", "metadata": NAME_ONLY, "spec": BUDGET_SPEC, "status": BUDGET_STATUS;
    BUDGET_SPEC = "selector minAvailable maxUnavailable";
    BUDGET_STATUS = "disruptionsAllowed disruptedPods";
    PRIORITY_CLASS = "apiVersion kind value globalDefault preemptionPolicy", "metadata": NAME_ONLY;
    RUNTIME_CLASS = "apiVersion kind handler overhead scheduling", "metadata": NAME_ONLY;
    LIMIT_RANGE = "apiVersion kind spec", "metadata": NAME_ONLY;

    PERSISTENT_VOLUME = "apiVersion kind", "metadata": META, "spec": VOLUME_SPEC, "status": PHASE;
    VOLUME_SPEC = "capacity accessModes storageClassName volumeMode volumeAttributesClassName nodeAffinity \
        awsElasticBlockStore portworxVolume gcePersistentDisk azureDisk",
        "cinder": CINDER, "csi": CSI, "claimRef": CLAIM_REFERENCE, "hostPath": EMPTY;
    CLAIM_REFERENCE = "namespace name uid";
    CLAIM = "apiVersion kind", "metadata": META, "spec": CLAIM_SPEC, "status": PHASE;
    CLAIM_SPEC = "accessModes resources selector storageClassName volumeMode volumeName volumeAttributesClassName";
    STORAGE_CLASS = "apiVersion kind provisioner volumeBindingMode allowedTopologies", "metadata": META;
    CSI_NODE = "apiVersion kind", "metadata": META, "spec": CSI_NODE_SPEC;
    CSI_NODE_SPEC = "", "drivers": CSI_NODE_DRIVER;
    CSI_NODE_DRIVER = "name nodeID allocatable";
    CSI_DRIVER = "apiVersion kind", "metadata": NAME_ONLY, "spec": CSI_DRIVER_SPEC;
    CSI_DRIVER_SPEC = "storageCapacity";
    STORAGE_CAPACITY = "apiVersion kind storageClassName nodeTopology capacity maximumVolumeSize", "metadata": NAME_ONLY;
    ATTACHMENT = "apiVersion kind", "metadata": NAME_ONLY, "spec": ATTACHMENT_SPEC;
    ATTACHMENT_SPEC = "attacher nodeName", "source": ATTACHMENT_SOURCE;
    ATTACHMENT_SOURCE = "persistentVolumeName";
}

const fn kind(name: &'static str, api_version: &'static str, plural: &'static str, shape: &'static Shape) -> Kind {
    Kind { name, api_version, plural, shape }
}

/// In an order in which they can be created.
pub(crate) static KINDS: [Kind; 18] = [
    kind("Namespace", "v1", "namespaces", &NAMESPACE),
    kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", &PRIORITY_CLASS),
    kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses", &RUNTIME_CLASS),
    kind("LimitRange", "v1", "limitranges", &LIMIT_RANGE),
    kind("StorageClass", "storage.k8s.io/v1", "storageclasses", &STORAGE_CLASS),
    kind("CSIDriver", "storage.k8s.io/v1", "csidrivers", &CSI_DRIVER),
    kind("CSINode", "storage.k8s.io/v1", "csinodes", &CSI_NODE),
    kind("CSIStorageCapacity", "storage.k8s.io/v1", "csistoragecapacities", &STORAGE_CAPACITY),
    kind("PersistentVolume", "v1", "persistentvolumes", &PERSISTENT_VOLUME),
    kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", &CLAIM),
    kind("VolumeAttachment", "storage.k8s.io/v1", "volumeattachments", &ATTACHMENT),
    kind("Service", "v1", "services", &SELECTING),
    kind("ReplicationController", "v1", "replicationcontrollers", &CONTROLLER),
    kind("ReplicaSet", "apps/v1", "replicasets", &CONTROLLER),
    kind("StatefulSet", "apps/v1", "statefulsets", &CONTROLLER),
    kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", &BUDGET),
    kind("Node", "v1", "nodes", &NODE),
    kind("Pod", "v1", "pods", &POD),
];

impl Kind {
    /// A custom resource may have the name of a built-in kind, but not its group.
    pub(super) fn find(name: &str, api_version: Option<&str>) -> Option<&'static Self> {
        fn group(version: &str) -> Option<&str> {
            version.split_once('/').map(|(group, _)| group)
        }
        KINDS
            .iter()
            .find(|kind| kind.name == name && api_version.is_none_or(|given| group(given) == group(kind.api_version)))
    }
}
