use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::Place;
use crate::model::{Error, Result};

const LARGEST_FILE: u64 = 2 << 30;
const DEEPEST_NESTING: usize = 100;

/// The text of one input file, kept so that a fault found later can still be given its line.
#[derive(Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
}

/// A parsed YAML or JSON value and where it came from.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    pub value: Value,
    pub place: Place,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into() })
    }

    /// Reads UTF-8, or the UTF-16 that a byte order mark announces.
    pub fn read(path: &Path) -> Result<Arc<Self>> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| {
                bytes.try_reserve_exact(file.metadata()?.len().min(LARGEST_FILE) as usize)?;
                file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)
            })
            .map_err(|error| Error::input(format!("{name}: cannot be read: {error}; check the path")))?;
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(Error::input(format!("{name}: is over the limit of 2 GiB; split it")));
        }
        // Plain UTF-8 is taken in place, since a cluster's dump may be a good part of memory.
        let (text, malformed) = match String::from_utf8(bytes) {
            Ok(text) if !text.starts_with('\u{feff}') => (text, false),
            other => {
                let bytes = other.map_or_else(|error| error.into_bytes(), String::into_bytes);
                let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
                (text.into_owned(), malformed)
            }
        };
        if let Some(offset) = text.find('\0').or_else(|| text.find('\u{fffd}').filter(|_| malformed)) {
            let line = text[..offset].matches('\n').count() + 1;
            return Err(Error::input(format!("{name}:{line}: is not UTF-8 text; save the file as UTF-8")));
        }
        Ok(Self::new(name, text))
    }

    /// Every document that is not empty.
    pub fn documents(self: &Arc<Self>) -> Result<Vec<Document>> {
        let values = match self.text.trim_start().starts_with(['{', '[']).then(|| self.parse_json()) {
            Some(Ok(values)) => values,
            // YAML's flow style opens like JSON, and takes comments and trailing commas too.
            Some(Err(json_error)) if self.name.ends_with(".json") => self.parse_yaml().map_err(|_| json_error)?,
            _ => self.parse_yaml()?,
        };
        let filled = values.into_iter().filter(|value| !value.is_null());
        Ok(filled.enumerate().map(|(index, value)| Document { value, place: Place::document(self, index) }).collect())
    }

    /// The file's only document. `what` says what it should hold.
    pub fn document(self: &Arc<Self>, what: &str) -> Result<Document> {
        let mut documents = self.documents()?.into_iter();
        match (documents.next(), documents.next()) {
            (Some(document), None) => Ok(document),
            (None, _) => Err(Error::input(format!("{}: is empty; it should hold {what}", self.name))),
            (_, Some(second)) => {
                Err(second.place.error(format!("a second document; the file should hold only {what}")))
            }
        }
    }

    fn parse_json(&self) -> Result<Vec<Value>> {
        let stream = serde_json::Deserializer::from_str(&self.text).into_iter::<UniqueKeys>();
        stream.map(|value| value.map(|value| value.0)).collect::<Result<_, _>>().map_err(|error| {
            let text = error.to_string();
            let problem = text.rsplit_once(" at line ").map_or(text.as_str(), |(problem, _)| problem);
            Error::input(format!("{}:{}:{}: not valid JSON: {problem}", self.name, error.line(), error.column()))
        })
    }

    fn parse_yaml(&self) -> Result<Vec<Value>> {
        // Limits grow with the text, so that an honest file of any size passes and an alias bomb does not.
        let items = self.text.len() * 2 + 2_000_000;
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_nodes: items,
                max_events: items * 2,
                max_documents: items,
                max_aliases: items,
                max_anchors: items,
                max_merge_keys: items,
                max_total_scalar_bytes: items * 32,
                max_depth: DEEPEST_NESTING,
                enforce_alias_anchor_ratio: false,
            },
            legacy_octal_numbers: true,
            with_snippet: false,
        };
        serde_saphyr::from_str_multiple_with_options(&self.text, options).map_err(|error| {
            let at = error.location().map_or(String::new(), |at| format!(":{}:{}", at.line(), at.column()));
            let text = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let problem = text.rsplit_once(" at line ").map_or(text.as_str(), |(problem, _)| problem);
            Error::input(format!("{}{at}: not valid YAML: {problem}", self.name))
        })
    }
}

/// A JSON value in which no key is given twice; `Value` alone would keep the last in silence.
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

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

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
            if map.contains_key(&key) {
                return Err(de::Error::custom(format!("the key `{key}` is given twice; remove one")));
            }
            map.insert(key, entries.next_value::<UniqueKeys>()?.0);
        }
        Ok(Value::Object(map))
    }
}
