//! Chooses and reads the KubeSchedulerConfiguration that a scenario runs with.

use std::path::PathBuf;

use super::workload::Workload;
use crate::base::Result;
use crate::k8s::Release;
use crate::scenario::Scenario;
use crate::scheduler::PluginFactory;
use crate::scheduler::config::SchedulerConfig;

/// Returns the first of these that exists: the override, the scenario's own config, that of its
/// scheduler_perf workload, and the defaults. If the scenario or the workload names a file, its
/// path is added to `files`.
pub(super) fn load(
    scenario: &Scenario,
    release: &'static Release,
    user_plugins: &[PluginFactory],
    files: &mut Vec<PathBuf>,
) -> Result<SchedulerConfig> {
    if let Some(document) = &scenario.config_override {
        return SchedulerConfig::decode(document, release, user_plugins);
    }
    let stated = match &scenario.spec.scheduler {
        Some(value) => Some((value.clone(), scenario.place.key("scheduler"))),
        None => scenario
            .perf
            .as_ref()
            .and_then(|perf| perf.scheduler_config()),
    };
    let Some((value, place)) = stated else {
        return SchedulerConfig::defaults(release, user_plugins);
    };
    if let Some(path) = value.as_str() {
        files.push(scenario.folder.join(path));
    }
    // The file is read through a throwaway `Workload`, because every file that the real one reads
    // goes into the workload's hash, which must not depend on the scheduler config.
    let document = Workload::default().inline_or_file(
        &scenario.folder,
        &value,
        place,
        "a KubeSchedulerConfiguration",
    )?;
    let mut config = SchedulerConfig::decode(&document, release, user_plugins)?;
    let is_from_perf_workload = scenario.spec.scheduler.is_none();
    if is_from_perf_workload {
        config.forget_client_connection();
    }
    Ok(config)
}
