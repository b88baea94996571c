//! The order in which a profile's plugins run at each extension point.

use super::{DynPlugin, ExtensionPoint, PluginSet, Scorer};
use crate::scheduler::cluster::Triggers;
use crate::scheduler::config::Plugins;

/// One plugin at one extension point.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// The plugin's index in its profile.
    pub plugin: usize,
    /// The step is skipped unless one of these conditions is true.
    pub triggers: Triggers,
}

/// A profile's steps at each extension point, in the order in which they run.
pub(crate) struct Steps {
    pub pre_enqueue: Vec<Step>,
    /// The plugins that filter or score, all of which have to sign a pod if it is to be batched.
    pub signers: PluginSet,
    /// The PreFilter steps that the config enables, and then the filters that work without one. The
    /// latter still need `pre_filter` to be called, since it creates their state.
    pub pre_filter: Vec<Step>,
    /// How many of `pre_filter` the config enables.
    pub enabled_pre_filters: usize,
    pub filter: Vec<Step>,
    /// The name of a filter that fails with an error upstream, because the PreFilter step that it
    /// needs is disabled.
    pub broken_filter: Option<&'static str>,
    /// The filters that have to be told which nodes the search has visited.
    pub reviewers: PluginSet,
    pub post_filter: Vec<Step>,
    pub score: Vec<Scorer>,
    pub reserve: Vec<Step>,
    pub permit: Vec<Step>,
    pub pre_bind: Vec<Step>,
}

impl Steps {
    /// Orders the steps as `enabled` says. `plugins` must have each plugin that `enabled` names.
    pub fn new(enabled: &Plugins, plugins: &[Box<dyn DynPlugin>]) -> Self {
        let step_of = |name: &str| {
            let plugin = plugins.iter().position(|plugin| plugin.name() == name)?;
            let triggers = plugins[plugin].triggers();
            Some(Step { plugin, triggers })
        };
        let steps_at = |point| -> Vec<Step> {
            let entries = enabled.at(point).iter();
            entries
                .filter_map(|entry| step_of(entry.plugin.name))
                .collect()
        };

        let filter = steps_at(ExtensionPoint::Filter);
        let mut pre_filter = steps_at(ExtensionPoint::PreFilter);
        let enabled_pre_filters = pre_filter.len();
        let mut broken_filter = None;
        let mut reviewers = PluginSet::default();
        for step in &filter {
            let plugin = &plugins[step.plugin];
            if plugin.reviews_search() {
                reviewers.add(PluginSet::of(step.plugin));
            }
            if enabled.runs(plugin.name(), ExtensionPoint::PreFilter) {
                continue;
            }
            if plugin.works_without_pre_filter() {
                pre_filter.push(*step);
            } else {
                broken_filter.get_or_insert(plugin.name());
            }
        }

        let mut score = Vec::new();
        for entry in enabled.at(ExtensionPoint::Score) {
            let name = entry.plugin.name;
            let preparation = entry.plugin.prepares_score_at;
            if let Some(Step { plugin, triggers }) = step_of(name) {
                score.push(Scorer {
                    plugin,
                    triggers,
                    weight: entry.weight,
                    has_pre_score: enabled.runs(name, preparation)
                        || !entry.plugin.implements(preparation),
                });
            }
        }

        let mut signers = PluginSet::default();
        for point in [
            ExtensionPoint::PreFilter,
            ExtensionPoint::Filter,
            ExtensionPoint::PreScore,
            ExtensionPoint::Score,
        ] {
            for step in steps_at(point) {
                signers.add(PluginSet::of(step.plugin));
            }
        }

        Self {
            signers,
            pre_enqueue: steps_at(ExtensionPoint::PreEnqueue),
            pre_filter,
            enabled_pre_filters,
            filter,
            broken_filter,
            reviewers,
            post_filter: steps_at(ExtensionPoint::PostFilter),
            score,
            reserve: steps_at(ExtensionPoint::Reserve),
            permit: steps_at(ExtensionPoint::Permit),
            pre_bind: steps_at(ExtensionPoint::PreBind),
        }
    }
}
