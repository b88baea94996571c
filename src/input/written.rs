//! Values that a user writes as one word or number, such as `30s`, `4Gi` or `80%`.

use std::fmt;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A type whose values are written as one word or number.
pub(crate) trait Scalar: Copy {
    /// What an error message says was expected, when the input has something else, such as a list.
    const EXPECTED: &str;

    /// Parses a value. The error says what is wrong and how to fix it.
    fn parse(text: &str) -> Result<Self, String>;

    /// Returns the type's name and definition in the JSON Schema of scenario files.
    #[cfg(test)]
    fn schema() -> (&'static str, schemars::Schema) {
        let definition = schemars::json_schema!({"type": ["string", "number"]});
        ("Amount", definition)
    }
}

/// A typed value that a user gave, in a file or to a builder.
///
/// A builder cannot fail, so a faulty value is kept as its error message. That is reported with the
/// value's location when the scenario is checked, together with all other errors.
#[derive(Clone, Debug)]
pub(crate) struct Written<T> {
    value: Result<T, String>,
    /// The value as text, which is what it serializes to. Stored results identify their workload by
    /// a hash over the serialized steps, so the spelling of a value must never change.
    spelling: String,
}

impl<T: Scalar> Written<T> {
    pub fn parse(text: impl Into<String>) -> Self {
        let spelling = text.into();
        Self {
            value: T::parse(&spelling),
            spelling,
        }
    }

    /// Wraps a value that was given as a Rust type and has been checked. `spelling` is how a file
    /// would write it.
    pub fn spelt(value: Result<T, String>, spelling: String) -> Self {
        Self { value, spelling }
    }

    /// Returns the value, or what is wrong with it.
    pub fn value(&self) -> Result<T, String> {
        self.value.clone()
    }
}

impl<T> Serialize for Written<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.spelling)
    }
}

impl<'de, T: Scalar> Deserialize<'de> for Written<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer
            .deserialize_any(NumberOrText(T::EXPECTED))
            .map(Self::parse)
    }
}

#[cfg(test)]
impl<T: Scalar> schemars::JsonSchema for Written<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        let (name, _) = T::schema();
        name.into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let (_, definition) = T::schema();
        definition
    }
}

/// A serde visitor that reads text, or a number as the text that spells it. Its field describes the
/// expected value in error messages.
pub(crate) struct NumberOrText(pub &'static str);

macro_rules! visit_as_text {
    ($($method:ident: $scalar:ty),*) => {
        $(fn $method<E>(self, scalar: $scalar) -> Result<String, E> {
            Ok(scalar.to_string())
        })*
    };
}

impl Visitor<'_> for NumberOrText {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    visit_as_text!(visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);
}
