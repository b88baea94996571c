//! One mock extender as the server hosts it. It parses the body of a request, asks the mock, and
//! writes the body of the reply.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use serde_json::Value;
use serde_json::value::RawValue;

use super::lock::lock;
use super::read_request::{self, NodeDetails, NodeObject};
use crate::base::{Seed, Verb};
use crate::extender::Mock;
use crate::extender::api::{Call, Extender, Failure, Node, Pod, Verdict, node_key};
use crate::extender::wire::lenient::{Text, first_value};
use crate::extender::wire::{MetaVictims, NodeFormat, NodeText, write_reply};
use crate::k8s::api;
use crate::scheduler::config::ExtenderConfig;

/// The nodes that the server has been told of, by name.
pub(super) type KnownNodes = FxHashMap<String, NodeDetails>;

/// The Binding that is to be created for a pod that a mock's bind verb has accepted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Binding {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub node: String,
}

pub(super) struct HostedMock {
    pub config: ExtenderConfig,
    /// The mock's name, in the form that the records of its calls share.
    pub name: Arc<str>,
    pub url: String,
    state: Mutex<State>,
}

struct State {
    extender: Box<dyn Extender>,
    /// The pods seen in filter and prioritize calls, by namespace and name. They are kept because a
    /// bind request only names its pod.
    unbound: FxHashMap<(String, String), api::Pod>,
}

/// A mock's answer to a request, or the failure that it gives in its place.
pub(super) type MockResult = Result<Answer, Failure>;

/// A mock's successful answer: the body of its reply and, for a bind, the Binding to create.
pub(super) struct Answer {
    pub body: String,
    pub binding: Option<Binding>,
}

impl Answer {
    /// Returns an answer with the body that `write` writes, and no Binding.
    fn written_by(write: impl FnOnce(&mut String)) -> Self {
        let mut body = String::new();
        write(&mut body);
        Self {
            body,
            binding: None,
        }
    }
}

/// Reads the name, labels and allocatable resources of a Node object in a request.
fn read_node(object: &RawValue) -> Result<(Text<'_>, NodeDetails), String> {
    let NodeObject { metadata, status } = first_value(object.get())?;
    let details = NodeDetails {
        labels: metadata.labels,
        allocatable: status.allocatable.unwrap_or_default(),
    };
    Ok((metadata.name, details))
}

/// Stands in for a pod that the mock first hears of in a bind request.
fn pod_with_only_a_name(namespace: &str, name: &str) -> api::Pod {
    let metadata = api::ObjectMeta {
        namespace: namespace.to_owned(),
        name: name.to_owned(),
        ..Default::default()
    };
    api::Pod {
        metadata,
        ..Default::default()
    }
}

fn pod_view(object: &api::Pod) -> Pod<'_> {
    Pod {
        name: &object.metadata.name,
        object,
        overrides: &[],
    }
}

fn node_view<'a>(name: &'a str, details: Option<&'a NodeDetails>) -> Node<'a> {
    let details = details.unwrap_or(NodeDetails::UNKNOWN);
    Node {
        name,
        key: node_key(name),
        labels: &details.labels,
        allocatable: &details.allocatable,
    }
}

impl HostedMock {
    pub fn new(mock: &Mock, seed: Seed, address: SocketAddr) -> Self {
        Self {
            config: mock.config.clone(),
            name: mock.config.name.as_str().into(),
            url: format!("http://{address}/{}", mock.config.name),
            state: Mutex::new(State {
                extender: mock.instantiate(seed),
                unbound: FxHashMap::default(),
            }),
        }
    }

    /// Forgets a pod, and gives back the resources that the mock allocated to it.
    pub fn release(&self, namespace: &str, name: &str) {
        let mut state = lock(&self.state);
        state
            .unbound
            .remove(&(namespace.to_owned(), name.to_owned()));
        state.extender.release(namespace, name);
    }

    /// Has the mock answer a request. The outer error says why the request could not be read.
    pub fn answer(
        &self,
        verb: Verb,
        body: &str,
        call: &mut Call,
        known: &KnownNodes,
    ) -> Result<MockResult, String> {
        match verb {
            Verb::Filter | Verb::Prioritize => self.filter_or_prioritize(verb, body, call, known),
            Verb::Preempt => self.preempt(body, call, known),
            Verb::Bind => self.bind(body, call, known),
        }
    }

