//! NodeDeclaredFeatures keeps a pod off the nodes whose kubelets lack a feature that it needs.

use crate::base::Fingerprint;
use crate::k8s::api::PodSpec;
use crate::k8s::names::{RESTART_ALL_CONTAINERS, USER_NAMESPACES_ON_HOST_NETWORK};
use crate::k8s::{Change, FeatureGate, NodeInstance, Release};
use crate::scheduler::cluster::{NodeState, Pod};
use crate::scheduler::framework::{
    Availability, ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle, NoArgs, Plugin,
    PreFilter, Rejection, Reuse,
};

/// The indices of `REASONS`.
const LACKS_FEATURES: usize = 0;
const LACKS_RESTART_OF_ALL: usize = 1;

pub(super) struct NodeDeclaredFeatures {
    /// With its feature gate off, the plugin can be enabled but does nothing.
    is_active: bool,
    is_beta: bool,
}

fn declared_features(node: &NodeInstance) -> &[String] {
    &node.template.node.status.declared_features
}

impl NodeDeclaredFeatures {
    fn needed_by(&self, pod: &PodSpec) -> Vec<&'static str> {
        let mut needed = Vec::new();
        let containers = pod.all_containers();
        let mut rules = containers.flat_map(|container| &container.restart_policy_rules);
        if rules.any(|rule| rule.action == "RestartAllContainers") {
            needed.push(RESTART_ALL_CONTAINERS);
        }
        if self.is_beta && pod.host_network && pod.host_users == Some(false) {
            needed.push(USER_NAMESPACES_ON_HOST_NETWORK);
        }
        needed
    }
}

impl Plugin for NodeDeclaredFeatures {
    const NAME: &'static str = "NodeDeclaredFeatures";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::PreFilter, ExtensionPoint::Filter];
    const REASONS: &'static [&'static str] = &[
        "node(s) didn't match Pod's required features",
        "node declared features check failed - unsatisfied requirements: \
         RestartAllContainersOnContainerExits",
    ];

    type Args = NoArgs;
    /// The features that the pod needs.
    type PreFilterState = Vec<&'static str>;
    type PreScoreState = ();
    type Reservation = ();

    fn availability(release: Release) -> Availability {
        let gate = FeatureGate::NodeDeclaredFeatures;
        if release.enables(gate) {
            Availability::ByDefault
        } else if release.default_of(gate).is_some() {
            Availability::OnRequest
        } else {
            Availability::Absent
        }
    }

    fn new(_: NoArgs, handle: &mut Handle<'_>) -> Self {
        Self {
            is_active: handle.release.enables(FeatureGate::NodeDeclaredFeatures),
            is_beta: handle.release.has(Change::DeclaredFeaturesReachBeta),
        }
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        Some(Fingerprint::of(&self.needed_by(pod.spec.api())))
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<Self::PreFilterState> {
        let needed = self.needed_by(context.pod.spec.api());
        if self.is_active && !needed.is_empty() {
            PreFilter::Run(needed)
        } else {
            PreFilter::Skip
        }
    }

    fn filter(
        &self,
        needed: &Self::PreFilterState,
        _: CycleContext<'_>,
        node: &NodeState,
    ) -> FilterResult {
        let declared = declared_features(&node.info);
        if needed
            .iter()
            .all(|name| declared.iter().any(|has| has == name))
        {
            Ok(())
        } else if self.is_beta {
            Rejection::unresolvable(LACKS_FEATURES)
        } else {
            Rejection::unresolvable(LACKS_RESTART_OF_ALL)
        }
    }

    fn filter_reuse(&self, pod: &Pod) -> Reuse {
        Reuse::UntilNodeChanges(Fingerprint::of(&self.needed_by(pod.spec.api())))
    }

    fn requeues(&self, _: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        match event {
            ClusterEvent::NodeAdded(_) => true,
            ClusterEvent::NodeUpdated { old, new } => {
                event.reopens_node() || declared_features(old) != declared_features(new)
            }
            _ => false,
        }
    }
}
