//! Carries out a `drain` step. It cordons or deletes nodes, evicts their pods, and creates a
//! pending replacement for each, as the pod's owner would.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde_json::json;

use super::interface::{Context, Controller};
use super::patch::Patcher;
use crate::base::{GroupId, Moment, NodeId, PodId, Result, WarningCode};
use crate::k8s::{Naming, NodeInstance, PodInstance, PodTemplate, TemplateId};
use crate::scenario::plan::{Drain, NewPod};
use crate::scenario::script::action::Wake;
use crate::scenario::script::world::{Creation, Deletion, KnownPod, World};
use crate::scenario::snapshot::{KeptClaims, can_reschedule, new_pod_template, pending_identity};

/// New pods, by the group and the template of the pods that they replace.
type Replacements = IndexMap<(GroupId, TemplateId), Vec<NewPod>>;

pub(super) struct DrainController<'a> {
    drain: &'a Drain,
    started: Moment,
}

impl Controller for DrainController<'_> {
    /// Does the whole drain in one poll.
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        if context.outbox.is_full() {
            return Ok(Wake::At(self.started));
        }
        let nodes = self.choose_nodes(context.world)?;
        let evicted = pods_to_evict(&nodes, context.world);
        let replacements = self.replacements(&evicted, context.world);
        if self.drain.spec.remove {
            // The garbage collector deletes the pods.
            context.delete_nodes(&nodes);
        } else {
            self.cordon(&nodes, context)?;
            for pod in evicted {
                context.delete_pod(pod, Deletion::Immediate);
            }
        }
        let index_in_op = 0;
        let creation = Creation::new(index_in_op, self.started);
        let world = &mut *context.world;
        for ((group, _), mut pods) in replacements {
            rename(&mut pods, group, world)?;
            for pod in pods {
                world.add_pod(pod, group, self.drain.window, creation, &mut context.outbox)?;
            }
        }
        Ok(Wake::Finished)
    }
}

impl<'a> DrainController<'a> {
    pub fn start(drain: &'a Drain, context: &Context<'_>) -> Self {
        Self {
            drain,
            started: context.now,
        }
    }

    fn choose_nodes(&self, world: &World) -> Result<Vec<NodeId>> {
        let Drain {
            group, spec, place, ..
        } = self.drain;
        let is_chosen = |node: &NodeInstance| {
            let zone_matches = spec.zone.is_none() || node.zone() == spec.zone.as_deref();
            zone_matches && spec.node.as_ref().is_none_or(|name| node.name == *name)
        };
        let mut nodes: Vec<NodeId> = world
            .nodes
            .in_group(*group, &spec.selector)
            .filter(|id| world.nodes.get(*id).is_some_and(|node| is_chosen(node)))
            .collect();
        if nodes.is_empty() {
            return Err(place.error(format!(
                "no node of `{}` matches; check `node`, `zone` and `selector`",
                spec.nodes
            )));
        }
        if let Some(count) = spec.count {
            nodes.truncate(count as usize);
        }
        Ok(nodes)
    }

    /// Returns a copy of each evicted pod that is recreated, and warns of the others.
    fn replacements(&self, evicted: &[PodId], world: &mut World) -> Replacements {
        let mut replacements = Replacements::new();
        let mut lost = 0;
        for old in evicted.iter().filter_map(|pod| world.pods.active(*pod)) {
            if !self.is_recreated(old) {
                lost += 1;
                continue;
            }
            let mut new = NewPod::from(old.instance.clone());
            new.instance.template = old.instance.template.as_submitted().clone();
            new.lifetime = old.lifetime;
            let key = (old.group, new.instance.template.id);
            replacements.entry(key).or_default().push(new);
        }
        if lost > 0 {
            let message = format!(
                "{}: {lost} of the drained pods have resource claims or a scheduler that neither \
                 the config nor `schedulers` names, and did not come back",
                self.drain.place
            );
            world.warnings.raise(WarningCode::PodLost, message);
        }
        replacements
    }

    /// Returns whether an evicted pod gets a replacement. It does unless this run cannot schedule
    /// it, which is possible only for a pod from a cluster snapshot.
    fn is_recreated(&self, pod: &KnownPod) -> bool {
        let mut snapshots = self.drain.snapshots.iter();
        match snapshots.find(|snapshot| snapshot.group == pod.group) {
            Some(snapshot) => can_reschedule(&pod.instance.template, &snapshot.schedulers),
            None => true,
        }
    }

    fn cordon(&self, nodes: &[NodeId], context: &mut Context<'_>) -> Result<()> {
        let patch = Arc::new(json!({"spec": {"unschedulable": true}}));
        for node in nodes {
            // Copies of a snapshot's node share a template, so each gets a patcher of its own.
            Patcher::new(&patch, &self.drain.place).patch_node(*node, context)?;
        }
        Ok(())
    }
}

/// Returns the pods on these nodes, except DaemonSet pods, static pods and those already being
/// deleted.
fn pods_to_evict(nodes: &[NodeId], world: &World) -> Vec<PodId> {
    let nodes: FxHashSet<NodeId> = nodes.iter().copied().collect();
    let mut evicted = Vec::new();
    for (pod, known) in world.pods.active_by_group() {
        let template = &known.instance.template;
        if known.node.is_some_and(|node| nodes.contains(&node))
            && !template.is_daemon_or_static()
            && template.pod.metadata.deletion_timestamp.is_none()
        {
            evicted.push(pod);
        }
    }
    evicted
}

/// Gives replacements new names, because the old pods may still be in the API. The pods must all
/// have one template.
fn rename(pods: &mut [NewPod], group: GroupId, world: &mut World) -> Result<()> {
    let Some(old) = pods.first().map(|pod| pod.instance.template.clone()) else {
        return Ok(());
    };
    if matches!(old.naming, Naming::Numbered(_)) && old.pod.spec.node_name.is_empty() {
        for pod in pods {
            pod.instance.ordinal = world.pods.take_ordinal(group);
        }
        return Ok(());
    }
    // These pods have names or a node of their own, so they need a new template.
    let identities = pods
        .iter()
        .map(|pod| pending_identity(format!("{}-moved", pod.instance.name())));
    let naming = Naming::Explicit(identities.collect());
    let template = PodTemplate::renamed(new_pod_template(&old, KeptClaims::Persistent)?, naming);
    for (ordinal, pod) in (0..).zip(pods) {
        pod.instance = PodInstance {
            template: template.clone(),
            ordinal,
            requests: pod.instance.requests.take(),
        };
    }
    Ok(())
}
