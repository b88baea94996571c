//! The words that anonymizing keeps. They are Kubernetes' own or a well-known device's, and so tell
//! nothing of a cluster's owner.

use super::fields::is_quantity;
use crate::input::Scalar;
use crate::k8s::api::{CLAIM_FINALIZER, MIGRATIONS};
use crate::k8s::names::{
    ARCH, BETA_REGION, BETA_ZONE, DEFAULT_NAMESPACE, DEFAULT_SCHEDULER, HOSTNAME, NAMESPACE_NAME,
    OS, REGION, RESTART_ALL_CONTAINERS, TEMPLATE_HASH, USER_NAMESPACES_ON_HOST_NETWORK, ZONE,
};
use crate::k8s::{PodsOrPercent, kinds};

/// The labels, taints and other names that have a meaning to the scheduler or the API server.
const KNOWN_NAMES: [&str; 22] = [
    CLAIM_FINALIZER,
    OS,
    ARCH,
    "linux",
    "windows",
    "amd64",
    "arm64",
    HOSTNAME,
    ZONE,
    REGION,
    BETA_ZONE,
    BETA_REGION,
    NAMESPACE_NAME,
    TEMPLATE_HASH,
    DEFAULT_SCHEDULER,
    "metadata.name",
    "system-cluster-critical",
    "system-node-critical",
    "kubernetes.io/no-provisioner",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
];

/// The resources of Kubernetes and of well-known devices.
const PUBLIC_RESOURCES: &[&str] = &[
    "cpu",
    "memory",
    "ephemeral-storage",
    "pods",
    "storage",
    // This is a CSINode's limit on volumes.
    "count",
    "attachable-volumes-aws-ebs",
    "attachable-volumes-gce-pd",
    "attachable-volumes-azure-disk",
    "attachable-volumes-cinder",
    "nvidia.com/gpu",
    "nvidia.com/gpu.shared",
    "amd.com/gpu",
    "gpu.intel.com/i915",
    "gpu.intel.com/xe",
    "google.com/tpu",
    "habana.ai/gaudi",
    "aws.amazon.com/neuron",
    "aws.amazon.com/neuroncore",
    "aws.amazon.com/neurondevice",
    "vpc.amazonaws.com/efa",
    "vpc.amazonaws.com/pod-eni",
];

/// Whether a text is kept when it is the whole of a key or a value.
pub(super) fn is_known_name(text: &str) -> bool {
    KNOWN_NAMES.contains(&text)
        || MIGRATIONS.iter().any(|migration| {
            migration.plugin == text || migration.driver == text || migration.zone_key == Some(text)
        })
}

/// Whether a word is kept even within a longer name. `latest` is kept because an image without a
/// tag has that tag.
pub(super) fn is_known_word(word: &str) -> bool {
    matches!(word, "" | "latest" | DEFAULT_NAMESPACE)
}

pub(super) fn is_public_resource(name: &str) -> bool {
    PUBLIC_RESOURCES.contains(&name)
        || name.strip_prefix("hugepages-").is_some_and(is_quantity)
        || name
            .strip_prefix("nvidia.com/mig-")
            .is_some_and(is_mig_profile)
}

/// Whether a text names a slice of an NVIDIA Multi-Instance GPU, as `1g.5gb` does.
fn is_mig_profile(text: &str) -> bool {
    let numbers = text
        .strip_suffix("gb")
        .and_then(|text| text.split_once("g."));
    numbers.is_some_and(|(slices, memory)| {
        slices.parse::<u8>().is_ok() && memory.parse::<u8>().is_ok()
    })
}

/// Whether Kubernetes defines this value for the field, or a snapshot puts it there as a
/// placeholder.
pub(super) fn is_value_of(field: &str, text: &str) -> bool {
    let values = match field {
        "apiVersion" => return kinds::all().any(|kind| kind.api_version == text),
        "kind" if kinds::all().any(|kind| kind.name == text) => return true,
        // These are the kinds of an Azure disk.
        "kind" => "Shared Dedicated Managed",
        "operator" => "In NotIn Exists DoesNotExist Gt Lt Equal",
        "effect" => "NoSchedule PreferNoSchedule NoExecute None",
        "allocationMode" => "ExactCount All",
        "resource" => "pods",
        "protocol" => "TCP UDP SCTP",
        "phase" => {
            "Pending Running Succeeded Failed Unknown Available Bound Released Lost Active \
             Terminating"
        }
        "type" => "Ready DisruptionTarget PodResizePending Container Pod PersistentVolumeClaim",
        "status" => "True False Unknown",
        "reason" => {
            "PreemptionByScheduler TerminationByKubelet EvictionByEvictionAPI \
             DeletionByTaintManager DeletionByPodGC Infeasible Deferred KubeletReady \
             KubeletNotReady NodeStatusUnknown NodeStatusNeverUpdated"
        }
        "action" => "Restart RestartAllContainers Count Ignore FailJob FailIndex",
        "podManagementPolicy" => "OrderedReady Parallel",
        "podReplacementPolicy" => "TerminatingOrFailed Failed",
        "unhealthyPodEvictionPolicy" => "IfHealthyBudget AlwaysAllow",
        "minAvailable" | "maxUnavailable" => return PodsOrPercent::parse(text).is_ok(),
        "declaredFeatures" => {
            return [RESTART_ALL_CONTAINERS, USER_NAMESPACES_ON_HOST_NETWORK].contains(&text);
        }
        "pullPolicy" => "Always Never IfNotPresent",
        "restartPolicy" => "Always OnFailure Never",
        "preemptionPolicy" => "PreemptLowerPriority Never",
        "whenUnsatisfiable" => "DoNotSchedule ScheduleAnyway",
        "nodeAffinityPolicy" | "nodeTaintsPolicy" => "Honor Ignore",
        "accessModes" => "ReadWriteOnce ReadOnlyMany ReadWriteMany ReadWriteOncePod",
        "volumeMode" => "Filesystem Block",
        "volumeBindingMode" => "Immediate WaitForFirstConsumer",
        "cachingMode" => "None ReadOnly ReadWrite",
        "clusterIP" => "None",
        "hostIP" => "0.0.0.0",
        "path" => "/unused",
        "storageclass.kubernetes.io/is-default-class"
        | "storageclass.beta.kubernetes.io/is-default-class" => "true false",
        "pv.kubernetes.io/bind-completed" => "yes",
        _ => return false,
    };
    values.split_ascii_whitespace().any(|value| value == text)
}
