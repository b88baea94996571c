//! A serde deserializer over parsed JSON values. It knows the path of every field, leaves out the
//! fields that an earlier attempt failed on, and treats null as absent, as Kubernetes does.
//!
//! serde stops at the first error, so `decode` makes repeated attempts in order to find them all.
//! The [`Session`] carries what was found from one attempt to the next.

use std::sync::LazyLock;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Unexpected, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::{Map, Value};

use super::decode_error::{DecodeError, WHOLE_NUMBER_LIMIT};
use super::path::{FieldPath, Segment};
use super::session::{Decoding, MiscasedField, Session, UnknownField};
use super::spelling::{choices, suggestion};

/// A struct that has a field of this name accepts any field that it does not know.
const ANY_OTHER_FIELD: &str = "*";

type FieldNames = &'static [&'static str];

/// Makes one attempt to read `value`, which stops at the first fault.
pub(super) fn deserialize<T: DeserializeOwned>(
    value: &Value,
    session: &Session,
) -> Result<T, DecodeError> {
    T::deserialize(Field {
        value,
        path: None,
        session,
    })
}

/// A [`Segment`] that borrows its key.
#[derive(Clone, Copy)]
enum BorrowedSegment<'a> {
    Key(&'a str),
    Index(usize),
}

/// A path as a linked list on the stack, so that reading a valid field allocates nothing for it.
struct BorrowedPath<'a> {
    parent: Option<&'a BorrowedPath<'a>>,
    segment: BorrowedSegment<'a>,
}

/// Returns the path that leads one `segment` down from `parent`.
fn owned_path(parent: Option<&BorrowedPath<'_>>, segment: BorrowedSegment<'_>) -> FieldPath {
    let last = BorrowedPath { parent, segment };
    let mut path: FieldPath = std::iter::successors(Some(&last), |link| link.parent)
        .map(|link| match link.segment {
            BorrowedSegment::Key(key) => Segment::Key(key.to_owned().into()),
            BorrowedSegment::Index(index) => Segment::Index(index),
        })
        .collect();
    path.reverse();
    path
}

/// Gives an error its path, unless a field further down already has.
#[cold]
#[inline(never)]
fn with_path(
    mut error: DecodeError,
    parent: Option<&BorrowedPath<'_>>,
    segment: BorrowedSegment<'_>,
) -> DecodeError {
    error
        .0
        .path
        .get_or_insert_with(|| owned_path(parent, segment));
    error
}

/// The deserializer of one value within a document.
#[derive(Clone, Copy)]
struct Field<'de, 'a> {
    value: &'de Value,
    /// The root has no path.
    path: Option<&'a BorrowedPath<'a>>,
    session: &'a Session,
}

impl<'de, 'a> Field<'de, 'a> {
    #[inline(never)]
    fn read_child<S: DeserializeSeed<'de>>(
        self,
        segment: BorrowedSegment<'_>,
        value: &'de Value,
        seed: S,
    ) -> Result<S::Value, DecodeError> {
        let path = BorrowedPath {
            parent: self.path,
            segment,
        };
        let child = Field {
            value,
            path: Some(&path),
            session: self.session,
        };
        seed.deserialize(child)
            .map_err(|error| with_path(error, self.path, segment))
    }

    fn wrong_type(self, expected: &dyn de::Expected) -> DecodeError {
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

    /// Starts to read this value as a map, or as a struct if `struct_fields` are given. A struct
    /// may be null, which leaves all of its fields out.
    #[inline(never)]
    fn entries(
        self,
        struct_fields: Option<FieldNames>,
        expected: &dyn de::Expected,
    ) -> Result<Entries<'de, 'a>, DecodeError> {
        static NO_FIELDS: LazyLock<Map<String, Value>> = LazyLock::new(Map::new);
        let entries = match self.value {
            Value::Object(map) => map.iter(),
            Value::Null if struct_fields.is_some() => NO_FIELDS.iter(),
            _ => return Err(self.wrong_type(expected)),
        };
        Ok(Entries {
            map: self,
            entries,
            struct_fields,
            current: ("", self.value),
        })
    }

    /// Whether an earlier attempt failed on the child at `segment`.
    fn is_faulty(self, segment: BorrowedSegment<'_>) -> bool {
        let faulty = &self.session.faulty;
        !faulty.is_empty() && faulty.contains(&owned_path(self.path, segment))
    }

    /// Returns the name under which a struct knows `key`. A key that is unknown or in the wrong
    /// letter case is recorded in the session.
    fn resolve(self, key: &str, fields: FieldNames) -> Option<&'static str> {
        if let Some(field) = fields.iter().find(|field| **field == key) {
            return Some(field);
        }
        let path = || owned_path(self.path, BorrowedSegment::Key(key));
        if matches!(self.session.mode, Decoding::AnyCase | Decoding::PassOn)
            && let Some(proper_name) = fields.iter().find(|field| field.eq_ignore_ascii_case(key))
        {
            self.session.miscased.borrow_mut().push(MiscasedField {
                path: path(),
                proper_name,
            });
            return Some(proper_name);
        }
        if !fields.contains(&ANY_OTHER_FIELD) {
            let known = fields.iter().copied();
            let is_fault = match self.session.mode {
                Decoding::Strict | Decoding::AnyCase => true,
                Decoding::PassOn => suggestion(key, known.clone()).is_some(),
                Decoding::Lenient => false,
            };
            self.session.unknown.borrow_mut().push(UnknownField {
                path: path(),
                message: is_fault
                    .then(|| format!("unknown field `{key}`; {}", choices(key, known))),
            });
        }
        None
    }
}

