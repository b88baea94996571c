//! Replaces every word of a user's own with a made-up one, the same wherever it stands, so that selectors still match.
//!
//! Words are numbered as they are met. Nothing of a word goes into its pseudonym but that it is short.

use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::manifest::api::MIGRATIONS;
use crate::manifest::names::{
    BETA_REGION, BETA_ZONE, DEFAULT_NAMESPACE, DEFAULT_SCHEDULER, HOSTNAME, NAMESPACE_NAME, REGION, TEMPLATE_HASH, ZONE,
};

/// Fields that hold only amounts, times and Kubernetes' own words.
const PLAIN_FIELDS: &str = "apiVersion kind operator effect protocol phase type reason restartPolicy preemptionPolicy \
    whenUnsatisfiable nodeAffinityPolicy nodeTaintsPolicy startTime deletionTimestamp accessModes volumeMode \
    volumeBindingMode requests limits capacity allocatable allocatedResources podFixed maximumVolumeSize minAvailable \
    maxUnavailable conditions clusterIP hostPath cachingMode storageclass.kubernetes.io/is-default-class \
    pv.kubernetes.io/bind-completed storage.alpha.kubernetes.io/migrated-plugins";
/// What the scheduler or the API server knows by name.
const KNOWN_NAMES: [&str; 16] = [
    HOSTNAME,
    ZONE,
    REGION,
    BETA_ZONE,
    BETA_REGION,
    NAMESPACE_NAME,
    TEMPLATE_HASH,
    DEFAULT_NAMESPACE,
    DEFAULT_SCHEDULER,
    "metadata.name",
    "system-cluster-critical",
    "system-node-critical",
    "kubernetes.io/no-provisioner",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
];
/// Gt and Lt compare numbers, so these stay. A longer one is more likely an account than an amount.
const LONGEST_KEPT_NUMBER: usize = 9;

#[derive(Default)]
pub(super) struct Pseudonyms {
    words: FxHashMap<String, String>,
    /// How many pseudonyms of each length, from one letter up, are given out.
    used: [u64; 12],
    addresses: indexmap::IndexSet<String>,
}

impl Pseudonyms {
    pub fn apply(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply(item)),
            Value::Object(fields) => {
                let group = fields.get("apiVersion").and_then(|version| version.as_str()?.split_once('/'));
                let is_custom = group.is_some_and(|(group, _)| group.contains('.') && !group.ends_with(".k8s.io"));
                fields
                    .iter_mut()
                    .for_each(|(field, value)| if is_custom { self.apply(value) } else { self.field(field, value) });
            }
            _ => {}
        }
    }

    fn field(&mut self, field: &str, value: &mut Value) {
        let is_flat = value.as_object().is_some_and(|fields| fields.values().all(Value::is_string));
        match (field, value) {
            ("labels" | "matchLabels" | "nodeSelector" | "selector", Value::Object(labels))
                if is_flat || field != "selector" =>
            {
                let pair = |(key, mut value): (String, Value)| {
                    self.apply(&mut value);
                    (self.text(&key), value)
                };
                *labels = std::mem::take(labels).into_iter().map(pair).collect();
            }
            ("disruptedPods", Value::Object(times)) => {
                *times = std::mem::take(times).into_iter().map(|(pod, time)| (self.text(&pod), time)).collect();
            }
            ("overhead", _) if is_flat => {}
            ("hostIP", Value::String(address)) if matches!(address.as_str(), "" | "0.0.0.0") => {}
            ("hostIP", Value::String(address)) => {
                let (nth, _) = self.addresses.insert_full(address.clone());
                *address = std::net::Ipv4Addr::from(0x0a00_0001 + nth as u32).to_string();
            }
            _ if PLAIN_FIELDS.split_ascii_whitespace().any(|plain| plain == field) => {}
            (_, value) => self.apply(value),
        }
    }

    /// Word by word, because some names are joined from others, as that of an ephemeral volume's claim is.
    fn text(&mut self, text: &str) -> String {
        let is_migrated =
            MIGRATIONS.iter().any(|it| [Some(it.plugin), Some(it.driver), it.zone_key].contains(&Some(text)));
        let is_number = text.len() <= LONGEST_KEPT_NUMBER && text.bytes().all(|byte| byte.is_ascii_digit());
        if is_number || is_migrated || KNOWN_NAMES.contains(&text) {
            return text.to_owned();
        }
        let mut replaced = String::new();
        for part in text.split_inclusive(|c: char| !c.is_alphanumeric()) {
            let word = part.trim_end_matches(|c: char| !c.is_alphanumeric());
            // An image without a tag has this one.
            replaced.push_str(if matches!(word, "" | "latest") { word } else { self.word(word) });
            replaced.push_str(&part[word.len()..]);
        }
        replaced
    }

    /// No longer than the word while there are such to give, so that names stay within their limits.
    fn word(&mut self, word: &str) -> &str {
        self.words.entry(word.to_owned()).or_insert_with(|| {
            let has_room = |length: &u32| self.used[*length as usize - 1] < 26u64.pow(*length);
            let length = (word.len().min(5) as u32..12).find(has_room).unwrap_or(12);
            let nth = self.used[length as usize - 1];
            self.used[length as usize - 1] += 1;
            (0..length).rev().map(|place| char::from(b'a' + (nth / 26u64.pow(place) % 26) as u8)).collect()
        })
    }
}
