//! NodeAffinity applies the pod's node selector and node affinity, and the affinity that the
//! profile adds to every pod.

use serde::Deserialize;

use crate::base::{Fingerprint, Reason};
use crate::input::{Faults, Place};
use crate::k8s::{NodeInstance, Operator, Release, api, validation};
use crate::scheduler::cluster::{Block, NodeState, Pod, Triggers};
use crate::scheduler::framework::{
    ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle, Plugin, PluginArgs,
    PreFilter, PreScore, Prefer, Rejection, Reuse, Scores,
};

// Each of these is an index into `REASONS`.
const ADDED_AFFINITY_UNMET: usize = 0;
const NODE_AFFINITY_UNMET: usize = 1;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodeAffinityArgs {
    added_affinity: api::NodeAffinity,
}

impl PluginArgs for NodeAffinityArgs {
    fn check(&self, _: Release, place: &Place, faults: &mut Faults) {
        validation::check_node_affinity(&self.added_affinity, &place.key("addedAffinity"), faults);
    }
}

pub(super) struct NodeAffinity {
    /// The profile's `addedAffinity`.
    added: api::NodeAffinity,
}

impl NodeAffinity {
    fn profile_selects(&self, node: &NodeInstance) -> bool {
        self.added
            .required
            .iter()
            .all(|terms| terms.matches(Some(&node.name), &node.labels))
    }
}

fn pod_node_affinity(pod: &Pod) -> &api::NodeAffinity {
    &pod.spec.api().affinity.node_affinity
}

impl Plugin for NodeAffinity {
    const NAME: &'static str = "NodeAffinity";
    const POINTS: &'static [ExtensionPoint] = &[
        ExtensionPoint::PreFilter,
        ExtensionPoint::Filter,
        ExtensionPoint::PreScore,
        ExtensionPoint::Score,
    ];
    const DEFAULT_WEIGHT: i32 = 2;
    const WORKS_WITHOUT_PRE_FILTER: bool = true;
    const REASONS: &'static [&'static str] = &[
        "node(s) didn't match scheduler-enforced node affinity",
        "node(s) didn't match Pod's node affinity/selector",
    ];
    const NORMALIZES: bool = true;

    type Args = NodeAffinityArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn new(args: NodeAffinityArgs, _: &mut Handle<'_>) -> Self {
        Self {
            added: args.added_affinity,
        }
    }

    fn triggers(&self) -> Triggers {
        let adds_terms = self.added.required.is_some() || !self.added.preferred_terms().is_empty();
        if adds_terms {
            Triggers::ALWAYS
        } else {
            Triggers::NODE_AFFINITY
        }
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        let classes = &pod.spec.classes;
        Some(classes.required_nodes.then(classes.preferred_nodes))
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<()> {
        let requires_nothing = context.pod.spec.api().node_selector.is_empty()
            && pod_node_affinity(context.pod).required.is_none()
            && self.added.required.is_none();
        if requires_nothing {
            PreFilter::Skip
        } else {
            PreFilter::Run(())
        }
    }

    /// A pod is limited to named nodes if each of its required terms names some in `matchFields`,
    /// as a DaemonSet's pods do.
    fn allowed_node_names<'a>(&self, pod: &'a Pod) -> Option<Result<Vec<&'a str>, Reason>> {
        let mut names = Vec::new();
        let required = pod_node_affinity(pod).required.as_ref()?;
        for term in &required.node_selector_terms {
            let mut name_fields = term
                .match_fields
                .iter()
                .filter(|field| field.operator == Operator::In);
            let first = name_fields.next()?;
            let in_all = first
                .values
                .iter()
                .filter(|name| name_fields.clone().all(|field| field.values.contains(name)));
            names.extend(in_all.map(String::as_str));
        }
        if names.is_empty() {
            return Some(Err("pod affinity terms conflict".into()));
        }
        Some(Ok(names))
    }

    fn filter(&self, (): &(), context: CycleContext<'_>, node: &NodeState) -> FilterResult {
        if !self.profile_selects(&node.info) {
            Rejection::unresolvable(ADDED_AFFINITY_UNMET)
        } else if !context.pod.spec.selects(&node.info) {
            Rejection::unresolvable(NODE_AFFINITY_UNMET)
        } else {
            Ok(())
        }
    }

    fn filter_reuse(&self, pod: &Pod) -> Reuse {
        Reuse::UntilNodeChanges(pod.spec.classes.required_nodes)
    }

    fn pre_score(&self, context: CycleContext<'_>, _: &[Block]) -> PreScore<()> {
        let prefers_nothing = pod_node_affinity(context.pod).preferred_terms().is_empty()
            && self.added.preferred_terms().is_empty();
        if prefers_nothing {
            return PreScore::Skip;
        }
        context.cluster.estimated_work().score_rules += 1;
        PreScore::Run(())
    }

    fn score(&self, (): &(), context: CycleContext<'_>, node: &NodeState) -> i32 {
        let terms = pod_node_affinity(context.pod)
            .preferred_terms()
            .iter()
            .chain(self.added.preferred_terms());
        terms
            .filter(|term| {
                term.preference
                    .matches(Some(&node.info.name), &node.info.labels)
            })
            .map(|term| term.weight)
            .sum()
    }

    fn score_reuse(&self, pod: &Pod) -> Reuse {
        Reuse::UntilNodeChanges(pod.spec.classes.preferred_nodes)
    }

    fn normalize(&self, scores: &mut Scores) {
        scores.normalize_to_highest(Prefer::Higher);
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        let selects = |node| context.pod.spec.selects(node);
        match event {
            ClusterEvent::NodeAdded(node) => self.profile_selects(node) && selects(node),
            // Upstream does not ask whether the profile's own terms matched before.
            ClusterEvent::NodeUpdated { old, new } => {
                event.reopens_node() || (self.profile_selects(new) && selects(new) && !selects(old))
            }
            _ => false,
        }
    }
}
