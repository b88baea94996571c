//! Tells from a plan which parts of a cluster's behaviour a run can depend on, so that the run need
//! not spend time on the others.

use super::op::{ControllerSpec, Members, Op, Outage, Work};
use super::owner::ControllerKind;
use super::source::Draw;
use super::workload::Workload;
use crate::base::{Seed, Span};
use crate::k8s::PodTemplate;
use crate::k8s::api::TaintEffect;
use crate::k8s::kinds::{self, Kind};

impl Workload {
    /// Returns the outages of all steps.
    pub fn outages(&self) -> impl Iterator<Item = &Outage> {
        self.ops.iter().filter_map(|op| match op {
            Op::Start(ControllerSpec::Outage(outage)) => Some(outage),
            _ => None,
        })
    }

    /// Returns whether some step creates an object of this kind, which is neither Pod nor Node.
    pub fn creates(&self, kind: &Kind) -> bool {
        self.ops
            .iter()
            .filter_map(Op::task)
            .any(|task| match &task.work {
                // The objects of one op are of one kind.
                Work::PutObjects(make) if task.count != Some(0) => {
                    make(Draw::ungrouped(Seed(0), 0)).is_ok_and(|object| object.is(kind))
                }
                _ => false,
            })
    }

    /// Returns whether some step creates what pods need in order to get devices.
    pub fn uses_devices(&self) -> bool {
        let needed = [
            &kinds::DEVICE_CLASS,
            &kinds::RESOURCE_SLICE,
            &kinds::RESOURCE_CLAIM_TEMPLATE,
            &kinds::RESOURCE_CLAIM,
        ];
        needed.into_iter().any(|kind| self.creates(kind))
    }

    /// Returns whether any pod is in a job's gang, or names one of kube-scheduler's pod groups.
    pub fn has_pod_groups(&self) -> bool {
        let mut pods = self.sample_pods.iter();
        self.first_gang.is_some() || pods.any(|pod| pod.pod.spec.names_pod_group())
    }

    /// Returns whether the pods differ in priority, without which none is preempted.
    pub fn has_several_priorities(&self) -> bool {
        let mut pairs = self.sample_pods.windows(2);
        pairs.any(|pair| priority_of(&pair[0]) != priority_of(&pair[1]))
    }

    /// Returns whether anything depends on which pods are ready.
    pub fn depends_on_readiness(&self) -> bool {
        let has_startup = |op: &Op| matches!(op, Op::Apply(apply) if apply.startup > Span::ZERO);
        !self.owners.is_empty()
            || self.ops.iter().any(has_startup)
            || self.creates(&kinds::DISRUPTION_BUDGET)
    }

    /// Returns whether some node may have a `NoExecute` taint.
    pub fn may_have_evicting_taints(&self) -> bool {
        let mut taints = self
            .sample_nodes
            .iter()
            .flat_map(|node| &node.node.spec.taints);
        let mut patches = self.ops.iter().filter_map(|op| match &op.task()?.work {
            Work::Patch {
                members: Members::Nodes(..),
                merge,
                ..
            } => Some(merge),
            _ => None,
        });
        taints.any(|taint| taint.effect == TaintEffect::NoExecute)
            || patches.any(|merge| !merge["spec"]["taints"].is_null())
            || self.outages().next().is_some()
    }

    /// Returns whether a step or a StatefulSet may create a PersistentVolumeClaim.
    pub fn may_have_claims(&self) -> bool {
        let mut owners = self.owners.iter();
        owners.any(|owner| owner.controller() == ControllerKind::StatefulSet)
            || self.creates(&kinds::PERSISTENT_VOLUME_CLAIM)
    }
}

/// Returns the two fields that decide a pod's priority: its number and its class.
fn priority_of(template: &PodTemplate) -> (i32, &str) {
    let spec = &template.pod.spec;
    (spec.priority.unwrap_or(0), &spec.priority_class_name)
}