/// Writes methods that accept a float without a fraction, because YAML reads 1e3 as a float.
macro_rules! whole_numbers {
    ($($method:ident)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
            let float = self.value.as_f64().filter(|_| self.value.is_f64());
            match float.filter(|number| number.fract() == 0.0) {
                Some(number) if (0.0..WHOLE_NUMBER_LIMIT).contains(&number) => {
                    visitor.visit_u64(number as u64)
                }
                Some(number) if (-WHOLE_NUMBER_LIMIT..0.0).contains(&number) => {
                    visitor.visit_i64(number as i64)
                }
                _ => self.deserialize_any(visitor),
            }
        })*
    };
}

impl<'de> de::Deserializer<'de> for Field<'de, '_> {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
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

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        match self.value {
            Value::Array(items) => visitor.visit_seq(Items {
                list: self,
                items: items.iter().enumerate(),
            }),
            _ => Err(self.wrong_type(&visitor)),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        let entries = self.entries(None, &visitor)?;
        visitor.visit_map(entries)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: FieldNames,
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        let entries = self.entries(Some(fields), &"a map of fields")?;
        visitor.visit_map(entries)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        match self.value {
            Value::String(word) => visitor.visit_enum(BorrowedStrDeserializer::new(word)),
            Value::Object(map) if map.len() == 1 => {
                let entries = self.entries(None, &visitor)?;
                visitor.visit_enum(de::value::MapAccessDeserializer::new(entries))
            }
            Value::Object(map) if map.len() > 1 => Err(de::Error::custom(format_args!(
                "expected exactly one of {}, found {}; indent its settings under it",
                variants.join(", "),
                map.keys()
                    .map(String::as_str)
                    .collect::<Vec<_>>()
                    .join(", ")
            ))),
            other => Err(de::Error::custom(format_args!(
                "expected one of {}, found {other}",
                variants.join(", ")
            ))),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        if self.value.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        // A label with no value is the empty string.
        if self.value.is_null() {
            visitor.visit_borrowed_str("")
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        visitor.visit_unit()
    }

    whole_numbers!(deserialize_i32 deserialize_i64 deserialize_u16 deserialize_u32 deserialize_u64);

    forward_to_deserialize_any! {
        bool i8 i16 i128 u8 u128 f32 f64 char str bytes byte_buf
        unit unit_struct tuple tuple_struct identifier
    }
}

/// Hands the items of a list to serde, without those that an earlier attempt failed on.
struct Items<'de, 'a> {
    list: Field<'de, 'a>,
    items: std::iter::Enumerate<std::slice::Iter<'de, Value>>,
}

impl<'de> Items<'de, '_> {
    #[inline(never)]
    fn advance(&mut self) -> Option<(usize, &'de Value)> {
        self.items
            .find(|(index, _)| !self.list.is_faulty(BorrowedSegment::Index(*index)))
    }
}

impl<'de> de::SeqAccess<'de> for Items<'de, '_> {
    type Error = DecodeError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, DecodeError> {
        let Some((index, item)) = self.advance() else {
            return Ok(None);
        };
        self.list
            .read_child(BorrowedSegment::Index(index), item, seed)
            .map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

/// Hands the entries of a map, or the fields of a struct, to serde.
struct Entries<'de, 'a> {
    map: Field<'de, 'a>,
    entries: serde_json::map::Iter<'de>,
    /// The fields that the struct has. It is `None` for a map, which takes any key.
    struct_fields: Option<FieldNames>,
    /// The entry whose key was handed out last.
    current: (&'de str, &'de Value),
}

impl<'de> Entries<'de, '_> {
    /// Moves to the next entry that the type wants, and returns the name that the type knows it by.
    #[inline(never)]
    fn advance(&mut self) -> Option<&'de str> {
        for (key, value) in &mut self.entries {
            self.current = (key, value);
            if self.map.is_faulty(BorrowedSegment::Key(key)) {
                continue;
            }
            let Some(fields) = self.struct_fields else {
                return Some(key);
            };
            if let Some(name) = self.map.resolve(key, fields)
                && !value.is_null()
            {
                return Some(name);
            }
        }
        None
    }
}

impl<'de> de::MapAccess<'de> for Entries<'de, '_> {
    type Error = DecodeError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, DecodeError> {
        let Some(name) = self.advance() else {
            return Ok(None);
        };
        match seed.deserialize(BorrowedStrDeserializer::<DecodeError>::new(name)) {
            Ok(key) => Ok(Some(key)),
            Err(error) => Err(with_path(error, self.map.path, BorrowedSegment::Key(name))),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, DecodeError> {
        let (key, value) = self.current;
        self.map.read_child(BorrowedSegment::Key(key), value, seed)
    }
}
