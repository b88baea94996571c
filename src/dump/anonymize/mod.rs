//! Anonymizes a snapshot. Every word that a user chose is replaced with a pseudonym, the same
//! wherever it appears, so that selectors and references still match.
//!
//! Pseudonyms are given out in the order in which words are met, so they reveal nothing about a
//! word except whether it is short. A string is kept only if it is a quantity, a timestamp, or
//! listed in the `vocabulary` module.

mod devices;
mod fields;
mod numbers;
mod vocabulary;

use std::net::Ipv4Addr;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde_json::Value;

pub(super) use self::devices::DeviceKinds;
use self::fields::{is_device_amounts, is_label_map, is_quantity, is_resource_list};
pub(super) use self::numbers::ComparedNumbers;

/// Made-up ports start here. No cluster has so many different ones that they would pass 65535.
const FIRST_PORT: usize = 1024;
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);

const LETTERS: u64 = 26;
/// The length of the pseudonym of any word at least this long, until such pseudonyms run out.
const USUAL_LENGTH: usize = 5;
const MAX_LENGTH: usize = 12;

/// The pseudonyms given out so far. Once a word, an address or a port has one, it keeps it.
#[derive(Default)]
pub(super) struct Pseudonyms {
    words: FxHashMap<String, String>,
    /// How many pseudonyms of each length, from one letter up, are given out.
    used: [u64; MAX_LENGTH],
    /// The real host addresses. The index of each decides its pseudonym.
    addresses: IndexSet<String>,
    /// The real ports. The index of each decides its pseudonym.
    ports: IndexSet<u64>,
    /// The real ids of the shares of devices, likewise.
    shares: IndexSet<String>,
}

impl Pseudonyms {
    /// Starts with the pseudonyms of `numbers`, which must have seen every object of the snapshot.
    pub fn new(numbers: &ComparedNumbers) -> Self {
        Self {
            words: numbers.pseudonyms(),
            ..Self::default()
        }
    }

