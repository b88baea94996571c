//! The stored form of a snapshot: a Kubernetes list in JSON, with a version and one object a line.

use std::collections::BTreeMap;

use serde_json::Value;

use super::anonymize::Pseudonyms;
use super::{VERSION, VERSION_FIELD};

pub(crate) struct Snapshot {
    lines: Vec<String>,
    pseudonyms: Option<Pseudonyms>,
    /// By kind.
    pub counts: BTreeMap<String, u64>,
}

impl Snapshot {
    pub fn new(anonymize: bool) -> Self {
        Self { lines: Vec::new(), pseudonyms: anonymize.then(Pseudonyms::default), counts: BTreeMap::new() }
    }

    /// `object` has been sifted.
    pub fn add(&mut self, mut object: Value) {
        self.pseudonyms.iter_mut().for_each(|pseudonyms| pseudonyms.apply(&mut object));
        *self.counts.entry(object["kind"].as_str().unwrap_or("").to_owned()).or_default() += 1;
        self.lines.push(object.to_string());
    }

    pub fn to_json(&self) -> String {
        let head = format!(r#"{{"apiVersion":"v1","kind":"List","{VERSION_FIELD}":{VERSION},"items":["#);
        format!("{head}\n{}\n]}}\n", self.lines.join(",\n"))
    }
}
