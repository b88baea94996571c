//! The builder of the `snapshot` step.

use std::path::Path;

use crate::scenario::spec::{Placements, Share, SnapshotSpec};

/// The nodes, pods and other objects of a real cluster. Its node group and its pod group are named
/// `cluster`.
#[derive(Clone, Debug)]
pub struct Snapshot(pub(super) SnapshotSpec);

impl Snapshot {
    /// Reads a file from `schedbench snapshot` or `kubectl get -o json` or `-o yaml`, or a folder
    /// of manifests.
    pub fn of(path: impl AsRef<Path>) -> Self {
        Self(SnapshotSpec::default()).and(path)
    }

    /// Reads one more file or folder of the same cluster.
    pub fn and(mut self, path: impl AsRef<Path>) -> Self {
        self.0
            .from
            .0
            .push(path.as_ref().to_string_lossy().into_owned());
        self
    }

    /// Gives the snapshot's node group and pod group another name.
    pub fn named(mut self, name: &str) -> Self {
        self.0.name = Some(name.to_owned());
        self
    }

    /// Schedules the pods again, in an order drawn from the seed. DaemonSet pods and static
    /// pods stay.
    pub fn afresh(mut self) -> Self {
        self.0.placements = Placements::Afresh;
        self
    }

    /// Drops or copies nodes, evenly over sizes and zones. The pods of a dropped node are scheduled
    /// again.
    pub fn scale_nodes(mut self, factor: f64) -> Self {
        self.0.scale_nodes = Some(Share::as_percentage(factor));
        self
    }

    /// Drops or copies pods, evenly over workloads.
    pub fn scale_pods(mut self, factor: f64) -> Self {
        self.0.scale_pods = Some(Share::as_percentage(factor));
        self
    }

    /// Lets the pods of this scheduler be moved and copied. If none is named, those of
    /// `default-scheduler` are.
    pub fn scheduler(mut self, name: &str) -> Self {
        self.0.schedulers.0.push(name.to_owned());
        self
    }

    shared_setters!(startup, measure, wait, timeout);
}
