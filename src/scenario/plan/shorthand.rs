//! The short forms that node groups and pod groups share: labels, and taints as kubectl writes
//! them.

use serde_json::Value;

use crate::input::{Faults, Place};
use crate::k8s::{Labels, names};

/// The node label that names a node's rack.
pub(super) const RACK: &str = "rack";

/// Adds the valid labels to a manifest, and reports an error for each of the others.
pub(super) fn add_labels(
    manifest: &mut Value,
    labels: &Labels,
    place: &Place,
    faults: &mut Faults,
) {
    for (key, value) in labels {
        match names::check_label_key(key).and_then(|()| names::check_label_value(value)) {
            Ok(()) => manifest["metadata"]["labels"][key] = value.as_str().into(),
            Err(problem) => faults.add(&place.key(key.clone()), problem),
        }
    }
}

/// A taint or a toleration that was written as `key=value:Effect`.
pub(super) struct ShortTaint<'a> {
    pub key: &'a str,
    pub value: Option<&'a str>,
    pub effect: Option<&'a str>,
}

impl<'a> ShortTaint<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (key_and_value, effect) = split_off(text, ':');
        let (key, value) = split_off(key_and_value, '=');
        Self { key, value, effect }
    }
}

/// Returns the text before the first separator, and the text after it if there is a separator.
fn split_off(text: &str, separator: char) -> (&str, Option<&str>) {
    match text.split_once(separator) {
        Some((before, after)) => (before, Some(after)),
        None => (text, None),
    }
}
