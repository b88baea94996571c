//! The state that is kept while a scheduler_perf workload's ops are lowered, which means translated
//! into schedbench's own ops. It includes the namespaces that they use.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;

use crate::base::{GroupId, Result, WindowId};
use crate::input::Place;
use crate::k8s::names::check_namespace;
use crate::k8s::{Labels, PodTemplate, has_labels};
use crate::scenario::plan::Workload;
use crate::scenario::scheduler_perf::PerfWorkload;

/// State carried from one op to the next.
pub(super) struct Lowering<'a> {
    pub perf: &'a PerfWorkload,
    /// The workload that is being filled in.
    pub workload: &'a mut Workload,
    /// The folder that the paths of templates are relative to.
    pub folder: &'a Path,
    /// The index of the current op, which goes into generated names. Each set of a `createPodSets`
    /// counts as one op.
    pub op_index: usize,
    pub used_params: BTreeSet<String>,
    pub groups_by_namespace: IndexMap<String, Vec<GroupId>>,
    /// For each namespace that a barrier may name, how many of its pods were created without
    /// waiting for them.
    pub unawaited_pods: IndexMap<String, u64>,
    /// The `startCollectingMetrics` that has not been stopped yet, if there is one.
    pub collecting: Option<Collecting>,
    /// Whether an op so far creates a LimitRange.
    pub has_limit_ranges: bool,
}

impl Lowering<'_> {
    /// Returns the op's namespace. An op that states none gets one of its own, as it does upstream.
    pub fn namespace_or_default(&self, stated: Option<&str>) -> String {
        match stated {
            Some(namespace) => namespace.to_owned(),
            None => format!("namespace-{}", self.op_index),
        }
    }

    /// Checks the namespace of the op at `place`, and lets later barriers name it.
    pub fn register_namespace(&mut self, namespace: &str, place: &Place) -> Result<()> {
        check_namespace(namespace).map_err(|message| place.key("namespace").error(message))?;
        self.unawaited_pods.entry(namespace.to_owned()).or_default();
        Ok(())
    }

    /// Returns the groups of pods that the ops so far have made in a namespace.
    pub fn groups_in(&self, namespace: &str) -> Vec<GroupId> {
        let groups = self.groups_by_namespace.get(namespace);
        groups.cloned().unwrap_or_default()
    }
}

/// What a `startCollectingMetrics` measures until it is stopped.
pub(super) struct Collecting {
    pub window: WindowId,
    pub namespaces: Vec<String>,
    pub labels: Labels,
}

impl Collecting {
    /// Whether pods like `sample` are measured.
    pub fn covers(&self, sample: &PodTemplate) -> bool {
        let metadata = &sample.pod.metadata;
        self.namespaces.contains(&metadata.namespace) && has_labels(&metadata.labels, &self.labels)
    }
}
