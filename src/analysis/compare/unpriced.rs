//! Finds and describes the *unpriced* differences between two scheduler configs: those whose effect
//! on time the cost model does not account for. The simulated clock cannot show what such a
//! difference costs.

use indexmap::IndexSet;

use crate::results::{Clock, RunRecord, UnpricedSettings};

const MAX_PLUGINS_NAMED: usize = 3;

/// How the configs differ in what the cost model has no price for.
#[derive(Default)]
pub(super) struct UnpricedChange {
    /// The plugins that only the baseline runs.
    turned_off: Vec<String>,
    /// The plugins that only the candidate runs.
    pub turned_on: Vec<String>,
    pub changes_parallelism: bool,
    /// The sides simulate different releases, whose code may differ in speed.
    pub changes_release: bool,
}

impl UnpricedChange {
    pub fn between(old: &UnpricedSettings, new: &UnpricedSettings) -> Self {
        Self {
            turned_off: Self::plugins_turned_off(old, new),
            turned_on: Self::plugins_turned_off(new, old),
            changes_parallelism: old.parallelism != new.parallelism,
            changes_release: false,
        }
    }

    /// Returns the names of the plugins that run at some extension point under `from`, but not
    /// under `to`.
    fn plugins_turned_off(from: &UnpricedSettings, to: &UnpricedSettings) -> Vec<String> {
        let newly_disabled = to.disabled_plugins.difference(&from.disabled_plugins);
        let no_longer_added = from.added_plugins.difference(&to.added_plugins);
        let names: IndexSet<&str> = newly_disabled
            .chain(no_longer_added)
            .filter_map(|plugin| plugin.split('/').next())
            .collect();
        names.into_iter().map(str::to_owned).collect()
    }

    pub fn exists(&self) -> bool {
        self.changes_release
            || self.changes_parallelism
            || !self.turned_off.is_empty()
            || !self.turned_on.is_empty()
    }

    /// Lists the changes, in words that continue "the cost model has no price for ...".
    pub fn describe(&self) -> String {
        let mut changes = Vec::new();
        if self.changes_release {
            changes.push("the speed of another release's code".to_owned());
        }
        if self.changes_parallelism {
            changes.push("`parallelism`".to_owned());
        }
        for (state, plugins) in [("off", &self.turned_off), ("on", &self.turned_on)] {
            if plugins.len() > MAX_PLUGINS_NAMED + 1 {
                let (named, others) = plugins.split_at(MAX_PLUGINS_NAMED);
                changes.push(format!(
                    "turning {state} {} and {} more plugins",
                    named.join(", "),
                    others.len()
                ));
            } else if !plugins.is_empty() {
                changes.push(format!("turning {state} {}", plugins.join(", ")));
            }
        }
        changes.join(", or for ")
    }
}

/// Whether two runs are known to simulate different releases. A stored baseline that has been cut
/// down may not name its release.
pub(super) fn simulate_different_releases(old: &RunRecord, new: &RunRecord) -> bool {
    let names_release = |run: &RunRecord| {
        run.clock == Clock::Simulated && !run.provenance.scheduler_version.is_empty()
    };
    names_release(old)
        && names_release(new)
        && old.provenance.scheduler_version != new.provenance.scheduler_version
}

/// The command that compares the two runs' configs on a real scheduler.
pub(super) fn real_command(old: &RunRecord, new: &RunRecord) -> String {
    const CONFIG_FLAG: &str = " --scheduler-config ";
    const REAL: &str = "--target kube-scheduler";
    if old.provenance.scheduler_version != new.provenance.scheduler_version {
        return format!("run both binaries with `{REAL} --scheduler-bin OLD --candidate-bin NEW`");
    }
    let (Some(old), Some(new)) = (&old.provenance.command, &new.provenance.command) else {
        return format!("run both sides with {REAL}");
    };
    let [old, new] = [old, new].map(|command| command.replace(" --target sim", ""));
    let new_config = new
        .split_once(CONFIG_FLAG)
        .and_then(|(_, rest)| rest.split(" --").next());
    match new_config {
        Some(config) if old.contains(CONFIG_FLAG) && old != new => {
            format!("{old}{CONFIG_FLAG}{config} {REAL}")
        }
        _ => format!(
            "save each config in a file, and add `--scheduler-config OLD --scheduler-config NEW \
             {REAL}`"
        ),
    }
}
