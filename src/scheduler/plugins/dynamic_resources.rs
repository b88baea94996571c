//! DynamicResources allocates devices to a pod's resource claims. That is not simulated, so a
//! pending pod with claims is refused. For other pods the plugin only adds to the message of a
//! failed attempt.

use serde::Deserialize;

use crate::base::{Fingerprint, Result, Span};
use crate::input::{Faults, Place, Written};
use crate::k8s::{Change, FeatureGate, PodTemplate, Release};
use crate::scheduler::cluster::{Block, Pod, Triggers};
use crate::scheduler::framework::{
    Availability, CycleContext, ExtensionPoint, Handle, Plugin, PluginArgs, PostFilter, PreScore,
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
        ExtensionPoint::Score,
    ];
    const DEFAULT_WEIGHT: i32 = 2;
    const PREPARES_SCORE_AT: ExtensionPoint = ExtensionPoint::PreFilter;
    const ERROR_WITHOUT_PRE_SCORE: Option<&'static str> = Some("not found");

    type Args = DynamicResourcesArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn availability(release: Release) -> Availability {
        if release.enables(FeatureGate::DynamicResourceAllocation) {
            Availability::ByDefault
        } else {
            Availability::OnRequest
        }
    }

    fn points(release: Release) -> &'static [ExtensionPoint] {
        match Self::POINTS {
            [others @ .., ExtensionPoint::Score]
                if !release.has(Change::DynamicResourcesScores) =>
            {
                others
            }
            all => all,
        }
    }

    fn new(_: DynamicResourcesArgs, _: &mut Handle<'_>) -> Self {
        Self
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        pod.spec
            .api()
            .resource_claims
            .is_empty()
            .then(Fingerprint::default)
    }

    fn triggers(&self) -> Triggers {
        Triggers::empty()
    }

    fn post_filter(&self, _: Option<&()>, _: CycleContext<'_>) -> Option<PostFilter> {
        Some(PostFilter::Unschedulable(
            "no new claims to deallocate".into(),
        ))
    }

    fn pre_score(&self, _: CycleContext<'_>, _: &[Block]) -> PreScore<()> {
        PreScore::Same(0)
    }
}
