//! The labels of the namespaces, by which affinity terms select them.

use rustc_hash::FxHashMap;

use crate::k8s::names::NAMESPACE_NAME;
use crate::k8s::{LabelSelector, Labels, Object, ObjectChange};

/// The labels of each namespace, by its name.
#[derive(Default)]
pub(crate) struct Namespaces(FxHashMap<String, Labels>);

impl Namespaces {
    /// Returns whether the namespace's labels have changed.
    pub(super) fn observe(&mut self, namespace: &Object, change: ObjectChange) -> bool {
        let name = &namespace.key.name;
        let mut labels = match change {
            ObjectChange::Put => namespace.metadata.labels.clone(),
            ObjectChange::Removed => Labels::new(),
        };
        labels.insert(NAMESPACE_NAME.to_owned(), name.clone());
        let has_changed = match self.0.get(name) {
            Some(old) => *old != labels,
            None => labels.len() > 1,
        };
        self.0.insert(name.clone(), labels);
        has_changed
    }

    /// Whether a namespace matches the selector. A namespace that was never created has only the
    /// label with its name.
    pub(super) fn matches(&self, selector: &LabelSelector, namespace: &str) -> bool {
        if selector.is_empty() {
            return true;
        }
        if let Some(labels) = self.0.get(namespace) {
            return selector.matches(labels);
        }
        let name_only = Labels::from([(NAMESPACE_NAME.to_owned(), namespace.to_owned())]);
        selector.matches(&name_only)
    }
}
