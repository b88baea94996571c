//! The settings of a config that change a real scheduler's speed, but whose effect the cost model,
//! which turns counted work into simulated time, cannot predict. Such a setting is called
//! *unpriced*.

use std::collections::BTreeSet;

use super::{Profile, SchedulerConfig};
use crate::base::Result;
use crate::results::UnpricedSettings;

const DEFAULT_PARALLELISM: u64 = 16;

impl SchedulerConfig {
    /// Returns how the config differs from the default in ways that the cost model cannot price.
    /// Only the profiles among `scheduler_names` count, since the others schedule nothing.
    pub fn unpriced_settings(&self, scheduler_names: &BTreeSet<&str>) -> Result<UnpricedSettings> {
        let usual = unpriced_plugins(&Self::defaults(self.release, &[])?.profiles[0]);
        let mut settings = UnpricedSettings {
            parallelism: self.manifest["parallelism"]
                .as_u64()
                .filter(|workers| *workers != DEFAULT_PARALLELISM),
            ..UnpricedSettings::default()
        };
        for profile in self
            .profiles
            .iter()
            .filter(|profile| scheduler_names.contains(profile.name.as_str()))
        {
            let own = unpriced_plugins(profile);
            let suffix = if scheduler_names.len() > 1 {
                format!(" in {}", profile.name)
            } else {
                String::new()
            };
            settings.disabled_plugins.extend(
                usual
                    .difference(&own)
                    .map(|plugin| format!("{plugin}{suffix}")),
            );
            settings.added_plugins.extend(
                own.difference(&usual)
                    .map(|plugin| format!("{plugin}{suffix}")),
            );
        }
        Ok(settings)
    }
}

/// Returns `Plugin/Point` for each plugin and extension point that the profile enables, except for
/// the plugins whose cost the model covers.
fn unpriced_plugins(profile: &Profile) -> BTreeSet<String> {
    let unpriced = profile
        .plugins
        .all()
        .filter(|(plugin, _)| !plugin.is_priced);
    unpriced
        .map(|(plugin, point)| format!("{}/{point:?}", plugin.name))
        .collect()
}
