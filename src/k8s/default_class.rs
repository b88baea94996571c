//! Finds the StorageClass for a claim that names none. Of several that are marked as the default,
//! the newest counts, and of equally new ones the first by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Deserialize;

use super::api::Timestamp;
use super::object::{Object, ObjectChange};

const DEFAULT_CLASS_ANNOTATIONS: [&str; 2] = [
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
];

#[derive(Default)]
pub(super) struct DefaultStorageClasses {
    /// Every StorageClass, by name.
    classes: BTreeMap<String, Class>,
    updates_seen: u64,
}

struct Class {
    created: Created,
    is_default: bool,
}

/// When a class was created. One without a time was created during the run, and so is the newer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Created {
    At(Timestamp),
    InTurn(u64),
}

impl DefaultStorageClasses {
    pub fn observe(&mut self, class: &Object, change: ObjectChange) {
        let name = &class.key.name;
        let old = self.classes.remove(name);
        if change == ObjectChange::Removed {
            return;
        }
        self.updates_seen += 1;
        let stated = Timestamp::deserialize(&class.manifest["metadata"]["creationTimestamp"]);
        let created = match (old, stated) {
            (Some(old), _) => old.created,
            (None, Ok(time)) => Created::At(time),
            (None, Err(_)) => Created::InTurn(self.updates_seen),
        };
        let mut annotations = DEFAULT_CLASS_ANNOTATIONS.iter();
        let is_default = annotations.any(|key| class.metadata.annotation(key) == Some("true"));
        self.classes.insert(
            name.clone(),
            Class {
                created,
                is_default,
            },
        );
    }

    pub fn newest(&self) -> Option<&str> {
        let defaults = self.classes.iter().filter(|(_, class)| class.is_default);
        let (name, _) = defaults.min_by_key(|(name, class)| (Reverse(class.created), *name))?;
        Some(name)
    }
}
