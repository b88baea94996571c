//! Predicts every version of every node that a run will create, for a target that must check the
//! nodes before it creates any.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::op::{Members, Task, Work};
use super::source::{AnySource, Draw, FIRST_ORDINAL, NodeSource, Source};
use super::workload::Workload;
use crate::base::{Result, Seed};
use crate::k8s::{Labels, Manifest, NodeInstance};

/// The state of the nodes after the ops (plan instructions) that have been applied so far.
#[derive(Default)]
struct Preview {
    /// The nodes of each group, by the group's index.
    groups: BTreeMap<usize, Vec<Value>>,
    /// The versions that nodes had before a patch, and those that an update gives them.
    other_forms: Vec<Value>,
}

impl Workload {
    /// Returns a manifest of each node in each version that the steps give it, with only its name,
    /// labels, taints and allocatable resources. Deletions are ignored, and one round of churn
    /// stands for all of them.
    pub fn preview_nodes(&self, seed: Seed) -> Result<Vec<Value>> {
        let mut preview = Preview::default();
        for task in self.ops.iter().filter_map(|op| op.task()) {
            preview.apply(self, task, seed)?;
        }
        let final_forms = preview.groups.into_values().flatten();
        Ok(final_forms.chain(preview.other_forms).collect())
    }
}

impl Preview {
    fn apply(&mut self, workload: &Workload, task: &Task, seed: Seed) -> Result<()> {
        let seed_of = |source: &NodeSource| workload.node_group_seed(source.group, seed);
        match &task.work {
            Work::Create(Source::Nodes(source)) => {
                self.create(source, task.count.unwrap_or(1), seed_of(source))?;
            }
            Work::Replace {
                source: Source::Nodes(source),
                count,
            } => self.create(source, (*count).into(), seed_of(source))?,
            Work::Cycle { sources, .. } => {
                for source in sources {
                    if let AnySource::Member(Source::Nodes(source)) = source {
                        // Churn only warns of a node that it cannot make, so that is no reason to
                        // refuse the run.
                        let _ = self.create(source, 1, seed_of(source));
                    }
                }
            }
            Work::Patch {
                members: Members::Nodes(group, selector),
                merge,
                ..
            } => {
                let limit = task.count.map_or(usize::MAX, |count| count as usize);
                let nodes = self.groups.entry(group.0).or_default();
                let selected = nodes.iter_mut().filter(|node| has_labels(node, selector));
                for node in selected.take(limit) {
                    self.other_forms.push(node.clone());
                    json_patch::merge(node, merge);
                }
            }
            Work::Update(make) => {
                for index in 0..task.count.unwrap_or(1) {
                    let Manifest::Node(template) = make(Draw::ungrouped(seed, index))? else {
                        break;
                    };
                    let node = NodeInstance::verbatim(template, FIRST_ORDINAL);
                    self.other_forms.push(short_manifest(&node));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn create(&mut self, source: &NodeSource, count: u64, seed: Seed) -> Result<()> {
        let nodes = self.groups.entry(source.group.0).or_default();
        for index in 0..count {
            let ordinal = nodes.len() as u32;
            let node = (source.make)(Draw {
                seed,
                ordinal,
                index,
            })?;
            nodes.push(short_manifest(&node.instance));
        }
        Ok(())
    }
}

fn has_labels(node: &Value, labels: &Labels) -> bool {
    labels
        .iter()
        .all(|(key, value)| node["metadata"]["labels"][key] == *value)
}

fn short_manifest(node: &NodeInstance) -> Value {
    let taints = node.template.manifest["spec"]["taints"].as_array();
    json!({
        "metadata": {"name": node.name, "labels": node.labels},
        "spec": {"taints": taints.cloned().unwrap_or_default()},
        "status": {"allocatable": node.template.node.allocatable()},
    })
}
