//! Finds the settings that a builder was given for one kind of a `mix`, and that a kind cannot
//! have.

use serde::Serialize;

/// Returns the fields that are set in a group's spec, other than those that `kind` has too.
pub(super) fn other_settings<S: Serialize + Default>(
    spec: &S,
    kind: &impl Serialize,
) -> Vec<String> {
    let [spec, blank] =
        [spec, &S::default()].map(|it| serde_json::to_value(it).unwrap_or_default());
    let kind = serde_json::to_value(kind).unwrap_or_default();
    let mut others = Vec::new();
    for (field, value) in spec.as_object().into_iter().flatten() {
        if *value != blank[field] && kind.get(field).is_none() {
            others.push(field.clone());
        }
    }
    others
}
