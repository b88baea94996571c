//! Counts what was skipped while reading a cluster dump, and formats the warnings about it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::version::VersionClues;
use crate::base::WarningCode;

/// A warning names this many kinds, fields or places, and sums up the rest.
const MAX_NAMED: usize = 12;

type Counts = BTreeMap<String, u64>;

/// How often each kind that the scheduler does not read, and each unknown field, was skipped.
#[derive(Debug, Default)]
pub(crate) struct Omissions {
    kinds: Counts,
    fields: Counts,
    /// The values that are no Kubernetes objects, by the file of a folder that holds them.
    files: Counts,
    /// The likely meaning of each kind or field that looks misspelt.
    suggestions: FxHashMap<String, &'static str>,
    /// What the skipped fields said of the cluster's version.
    pub(super) version_clues: VersionClues,
}

impl Omissions {
    pub(super) fn count_kind(&mut self, kind: String) {
        *self.kinds.entry(kind).or_default() += 1;
    }

    pub(super) fn count_field(&mut self, field: String) {
        *self.fields.entry(field).or_default() += 1;
    }

    pub(super) fn has_counted_field(&self, field: &str) -> bool {
        self.fields.contains_key(field)
    }

    pub(super) fn note_file(&mut self, file: &str) {
        *self.files.entry(file.to_owned()).or_default() += 1;
    }

    /// Records what a kind or a field was probably meant to be.
    pub(super) fn suggest(&mut self, written: String, meant: &'static str) {
        self.suggestions.insert(written, meant);
    }

    /// Adds the counts of `other` to these.
    pub(super) fn absorb(&mut self, other: Self) {
        self.version_clues.absorb(other.version_clues);
        self.suggestions.extend(other.suggestions);
        add_counts(&mut self.kinds, other.kinds);
        add_counts(&mut self.fields, other.fields);
        add_counts(&mut self.files, other.files);
    }

    /// Returns the code and the message of each warning.
    pub fn messages(&self) -> impl Iterator<Item = (WarningCode, String)> {
        let mut messages = Vec::new();
        let mut add = |code, what: &str, counts: &Counts| {
            if !counts.is_empty() {
                messages.push((code, format!("passed over {what}: {}", self.list(counts))));
            }
        };
        add(
            WarningCode::UnreadKind,
            "kinds that the scheduler does not read",
            &self.kinds,
        );
        add(WarningCode::UnknownField, "unknown fields", &self.fields);
        add(
            WarningCode::UnreadFile,
            "values that are no Kubernetes objects, in",
            &self.files,
        );
        messages.into_iter()
    }

    fn list(&self, counts: &Counts) -> String {
        let mut entries = Vec::new();
        for (name, count) in counts.iter().take(MAX_NAMED) {
            entries.push(match self.suggestions.get(name) {
                Some(meant) => format!("{name} ({count}; did you mean `{meant}`?)"),
                None => format!("{name} ({count})"),
            });
        }
        let others: u64 = counts.values().skip(MAX_NAMED).sum();
        if others > 0 {
            entries.push(format!("others ({others})"));
        }
        entries.join(", ")
    }
}

fn add_counts(totals: &mut Counts, more: Counts) {
    for (name, count) in more {
        *totals.entry(name).or_default() += count;
    }
}
