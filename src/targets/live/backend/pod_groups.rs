//! Writes the objects by which the scheduler under test knows which pods belong together, and those
//! that it needs before it starts.

use serde_json::{Value, json};

use super::Backend;
use super::event::{BackendEvent, WriteContext};
use super::write::{Write, metadata_field};
use crate::base::{PodId, Result};
use crate::k8s::api::{RequestRules, pod_requests};
use crate::k8s::{GROUP_NAME_PREFIX, Gang, PodInstance, Quantity};
use crate::targets::live::schedulers::description::{Grouping, PodGroup};

/// Returns what so many pods like `member` request together.
fn requests_of(member: &PodInstance, count: u32) -> Value {
    let rules = RequestRules {
        pod_level: true,
        ..RequestRules::default()
    };
    let overrides = member.overrides();
    let requests = pod_requests(&member.template.pod, &overrides, rules);
    let mut totals = json!({});
    for (resource, amount) in requests.iter() {
        totals[resource] = json!(Quantity::from_millis(amount.millis() * u128::from(count)));
    }
    totals
}

impl Backend {
    /// Creates objects in their order, and returns once all of them exist.
    pub async fn install(&mut self, objects: impl Iterator<Item = &Value>) -> Result<()> {
        for object in objects {
            self.ensure_namespace(metadata_field(object, "namespace"));
            self.send(Write::Require(object.clone()), WriteContext::default());
            while !self.is_idle() {
                if let BackendEvent::WriteFinished(_, outcome) = self.next_event().await {
                    outcome?;
                }
            }
        }
        Ok(())
    }

    pub fn create_gang(&mut self, gang: &Gang, context: WriteContext) {
        self.gang_sizes.insert(gang.id, gang.size);
        let object = self.prepare_group(&gang.id.name(), &gang.member, gang.size);
        self.send_or_finish(object.map(|object| object.map(Write::Require)), context);
    }

    pub fn delete_gang(&mut self, gang: &Gang, context: WriteContext) {
        self.gang_sizes.remove(&gang.id);
        let object = self.prepare_group(&gang.id.name(), &gang.member, gang.size);
        self.send_or_finish(object.map(|object| object.map(Write::Remove)), context);
    }

    /// Whether the pod is in a job's gang, or its own manifest names a group.
    pub fn is_in_group(&self, pod: &PodInstance) -> bool {
        let Some(grouping) = &self.grouping else {
            return false;
        };
        pod.gang.is_some() || grouping.is_grouped(&pod.template.manifest.as_value())
    }

    /// Returns the merge patch that puts a new pod into its group, if it is to have one. A group
    /// that is the pod's alone is created here.
    pub(super) fn join_group(
        &mut self,
        pod: PodId,
        instance: &PodInstance,
    ) -> Result<Option<Value>> {
        let Some(grouping) = &self.grouping else {
            return Ok(None);
        };
        if let Some(gang) = instance.gang {
            let size = self.gang_sizes.get(&gang).copied().unwrap_or(1);
            return Ok(Some(grouping.membership(&gang.name(), size)));
        }
        if !grouping.is_for_every_pod || self.is_in_group(instance) {
            return Ok(None);
        }
        let name = format!("{GROUP_NAME_PREFIX}of-pod-{}", pod.serial);
        let membership = grouping.membership(&name, 1);
        if let Some(object) = self.prepare_group(&name, instance, 1)? {
            let identity = json!({
                "apiVersion": object["apiVersion"],
                "kind": object["kind"],
                "metadata": object["metadata"],
            });
            self.own_groups.insert(pod, identity);
            self.send(Write::Require(object), WriteContext::default());
        }
        Ok(Some(membership))
    }

    /// Deletes the group that a pod, which is gone now, had to itself.
    pub fn delete_group_of(&mut self, pod: PodId) {
        if let Some(object) = self.own_groups.remove(&pod) {
            self.send(Write::Remove(object), WriteContext::default());
        }
    }

    /// Returns a group's manifest, after sending the namespace and the PriorityClass that it names.
    fn prepare_group(
        &mut self,
        name: &str,
        member: &PodInstance,
        size: u32,
    ) -> Result<Option<Value>> {
        let any_id = PodId { serial: 0, slot: 0 };
        let manifest = self.manifests.pod(any_id, member)?;
        self.ensure_namespace(member.namespace());
        let priority_class_name = self.priority_class_of_group(&manifest["spec"]);
        self.ensure_priority_class(&manifest);
        let Some(grouping) = &self.grouping else {
            return Ok(None);
        };
        let mut object = grouping.object(PodGroup {
            name,
            namespace: member.namespace(),
            size,
            requests: requests_of(member, size),
            priority_class_name,
        });
        if let Some(isolation) = &self.manifests.isolation {
            isolation.adopt(&mut object);
        }
        Ok(Some(object))
    }

    /// Returns the name of the PriorityClass for a group of pods with this spec, or null. A group
    /// has its priority only through a class, so one is made for pods that have a bare number.
    fn priority_class_of_group(&mut self, pod_spec: &Value) -> Value {
        let priority = pod_spec["priority"].as_i64().unwrap_or(0);
        let is_read = self.grouping.as_ref().is_some_and(Grouping::has_priority);
        if priority == 0 || !is_read || pod_spec["priorityClassName"].is_string() {
            return pod_spec["priorityClassName"].clone();
        }
        let name = format!("{GROUP_NAME_PREFIX}priority{priority}");
        if self.priority_classes.insert(name.clone()) {
            let class = json!({
                "apiVersion": "scheduling.k8s.io/v1",
                "kind": "PriorityClass",
                "metadata": {"name": name},
                "value": priority,
            });
            self.send(Write::Require(class), WriteContext::default());
        }
        name.into()
    }
}
