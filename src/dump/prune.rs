//! Cuts an object down to the fields that scheduling reads, which `k8s::kinds` lists for each kind,
//! and counts what is skipped.

use serde_json::Value;

use super::omissions::Omissions;
use crate::input::{Document, suggestion, typo_of};
use crate::k8s::kinds::{self, KeptFields, Kind, Relevance, Rule};

impl Omissions {
    /// Prunes an object of any kind. Returns `None` if the object has no bearing on scheduling.
    pub(super) fn prune(&mut self, mut document: Document) -> Option<Document> {
        let kind_name = document.value["kind"].as_str().unwrap_or("");
        let built_in = kinds::of_manifest(&document.value);
        let Some(kind) = built_in.filter(|kind| kind.scheduler_input.is_some()) else {
            self.count_unread_kind(kind_name);
            return None;
        };
        if kind == &kinds::NODE {
            self.version_clues.observe(&document.value);
        }
        match self.prune_as(kind, &mut document.value) {
            Relevance::Relevant => Some(document),
            Relevance::Irrelevant => None,
        }
    }

    /// Prunes an object of a known kind, and says whether a snapshot needs it.
    pub(crate) fn prune_as(&mut self, kind: &Kind, object: &mut Value) -> Relevance {
        let Some(input) = kind.scheduler_input else {
            return Relevance::Irrelevant;
        };
        self.keep_only(input.kept_fields, object);
        let Value::Object(fields) = object else {
            return Relevance::Irrelevant;
        };
        fields.shift_insert(0, "apiVersion".to_owned(), kind.api_version.into());
        fields.shift_insert(1, "kind".to_owned(), kind.name.into());
        (input.trim)(object)
    }

    fn keep_only(&mut self, kept: &KeptFields, value: &mut Value) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.keep_only(kept, item);
                }
            }
            Value::Object(fields) => {
                // The kept fields go into a new map, because the old one would hold on to its
                // memory.
                for (field, mut value) in std::mem::take(fields) {
                    match kept.rule(&field) {
                        Rule::Keep => {
                            fields.insert(field, value);
                        }
                        Rule::KeepPart(part) => {
                            self.keep_only(part, &mut value);
                            fields.insert(field, value);
                        }
                        Rule::Drop => {}
                        Rule::Unlisted => self.count_if_misspelt(field, kept),
                        Rule::UnknownTo(api_type) => {
                            self.count_unknown_field(&field, api_type, kept)
                        }
                    }
                }
            }
            _ => {}
        }
    }

    fn count_unread_kind(&mut self, name: &str) {
        let mut known_names = kinds::read_by_scheduler().map(|kind| kind.name);
        let differs_in_case = |known: &&str| *known != name && known.eq_ignore_ascii_case(name);
        if let Some(meant) = known_names.find(differs_in_case) {
            self.suggest(name.to_owned(), meant);
        }
        self.count_kind(name.to_owned());
    }

    /// Counts the field as unknown if it is one keystroke from a kept field. Any other field may
    /// well be valid, and is dropped without a warning.
    fn count_if_misspelt(&mut self, field: String, kept: &KeptFields) {
        if let Some(meant) = typo_of(&field, kept.names()) {
            self.suggest(field.clone(), meant);
            self.count_field(field);
        }
    }

    fn count_unknown_field(&mut self, field: &str, api_type: &str, kept: &KeptFields) {
        let name = format!("{api_type}.{field}");
        // The search for a suggestion is slow, so it is made only once for each field.
        if !self.has_counted_field(&name)
            && let Some(meant) = suggestion(field, kept.names())
        {
            self.suggest(name.clone(), meant);
        }
        self.count_field(name);
    }
}
