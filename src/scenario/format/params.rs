//! Replaces `$name` and `${name}` in a scenario file with the values of its params.

use serde_json::Value;

use crate::base::limits::MAX_PARAM_BYTES;
use crate::input::{Faults, Place, suggestion};
use crate::scenario::spec::Params;

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

/// Puts params into the values of one scenario. A whole value `$name` becomes the param, whatever
/// its type. `${name}` within text becomes the param's text, and `$$` becomes `$`.
pub(super) struct Substitution<'a> {
    params: &'a Params,
    /// How much more the params may expand to. A small file could otherwise fill all memory.
    bytes_left: usize,
}

impl<'a> Substitution<'a> {
    pub fn of(params: &'a Params) -> Self {
        Self {
            params,
            bytes_left: MAX_PARAM_BYTES,
        }
    }

    /// Replaces the params in `value` and in everything within it.
    pub fn apply(&mut self, value: &mut Value, place: &Place, faults: &mut Faults) {
        if self.is_over_limit() {
            return;
        }
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.apply(item, &place.index(index), faults);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.apply(field, &place.key(key.clone()), faults);
                }
            }
            Value::String(text) if text.contains('$') => {
                let replaced = match text.strip_prefix('$').filter(|name| is_name(name)) {
                    Some(name) => self.expand(name).cloned(),
                    None => self.interpolate(text).map(Value::from),
                };
                if let Some(replaced) = faults.at(place, replaced) {
                    *value = replaced;
                }
            }
            _ => {}
        }
    }

    pub fn is_over_limit(&self) -> bool {
        self.bytes_left == 0
    }

    /// Returns a param's value, and counts its size against the limit.
    fn expand(&mut self, name: &str) -> Result<&'a Value, String> {
        let value = look_up(name, self.params)?;
        self.bytes_left = self.bytes_left.saturating_sub(bytes_of(value));
        if self.is_over_limit() {
            let limit = MAX_PARAM_BYTES >> 20;
            return Err(format!(
                "the params expand to over the limit of {limit} MiB; use `{name}` less often"
            ));
        }
        Ok(value)
    }

    fn interpolate(&mut self, text: &str) -> Result<String, String> {
        let mut done = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('$') {
            done.push_str(before);
            let braced = after
                .strip_prefix('{')
                .and_then(|inner| inner.split_once('}'));
            if let Some((name, following)) = braced
                && is_name(name)
            {
                match self.expand(name)? {
                    Value::String(text) => done.push_str(text),
                    other => done.push_str(&other.to_string()),
                }
                rest = following;
            } else {
                done.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
        Ok(done + rest)
    }
}

/// Estimates the memory that a copy of `value` takes.
fn bytes_of(value: &Value) -> usize {
    let content = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(bytes_of).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| key.len() + bytes_of(field))
            .sum(),
        _ => 0,
    };
    size_of::<Value>() + content
}

fn look_up<'a>(name: &str, params: &'a Params) -> Result<&'a Value, String> {
    let fix = || match suggestion(name, params.keys().map(String::as_str)) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "add it under `params`, or write `$$` for a plain dollar sign".to_owned(),
    };
    params
        .get(name)
        .ok_or_else(|| format!("unknown param `{name}`; {}", fix()))
}
