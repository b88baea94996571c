//! Keeps a node's taint in step with its `spec.unschedulable`, as the node lifecycle controller does.
//! A spread constraint that honours taints leaves out a cordoned node only because of that taint.

use serde_json::{Value, json};

use super::merge::append;
use super::names::CORDON_TAINT;

/// Adds the taint to the manifest of a cordoned node, and takes it from that of any other.
pub(crate) fn sync_cordon_taint(node: &mut Value) {
    let is_cordon_taint =
        |taint: &Value| taint["key"] == CORDON_TAINT && taint["effect"] == "NoSchedule";
    let taints = node["spec"]["taints"].as_array();
    let has_taint = taints.is_some_and(|taints| taints.iter().any(is_cordon_taint));
    let is_cordoned = node["spec"]["unschedulable"] == true;
    if is_cordoned && !has_taint {
        let taint = json!({"key": CORDON_TAINT, "effect": "NoSchedule"});
        append(&mut node["spec"]["taints"], taint);
    } else if !is_cordoned && let Some(Value::Array(taints)) = node.pointer_mut("/spec/taints") {
        taints.retain(|taint| !is_cordon_taint(taint));
    }
}
