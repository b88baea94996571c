//! Descriptions of the sets of pods that spread constraints and affinity terms select, and an index
//! that finds them by label.

use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Namespaces;
use crate::base::Fingerprint;
use crate::k8s::{LabelSelector, Labels, api};

pub(super) fn label_hash(key: &str, value: &str) -> u64 {
    FxBuildHasher.hash_one((key, value))
}

/// Returns the hashes of an anchor's labels, which are one key with each of some values.
pub(super) fn hashes_of_anchor((key, values): (&str, &[String])) -> Vec<u64> {
    values.iter().map(|value| label_hash(key, value)).collect()
}

/// Selects pods by namespace and label.
#[derive(Clone, Debug, Hash)]
pub(crate) struct PodTerm {
    /// The label selector. Without one, the term matches no pod.
    selector: Option<LabelSelector>,
    namespaces: Vec<String>,
    namespace_selector: Option<LabelSelector>,
}

impl PodTerm {
    pub fn of(term: &api::PodAffinityTerm, own_namespace: &str) -> Self {
        let names_no_namespace = term.namespaces.is_empty() && term.namespace_selector.is_none();
        Self {
            selector: term.label_selector.clone(),
            namespaces: if names_no_namespace {
                vec![own_namespace.to_owned()]
            } else {
                term.namespaces.clone()
            },
            namespace_selector: term.namespace_selector.clone(),
        }
    }

    pub fn matches(&self, pod: &api::ObjectMeta, namespaces: &Namespaces) -> bool {
        let selector = self.selector.as_ref();
        selector.is_some_and(|selector| selector.matches(&pod.labels))
            && self.covers_namespace(pod.namespace(), namespaces)
    }

    /// Does what [`Self::matches`] does as if no namespace had labels, as queueing hints do.
    pub fn matches_without_namespace_labels(&self, pod: &api::ObjectMeta) -> bool {
        let selects = |selector: &Option<LabelSelector>, labels| {
            selector
                .as_ref()
                .is_some_and(|selector| selector.matches(labels))
        };
        let is_listed = self
            .namespaces
            .iter()
            .any(|listed| listed == pod.namespace());
        let no_labels = Labels::new();
        selects(&self.selector, &pod.labels)
            && (is_listed || selects(&self.namespace_selector, &no_labels))
    }

    fn covers_namespace(&self, namespace: &str, namespaces: &Namespaces) -> bool {
        let selector = self.namespace_selector.as_ref();
        self.namespaces.iter().any(|listed| listed == namespace)
            || selector.is_some_and(|selector| namespaces.matches(selector, namespace))
    }

    /// Yields the term's *anchors*. An anchor is a set of label hashes of which every matching pod
    /// has at least one, so a [`LabelIndex`] can find the term under any one anchor.
    pub(super) fn anchors(&self) -> impl Iterator<Item = Vec<u64>> {
        let anchors = self.selector.iter().flat_map(LabelSelector::anchors);
        anchors.map(hashes_of_anchor)
    }
}

/// Selects the pods that match all of its terms.
#[derive(Debug)]
pub(crate) struct PodQuery {
    terms: Vec<PodTerm>,
    purpose: Purpose,
    pub fingerprint: Fingerprint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    /// Spreading counts no terminating pod, and no pod at all for an empty selector.
    Spread,
    Affinity,
}

impl PodQuery {
    fn new(terms: Vec<PodTerm>, purpose: Purpose) -> Rc<Self> {
        Rc::new(Self {
            fingerprint: Fingerprint::of(&(&terms, purpose == Purpose::Spread)),
            terms,
            purpose,
        })
    }

    pub fn for_spread(namespace: &str, selector: Option<LabelSelector>) -> Rc<Self> {
        let term = PodTerm {
            selector,
            namespaces: vec![namespace.to_owned()],
            namespace_selector: None,
        };
        Self::new(vec![term], Purpose::Spread)
    }

    pub fn for_affinity(mut terms: Vec<PodTerm>) -> Rc<Self> {
        // Upstream also tries the incoming pod's namespace selectors on an empty set of labels. A
        // selector that matches the empty set therefore selects every namespace.
        for term in &mut terms {
            if let Some(selector) = &mut term.namespace_selector
                && selector.matches(&Labels::new())
            {
                *selector = LabelSelector::default();
            }
        }
        Self::new(terms, Purpose::Affinity)
    }

    pub fn matches(&self, pod: &api::ObjectMeta, namespaces: &Namespaces) -> bool {
        self.terms.iter().all(|term| term.matches(pod, namespaces))
    }

    /// Whether a pod on a node adds to this query's counts.
    pub(super) fn counts(
        &self,
        pod: &api::ObjectMeta,
        is_terminating: bool,
        namespaces: &Namespaces,
    ) -> bool {
        let is_empty = || {
            self.terms
                .iter()
                .all(|term| term.selector.as_ref().is_some_and(LabelSelector::is_empty))
        };
        if self.purpose == Purpose::Spread && (is_terminating || is_empty()) {
            return false;
        }
        self.matches(pod, namespaces)
    }

    pub(super) fn anchors(&self) -> impl Iterator<Item = Vec<u64>> {
        self.terms.iter().flat_map(PodTerm::anchors)
    }
}

/// An index from label hashes to keys. A look-up returns candidates, which the caller still has to
/// match.
pub(super) struct LabelIndex<K> {
    by_label: FxHashMap<u64, FxHashSet<K>>,
    /// The keys that were inserted without labels. They are candidates in every look-up.
    without_labels: FxHashSet<K>,
}

impl<K> Default for LabelIndex<K> {
    fn default() -> Self {
        Self {
            by_label: FxHashMap::default(),
            without_labels: FxHashSet::default(),
        }
    }
}

impl<K: Copy + Ord + Hash> LabelIndex<K> {
    pub fn insert(&mut self, labels: Option<&[u64]>, key: K) {
        let Some(labels) = labels else {
            self.without_labels.insert(key);
            return;
        };
        for label in labels {
            self.by_label.entry(*label).or_default().insert(key);
        }
    }

    pub fn remove(&mut self, labels: Option<&[u64]>, key: K) {
        self.without_labels.remove(&key);
        for label in labels.unwrap_or_default() {
            if let Some(keys) = self.by_label.get_mut(label) {
                keys.remove(&key);
                if keys.is_empty() {
                    self.by_label.remove(label);
                }
            }
        }
    }

    /// Returns how many keys are indexed under these labels.
    pub fn key_count(&self, labels: &[u64]) -> usize {
        labels
            .iter()
            .filter_map(|label| self.by_label.get(label))
            .map(FxHashSet::len)
            .sum()
    }

    /// Returns each candidate once, in an order that does not depend on the hash tables.
    pub fn candidates(&self, labels: &[u64]) -> SmallVec<[K; 4]> {
        let mut keys: SmallVec<[K; 4]> = SmallVec::new();
        for label in labels {
            if let Some(with_label) = self.by_label.get(label) {
                keys.extend(with_label.iter().copied());
            }
        }
        keys.extend(self.without_labels.iter().copied());
        keys.sort();
        keys.dedup();
        keys
    }
}
