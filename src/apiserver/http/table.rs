//! Builds the tables that `kubectl get` prints. No kubelet runs containers here, so the columns are
//! about scheduling.

use hyper::header::ACCEPT;
use serde_json::{Value, json};

use super::request::ResourceRequest;
use crate::apiserver::json::{items, now, parse_time, text};
use crate::apiserver::resource::Resource;
use crate::apiserver::store::Revision;

/// A column's heading, and the function that gives its cell for an object.
type Column = (&'static str, fn(&Value) -> String);

const NAME: Column = ("Name", |object| cell_text(&object["metadata"]["name"]));
const AGE: Column = ("Age", age);
const PHASE: Column = ("Status", |object| cell_text(&object["status"]["phase"]));

const POD: &[Column] = &[
    NAME,
    ("Status", pod_status),
    ("Node", |pod| cell_text(&pod["spec"]["nodeName"])),
    ("Nominated Node", |pod| {
        cell_text(&pod["status"]["nominatedNodeName"])
    }),
    ("Priority", |pod| cell_text(&pod["spec"]["priority"])),
    AGE,
];
const NODE: &[Column] = &[
    NAME,
    ("Status", node_status),
    ("CPU", |node| {
        cell_text(&node["status"]["allocatable"]["cpu"])
    }),
    ("Memory", |node| {
        cell_text(&node["status"]["allocatable"]["memory"])
    }),
    ("Pods", |node| {
        cell_text(&node["status"]["allocatable"]["pods"])
    }),
    ("Taints", |node| {
        items(&node["spec"]["taints"]).len().to_string()
    }),
    AGE,
];
const EVENT: &[Column] = &[
    AGE,
    ("Type", |event| cell_text(&event["type"])),
    ("Reason", |event| cell_text(&event["reason"])),
    ("Object", |event| {
        cell_text(&event["involvedObject"]["name"])
    }),
    ("Message", |event| cell_text(&event["message"])),
];

pub(super) struct Table {
    columns: &'static [Column],
    /// Whether each row carries its whole object, and not only the metadata.
    includes_objects: bool,
}

impl Table {
    /// Returns the table for this resource, if the client asked for a table in place of objects.
    pub fn requested_by(request: &ResourceRequest<'_>, resource: &Resource) -> Option<Self> {
        let columns: &[Column] = match resource.built_in_kind() {
            "Pod" => POD,
            "Node" => NODE,
            "Event" if resource.group().is_empty() => EVENT,
            "Namespace" | "PersistentVolume" | "PersistentVolumeClaim" => &[NAME, PHASE, AGE],
            _ => &[NAME, AGE],
        };
        let includes_objects = request.parameter("includeObject") == "Object";
        request.header(ACCEPT).contains("as=Table").then_some(Self {
            columns,
            includes_objects,
        })
    }

    pub fn of_one(&self, object: &Revision) -> Value {
        let metadata = json!({"resourceVersion": object.version.to_string()});
        self.of(&metadata, [object])
    }

    /// Builds a `meta.k8s.io/v1` Table with a row for each object.
    pub fn of<'a>(
        &self,
        metadata: &Value,
        objects: impl IntoIterator<Item = &'a Revision>,
    ) -> Value {
        let definitions = self.columns.iter().map(|(heading, _)| {
            let format = if *heading == NAME.0 { "name" } else { "" };
            json!({
                "name": heading,
                "type": "string",
                "format": format,
                "description": "",
                "priority": 0,
            })
        });
        let rows = objects.into_iter().map(|object| self.row(object.value()));
        json!({
            "kind": "Table",
            "apiVersion": "meta.k8s.io/v1",
            "metadata": metadata,
            "columnDefinitions": definitions.collect::<Value>(),
            "rows": rows.collect::<Value>(),
        })
    }

    fn row(&self, mut object: Value) -> Value {
        let cells: Value = self.columns.iter().map(|(_, cell)| cell(&object)).collect();
        if !self.includes_objects {
            object = json!({
                "kind": "PartialObjectMetadata",
                "apiVersion": "meta.k8s.io/v1",
                "metadata": object["metadata"],
            });
        }
        json!({"cells": cells, "object": object})
    }
}

fn cell_text(value: &Value) -> String {
    match value {
        Value::Null => "<none>".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn age(object: &Value) -> String {
    const MINUTE: i64 = 60;
    const HOUR: i64 = 60 * MINUTE;
    let created = parse_time(&object["metadata"]["creationTimestamp"]);
    let seconds = created.map_or(0, |created| now() - created);
    if seconds < 2 * MINUTE {
        format!("{}s", seconds.max(0))
    } else if seconds < 3 * HOUR {
        format!("{}m", seconds / MINUTE)
    } else {
        format!("{}h", seconds / HOUR)
    }
}

/// Returns the object's condition of this type, or null.
fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

fn pod_status(pod: &Value) -> String {
    let phase = text(&pod["status"]["phase"]);
    let unscheduled_reason = text(&condition(pod, "PodScheduled")["reason"]);
    let status = if !pod["metadata"]["deletionTimestamp"].is_null() {
        "Terminating"
    } else if phase == "Pending" && !text(&pod["spec"]["nodeName"]).is_empty() {
        "Scheduled"
    } else if phase == "Pending" && !unscheduled_reason.is_empty() {
        unscheduled_reason
    } else {
        phase
    };
    status.to_owned()
}

fn node_status(node: &Value) -> String {
    let readiness = match text(&condition(node, "Ready")["status"]) {
        "True" => "Ready",
        "" => "Unknown",
        _ => "NotReady",
    };
    if node["spec"]["unschedulable"] == true {
        format!("{readiness},SchedulingDisabled")
    } else {
        readiness.to_owned()
    }
}
