//! Lists the nodes that a scenario's steps create, without running the scenario.

use super::op::Work;
use super::source::{Draw, Source};
use super::workload::Workload;
use crate::base::{Result, Seed};
use crate::k8s::NodeInstance;

/// Visits each node as a run with this seed would first create it.
pub(super) fn visit_each(
    workload: &Workload,
    run_seed: Seed,
    mut visit: impl FnMut(&NodeInstance),
) -> Result<()> {
    let mut next_ordinals = vec![0; workload.node_groups.len()];
    for task in workload.ops.iter().filter_map(|op| op.task()) {
        let Work::Create(Source::Nodes(source)) = &task.work else {
            continue;
        };
        let group = source.group.0;
        let seed = workload.node_group_seed(source.group, run_seed);
        for index in 0..task.count.unwrap_or(0) {
            let ordinal = next_ordinals[group];
            let node = (source.make)(Draw {
                seed,
                ordinal,
                index,
            })?;
            visit(&node.instance);
            next_ordinals[group] += 1;
        }
    }
    Ok(())
}
