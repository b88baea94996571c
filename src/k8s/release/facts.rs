//! The form in which each release is described: by how it differs from the one before.

use super::change::Change;
use super::feature_gate::{FeatureGate, GateDefault};

#[derive(Debug)]
pub(super) struct ReleaseFacts {
    /// The `34` of 1.34.
    pub minor: u32,
    /// The patch release against which the rules were checked, without a leading `v`.
    pub version: &'static str,
    pub previous: Option<&'static ReleaseFacts>,
    pub changes: &'static [Change],
    /// The feature gates that are new, or whose default is.
    pub gates: &'static [(FeatureGate, GateDefault)],
    /// The fields that a pod's spec gains.
    pub new_pod_fields: &'static [&'static str],
    /// The fields that a pod's spec loses.
    pub removed_pod_fields: &'static [&'static str],
}

impl ReleaseFacts {
    /// Yields this release and then each earlier one.
    pub fn history(&'static self) -> impl Iterator<Item = &'static Self> {
        std::iter::successors(Some(self), |facts| facts.previous)
    }
}
