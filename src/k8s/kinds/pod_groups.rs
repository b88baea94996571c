//! The kinds by which kube-scheduler knows of pod groups, with the fields that a snapshot keeps of
//! each.

use super::common::NAME_AND_NAMESPACE;
use super::kept_fields::KeptFields;
use super::kind::{Decoder, Kind};
use super::shared_cluster::{Creation, Removal};
use crate::base::Result;
use crate::input::{Faults, Place};
use crate::k8s::api;
use crate::k8s::body::Body;
use crate::k8s::reader::Reader;

pub(crate) static WORKLOAD: Kind =
    Kind::namespaced("scheduling.k8s.io/v1alpha1", "Workload", "workloads")
        .also_served_as(&["scheduling.k8s.io/v1alpha2"])
        .alpha()
        .read_by_scheduler(Decoder::Object(decode_workload), &FIELDS)
        .in_shared_cluster(Creation::Isolated, Removal::NotListed);

pub(crate) static POD_GROUP: Kind =
    Kind::namespaced("scheduling.k8s.io/v1alpha2", "PodGroup", "podgroups")
        .with_status()
        .alpha()
        .read_by_scheduler(Decoder::Object(decode_pod_group), &FIELDS)
        .in_shared_cluster(Creation::Isolated, Removal::NotListed);

static FIELDS: KeptFields =
    KeptFields::listed(&["spec"]).and_parts_of(&[("metadata", &NAME_AND_NAMESPACE)]);

fn decode_workload(reader: &mut Reader<'_>) -> Result<Body> {
    let workload: api::SchedulingWorkload = reader.read()?;
    let list = reader.document.place.key("spec").key("podGroups");
    for (place, group) in list.each(&workload.spec.pod_groups) {
        check_policy(&group.policy, &place.key("policy"), reader.faults);
    }
    Ok(Body::PodGroups(workload.spec.pod_groups))
}

fn decode_pod_group(reader: &mut Reader<'_>) -> Result<Body> {
    let group: api::PodGroup = reader.read()?;
    let policy = group.spec.scheduling_policy;
    let place = reader.document.place.key("spec").key("schedulingPolicy");
    check_policy(&policy, &place, reader.faults);
    let name = String::new();
    Ok(Body::PodGroups(vec![api::NamedPodGroup { name, policy }]))
}

fn check_policy(policy: &api::PodGroupPolicy, place: &Place, faults: &mut Faults) {
    faults.require(
        policy.basic.is_some() != policy.gang.is_some(),
        place,
        "give either `gang: {minCount: N}` or `basic: {}`",
    );
    faults.require(
        policy.gang.as_ref().is_none_or(|gang| gang.min_count > 0),
        &place.key("gang"),
        "give a `minCount` of at least 1",
    );
}
