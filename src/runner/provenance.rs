//! Records where a run's figures come from: the version, the input, the config and the host. A
//! comparison uses this to tell whether two runs are alike.

use std::sync::LazyLock;

use super::target::Target;
use crate::base::Result;
use crate::results::{ClientRateLimit, Host, Provenance, TargetKind};
use crate::scenario::Plan;

static HOST: LazyLock<Host> = LazyLock::new(|| Host {
    os: std::env::consts::OS.to_owned(),
    arch: std::env::consts::ARCH.to_owned(),
    cpu: cpu_model(),
    cores: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64),
});

fn cpu_model() -> Option<String> {
    let info = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = info.lines().find(|line| line.starts_with("model name"))?;
    let (_, model) = line.split_once(':')?;
    Some(model.trim().to_owned())
}

pub(super) fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

/// Returns the provenance of a run that starts now, without the parts that depend on the target.
pub(super) fn of(plan: &Plan) -> Provenance {
    Provenance {
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        scheduler: plan.scheduler.clone(),
        started_at: now(),
        source: plan.source.clone(),
        params: plan.params.clone(),
        workload_hash: plan.workload_hash.clone(),
        steps_hash: Some(plan.steps_hash.clone()),
        extenders_hash: Some(plan.extenders_hash.clone()),
        config_hash: plan.config_hash(),
        host: HOST.clone(),
        ..Provenance::default()
    }
}

/// Adds the settings of the scheduler config that a comparison on this target must know of.
pub(super) fn add_scheduler_settings(
    provenance: &mut Provenance,
    plan: &Plan,
    target: &Target,
) -> Result<()> {
    if target.follows_config() {
        let qps = plan.config.rate_limit.map(|limit| limit.per_second);
        provenance.client_rate_limit = Some(ClientRateLimit { qps });
    }
    if target.kind() == TargetKind::Sim {
        let pods = plan.workload.sample_pods.iter();
        let profiles_in_use = pods
            .map(|sample| sample.pod.spec.scheduler_name())
            .collect();
        provenance.unpriced_settings = Some(plan.config.unpriced_settings(&profiles_in_use)?);
    }
    Ok(())
}
