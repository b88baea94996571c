//! Selects the objects of a list or a watch by namespace, label selector and field selector.

use serde_json::Value;

use super::revision::Revision;
use crate::apiserver::refusal::{ApiResult, Refusal};
use crate::apiserver::resource::Resource;
use crate::k8s::LabelSelector;

#[derive(Debug, Default)]
pub(crate) struct Filter {
    /// The namespace to look in. It is empty to look in all of them.
    pub namespace: String,
    labels: LabelSelector,
    fields: Vec<FieldRequirement>,
}

/// One term of a field selector, such as `status.phase!=Failed`.
#[derive(Debug)]
struct FieldRequirement {
    path: String,
    operator: Operator,
    value: String,
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Equals,
    NotEquals,
}

/// The spellings of the operators, in the order in which they are tried. `=` comes last, because
/// the other two spellings contain it.
const OPERATORS: [(&str, Operator); 3] = [
    ("!=", Operator::NotEquals),
    ("==", Operator::Equals),
    ("=", Operator::Equals),
];

impl Filter {
    /// Parses the `labelSelector` and `fieldSelector` parameters of a request.
    pub fn parse(
        resource: &Resource,
        namespace: &str,
        labels: &str,
        fields: &str,
    ) -> ApiResult<Self> {
        let label_selector = labels.parse().map_err(|why| {
            Refusal::bad_request(format!(
                "unable to parse the label selector {labels:?}: {why}"
            ))
        })?;
        let requirements = fields
            .split(',')
            .filter(|term| !term.is_empty())
            .map(|term| FieldRequirement::parse(resource, term))
            .collect::<ApiResult<_>>()?;
        Ok(Self {
            namespace: namespace.to_owned(),
            labels: label_selector,
            fields: requirements,
        })
    }

    /// Narrows the filter to the objects with this name.
    pub fn require_name(&mut self, name: &str) {
        self.fields.push(FieldRequirement {
            path: "metadata.name".to_owned(),
            operator: Operator::Equals,
            value: name.to_owned(),
        });
    }

    pub fn matches(&self, object: &Revision) -> bool {
        (self.namespace.is_empty() || self.namespace == object.key.namespace)
            && self.labels.matches(&object.labels)
            && self.fields.iter().all(|field| field.matches(object))
    }
}

/// Whether a field selector on this resource may name the field at `path`.
fn is_selectable(resource: &Resource, path: &str) -> bool {
    let kind = resource.built_in_kind();
    let is_event_subject =
        kind == "Event" && (path.starts_with("involvedObject.") || path.starts_with("regarding."));
    matches!(path, "metadata.name" | "metadata.namespace")
        || selectable_fields(kind).contains(&path)
        || (is_event_subject && !path.contains(char::is_whitespace))
}

/// The fields that a kind adds to the name and namespace, by which every kind can be selected.
fn selectable_fields(kind: &str) -> &'static [&'static str] {
    match kind {
        "Pod" => &[
            "spec.nodeName",
            "spec.restartPolicy",
            "spec.schedulerName",
            "spec.serviceAccountName",
            "spec.hostNetwork",
            "status.phase",
            "status.podIP",
            "status.nominatedNodeName",
        ],
        "Node" => &["spec.unschedulable"],
        "Namespace" => &["status.phase"],
        "Service" => &["spec.clusterIP", "spec.type"],
        "Secret" => &["type"],
        "ResourceSlice" => &["spec.nodeName", "spec.driver"],
        "Event" => &[
            "reason",
            "type",
            "reportingComponent",
            "reportingController",
        ],
        _ => &[],
    }
}

impl FieldRequirement {
    fn parse(resource: &Resource, term: &str) -> ApiResult<Self> {
        for (spelling, operator) in OPERATORS {
            let Some((path, value)) = term.split_once(spelling) else {
                continue;
            };
            if !is_selectable(resource, path) {
                let message = format!("field label not supported: {path}");
                return Err(Refusal::bad_request(message).unserved());
            }
            return Ok(Self {
                path: path.to_owned(),
                operator,
                value: value.to_owned(),
            });
        }
        let message = format!("the field selector {term:?} needs `=` or `!=`");
        Err(Refusal::bad_request(message))
    }

    fn matches(&self, object: &Revision) -> bool {
        match self.operator {
            Operator::Equals => self.field_equals_value(object),
            Operator::NotEquals => !self.field_equals_value(object),
        }
    }

    /// Whether the object's field equals `self.value`. The common fields are cached beside the
    /// object's JSON, so it is parsed only for the others.
    fn field_equals_value(&self, object: &Revision) -> bool {
        match (self.path.as_str(), &object.pod) {
            ("metadata.name", _) => object.key.name == self.value,
            ("metadata.namespace", _) => object.key.namespace == self.value,
            ("status.phase", Some(pod)) => pod.phase == self.value,
            ("spec.nodeName", Some(pod)) => pod.node == self.value,
            _ => self.parsed_field_equals_value(&object.value()),
        }
    }

    /// Looks the field up in the parsed object and compares it. A missing field counts as `false`
    /// if it is a boolean, and otherwise as the empty string.
    fn parsed_field_equals_value(&self, object: &Value) -> bool {
        let mut field = object;
        for name in self.path.split('.') {
            field = &field[name];
        }
        if let Value::String(text) = field {
            *text == self.value
        } else if matches!(
            self.path.as_str(),
            "spec.unschedulable" | "spec.hostNetwork"
        ) {
            self.value.parse() == Ok(*field == true)
        } else {
            self.value.is_empty()
        }
    }
}
