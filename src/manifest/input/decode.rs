//! A serde deserializer over parsed values that speaks to the person who wrote the file: it knows the path of every
//! field, reports all misspelt fields at once, and treats null as absent, as Kubernetes does.
//!
//! Generic code here is compiled once for each of hundreds of types, so it only hands over to code that is not.

use std::cell::RefCell;
use std::fmt;
use std::sync::LazyLock;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Unexpected, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::{Map, Value};

use super::{Faults, Place, Segment, choices};
use crate::manifest::api::fields_without_effect;
use crate::model::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decoding {
    Strict,
    /// Strict, but field names match in any letter case, as in scheduler_perf.
    AnyCase,
    /// Unknown fields are passed over and listed. For dumps of clusters of any version.
    Lenient,
}

pub(crate) struct Decoded<T> {
    pub value: T,
    /// Paths of the fields that lenient decoding passed over.
    pub unknown: Vec<Vec<Segment>>,
    /// Fields in the wrong letter case, parents first, each with its proper name.
    miscased: Vec<(Vec<Segment>, &'static str)>,
}

impl<T> Decoded<T> {
    /// Gives the fields of `value`, which this was decoded from, their proper letter case.
    pub fn mend_case(&self, value: &mut Value) {
        for (path, proper) in self.miscased.iter().rev() {
            let Some((Segment::Key(written), parents)) = path.split_last() else { continue };
            let parent = parents.iter().try_fold(&mut *value, |value, segment| match segment {
                Segment::Key(key) => value.get_mut(&**key),
                Segment::Index(index) => value.get_mut(index),
            });
            if let Some(Value::Object(fields)) = parent
                && let Some(field) = fields.shift_remove(&**written)
            {
                fields.insert((*proper).to_owned(), field);
            }
        }
    }
}

pub(crate) fn decode<T: DeserializeOwned>(value: &Value, place: &Place) -> Result<T> {
    decode_with(value, place, Decoding::Strict).map(|decoded| decoded.value)
}

pub(crate) fn decode_with<T: DeserializeOwned>(value: &Value, place: &Place, mode: Decoding) -> Result<Decoded<T>> {
    let session = Session { mode, unknown: RefCell::default(), miscased: RefCell::default() };
    match T::deserialize(Field { value, trail: None, session: &session }) {
        Ok(value) => {
            let Decoded { unknown, miscased, .. } = session.conclude(place)?;
            Ok(Decoded { value, unknown, miscased })
        }
        Err(problem) => Err(session.fail(place, problem)),
    }
}

struct Session {
    mode: Decoding,
    unknown: RefCell<Vec<(Vec<Segment>, String)>>,
    miscased: RefCell<Vec<(Vec<Segment>, &'static str)>>,
}

impl Session {
    fn conclude(self, place: &Place) -> Result<Decoded<()>> {
        self.misspellings(place).finish()?;
        let unknown = self.unknown.into_inner().into_iter().map(|(path, _)| path).collect();
        Ok(Decoded { value: (), unknown, miscased: self.miscased.into_inner() })
    }

    fn fail(self, place: &Place, problem: Problem) -> Error {
        let (message, path) = *problem.0;
        let error = place_at(place, &path.unwrap_or_default()).error(message);
        self.misspellings(place).finish_with(Err::<(), _>(error.clone())).err().unwrap_or(error)
    }

    fn misspellings(&self, place: &Place) -> Faults {
        let mut faults = Faults::default();
        for (path, message) in self.unknown.borrow().iter().filter(|_| self.mode != Decoding::Lenient) {
            faults.add(&place_at(place, path), message.clone());
        }
        faults
    }
}

fn place_at(root: &Place, path: &[Segment]) -> Place {
    path.iter().fold(root.clone(), |place, segment| place.child(segment.clone()))
}

/// A message, and the path of the field once that is known.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.0)]
struct Problem(Box<(String, Option<Vec<Segment>>)>);

impl Problem {
    #[cold]
    #[inline(never)]
    fn under(mut self, parent: Option<&Trail<'_>>, step: Step<'_>) -> Self {
        self.0.1.get_or_insert_with(|| path_of(Some(&Trail { parent, step })));
        self
    }

