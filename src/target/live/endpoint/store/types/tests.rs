use std::collections::BTreeMap;

use k8s_openapi::api::{apps::v1 as apps, core::v1 as core, storage::v1 as storage};
use serde::de::value::{Error, StrDeserializer};
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::json;

use super::check_types;
use crate::manifest::input::Place;
use crate::model::generated::assert_current;

/// Gives a decoder one of whatever it asks for, and notes what that was.
#[derive(Default)]
struct Tracer {
    /// The type of the field being read.
    asked: String,
    structs: BTreeMap<&'static str, String>,
}

macro_rules! scalars {
    ($($method:ident $name:literal $visit:ident($value:expr);)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.asked += $name;
            visitor.$visit($value)
        })*
    };
}

/// Passes for a time too.
const TEXT: &str = "2000-01-01T00:00:00Z";

impl<'de> Deserializer<'de> for &mut Tracer {
    type Error = Error;

    scalars! {
        deserialize_string "text" visit_str(TEXT);
        deserialize_bool "bool" visit_bool(true);
        deserialize_i32 "i32" visit_i32(1);
        deserialize_i64 "i64" visit_i64(1);
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let expected = (&visitor as &dyn serde::de::Expected).to_string();
        self.asked += ["Quantity", "IntOrString"].into_iter().find(|name| expected.contains(name)).unwrap_or(&expected);
        visitor.visit_str(TEXT)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        self.asked += name;
        visitor.visit_newtype_struct(StrDeserializer::new(TEXT))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.asked += "[]";
        visitor.visit_seq(Parts { tracer: self, left: vec![""], read: None })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.asked += "{}";
        visitor.visit_map(Parts { tracer: self, left: vec![""], read: None })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        // An object's own kind takes only one value.
        let is_fixed = |field: &str| fields.contains(&"metadata") && ["apiVersion", "kind"].contains(&field);
        let left = fields.iter().rev().copied().filter(|field| !is_fixed(field)).collect();
        let (outer, mut read) = (std::mem::take(&mut self.asked), String::new());
        let value = visitor.visit_map(Parts { tracer: self, left, read: Some(&mut read) });
        let other = self.structs.insert(name, read.clone());
        assert!(other.is_none_or(|other| other == read), "two structs are named {name}");
        self.asked = outer + name;
        value
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct enum identifier
        ignored_any
    }
}

struct Parts<'a> {
    tracer: &'a mut Tracer,
    left: Vec<&'static str>,
    /// A struct's fields so far.
    read: Option<&'a mut String>,
}

impl<'de> SeqAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.left.pop().map(|_| seed.deserialize(&mut *self.tracer)).transpose()
    }
}

impl<'de> MapAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.left.last().map(|key| seed.deserialize(StrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (key, value) = (self.left.pop().unwrap(), seed.deserialize(&mut *self.tracer));
        if let Some(read) = &mut self.read {
            **read += &format!(" {key}:{}", std::mem::take(&mut self.tracer.asked));
        }
        value
    }
}

#[test]
fn the_fields_are_those_of_the_api() {
    let mut tracer = Tracer::default();
    core::Pod::deserialize(&mut tracer).unwrap();
    core::Node::deserialize(&mut tracer).unwrap();
    core::Service::deserialize(&mut tracer).unwrap();
    core::PersistentVolume::deserialize(&mut tracer).unwrap();
    core::ReplicationController::deserialize(&mut tracer).unwrap();
    apps::ReplicaSet::deserialize(&mut tracer).unwrap();
    apps::StatefulSet::deserialize(&mut tracer).unwrap();
    storage::StorageClass::deserialize(&mut tracer).unwrap();
    let lines: String = tracer.structs.iter().map(|(name, fields)| format!("{name}{fields}\n")).collect();
    assert_current("src/target/live/endpoint/store/types/fields.txt", &lines);
}

#[test]
fn every_field_of_a_wrong_type_is_named() {
    let check = |kind, object| check_types(kind, &object, &Place::described("it")).map_err(|error| error.to_string());
    let sound = json!({"env": [{"name": "a", "value": null}], "livenessProbe": {"tcpSocket": {"port": 80}}, "new": 1});
    let pod = |container| json!({"metadata": {"creationTimestamp": null}, "spec": {"containers": [container]}});
    assert_eq!(check("Pod", pod(sound)), Ok(()));
    assert_eq!(check("ConfigMap", json!({"data": {"a": 1}})), Ok(()));

    let faulty = json!({"env": [{"value": 1}], "tty": "true", "args": "a", "resources": {"limits": {"cpu": []}}});
    let faults = check("Pod", pod(faulty)).unwrap_err();
    for fault in [
        "it: spec.containers[0].env[0].value: expected text, found 1; put it in quotes",
        "tty: expected true or false",
        "args: expected a list",
        "limits.cpu: expected",
    ] {
        assert!(faults.contains(fault), "{faults}");
    }
    let fault = check("StorageClass", json!({"parameters": {"iops": 3000}})).unwrap_err();
    assert!(fault.contains("parameters.iops: expected text"), "{fault}");
    assert!(check("Node", json!({"metadata": {"creationTimestamp": "today"}})).is_err());
}
