//! Resolves the plugin names in a config, with advice for those that are misspelt, removed or
//! unknown.

use std::cell::RefCell;

use crate::base::{Error, Result};
use crate::input::{Faults, Place};
use crate::scheduler::framework::{Availability, PluginFactory};

/// A name within this edit distance of a known plugin's is taken for a misspelling.
const MAX_MISSPELLING_DISTANCE: usize = 2;
/// With more plugins, the highest weights could overflow a node's total score.
const MAX_USER_PLUGINS: usize = 12;

/// The plugins that a config may name.
pub(super) struct KnownPlugins {
    /// The default plugins in their order, and then the user's.
    pub all: Vec<PluginFactory>,
    /// An error for each name that is not in `all`. These are kept apart from the config's other
    /// errors, since a custom build of kube-scheduler may have such a plugin.
    pub unknown: RefCell<Vec<Error>>,
}

impl KnownPlugins {
    /// Fails if the user has too many plugins, or if a config could not tell the plugins apart.
    pub fn new(in_tree: Vec<PluginFactory>, user_plugins: &[PluginFactory]) -> Result<Self> {
        let mut known = Self {
            all: in_tree,
            unknown: RefCell::default(),
        };
        for plugin in user_plugins {
            let name = plugin.name;
            if known.find(name).is_some() || matches!(name, "" | "*") {
                return Err(Error::input(format!(
                    "the plugin name `{name}` is taken; give the plugin another `NAME`"
                )));
            }
            known.all.push(plugin.clone());
        }
        if user_plugins.len() > MAX_USER_PLUGINS {
            return Err(Error::input(format!(
                "a runner takes at most {MAX_USER_PLUGINS} plugins; remove some"
            )));
        }
        Ok(known)
    }

    /// Yields the plugins that a profile runs unless it disables them.
    pub fn defaults(&self) -> impl Iterator<Item = &PluginFactory> {
        self.all
            .iter()
            .filter(|plugin| plugin.availability == Availability::ByDefault)
    }

    fn find(&self, name: &str) -> Option<&PluginFactory> {
        self.all.iter().find(|plugin| plugin.name == name)
    }

    /// Returns the plugin whose name this is a misspelling of.
    pub fn misspelt_as(&self, name: &str) -> Option<&'static str> {
        if self.find(name).is_some() {
            return None;
        }
        let is_near = |known: &&str| {
            strsim::damerau_levenshtein(&name.to_lowercase(), &known.to_lowercase())
                <= MAX_MISSPELLING_DISTANCE
        };
        self.all.iter().map(|plugin| plugin.name).find(is_near)
    }

    /// Returns the plugin of this name. If there is none, it records why.
    pub fn resolve(
        &self,
        name: &str,
        place: &Place,
        faults: &mut Faults,
    ) -> Option<&PluginFactory> {
        if let Some(plugin) = self.find(name) {
            return Some(plugin);
        }
        if let Some(fix) = replacement(name) {
            faults.add(
                place,
                format_args!("the plugin {name} was removed from kube-scheduler; {fix}"),
            );
        } else if let Some(meant) = self.misspelt_as(name) {
            faults.add(
                place,
                format_args!("unknown plugin `{name}`; did you mean `{meant}`?"),
            );
        } else {
            let fix = "only kube-scheduler's own plugins are simulated, and only those of the \
                       release that --kube-version chooses; so remove it, run a scheduler that \
                       has it on a real target, or write it in Rust and add it with \
                       `Runner::plugin`";
            self.unknown
                .borrow_mut()
                .push(place.error(format!("unknown plugin `{name}`; {fix}")));
        }
        None
    }
}

/// Returns the advice for a plugin that kube-scheduler once had.
fn replacement(removed: &str) -> Option<&'static str> {
    Some(match removed {
        "SelectorSpread" | "DefaultPodTopologySpread" => {
            "PodTopologySpread's default constraints replace it"
        }
        "AzureDiskLimits" | "CinderLimits" | "EBSLimits" | "GCEPDLimits" => {
            "NodeVolumeLimits replaces it"
        }
        "NodeResourcesLeastAllocated" => {
            "use NodeResourcesFit with scoringStrategy.type LeastAllocated"
        }
        "NodeResourcesMostAllocated" => {
            "use NodeResourcesFit with scoringStrategy.type MostAllocated"
        }
        "RequestedToCapacityRatio" => {
            "use NodeResourcesFit with scoringStrategy.type RequestedToCapacityRatio"
        }
        "NodeLabel" => "NodeAffinity's addedAffinity replaces it",
        "ServiceAffinity" => "InterPodAffinity replaces it",
        "NodePreferAvoidPods" => "taints and TaintToleration replace it",
        _ => return None,
    })
}
