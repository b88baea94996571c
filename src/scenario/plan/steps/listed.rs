//! Plans the creation of nodes and pods that come from an explicit list, as those of traces and
//! snapshots do, instead of being generated from a template.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::lowering::Lowering;
use crate::base::{GroupId, WindowId};
use crate::k8s::names::HOSTNAME;
use crate::k8s::{NodeInstance, TemplateId};
use crate::scenario::plan::op::{Pace, Task, Work};
use crate::scenario::plan::source::{FIRST_ORDINAL, Maker, NewNode, Source, Timetable};
use crate::scenario::snapshot::NamedNode;

impl Lowering<'_> {
    /// Defines a declared node group by a list of its nodes, and adds the op (plan instruction)
    /// that creates them.
    pub(super) fn create_listed_nodes(&mut self, group: &str, nodes: Vec<NamedNode>) {
        let count = nodes.len() as u64;
        let templates = nodes.iter().map(|node| node.template.clone());
        self.workload.sample_nodes.extend(templates);
        let make: Maker<NewNode> =
            Arc::new(move |draw| Ok(listed_node(&nodes, draw.ordinal as usize).into()));
        let source = self.define_node_group(group, make);
        let work = Work::Create(Source::Nodes(source));
        self.workload.ops.push(Task::at_once(work, count));
    }
}

/// Returns the node with this ordinal (its sequence number in the group). Churn asks for ordinals
/// past the list's end, and gets copies.
fn listed_node(nodes: &[NamedNode], ordinal: usize) -> NodeInstance {
    let listed = &nodes[ordinal % nodes.len()];
    let name = match ordinal / nodes.len() {
        0 => listed.name.clone(),
        copy => format!("{}-copy-{copy}", listed.name),
    };
    let mut node = NodeInstance::verbatim(listed.template.clone(), FIRST_ORDINAL);
    if name != node.name {
        node.labels.insert(HOSTNAME.to_owned(), name.clone());
        node.name = name;
    }
    node
}

/// Returns the task that creates the pods of a timetable.
pub(super) fn replay_task(
    timetable: Timetable,
    group: GroupId,
    parts: FxHashMap<TemplateId, GroupId>,
    window: Option<WindowId>,
) -> Task {
    Task {
        work: Work::Replay {
            group,
            parts,
            window,
            timetable,
        },
        pace: Pace::AtOnce,
        count: None,
    }
}
