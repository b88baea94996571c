//! The arguments of InterPodAffinity.

use serde::Deserialize;

use crate::input::{Faults, Place};
use crate::k8s::Release;
use crate::scheduler::framework::PluginArgs;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct InterPodAffinityArgs {
    pub hard_pod_affinity_weight: i32,
    pub ignore_preferred_terms_of_existing_pods: bool,
}

impl Default for InterPodAffinityArgs {
    fn default() -> Self {
        Self {
            hard_pod_affinity_weight: 1,
            ignore_preferred_terms_of_existing_pods: false,
        }
    }
}

impl PluginArgs for InterPodAffinityArgs {
    fn check(&self, _: Release, place: &Place, faults: &mut Faults) {
        let is_valid = (0..=100).contains(&self.hard_pod_affinity_weight);
        faults.require(
            is_valid,
            &place.key("hardPodAffinityWeight"),
            "use 0 to 100",
        );
    }
}
