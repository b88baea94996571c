//! What a run brings to a cluster. The hazard checks hold it against the survey of what is there.

use std::sync::Arc;

use crate::k8s::PodTemplate;
use crate::k8s::api::Node;

/// What a run will add to the cluster.
pub(super) struct Additions<'a> {
    pub nodes: &'a [Node],
    pub pods: &'a [Arc<PodTemplate>],
    /// Describes each setting of the scenario that only the scheduler's own flags and config could
    /// apply.
    pub scheduler_settings: &'a [String],
}
