//! Which plugins a profile runs at each extension point, and in what order. A profile's `plugins`
//! block is merged with the defaults as upstream merges it.

use serde::Deserialize;

use super::known_plugins::KnownPlugins;
use crate::input::{Faults, Place};
use crate::k8s::{Change, Release};
use crate::scheduler::framework::{ExtensionPoint, PluginFactory, PluginOrigin};

/// Weights are limited because total scores are summed in 32 bits.
const MAX_WEIGHT: i32 = 1_000_000;

/// A profile's `plugins` block, as written.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PluginsFile {
    multi_point: PluginSetFile,
    pre_enqueue: PluginSetFile,
    queue_sort: PluginSetFile,
    pre_filter: PluginSetFile,
    filter: PluginSetFile,
    post_filter: PluginSetFile,
    pre_score: PluginSetFile,
    score: PluginSetFile,
    reserve: PluginSetFile,
    permit: PluginSetFile,
    pre_bind: PluginSetFile,
    bind: PluginSetFile,
    post_bind: PluginSetFile,
    placement_generate: Option<PluginSetFile>,
    placement_score: Option<PluginSetFile>,
}

impl PluginsFile {
    /// Refuses the extension points that the release lacks. The two for placements concern only
    /// pod groups, so their plugins are not looked at.
    pub fn check_points(&self, release: Release, place: &Place, faults: &mut Faults) {
        for (key, set) in [
            ("placementGenerate", &self.placement_generate),
            ("placementScore", &self.placement_score),
        ] {
            let version = release.minor_version();
            faults.require(
                set.is_none() || release.has(Change::PlacementPointsExist),
                &place.key(key),
                format_args!("kube-scheduler {version} has no such extension point; remove it"),
            );
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PluginSetFile {
    enabled: Vec<PluginEntry>,
    disabled: Vec<PluginEntry>,
}

#[derive(Deserialize)]
struct PluginEntry {
    name: String,
    #[serde(default)]
    weight: i32,
}

/// A plugin that is enabled at an extension point.
#[derive(Clone, Debug)]
pub(crate) struct EnabledPlugin {
    pub plugin: PluginFactory,
    /// The weight of the plugin's score.
    pub weight: i32,
}

impl PluginSetFile {
    fn disables(&self, name: &str) -> bool {
        self.disabled
            .iter()
            .any(|entry| entry.name == name || entry.name == "*")
    }

    /// Checks both lists, and returns the plugins that are enabled.
    fn enabled(
        &self,
        known: &KnownPlugins,
        place: &Place,
        faults: &mut Faults,
    ) -> Vec<EnabledPlugin> {
        // kube-scheduler lets an unknown name be disabled. A misspelt name is refused here, because
        // it would leave the intended plugin on.
        for (item_place, entry) in place.key("disabled").each(&self.disabled) {
            if let Some(meant) = known.misspelt_as(&entry.name) {
                faults.add(
                    &item_place.key("name"),
                    format_args!("unknown plugin; did you mean `{meant}`?"),
                );
            }
        }
        let mut enabled: Vec<EnabledPlugin> = Vec::new();
        for (item_place, entry) in place.key("enabled").each(&self.enabled) {
            let fix = format_args!("use a weight from 1 to {MAX_WEIGHT}");
            faults.require(
                (0..=MAX_WEIGHT).contains(&entry.weight),
                &item_place.key("weight"),
                fix,
            );
            match known.resolve(&entry.name, &item_place.key("name"), faults) {
                Some(plugin) if contains(&enabled, plugin.name) => {
                    faults.add(&item_place, "this plugin is enabled twice; keep one")
                }
                Some(plugin) => enabled.push(EnabledPlugin {
                    plugin: plugin.clone(),
                    weight: entry.weight.max(1),
                }),
                None => {}
            }
        }
        enabled
    }
}

fn contains(plugins: &[EnabledPlugin], name: &str) -> bool {
    plugins.iter().any(|listed| listed.plugin.name == name)
}

/// A profile's plugins and their weights, by extension point.
#[derive(Clone, Debug)]
pub(crate) struct Plugins(Vec<(ExtensionPoint, Vec<EnabledPlugin>)>);

impl Plugins {
    /// Returns the plugins that run at a point, in their order.
    pub fn at(&self, point: ExtensionPoint) -> &[EnabledPlugin] {
        self.0
            .iter()
            .find(|(known, _)| *known == point)
            .map_or(&[], |(_, plugins)| plugins)
    }

    /// Yields each plugin once for each point at which it runs.
    pub fn all(&self) -> impl Iterator<Item = (&PluginFactory, ExtensionPoint)> {
        self.0
            .iter()
            .flat_map(|(point, plugins)| plugins.iter().map(|entry| (&entry.plugin, *point)))
    }

    pub fn runs(&self, name: &str, point: ExtensionPoint) -> bool {
        contains(self.at(point), name)
    }

    /// Returns the points at which the plugin runs.
    pub fn points_of(&self, name: &str) -> Vec<ExtensionPoint> {
        let steps = self.all().filter(|(plugin, _)| plugin.name == name);
        steps.map(|(_, point)| point).collect()
    }

    /// Enables at `preparation` (PreFilter or PreScore) each of the user's plugins that runs at
    /// `point` (Filter or Score), since that is where its state is computed.
    fn add_implied(&mut self, preparation: ExtensionPoint, point: ExtensionPoint) {
        let mut unprepared = self.at(point).to_vec();
        unprepared.retain(|EnabledPlugin { plugin, .. }| {
            plugin.origin == PluginOrigin::User && !self.runs(plugin.name, preparation)
        });
        for (known, plugins) in &mut self.0 {
            if *known == preparation {
                plugins.append(&mut unprepared);
            }
        }
    }

    /// Merges a profile's `plugins` block with the default plugins.
    pub(super) fn merge(
        file: &PluginsFile,
        known: &KnownPlugins,
        place: &Place,
        faults: &mut Faults,
    ) -> Self {
        let unknown_before = known.unknown.borrow().len();
        let multi_point =
            merge_multi_point(&file.multi_point, known, &place.key("multiPoint"), faults);
        let points = [
            (ExtensionPoint::PreEnqueue, "preEnqueue", &file.pre_enqueue),
            (ExtensionPoint::QueueSort, "queueSort", &file.queue_sort),
            (ExtensionPoint::PreFilter, "preFilter", &file.pre_filter),
            (ExtensionPoint::Filter, "filter", &file.filter),
            (ExtensionPoint::PostFilter, "postFilter", &file.post_filter),
            (ExtensionPoint::PreScore, "preScore", &file.pre_score),
            (ExtensionPoint::Score, "score", &file.score),
            (ExtensionPoint::Reserve, "reserve", &file.reserve),
            (ExtensionPoint::Permit, "permit", &file.permit),
            (ExtensionPoint::PreBind, "preBind", &file.pre_bind),
            (ExtensionPoint::Bind, "bind", &file.bind),
            (ExtensionPoint::PostBind, "postBind", &file.post_bind),
        ];
        let merged = points.map(|(point, key, set)| {
            (
                point,
                merge_point(point, set, &multi_point, known, &place.key(key), faults),
            )
        });
        let mut plugins = Self(merged.into());
        plugins.add_implied(ExtensionPoint::PreFilter, ExtensionPoint::Filter);
        plugins.add_implied(ExtensionPoint::PreScore, ExtensionPoint::Score);
        if known.unknown.borrow().len() > unknown_before {
            // An unknown plugin may be the one that sorts the queue or binds.
            return plugins;
        }
        faults.require(
            !plugins.at(ExtensionPoint::QueueSort).is_empty(),
            place,
            "no queueSort plugin is left; enable PrioritySort",
        );
        faults.require(
            !plugins.at(ExtensionPoint::Bind).is_empty(),
            place,
            "no bind plugin is left; enable DefaultBinder",
        );
        plugins
    }
}

/// Returns the default plugins that `multiPoint` does not disable, followed by the others that it
/// enables.
fn merge_multi_point(
    set: &PluginSetFile,
    known: &KnownPlugins,
    place: &Place,
    faults: &mut Faults,
) -> Vec<EnabledPlugin> {
    let enabled = set.enabled(known, place, faults);
    let mut merged = Vec::new();
    for plugin in known.defaults().filter(|plugin| !set.disables(plugin.name)) {
        let listed = enabled
            .iter()
            .find(|listed| listed.plugin.name == plugin.name);
        merged.push(EnabledPlugin {
            plugin: plugin.clone(),
            weight: listed.map_or(plugin.default_weight, |listed| listed.weight),
        });
    }
    for listed in enabled {
        if !contains(&merged, listed.plugin.name) {
            merged.push(listed);
        }
    }
    merged
}

/// Returns the plugins of one point in upstream's order: those that override a `multiPoint` entry,
/// then the rest of `multiPoint`, then those that are enabled only here.
fn merge_point(
    point: ExtensionPoint,
    set: &PluginSetFile,
    multi_point: &[EnabledPlugin],
    known: &KnownPlugins,
    place: &Place,
    faults: &mut Faults,
) -> Vec<EnabledPlugin> {
    let enabled = set.enabled(known, place, faults);
    for EnabledPlugin { plugin, .. } in &enabled {
        faults.require(
            plugin.implements(point),
            &place.key("enabled"),
            format_args!("{} has no {point:?} step; remove it here", plugin.name),
        );
    }
    let mut inherited = multi_point.to_vec();
    inherited.retain(|entry| entry.plugin.implements(point) && !set.disables(entry.plugin.name));
    let (mut merged, added): (Vec<_>, Vec<_>) = enabled
        .into_iter()
        .partition(|entry| contains(&inherited, entry.plugin.name));
    inherited.retain(|entry| !contains(&merged, entry.plugin.name));
    merged.extend(inherited);
    merged.extend(added);
    merged
}
