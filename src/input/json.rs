//! Parses JSON and notices a key that is given twice. serde_json's `Value` alone would keep the
//! last value silently.

use serde::Deserialize;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;
use serde_json::map::Entry;
use serde_json::{Map, Value};

/// Parses one value, and says whether any key was given twice. Of two equal keys, the last counts.
pub(crate) fn parse_json_noting_repeats(text: &str) -> serde_json::Result<(Value, bool)> {
    match serde_json::from_str(text) {
        Ok(UniqueKeys(value)) => Ok((value, false)),
        Err(error) if error.is_data() => serde_json::from_str(text).map(|value| (value, true)),
        Err(error) => Err(error),
    }
}

/// Parses values that follow one another. A key that is given twice is an error.
pub(super) fn parse_stream(text: &str) -> serde_json::Result<Vec<Value>> {
    serde_json::Deserializer::from_str(text)
        .into_iter()
        .map(|value| value.map(|UniqueKeys(value)| value))
        .collect()
}

/// Formats an error of [`parse_stream`]. serde_json's message always ends with the line and column,
/// so it is shown whole and no position goes before it.
pub(super) fn explain(error: &serde_json::Error) -> String {
    let fix = match error.classify() {
        Category::Eof => "; close what is still open, or get the file again if it is cut off",
        Category::Syntax => "; correct the text there",
        // This is a key that is given twice, whose message has its fix already.
        Category::Data | Category::Io => "",
    };
    format!("not valid JSON: {error}{fix}")
}

/// A JSON value that fails to deserialize if one of its maps has a key twice.
struct UniqueKeys(Value);

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(UniqueKeysVisitor).map(Self)
    }
}

struct UniqueKeysVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $scalar:ty),*) => {
        $(fn $method<E>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        })*
    };
}

impl<'de> Visitor<'de> for UniqueKeysVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a JSON value")
    }

    visit_scalars!(visit_i64: i64, visit_u64: u64, visit_f64: f64);
    visit_scalars!(visit_bool: bool, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(UniqueKeys(item)) = items.next_element()? {
            list.push(item);
        }
        Ok(Value::Array(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            match map.entry(key) {
                Entry::Vacant(entry) => entry.insert(entries.next_value::<UniqueKeys>()?.0),
                Entry::Occupied(entry) => {
                    return Err(de::Error::custom(format!(
                        "the key `{}` is given twice; remove one",
                        entry.key()
                    )));
                }
            };
        }
        Ok(Value::Object(map))
    }
}
