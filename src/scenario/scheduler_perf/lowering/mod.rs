//! Lowers a scheduler_perf workload: it translates each of upstream's ops into the ops that a
//! schedbench run executes. This file picks the translation by opcode, and the `_ops` files hold
//! them.

mod device_ops;
mod metric_ops;
mod object_ops;
mod params;
mod pod_ops;
mod sources;
mod state;

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::state::Lowering;
use super::{PerfWorkload, file};
use crate::base::{Result, WarningCode};
use crate::input::{Decoding, Faults, Place, choices, decode_with};
use crate::results::Gate;
use crate::scenario::plan::{Op, Workload};

/// The opcodes that have an effect, as the message about an unknown one lists them.
const OPCODES: [&str; 17] = [
    "createNodes",
    "createNamespaces",
    "createPods",
    "createPodSets",
    "deletePods",
    "churn",
    "barrier",
    "sleep",
    "createAny",
    "updateAny",
    "createPodGroups",
    "waitForPodGroups",
    "createResourceDriver",
    "createResourceClaims",
    "allocResourceClaims",
    "startCollectingMetrics",
    "stopCollectingMetrics",
];

/// Adds the ops of `perf` to `workload`, and returns the gates (pass/fail bounds on the results)
/// that its threshold stands for.
pub(crate) fn lower(
    perf: &PerfWorkload,
    workload: &mut Workload,
    folder: &Path,
) -> Result<Vec<(Gate, Place)>> {
    let mut lowering = Lowering {
        perf,
        workload,
        folder,
        op_index: 0,
        used_params: BTreeSet::new(),
        groups_by_namespace: IndexMap::new(),
        unawaited_pods: IndexMap::new(),
        collecting: None,
        has_limit_ranges: false,
    };
    let ops_place = perf.case_place.key("workloadTemplate");
    let mut faults = Faults::default();
    for (place, op) in ops_place.each(&perf.ops) {
        faults.ok_or_record(lowering.lower_op(op, &place));
    }
    // Return early after an invalid op, or the final checks would report follow-on errors.
    faults.finish()?;
    lowering.finish(&ops_place)?;
    workload.feature_gates = perf.feature_gates.clone();
    Ok(threshold_gates(perf, workload))
}

/// Returns upstream's threshold as a gate on each measurement window.
fn threshold_gates(perf: &PerfWorkload, workload: &mut Workload) -> Vec<(Gate, Place)> {
    let Some(threshold) = &perf.threshold else {
        return Vec::new();
    };
    let Some(metric) = threshold.metric() else {
        workload.warnings.raise(
            WarningCode::ThresholdNotChecked,
            format!(
                "upstream's threshold on {} has no counterpart in these results",
                threshold.name()
            ),
        );
        return Vec::new();
    };
    let gates = workload
        .windows
        .iter()
        .map(|window| threshold.gate(&format!("windows.{window}.{metric}")));
    gates
        .map(|gate| (gate, perf.place.key("threshold")))
        .collect()
}

impl Lowering<'_> {
    fn lower_op(&mut self, op: &Value, place: &Place) -> Result<()> {
        let Some(opcode) = opcode_of(op) else {
            return Err(place.error("the field `opcode` is missing; add it"));
        };
        // This op advances the index by itself, once for each set.
        if opcode == "createPodSets" {
            return self.create_pod_sets(&fields(op, place)?, place);
        }
        let outcome = self.lower_single_op(opcode, op, place);
        self.op_index += 1;
        outcome
    }

    fn lower_single_op(&mut self, opcode: &str, op: &Value, place: &Place) -> Result<()> {
        match opcode {
            "createNodes" => self.create_nodes(fields(op, place)?, place),
            "createNamespaces" => self.create_namespaces(&fields(op, place)?, place),
            "createPods" => self.create_pods(&fields(op, place)?, place),
            "deletePods" => self.delete_pods(fields(op, place)?, place),
            "churn" => self.churn(&fields(op, place)?, place),
            "barrier" => self.barrier(fields(op, place)?, place),
            "sleep" => self.sleep(&fields(op, place)?, place),
            "createAny" => self.create_any(&fields(op, place)?, place),
            "updateAny" => self.update_any(&fields(op, place)?, place),
            "startCollectingMetrics" => self.start_collecting(fields(op, place)?, place),
            "stopCollectingMetrics" => {
                fields::<file::NoFields>(op, place)?;
                self.stop_collecting(place)
            }
            "startCollectingProfile" | "stopCollectingProfile" => {
                let message = "the workload's profile ops have no effect here";
                self.workload
                    .warnings
                    .raise(WarningCode::OpWithoutEffect, message);
                Ok(())
            }
            "createResourceDriver" => self.create_resource_driver(&fields(op, place)?, place),
            "createResourceClaims" => self.create_resource_claims(&fields(op, place)?, place),
            "allocResourceClaims" => {
                self.allocate_resource_claims(fields(op, place)?, place);
                Ok(())
            }
            "createPodGroups" => self.create_pod_groups(&fields(op, place)?, place),
            "waitForPodGroups" => self.wait_for_pod_groups(&fields(op, place)?, place),
            _ => {
                let message = format!("unknown opcode `{opcode}`; {}", choices(opcode, OPCODES));
                Err(place.key("opcode").error(message))
            }
        }
    }

    fn sleep(&mut self, op: &file::Sleep, place: &Place) -> Result<()> {
        let duration = self.duration(&op.duration, &op.duration_param, place)?;
        self.workload.ops.push(Op::Sleep(duration));
        Ok(())
    }

    /// Checks the workload as a whole, and closes a window that is still open.
    fn finish(self, ops_place: &Place) -> Result<()> {
        let mut faults = Faults::default();
        for name in self.perf.params.keys() {
            if !self.used_params.contains(name) {
                let place = self.perf.place.key("params").key(name.clone());
                faults.add(&place, "no op uses this param; remove it");
            }
        }
        if self.workload.windows.is_empty() {
            faults.add(
                ops_place,
                "no op is measured; add `collectMetrics: true` to a createPods op",
            );
        }
        if let Some(collecting) = self.collecting {
            self.workload.ops.push(Op::CloseWindow(collecting.window));
        }
        faults.finish()
    }
}

fn is_opcode_field(key: &str) -> bool {
    key.eq_ignore_ascii_case("opcode")
}

fn opcode_of(op: &Value) -> Option<&str> {
    let (_, opcode) = op
        .as_object()?
        .iter()
        .find(|(key, _)| is_opcode_field(key))?;
    opcode.as_str()
}

/// Decodes the fields of an op other than its opcode.
fn fields<T: DeserializeOwned>(op: &Value, place: &Place) -> Result<T> {
    let mut op = op.clone();
    if let Value::Object(fields) = &mut op {
        fields.retain(|key, _| !is_opcode_field(key));
    }
    Ok(decode_with(&op, place, Decoding::AnyCase)?.value)
}
