//! Turns a scheduler_perf op's manifest into a source: a function that generates the op's objects
//! during the run. It also registers the objects' group, and a sample object, with the workload.
//!
//! A blueprint is an op's manifest, either fixed or a Go template.

use super::state::Lowering;
use crate::base::{Result, WarningCode};
use crate::input::Decoding;
use crate::input::Place;
use crate::k8s::Body;
use crate::k8s::kinds::{self, Scope};
use crate::scenario::plan::{AnySource, NodeSource, PodSource, Source};
use crate::scenario::scheduler_perf::blueprint::Blueprint;
use crate::scenario::scheduler_perf::file;
use crate::scenario::scheduler_perf::objects;
use crate::scenario::scheduler_perf::pods::{PodExtras, PodSetting, pod_maker};

impl Lowering<'_> {
    pub(super) fn node_source(
        &mut self,
        blueprint: Blueprint,
        strategies: Option<file::CreateNodes>,
    ) -> Result<Source> {
        let (sample, make) = objects::node_maker(blueprint, self.op_index, strategies)?;
        self.workload.sample_nodes.push(sample);
        Ok(Source::Nodes(NodeSource {
            group: self
                .workload
                .add_node_group(format!("op-{}", self.op_index)),
            make,
        }))
    }

    /// Makes a new group of pods, named after its namespace. The pods are measured if the running
    /// `startCollectingMetrics` covers them.
    pub(super) fn pod_source(
        &mut self,
        blueprint: Blueprint,
        namespace: &str,
        extras: PodExtras,
    ) -> Result<PodSource> {
        let setting = PodSetting {
            op: self.op_index,
            namespace: namespace.to_owned(),
            decoding: self.workload.pod_decoding(Decoding::AnyCase),
            has_limit_ranges: self.has_limit_ranges,
        };
        let (sample, make) = pod_maker(blueprint, setting, extras)?;
        let groups = self
            .groups_by_namespace
            .entry(namespace.to_owned())
            .or_default();
        let name = if groups.is_empty() {
            namespace.to_owned()
        } else {
            format!("{namespace} ({})", groups.len() + 1)
        };
        let group = self.workload.add_pod_group(name);
        groups.push(group);
        let window = self
            .collecting
            .as_ref()
            .filter(|collecting| collecting.covers(&sample))
            .map(|collecting| collecting.window);
        self.workload.sample_pods.push(sample);
        Ok(PodSource {
            group,
            window,
            make,
        })
    }

    /// Makes the source for a manifest of any kind, as `createAny` and `churn` take.
    pub(super) fn any_source(
        &mut self,
        blueprint: Blueprint,
        namespace: Option<&str>,
        place: &Place,
    ) -> Result<AnySource> {
        let first = blueprint.document(0)?;
        let kind = first.value["kind"].as_str().unwrap_or("");
        let built_in = kinds::of_manifest(&first.value);
        match built_in.map(|kind| kind.name) {
            Some("Node") => self.node_source(blueprint, None).map(AnySource::Member),
            Some("Pod") => {
                let Some(namespace) = namespace else {
                    return Err(place.error("a Pod needs a `namespace`; add it to the op"));
                };
                let source = self.pod_source(blueprint, namespace, PodExtras::default())?;
                Ok(AnySource::Member(Source::Pods(source)))
            }
            _ => {
                let is_namespaced = built_in.is_none_or(|kind| kind.scope == Scope::Namespaced);
                let namespace = namespace.filter(|_| is_namespaced).map(str::to_owned);
                let (sample, make) = objects::object_maker(blueprint, self.op_index, namespace)?;
                self.has_limit_ranges |= matches!(sample.body, Body::LimitRange(_));
                if !sample.is_read_by_scheduler() && !self.workload.is_for_real_scheduler {
                    self.workload.warnings.raise(
                        WarningCode::ObjectWithoutEffect,
                        format!("objects of the kind {kind} have no effect on scheduling"),
                    );
                }
                Ok(AnySource::Object(make))
            }
        }
    }
}
