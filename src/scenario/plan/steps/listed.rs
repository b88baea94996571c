//! Groups whose members are listed one by one, as those of traces and snapshots are.

use std::sync::Arc;

use super::{Lowering, PodGroup};
use crate::manifest::input::Place;
use crate::manifest::names::HOSTNAME;
use crate::manifest::{NodeInstance, NodeTemplate};
use crate::model::GroupId;
use crate::scenario::plan::{Maker, NewNode, NodeSource, Source, Task, Work};

impl Lowering<'_> {
    /// Creates `count` nodes. Past the end of the list, which must not be empty, come copies under new names.
    pub(super) fn listed_nodes(&mut self, name: &str, count: u64, nodes: Arc<Vec<Arc<NodeTemplate>>>) {
        let make: Maker<NewNode> = Arc::new(move |draw| {
            let (round, index) = (draw.ordinal as usize / nodes.len(), draw.ordinal as usize % nodes.len());
            let mut instance = NodeInstance::verbatim(nodes[index].clone(), 0);
            if round > 0 {
                instance.name = format!("{}-copy-{round}", instance.name);
                instance.labels.insert(HOSTNAME.to_owned(), instance.name.clone());
            }
            Ok(NewNode { instance, companion: None })
        });
        let source = NodeSource { group: self.workload.add_node_group(name.to_owned()), make };
        self.node_groups.insert(name.to_owned(), Some(source.clone()));
        self.workload.ops.push(Task::at_once(Work::Create(Source::Nodes(source)), count));
    }

    pub(super) fn listed_pod_group(&mut self, name: &str, place: &Place) -> Option<GroupId> {
        self.check_group_name(name, self.pod_groups.contains_key(name), place)?;
        let id = self.workload.add_pod_group(name.to_owned());
        self.pod_groups.insert(name.to_owned(), PodGroup { id, current: None, is_listed: true });
        Some(id)
    }

    /// Refuses a step that would make new pods of a group that has no one template.
    pub(super) fn check_has_template(&mut self, name: &str, step: &Place) -> Option<()> {
        let is_listed = self.pod_groups.get(name).is_some_and(|group| group.is_listed);
        let fix = format_args!("`{name}` has no template to make new pods from; name the group of a `pods` step");
        self.faults.require(!is_listed, &step.key("pods"), fix);
        (!is_listed).then_some(())
    }
}
