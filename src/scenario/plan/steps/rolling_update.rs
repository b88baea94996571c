//! Lowers (translates) a `rollingUpdate` step into ops, the instructions that a run executes. The
//! step gives a pod group its next revision, and waits until the group's owners have rolled it out.

use serde_json::Value;

use super::lowering::Lowering;
use crate::input::{Place, Written};
use crate::k8s::PodsOrPercent;
use crate::k8s::api::{UpdateKind, UpdateStrategy};
use crate::scenario::plan::op::{ControllerSpec, Op};
use crate::scenario::plan::owner::{ControllerKind, Desired};
use crate::scenario::plan::pods::Revision;
use crate::scenario::spec::{Requests, RollingUpdateSpec, Wait};

impl Lowering<'_> {
    pub(super) fn rolling_update(&mut self, spec: &RollingUpdateSpec, place: &Place) -> Option<()> {
        let max_surge = self.limit(spec.max_surge.as_ref(), &place.key("maxSurge"))?;
        let max_unavailable =
            self.limit(spec.max_unavailable.as_ref(), &place.key("maxUnavailable"))?;
        let (group, generated) = self.generated_group(&spec.pods, place)?;
        let revision = next_revision(&generated.revision, &spec.requests, place);
        let strategy = strategy_of(&revision, max_surge, max_unavailable);
        let strategy = self.faults.at(place, strategy)?;
        self.workload.expected_pods += revision.count;
        let wait = self.wait_for(vec![group], Some(Wait::Bound), spec.timeout.as_ref(), place)?;
        let desired = Desired {
            spec: revision.workload_spec(),
            outdates_pods: true,
            strategy,
            ..Desired::default()
        };
        let (mut apply, _) = self.start_revision(revision, &desired, spec.measure)?;
        apply.creates_measured_pods = self.window_for(&spec.pods, spec.measure).is_some();
        self.workload.ops.push(Op::Apply(apply));
        self.workload
            .ops
            .push(Op::Start(ControllerSpec::RolloutStatus(wait)));
        self.close_window_if_done();
        Some(())
    }

    /// Checks a limit that the step may leave out.
    fn limit(
        &mut self,
        limit: Option<&Written<PodsOrPercent>>,
        place: &Place,
    ) -> Option<Option<PodsOrPercent>> {
        self.faults.at(place, limit.map(Written::value).transpose())
    }
}

/// Returns the strategy of the group's workload, with the step's limits in place of its own.
fn strategy_of(
    revision: &Revision,
    max_surge: Option<PodsOrPercent>,
    max_unavailable: Option<PodsOrPercent>,
) -> Result<UpdateStrategy, String> {
    let mut strategy = UpdateStrategy::default();
    if let Some(workload) = revision.workload() {
        match workload.controller() {
            ControllerKind::Job => return Err("a Job's pods cannot be updated".to_owned()),
            ControllerKind::StatefulSet if max_surge.is_some_and(|surge| !surge.is_zero()) => {
                return Err("a StatefulSet has no pods to spare; remove `maxSurge`".to_owned());
            }
            // A ReplicaSet has no strategy, so it is rolled out as a Deployment's would be.
            ControllerKind::ReplicaSet if workload.kind != "Deployment" => {}
            _ => strategy = workload.strategy(),
        }
    }
    let limits = &mut strategy.rolling_update;
    if max_surge.is_some() || max_unavailable.is_some() {
        strategy.r#type = UpdateKind::RollingUpdate;
        limits.max_surge = max_surge.or(limits.max_surge);
        limits.max_unavailable = max_unavailable.or(limits.max_unavailable);
    }
    if strategy.r#type == UpdateKind::OnDelete {
        return Err(
            "with the strategy OnDelete no pod would be updated; add `maxUnavailable`".into(),
        );
    }
    let is_zero = |limit: Option<PodsOrPercent>| limit.is_some_and(PodsOrPercent::is_zero);
    if is_zero(limits.max_surge) && is_zero(limits.max_unavailable) {
        return Err("maxSurge and maxUnavailable are both 0; raise one".to_owned());
    }
    Ok(strategy)
}

/// Returns the revision after `current`, in which `requests` apply to every kind of pod in the
/// group's `mix`.
fn next_revision(current: &Revision, requests: &Requests, step: &Place) -> Revision {
    let mut next = current.clone();
    next.history.push(Value::Null);
    next.number = next.history.len() as u32;
    next.place = step.clone();
    next.spec.requests.extend(requests.clone());
    for kind in &mut next.spec.mix {
        kind.requests
            .retain(|resource, _| !requests.contains_key(resource));
    }
    next
}