    fn filter_or_prioritize(
        &self,
        verb: Verb,
        body: &str,
        call: &mut Call,
        known: &KnownNodes,
    ) -> Result<MockResult, String> {
        let request: read_request::ExtenderArgs<'_> = first_value(body)?;
        let pod = read_request::pod(request.pod)?;
        let objects = &request.nodes.items;
        let sent_nodes = objects
            .iter()
            .map(|object| read_node(object))
            .collect::<Result<Vec<_>, String>>()?;
        let nodes: Vec<Node<'_>> = match &request.names {
            Some(names) => names
                .iter()
                .map(|name| node_view(name, known.get(&**name)))
                .collect(),
            None => sent_nodes
                .iter()
                .map(|(name, details)| node_view(name, Some(details)))
                .collect(),
        };
        let quoted_names: Vec<String> = nodes
            .iter()
            .map(|node| Value::from(node.name).to_string())
            .collect();

        let mut state = lock(&self.state);
        let result = if verb == Verb::Filter {
            // The reply gives the nodes in the form in which they came.
            let format = if request.names.is_some() {
                NodeFormat::Names
            } else {
                NodeFormat::Objects
            };
            let texts = quoted_names
                .iter()
                .enumerate()
                .map(|(index, name)| NodeText {
                    quoted_name: name,
                    object: [objects.get(index).map_or("", |object| object.get()), ""],
                });
            let verdicts = state.extender.filter(call, &pod_view(&pod), &nodes);
            verdicts.map(|verdicts| {
                Answer::written_by(|out| write_reply::filter(out, format, texts.zip(&verdicts)))
            })
        } else {
            let names = quoted_names.iter().map(String::as_str);
            let scores = state.extender.prioritize(call, &pod_view(&pod), &nodes);
            scores.map(|scores| {
                Answer::written_by(|out| write_reply::prioritize(out, names.zip(scores)))
            })
        };
        if self.config.has(Verb::Bind) {
            let key = (
                pod.metadata.namespace().to_owned(),
                pod.metadata.name.clone(),
            );
            state.unbound.insert(key, pod);
        }
        Ok(result)
    }

    fn preempt(
        &self,
        body: &str,
        call: &mut Call,
        known: &KnownNodes,
    ) -> Result<MockResult, String> {
        let request: read_request::PreemptionArgs<'_> = first_value(body)?;
        let pod = read_request::pod(request.pod)?;
        let whole = request.whole.0.iter().map(|(node, victims)| MetaVictims {
            node,
            uids: victims
                .pods
                .iter()
                .map(|pod| pod.metadata.uid.to_string())
                .collect(),
            violations: victims.violations,
        });
        let by_id = request.by_id.0.iter().map(|(node, victims)| MetaVictims {
            node,
            uids: victims.pods.iter().map(|pod| pod.uid.to_string()).collect(),
            violations: victims.violations,
        });
        let candidates: Vec<MetaVictims<'_>> = whole.chain(by_id).collect();
        let nodes: Vec<Node<'_>> = candidates
            .iter()
            .map(|candidate| node_view(candidate.node, known.get(candidate.node)))
            .collect();
        let verdicts = lock(&self.state)
            .extender
            .preempt(call, &pod_view(&pod), &nodes);
        Ok(verdicts.map(|verdicts| {
            let kept = candidates
                .into_iter()
                .zip(verdicts)
                .filter(|(_, verdict)| *verdict == Verdict::Keep)
                .map(|(victims, _)| victims);
            Answer::written_by(|out| write_reply::preempt(out, kept))
        }))
    }

    fn bind(&self, body: &str, call: &mut Call, known: &KnownNodes) -> Result<MockResult, String> {
        let request: read_request::BindingArgs<'_> = first_value(body)?;
        let binding = Binding {
            namespace: request.namespace.to_string(),
            name: request.name.to_string(),
            uid: request.uid.to_string(),
            node: request.node.to_string(),
        };
        let key = (binding.namespace.clone(), binding.name.clone());
        let mut state = lock(&self.state);
        let pod = state
            .unbound
            .remove(&key)
            .unwrap_or_else(|| pod_with_only_a_name(&binding.namespace, &binding.name));
        let node = node_view(&binding.node, known.get(&binding.node));
        let accepted = state.extender.bind(call, &pod_view(&pod), &node);
        Ok(accepted.map(|()| Answer {
            binding: Some(binding),
            ..Answer::written_by(write_reply::bind)
        }))
    }
}
