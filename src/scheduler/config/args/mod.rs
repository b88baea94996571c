//! A profile's `pluginConfig`: the arguments of the default plugins, defaulted and checked.

mod resources;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use self::resources::{BalanceArgs, FitArgs, ShapePoint, StrategyType};
use super::PluginName;
use super::known_plugins::KnownPlugins;
use crate::base::Span;
use crate::input::{Document, Faults, Place, Written, decode};
use crate::k8s::{api, validation};

/// One entry of `pluginConfig`, as written.
#[derive(Deserialize)]
pub(super) struct PluginConfig {
    name: String,
    #[serde(default)]
    args: Value,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PluginArgs {
    pub preemption: PreemptionArgs,
    pub inter_pod_affinity: InterPodAffinityArgs,
    pub added_affinity: api::NodeAffinity,
    pub fit: FitArgs,
    pub balance: BalanceArgs,
    pub spread: SpreadArgs,
    /// The arguments of users' plugins as written, because only those plugins know their types.
    user_plugin_args: Vec<(&'static str, Document)>,
    /// Where the profile's `pluginConfig` is, or would be.
    place: Option<Place>,
}

/// The arguments of one default plugin.
trait Args: DeserializeOwned + Default {
    fn check(&self, place: &Place, faults: &mut Faults);

    /// Decodes and checks the arguments. If they cannot be decoded, it returns the defaults.
    fn read(config: &PluginConfig, place: &Place, faults: &mut Faults) -> Self {
        // The arguments of any plugin may state their type, which the plugin's name already tells.
        let mut args = config.args.clone();
        if let Value::Object(fields) = &mut args {
            fields.shift_remove("apiVersion");
            fields.shift_remove("kind");
        }
        let Some(args) = faults.keep(decode::<Self>(&args, place)) else {
            return Self::default();
        };
        args.check(place, faults);
        args
    }
}

impl PluginArgs {
    /// Returns the arguments of a user's plugin, which are null if the profile gives it none.
    pub fn user_plugin_args(&self, plugin: &str) -> Document {
        let mut all = self.user_plugin_args.iter();
        if let Some((_, args)) = all.find(|(name, _)| *name == plugin) {
            return args.clone();
        }
        let place = self.place.clone();
        Document {
            value: Value::Null,
            place: place.unwrap_or_else(|| Place::described("pluginConfig")),
        }
    }

    pub(super) fn decode(
        configs: &[PluginConfig],
        known: KnownPlugins<'_>,
        place: &Place,
        faults: &mut Faults,
    ) -> Self {
        let mut all = Self {
            place: Some(place.clone()),
            ..Self::default()
        };
        for (index, (item_place, config)) in place.each(configs).enumerate() {
            let is_first = configs[..index]
                .iter()
                .all(|earlier| earlier.name != config.name);
            faults.require(
                is_first,
                &item_place,
                "this plugin is configured twice; merge the two entries",
            );
            let Some(name) = known.resolve(&config.name, &item_place.key("name"), faults) else {
                continue;
            };
            let args_place = &item_place.key("args");
            match name {
                PluginName::DefaultPreemption => {
                    all.preemption = Args::read(config, args_place, faults)
                }
                PluginName::InterPodAffinity => {
                    all.inter_pod_affinity = Args::read(config, args_place, faults)
                }
                PluginName::NodeAffinity => {
                    all.added_affinity =
                        NodeAffinityArgs::read(config, args_place, faults).added_affinity
                }
                PluginName::NodeResourcesFit => all.fit = Args::read(config, args_place, faults),
                PluginName::NodeResourcesBalancedAllocation => {
                    all.balance = Args::read(config, args_place, faults)
                }
                PluginName::PodTopologySpread => {
                    all.spread = Args::read(config, args_place, faults)
                }
                // The arguments of these two are checked, but change nothing in the simulation.
                PluginName::VolumeBinding => {
                    drop(VolumeBindingArgs::read(config, args_place, faults))
                }
                PluginName::DynamicResources => {
                    drop(DynamicResourcesArgs::read(config, args_place, faults))
                }
                PluginName::User(name) => all.user_plugin_args.push((
                    name,
                    Document {
                        value: config.args.clone(),
                        place: args_place.clone(),
                    },
                )),
                _ => {
                    let is_empty = config
                        .args
                        .as_object()
                        .map_or(config.args.is_null(), serde_json::Map::is_empty);
                    faults.require(
                        is_empty,
                        args_place,
                        format_args!("{} takes no arguments; remove them", config.name),
                    );
                }
            }
        }
        all
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PreemptionArgs {
    pub min_candidate_nodes_percentage: u32,
    pub min_candidate_nodes_absolute: u32,
}

impl Default for PreemptionArgs {
    fn default() -> Self {
        Self {
            min_candidate_nodes_percentage: 10,
            min_candidate_nodes_absolute: 100,
        }
    }
}

impl Args for PreemptionArgs {
    fn check(&self, place: &Place, faults: &mut Faults) {
        let percentage = self.min_candidate_nodes_percentage;
        faults.require(
            percentage <= 100,
            &place.key("minCandidateNodesPercentage"),
            "use 0 to 100",
        );
        let fix = "minCandidateNodesPercentage and minCandidateNodesAbsolute are both 0; raise one";
        faults.require(
            percentage > 0 || self.min_candidate_nodes_absolute > 0,
            place,
            fix,
        );
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct InterPodAffinityArgs {
    pub hard_pod_affinity_weight: i32,
    pub ignore_preferred_terms_of_existing_pods: bool,
}

impl Default for InterPodAffinityArgs {
    fn default() -> Self {
        Self {
            hard_pod_affinity_weight: 1,
            ignore_preferred_terms_of_existing_pods: false,
        }
    }
}

impl Args for InterPodAffinityArgs {
    fn check(&self, place: &Place, faults: &mut Faults) {
        let is_valid = (0..=100).contains(&self.hard_pod_affinity_weight);
        faults.require(
            is_valid,
            &place.key("hardPodAffinityWeight"),
            "use 0 to 100",
        );
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeAffinityArgs {
    added_affinity: api::NodeAffinity,
}

impl Args for NodeAffinityArgs {
    fn check(&self, place: &Place, faults: &mut Faults) {
        validation::check_node_affinity(&self.added_affinity, &place.key("addedAffinity"), faults);
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SpreadArgs {
    defaulting_type: DefaultingType,
    default_constraints: Vec<api::SpreadConstraint>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
enum DefaultingType {
    #[default]
    System,
    List,
}

impl SpreadArgs {
    /// Returns the default constraints that the config lists, or `None` if the system's apply.
    pub fn listed_defaults(&self) -> Option<&[api::SpreadConstraint]> {
        (self.defaulting_type == DefaultingType::List).then_some(&self.default_constraints)
    }
}

impl Args for SpreadArgs {
    fn check(&self, place: &Place, faults: &mut Faults) {
        let place = place.key("defaultConstraints");
        let is_used = self.default_constraints.is_empty() || self.listed_defaults().is_some();
        faults.require(
            is_used,
            &place,
            "add `defaultingType: List` to use these constraints",
        );
        validation::check_spread(&self.default_constraints, &place, faults);
        for (item_place, constraint) in place.each(&self.default_constraints) {
            let fix = "a default constraint's selector comes from the pod's Services and owner; \
                       remove this one";
            faults.require(
                constraint.label_selector.is_none(),
                &item_place.key("labelSelector"),
                fix,
            );
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeBindingArgs {
    bind_timeout_seconds: i64,
    shape: Vec<ShapePoint>,
}

impl Args for VolumeBindingArgs {
    fn check(&self, place: &Place, faults: &mut Faults) {
        faults.require(
            self.bind_timeout_seconds >= 0,
            &place.key("bindTimeoutSeconds"),
            "use 0 or more",
        );
        let fix = "`shape` needs the StorageCapacityScoring gate, which is off in 1.34; remove it";
        faults.require(self.shape.is_empty(), &place.key("shape"), fix);
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DynamicResourcesArgs {
    filter_timeout: Option<Written<Span>>,
}

impl Args for DynamicResourcesArgs {
    fn check(&self, place: &Place, faults: &mut Faults) {
        if let Some(timeout) = &self.filter_timeout {
            faults.at(&place.key("filterTimeout"), timeout.value());
        }
    }
}
