//! A pod's manifest as JSON. Pods that differ only in some labels, such as the rows of a trace,
//! share the rest.

use std::sync::Arc;

use serde_json::Value;

/// Labels whose values one pod has in place of its template's.
pub(crate) type OwnLabels = Arc<[(Arc<str>, String)]>;

#[derive(Clone, Debug)]
pub(crate) struct PodManifest {
    shared: Arc<Value>,
    own_labels: Option<OwnLabels>,
}

impl PodManifest {
    pub(super) fn new(value: Value) -> Self {
        Self {
            shared: Arc::new(value),
            own_labels: None,
        }
    }

    pub(super) fn with_labels(&self, labels: &OwnLabels) -> Self {
        let shared = match self.own_labels {
            Some(_) => Arc::new(self.to_value()),
            None => self.shared.clone(),
        };
        Self {
            shared,
            own_labels: Some(labels.clone()),
        }
    }

    pub fn spec(&self) -> &Value {
        &self.shared["spec"]
    }

    /// Returns a copy of the whole manifest.
    pub fn to_value(&self) -> Value {
        let mut value = Value::clone(&self.shared);
        for (key, label) in self.own_labels.iter().flat_map(|labels| labels.iter()) {
            value["metadata"]["labels"][&**key] = label.as_str().into();
        }
        value
    }
}

impl PartialEq for PodManifest {
    fn eq(&self, other: &Self) -> bool {
        if self.own_labels.is_none() && other.own_labels.is_none() {
            self.shared == other.shared
        } else {
            self.to_value() == other.to_value()
        }
    }
}
