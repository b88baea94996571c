//! Decodes and checks a manifest of any kind. The registry in `kinds` says how each kind is read.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::api::{self, ObjectMeta};
use super::body::Body;
use super::kinds::{self, Decoder};
use super::object::{Object, group_of_manifest};
use super::reader::Reader;
use super::template::{NodeTemplate, PodTemplate};
use super::validation;
use crate::base::Result;
use crate::input::{Decoding, Document, Faults, Place, suggestion};

#[derive(Clone, Debug)]
pub(crate) enum Manifest {
    Pod(Arc<PodTemplate>),
    Node(Arc<NodeTemplate>),
    Other(Arc<Object>),
}

impl Manifest {
    pub fn decode(document: Document, mode: Decoding) -> Result<Self> {
        Self::decode_with_unknown_fields(document, mode, &mut BTreeSet::new())
    }

    /// Decodes a manifest, and adds the fields that lenient decoding ignores to `unknown_fields`.
    pub fn decode_with_unknown_fields(
        document: Document,
        mode: Decoding,
        unknown_fields: &mut BTreeSet<String>,
    ) -> Result<Self> {
        let mut faults = Faults::default();
        let manifest = Self::read(Reader {
            document,
            mode,
            unknown_fields,
            faults: &mut faults,
        });
        faults.finish_with(manifest)
    }

    fn read(mut reader: Reader<'_>) -> Result<Self> {
        check_kind(&reader.document)?;
        let kind = kinds::of_manifest(&reader.document.value);
        let place = reader.document.place.clone();
        let input = kind.and_then(|kind| kind.scheduler_input);
        match input.map(|input| input.decoder) {
            Some(Decoder::Pod) => {
                let pod: api::Pod = reader.read()?;
                validation::check_pod(&pod, &place, reader.faults);
                let unknown_fields = match reader.mode {
                    Decoding::PassOn => reader.unknown_fields.clone(),
                    _ => BTreeSet::new(),
                };
                let template = PodTemplate::new(reader.document.value, pod, unknown_fields, place);
                Ok(Self::Pod(template))
            }
            Some(Decoder::Node) => {
                let node: api::Node = reader.read()?;
                validation::check_node(&node, &place, reader.faults);
                let template = NodeTemplate::new(reader.document.value, node, place);
                Ok(Self::Node(template))
            }
            Some(Decoder::Object(decode_body)) => {
                Object::read(reader, kind, decode_body).map(Self::Other)
            }
            None => Object::read(reader, kind, |_| Ok(Body::Inert)).map(Self::Other),
        }
    }

    pub fn metadata(&self) -> &ObjectMeta {
        match self {
            Self::Pod(template) => &template.pod.metadata,
            Self::Node(template) => &template.node.metadata,
            Self::Other(object) => &object.metadata,
        }
    }
}

impl PodTemplate {
    /// Decodes a manifest that must be a Pod.
    pub fn decode(document: Document, mode: Decoding) -> Result<Arc<Self>> {
        let place = document.place.clone();
        match Manifest::decode(document, mode)? {
            Manifest::Pod(template) => Ok(template),
            _ => Err(place.key("kind").error("expected a Pod")),
        }
    }

    /// Returns a template with the naming and the origin of this one, and another manifest.
    pub fn revised(&self, manifest: Value, place: Place, mode: Decoding) -> Result<Arc<Self>> {
        let document = Document {
            value: manifest,
            place,
        };
        // Fields that were passed on stay in the manifest, and must not be refused now.
        let mode = if self.unknown_fields.is_empty() {
            mode
        } else {
            Decoding::PassOn
        };
        let template = Self::decode(document, mode)?;
        let template = Self::renamed(template, self.naming.clone());
        Ok(Self::with_origin(template, self.origin.clone()))
    }
}

impl Object {
    /// Decodes a manifest that schedbench has made from the input at `place`.
    pub fn generated(value: Value, place: &Place) -> Result<Arc<Self>> {
        let document = Document {
            value,
            place: place.generated(),
        };
        match Manifest::decode(document, Decoding::Strict)? {
            Manifest::Other(object) => Ok(object),
            _ => Err(place.error("expected an object other than a Pod or a Node")),
        }
    }
}

impl NodeTemplate {
    /// Decodes a manifest that must be a Node.
    pub fn decode(document: Document, mode: Decoding) -> Result<Arc<Self>> {
        let place = document.place.clone();
        match Manifest::decode(document, mode)? {
            Manifest::Node(template) => Ok(template),
            _ => Err(place.key("kind").error("expected a Node")),
        }
    }
}

/// Refuses a manifest whose `kind` is missing or misspelt.
fn check_kind(document: &Document) -> Result<()> {
    let Document { value, place } = document;
    let Some(kind) = value["kind"].as_str().filter(|kind| !kind.is_empty()) else {
        return Err(place.error("this is not a Kubernetes object; give it `apiVersion` and `kind`"));
    };
    if !kind.chars().all(|letter| letter.is_ascii_alphanumeric()) {
        let message = format!("`{kind}` is not a kind; write it in plain letters, such as Node");
        return Err(place.key("kind").error(message));
    }
    if kinds::of_manifest(value).is_some() || !kinds::is_built_in_group(group_of_manifest(value)) {
        return Ok(());
    }
    // The registry does not have every built-in kind, so only a name that is one letter away counts
    // as misspelt.
    let known_names = kinds::read_by_scheduler().map(|known| known.name);
    if let Some(meant) = suggestion(kind, known_names)
        && strsim::damerau_levenshtein(&kind.to_lowercase(), &meant.to_lowercase()) <= 1
    {
        let message = format!("unknown kind `{kind}`; did you mean `{meant}`?");
        return Err(place.key("kind").error(message));
    }
    Ok(())
}
