//! Lowers (translates) the `patch` and `delete` steps into ops, the instructions that a run
//! executes. Both steps work through the pods or nodes of an existing group.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde_json::Value;

use super::lowering::Lowering;
use crate::input::{Place, choices};
use crate::scenario::plan::op::{Members, Op, Pace, Task, Work};
use crate::scenario::spec::{DeleteSpec, PatchSpec};

/// The fields of a pod's spec that a patch may change.
const MUTABLE_POD_FIELDS: [&str; 6] = [
    "tolerations",
    "schedulingGates",
    "containers",
    "initContainers",
    "nodeSelector",
    "affinity",
];

impl Lowering<'_> {
    pub(super) fn patch(&mut self, spec: &PatchSpec, place: &Place) -> Option<()> {
        let merge_place = place.key("merge");
        self.faults.require(
            spec.merge.is_object(),
            &merge_place,
            "give the fields to change, such as {spec: {unschedulable: true}}",
        );
        for field in ["name", "uid"] {
            self.faults.require(
                spec.merge["metadata"].get(field).is_none(),
                &merge_place.key("metadata").key(field),
                format_args!("an object's `{field}` cannot change; remove this"),
            );
        }
        let taints = spec.merge["spec"]["taints"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let distinct: FxHashSet<_> = taints
            .iter()
            .map(|taint| (&taint["key"], &taint["effect"]))
            .collect();
        self.faults.require(
            distinct.len() == taints.len(),
            &merge_place.key("spec").key("taints"),
            "two taints have the same key and effect; remove one",
        );
        if spec.pods.is_some() {
            self.check_pod_patch(&spec.merge, &merge_place);
        }
        let members = self.members(
            spec.pods.as_deref(),
            spec.nodes.as_deref(),
            &spec.selector,
            place,
        )?;
        let pace = self.pace_of_changes(spec.rate, place)?;
        self.require_match(&members, spec.count, place);
        if spec.nodes.is_some() && spec.merge["spec"].get("taints").is_some() {
            self.expect_owned_pods();
        }
        let work = Work::Patch {
            members,
            merge: Arc::new(with_allocatable(&spec.merge)),
            place: merge_place,
        };
        let count = spec.count;
        self.workload.ops.push(Op::Run {
            task: Task { work, pace, count },
            in_background: spec.background,
        });
        Some(())
    }

    pub(super) fn delete(&mut self, spec: &DeleteSpec, place: &Place) -> Option<()> {
        let members = self.members(
            spec.pods.as_deref(),
            spec.nodes.as_deref(),
            &spec.selector,
            place,
        )?;
        let pace = self.pace_of_changes(spec.rate, place)?;
        self.require_match(&members, spec.count, place);
        match &members {
            Members::Nodes(..) => self.expect_owned_pods(),
            // To delete a whole group is to delete its workloads, with the pods that are to come.
            Members::Pods(scope) if spec.count.is_none() && scope.labels.is_empty() => {
                let stops = scope.groups.iter().copied().map(Op::StopOwners);
                self.workload.ops.extend(stops);
            }
            Members::Pods(_) => {}
        }
        let work = Work::Delete {
            members,
            at_once: spec.force,
        };
        let count = spec.count;
        self.workload.ops.push(Op::Run {
            task: Task { work, pace, count },
            in_background: spec.background,
        });
        Some(())
    }

    fn check_pod_patch(&mut self, merge: &Value, place: &Place) {
        let Some(fields) = merge["spec"].as_object() else {
            return;
        };
        for field in fields.keys() {
            if !MUTABLE_POD_FIELDS.contains(&field.as_str()) {
                let fix = choices(field, MUTABLE_POD_FIELDS);
                let problem = format!("a pod's `{field}` cannot change; {fix}");
                self.faults
                    .add(&place.key("spec").key(field.clone()), problem);
            }
        }
    }

    fn pace_of_changes(&mut self, rate: Option<f64>, step: &Place) -> Option<Pace> {
        match rate {
            Some(rate) => self.even_pace(rate, &step.key("rate")),
            None => Some(Pace::AtOnce),
        }
    }

    /// Adds an op that ends the run if the step's selector, which may be misspelt, matches nothing.
    fn require_match(&mut self, members: &Members, count: Option<u64>, step: &Place) {
        if !members.selector().is_empty() && count != Some(0) {
            let op = Op::RequireMatch(members.clone(), step.key("selector"));
            self.workload.ops.push(op);
        }
    }
}

/// Returns a patch in which a node's new capacity is allocatable too, as a kubelet would make it.
/// What the patch itself says of the allocatable amounts stands.
fn with_allocatable(merge: &Value) -> Value {
    let mut merge = merge.clone();
    let status = &merge["status"];
    let is_sound = status["allocatable"].is_null() || status["allocatable"].is_object();
    if is_sound && let Some(mut allocatable) = status["capacity"].as_object().cloned() {
        allocatable.extend(
            status["allocatable"]
                .as_object()
                .cloned()
                .unwrap_or_default(),
        );
        merge["status"]["allocatable"] = allocatable.into();
    }
    merge
}
