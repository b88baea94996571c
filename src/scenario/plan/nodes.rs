//! Turns the settings of a `nodes` step into a template for each kind of node, and a function that
//! makes the nodes.
//!
//! A kind here is one entry of the step's `mix`, such as a machine size, and not an API kind.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::devices::add_device_models;
use super::node_topology::NodeTopology;
use super::shares::{Shares, refuse_other_settings};
use super::shorthand::{ShortTaint, add_labels};
use super::source::{Maker, NewNode};
use crate::base::limits::MAX_PADDING_BYTES;
use crate::input::{Decoding, Document, Faults, Place, ShortOrLong, Written};
use crate::k8s::merge::append;
use crate::k8s::names::{self, HOSTNAME, PLATFORM_LABELS};
use crate::k8s::{NodeInstance, NodeTemplate, Object, Quantity, sync_cordon_taint};
use crate::scenario::spec::{NodeKindSpec, NodesSpec, TaintSpec};

const MAX_PADDING: Quantity = Quantity::from_units(MAX_PADDING_BYTES);
/// A kubelet reports at most this many images in its node's status.
const MAX_REPORTED_IMAGES: usize = 50;

/// A planned node group: the function that makes its nodes, and their templates.
pub(super) struct PlannedNodes {
    pub make: Maker<NewNode>,
    /// The template of each kind of node.
    pub samples: Vec<Arc<NodeTemplate>>,
    /// A DeviceClass for each driver of the nodes' devices.
    pub classes: Vec<Arc<Object>>,
}

/// Plans a group of `count` nodes. Returns `None` after adding an error to `faults` that prevents
/// further planning.
pub(super) fn plan_nodes(
    spec: &NodesSpec,
    template: Option<Document>,
    count: u64,
    place: &Place,
    faults: &mut Faults,
) -> Option<PlannedNodes> {
    let common = common_manifest(spec, template, place, faults)?;
    let only_kind = [NodeKindSpec::default()];
    let kinds = if spec.mix.is_empty() {
        &only_kind
    } else {
        &spec.mix[..]
    };
    let mut common_devices = IndexMap::new();
    add_device_models(
        &mut common_devices,
        &spec.devices.0,
        &place.key("devices"),
        faults,
    );
    let mut devices_of_kinds = Vec::new();
    let mut classes = Vec::new();
    let mut templates = Vec::new();
    for (kind_place, kind) in place.key("mix").each(kinds) {
        let mut devices = common_devices.clone();
        add_device_models(
            &mut devices,
            &kind.devices.0,
            &kind_place.key("devices"),
            faults,
        );
        for model in devices.values() {
            classes.extend(faults.ok_or_record(model.class(&place.key("devices"))));
        }
        devices_of_kinds.push(devices);
        let mut value = common.clone();
        add_capacity(
            &mut value,
            &kind.capacity,
            &kind_place.key("capacity"),
            faults,
        );
        add_labels(&mut value, &kind.labels, &kind_place.key("labels"), faults);
        add_taints(&mut value, &kind.taints, &kind_place.key("taints"), faults);
        let document = Document {
            value,
            place: place.generated(),
        };
        templates.push(faults.ok_or_record(NodeTemplate::decode(document, Decoding::Strict))?);
    }
    let weights: Vec<_> = spec.mix.iter().map(|kind| kind.weight).collect();
    for (place, kind) in place.key("mix").each(&spec.mix) {
        refuse_other_settings(&kind.other_settings, &place, faults);
    }
    let shares = Shares::new(&weights, count, &place.key("mix"), faults);
    let topology = NodeTopology::new(spec, place, faults);
    let group_name = spec.name.clone();
    let samples = templates.clone();
    let make: Maker<NewNode> = Arc::new(move |draw| {
        let kind = shares.kind_of(draw.ordinal, draw.seed);
        let template = templates[kind].clone();
        let name = format!("{group_name}-{}", draw.ordinal);
        let mut labels = template.node.metadata.labels.clone();
        labels.insert(HOSTNAME.to_owned(), name.clone());
        topology.add_labels(draw.ordinal as usize, &mut labels);
        let devices = devices_of_kinds[kind].values();
        let objects = devices.map(|model| model.slice_for(&name)).collect();
        let instance = NodeInstance {
            template,
            name,
            labels,
        };
        Ok(NewNode { instance, objects })
    });
    Some(PlannedNodes {
        make,
        samples,
        classes,
    })
}

