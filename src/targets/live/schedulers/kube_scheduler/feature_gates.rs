//! Asks a kube-scheduler binary which feature gates it lets a run set.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Output, Stdio};

use crate::base::{WarningCode, Warnings};
use crate::targets::live::programs::START_TIMEOUT;

/// Returns those of the wanted feature gates that this scheduler accepts, and warns of the rest. A
/// release may have locked or dropped a gate, and would then refuse to start.
pub(super) async fn settable_gates(
    program: &Path,
    wanted: &BTreeMap<String, bool>,
    warnings: &mut Warnings,
) -> Vec<(String, bool)> {
    let mut gates = Vec::new();
    for (name, is_on) in wanted {
        let mut version_command = tokio::process::Command::new(program);
        version_command
            .args([&format!("--feature-gates={name}={is_on}"), "--version"])
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = tokio::time::timeout(START_TIMEOUT, version_command.output())
            .await
            .ok()
            .and_then(Result::ok);
        let is_refusal = |output: Output| {
            !output.status.success()
                && String::from_utf8_lossy(&output.stderr).contains("feature gate")
        };
        if output.is_some_and(is_refusal) {
            let message = format!(
                "the workload sets {name} to {is_on}, which this scheduler has locked or does not \
                 know"
            );
            warnings.raise(WarningCode::FeatureGateNotSet, message);
        } else {
            gates.push((name.clone(), *is_on));
        }
    }
    gates
}
