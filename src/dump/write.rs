//! The stored form of a snapshot (a pruned cluster dump): a Kubernetes list in JSON, with a version
//! and one object a line.

use std::collections::BTreeMap;

use serde_json::Value;

use super::anonymize::{ComparedNumbers, DeviceKinds, Pseudonyms};
use super::version::{KUBE_VERSION_FIELD, VERSION, VERSION_FIELD};
use crate::base::{Error, Result};
use crate::k8s::{MinorVersion, kinds};

/// A snapshot that is being collected.
pub(crate) struct Snapshot {
    /// The JSON of each object, which takes far less memory than a parsed value.
    lines: Vec<String>,
    /// The numbers that selectors compare, which are collected only if the snapshot is to be
    /// anonymized. Anonymizing waits for the last object, because a selector in it may compare a
    /// label of the first.
    numbers: Option<ComparedNumbers>,
    /// The indices of the lines that are about devices, whose selectors need a pass of their own.
    device_lines: Vec<usize>,
    /// How many objects of each kind the snapshot has.
    pub counts: BTreeMap<String, u64>,
}

impl Snapshot {
    pub fn new(anonymize: bool) -> Self {
        Self {
            lines: Vec::new(),
            numbers: anonymize.then(ComparedNumbers::default),
            device_lines: Vec::new(),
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
        if kinds::of_manifest(&object).is_some_and(|it| it.group() == kinds::DEVICE_CLASS.group()) {
            self.device_lines.push(self.lines.len());
        }
        self.lines.push(object.to_string());
    }

    /// The text with which the snapshots of every version begin.
    pub fn opening() -> String {
        format!(r#"{{"apiVersion":"v1","kind":"List","{VERSION_FIELD}":"#)
    }

    fn anonymize(&mut self, mut pseudonyms: Pseudonyms) -> Result<()> {
        let parse = |line: &str| -> Result<Value> {
            serde_json::from_str(line)
                .map_err(|error| Error::run(format!("cannot anonymize an object: {error}")))
        };
        let mut device_kinds = DeviceKinds::default();
        let mut originals = Vec::new();
        for index in &self.device_lines {
            device_kinds.collect_from(&parse(&self.lines[*index])?);
            originals.push(self.lines[*index].clone());
        }
        for line in &mut self.lines {
            let mut object = parse(line)?;
            let mut attributes = Vec::new();
            if object["kind"] == kinds::RESOURCE_SLICE.name {
                attributes =
                    device_kinds.attributes_of(&object, |name| pseudonyms.replace_text(name));
            }
            pseudonyms.apply(&mut object);
            for (index, attributes) in attributes.into_iter().enumerate() {
                if let Value::Object(device) = &mut object["spec"]["devices"][index] {
                    device.insert("attributes".to_owned(), attributes);
                }
            }
            *line = object.to_string();
        }
        for (index, original) in self.device_lines.iter().zip(originals) {
            let mut object = parse(&self.lines[*index])?;
            device_kinds.rewrite_selectors(&parse(&original)?, &mut object);
            self.lines[*index] = object.to_string();
        }
        Ok(())
    }

    pub fn into_json(mut self, cluster_version: Option<MinorVersion>) -> Result<String> {
        if let Some(numbers) = &self.numbers {
            self.anonymize(Pseudonyms::new(numbers))?;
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