/// Returns the manifest that all kinds of the group start from.
fn common_manifest(
    spec: &NodesSpec,
    template: Option<Document>,
    place: &Place,
    faults: &mut Faults,
) -> Option<Value> {
    let mut node = match template {
        Some(document) => {
            let template = faults.ok_or_record(NodeTemplate::decode(document, Decoding::Strict))?;
            template.manifest.clone()
        }
        None => json!({"apiVersion": "v1", "kind": "Node", "status": {
            "capacity": {"cpu": "4", "memory": "32Gi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
        }}),
    };
    let without_identity = json!({
        "metadata": {"name": null, "uid": null, "resourceVersion": null},
        "spec": {},
        "status": {},
    });
    json_patch::merge(&mut node, &without_identity);
    for (key, value) in PLATFORM_LABELS {
        let label = &mut node["metadata"]["labels"][key];
        if label.is_null() {
            *label = value.into();
        }
    }
    if spec.unschedulable {
        node["spec"]["unschedulable"] = true.into();
    }
    add_capacity(&mut node, &spec.capacity, &place.key("capacity"), faults);
    add_labels(&mut node, &spec.labels, &place.key("labels"), faults);
    add_taints(&mut node, &spec.taints, &place.key("taints"), faults);
    if spec.unschedulable {
        sync_cordon_taint(&mut node);
    }
    if let Some(size) = &spec.padding {
        let bytes = faults.at(&place.key("padding"), padding_bytes(size))?;
        pad(&mut node, bytes);
    }
    Some(node)
}

/// Sets amounts in the node's capacity, and in its allocatable resources if it lists them.
fn add_capacity(
    node: &mut Value,
    capacity: &IndexMap<String, Written<Quantity>>,
    place: &Place,
    faults: &mut Faults,
) {
    for (resource, amount) in capacity {
        let Some(amount) = faults.at(
            &place.key(resource.clone()),
            check_capacity(resource, amount),
        ) else {
            continue;
        };
        let status = &mut node["status"];
        status["capacity"][resource] = json!(amount);
        if status["allocatable"].is_object() {
            status["allocatable"][resource] = json!(amount);
        }
    }
}

fn check_capacity(resource: &str, amount: &Written<Quantity>) -> Result<Quantity, String> {
    // Nodes offer the resource `pods`, though no pod may request it.
    if resource != "pods" {
        names::check_resource_name(resource)?;
    }
    amount.value()
}

fn add_taints(node: &mut Value, taints: &[TaintSpec], place: &Place, faults: &mut Faults) {
    for (taint_place, taint) in place.each(taints) {
        if let Some(taint) = faults.at(&taint_place, taint_fields(taint)) {
            append(&mut node["spec"]["taints"], taint);
        }
    }
}

fn taint_fields(taint: &TaintSpec) -> Result<Value, String> {
    let text = match taint {
        ShortOrLong::Long(fields) => return Ok(fields.clone()),
        ShortOrLong::Short(text) => text,
    };
    let ShortTaint { key, value, effect } = ShortTaint::parse(text);
    let Some(effect) = effect else {
        return Err(format!(
            "`{text}` has no effect; write it like {text}:NoSchedule"
        ));
    };
    Ok(json!({"key": key, "value": value.unwrap_or(""), "effect": effect}))
}

fn padding_bytes(size: &Written<Quantity>) -> Result<usize, String> {
    let size = size.value()?;
    if size > MAX_PADDING {
        return Err(format!("use at most {MAX_PADDING}"));
    }
    Ok((size.millis() / 1000) as usize)
}

/// Grows a node's JSON to about `bytes`, first with images and then with an annotation.
fn pad(node: &mut Value, bytes: usize) {
    let mut missing = bytes.saturating_sub(node.to_string().len());
    for index in 0..MAX_REPORTED_IMAGES {
        let repository = format!("registry.example.com/padding/image-{index}");
        let image = json!({
            "names": [format!("{repository}@sha256:{index:064x}"), format!("{repository}:v1")],
            "sizeBytes": 100_000_000,
        });
        let size_with_comma = image.to_string().len() + 1;
        if size_with_comma > missing {
            break;
        }
        append(&mut node["status"]["images"], image);
        missing -= size_with_comma;
    }
    if missing > 0 {
        node["metadata"]["annotations"]["schedbench/padding"] = "x".repeat(missing).into();
    }
}
