//! What a run adds to a shared cluster. The hazard checks compare it with what is already there, to
//! find ways in which the two could interfere.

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
