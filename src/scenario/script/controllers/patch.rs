//! Applies a JSON merge patch to the selected pods or nodes of a group, oldest first.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::interface::{Context, Controller};
use super::pacer::Pacer;
use super::selection::Selection;
use crate::base::{NodeId, PodId, Result};
use crate::input::{Decoding, Document, Place};
use crate::k8s::{
    Admission, NodeInstance, NodeTemplate, PodTemplate, TemplateId, sync_cordon_taint,
};
use crate::scenario::plan::{Members, Task};
use crate::scenario::script::action::Wake;

pub(super) struct PatchController<'a> {
    remaining: Selection,
    patcher: Patcher<'a>,
    pacer: Pacer,
}

impl<'a> PatchController<'a> {
    pub fn start(
        task: &Task,
        members: &Members,
        patch: &'a Arc<Value>,
        place: &'a Place,
        context: &mut Context<'_>,
    ) -> Self {
        let remaining = Selection::of(members, task.count, context.world);
        Self {
            patcher: Patcher::new(patch, place),
            pacer: Pacer::start(task, context).with_turns(remaining.count()),
            remaining,
        }
    }
}

impl Controller for PatchController<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        while self.pacer.next_turn(context).is_some() {
            match &mut self.remaining {
                Selection::Pods(pods) => {
                    if let Some(pod) = pods.pop_front() {
                        self.patcher.patch_pod(pod, context)?;
                    }
                }
                Selection::Nodes(nodes) => {
                    if let Some(node) = nodes.pop_front() {
                        self.patcher.patch_node(node, context)?;
                    }
                }
            }
        }
        Ok(self.pacer.wake())
    }
}

/// Applies one patch to many objects. Objects that shared a template before the patch share one
/// after it, which is decoded only once.
pub(super) struct Patcher<'a> {
    patch: &'a Arc<Value>,
    /// Where the patch was written, for errors in the patched objects.
    place: &'a Place,
    /// The patched pod templates, by the id of the template before the patch.
    pod_templates: FxHashMap<TemplateId, Arc<PodTemplate>>,
    /// The same for node templates.
    node_templates: FxHashMap<TemplateId, Arc<NodeTemplate>>,
}

impl<'a> Patcher<'a> {
    pub fn new(patch: &'a Arc<Value>, place: &'a Place) -> Self {
        Self {
            patch,
            place,
            pod_templates: FxHashMap::default(),
            node_templates: FxHashMap::default(),
        }
    }

    /// Patches a pod, unless it is terminating or gone.
    fn patch_pod(&mut self, pod: PodId, context: &mut Context<'_>) -> Result<()> {
        let Some(known) = context.world.pods.active(pod) else {
            return Ok(());
        };
        let old = &known.instance;
        let template = self.patched_pod_template(&old.template, &context.world.admission)?;
        let instance = old.patched(template, self.patch);
        context
            .world
            .patch_pod(pod, instance, self.patch.clone(), &mut context.outbox);
        Ok(())
    }

    /// Patches a node, unless it is gone.
    pub fn patch_node(&mut self, node: NodeId, context: &mut Context<'_>) -> Result<()> {
        let Some(old) = context.world.nodes.get(node) else {
            return Ok(());
        };
        let template = self.patched_node_template(old, context.world.has_controllers)?;
        // A target changes only those fields of the spec that the patch names.
        let mut patch = self.patch.clone();
        let taints = &template.manifest["spec"]["taints"];
        if *taints != old.template.manifest["spec"]["taints"] {
            Arc::make_mut(&mut patch)["spec"]["taints"] = taints.clone();
        }
        // Each node has labels of its own, so they are patched apart from the template.
        let mut labelled = self.patched(json!({"metadata": {"labels": old.labels}}));
        let labels = labelled["metadata"]["labels"].take();
        let instance = Arc::new(NodeInstance {
            template,
            name: old.name.clone(),
            labels: serde_json::from_value(labels).unwrap_or_default(),
        });
        context
            .world
            .patch_node(node, instance, patch, &mut context.outbox);
        Ok(())
    }

    fn patched_pod_template(
        &mut self,
        old: &Arc<PodTemplate>,
        admission: &Admission,
    ) -> Result<Arc<PodTemplate>> {
        if let Some(template) = self.pod_templates.get(&old.id) {
            return Ok(template.clone());
        }
        let template = admission.patch_pod(old, self.patch, self.place)?;
        self.pod_templates.insert(old.id, template.clone());
        Ok(template)
    }

    fn patched_node_template(
        &mut self,
        old: &NodeInstance,
        has_controllers: bool,
    ) -> Result<Arc<NodeTemplate>> {
        if let Some(template) = self.node_templates.get(&old.template.id) {
            return Ok(template.clone());
        }
        let mut value = self.patched(old.to_manifest());
        let is_or_was_cordoned = old.spec().unschedulable || value["spec"]["unschedulable"] == true;
        if has_controllers && is_or_was_cordoned {
            sync_cordon_taint(&mut value);
        }
        let document = Document {
            value,
            place: self.place.clone(),
        };
        let template = NodeTemplate::decode(document, Decoding::Strict)?;
        self.node_templates
            .insert(old.template.id, template.clone());
        Ok(template)
    }

    fn patched(&self, mut manifest: Value) -> Value {
        json_patch::merge(&mut manifest, self.patch);
        manifest
    }
}
