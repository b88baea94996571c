//! The deserializer's error type. It rewords serde's errors for the person who wrote the file.

use std::fmt;

use serde::de::{self, Unexpected};

use super::path::FieldPath;
use super::spelling::{choices, suggestion};

/// A float is read as a whole number only if its size is below this.
pub(super) const WHOLE_NUMBER_LIMIT: f64 = 1e18;

/// Why a field could not be read. The details are boxed so that the result of reading each field
/// stays small.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub(super) struct DecodeError(pub Box<Details>);

#[derive(Debug)]
pub(super) struct Details {
    pub message: String,
    /// The path of the faulty field. The deserializer fills it in as the error passes through.
    pub path: Option<FieldPath>,
}

impl DecodeError {
    #[cold]
    #[inline(never)]
    fn new(message: &dyn fmt::Display) -> Self {
        Self(Box::new(Details {
            message: message.to_string(),
            path: None,
        }))
    }
}

impl de::Error for DecodeError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(&message)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        let expected = expected.to_string();
        let wanted = in_plain_words(&expected);
        let wants_number = wanted.contains("number");
        let fix = match found {
            Unexpected::Str(text) if wants_number && text.parse().is_ok_and(f64::is_finite) => {
                "; remove the quotes"
            }
            Unexpected::Str("true" | "false") if expected == "a boolean" => "; remove the quotes",
            Unexpected::Float(value) if wants_number && value >= WHOLE_NUMBER_LIMIT => {
                return Self::custom(format_args!("{value:e} is too large; use a smaller number"));
            }
            Unexpected::Bool(_) if wanted == "text" => {
                "; put it in quotes, since YAML takes y, n, yes, no, on and off for true or false"
            }
            Unexpected::Unsigned(_) | Unexpected::Signed(_) | Unexpected::Float(_)
                if wanted == "text" =>
            {
                "; put it in quotes"
            }
            _ => "",
        };
        let found = describe(found);
        Self::custom(format_args!("expected {wanted}, found {found}{fix}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        match found {
            Unexpected::Unsigned(value) => {
                Self::custom(format_args!("{value} is too large; use a smaller number"))
            }
            _ => Self::invalid_type(found, expected),
        }
    }

    fn unknown_variant(given: &str, known: &'static [&'static str]) -> Self {
        let valid: Vec<&str> = known
            .iter()
            .copied()
            .filter(|word| !word.is_empty())
            .collect();
        let hint = match suggestion(given, valid.iter().copied()) {
            Some(word) => format!(" (did you mean `{word}`?)"),
            None => String::new(),
        };
        Self::custom(format_args!(
            "unknown `{given}`{hint}; use one of: {}",
            valid.join(", ")
        ))
    }

    fn unknown_field(given: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format_args!(
            "unknown field `{given}`; {}",
            choices(given, known.iter().copied())
        ))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format_args!("the field `{field}` is missing; add it"))
    }
}

/// Translates serde's name for a Rust type. serde tells what it expected only by such a name, and a
/// name that is not listed here is shown as it is.
fn in_plain_words(expected: &str) -> &str {
    match expected {
        "u16" | "u32" | "u64" | "usize" => "a whole number from 0 up",
        "i32" | "i64" => "a whole number",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        "a string" => "text",
        other => other,
    }
}

fn describe(found: Unexpected<'_>) -> String {
    match found {
        Unexpected::Str(text) => format!("the text {text:?}"),
        Unexpected::Bool(value) => value.to_string(),
        Unexpected::Unsigned(value) => value.to_string(),
        Unexpected::Signed(value) => value.to_string(),
        Unexpected::Float(value) => value.to_string(),
        Unexpected::Seq => "a list".to_owned(),
        Unexpected::Map => "a map".to_owned(),
        _ => "nothing".to_owned(),
    }
}
