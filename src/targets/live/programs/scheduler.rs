//! Writes the config for a scheduler binary, and starts it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use super::{Programs, START_TIMEOUT, SecurePort, feature_gates_flag};
use crate::base::{Result, WarningCode, Warnings};
use crate::scheduler::config::KIND;

/// Everything that decides how the scheduler is started.
pub(crate) struct SchedulerLaunch<'a> {
    pub program: &'a Path,
    /// The user's own flags. They come last, so they win.
    pub arguments: &'a [String],
    /// The KubeSchedulerConfiguration as the user wrote it.
    pub config: &'a Value,
    /// Entries to add to the config's `extenders`.
    pub extenders: Vec<Value>,
    pub feature_gates: &'a [(String, bool)],
    pub kubeconfig: &'a Path,
    /// Whether the scheduler must speak JSON, because the in-memory endpoint has no protobuf.
    pub json_only: bool,
    /// Whether the scheduler runs at `parallelism: 1`.
    pub serial: bool,
}

impl SchedulerLaunch<'_> {
    /// Returns the user's config with the settings that the run needs.
    fn config(&self) -> Value {
        let mut config = json!({});
        json_patch::merge(&mut config, self.config);
        let overrides = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": KIND,
            "leaderElection": {"leaderElect": false},
            "clientConnection": {"kubeconfig": self.kubeconfig.to_string_lossy()},
        });
        json_patch::merge(&mut config, &overrides);
        let connection = &mut config["clientConnection"];
        if connection["qps"].as_f64().is_none_or(|qps| qps == 0.0) {
            // A negative rate turns client-go's limiter off.
            connection["qps"] = json!(-1);
        }
        if self.json_only {
            connection["contentType"] = json!("application/json");
            connection["acceptContentTypes"] = json!("application/json");
        }
        if self.serial {
            config["parallelism"] = json!(1);
        }
        let written = config["extenders"].as_array().into_iter().flatten();
        config["extenders"] = written.chain(&self.extenders).cloned().collect();
        config
    }
}

impl Programs {
    /// Starts the scheduler, and returns its HTTPS port once it has listed the cluster.
    pub async fn start_scheduler(&mut self, launch: &SchedulerLaunch<'_>) -> Result<SecurePort> {
        let mut command = Command::new(launch.program);
        command
            .arg("--config")
            .arg(self.write("scheduler.json", launch.config().to_string())?);
        command.env("KUBECONFIG", launch.kubeconfig);
        let port = self.serve_securely(&self.write_tls_files("kube-scheduler")?, &mut command)?;
        // The scheduler has no API server to ask for authorisation. With no path allowed to
        // everyone, it lets in only the group `system:masters`.
        command.arg("--authorization-always-allow-paths=");
        command
            .args(feature_gates_flag(launch.feature_gates))
            .args(launch.arguments);
        self.start_server("kube-scheduler", command, async || {
            port.get("/readyz").await.is_ok()
        })
        .await?;
        Ok(port)
    }
}

/// Returns those of the wanted feature gates that this scheduler accepts, and warns of the rest. A
/// release may have locked or dropped a gate, and would then refuse to start.
pub(crate) async fn settable_gates(
    program: &Path,
    wanted: &BTreeMap<String, bool>,
    warnings: &mut Warnings,
) -> Vec<(String, bool)> {
    let mut gates = Vec::new();
    for (name, is_on) in wanted {
        let mut trial = tokio::process::Command::new(program);
        trial
            .args([&format!("--feature-gates={name}={is_on}"), "--version"])
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = tokio::time::timeout(START_TIMEOUT, trial.output())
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

#[cfg(test)]
mod tests {
    use super::*;

    fn config_for(written: &Value) -> Value {
        let launch = SchedulerLaunch {
            program: Path::new("kube-scheduler"),
            arguments: &[],
            config: written,
            extenders: vec![json!({"urlPrefix": "mock"})],
            feature_gates: &[],
            kubeconfig: Path::new("ours"),
            json_only: false,
            serial: false,
        };
        launch.config()
    }

    #[test]
    fn the_rate_limit_is_lifted_unless_the_config_sets_one() {
        assert_eq!(config_for(&json!({}))["clientConnection"]["qps"], -1);
        assert_eq!(
            config_for(&json!({"clientConnection": {"qps": 20}}))["clientConnection"]["qps"],
            20
        );
    }

    #[test]
    fn a_config_cannot_point_the_scheduler_at_another_cluster() {
        let written = json!({
            "clientConnection": {"kubeconfig": "theirs"},
            "extenders": [{"urlPrefix": "real"}],
        });
        let config = config_for(&written);
        assert_eq!(config["clientConnection"]["kubeconfig"], "ours");
        assert_eq!(
            config["extenders"],
            json!([{"urlPrefix": "real"}, {"urlPrefix": "mock"}])
        );
    }
}
