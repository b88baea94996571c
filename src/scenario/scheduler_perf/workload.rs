//! One workload of a scheduler_perf file, as a scenario holds it until it is planned.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::threshold::Threshold;
use crate::input::Place;
use crate::scenario::spec::Params;

/// One workload of one test case. The serialised fields go into the hash that tells whether two
/// runs had the same workload.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct PerfWorkload {
    pub ops: Arc<[Value]>,
    pub default_pod_template: Option<String>,
    pub feature_gates: BTreeMap<String, bool>,
    pub params: Params,
    #[serde(skip)]
    pub scheduler_config: Option<String>,
    #[serde(skip)]
    pub threshold: Option<Threshold>,
    /// Where the test case is in its file.
    #[serde(skip)]
    pub case_place: Place,
    /// Where the workload is in its file.
    #[serde(skip)]
    pub place: Place,
}

impl PerfWorkload {
    pub fn with_params(&self, params: Params) -> Self {
        Self {
            params,
            ..self.clone()
        }
    }

    /// The path of the case's scheduler config, and the field that gives it.
    pub fn scheduler_config(&self) -> Option<(Value, Place)> {
        self.scheduler_config
            .as_deref()
            .map(|path| (path.into(), self.case_place.key("schedulerConfigPath")))
    }
}
