//! Replaces existing objects with new manifests of the same names. This is scheduler_perf's
//! `updateAny`.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::interface::{Context, Controller};
use super::pacer::Pacer;
use crate::base::{Error, PodId, Result};
use crate::input::Place;
use crate::k8s::merge::difference;
use crate::k8s::{Manifest, NodeInstance, NodeTemplate, PodInstance, PodTemplate};
use crate::scenario::plan::{FIRST_ORDINAL, Maker, Task};
use crate::scenario::script::action::Wake;

pub(super) struct UpdateController<'a> {
    make: &'a Maker<Manifest>,
    pacer: Pacer,
    /// The pods that existed when the first of them was updated, by namespace and name.
    pods_by_name: Option<FxHashMap<(String, String), PodId>>,
}

impl<'a> UpdateController<'a> {
    pub fn start(task: &Task, make: &'a Maker<Manifest>, context: &Context<'_>) -> Self {
        Self {
            make,
            pacer: Pacer::start(task, context),
            pods_by_name: None,
        }
    }

    fn update_pod(&mut self, template: Arc<PodTemplate>, context: &mut Context<'_>) -> Result<()> {
        let pods = &context.world.pods;
        let pods_by_name = self.pods_by_name.get_or_insert_with(|| {
            pods.iter()
                .map(|(pod, known)| (namespace_and_name(&known.instance), pod))
                .collect()
        });
        let new = PodInstance::of(template, FIRST_ORDINAL);
        let missing = || not_found("pod", &new.template.pod.metadata.name, &new.template.place);
        let pod = *pods_by_name
            .get(&namespace_and_name(&new))
            .ok_or_else(missing)?;
        let old = &pods.active(pod).ok_or_else(missing)?.instance;
        // Both manifests are taken as written, so the patch leaves alone what admission added.
        let as_written = PodInstance {
            template: old.template.as_submitted(),
            ..old.clone()
        };
        let patch = Arc::new(difference(&as_written.to_manifest(), &new.to_manifest()));
        let admission = &context.world.admission;
        let template = admission.patch_pod(&old.template, &patch, &new.template.place)?;
        let patched = old.patched(template, &patch);
        context
            .world
            .patch_pod(pod, patched, patch, &mut context.outbox);
        Ok(())
    }
}

impl Controller for UpdateController<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        while let Some(turn) = self.pacer.next_turn(context) {
            match (self.make)(self.pacer.draw(turn))? {
                Manifest::Pod(template) => self.update_pod(template, context)?,
                Manifest::Node(template) => update_node(template, context)?,
                Manifest::Other(object) => context.world.put_object(object, &mut context.outbox),
            }
        }
        Ok(self.pacer.wake())
    }
}

fn update_node(template: Arc<NodeTemplate>, context: &mut Context<'_>) -> Result<()> {
    let nodes = &context.world.nodes;
    let name = &template.node.metadata.name;
    let missing = || not_found("node", name, &template.place);
    let node = nodes.named(name).ok_or_else(missing)?;
    let old = nodes.get(node).ok_or_else(missing)?;
    let new = Arc::new(NodeInstance::verbatim(template, FIRST_ORDINAL));
    let patch = Arc::new(difference(&old.to_manifest(), &new.to_manifest()));
    context
        .world
        .patch_node(node, new, patch, &mut context.outbox);
    Ok(())
}

fn namespace_and_name(pod: &PodInstance) -> (String, String) {
    (pod.namespace().to_owned(), pod.name())
}

fn not_found(kind: &str, name: &str, place: &Place) -> Error {
    place.error(format!(
        "no {kind} `{name}` exists to update; create it in an earlier op"
    ))
}
