//! Reads a real extender's replies, with a function for each verb. What is accepted, and the error
//! messages for what is not, follow kube-scheduler.

use super::lenient::{ByNode, Named, Text, VictimIds, first_value, lenient_structs};
use super::objects::uid;
use crate::base::Reason;
use crate::scheduler::Candidate;
use crate::scheduler::cluster::{Cluster, Slot};
use crate::scheduler::config::ExtenderConfig;
use crate::scheduler::extenders::{ExtenderRejection, Filtered, HostScores};

lenient_structs! {
    struct FilterReply<'a> {
        "Nodes" => nodes: NodeList<'a>,
        "NodeNames" => names: Option<Vec<Text<'a>>>,
        "FailedNodes" => failed: ByNode<'a, Text<'a>>,
        "FailedAndUnresolvableNodes" => unresolvable: ByNode<'a, Text<'a>>,
        "Error" => error: Text<'a>,
    }

    struct NodeList<'a> {
        "items" => items: Vec<Named<'a>>,
    }

    struct HostScore<'a> {
        "Host" => host: Text<'a>,
        "Score" => score: i64,
    }

    struct PreemptReply<'a> {
        "NodeNameToMetaVictims" => victims: ByNode<'a, VictimIds<'a>>,
    }

    struct BindReply<'a> {
        "Error" => error: Text<'a>,
    }
}

/// Truncates an extender's message, because a copy may be kept for every pod that it is about.
pub(in crate::extender) fn truncate_message(text: &str) -> String {
    const MAX_BYTES: usize = 1000;
    if text.len() > MAX_BYTES {
        format!("{}…", &text[..text.floor_char_boundary(MAX_BYTES)])
    } else {
        text.to_owned()
    }
}

/// Fails the call if the reply's `Error` field is not empty.
fn check_no_error(error: &str) -> Result<(), String> {
    if error.is_empty() {
        Ok(())
    } else {
        Err(error.to_owned())
    }
}

/// A set of nodes, indexed by [`Slot`], which is a node's position in the simulated cluster.
struct SlotSet(Vec<bool>);

impl SlotSet {
    fn empty(cluster: &Cluster) -> Self {
        Self(vec![false; cluster.nodes().len()])
    }

    /// Returns whether the node was not in the set before.
    fn insert(&mut self, node: Slot) -> bool {
        !std::mem::replace(&mut self.0[node.index()], true)
    }

    fn contains(&self, node: Slot) -> bool {
        self.0[node.index()]
    }
}

/// Reads which of the `offered` nodes the extender kept, and why it rejected others.
pub(in crate::extender) fn filter(
    body: &str,
    config: &ExtenderConfig,
    cluster: &Cluster,
    offered: &[Slot],
) -> Result<Filtered, String> {
    let reply: FilterReply<'_> = first_value(body)?;
    check_no_error(&reply.error)?;
    let find = |name: &str| cluster.find_node(name).map(|node| node.slot);
    let not_offered = |name: &str| {
        format!(
            "extender {:?} returned a filtered node {name:?} which is not in the input node list",
            config.name
        )
    };
    let names = reply.names.as_ref().filter(|_| config.node_cache_capable);
    let mut kept: Vec<Slot> = match names {
        Some(names) => {
            let mut offered_set = SlotSet::empty(cluster);
            for node in offered {
                offered_set.insert(*node);
            }
            let find_offered = |name: &str| find(name).filter(|node| offered_set.contains(*node));
            names
                .iter()
                .map(|name| find_offered(name).ok_or_else(|| not_offered(name)))
                .collect::<Result<_, _>>()?
        }
        // Upstream takes returned objects unchecked, but a node that does not exist cannot be
        // simulated.
        None => {
            let names = reply.nodes.items.iter().map(|node| &node.metadata.name);
            names
                .map(|name| find(name).ok_or_else(|| not_offered(name)))
                .collect::<Result<_, _>>()?
        }
    };
    let mut seen = SlotSet::empty(cluster);
    kept.retain(|node| seen.insert(*node));
    Ok(Filtered {
        kept,
        without_pods: names.is_none(),
        failed: refusals(&reply, cluster),
    })
}

/// Checks that the scheduler would accept `body` as a filter's answer, whichever nodes it names.
#[cfg(feature = "live")]
pub(in crate::extender) fn check_filter(body: &str) -> Result<(), String> {
    let reply: FilterReply<'_> = first_value(body)?;
    check_no_error(&reply.error)
}

