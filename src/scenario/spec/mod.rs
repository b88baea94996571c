//! A scenario as the user wrote it, before any check. Files decode into these types and builders
//! fill them in. Their doc comments are the descriptions in the JSON Schema, which editors show.

/// Declares structs of the scenario grammar, in which every field is optional and an unknown one is
/// an error.
macro_rules! grammar {
    ($(
        $(#[$meta:meta])*
        struct $name:ident {
            $($(#[$field_meta:meta])* $field:ident: $kind:ty,)*
        }
    )*) => {
        $(
            $(#[$meta])*
            #[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
            #[cfg_attr(test, derive(schemars::JsonSchema))]
            #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
            pub(crate) struct $name {
                $($(#[$field_meta])* pub $field: $kind,)*
            }
        )*
    };
}

mod create;
mod devices;
mod disruptions;
mod jobs;
mod nodes;
mod pacing;
mod pods;
mod snapshot;
mod steps;
mod trace;
mod values;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::Value;

pub(crate) use create::*;
pub(crate) use devices::*;
pub(crate) use disruptions::*;
pub(crate) use jobs::*;
pub(crate) use nodes::*;
pub use pacing::Wait;
pub(crate) use pacing::{ArrivalSpec, RampSpec};
pub(crate) use pods::*;
pub(crate) use snapshot::*;
pub(crate) use steps::*;
pub(crate) use trace::*;
pub use trace::{DecimalMark, TotalRows};
pub(crate) use values::{Bound, Share};

use crate::extender::MockSpec;
use crate::input::Written;
use crate::results::TargetKind;

/// The values of a scenario's params, by name.
pub(crate) type Params = IndexMap<String, Value>;

grammar! {
    /// A schedbench scenario.
    struct ScenarioSpec {
        /// `schedbench/v1`
        api_version: String,
        /// `Scenario`
        kind: String,
        /// The scenario's name in results. By default, the file's name.
        name: String,
        description: String,
        /// Labels by which `--labels` selects scenarios.
        labels: Vec<String>,
        /// Defaults for `$name` and `${name}`, which `--set` replaces.
        params: Params,
        /// The release of Kubernetes to simulate, such as "1.36". By default, that of the
        /// snapshot's cluster, or else 1.34.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        kube_version: Option<Value>,
        /// Feature gates to turn on or off, by name.
        feature_gates: BTreeMap<String, bool>,
        /// A KubeSchedulerConfiguration, inline or as a path.
        scheduler: Option<Value>,
        /// Mock extenders.
        extenders: Vec<MockSpec>,
        steps: Vec<StepSpec>,
        /// Bounds on the results. A miss gives exit status 1.
        expect: Vec<ExpectSpec>,
    }

    /// A bound on one figure of the results.
    struct ExpectSpec {
        /// The figure's path in results.json, such as `latency.p99`.
        metric: String,
        /// A number, or a duration such as `500ms`.
        min: Option<Written<Bound>>,
        /// A number, or a duration such as `500ms`.
        max: Option<Written<Bound>>,
        /// Take the figure from this window alone.
        window: Option<String>,
        /// Take the figure from this pod group alone.
        group: Option<String>,
        /// Check the bound only on these targets.
        targets: Vec<TargetKind>,
    }
}
