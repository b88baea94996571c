//! Fills in the placeholders of a scheduler's description, which are written as `${name}`.

use serde_json::Value;

use crate::input::{Faults, Place, choices};

/// The value of each placeholder, by its name.
pub(crate) type Values<'a> = [(&'a str, Value)];

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let after_openings = text.split("${").skip(1);
    after_openings.map(|rest| rest.split_once('}').map_or(rest, |(name, _)| name))
}

/// Returns whether any text within `template` has this placeholder.
pub(super) fn is_used(name: &str, template: &Value) -> bool {
    match template {
        Value::String(text) => names_in(text).any(|used| used == name),
        Value::Array(items) => items.iter().any(|item| is_used(name, item)),
        Value::Object(fields) => fields.values().any(|field| is_used(name, field)),
        _ => false,
    }
}

/// Adds a fault for each placeholder within `template` that is not `known`.
pub(super) fn check(template: &Value, known: &[&str], place: &Place, faults: &mut Faults) {
    match template {
        Value::String(text) => {
            for name in names_in(text) {
                if !known.contains(&name) {
                    let fix = choices(name, known.iter().copied());
                    faults.add(place, format!("there is no placeholder `{name}`; {fix}"));
                } else if !text.contains(&format!("${{{name}}}")) {
                    faults.add(place, format!("close the placeholder, as in ${{{name}}}"));
                }
            }
        }
        Value::Array(items) => {
            for (place, item) in place.each(items) {
                check(item, known, &place, faults);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                check(field, known, &place.key(key.clone()), faults);
            }
        }
        _ => {}
    }
}

pub(crate) fn fill_text(text: &str, values: &Values<'_>) -> String {
    let mut filled = text.to_owned();
    for (name, value) in values {
        let value = match value {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            other => other.to_string(),
        };
        filled = filled.replace(&format!("${{{name}}}"), &value);
    }
    filled
}

/// Fills in all text within `template`. A text that is only a placeholder becomes its value, which
/// may be a number or a map, and a field that would be null is left out.
pub(super) fn fill(template: &Value, values: &Values<'_>) -> Value {
    match template {
        Value::String(text) => {
            let only_name = text
                .strip_prefix("${")
                .and_then(|rest| rest.strip_suffix('}'));
            match values.iter().find(|(name, _)| Some(*name) == only_name) {
                Some((_, value)) => value.clone(),
                None => fill_text(text, values).into(),
            }
        }
        Value::Array(items) => items.iter().map(|item| fill(item, values)).collect(),
        Value::Object(fields) => {
            let filled = fields
                .iter()
                .map(|(key, field)| (key.clone(), fill(field, values)));
            filled.filter(|(_, field)| !field.is_null()).collect()
        }
        other => other.clone(),
    }
}
