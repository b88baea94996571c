//! The stored form of a snapshot (a pruned cluster dump): a Kubernetes list in JSON, with a version
//! and one object a line.

use std::collections::BTreeMap;

use serde_json::Value;

use super::anonymize::{ComparedNumbers, Pseudonyms};
use super::version::{KUBE_VERSION_FIELD, VERSION, VERSION_FIELD};
use crate::base::{Error, Result};
use crate::k8s::MinorVersion;

/// A snapshot that is being collected.
pub(crate) struct Snapshot {
    /// The JSON of each object, which takes far less memory than a parsed value.
    lines: Vec<String>,
    /// The numbers that selectors compare, which are collected only if the snapshot is to be
    /// anonymized. Anonymizing waits for the last object, because a selector in it may compare a
    /// label of the first.
    numbers: Option<ComparedNumbers>,
    /// How many objects of each kind the snapshot has.
    pub counts: BTreeMap<String, u64>,
}

impl Snapshot {
    pub fn new(anonymize: bool) -> Self {
        Self {
            lines: Vec::new(),
            numbers: anonymize.then(ComparedNumbers::default),
            counts: BTreeMap::new(),
        }
    }

    /// Adds an object that has been pruned.
    pub fn add(&mut self, object: Value) {
        if let Some(numbers) = &mut self.numbers {
            numbers.collect_from(&object);
        }
        let kind = object["kind"].as_str().unwrap_or("");
        *self.counts.entry(kind.to_owned()).or_default() += 1;
        self.lines.push(object.to_string());
    }

    /// The text with which the snapshots of every version begin.
    pub fn opening() -> String {
        format!(r#"{{"apiVersion":"v1","kind":"List","{VERSION_FIELD}":"#)
    }

    pub fn into_json(mut self, cluster_version: Option<MinorVersion>) -> Result<String> {
        if let Some(numbers) = &self.numbers {
            let mut pseudonyms = Pseudonyms::new(numbers);
            for line in &mut self.lines {
                let mut object: Value = serde_json::from_str(line)
                    .map_err(|error| Error::run(format!("cannot anonymize an object: {error}")))?;
                pseudonyms.apply(&mut object);
                *line = object.to_string();
            }
        }
        let kube_version = match cluster_version {
            Some(version) => format!(",\"{KUBE_VERSION_FIELD}\":\"{version}\""),
            None => String::new(),
        };
        Ok(format!(
            "{}{VERSION}{kube_version},\"items\":[\n{}\n]}}\n",
            Self::opening(),
            self.lines.join(",\n")
        ))
    }
}
