//! The arguments of NodeResourcesFit.

use std::sync::Arc;

use serde::Deserialize;

use crate::base::{WarningCode, Warnings};
use crate::input::{Faults, Place};
use crate::k8s::names::check_label_key;
use crate::k8s::{Change, NodeTemplate, Release};
use crate::scheduler::framework::PluginArgs;
use crate::scheduler::plugins::weighted_resources::WeightedResources;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct FitArgs {
    pub ignored_resources: Vec<String>,
    pub ignored_resource_groups: Vec<String>,
    pub(super) scoring_strategy: ScoringStrategy,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ScoringStrategy {
    pub r#type: StrategyType,
    #[serde(default)]
    pub resources: WeightedResources,
    requested_to_capacity_ratio: Option<Ratio>,
}

impl ScoringStrategy {
    pub fn shape(&self) -> &[ShapePoint] {
        let ratio = self.requested_to_capacity_ratio.as_ref();
        ratio.map_or(&[], |ratio| &ratio.shape)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(super) enum StrategyType {
    #[default]
    LeastAllocated,
    MostAllocated,
    RequestedToCapacityRatio,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Ratio {
    pub shape: Vec<ShapePoint>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct ShapePoint {
    pub utilization: i64,
    pub score: i64,
}

impl PluginArgs for FitArgs {
    fn check(&self, release: Release, place: &Place, faults: &mut Faults) {
        for (item_place, name) in place.key("ignoredResources").each(&self.ignored_resources) {
            faults.at(&item_place, check_label_key(name));
        }
        for (item_place, group) in place
            .key("ignoredResourceGroups")
            .each(&self.ignored_resource_groups)
        {
            faults.require(
                !group.contains('/'),
                &item_place,
                "a group is the part before `/`, such as example.com",
            );
        }
        let strategy = &self.scoring_strategy;
        let place = place.key("scoringStrategy");
        for (item_place, resource) in place.key("resources").each(&strategy.resources.0) {
            faults.require(
                resource.weight <= 100,
                &item_place.key("weight"),
                "use a weight from 1 to 100",
            );
        }
        let has_unused_ratio = strategy.requested_to_capacity_ratio.is_some()
            && strategy.r#type != StrategyType::RequestedToCapacityRatio;
        faults.require(
            !(has_unused_ratio && release.has(Change::UnusedRatioIsRefused)),
            &place.key("requestedToCapacityRatio"),
            format_args!(
                "kube-scheduler {} refuses this beside another strategy; remove it, or set `type: \
                 RequestedToCapacityRatio`",
                release.minor_version()
            ),
        );
        let shape = strategy.shape();
        let place = place.key("requestedToCapacityRatio").key("shape");
        let lacks_shape =
            strategy.r#type == StrategyType::RequestedToCapacityRatio && shape.is_empty();
        faults.require(
            !lacks_shape,
            &place,
            "this strategy needs at least one {utilization, score} point",
        );
        let mut lowest = 0;
        for (item_place, point) in place.each(shape) {
            let fix = "use 0 to 100, rising from each point to the next";
            faults.require(
                (lowest..=100).contains(&point.utilization),
                &item_place.key("utilization"),
                fix,
            );
            faults.require(
                (0..=10).contains(&point.score),
                &item_place.key("score"),
                "use 0 to 10",
            );
            lowest = point.utilization.saturating_add(1);
        }
    }

    fn warn(&self, nodes: &[Arc<NodeTemplate>], warnings: &mut Warnings) {
        let strategy = &self.scoring_strategy;
        strategy.resources.warn_of_unknown(nodes, warnings);
        let has_shape = !strategy.shape().is_empty();
        if has_shape && strategy.r#type != StrategyType::RequestedToCapacityRatio {
            let fix = "the scheduler config's `shape` is not used; set `type: \
                       RequestedToCapacityRatio` beside it";
            warnings.raise(WarningCode::NoEffect, fix);
        }
    }
}