    #[cold]
    #[inline(never)]
    fn worded(message: &dyn fmt::Display) -> Self {
        Self(Box::new((message.to_string(), None)))
    }
}

impl de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::worded(&message)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        let expected = expected.to_string();
        let wanted = match expected.as_str() {
            "u16" | "u32" | "u64" | "usize" => "a whole number from 0 up",
            "i32" | "i64" => "a whole number",
            "f64" => "a number",
            "a boolean" => "true or false",
            "a sequence" => "a list",
            "a string" => "text",
            other if other.starts_with("struct ") => "a map of fields",
            other => other,
        };
        let (found, is_scalar) = match found {
            Unexpected::Str(text) => (format!("the text {text:?}"), false),
            Unexpected::Bool(value) => (format!("{value}"), true),
            Unexpected::Unsigned(value) => (format!("{value}"), true),
            Unexpected::Signed(value) => (format!("{value}"), true),
            Unexpected::Float(value) => (format!("{value}"), true),
            Unexpected::Seq => ("a list".to_owned(), false),
            Unexpected::Map => ("a map".to_owned(), false),
            _ => ("nothing".to_owned(), false),
        };
        let fix = if is_scalar && wanted == "text" { "; put it in quotes" } else { "" };
        Self::custom(format_args!("expected {wanted}, found {found}{fix}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        match found {
            Unexpected::Unsigned(value) => Self::custom(format_args!("{value} is too large; use a smaller number")),
            _ => Self::invalid_type(found, expected),
        }
    }

    fn unknown_variant(given: &str, known: &'static [&'static str]) -> Self {
        let valid: Vec<&str> = known.iter().copied().filter(|word| !word.is_empty()).collect();
        let hint = super::suggestion(given, valid.iter().copied());
        let hint = hint.map_or(String::new(), |word| format!(" (did you mean `{word}`?)"));
        Self::custom(format_args!("unknown `{given}`{hint}; use one of: {}", valid.join(", ")))
    }

    fn unknown_field(given: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format_args!("unknown field `{given}`; {}", choices(given, known.iter().copied())))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format_args!("the field `{field}` is missing; add it"))
    }
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

struct Trail<'a> {
    parent: Option<&'a Trail<'a>>,
    step: Step<'a>,
}

fn path_of(trail: Option<&Trail<'_>>) -> Vec<Segment> {
    let mut path: Vec<Segment> = std::iter::successors(trail, |trail| trail.parent)
        .map(|trail| match trail.step {
            Step::Key(key) => Segment::Key(key.to_owned().into()),
            Step::Index(index) => Segment::Index(index),
        })
        .collect();
    path.reverse();
    path
}

#[derive(Clone, Copy)]
struct Field<'de, 'a> {
    value: &'de Value,
    trail: Option<&'a Trail<'a>>,
    session: &'a Session,
}

impl<'de, 'a> Field<'de, 'a> {
    #[inline(never)]
    fn read_child<S: DeserializeSeed<'de>>(
        self,
        step: Step<'_>,
        value: &'de Value,
        seed: S,
    ) -> Result<S::Value, Problem> {
        let trail = Trail { parent: self.trail, step };
        match seed.deserialize(Field { value, trail: Some(&trail), session: self.session }) {
            Err(problem) => Err(problem.under(self.trail, step)),
            value => value,
        }
    }

    fn is_not(self, expected: &dyn de::Expected) -> Problem {
        let found = match self.value {
            Value::Null => Unexpected::Unit,
            Value::Bool(value) => Unexpected::Bool(*value),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(value), _) => Unexpected::Unsigned(value),
                (_, Some(value)) => Unexpected::Signed(value),
                _ => Unexpected::Float(number.as_f64().unwrap_or(f64::NAN)),
            },
            Value::String(text) => Unexpected::Str(text),
            Value::Array(_) => Unexpected::Seq,
            Value::Object(_) => Unexpected::Map,
        };
        de::Error::invalid_type(found, expected)
    }

    /// A struct may be null, which leaves all of its fields out.
    #[inline(never)]
    fn entries(self, of: Option<StructFields>, expected: &dyn de::Expected) -> Result<Entries<'de, 'a>, Problem> {
        static NO_FIELDS: LazyLock<Map<String, Value>> = LazyLock::new(Map::new);
        let entries = match self.value {
            Value::Object(map) => map.iter(),
            Value::Null if of.is_some() => NO_FIELDS.iter(),
            _ => return Err(self.is_not(expected)),
        };
        Ok(Entries { map: self, entries, of, current: ("", self.value) })
    }

    /// The name under which a struct knows `key`, if it reads that field at all.
    fn resolve(self, key: &str, of: StructFields) -> Option<&'static str> {
        if let Some(field) = of.read.iter().find(|field| **field == key) {
            return Some(field);
        }
        let without_effect = fields_without_effect(of.name);
        let known = || of.read.iter().copied().chain(without_effect.split_ascii_whitespace());
        let path = || path_of(Some(&Trail { parent: self.trail, step: Step::Key(key) }));
        if known().any(|field| field == key) {
            return None;
        }
        if self.session.mode == Decoding::AnyCase
            && let Some(proper) = known().find(|field| field.eq_ignore_ascii_case(key))
        {
            self.session.miscased.borrow_mut().push((path(), proper));
            return of.read.contains(&proper).then_some(proper);
        }
        if without_effect != "*" {
            let fix = if self.session.mode == Decoding::Lenient { String::new() } else { choices(key, known()) };
            self.session.unknown.borrow_mut().push((path(), format!("unknown field `{key}`; {fix}")));
        }
        None
    }
}

