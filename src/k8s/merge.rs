//! Helpers for changing manifests while they are JSON.

use serde_json::{Map, Value};

/// Returns the JSON merge patch that turns `old` into `new`.
pub(crate) fn difference(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else {
        return new.clone();
    };
    let mut patch = Map::new();
    for key in old.keys() {
        if !new.contains_key(key) {
            patch.insert(key.clone(), Value::Null);
        }
    }
    for (key, new_value) in new {
        let old_value = old.get(key);
        if old_value != Some(new_value) {
            let change = difference(old_value.unwrap_or(&Value::Null), new_value);
            patch.insert(key.clone(), change);
        }
    }
    Value::Object(patch)
}

/// Adds an item to a list that may not exist yet.
pub(crate) fn append(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        absent => *absent = Value::Array(vec![item]),
    }
}

/// Iterates over a JSON array. Anything else counts as empty.
#[cfg(feature = "live")]
pub(crate) fn items(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}
