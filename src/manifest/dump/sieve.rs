//! Cuts an object down to what scheduling reads, and counts what it passes over.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::kinds::{KINDS, Kind, Rule, Shape};
use crate::manifest::input::{Document, slip_for, suggestion};
use crate::model::Result;

const MOST_NAMED: usize = 12;

/// How often each kind, and each unknown field, was passed over.
#[derive(Debug, Default)]
pub(crate) struct Omissions {
    kinds: BTreeMap<String, u64>,
    fields: BTreeMap<String, u64>,
    /// By the place of their object.
    repeats: BTreeMap<String, u64>,
    /// For those that look misspelt.
    meant: FxHashMap<String, &'static str>,
}

impl Omissions {
    pub(super) fn count_field(&mut self, field: String) {
        *self.fields.entry(field).or_default() += 1;
    }

    pub(super) fn count_repeat(&mut self, place: String) {
        *self.repeats.entry(place).or_default() += 1;
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.meant.extend(other.meant);
        for (ours, theirs) in
            [(&mut self.kinds, other.kinds), (&mut self.fields, other.fields), (&mut self.repeats, other.repeats)]
        {
            theirs.into_iter().for_each(|(name, count)| *ours.entry(name).or_default() += count);
        }
    }

    /// Each with its warning code.
    pub fn messages(&self) -> impl Iterator<Item = (&'static str, String)> {
        let lists = [
            ("unread-kind", "kinds that the scheduler does not read", &self.kinds),
            ("unknown-field", "unknown fields", &self.fields),
            ("repeated-key", "the first of two equal keys in the objects at", &self.repeats),
        ];
        lists.into_iter().filter(|(.., counts)| !counts.is_empty()).map(|(code, what, counts)| {
            let describe = |(name, count)| match self.meant.get(name) {
                Some(meant) => format!("{name} ({count}; did you mean `{meant}`?)"),
                None => format!("{name} ({count})"),
            };
            let mut named: Vec<String> = counts.iter().take(MOST_NAMED).map(describe).collect();
            let others: u64 = counts.values().skip(MOST_NAMED).sum();
            named.extend((others > 0).then(|| format!("others ({others})")));
            (code, format!("passed over {what}: {}", named.join(", ")))
        })
    }

    /// `None` if the object has no bearing on scheduling.
    pub(super) fn sift(&mut self, mut document: Document) -> Result<Option<Document>> {
        let Some(name) = document.value["kind"].as_str().filter(|name| !name.is_empty()) else {
            return Err(document.place.error(match document.value.get("items") {
                Some(_) => "this list has no `kind`, so the file may be cut off; dump it again",
                None => "this is not a Kubernetes object; give it `apiVersion` and `kind`, or leave it out",
            }));
        };
        match Kind::find(name, document.value["apiVersion"].as_str()) {
            Some(kind) => Ok(self.sift_as(kind, &mut document.value).then_some(document)),
            None => {
                let meant = KINDS.iter().map(|kind| kind.name).find(|it| *it != name && it.eq_ignore_ascii_case(name));
                self.meant.extend(meant.map(|meant| (name.to_owned(), meant)));
                *self.kinds.entry(name.to_owned()).or_default() += 1;
                Ok(None)
            }
        }
    }

    /// Says whether the object is worth keeping.
    pub(crate) fn sift_as(&mut self, kind: &Kind, object: &mut Value) -> bool {
        self.keep_only(kind.shape, object);
        let Value::Object(fields) = object else { return false };
        for (field, value) in [("kind", kind.name), ("apiVersion", kind.api_version)] {
            fields.shift_insert(0, field.to_owned(), value.into());
        }
        trim(kind.name, object)
    }

    fn keep_only(&mut self, shape: &Shape, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.keep_only(shape, item)),
            Value::Object(fields) => {
                // Into a new map, since the old one would hold on to its memory.
                for (field, mut value) in std::mem::take(fields) {
                    match shape.rule(&field) {
                        Rule::Keep => {}
                        Rule::Sift(inner) => self.keep_only(inner, &mut value),
                        Rule::Drop => continue,
                        Rule::Unlisted => {
                            if let Some(meant) = slip_for(&field, shape.kept()) {
                                self.meant.insert(field.clone(), meant);
                                self.count_field(field);
                            }
                            continue;
                        }
                        Rule::Unknown => {
                            let name = format!("{}.{field}", shape.api_type);
                            if !self.fields.contains_key(&name) {
                                self.meant.extend(suggestion(&field, shape.kept()).map(|meant| (name.clone(), meant)));
                            }
                            self.count_field(name);
                            continue;
                        }
                    }
                    fields.insert(field, value);
                }
            }
            _ => {}
        }
    }
}

/// Drops the items that have no bearing, and adds stand-ins for what an API server insists on. Says whether anything
/// of use is left.
fn trim(kind: &str, object: &mut Value) -> bool {
    let mut retain = |pointer, test: fn(&Value) -> bool| {
        object.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().for_each(|items| items.retain(test));
    };
    let stand_in = match kind {
        "Pod" => {
            retain("/spec/volumes", |volume| volume.as_object().is_none_or(|fields| fields.len() > 1));
            retain("/status/conditions", |it| it["type"] == "DisruptionTarget" || it["type"] == "PodResizePending");
            return !matches!(object["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
        }
        "Node" => {
            retain("/status/conditions", |condition| condition["type"] == "Ready");
            return true;
        }
        // Every cluster has these.
        "PriorityClass" => {
            return !matches!(
                object["metadata"]["name"].as_str(),
                Some("system-cluster-critical" | "system-node-critical")
            );
        }
        "Service" if object["spec"]["selector"].is_null() => return false,
        "Service" => json!({"clusterIP": "None"}),
        "ReplicaSet" | "StatefulSet" | "ReplicationController" => {
            json!({"replicas": 0, "template": {"spec": {"containers": [{"name": "unused", "image": "unused"}]}}})
        }
        "PersistentVolume" => {
            let sources = ["csi", "awsElasticBlockStore", "cinder", "portworxVolume", "gcePersistentDisk", "azureDisk"];
            let has_source = sources.iter().any(|source| object["spec"][source].is_object());
            json!({"hostPath": (!has_source).then(|| json!({"path": "/unused"}))})
        }
        _ => return true,
    };
    object
        .get_mut("spec")
        .filter(|spec| spec.is_object())
        .into_iter()
        .for_each(|spec| json_patch::merge(spec, &stand_in));
    true
}
