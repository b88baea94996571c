//! A run's record of what exists in the cluster. Each method that creates, changes or deletes an
//! object updates the record and sends the matching order (request) to the target, which is the
//! simulator or a real cluster. New objects pass through admission here, so that every target is
//! given the same ones.
//!
//! The world decides nothing by itself. That is the job of the controllers.

mod group;
mod nodes;
mod pods;
mod tally;

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde_json::Value;

pub(super) use nodes::NodeIds;
pub(super) use pods::KnownPod;
pub(super) use tally::Tally;

use self::nodes::NodeStore;
use self::pods::PodStore;
use super::action::Action;
use super::outbox::Outbox;
use crate::base::{
    Event, GroupId, Moment, NodeId, PodId, PodPhase, Result, Seed, Warnings, WindowId,
};
use crate::k8s::names::DEFAULT_NAMESPACE;
use crate::k8s::{Admission, Body, NodeInstance, Object, ObjectChange, PodInstance, TemplateId};
use crate::scenario::plan::{NewPod, NodeSource, PodSource, Workload};

/// When and by what a pod or a node is created.
#[derive(Clone, Copy)]
pub(super) struct Creation {
    /// The object's position within the op (plan instruction) that creates it.
    pub index: u64,
    /// When the scenario wanted the object. The order may go out later.
    pub intended: Moment,
    pub by_endless_churn: bool,
}

impl Creation {
    pub fn new(index: u64, intended: Moment) -> Self {
        Self {
            index,
            intended,
            by_endless_churn: false,
        }
    }
}

/// Whether a deleted pod gets its grace period.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Deletion {
    Graceful,
    Immediate,
}

pub(super) struct World {
    pub pods: PodStore,
    pub nodes: NodeStore,
    /// The run's seed. Each group has a seed of its own, derived from this one.
    pub seed: Seed,
    pub admission: Admission,
    pub warnings: Warnings,
    namespaces: FxHashSet<String>,
    /// The template of the latest pod. Its namespace is known to exist, so further pods of that
    /// template skip the namespace look-up.
    latest_template: Option<TemplateId>,
    last_event: Moment,
    last_planned_removal: Moment,
}

impl World {
    pub fn new(workload: &Workload, seed: Seed) -> Self {
        Self {
            pods: PodStore::new(&workload.pod_groups, seed),
            nodes: NodeStore::new(workload, seed),
            seed,
            admission: Admission::default(),
            warnings: workload.warnings.clone(),
            namespaces: FxHashSet::default(),
            latest_template: None,
            last_event: Moment::START,
            last_planned_removal: Moment::START,
        }
    }

    pub fn observe(&mut self, now: Moment, event: &Event) {
        self.record_activity(now);
        self.pods.observe(now, event);
    }

    /// Makes `now` the time of the last event.
    pub fn record_activity(&mut self, now: Moment) {
        self.last_event = now;
    }

    pub fn last_event(&self) -> Moment {
        self.last_event
    }

    /// Records that a pod will leave its node at `due`. Until then, waits do not give up on
    /// unschedulable pods.
    pub fn record_planned_removal(&mut self, due: Moment) {
        self.last_planned_removal = self.last_planned_removal.max(due);
    }

    /// Returns the time of the last pod removal that has been planned so far.
    pub fn last_planned_removal(&self) -> Moment {
        self.last_planned_removal
    }

    /// Creates or replaces an object that is neither a pod nor a node. A missing namespace is
    /// created first.
    pub fn put_object(&mut self, object: Arc<Object>, outbox: &mut Outbox<'_>) {
        if matches!(object.body, Body::Namespace) {
            self.namespaces.insert(object.key.name.clone());
        } else if !object.key.namespace.is_empty() {
            self.ensure_namespace(&object.key.namespace, outbox);
        }
        let object = self.admission.admit_object(object);
        self.admission.observe(&object, ObjectChange::Put);
        outbox.send(Action::PutObject(object));
    }

    pub fn delete_object(&mut self, object: Arc<Object>, outbox: &mut Outbox<'_>) {
        if matches!(object.body, Body::Namespace) {
            self.namespaces.remove(&object.key.name);
            self.latest_template = None;
        }
        self.admission.observe(&object, ObjectChange::Removed);
        outbox.send(Action::DeleteObject(object));
    }

    fn ensure_namespace(&mut self, name: &str, outbox: &mut Outbox<'_>) {
        if !self.namespaces.contains(name) && name != DEFAULT_NAMESPACE {
            self.put_object(Object::namespace(name), outbox);
        }
    }

