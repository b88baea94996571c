//! Lowers (translates) a `create` step into ops, the instructions that a run executes. The step
//! creates objects of any kind exactly as their manifests describe them.

use std::sync::Arc;

use serde_json::Value;

use super::lowering::Lowering;
use crate::base::{GroupId, Result, WarningCode};
use crate::dump::{Keep, Manifests, read_objects};
use crate::input::{Decoding, Document, Place};
use crate::k8s::{Manifest, NodeInstance, NodeTemplate, Object, PodInstance, PodTemplate, lints};
use crate::scenario::plan::op::{Task, Work};
use crate::scenario::plan::source::{
    FIRST_ORDINAL, Maker, NewNode, NewPod, NodeSource, PodSource, Source,
};

impl Lowering<'_> {
    pub(super) fn create(&mut self, manifests: &Value, place: Place) -> Option<()> {
        let manifests = match manifests {
            Value::String(path) => {
                let file = self.workload.include(self.folder, path, &place);
                Manifests::File(self.faults.ok_or_record(file)?)
            }
            inline => Manifests::Inline(Document {
                value: inline.clone(),
                place,
            }),
        };
        let mut pod_group = None;
        let outcome = read_objects(manifests, Keep::Everything, |document| {
            self.create_one(document, &mut pod_group)
        });
        self.faults.ok_or_record(outcome)?;
        Some(())
    }

    /// Adds the op that creates one object. The step's pods share `pod_group`, which is added when
    /// the first of them is met.
    fn create_one(&mut self, document: Document, pod_group: &mut Option<GroupId>) -> Result<()> {
        let place = document.place.clone();
        lints::warn_of_object(&document, &mut self.workload.warnings);
        let decoding = if document.value["kind"] == "Pod" {
            self.workload.pod_decoding(Decoding::Strict)
        } else {
            Decoding::Strict
        };
        let manifest = Manifest::decode(document, decoding)?;
        if manifest.metadata().name.is_empty() {
            return Err(place.error("give it a `metadata.name`"));
        }
        match manifest {
            Manifest::Other(object) => self.create_object(object),
            Manifest::Node(template) => self.create_node(template),
            Manifest::Pod(template) => {
                let group = *pod_group.get_or_insert_with(|| {
                    let name = format!("created ({})", self.workload.pod_groups.len() + 1);
                    self.workload.add_pod_group(name)
                });
                self.create_pod(template, group);
            }
        }
        Ok(())
    }

    fn create_object(&mut self, object: Arc<Object>) {
        if !object.is_read_by_scheduler() {
            let message = format!(
                "{} has no effect on scheduling; to make a workload's pods, use it as the \
                 `template` of a `pods` step",
                object.key
            );
            self.workload
                .warnings
                .raise(WarningCode::ObjectWithoutEffect, message);
        }
        self.workload.ops.push(Task::put(object));
    }

    /// Creates a node, in a group of its own.
    fn create_node(&mut self, template: Arc<NodeTemplate>) {
        self.workload.sample_nodes.push(template.clone());
        let name = template.node.metadata.name.clone();
        let group = self.workload.add_node_group(name);
        let make: Maker<NewNode> =
            Arc::new(move |_| Ok(NodeInstance::verbatim(template.clone(), FIRST_ORDINAL).into()));
        let work = Work::Create(Source::Nodes(NodeSource { group, make }));
        self.workload.ops.push(Task::at_once(work, 1));
    }

    fn create_pod(&mut self, template: Arc<PodTemplate>, group: GroupId) {
        self.workload.sample_pods.push(template.clone());
        self.workload.expected_pods += 1;
        let is_pending = template.pod.spec.node_name.is_empty();
        // The step has no `measure` setting, so it never opens a measurement window of its own, and
        // the window's name can be empty.
        let window = if is_pending {
            self.window_for("", None)
        } else {
            None
        };
        let make: Maker<NewPod> =
            Arc::new(move |_| Ok(PodInstance::of(template.clone(), FIRST_ORDINAL).into()));
        let work = Work::Create(Source::Pods(PodSource {
            group,
            window,
            make,
        }));
        self.workload.ops.push(Task::at_once(work, 1));
    }
}
