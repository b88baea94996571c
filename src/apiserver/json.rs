//! Helpers that read and change JSON of any shape, as clients may send it. Unlike `Value`'s own
//! mutable indexing, none of them can panic.

use serde_json::{Map, Value};

/// Returns the string in `value`, or the empty string if it is not a string.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

/// Returns the items of an array, or no items if `value` is not an array.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the items of the array `owner[field]`, or no items if there is no such array.
pub(super) fn items_mut<'a>(owner: &'a mut Value, field: &str) -> &'a mut [Value] {
    owner
        .get_mut(field)
        .and_then(Value::as_array_mut)
        .map_or(&mut [], Vec::as_mut_slice)
}

/// Returns the fields of `value`, which becomes an empty object if it is anything else.
pub(super) fn fields(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        other => {
            *other = Value::Object(Map::new());
            fields(other)
        }
    }
}

/// Returns `owner[field]`, which is added as null if it is missing.
pub(super) fn get_or_insert<'a>(owner: &'a mut Value, field: &str) -> &'a mut Value {
    fields(owner).entry(field).or_insert(Value::Null)
}

/// Sets the field, or removes it if `value` is null.
pub(super) fn set(owner: &mut Value, field: &str, value: impl Into<Value>) {
    match value.into() {
        Value::Null => _ = fields(owner).shift_remove(field),
        value => *get_or_insert(owner, field) = value,
    }
}

/// Sets the field if it is missing or an empty string.
pub(super) fn set_default(owner: &mut Value, field: &str, value: impl Into<Value>) {
    if owner[field].is_null() || owner[field] == "" {
        set(owner, field, value);
    }
}

/// Removes null fields at every depth, because the API server treats them as missing.
pub(super) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            if fields.values().any(Value::is_null) {
                fields.retain(|_, field| !field.is_null());
            }
            for field in fields.values_mut() {
                drop_nulls(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}

/// Returns the current time in seconds since the Unix epoch.
pub(super) fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Formats seconds since the Unix epoch as an RFC 3339 timestamp.
pub(super) fn format_time(second: i64) -> Value {
    jiff::Timestamp::from_second(second)
        .unwrap_or(jiff::Timestamp::MAX)
        .to_string()
        .into()
}

/// Parses an RFC 3339 timestamp into seconds since the Unix epoch.
pub(super) fn parse_time(time: &Value) -> Option<i64> {
    text(time).parse().ok().map(jiff::Timestamp::as_second)
}
