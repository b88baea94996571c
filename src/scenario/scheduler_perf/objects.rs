//! Makes the nodes and other objects that scheduler_perf's ops create. Each `_maker` function
//! returns a [`Maker`], which a run calls once for each object. Most also return a sample object,
//! which planning checks.

use std::sync::Arc;

use serde_json::{Value, json};

use super::blueprint::{Blueprint, Contents};
use super::file::{AllocatableStrategy, CreateNodes};
use crate::base::Result;
use crate::input::{Decoding, Document, Place};
use crate::k8s::api::{MIGRATED_PLUGINS, ObjectMeta};
use crate::k8s::names::HOSTNAME;
use crate::k8s::{Labels, Manifest, Naming, NodeInstance, NodeTemplate, Object};
use crate::scenario::plan::{Draw, Maker, NewNode};

pub(super) fn patched(mut document: Document, patch: &Value) -> Document {
    json_patch::merge(&mut document.value, patch);
    document
}

/// Sets `kind` and `apiVersion` if the manifest has no kind. Node and pod templates may leave out
/// their kind.
pub(super) fn with_default_kind(document: Document, kind: &str) -> Document {
    if document.value["kind"].is_null() {
        patched(document, &json!({"apiVersion": "v1", "kind": kind}))
    } else {
        document
    }
}

/// Decides how the objects of the op with index `op` are named. Upstream adds random characters to
/// a `generateName`. Here the op's index and an ordinal keep the names apart instead.
pub(super) fn naming(metadata: &ObjectMeta, op: usize, place: &Place) -> Result<Naming> {
    match Naming::of(metadata) {
        Naming::Numbered(prefix) if prefix.is_empty() => Err(place
            .key("metadata")
            .error("give it a `name` or a `generateName`")),
        Naming::Numbered(prefix) if prefix == format!("node-{op}-") => Ok(Naming::Numbered(prefix)),
        Naming::Numbered(prefix) => Ok(Naming::Numbered(format!("{prefix}{op}-"))),
        fixed => Ok(fixed),
    }
}

pub(super) fn decode_object(document: Document) -> Result<Arc<Object>> {
    let place = document.place.clone();
    match Manifest::decode(document, Decoding::AnyCase)? {
        Manifest::Other(object) => Ok(object),
        _ => Err(place
            .key("kind")
            .error("a pod or a node cannot be used here")),
    }
}

pub(super) fn object_maker(
    blueprint: Blueprint,
    op: usize,
    namespace: Option<String>,
) -> Result<(Arc<Object>, Maker<Arc<Object>>)> {
    blueprint.maker(Contents::DifferByObject, move |document, draw| {
        let unnamed = decode_object(document.clone())?;
        let name = naming(&unnamed.metadata, op, &document.place)?.name(draw.ordinal);
        let metadata = json!({"name": name, "generateName": null, "namespace": namespace});
        decode_object(patched(document, &json!({"metadata": metadata})))
    })
}

/// Makes the manifests with which `updateAny` replaces existing objects.
pub(super) fn update_maker(
    blueprint: Blueprint,
    namespace: Option<String>,
) -> Result<Maker<Manifest>> {
    let patch = json!({"metadata": {"namespace": namespace}});
    let decode = move |document, _| Manifest::decode(patched(document, &patch), Decoding::AnyCase);
    let (_, make) = blueprint.maker(Contents::SameForAll, decode)?;
    Ok(make)
}

/// Returns a sample node template and the maker of an op's nodes. `strategies` is the createNodes
/// op, whose strategies prepare each node. Without it, as for churn, nodes are sent as they are and
/// get no hostname label.
pub(super) fn node_maker(
    blueprint: Blueprint,
    op: usize,
    strategies: Option<CreateNodes>,
) -> Result<(Arc<NodeTemplate>, Maker<NewNode>)> {
    let (sample, make_template) = blueprint.maker(Contents::SameForAll, |document, _| {
        NodeTemplate::decode(with_default_kind(document, "Node"), Decoding::AnyCase)
    })?;
    let make: Maker<NewNode> = Arc::new(move |draw| {
        let template = make_template(draw)?;
        let name = naming(&template.node.metadata, op, &template.place)?.name(draw.ordinal);
        let mut labels = template.node.metadata.labels.clone();
        let mut objects = Vec::new();
        if let Some(strategies) = &strategies {
            labels.insert(HOSTNAME.to_owned(), name.clone());
            // Only the first strategy that the op has applies.
            if let Some(strategy) = &strategies.node_allocatable_strategy {
                objects.push(make_csi_node(&name, strategy, &template.place)?);
            } else {
                apply_label_strategy(strategies, draw, &mut labels);
            }
        }
        let instance = NodeInstance {
            template,
            name,
            labels,
        };
        Ok(NewNode { instance, objects })
    });
    Ok((sample, make))
}

/// Gives a node the next of the op's label values in turn, or a value that no other node has.
fn apply_label_strategy(op: &CreateNodes, draw: Draw, labels: &mut Labels) {
    if let Some(strategy) = &op.label_node_prepare_strategy {
        let values = &strategy.label_values;
        let value = values.get(draw.ordinal as usize % values.len().max(1));
        labels.insert(
            strategy.label_key.clone(),
            value.cloned().unwrap_or_default(),
        );
    } else if let Some(strategy) = &op.unique_node_label_strategy {
        let unique = draw.seed.numbered(draw.ordinal.into()).0;
        labels.insert(strategy.label_key.clone(), format!("{unique:016x}"));
    }
}

/// Makes the CSINode that holds a node's limits on volumes.
fn make_csi_node(name: &str, strategy: &AllocatableStrategy, place: &Place) -> Result<Arc<Object>> {
    let drivers = strategy.csi_node_allocatable.iter();
    let drivers: Vec<Value> = drivers
        .map(|(driver, limit)| json!({"name": driver, "nodeID": name, "allocatable": limit}))
        .collect();
    let migrated_plugins = strategy.migrated_plugins.join(",");
    let value = json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "CSINode",
        "metadata": {"name": name, "annotations": {MIGRATED_PLUGINS: migrated_plugins}},
        "spec": {"drivers": drivers},
    });
    decode_object(Document {
        value,
        place: place.generated(),
    })
}
