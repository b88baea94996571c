//! The API server's checks on the fields that scheduling reads. A scenario may not use what a real
//! cluster would refuse. Each function adds what it finds to `faults`.

use std::ops::RangeInclusive;

use super::api::{self, TaintEffect, TolerationOperator, WhenUnsatisfiable};
use super::labels::Labels;
use super::names::{self, check_label_key, check_label_value};
use super::quantity::Quantity;
use super::selector::{LabelSelector, NodeSelectorTerm, Operator, Requirement};
use crate::input::{Faults, Place};

/// The names of the fields that hold an affinity's required and preferred terms.
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const WEIGHTS: RangeInclusive<i32> = 1..=100;

pub(crate) fn check_node(node: &api::Node, place: &Place, faults: &mut Faults) {
    let labels_place = place.key("metadata").key("labels");
    check_labels(&node.metadata.labels, &labels_place, faults);
    for (place, taint) in place.key("spec").key("taints").each(&node.spec.taints) {
        faults.at(&place.key("key"), check_label_key(&taint.key));
        faults.at(&place.key("value"), check_label_value(&taint.value));
        let fix = "a taint needs an `effect`: NoSchedule, PreferNoSchedule or NoExecute";
        faults.require(taint.effect != TaintEffect::Any, &place, fix);
    }
}

pub(crate) fn check_pod(pod: &api::Pod, place: &Place, faults: &mut Faults) {
    check_pod_metadata(&pod.metadata, &place.key("metadata"), faults);
    check_pod_spec(&pod.spec, &place.key("spec"), faults);
}

fn check_pod_metadata(metadata: &api::ObjectMeta, place: &Place, faults: &mut Faults) {
    check_labels(&metadata.labels, &place.key("labels"), faults);
    let checked = names::check_namespace(metadata.namespace());
    faults.at(&place.key("namespace"), checked);
}

fn check_pod_spec(spec: &api::PodSpec, place: &Place, faults: &mut Faults) {
    if spec.containers.is_empty() {
        faults.add(place, "a pod needs at least one entry in `containers`");
    }
    let containers = place.key("containers").each(&spec.containers);
    let init_containers = place.key("initContainers").each(&spec.init_containers);
    for (place, container) in containers.chain(init_containers) {
        check_resources(&container.resources, &place.key("resources"), faults);
    }
    check_resources(&spec.resources, &place.key("resources"), faults);
    check_labels(&spec.node_selector, &place.key("nodeSelector"), faults);
    for (place, toleration) in place.key("tolerations").each(&spec.tolerations) {
        check_toleration(toleration, &place, faults);
    }
    for (place, entry) in place.key("resourceClaims").each(&spec.resource_claims) {
        // Pods of Kubernetes 1.30 and earlier name their claims under `source`.
        faults.require(
            entry.resource_claim_name.is_empty() != entry.resource_claim_template_name.is_empty()
                || !spec.node_name.is_empty(),
            &place,
            "give it either `resourceClaimName` or `resourceClaimTemplateName`",
        );
    }
    check_affinity(&spec.affinity, &place.key("affinity"), faults);
    let spread_place = place.key("topologySpreadConstraints");
    check_spread(&spec.topology_spread_constraints, &spread_place, faults);
}

fn check_toleration(toleration: &api::Toleration, place: &Place, faults: &mut Faults) {
    match toleration.operator {
        TolerationOperator::Exists if !toleration.value.is_empty() => {
            faults.add(place, "`operator: Exists` takes no `value`; remove one");
        }
        TolerationOperator::Equal if toleration.key.is_empty() => {
            faults.add(place, "give it a `key`, or use `operator: Exists`");
        }
        _ => {}
    }
}

fn check_affinity(affinity: &api::Affinity, place: &Place, faults: &mut Faults) {
    let api::Affinity {
        node_affinity,
        pod_affinity,
        pod_anti_affinity,
    } = affinity;
    check_node_affinity(node_affinity, &place.key("nodeAffinity"), faults);
    check_pod_affinity(pod_affinity, &place.key("podAffinity"), faults);
    check_pod_affinity(pod_anti_affinity, &place.key("podAntiAffinity"), faults);
}

fn check_labels(labels: &Labels, place: &Place, faults: &mut Faults) {
    for (key, value) in labels {
        if let Err(message) = check_label_key(key).and_then(|()| check_label_value(value)) {
            faults.add(&place.key(key.clone()), message);
        }
    }
}

fn check_resources(resources: &api::Resources, place: &Place, faults: &mut Faults) {
    for (list, field) in [
        (&resources.requests, "requests"),
        (&resources.limits, "limits"),
    ] {
        for (name, amount) in list {
            let limit = resources.limits.get(name).copied();
            if let Err(message) = check_amount(name, *amount, limit) {
                faults.add(&place.key(field).key(name.clone()), message);
            }
        }
    }
}

pub(crate) fn check_amount(
    resource: &str,
    amount: Quantity,
    limit: Option<Quantity>,
) -> Result<(), String> {
    names::check_resource_name(resource)?;
    if let Some(limit) = limit
        && amount > limit
    {
        return Err(format!("{amount} is above the limit of {limit}; lower it"));
    }
    if names::is_extended_resource(resource) && !amount.is_whole() {
        return Err(format!(
            "{amount} is a fraction; an extended resource comes in whole units"
        ));
    }
    Ok(())
}

