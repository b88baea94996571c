//! Makes the pods, nodes and other objects that scheduler_perf's ops create. Each `_maker` function
//! returns a [`Maker`], which a run calls once for each object. Most also return a sample object,
//! which planning checks.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::file::{AllocatableStrategy, CreateNodes};
use super::go_template::GoTemplate;
use crate::base::{Fingerprint, Result, Seed};
use crate::input::{Decoding, Document, Place};
use crate::k8s::api::{MIGRATED_PLUGINS, ObjectMeta};
use crate::k8s::names::HOSTNAME;
use crate::k8s::{
    Labels, Manifest, Naming, NodeInstance, NodeTemplate, Object, PodInstance, PodTemplate,
};
use crate::scenario::plan::{Draw, Maker, NewNode, NewPod};

/// A manifest that is the same for every object of an op, or is rendered for each.
pub(super) enum Blueprint {
    Fixed(Document),
    Rendered(GoTemplate),
}

/// Whether decoding one manifest gives each object something of its own, such as a name.
#[derive(Clone, Copy)]
enum Contents {
    SameForAll,
    DifferByObject,
}

impl Blueprint {
    /// Returns the node that upstream makes when an op names no template.
    pub fn built_in_node(op: usize, place: Place) -> Self {
        let value = json!({
            "metadata": {"generateName": format!("node-{op}-")},
            "status": {
                "capacity": {"cpu": "4", "memory": "32Gi", "pods": "110"},
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        });
        Self::Fixed(Document { value, place })
    }

    /// Returns the pod that upstream makes when neither an op nor its case names a template.
    pub fn built_in_pod(place: Place) -> Self {
        let amounts = json!({"cpu": "100m", "memory": "500Mi"});
        let container = json!({
            "name": "pause",
            "image": "registry.k8s.io/pause:3.10",
            "ports": [{"containerPort": 80}],
            "resources": {"requests": amounts, "limits": amounts},
        });
        let value = json!({
            "metadata": {"generateName": "pod-"},
            "spec": {"containers": [container]},
        });
        Self::Fixed(Document { value, place })
    }

    pub fn document(&self, index: u64) -> Result<Document> {
        match self {
            Self::Fixed(document) => Ok(document.clone()),
            Self::Rendered(template) => template.render(index),
        }
    }

    /// Returns a sample object and the maker of all objects. If what `decode` makes of a
    /// manifest is the same for every object, equal manifests are decoded only once.
    fn maker<T: Clone + Send + Sync + 'static>(
        self,
        contents: Contents,
        decode: impl Fn(Document, Draw) -> Result<T> + Send + Sync + 'static,
    ) -> Result<(T, Maker<T>)> {
        let first_draw = Draw {
            seed: Seed(0),
            ordinal: 0,
            index: 0,
        };
        let sample = decode(self.document(0)?, first_draw)?;
        let make: Maker<T> = match (self, contents) {
            (Self::Fixed(_), Contents::SameForAll) => {
                let shared = sample.clone();
                Arc::new(move |_| Ok(shared.clone()))
            }
            (Self::Rendered(template), Contents::SameForAll) => maker_by_text(template, decode),
            (blueprint, Contents::DifferByObject) => {
                Arc::new(move |draw| decode(blueprint.document(draw.index)?, draw))
            }
        };
        Ok((sample, make))
    }
}

/// Returns a maker that decodes each text of a template once. Many have only a few, such as one for
/// each value of a label.
fn maker_by_text<T: Clone + Send + Sync + 'static>(
    template: GoTemplate,
    decode: impl Fn(Document, Draw) -> Result<T> + Send + Sync + 'static,
) -> Maker<T> {
    const MAX_TEXTS: usize = 4096;

    let decoded = Mutex::new(FxHashMap::<Fingerprint, T>::default());
    Arc::new(move |draw| {
        let text = template.text(draw.index)?;
        let key = Fingerprint::of(&text);
        let mut decoded = decoded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = decoded.get(&key) {
            return Ok(known.clone());
        }
        let made = decode(template.parse_text(draw.index, text)?, draw)?;
        if decoded.len() < MAX_TEXTS {
            decoded.insert(key, made.clone());
        }
        Ok(made)
    })
}

fn patched(mut document: Document, patch: &Value) -> Document {
    json_patch::merge(&mut document.value, patch);
    document
}

/// Sets `kind` and `apiVersion` if the manifest has no kind. Node and pod templates may leave out
/// their kind.
fn with_default_kind(document: Document, kind: &str) -> Document {
    if document.value["kind"].is_null() {
        patched(document, &json!({"apiVersion": "v1", "kind": kind}))
    } else {
        document
    }
}

