//! Caches the JSON of the pods and nodes in requests, so that a request is written by joining
//! pieces of text. What the objects of one template have in common is rendered only once.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use super::node_list::{NodeFormat, NodeText};
use super::sink::Sink;
use crate::base::PodId;
use crate::extender::api::node_key;
use crate::k8s::{NodeInstance, RequestOverrides, TemplateId};
use crate::scheduler::cluster::{NodeState, Pod};

/// Each cache of the JSON that a template's objects share is cleared when it reaches this size.
const MAX_SHARED_TEXTS: usize = 4096;

/// Returns the UID under which extenders know a simulated pod.
pub(in crate::extender) fn uid(pod: PodId) -> String {
    format!("00000000-0000-4000-8000-{:012x}", pod.serial)
}

fn members_of(object: Option<Value>) -> Map<String, Value> {
    match object {
        Some(Value::Object(members)) => members,
        _ => Map::new(),
    }
}

/// Renders the members other than `left_out`, each after a comma.
fn further_members(members: &Map<String, Value>, left_out: &[&str]) -> String {
    let kept = members
        .iter()
        .filter(|(key, _)| !left_out.contains(&key.as_str()));
    kept.map(|(key, value)| format!(",{}:{value}", Value::from(key.as_str())))
        .collect()
}

/// Renders the part of an object that all objects of its template share: the metadata other than
/// the `own` members, the brace that closes the metadata, and the other top-level members. The
/// caller writes the `own` members before this text, and the object's closing brace after it.
fn shared_text(mut object: Map<String, Value>, own: &[&str]) -> String {
    let metadata = members_of(object.shift_remove("metadata"));
    let rest_of_metadata = further_members(&metadata, own);
    let rest_of_object = further_members(&object, &["apiVersion", "kind"]);
    format!("{rest_of_metadata}}}{rest_of_object}")
}

/// Renders all of a pod but its name, UID and node. The spec comes last and stays open, so that the
/// `nodeName` of a preemption victim can follow.
fn shared_pod_text(pod: &Pod) -> String {
    let mut object = members_of(Some(pod.instance().to_manifest()));
    let mut spec = members_of(object.shift_remove("spec"));
    let containers = spec.shift_remove("containers").unwrap_or_else(|| json!([]));
    let before_spec = shared_text(object, &["name", "uid"]);
    let rest_of_spec = further_members(&spec, &["nodeName"]);
    format!(r#"{before_spec},"spec":{{"containers":{containers}{rest_of_spec}"#)
}

/// The shared text of pods, by their template and request overrides. Those two decide the whole
/// text, so an entry never goes stale.
#[derive(Default)]
pub(super) struct PodTexts(FxHashMap<(TemplateId, Option<Arc<RequestOverrides>>), String>);

impl PodTexts {
    /// Writes a whole pod, with `node` as its `nodeName` if it has one.
    pub fn write(&mut self, out: &mut impl Sink, pod: &Pod, node: Option<&str>) {
        if self.0.len() >= MAX_SHARED_TEXTS {
            self.0.clear();
        }
        let key = (pod.spec.template.id, pod.demand.overrides.clone());
        let shared = self.0.entry(key).or_insert_with(|| shared_pod_text(pod));
        out.put(r#"{"metadata":{"name":"#);
        out.put_quoted(&pod.name());
        out.put(r#","uid":"#);
        out.put_quoted(&uid(pod.id));
        out.put(shared);
        if let Some(node) = node {
            out.put(r#","nodeName":"#);
            out.put_quoted(node);
        }
        out.put("}}");
    }
}

/// The JSON of one node.
pub(in crate::extender) struct RenderedNode {
    /// The version of the node that was rendered.
    source: Arc<NodeInstance>,
    /// The [`node_key`] of the name.
    pub key: u64,
    /// The name as a JSON string.
    pub quoted_name: Box<str>,
    /// The start of the object, with its name and labels. It is empty if only names are sent.
    own: Box<str>,
    /// The rest of the object, which the nodes of a template share. It is empty if `own` is.
    shared: Rc<str>,
}

impl RenderedNode {
    pub fn text(&self) -> NodeText<'_> {
        NodeText {
            quoted_name: &self.quoted_name,
            object: [&self.own, &self.shared],
        }
    }
}

/// The JSON of each node that has been in a request. An entry is current for as long as its
/// `source` is the same `Arc` that the node has, because any change gives the node a new one.
#[derive(Default)]
pub(super) struct NodeTexts {
    by_id: Vec<Option<RenderedNode>>,
    by_template: FxHashMap<TemplateId, Rc<str>>,
}

impl NodeTexts {
    pub fn get(&self, node: &NodeState) -> Option<&RenderedNode> {
        self.by_id.get(node.id.index())?.as_ref()
    }

    /// Renders the node, unless its entry is current.
    #[inline]
    pub fn refresh(&mut self, node: &NodeState, format: NodeFormat) {
        let is_current = self
            .get(node)
            .is_some_and(|sent| Arc::ptr_eq(&sent.source, &node.info));
        if !is_current {
            self.render(node, format);
        }
    }

    fn render(&mut self, node: &NodeState, format: NodeFormat) {
        let info = &node.info;
        let name = Value::from(info.name.as_str()).to_string();
        let (own, shared) = match format {
            NodeFormat::Names => (String::new(), Rc::default()),
            NodeFormat::Objects => {
                let labels = json!(info.labels);
                let own = format!(r#"{{"metadata":{{"name":{name},"labels":{labels}"#);
                (own, self.shared(info))
            }
        };
        let index = node.id.index();
        if index >= self.by_id.len() {
            self.by_id.resize_with(index + 1, || None);
        }
        self.by_id[index] = Some(RenderedNode {
            source: info.clone(),
            key: node_key(&info.name),
            quoted_name: name.into(),
            own: own.into(),
            shared,
        });
    }

    fn shared(&mut self, node: &NodeInstance) -> Rc<str> {
        if self.by_template.len() >= MAX_SHARED_TEXTS {
            self.by_template.clear();
        }
        let render = || {
            let object = members_of(Some(node.to_manifest()));
            let text = shared_text(object, &["name", "labels"]) + "}";
            Rc::from(text)
        };
        self.by_template
            .entry(node.template.id)
            .or_insert_with(render)
            .clone()
    }
}
