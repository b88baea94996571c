//! One profile of a config: the plugins that it enables, and their arguments.

use serde::Deserialize;
use serde_json::Value;

use super::known_plugins::KnownPlugins;
use super::plugins::Plugins;
use crate::input::{Document, Faults, Place};
use crate::k8s::Release;
use crate::scheduler::framework::{PluginFactory, PluginOrigin};

#[derive(Clone, Debug)]
pub(crate) struct Profile {
    pub name: String,
    /// The share of nodes to find feasible before scoring. 0 adapts to the cluster's size.
    pub percentage_of_nodes_to_score: usize,
    pub plugins: Plugins,
    /// Each plugin that the profile enables at any point, in the order of the default plugins.
    pub configured: Vec<ConfiguredPlugin>,
}

#[derive(Clone, Debug)]
pub(crate) struct ConfiguredPlugin {
    pub plugin: PluginFactory,
    /// The arguments as written, because only the plugin knows their type. They are null if the
    /// profile gives it none.
    pub args: Document,
}

/// One entry of `pluginConfig`, as written.
#[derive(Deserialize)]
pub(super) struct PluginConfig {
    name: String,
    #[serde(default)]
    args: Value,
}

/// Checks a profile's `pluginConfig`, which is at `place` in the file. Returns each plugin that is
/// `enabled`, with its arguments.
pub(super) fn configure_plugins(
    entries: &[PluginConfig],
    enabled: &Plugins,
    known: &KnownPlugins,
    release: Release,
    place: &Place,
    faults: &mut Faults,
) -> Vec<ConfiguredPlugin> {
    let mut given: Vec<(&str, Document)> = Vec::new();
    for (item_place, entry) in place.each(entries) {
        faults.require(
            given.iter().all(|(name, _)| *name != entry.name),
            &item_place,
            "this plugin is configured twice; merge the two entries",
        );
        let args = Document {
            value: entry.args.clone(),
            place: item_place.key("args"),
        };
        // As upstream, a default plugin's arguments are checked even if it is disabled.
        if let Some(plugin) = known.resolve(&entry.name, &item_place.key("name"), faults)
            && plugin.origin == PluginOrigin::InTree
        {
            plugin.check_args(&args, release, faults);
        }
        given.push((&entry.name, args));
    }

    let mut configured = Vec::new();
    for plugin in &known.all {
        if enabled.points_of(plugin.name).is_empty() {
            continue;
        }
        let args = match given.iter().find(|(name, _)| *name == plugin.name) {
            Some((_, args)) => args.clone(),
            None => Document {
                value: Value::Null,
                place: place.clone(),
            },
        };
        if plugin.origin == PluginOrigin::User {
            plugin.check_args(&args, release, faults);
        }
        let plugin = plugin.clone();
        configured.push(ConfiguredPlugin { plugin, args });
    }
    configured
}
