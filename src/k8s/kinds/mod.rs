//! The registry of Kubernetes' built-in kinds.
//!
//! Decoding, snapshots, the in-memory API server and runs in a shared cluster all look kinds up
//! here. To add a kind, declare its [`Kind`] in the file of its topic, and add it to [`KINDS`].

mod common;
mod devices;
mod kept_fields;
mod kind;
mod node;
mod pod;
mod pod_groups;
mod policy;
mod served;
mod shared_cluster;
mod storage;
mod workloads;

use serde_json::Value;

pub(crate) use self::devices::*;
pub(crate) use self::kept_fields::{KeptFields, Rule};
pub(crate) use self::kind::{Decoder, Kind, Relevance, Scope, group_of};
pub(crate) use self::node::*;
pub(crate) use self::pod::*;
pub(crate) use self::pod_groups::*;
pub(crate) use self::policy::*;
pub(crate) use self::served::*;
#[cfg(feature = "live")]
pub(crate) use self::shared_cluster::{Creation, Removal};
pub(crate) use self::storage::*;
pub(crate) use self::workloads::*;

/// The kinds that code refers to by name. Those that the scheduler reads are in an order in which
/// their objects can be created.
static KINDS: &[&Kind] = &[
    &NAMESPACE,
    &PRIORITY_CLASS,
    &RUNTIME_CLASS,
    &LIMIT_RANGE,
    &STORAGE_CLASS,
    &CSI_DRIVER,
    &CSI_NODE,
    &STORAGE_CAPACITY,
    &PERSISTENT_VOLUME,
    &PERSISTENT_VOLUME_CLAIM,
    &VOLUME_ATTACHMENT,
    &DEVICE_CLASS,
    &RESOURCE_SLICE,
    &RESOURCE_CLAIM_TEMPLATE,
    &RESOURCE_CLAIM,
    &SERVICE,
    &SERVICE_ACCOUNT,
    &REPLICATION_CONTROLLER,
    &REPLICA_SET,
    &STATEFUL_SET,
    &DAEMON_SET,
    &JOB,
    &DISRUPTION_BUDGET,
    &WORKLOAD,
    &POD_GROUP,
    &NODE,
    &POD,
    &DEPLOYMENT,
    &CRON_JOB,
    &EVENT,
    &CONFIG_MAP,
    &SECRET,
    &LEASE,
];

pub(crate) fn all() -> impl DoubleEndedIterator<Item = &'static Kind> + Clone {
    KINDS.iter().copied().chain(&served::OTHERS)
}

/// The kinds that bear on scheduling, in an order in which their objects can be created.
pub(crate) fn read_by_scheduler() -> impl DoubleEndedIterator<Item = &'static Kind> + Clone {
    all().filter(|kind| kind.scheduler_input.is_some())
}

/// Finds a built-in kind. A custom resource may have the name of one, as Knative's Service and
/// Longhorn's Node do, but its group tells it apart.
///
/// Among Kubernetes' own groups the name is enough, because kinds have moved between them, and
/// because a manifest that is written by hand may leave `apiVersion` out.
pub(crate) fn find(api_version: &str, name: &str) -> Option<&'static Kind> {
    let group = group_of(api_version);
    if !is_built_in_group(group) {
        return None;
    }
    let mut same_name = all().filter(|kind| kind.name == name);
    same_name
        .clone()
        .find(|kind| kind.group() == group)
        .or_else(|| same_name.next())
}

/// The built-in kind of a manifest, if it has one.
pub(crate) fn of_manifest(manifest: &Value) -> Option<&'static Kind> {
    find(
        manifest["apiVersion"].as_str().unwrap_or(""),
        manifest["kind"].as_str()?,
    )
}

/// Whether an API group is Kubernetes' own. The group of a custom resource must have a dot, and the
/// names that end in `.k8s.io` are reserved.
pub(crate) fn is_built_in_group(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

#[cfg(test)]
mod tests {
    use super::shared_cluster::{Creation, Removal};
    use super::*;

    #[test]
    fn a_kind_is_found_by_its_group_and_name() {
        for (api_version, name, expected) in [
            ("v1", "Node", Some("v1")),
            ("", "StorageClass", Some("storage.k8s.io/v1")),
            ("extensions/v1beta1", "ReplicaSet", Some("apps/v1")),
            ("v1", "Event", Some("v1")),
            ("events.k8s.io/v1", "Event", Some("events.k8s.io/v1")),
            ("longhorn.io/v1beta2", "Node", None),
            ("batch.volcano.sh/v1alpha1", "Job", None),
            ("v1", "Widget", None),
        ] {
            assert_eq!(
                find(api_version, name).map(|kind| kind.api_version),
                expected,
                "{api_version} {name}"
            );
        }
    }

    #[test]
    fn what_a_run_creates_outside_its_namespaces_is_listed_by_a_clean_up() {
        for kind in all() {
            if kind.creation == Creation::Isolated && kind.scope == Scope::Cluster {
                assert_ne!(kind.removal, Removal::NotListed, "{kind:?}");
            }
        }
    }

    #[test]
    fn the_manual_asks_kubectl_for_every_kind_that_a_snapshot_keeps() {
        let manual = include_str!("../../../docs/your-cluster.md");
        let (_, command) = manual.split_once("get -A -o json").unwrap();
        let (listed, _) = command.split_once(">dump.json").unwrap();
        let listed: Vec<&str> = listed
            .split([',', ' ', '\\', '\n'])
            .filter(|word| !word.is_empty())
            .collect();
        let usual = read_by_scheduler().filter(|kind| !kind.is_alpha);
        assert_eq!(listed, Vec::from_iter(usual.map(|kind| kind.plural)));
    }

    #[test]
    fn no_kind_is_listed_twice() {
        for kind in all() {
            assert_eq!(all().filter(|other| *other == kind).count(), 1, "{kind:?}");
        }
    }
}
