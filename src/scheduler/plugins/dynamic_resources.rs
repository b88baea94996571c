//! DynamicResources allocates devices to a pod's resource claims. That is not simulated, so a
//! pending pod with claims is refused. For other pods the plugin only adds to the message of a
//! failed attempt.

use serde::Deserialize;

use crate::base::{Result, Span};
use crate::input::{Faults, Place, Written};
use crate::k8s::{PodTemplate, Release};
use crate::scheduler::cluster::Triggers;
use crate::scheduler::framework::{
    CycleContext, ExtensionPoint, Handle, Plugin, PluginArgs, PostFilter,
};

/// Refuses a pod whose scheduling depends on something that is not simulated.
pub(crate) fn check_simulated(template: &PodTemplate) -> Result<()> {
    if template.pod.spec.resource_claims.is_empty() || !template.pod.spec.node_name.is_empty() {
        return Ok(());
    }
    let place = template.place.key("spec").key("resourceClaims");
    Err(place.unsupported(
        "resource claims need the DynamicResources plugin, which is not simulated; request an \
         extended resource instead",
    ))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DynamicResourcesArgs {
    filter_timeout: Option<Written<Span>>,
}

impl PluginArgs for DynamicResourcesArgs {
    fn check(&self, _: &Release, place: &Place, faults: &mut Faults) {
        if let Some(timeout) = &self.filter_timeout {
            faults.at(&place.key("filterTimeout"), timeout.value());
        }
    }
}

pub(super) struct DynamicResources;

impl Plugin for DynamicResources {
    const NAME: &'static str = "DynamicResources";
    const POINTS: &'static [ExtensionPoint] = &[
        ExtensionPoint::PreEnqueue,
        ExtensionPoint::PreFilter,
        ExtensionPoint::Filter,
        ExtensionPoint::PostFilter,
        ExtensionPoint::Reserve,
        ExtensionPoint::PreBind,
    ];

    type Args = DynamicResourcesArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn new(_: DynamicResourcesArgs, _: &mut Handle<'_>) -> Self {
        Self
    }

    fn triggers(&self) -> Triggers {
        Triggers::empty()
    }

    fn post_filter(&self, _: Option<&()>, _: CycleContext<'_>) -> Option<PostFilter> {
        Some(PostFilter::Unschedulable(
            "no new claims to deallocate".into(),
        ))
    }
}
