//! Label and node selectors, and what they match.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::labels::{Labels, has_labels};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

/// One condition of a selector, on the value of one key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Requirement {
    pub key: String,
    pub operator: Operator,
    #[serde(default)]
    pub values: Vec<String>,
}

impl Requirement {
    pub fn equals(key: &str, value: &str) -> Self {
        Self {
            key: key.to_owned(),
            operator: Operator::In,
            values: vec![value.to_owned()],
        }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key).map(String::as_str))
    }

    /// Whether the key's `value` meets the condition. `None` means that the key is absent.
    fn accepts(&self, value: Option<&str>) -> bool {
        let is_listed =
            || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let ordering = || Some(value?.parse::<i64>().ok()?.cmp(&self.bound()?));
        match self.operator {
            Operator::In => is_listed(),
            Operator::NotIn => !is_listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => ordering() == Some(Ordering::Greater),
            Operator::Lt => ordering() == Some(Ordering::Less),
        }
    }

    /// The number that `Gt` and `Lt` compare with.
    pub fn bound(&self) -> Option<i64> {
        self.values.first()?.parse().ok()
    }
}

/// A label selector. An empty one matches everything. Kubernetes' null selector, which matches
/// nothing, is the `None` of an `Option<LabelSelector>`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LabelSelector {
    pub match_labels: Labels,
    pub match_expressions: Vec<Requirement>,
}

impl LabelSelector {
    pub fn of(labels: Labels) -> Self {
        Self {
            match_labels: labels,
            match_expressions: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        let is_met = |requirement: &Requirement| requirement.matches(labels);
        has_labels(labels, &self.match_labels) && self.match_expressions.iter().all(is_met)
    }

    /// Returns each key for which a matching object must have one of some listed values, with those
    /// values. Such a pair is called an *anchor*, and an index can store the selector under any one
    /// of them.
    pub fn anchors(&self) -> impl Iterator<Item = (&str, &[String])> {
        let of_labels = self
            .match_labels
            .iter()
            .map(|(key, value)| (key.as_str(), std::slice::from_ref(value)));
        let of_expressions = self
            .match_expressions
            .iter()
            .filter(|requirement| requirement.operator == Operator::In)
            .map(|requirement| (requirement.key.as_str(), requirement.values.as_slice()));
        of_labels.chain(of_expressions)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeSelectorTerm {
    pub match_expressions: Vec<Requirement>,
    /// Only `metadata.name` can be matched.
    pub match_fields: Vec<Requirement>,
}

impl NodeSelectorTerm {
    /// Whether a node meets all requirements. An empty term matches no node. Without a `name`, as
    /// for a volume's affinity, `match_fields` is not checked.
    pub fn matches(&self, name: Option<&str>, labels: &Labels) -> bool {
        if self.match_expressions.is_empty() && self.match_fields.is_empty() {
            return false;
        }
        let accepts_labels = |requirement: &Requirement| requirement.matches(labels);
        let accepts_name = |requirement: &Requirement| requirement.accepts(name);
        self.match_expressions.iter().all(accepts_labels)
            && (name.is_none() || self.match_fields.iter().all(accepts_name))
    }
}

/// Selects the nodes that match any one of its terms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeSelector {
    pub node_selector_terms: Vec<NodeSelectorTerm>,
}

impl NodeSelector {
    pub fn matches(&self, name: Option<&str>, labels: &Labels) -> bool {
        self.node_selector_terms
            .iter()
            .any(|term| term.matches(name, labels))
    }
}
