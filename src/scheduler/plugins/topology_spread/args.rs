//! The arguments of PodTopologySpread.

use serde::Deserialize;

use crate::input::{Faults, Place};
use crate::k8s::{Release, api, validation};
use crate::scheduler::framework::PluginArgs;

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

impl PluginArgs for SpreadArgs {
    fn check(&self, _: Release, place: &Place, faults: &mut Faults) {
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
