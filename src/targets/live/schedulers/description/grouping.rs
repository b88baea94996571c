//! Makes the objects by which a real scheduler knows which pods belong together.

use serde_json::{Value, json};

use super::placeholders;
use super::spec::GangsSpec;
use crate::input::{Faults, Place};
use crate::k8s::GangApi;

const PLACEHOLDERS: [&str; 4] = ["name", "size", "requests", "priorityClassName"];

/// The templates of a scheduler's pod groups.
#[derive(Clone, Debug)]
pub(crate) struct Grouping {
    object: Value,
    /// The merge patch that makes a pod a member.
    pod: Value,
    /// Whether a pod that is in no gang needs a group of its own.
    pub is_for_every_pod: bool,
}

/// What a template may say of one group.
pub(crate) struct PodGroup<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub size: u32,
    /// What all members request together.
    pub requests: Value,
    /// This is null if the members name no class.
    pub priority_class_name: Value,
}

impl Grouping {
    pub(super) fn checked(spec: GangsSpec, place: &Place, faults: &mut Faults) -> Self {
        let GangsSpec {
            object,
            pod,
            every_pod,
        } = spec;
        let object_place = place.key("object");
        let pod_place = place.key("pod");
        placeholders::check(&object, &PLACEHOLDERS, &object_place, faults);
        placeholders::check(&pod, &["name", "size"], &pod_place, faults);
        faults.require(
            object["apiVersion"].is_string() && object["kind"].is_string(),
            &object_place,
            "give the object an `apiVersion` and a `kind`",
        );
        faults.require(
            placeholders::is_used("size", &object) || placeholders::is_used("size", &pod),
            &object_place,
            "nothing says how many pods the gang has; write ${size} where the scheduler reads that",
        );
        faults.require(
            pod.is_object() && placeholders::is_used("name", &pod),
            &pod_place,
            "give the label, annotation or field by which a pod names its group, with ${name} as \
             its value",
        );
        Self {
            object,
            pod,
            is_for_every_pod: every_pod,
        }
    }

    /// Returns the templates of kube-scheduler's own API.
    pub fn of_api(api: GangApi) -> Self {
        let policy = json!({"gang": {"minCount": "${size}"}});
        let (spec, pod_spec) = match api {
            GangApi::Workload => {
                let group = api.name_within_object();
                (
                    json!({"podGroups": [{"name": group, "policy": policy}]}),
                    json!({"workloadRef": {"name": "${name}", "podGroup": group}}),
                )
            }
            GangApi::PodGroup => (
                json!({"schedulingPolicy": policy}),
                json!({"schedulingGroup": {"podGroupName": "${name}"}}),
            ),
        };
        let kind = api.kind();
        Self {
            object: json!({"apiVersion": kind.api_version, "kind": kind.name, "spec": spec}),
            pod: json!({"spec": pod_spec}),
            is_for_every_pod: false,
        }
    }

    pub fn object(&self, group: PodGroup<'_>) -> Value {
        let values = [
            ("name", group.name.into()),
            ("size", group.size.into()),
            ("requests", group.requests),
            ("priorityClassName", group.priority_class_name),
        ];
        let mut object = placeholders::fill(&self.object, &values);
        let metadata = json!({"name": group.name, "namespace": group.namespace});
        json_patch::merge(&mut object, &json!({"metadata": metadata}));
        object
    }

    /// Whether a group's object names a PriorityClass.
    pub fn has_priority(&self) -> bool {
        placeholders::is_used("priorityClassName", &self.object)
    }

    /// Returns the merge patch that makes a pod a member of the group of this name and size.
    pub fn membership(&self, name: &str, size: u32) -> Value {
        placeholders::fill(&self.pod, &[("name", name.into()), ("size", size.into())])
    }

    /// Returns whether a pod's manifest already names a group, which the scenario then has to make.
    pub fn is_grouped(&self, pod: &Value) -> bool {
        has_name_field(&self.pod, pod)
    }
}

/// Returns whether `value` has a field where `template` has the group's name.
fn has_name_field(template: &Value, value: &Value) -> bool {
    match template {
        Value::Object(fields) => {
            let mut fields = fields.iter();
            fields.any(|(key, field)| has_name_field(field, &value[key]))
        }
        leaf => !value.is_null() && placeholders::is_used("name", leaf),
    }
}