    /// Creates the next node of a source.
    pub fn create_node(
        &mut self,
        source: &NodeSource,
        index: u64,
        outbox: &mut Outbox<'_>,
    ) -> Result<NodeId> {
        let new = (source.make)(self.nodes.next_draw(source.group, index))?;
        let instance = Arc::new(new.instance);
        let node = self.nodes.insert(instance.clone(), source.group)?;
        outbox.send(Action::CreateNode { node, instance });
        if let Some(object) = new.csi_node {
            self.put_object(object, outbox);
        }
        Ok(node)
    }

    /// Changes a node. `instance` is the node with the patch applied.
    pub fn patch_node(
        &mut self,
        node: NodeId,
        instance: Arc<NodeInstance>,
        patch: Arc<Value>,
        outbox: &mut Outbox<'_>,
    ) {
        self.nodes.replace(node, instance.clone());
        outbox.send(Action::PatchNode {
            node,
            instance,
            patch,
        });
    }

    /// Deletes nodes but not their pods, and returns those that existed. Controllers call
    /// `Context::delete_nodes`, which also tells the garbage collector.
    pub fn delete_nodes(&mut self, nodes: &[NodeId], outbox: &mut Outbox<'_>) -> NodeIds {
        let deleted = self.nodes.remove(nodes);
        for &node in &deleted {
            outbox.send(Action::DeleteNode { node });
        }
        deleted
    }

    /// Creates the next pod of a source.
    pub fn create_pod(
        &mut self,
        source: &PodSource,
        creation: Creation,
        outbox: &mut Outbox<'_>,
    ) -> Result<PodId> {
        let new = (source.make)(self.pods.next_draw(source.group, creation.index))?;
        self.add_pod(new, source.group, source.window, creation, outbox)
    }

    /// Creates the pod that `new` describes, after its namespace and its volume objects.
    pub fn add_pod(
        &mut self,
        new: NewPod,
        group: GroupId,
        window: Option<WindowId>,
        creation: Creation,
        outbox: &mut Outbox<'_>,
    ) -> Result<PodId> {
        let NewPod {
            mut instance,
            lifetime,
            volume_objects,
        } = new;
        instance.template = self.admission.admit_pod(&instance.template)?;
        let placed_on = self.node_named_by(&instance)?;
        self.pods.reserve_name(&instance)?;
        if self.latest_template != Some(instance.template.id) {
            self.latest_template = Some(instance.template.id);
            self.ensure_namespace(instance.namespace(), outbox);
        }
        for object in volume_objects {
            self.put_object(object, outbox);
        }
        let mut known = KnownPod::new(instance.clone(), group, lifetime);
        known.is_churned = creation.by_endless_churn;
        let intended = creation.intended;
        let pod = self.pods.insert(known, intended)?;
        outbox.send(Action::CreatePod {
            pod,
            instance,
            group,
            window,
            intended,
            placed_on,
        });
        Ok(pod)
    }

    /// Returns the node in a pod's `nodeName`, if it has one. Fails if there is no such node.
    #[inline]
    fn node_named_by(&self, pod: &PodInstance) -> Result<Option<NodeId>> {
        let name = pod.node_name();
        if name.is_empty() {
            return Ok(None);
        }
        let Some(node) = self.nodes.named(name) else {
            let place = pod.template.place.key("spec").key("nodeName");
            return Err(place.error(format!(
                "no node `{name}` exists; create it in an earlier step"
            )));
        };
        Ok(Some(node))
    }

    /// Changes a pod. `instance` is the pod as the API server would store it after the patch.
    pub fn patch_pod(
        &mut self,
        pod: PodId,
        instance: PodInstance,
        patch: Arc<Value>,
        outbox: &mut Outbox<'_>,
    ) {
        self.pods.replace(pod, instance.clone());
        outbox.send(Action::PatchPod {
            pod,
            instance,
            patch,
        });
    }

    /// Deletes a pod unless it is gone. It counts as terminating until the target reports
    /// [`Event::Deleted`].
    pub fn delete_pod(&mut self, pod: PodId, deletion: Deletion, outbox: &mut Outbox<'_>) {
        if self.pods.get(pod).is_none() {
            return;
        }
        self.pods
            .set_phase(pod, PodPhase::Terminating, self.last_event);
        let at_once = deletion == Deletion::Immediate;
        outbox.send(Action::DeletePod { pod, at_once });
    }
}