macro_rules! whole_numbers {
    ($($method:ident)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            // YAML reads 1e3 as a float.
            match self.value.as_f64().filter(|number| self.value.is_f64() && number.fract() == 0.0) {
                Some(number) if (0.0..1e18).contains(&number) => visitor.visit_u64(number as u64),
                Some(number) if (-1e18..0.0).contains(&number) => visitor.visit_i64(number as i64),
                _ => self.deserialize_any(visitor),
            }
        })*
    };
}

impl<'de> de::Deserializer<'de> for Field<'de, '_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(value), _) => visitor.visit_u64(value),
                (_, Some(value)) => visitor.visit_i64(value),
                _ => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
            },
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Array(_) => self.deserialize_seq(visitor),
            Value::Object(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Array(items) => visitor.visit_seq(Items { list: self, items: items.iter().enumerate() }),
            _ => Err(self.is_not(&visitor)),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let entries = self.entries(None, &visitor)?;
        visitor.visit_map(entries)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        read: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let entries = self.entries(Some(StructFields { name, read }), &visitor)?;
        visitor.visit_map(entries)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.value {
            Value::String(word) => visitor.visit_enum(BorrowedStrDeserializer::new(word)),
            Value::Object(map) if map.len() == 1 => {
                let entries = self.entries(None, &visitor)?;
                visitor.visit_enum(de::value::MapAccessDeserializer::new(entries))
            }
            Value::Object(map) if map.len() > 1 => Err(de::Error::custom(format_args!(
                "expected exactly one of {}, found {}; indent its settings under it",
                variants.join(", "),
                map.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
            ))),
            other => Err(de::Error::custom(format_args!("expected one of {}, found {other}", variants.join(", ")))),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        // A label with no value is the empty string.
        if self.value.is_null() { visitor.visit_borrowed_str("") } else { self.deserialize_any(visitor) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    whole_numbers!(deserialize_i32 deserialize_i64 deserialize_u16 deserialize_u32 deserialize_u64);

    forward_to_deserialize_any! {
        bool i8 i16 i128 u8 u128 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

struct Items<'de, 'a> {
    list: Field<'de, 'a>,
    items: std::iter::Enumerate<std::slice::Iter<'de, Value>>,
}

impl<'de> de::SeqAccess<'de> for Items<'de, '_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        let Some((index, item)) = self.items.next() else { return Ok(None) };
        Ok(Some(self.list.read_child(Step::Index(index), item, seed)?))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

#[derive(Clone, Copy)]
struct StructFields {
    name: &'static str,
    read: &'static [&'static str],
}

struct Entries<'de, 'a> {
    map: Field<'de, 'a>,
    entries: serde_json::map::Iter<'de>,
    of: Option<StructFields>,
    current: (&'de str, &'de Value),
}

impl<'de> Entries<'de, '_> {
    /// Moves to the next entry that the reader wants, and gives the name that it knows the entry by.
    #[inline(never)]
    fn advance(&mut self) -> Option<&'de str> {
        self.entries.find_map(|(key, value)| {
            self.current = (key, value);
            match self.of {
                Some(fields) => self.map.resolve(key, fields).filter(|_| !value.is_null()),
                None => Some(key.as_str()),
            }
        })
    }
}

impl<'de> de::MapAccess<'de> for Entries<'de, '_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        let Some(name) = self.advance() else { return Ok(None) };
        match seed.deserialize(BorrowedStrDeserializer::<Problem>::new(name)) {
            Ok(key) => Ok(Some(key)),
            Err(problem) => Err(problem.under(self.map.trail, Step::Key(name))),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let (key, value) = self.current;
        self.map.read_child(Step::Key(key), value, seed)
    }
}
