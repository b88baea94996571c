//! The PersistentVolumes, indexed so that no attempt has to look through all of them: those that
//! name a claim by that claim, and the free ones by the nodes that may reach them.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::base::Fingerprint;
use crate::k8s::api::{Claim, PersistentVolume};
use crate::k8s::{Labels, Operator, Quantity};

/// Volumes in the order in which a claim takes them: by size, and then by name.
type BySize = BTreeMap<(Quantity, String), Arc<PersistentVolume>>;

#[derive(Default)]
pub(super) struct VolumeIndex {
    by_name: FxHashMap<String, Arc<PersistentVolume>>,
    /// The volumes that have a `claimRef`, by the fingerprint of its namespace and name.
    by_claim: FxHashMap<Fingerprint, BTreeMap<String, Arc<PersistentVolume>>>,
    /// The other volumes, by class.
    free: FxHashMap<String, FreeVolumes>,
}

/// The volumes of one class that name no claim.
#[derive(Default)]
struct FreeVolumes {
    /// The volumes that only nodes with a certain label can reach, by that label's fingerprint.
    by_node_label: FxHashMap<Fingerprint, BySize>,
    /// The keys of those labels.
    label_keys: IndexSet<String>,
    others: BySize,
    all: BySize,
}

fn claim_key(volume: &PersistentVolume) -> Option<Fingerprint> {
    let reference = volume.spec.claim_ref.as_ref()?;
    Some(Fingerprint::of(&(
        reference.namespace.as_str(),
        reference.name.as_str(),
    )))
}

/// Returns labels of which a node must have one to reach the volume, if there are such.
fn node_labels_of(volume: &PersistentVolume) -> Option<SmallVec<[(&str, &str); 1]>> {
    let mut labels = smallvec![];
    for term in &volume
        .spec
        .node_affinity
        .required
        .as_ref()?
        .node_selector_terms
    {
        let mut requirements = term.match_expressions.iter();
        let listing = requirements.find(|requirement| requirement.operator == Operator::In)?;
        for value in &listing.values {
            labels.push((listing.key.as_str(), value.as_str()));
        }
    }
    Some(labels)
}

impl FreeVolumes {
    /// Calls `change` with each set in which the volume belongs.
    fn change_sets_of(&mut self, volume: &PersistentVolume, change: impl Fn(&mut BySize)) {
        change(&mut self.all);
        let Some(labels) = node_labels_of(volume) else {
            return change(&mut self.others);
        };
        for label in labels {
            self.label_keys.insert(label.0.to_owned());
            change(
                self.by_node_label
                    .entry(Fingerprint::of(&label))
                    .or_default(),
            );
        }
    }
}

impl VolumeIndex {
    pub fn get(&self, name: &str) -> Option<&Arc<PersistentVolume>> {
        self.by_name.get(name)
    }

    pub fn insert(&mut self, name: String, volume: Arc<PersistentVolume>) {
        self.remove(&name);
        if let Some(claim) = claim_key(&volume) {
            self.by_claim
                .entry(claim)
                .or_default()
                .insert(name.clone(), volume.clone());
        } else {
            let free = self.free.entry(volume.class().to_owned()).or_default();
            free.change_sets_of(&volume, |set| {
                set.insert((volume.size(), name.clone()), volume.clone());
            });
        }
        self.by_name.insert(name, volume);
    }

    pub fn remove(&mut self, name: &str) {
        let Some((name, volume)) = self.by_name.remove_entry(name) else {
            return;
        };
        if let Some(claim) = claim_key(&volume) {
            self.by_claim.entry(claim).or_default().remove(&name);
        } else if let Some(free) = self.free.get_mut(volume.class()) {
            let key = (volume.size(), name);
            free.change_sets_of(&volume, |set| {
                set.remove(&key);
            });
        }
    }

    /// Yields the volumes whose `claimRef` has the claim's namespace and name, in order of name.
    pub fn naming(&self, claim: &Claim) -> impl Iterator<Item = &Arc<PersistentVolume>> {
        let key = Fingerprint::of(&(claim.metadata.namespace(), claim.metadata.name.as_str()));
        self.by_claim
            .get(&key)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    /// Yields the free volumes of a class, the smallest first.
    pub fn free_of_class(&self, class: &str) -> impl Iterator<Item = &Arc<PersistentVolume>> {
        self.free
            .get(class)
            .into_iter()
            .flat_map(|free| free.all.values())
    }

    /// Returns the smallest free volume of the claim's class and size that `is_wanted`. Volumes
    /// that a node with these labels is sure not to reach are not looked at.
    pub fn smallest_free(
        &self,
        claim: &Claim,
        node_labels: &Labels,
        is_wanted: impl Fn(&Arc<PersistentVolume>) -> bool,
    ) -> Option<&Arc<PersistentVolume>> {
        let free = self.free.get(claim.class())?;
        let near_node = free.label_keys.iter().filter_map(|key| {
            let label = (key.as_str(), node_labels.get(key)?.as_str());
            free.by_node_label.get(&Fingerprint::of(&label))
        });
        let smallest = (claim.size().unwrap_or(Quantity::ZERO), String::new());
        let firsts = near_node.chain([&free.others]).filter_map(|set| {
            let mut large_enough = set.range(&smallest..);
            large_enough.find(|(_, volume)| is_wanted(volume))
        });
        firsts.min_by_key(|(key, _)| *key).map(|(_, volume)| volume)
    }
}
