//! The arguments of VolumeBinding. They are checked, but change nothing in the simulation.

use serde::Deserialize;

use crate::input::{Faults, Ignored, Place};
use crate::k8s::{FeatureGate, Release};
use crate::scheduler::framework::PluginArgs;

const CAPACITY_SCORING: FeatureGate = FeatureGate::StorageCapacityScoring;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VolumeBindingArgs {
    bind_timeout_seconds: i64,
    shape: Vec<Ignored>,
}

impl PluginArgs for VolumeBindingArgs {
    fn check(&self, release: Release, place: &Place, faults: &mut Faults) {
        faults.require(
            self.bind_timeout_seconds >= 0,
            &place.key("bindTimeoutSeconds"),
            "use 0 or more",
        );
        if !self.shape.is_empty() && !release.enables(CAPACITY_SCORING) {
            let version = release.minor_version();
            faults.add(
                &place.key("shape"),
                format_args!(
                    "`shape` needs the {CAPACITY_SCORING} gate, which is off in {version}; remove it"
                ),
            );
        }
    }
}
