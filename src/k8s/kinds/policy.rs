//! The kind Namespace and the kinds that set rules for pods, with the fields that a snapshot keeps
//! of each.

use serde_json::Value;

use super::common::{METADATA, NAME_AND_NAMESPACE};
use super::kept_fields::KeptFields;
use super::kind::{Decoder, Kind, Relevance};
use super::shared_cluster::{Creation, Removal};
use crate::base::Result;
use crate::k8s::api;
use crate::k8s::body::Body;
use crate::k8s::pods_or_percent::PodsOrPercent;
use crate::k8s::reader::Reader;

pub(crate) static NAMESPACE: Kind = Kind::cluster_scoped("v1", "Namespace", "namespaces")
    .short_name("ns")
    .with_status()
    .read_by_scheduler(Decoder::Object(|_| Ok(Body::Namespace)), &NAMESPACE_FIELDS)
    .in_shared_cluster(Creation::Isolated, Removal::Listed);

static NAMESPACE_FIELDS: KeptFields =
    KeptFields::listed(&[]).and_parts_of(&[("metadata", &METADATA)]);

/// A run in a shared cluster makes a class of its own for each priority that its pods have.
pub(crate) static PRIORITY_CLASS: Kind =
    Kind::cluster_scoped("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses")
        .short_name("pc")
        .read_by_scheduler(
            Decoder::Object(|reader| reader.read().map(Body::PriorityClass)),
            &PRIORITY_CLASS_FIELDS,
        )
        .trimmed_by(trim_priority_class)
        .in_shared_cluster(Creation::Skipped, Removal::Listed);

static PRIORITY_CLASS_FIELDS: KeptFields =
    KeptFields::listed(&["value", "globalDefault", "preemptionPolicy"])
        .and_parts_of(&[("metadata", &NAME_AND_NAMESPACE)]);

/// Every cluster has the two system classes, so a snapshot does not need them.
fn trim_priority_class(class: &mut Value) -> Relevance {
    match class["metadata"]["name"].as_str() {
        Some("system-cluster-critical" | "system-node-critical") => Relevance::Irrelevant,
        _ => Relevance::Relevant,
    }
}

pub(crate) static RUNTIME_CLASS: Kind =
    Kind::cluster_scoped("node.k8s.io/v1", "RuntimeClass", "runtimeclasses")
        .read_by_scheduler(
            Decoder::Object(|reader| reader.read().map(Body::RuntimeClass)),
            &RUNTIME_CLASS_FIELDS,
        )
        .in_shared_cluster(Creation::Isolated, Removal::LISTED_IF_ALLOWED);

static RUNTIME_CLASS_FIELDS: KeptFields =
    KeptFields::listed(&["handler", "overhead", "scheduling"])
        .and_parts_of(&[("metadata", &NAME_AND_NAMESPACE)]);

pub(crate) static LIMIT_RANGE: Kind = Kind::namespaced("v1", "LimitRange", "limitranges")
    .short_name("limits")
    .read_by_scheduler(
        Decoder::Object(|reader| reader.read().map(Body::LimitRange)),
        &LIMIT_RANGE_FIELDS,
    )
    .in_shared_cluster(Creation::Skipped, Removal::NotListed);

static LIMIT_RANGE_FIELDS: KeptFields =
    KeptFields::listed(&["spec"]).and_parts_of(&[("metadata", &NAME_AND_NAMESPACE)]);

pub(crate) static DISRUPTION_BUDGET: Kind =
    Kind::namespaced("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
        .short_name("pdb")
        .with_status()
        .read_by_scheduler(Decoder::Object(decode_budget), &BUDGET_FIELDS)
        .in_shared_cluster(Creation::Isolated, Removal::LISTED_IF_ALLOWED);

fn decode_budget(reader: &mut Reader<'_>) -> Result<Body> {
    let budget: api::DisruptionBudget = reader.read()?;
    let place = reader.document.place.key("spec");
    let limits = [budget.spec.min_available, budget.spec.max_unavailable];
    reader.faults.require(
        limits.contains(&None),
        &place,
        "it has both `minAvailable` and `maxUnavailable`; keep one",
    );
    let is_too_high = |limit| matches!(limit, Some(PodsOrPercent::Percent(101..)));
    reader.faults.require(
        !limits.into_iter().any(is_too_high),
        &place,
        "use a percentage of at most 100%",
    );
    Ok(Body::DisruptionBudget(budget))
}

static BUDGET_FIELDS: KeptFields = KeptFields::listed(&[]).and_parts_of(&[
    ("metadata", &NAME_AND_NAMESPACE),
    ("spec", &BUDGET_SPEC),
    ("status", &BUDGET_STATUS),
]);

static BUDGET_SPEC: KeptFields = KeptFields::listed(&[
    "selector",
    "minAvailable",
    "maxUnavailable",
    "unhealthyPodEvictionPolicy",
]);

static BUDGET_STATUS: KeptFields = KeptFields::listed(&["disruptionsAllowed", "disruptedPods"]);
