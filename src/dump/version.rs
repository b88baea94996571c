//! The versions that a snapshot states: that of its format, and that of its cluster.

use serde_json::Value;

use crate::k8s::MinorVersion;

/// The field of a snapshot's list that holds the version of its format.
pub(super) const VERSION_FIELD: &str = "snapshotVersion";
/// The version that this release writes and reads.
pub(super) const VERSION: u64 = 1;
/// The field of a snapshot's list that holds its cluster's version of Kubernetes.
pub(super) const KUBE_VERSION_FIELD: &str = "kubeVersion";

/// What a dump tells of its cluster's version of Kubernetes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct VersionClues {
    stated: Option<MinorVersion>,
    newest_kubelet: Option<MinorVersion>,
}

impl VersionClues {
    /// Takes note of a list or an object that has not been pruned yet.
    pub fn observe(&mut self, value: &Value) {
        let version_in = |field: &Value| field.as_str().and_then(MinorVersion::parse);
        self.absorb(Self {
            stated: version_in(&value[KUBE_VERSION_FIELD]),
            newest_kubelet: version_in(&value["status"]["nodeInfo"]["kubeletVersion"]),
        });
    }

    pub fn absorb(&mut self, other: Self) {
        self.stated = self.stated.max(other.stated);
        self.newest_kubelet = self.newest_kubelet.max(other.newest_kubelet);
    }

    /// Returns the stated version. kubectl's output has none, so the newest kubelet's stands in for
    /// it: the control plane is never older than that.
    pub fn best_guess(self) -> Option<MinorVersion> {
        self.stated.or(self.newest_kubelet)
    }
}
