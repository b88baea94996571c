//! The arguments of DynamicResources.

use serde::Deserialize;

use crate::base::Span;
use crate::input::{Faults, Place, Written};
use crate::k8s::{FeatureGate, Release};
use crate::scheduler::framework::PluginArgs;

const DEFAULT_FILTER_TIMEOUT: Span = Span::from_secs(10);
/// Without a timeout, kube-scheduler may search for years. The simulation gives up after this long.
const LONGEST_SEARCH: Span = Span::from_secs(3600);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DynamicResourcesArgs {
    filter_timeout: Option<Written<Span>>,
    binding_timeout: Option<Written<Span>>,
}

impl PluginArgs for DynamicResourcesArgs {
    fn check(&self, release: Release, place: &Place, faults: &mut Faults) {
        for (field, timeout, gate, shortest) in [
            (
                "filterTimeout",
                &self.filter_timeout,
                FeatureGate::DRASchedulerFilterTimeout,
                Span::ZERO,
            ),
            (
                "bindingTimeout",
                &self.binding_timeout,
                FeatureGate::DRADeviceBindingConditions,
                Span::SECOND,
            ),
        ] {
            let Some(timeout) = timeout else {
                continue;
            };
            let place = place.key(field);
            let version = release.minor_version();
            let fix =
                format_args!("kube-scheduler {version} refuses this without {gate}; remove it");
            faults.require(release.enables(gate), &place, fix);
            if let Some(timeout) = faults.at(&place, timeout.value()) {
                faults.require(
                    timeout >= shortest,
                    &place,
                    format_args!("use {shortest} or more"),
                );
            }
        }
    }
}

impl DynamicResourcesArgs {
    /// Returns how long the search for one node's devices may take.
    pub(super) fn filter_timeout(&self, release: Release) -> Span {
        if !release.enables(FeatureGate::DRASchedulerFilterTimeout) {
            return LONGEST_SEARCH;
        }
        match self.filter_timeout.as_ref().map(Written::value) {
            Some(Ok(Span::ZERO)) => LONGEST_SEARCH,
            Some(Ok(timeout)) => timeout,
            _ => DEFAULT_FILTER_TIMEOUT,
        }
    }
}