/// Decides how the objects of the op with index `op` are named. Upstream adds random characters to
/// a `generateName`. Here the op's index and an ordinal keep the names apart instead.
fn naming(metadata: &ObjectMeta, op: usize, place: &Place) -> Result<Naming> {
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

/// What an op adds to each of its pods.
#[derive(Default)]
pub(super) struct PodExtras {
    pub volumes: Option<VolumeTemplates>,
    /// How many pods in a row get the same value of the label `signature`.
    pub signature_batch: Option<u64>,
}

/// The manifests from which each pod gets a PersistentVolume and a PersistentVolumeClaim of its
/// own.
pub(super) struct VolumeTemplates {
    pub volume: Document,
    pub claim: Document,
}

pub(super) fn pod_maker(
    blueprint: Blueprint,
    op: usize,
    namespace: &str,
    extras: PodExtras,
    decoding: Decoding,
) -> Result<(Arc<PodTemplate>, Maker<NewPod>)> {
    let (sample, make_template) =
        pod_template_maker(blueprint, op, namespace.to_owned(), &extras, decoding)?;
    let namespace = namespace.to_owned();
    let volume_objects = move |index| match &extras.volumes {
        Some(templates) => bound_volume(templates, &namespace, index),
        None => Ok(Vec::new()),
    };
    // Making the first pod's volume now finds errors in the templates during planning, and not
    // during the run.
    volume_objects(0)?;
    let make: Maker<NewPod> = Arc::new(move |draw| {
        Ok(NewPod {
            volume_objects: volume_objects(draw.index)?,
            ..PodInstance::of(make_template(draw)?, draw.ordinal).into()
        })
    });
    Ok((sample, make))
}

fn pod_template_maker(
    blueprint: Blueprint,
    op: usize,
    namespace: String,
    extras: &PodExtras,
    decoding: Decoding,
) -> Result<(Arc<PodTemplate>, Maker<Arc<PodTemplate>>)> {
    let has_volumes = extras.volumes.is_some();
    let signature_batch = extras.signature_batch;
    let contents = if has_volumes || signature_batch.is_some() {
        Contents::DifferByObject
    } else {
        Contents::SameForAll
    };
    blueprint.maker(contents, move |document, draw| {
        let mut patch = json!({"metadata": {"namespace": namespace}});
        if let Some(size) = signature_batch {
            let batch = draw.index / size.max(1);
            patch["metadata"]["labels"] = json!({"signature": format!("signature-label-{batch}")});
        }
        if has_volumes {
            let claim = json!({"claimName": claim_name(draw.index)});
            patch["spec"] = json!({"volumes": [{"name": "vol", "persistentVolumeClaim": claim}]});
        }
        let document = patched(with_default_kind(document, "Pod"), &patch);
        let template = PodTemplate::decode(document, decoding)?;
        let naming = naming(&template.pod.metadata, op, &template.place)?;
        Ok(PodTemplate::renamed(template, naming))
    })
}

fn claim_name(pod_index: u64) -> String {
    format!("pvc-{pod_index}")
}

/// Makes the volume and the claim of the pod with this index, already bound to each other.
fn bound_volume(
    templates: &VolumeTemplates,
    namespace: &str,
    index: u64,
) -> Result<Vec<Arc<Object>>> {
    let VolumeTemplates { volume, claim } = templates;
    let volume_name = format!("{namespace}-vol-{index}");
    let claim_name = claim_name(index);
    let mut volume_spec = json!({
        "claimRef": {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "namespace": namespace,
            "name": claim_name,
        },
    });
    if volume.value["spec"]["csi"].is_object() {
        volume_spec["csi"] = json!({"volumeHandle": volume_name});
    } else if volume.value["spec"]["awsElasticBlockStore"].is_object() {
        volume_spec["awsElasticBlockStore"] = json!({"volumeID": format!("vol-{index}")});
    }
    let volume_patch = json!({
        "metadata": {"name": volume_name},
        "spec": volume_spec,
        "status": {"phase": "Bound"},
    });
    let claim_patch = json!({
        "metadata": {"name": claim_name, "namespace": namespace},
        "spec": {"volumeName": volume_name},
        "status": {"phase": "Bound"},
    });
    Ok(vec![
        decode_object(patched(volume.clone(), &volume_patch))?,
        decode_object(patched(claim.clone(), &claim_patch))?,
    ])
}