/// Returns one refusal for each known node that the reply rejects. A node that is in both of the
/// reply's lists counts as unresolvable.
fn refusals(reply: &FilterReply<'_>, cluster: &Cluster) -> Vec<ExtenderRejection> {
    let mut refusals: Vec<ExtenderRejection> = Vec::new();
    let mut seen = SlotSet::empty(cluster);
    for (entries, is_resolvable) in [(&reply.unresolvable, false), (&reply.failed, true)] {
        for (name, text) in &entries.0 {
            let Some(node) = cluster.find_node(name) else {
                continue;
            };
            if !seen.insert(node.slot) {
                continue;
            }
            // Most nodes are rejected for the same reason, and can share one string.
            let reason = match refusals.last() {
                Some(previous) if *previous.reason == **text => previous.reason.clone(),
                _ => Reason::from(truncate_message(text)),
            };
            refusals.push(ExtenderRejection {
                node: node.slot,
                reason,
                is_resolvable,
            });
        }
    }
    refusals
}

/// Returns the nodes' scores. Scores of 0 are left out, because they add nothing to a total.
pub(in crate::extender) fn prioritize(body: &str) -> Result<HostScores, String> {
    let scores: Vec<HostScore<'_>> = first_value(body)?;
    Ok(scores
        .iter()
        .filter(|entry| entry.score != 0)
        .map(|entry| (entry.host.to_string(), entry.score))
        .collect())
}

pub(in crate::extender) fn preempt(
    body: &str,
    config: &ExtenderConfig,
    cluster: &Cluster,
) -> Result<Vec<Candidate>, String> {
    let reply: PreemptReply<'_> = first_value(body)?;
    reply
        .victims
        .0
        .iter()
        .map(|(name, ids)| candidate(name, ids, config, cluster))
        .collect()
}

/// Finds the node and the victims that one entry of a preempt reply names.
fn candidate(
    name: &str,
    ids: &VictimIds<'_>,
    config: &ExtenderConfig,
    cluster: &Cluster,
) -> Result<Candidate, String> {
    let node = cluster
        .find_node(name)
        .ok_or_else(|| format!("nodeinfo not found for node name {name:?}"))?;
    let find_victim = |id: &str| {
        let victim = node.pods.iter().find(|pod| uid(pod.id) == id);
        victim.cloned().ok_or_else(|| {
            format!(
                "extender: {} claims to preempt pod (UID: {id}) on node: {name}, but the pod is \
                 not found on that node",
                config.name
            )
        })
    };
    let victims = ids
        .pods
        .iter()
        .map(|pod| find_victim(&pod.uid))
        .collect::<Result<_, _>>()?;
    Ok(Candidate {
        node: node.slot,
        victims,
        violations: ids.violations,
        budgets: Default::default(),
    })
}

pub(in crate::extender) fn bind(body: &str) -> Result<(), String> {
    check_no_error(&first_value::<BindReply<'_>>(body)?.error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_are_read_as_go_reads_them() {
        let body = concat!(
            r#"[{"host":"a","SCORE":70,"extra":[1]},null,"#,
            r#"{"Host":"b","Score":null},{"Host":"\u0063","score":-1}] x"#
        );
        assert_eq!(
            prioritize(body),
            Ok(vec![("a".to_owned(), 70), ("c".to_owned(), -1)])
        );
        assert_eq!(prioritize("null"), Ok(Vec::new()));
        for body in [
            r#"[{"Host":"a","Score":1.5}]"#,
            r#"[{"Host":"a","Score":"1"}]"#,
            r#"[{"Host":1}]"#,
            "{}",
        ] {
            assert!(prioritize(body).is_err(), "{body}");
        }
    }

    #[test]
    fn a_bind_succeeds_only_on_json_without_an_error() {
        let cases = [
            ("{}", Ok(())),
            ("null", Ok(())),
            (r#"{"Error":null}"#, Ok(())),
            (r#"{"error":"no"}"#, Err("no")),
            (" \n", Err("EOF")),
            (r#"{"Error":"#, Err("unexpected EOF")),
        ];
        for (body, expected) in cases {
            assert_eq!(bind(body), expected.map_err(str::to_owned), "{body}");
        }
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        assert!(bind(&format!(r#"{{"x":{}"#, "[".repeat(1_000_000))).is_err());
    }

    #[test]
    fn long_messages_are_cut_between_characters() {
        assert_eq!(truncate_message(&"€".repeat(400)), "€".repeat(333) + "…");
    }
}
