//! The contract of a plugin's arguments.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::Warnings;
use crate::input::{Faults, Place};
use crate::k8s::{NodeTemplate, Release};

/// The decoded `args` of a plugin's entry in `pluginConfig`.
pub(crate) trait PluginArgs {
    /// Adds a fault for each value with which kube-scheduler would refuse to start.
    fn check(&self, _release: Release, _place: &Place, _faults: &mut Faults) {}

    /// Warns of values that kube-scheduler accepts but that have no effect. `nodes` has one of each
    /// kind of node in the cluster.
    fn warn(&self, _nodes: &[Arc<NodeTemplate>], _warnings: &mut Warnings) {}
}

/// The arguments of a plugin that takes none. It stores whatever a config gives anyway, so that
/// `check` can report it.
#[derive(Default, Deserialize)]
pub(crate) struct NoArgs(Value);

impl PluginArgs for NoArgs {
    fn check(&self, _: Release, place: &Place, faults: &mut Faults) {
        let is_empty = self.0.is_null() || self.0.as_object().is_some_and(Map::is_empty);
        faults.require(
            is_empty,
            place,
            "this plugin takes no arguments; remove them",
        );
    }
}
