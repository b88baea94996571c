//! Applies redaction to a whole run's record, while keeping the names by which runs and metrics are
//! told apart.

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::secrets::{self, REDACTED, is_secret_name};
use super::{Redactor, urls};
use crate::base::{Error, Result, Verb};
use crate::input::{Decoding, Place, decode_with};
use crate::results::{ResultsFile, RunRecord};

/// The fields of a record that hold only schedbench's own words and numbers. They are not redacted,
/// so that a secret such as `completed` cannot corrupt them.
const OWN_FIELDS: &[&str] = &[
    "target",
    "targets",
    "status",
    "clock",
    "kind",
    "verdict",
    "code",
    "histogram",
    "placementDigest",
    "workloadHash",
    "stepsHash",
    "extendersHash",
    "configHash",
    "startedAt",
    "toolVersion",
    "apiVersion",
];
/// The maps of a record whose keys are the user's words, and so are redacted. All other keys are
/// the names of fields.
const USER_KEYED_MAPS: &[&str] = &["binds", "allocation", "stranded", "skew", "pendingDemand"];

impl Redactor {
    /// Redacts every text of a run's record.
    pub fn record(&self, record: &mut RunRecord) -> Result<()> {
        // Comparisons tell A/B variants and `--sweep` values apart by these names, so they must
        // stay distinct.
        if let Some(variant) = &mut record.variant {
            let public = self.text(&variant.name);
            if public != variant.name {
                variant.name = format!("{public} ({})", variant.index + 1);
            }
        }
        for (param, value) in &mut record.sweep {
            let public = self.setting(param, value);
            if public != *value {
                let short_hash = xxh3_64(value.as_bytes()) as u16;
                *value = format!("{public}-{short_hash:04x}");
            }
        }
        for (name, value) in &mut record.provenance.params {
            hide_named_secrets(name, value);
        }
        record.end_reason = self.without_plain_secrets(&record.end_reason);
        // The command is redacted word by word, which keeps its quoting whole.
        let command = record.provenance.command.take();
        let command = command.map(|line| self.command(&line));

        // Everything else is reached through the record's JSON, so that no field can be forgotten.
        let original =
            serde_json::to_value(&*record).map_err(|error| Error::run(error.to_string()))?;
        let mut redacted = original.clone();
        self.redact_json("", &mut redacted);
        if redacted != original {
            let place = Place::described("a run's results");
            *record = decode_with(&redacted, &place, Decoding::Lenient)?.value;
        }
        record.provenance.command = command;
        Ok(())
    }

    /// Redacts every text within `value`, which is the content of the record's field `field`.
    fn redact_json(&self, field: &str, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => {
                for item in items {
                    self.redact_json(field, item);
                }
            }
            Value::Object(map) if USER_KEYED_MAPS.contains(&field) => {
                *map = std::mem::take(map)
                    .into_iter()
                    .map(|(key, figure)| (self.text(&key), figure))
                    .collect();
            }
            Value::Object(fields) => {
                for (name, inner) in fields {
                    // The user names params and their parts, so `OWN_FIELDS` exempts none of them.
                    if field == "params" {
                        self.redact_json(field, inner);
                    } else if !OWN_FIELDS.contains(&name.as_str()) {
                        self.redact_json(name, inner);
                    }
                }
            }
            _ => {}
        }
    }
}

/// Redacts results that were read from a file, since an earlier version may have stored them with
/// their secrets.
pub(crate) fn redact_stored(results: &mut ResultsFile) -> Result<()> {
    for record in &mut results.runs {
        Redactor::of(record).record(record)?;
    }
    let redactor = Redactor::new();
    for refusal in &mut results.refused {
        refusal.reason = redactor.text(&refusal.reason);
    }
    Ok(())
}

/// Returns the name that a metric has in stored results. A user may name an extender's metric by
/// the extender's whole URL, whereas results hold the URL without its secrets.
pub(crate) fn stored_metric_name(metric: &str) -> String {
    let Some(rest) = metric.strip_prefix("extenders.") else {
        return metric.to_owned();
    };
    // A URL holds dots too, so it is taken to end at the last verb.
    let verb_starts = Verb::ALL
        .iter()
        .filter_map(|verb| rest.rfind(&format!(".{}.", verb.name())));
    let Some(url_end) = verb_starts.max() else {
        return metric.to_owned();
    };
    let (url, figure) = rest.split_at(url_end);
    format!("extenders.{}{figure}", urls::split(url).public)
}

/// Hides each text or number within a param's value whose name is that of a secret.
fn hide_named_secrets(name: &str, value: &mut Value) {
    match value {
        Value::String(text) if secrets::is_harmless(text) => {}
        Value::String(_) | Value::Number(_) if is_secret_name(name) => *value = REDACTED.into(),
        Value::Array(items) => {
            for item in items {
                hide_named_secrets(name, item);
            }
        }
        Value::Object(fields) => {
            for (name, inner) in fields {
                hide_named_secrets(name, inner);
            }
        }
        _ => {}
    }
}
