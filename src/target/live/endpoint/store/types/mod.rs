//! Checks the type of every field of an object. One number or boolean where text belongs would stop a scheduler from
//! reading the object's whole kind.
//!
//! `fields.txt` lists the fields of the kinds that a scheduler watches and that have free text beyond what `Manifest`
//! reads. A test derives it from k8s-openapi, whose own decoders would be a twentieth of a release build.

#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use rustc_hash::FxHashMap;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::manifest::input::{Place, check_with};
use crate::model::Result;

/// By struct and field. A line of the file is a struct's name, then `field:type` for each field.
static FIELDS: LazyLock<FxHashMap<(&str, &str), Type>> = LazyLock::new(|| {
    let structs = include_str!("fields.txt").lines().filter_map(|line| line.split_once(' '));
    let fields = structs.flat_map(|(name, fields)| {
        let fields = fields.split(' ').filter_map(|field| field.split_once(':'));
        fields.map(move |(field, kind)| ((name, field), Type(kind)))
    });
    fields.collect()
});

pub(super) fn check_types(kind: &str, object: &Value, place: &Place) -> Result<()> {
    match FIELDS.get_key_value(&(kind, "metadata")) {
        Some(((kind, _), _)) => check_with(Type(kind), object, place),
        None => Ok(()),
    }
}

/// A scalar's or struct's name, `[]` before a list's items, or `{}` before a map's values.
#[derive(Clone, Copy)]
struct Type<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for Type<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        match self.0 {
            "text" => String::deserialize(input).map(drop),
            "bool" => bool::deserialize(input).map(drop),
            "i32" => i32::deserialize(input).map(drop),
            "i64" => i64::deserialize(input).map(drop),
            "IntOrString" => IntOrString::deserialize(input).map(drop),
            "Quantity" => Quantity::deserialize(input).map(drop),
            "Time" => Time::deserialize(input).map(drop),
            "FieldsV1" => Ok(()),
            list if list.starts_with("[]") => input.deserialize_seq(self),
            _ => input.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for Type<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.starts_with("[]") { "a list" } else { "a map" })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Nullable(Type(&self.0[2..])))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(key) = entries.next_key::<&str>()? {
            if let Some(kind) = self.0.strip_prefix("{}").map(Type).or_else(|| FIELDS.get(&(self.0, key)).copied()) {
                entries.next_value_seed(Nullable(kind))?;
            }
        }
        Ok(())
    }
}

/// Go reads a null as the zero value of any type.
struct Nullable<'a>(Type<'a>);

impl<'de> DeserializeSeed<'de> for Nullable<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Nullable<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        self.0.deserialize(input)
    }
}
