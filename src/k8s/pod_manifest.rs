//! A pod's manifest as JSON. Pods that differ only in some labels, such as the rows of a trace,
//! share the rest.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

/// Labels whose values one pod has in place of its template's.
pub(crate) type OwnLabels = Arc<[(Arc<str>, String)]>;

#[derive(Clone, Debug)]
pub(crate) struct PodManifest {
    shared: Arc<Json>,
    own_labels: Option<OwnLabels>,
}

#[derive(Debug)]
enum Json {
    Tree(Value),
    /// The text, which is a tenth of the tree's size, and the tree once something has read it.
    Text(String, OnceLock<Value>),
}

impl Json {
    fn tree(&self) -> &Value {
        match self {
            Self::Tree(tree) => tree,
            Self::Text(text, tree) => tree.get_or_init(|| {
                serde_json::from_str(text).expect("the text was written from a tree")
            }),
        }
    }
}

impl PodManifest {
    pub(super) fn new(value: Value) -> Self {
        Self {
            shared: Arc::new(Json::Tree(value)),
            own_labels: None,
        }
    }

    /// Returns the manifest in a form that takes little memory until it is read.
    pub(super) fn packed(&self) -> Self {
        let text = self.shared.tree().to_string();
        // serde_json gives keys of this form a meaning of its own, and could not read them back.
        if text.contains("$serde_json::") {
            return self.clone();
        }
        Self {
            shared: Arc::new(Json::Text(text, OnceLock::new())),
            own_labels: self.own_labels.clone(),
        }
    }

    pub(super) fn with_labels(&self, labels: &OwnLabels) -> Self {
        let shared = match self.own_labels {
            Some(_) => Arc::new(Json::Tree(self.to_value())),
            None => self.shared.clone(),
        };
        Self {
            shared,
            own_labels: Some(labels.clone()),
        }
    }

    pub(super) fn own_labels(&self) -> Option<&OwnLabels> {
        self.own_labels.as_ref()
    }

    pub fn spec(&self) -> &Value {
        &self.shared.tree()["spec"]
    }

    pub fn as_value(&self) -> Cow<'_, Value> {
        match self.own_labels {
            Some(_) => Cow::Owned(self.to_value()),
            None => Cow::Borrowed(self.shared.tree()),
        }
    }

    /// Returns a copy of the whole manifest.
    pub fn to_value(&self) -> Value {
        let mut value = self.shared.tree().clone();
        for (key, label) in self.own_labels.iter().flat_map(|labels| labels.iter()) {
            value["metadata"]["labels"][&**key] = label.as_str().into();
        }
        value
    }
}

impl PartialEq for PodManifest {
    fn eq(&self, other: &Self) -> bool {
        self.as_value() == other.as_value()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_packed_manifest_reads_back_whatever_its_keys() {
        for key in ["a", "$serde_json::private::RawValue"] {
            let value = json!({"metadata": {"annotations": {key: "x"}}, "spec": {"n": 0.1}});
            assert_eq!(PodManifest::new(value.clone()).packed().to_value(), value);
        }
    }
}
