//! Finds the numbers that selectors compare with `Gt` and `Lt`. Their pseudonyms must be numbers
//! too, in the same order, so that the comparisons come out as before. The same goes for the
//! ordinals in the names of a StatefulSet's pods, which start in that order.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::fields::is_label_map;

/// Pseudonyms count up from here. Counting from 1 would often give a small number itself as its
/// pseudonym.
const FIRST_PSEUDONYM: usize = 7001;

/// The numeric values seen in a snapshot, and the keys under which they are compared.
#[derive(Default)]
pub(crate) struct ComparedNumbers {
    /// For the key of each label, taint or requirement, those of its values that are numbers.
    by_key: FxHashMap<String, FxHashSet<String>>,
    /// The keys that some requirement compares with `Gt` or `Lt`.
    compared_keys: FxHashSet<String>,
    ordinals: FxHashSet<String>,
}

impl ComparedNumbers {
    pub fn collect_from(&mut self, value: &Value) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.collect_from(item);
                }
            }
            Value::Object(fields) => {
                if value["ownerReferences"][0]["kind"] == "StatefulSet"
                    && let Some((_, ordinal)) = value["name"]
                        .as_str()
                        .and_then(|name| name.rsplit_once('-'))
                {
                    self.ordinals.insert(ordinal.to_owned());
                }
                if let Some(key) = value["key"].as_str() {
                    if matches!(value["operator"].as_str(), Some("Gt" | "Lt")) {
                        self.compared_keys.insert(key.to_owned());
                    }
                    self.add(key, &value["value"]);
                    for listed in value["values"].as_array().into_iter().flatten() {
                        self.add(key, listed);
                    }
                }
                for (field, inner) in fields {
                    match inner {
                        Value::Object(labels) if is_label_map(field, labels) => {
                            for (key, value) in labels {
                                self.add(key, value);
                            }
                        }
                        _ => self.collect_from(inner),
                    }
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, key: &str, value: &Value) {
        if let Some(text) = value.as_str().filter(|text| text.parse::<i64>().is_ok()) {
            self.by_key
                .entry(key.to_owned())
                .or_default()
                .insert(text.to_owned());
        }
    }

    /// Returns the pseudonym of each compared number. `7` and `007` are one number to `Gt` and two
    /// values to `In`, so their pseudonyms differ by a leading zero.
    pub(super) fn pseudonyms(&self) -> FxHashMap<String, String> {
        let mut spellings: BTreeMap<i64, BTreeSet<&str>> = BTreeMap::new();
        let compared = self
            .compared_keys
            .iter()
            .filter_map(|key| self.by_key.get(key));
        for text in compared.flatten().chain(&self.ordinals) {
            if let Ok(number) = text.parse() {
                spellings.entry(number).or_default().insert(text);
            }
        }
        let mut pseudonyms = FxHashMap::default();
        for (number, texts) in (FIRST_PSEUDONYM..).zip(spellings.into_values()) {
            for (zeros, text) in texts.into_iter().enumerate() {
                pseudonyms.insert(text.to_owned(), format!("{}{number}", "0".repeat(zeros)));
            }
        }
        pseudonyms
    }
}
