//! Writes the requests that the simulated scheduler sends to an extender, in the JSON that
//! kube-scheduler would send.

use super::node_list::{NodeFormat, put_nodes};
use super::objects::{NodeTexts, PodTexts, RenderedNode, uid};
use super::sink::Sink;
use crate::scheduler::cluster::{Cluster, NodeState, Pod};
use crate::scheduler::{Candidate, CycleContext};

/// A node's preemption victims, known only by their UIDs.
pub(in crate::extender) struct MetaVictims<'a> {
    pub node: &'a str,
    pub uids: Vec<String>,
    /// How many of the evictions would violate a PodDisruptionBudget.
    pub violations: i64,
}

impl<'a> MetaVictims<'a> {
    pub fn of(candidate: &Candidate, cluster: &'a Cluster) -> Self {
        Self {
            node: &cluster.node(candidate.node).info.name,
            uids: candidate
                .victims
                .iter()
                .map(|victim| uid(victim.id))
                .collect(),
            violations: candidate.violations,
        }
    }

    pub(super) fn write<S: Sink>(&self, out: &mut S) {
        put_victims(out, self.node, self.violations, |out| {
            out.put_each(&self.uids, |out, uid| {
                out.put(r#"{"UID":"#);
                out.put_quoted(uid);
                out.put("}");
            });
        });
    }
}

/// Writes one node's member of a map of victims. `put_pods` writes the items of its list of pods.
fn put_victims<S: Sink>(out: &mut S, node: &str, violations: i64, put_pods: impl FnOnce(&mut S)) {
    out.put_quoted(node);
    out.put(r#":{"Pods":["#);
    put_pods(out);
    out.put(r#"],"NumPDBViolations":"#);
    out.put_number(violations);
    out.put("}");
}

/// Writes the requests to one extender, and caches the JSON of the pods and nodes in them.
pub(in crate::extender) struct Requests {
    node_format: NodeFormat,
    pods: PodTexts,
    nodes: NodeTexts,
}

impl Requests {
    pub fn new(node_format: NodeFormat) -> Self {
        Self {
            node_format,
            pods: PodTexts::default(),
            nodes: NodeTexts::default(),
        }
    }

    /// Returns the JSON of a node, which must have been in the latest request.
    pub fn sent(&self, node: &NodeState) -> &RenderedNode {
        self.nodes
            .get(node)
            .expect("writing a request renders its nodes")
    }

    /// Writes the request that filter and prioritize share.
    pub fn pod_and_nodes<'a>(
        &mut self,
        out: &mut impl Sink,
        pod: &Pod,
        nodes: impl Iterator<Item = &'a NodeState> + Clone,
    ) {
        for node in nodes.clone() {
            self.nodes.refresh(node, self.node_format);
        }
        out.put(r#"{"Pod":"#);
        self.pods.write(out, pod, None);
        out.put(",");
        let texts = nodes.map(|node| self.sent(node).text());
        put_nodes(out, self.node_format, texts);
        out.put("}");
    }

    pub fn preempt(
        &mut self,
        out: &mut impl Sink,
        context: CycleContext<'_>,
        candidates: &[Candidate],
    ) {
        for candidate in candidates {
            let node = context.cluster.node(candidate.node);
            self.nodes.refresh(node, self.node_format);
        }
        out.put(r#"{"Pod":"#);
        self.pods.write(out, context.pod, None);
        // An extender that caches nodes is also sent only the UIDs of the victims.
        if self.node_format == NodeFormat::Names {
            out.put(r#","NodeNameToVictims":null,"NodeNameToMetaVictims":{"#);
            out.put_each(candidates, |out, candidate| {
                MetaVictims::of(candidate, context.cluster).write(out)
            });
            out.put("}}");
            return;
        }
        out.put(r#","NodeNameToVictims":{"#);
        out.put_each(candidates, |out, candidate| {
            let node = &context.cluster.node(candidate.node).info.name;
            put_victims(out, node, candidate.violations, |out| {
                out.put_each(&candidate.victims, |out, victim| {
                    self.pods.write(out, victim, Some(node))
                });
            });
        });
        out.put(r#"},"NodeNameToMetaVictims":null}"#);
    }

    pub fn bind(&mut self, out: &mut impl Sink, pod: &Pod, node: &NodeState) {
        self.nodes.refresh(node, self.node_format);
        let name = pod.name();
        let uid = uid(pod.id);
        let members = [
            ("PodName", &*name),
            ("PodNamespace", pod.spec.namespace()),
            ("PodUID", &uid),
            ("Node", &node.info.name),
        ];
        out.put("{");
        out.put_each(members, |out, (key, value)| {
            out.put_quoted(key);
            out.put(":");
            out.put_quoted(value);
        });
        out.put("}");
    }
}
