//! Lowers (translates) a `rollingUpdate` step into ops, the instructions that a run executes. The
//! step gives a pod group its next revision.

use super::lowering::Lowering;
use crate::input::{Place, Written};
use crate::scenario::plan::op::{ControllerSpec, Op, Rollout};
use crate::scenario::plan::pods::Revision;
use crate::scenario::spec::{PodsOrPercent, Requests, RollingUpdateSpec, Wait};

/// A Deployment's default for both `maxSurge` and `maxUnavailable`.
const DEFAULT_LIMIT: PodsOrPercent = PodsOrPercent::Percent(25);

impl Lowering<'_> {
    pub(super) fn rolling_update(&mut self, spec: &RollingUpdateSpec, place: &Place) -> Option<()> {
        let max_surge = self.limit(spec.max_surge.as_ref(), &place.key("maxSurge"))?;
        let max_unavailable =
            self.limit(spec.max_unavailable.as_ref(), &place.key("maxUnavailable"))?;
        if max_surge.is_zero() && max_unavailable.is_zero() {
            self.faults
                .add(place, "maxSurge and maxUnavailable are both 0; raise one");
        }
        let (group, generated) = self.generated_group(&spec.pods, place)?;
        let revision = next_revision(&generated.revision, &spec.requests, place);
        self.workload.expected_pods += revision.count;
        let wait = self.wait_for(vec![group], Some(Wait::Bound), spec.timeout.as_ref(), place)?;
        let source = self.start_revision(revision, spec.measure)?;
        let rollout = Rollout {
            source,
            max_surge,
            max_unavailable,
            wait,
        };
        self.workload
            .ops
            .push(Op::Start(ControllerSpec::Rollout(rollout)));
        self.close_window_if_done();
        Some(())
    }

    fn limit(
        &mut self,
        limit: Option<&Written<PodsOrPercent>>,
        place: &Place,
    ) -> Option<PodsOrPercent> {
        match limit {
            Some(limit) => self.faults.at(place, limit.value()),
            None => Some(DEFAULT_LIMIT),
        }
    }
}

/// Returns the revision after `current`, in which `requests` apply to every kind of pod in the
/// group's `mix`.
fn next_revision(current: &Revision, requests: &Requests, step: &Place) -> Revision {
    let mut next = current.clone();
    next.number += 1;
    next.place = step.clone();
    next.spec.requests.extend(requests.clone());
    for kind in &mut next.spec.mix {
        kind.requests
            .retain(|resource, _| !requests.contains_key(resource));
    }
    next
}