    /// Anonymizes a value and everything within it.
    pub fn apply(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.replace_text(text),
            Value::Array(items) => {
                for item in items {
                    self.apply(item);
                }
            }
            Value::Object(fields) => {
                for (field, value) in fields {
                    self.apply_to_field(field, value);
                }
            }
            _ => {}
        }
    }

    /// Anonymizes the value of a field, whose name tells what the value means.
    fn apply_to_field(&mut self, field: &str, value: &mut Value) {
        match value {
            Value::Object(labels) if is_label_map(field, labels) => {
                for (key, mut value) in std::mem::take(labels) {
                    self.apply(&mut value);
                    labels.insert(self.replace_text(&key), value);
                }
            }
            Value::Object(amounts) if is_resource_list(field, amounts) => {
                for (resource, mut amount) in std::mem::take(amounts) {
                    if !amount.as_str().is_some_and(is_quantity) {
                        self.apply(&mut amount);
                    }
                    amounts.insert(self.replace_resource_name(&resource), amount);
                }
            }
            Value::Object(attributes) if field == "attributes" => attributes.clear(),
            Value::Object(amounts) if is_device_amounts(field, amounts) => {
                for (name, mut amount) in std::mem::take(amounts) {
                    self.apply_to_all_but_quantities(&mut amount);
                    amounts.insert(self.replace_resource_name(&name), amount);
                }
            }
            Value::Object(times) if field == "disruptedPods" => {
                for (pod, mut time) in std::mem::take(times) {
                    self.apply_to_field("deletionTimestamp", &mut time);
                    times.insert(self.replace_text(&pod), time);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.apply_to_field(field, item);
                }
            }
            Value::Number(port) if matches!(field, "hostPort" | "containerPort") => {
                // Zero stands for no port.
                if let Some(real) = port.as_u64().filter(|real| *real != 0) {
                    let (nth, _) = self.ports.insert_full(real);
                    *port = (FIRST_PORT + nth).into();
                }
            }
            Value::String(text) => *text = self.replace_text_of_field(field, text),
            _ => self.apply(value),
        }
    }

    fn apply_to_all_but_quantities(&mut self, value: &mut Value) {
        match value {
            Value::String(text) if is_quantity(text) => {}
            Value::Array(items) => {
                for item in items {
                    self.apply_to_all_but_quantities(item);
                }
            }
            Value::Object(fields) => {
                for inner in fields.values_mut() {
                    self.apply_to_all_but_quantities(inner);
                }
            }
            _ => self.apply(value),
        }
    }

    fn replace_text_of_field(&mut self, field: &str, text: &str) -> String {
        match field {
            _ if vocabulary::is_value_of(field, text) => text.to_owned(),
            "startTime" | "creationTimestamp" | "deletionTimestamp"
                if text.parse::<jiff::Timestamp>().is_ok() =>
            {
                text.to_owned()
            }
            "capacity" | "maximumVolumeSize" | "minAvailable" | "maxUnavailable"
                if is_quantity(text.trim_end_matches('%')) =>
            {
                text.to_owned()
            }
            "extendedResourceName" => self.replace_resource_name(text),
            "shareID" => {
                let (nth, _) = self.shares.insert_full(text.to_owned());
                format!("00000000-0000-4000-8000-{nth:012x}")
            }
            "hostIP" if !text.is_empty() => {
                let (nth, _) = self.addresses.insert_full(text.to_owned());
                Ipv4Addr::from(FIRST_ADDRESS.to_bits() + nth as u32).to_string()
            }
            "storage.alpha.kubernetes.io/migrated-plugins" => text
                .split(',')
                .map(|plugin| self.replace_text(plugin))
                .collect::<Vec<_>>()
                .join(","),
            _ => self.replace_text(text),
        }
    }

    /// Keeps the part of a resource's name that tells its class, such as `hugepages-`, since the
    /// scheduler and the API server treat each class differently.
    fn replace_resource_name(&mut self, name: &str) -> String {
        if vocabulary::is_public_resource(name) {
            return name.to_owned();
        }
        for marker in [
            "deviceclass.resource.kubernetes.io/",
            "kubernetes.io/",
            "attachable-volumes-",
            "hugepages-",
        ] {
            if let Some((before, after)) = name.split_once(marker) {
                return format!(
                    "{}{marker}{}",
                    self.replace_words(before),
                    self.replace_words(after)
                );
            }
        }
        self.replace_words(name)
    }

    pub fn replace_text(&mut self, text: &str) -> String {
        if vocabulary::is_known_name(text) {
            return text.to_owned();
        }
        // The whole string is looked up first, because splitting it into words would separate a
        // compared number, such as `-5`, from its sign.
        match self.words.get(text) {
            Some(pseudonym) => pseudonym.clone(),
            None => self.replace_words(text),
        }
    }

    /// Replaces each word and keeps the punctuation. A name that is joined from others, as that of
    /// an ephemeral volume's PersistentVolumeClaim is, then still matches its parts.
    fn replace_words(&mut self, text: &str) -> String {
        let is_separator = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric();
        let mut replaced = String::new();
        for part in text.split_inclusive(is_separator) {
            let word = part.trim_end_matches(is_separator);
            if vocabulary::is_known_word(word) {
                replaced.push_str(word);
            } else {
                replaced.push_str(self.pseudonym_of(word));
            }
            replaced.push_str(&part[word.len()..]);
        }
        replaced
    }

    /// Returns a word's pseudonym. A new one is no longer than the word while such short ones are
    /// left, so that names stay within their limits.
    fn pseudonym_of(&mut self, word: &str) -> &str {
        self.words.entry(word.to_owned()).or_insert_with(|| {
            let has_room = |length: &usize| self.used[length - 1] < LETTERS.pow(*length as u32);
            let shortest = word.len().min(USUAL_LENGTH);
            let length = (shortest..MAX_LENGTH).find(has_room).unwrap_or(MAX_LENGTH);
            let nth = self.used[length - 1];
            self.used[length - 1] += 1;
            to_base26(nth, length)
        })
    }
}

/// Writes a number in base 26 with `length` letters, from `aaa` for zero.
fn to_base26(number: u64, length: usize) -> String {
    let digit = |position| (number / LETTERS.pow(position) % LETTERS) as u8;
    (0..length as u32)
        .rev()
        .map(|position| char::from(b'a' + digit(position)))
        .collect()
}
