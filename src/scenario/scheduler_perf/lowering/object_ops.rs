//! Lowers (translates) into schedbench's ops the scheduler_perf ops that create nodes and
//! namespaces, and those that take a manifest of any kind: `createAny`, `updateAny` and `churn`.
//!
//! A blueprint is an op's manifest, either fixed or a Go template.

use serde_json::json;

use super::params::pace;
use super::state::Lowering;
use crate::base::Result;
use crate::base::limits::{MAX_NAMESPACES, MAX_NODES};
use crate::input::{Document, Place};
use crate::k8s::kinds::{self, Scope};
use crate::scenario::plan::{AnySource, Op, Pace, Task, Work};
use crate::scenario::scheduler_perf::blueprint::Blueprint;
use crate::scenario::scheduler_perf::file::{self, ChurnMode};
use crate::scenario::scheduler_perf::objects;

const DEFAULT_CHURN_INTERVAL_MILLIS: u64 = 500;

impl Lowering<'_> {
    pub(super) fn create_nodes(&mut self, op: file::CreateNodes, place: &Place) -> Result<()> {
        let count = self.count(op.count, &op.count_param, MAX_NODES, place)?;
        let blueprint = match &op.node_template_path {
            Some(path) => {
                let path_place = place.key("nodeTemplatePath");
                self.read_blueprint(path, &path_place, count, &op.template_params)?
            }
            None => Blueprint::built_in_node(self.op_index, place.generated()),
        };
        let work = Work::Create(self.node_source(blueprint, Some(op))?);
        self.workload.ops.push(Task::at_once(work, count));
        Ok(())
    }

    pub(super) fn create_namespaces(
        &mut self,
        op: &file::CreateNamespaces,
        place: &Place,
    ) -> Result<()> {
        let count = self.count(op.count, &op.count_param, MAX_NAMESPACES, place)?;
        let template = match &op.namespace_template_path {
            Some(path) => self.read_manifest(path, &place.key("namespaceTemplatePath"))?,
            None => Document {
                value: json!({}),
                place: place.generated(),
            },
        };
        for nth in 0..count {
            let name = format!("{}-{nth}", op.prefix);
            let is_new = !self.unawaited_pods.contains_key(&name)
                && !self.groups_by_namespace.contains_key(&name);
            self.register_namespace(&name, place)?;
            let mut document = template.clone();
            let patch =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            json_patch::merge(&mut document.value, &patch);
            let namespace = objects::decode_object(document)?;
            if is_new {
                self.workload.ops.push(Task::put(namespace));
            }
        }
        Ok(())
    }

    /// Translates a `churn` op. In the mode `create`, `number` limits how many objects are made,
    /// and zero is no limit. In the mode `recreate`, the op creates `number` objects, deletes them,
    /// and starts again.
    pub(super) fn churn(&mut self, op: &file::Churn, place: &Place) -> Result<()> {
        let Some(mode) = op.mode else {
            return Err(place.error("add a `mode`: create or recreate"));
        };
        if mode == ChurnMode::Recreate && op.number == 0 {
            return Err(place
                .key("number")
                .error("the mode recreate needs a number above zero"));
        }
        let paths_place = place.key("templatePaths");
        if op.template_paths.is_empty() {
            return Err(paths_place.error("list at least one template"));
        }
        let namespace = self.namespace_or_default(op.namespace.as_deref());
        let mut sources = Vec::new();
        for (path_place, path) in paths_place.each(&op.template_paths) {
            let blueprint = Blueprint::Fixed(self.read_manifest(path, &path_place)?);
            sources.push(self.any_source(blueprint, Some(&namespace), place)?);
        }
        let interval_millis = match op.interval_milliseconds {
            0 => DEFAULT_CHURN_INTERVAL_MILLIS,
            stated => stated,
        };
        let turns_per_phase = (mode == ChurnMode::Recreate).then_some(op.number);
        let task = Task {
            work: Work::Cycle {
                sources,
                turns_per_phase,
            },
            pace: Pace::Even {
                per_second: 1000.0 / interval_millis as f64,
                waits_first: true,
            },
            count: (mode == ChurnMode::Create && op.number > 0).then_some(op.number),
        };
        self.workload.ops.push(Op::Run {
            task,
            in_background: true,
        });
        Ok(())
    }

    pub(super) fn create_any(&mut self, op: &file::AnyOp, place: &Place) -> Result<()> {
        let (blueprint, count) = self.blueprint_and_count(op, place)?;
        let work = match self.any_source(blueprint, op.namespace.as_deref(), place)? {
            AnySource::Member(source) => Work::Create(source),
            AnySource::Object(make) => Work::PutObjects(make),
        };
        self.workload.ops.push(Task::at_once(work, count));
        Ok(())
    }

    pub(super) fn create_pod_groups(&mut self, op: &file::AnyOp, place: &Place) -> Result<()> {
        let (blueprint, _) = self.blueprint_and_count(op, place)?;
        if kinds::of_manifest(&blueprint.document(0)?.value) != Some(&kinds::POD_GROUP) {
            let fix = "name the template of a PodGroup of scheduling.k8s.io";
            return Err(place.key("templatePath").error(fix));
        }
        self.create_any(op, place)
    }

    /// Every target has stored an object by the time that the next op begins, and a scheduler holds
    /// a pod back until it has seen its group. So this op only has to be checked.
    pub(super) fn wait_for_pod_groups(
        &mut self,
        op: &file::WaitForPodGroups,
        place: &Place,
    ) -> Result<()> {
        self.count(op.count, &op.count_param, MAX_NODES, place)?;
        self.register_namespace(&op.namespace, place)
    }

    pub(super) fn update_any(&mut self, op: &file::AnyOp, place: &Place) -> Result<()> {
        let (blueprint, count) = self.blueprint_and_count(op, place)?;
        let task = Task {
            work: Work::Update(objects::update_maker(blueprint, op.namespace.clone())?),
            pace: pace(op.update_per_second),
            count: Some(count),
        };
        self.workload.ops.push(Op::Run {
            task,
            in_background: false,
        });
        Ok(())
    }

    /// Reads the template of a `createAny` or an `updateAny`, and checks that the op has a
    /// namespace exactly if the template's kind needs one.
    fn blueprint_and_count(&mut self, op: &file::AnyOp, place: &Place) -> Result<(Blueprint, u64)> {
        let count = self.count(op.count.unwrap_or(1), &op.count_param, MAX_NODES, place)?;
        let path_place = place.key("templatePath");
        let blueprint =
            self.read_blueprint(&op.template_path, &path_place, count, &op.template_params)?;
        if let Some(kind) = kinds::of_manifest(&blueprint.document(0)?.value) {
            let name = kind.name;
            if kind.scope == Scope::Namespaced && op.namespace.is_none() {
                return Err(place.error(format!("a {name} needs a `namespace`; add it to the op")));
            }
            if kind.scope == Scope::Cluster && op.namespace.is_some() {
                let message = format!("a {name} has no namespace; remove it");
                return Err(place.key("namespace").error(message));
            }
        }
        if let Some(namespace) = &op.namespace {
            self.register_namespace(namespace, place)?;
        }
        Ok((blueprint, count))
    }
}