pub(crate) fn check_node_affinity(
    affinity: &api::NodeAffinity,
    place: &Place,
    faults: &mut Faults,
) {
    if let Some(required) = &affinity.required {
        let terms = &required.node_selector_terms;
        let terms_place = place.key(REQUIRED).key("nodeSelectorTerms");
        faults.require(!terms.is_empty(), &terms_place, "list at least one term");
        for (place, term) in terms_place.each(terms) {
            check_node_term(term, &place, faults);
        }
    }
    for (place, term) in place.key(PREFERRED).each(affinity.preferred_terms()) {
        check_weight(term.weight, &place, faults);
        check_node_term(&term.preference, &place.key("preference"), faults);
    }
}

fn check_weight(weight: i32, term_place: &Place, faults: &mut Faults) {
    if !WEIGHTS.contains(&weight) {
        faults.add(&term_place.key("weight"), "use a weight from 1 to 100");
    }
}

pub(super) fn check_node_term(term: &NodeSelectorTerm, place: &Place, faults: &mut Faults) {
    for (place, requirement) in place.key("matchExpressions").each(&term.match_expressions) {
        check_requirement(requirement, &place, faults);
    }
    for (place, field) in place.key("matchFields").each(&term.match_fields) {
        let is_valid = field.key == "metadata.name"
            && matches!(field.operator, Operator::In | Operator::NotIn)
            && field.values.len() == 1;
        faults.require(
            is_valid,
            &place,
            "only `metadata.name` can be matched, with In or NotIn and exactly one value",
        );
    }
}

fn check_requirement(requirement: &Requirement, place: &Place, faults: &mut Faults) {
    faults.at(&place.key("key"), check_label_key(&requirement.key));
    let count = requirement.values.len();
    let (is_valid, needs) = match requirement.operator {
        Operator::In | Operator::NotIn => (count > 0, "at least one value"),
        Operator::Exists | Operator::DoesNotExist => (count == 0, "no values"),
        Operator::Gt | Operator::Lt => (count == 1, "exactly one value"),
    };
    faults.require(
        is_valid,
        place,
        format_args!("the operator {:?} takes {needs}", requirement.operator),
    );
}

fn check_selector(selector: Option<&LabelSelector>, place: &Place, faults: &mut Faults) {
    let Some(selector) = selector else { return };
    check_labels(&selector.match_labels, &place.key("matchLabels"), faults);
    for (place, requirement) in place
        .key("matchExpressions")
        .each(&selector.match_expressions)
    {
        check_requirement(requirement, &place, faults);
        let compares = matches!(requirement.operator, Operator::Gt | Operator::Lt);
        faults.require(
            !compares,
            &place,
            "Gt and Lt are for node selectors; use In, NotIn, Exists or DoesNotExist",
        );
    }
}

fn check_pod_affinity(affinity: &api::PodAffinity, place: &Place, faults: &mut Faults) {
    let mut terms: Vec<_> = place.key(REQUIRED).each(&affinity.required).collect();
    for (place, term) in place.key(PREFERRED).each(&affinity.preferred) {
        check_weight(term.weight, &place, faults);
        terms.push((place.key("podAffinityTerm"), &term.pod_affinity_term));
    }
    for (place, term) in terms {
        faults.at(
            &place.key("topologyKey"),
            check_label_key(&term.topology_key),
        );
        check_selector(
            term.label_selector.as_ref(),
            &place.key("labelSelector"),
            faults,
        );
        check_selector(
            term.namespace_selector.as_ref(),
            &place.key("namespaceSelector"),
            faults,
        );
    }
}

pub(crate) fn check_spread(
    constraints: &[api::SpreadConstraint],
    place: &Place,
    faults: &mut Faults,
) {
    for (index, (place, constraint)) in place.each(constraints).enumerate() {
        faults.require(
            constraint.max_skew > 0,
            &place.key("maxSkew"),
            "use a maxSkew of 1 or more",
        );
        faults.at(
            &place.key("topologyKey"),
            check_label_key(&constraint.topology_key),
        );
        let action = constraint.when_unsatisfiable;
        faults.require(
            action.is_some(),
            &place,
            "add `whenUnsatisfiable`: DoNotSchedule or ScheduleAnyway",
        );
        if let Some(min_domains) = constraint.min_domains {
            let is_valid = min_domains > 0 && action == Some(WhenUnsatisfiable::DoNotSchedule);
            faults.require(
                is_valid,
                &place.key("minDomains"),
                "use 1 or more, and only with DoNotSchedule",
            );
        }
        let is_repeat = constraints[..index].iter().any(|earlier| {
            earlier.topology_key == constraint.topology_key && earlier.when_unsatisfiable == action
        });
        faults.require(
            !is_repeat,
            &place,
            "an earlier constraint has the same key and `whenUnsatisfiable`; keep one",
        );
        check_selector(
            constraint.label_selector.as_ref(),
            &place.key("labelSelector"),
            faults,
        );
    }
}
