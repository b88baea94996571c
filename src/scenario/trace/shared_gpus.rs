//! The plugin that fits a trace's pods onto single GPUs. Kubernetes knows only a node's total, by
//! which three pods of 0.6 GPUs would fit on two.

use std::sync::Arc;

use super::{GPU, GPU_COUNT_LABEL, GPU_MILLI, THOUSANDTHS_PER_GPU};
use crate::base::Result;
use crate::k8s::{NodeTemplate, Quantity};
use crate::scheduler::custom::plugin::{Node, Plugin, Pod, PreFilter, PreScore, Rejection, Reuse};
use crate::scheduler::custom::user_plugin;
use crate::scheduler::{Availability, PluginFactory};

const WHOLE_GPU: i64 = THOUSANDTHS_PER_GPU as i64;
/// A node's GPUs beyond this many are not used, so that a slip in a table cannot exhaust memory.
const MAX_GPUS_PER_NODE: i64 = 1 << 16;

pub(crate) fn shared_gpus_plugin() -> PluginFactory {
    let mut factory = user_plugin(|()| Ok(SharedGpus));
    factory.availability = Availability::ByDefault;
    // The plugin stands in for no real code, so its work takes no modelled time.
    factory.is_priced = true;
    factory
}

/// Fails if a node has GPUs but does not offer their thousandths, since no pod that shares GPUs
/// could then use them.
pub(crate) fn check_nodes_share_gpus(nodes: &[Arc<NodeTemplate>]) -> Result<()> {
    for node in nodes {
        let allocatable = node.node.allocatable();
        let gpus = allocatable.get(GPU).copied().unwrap_or_default();
        if gpus > Quantity::ZERO && !allocatable.contains_key(GPU_MILLI) {
            return Err(node.place.error(format!(
                "a trace shares GPUs, and this node offers only whole ones; add `{GPU_MILLI}: {}` \
                 to its capacity, or 0 to keep the trace off its GPUs",
                gpus.millis()
            )));
        }
    }
    Ok(())
}

struct SharedGpus;

/// What a pod needs: so many thousandths on each of so many GPUs.
#[derive(Clone, Copy, Default, Hash)]
struct Need {
    gpus: usize,
    thousandths: i64,
}

impl Need {
    fn of(pod: Pod<'_>) -> Self {
        let total = pod
            .request(GPU_MILLI)
            .saturating_add(pod.request(GPU).saturating_mul(WHOLE_GPU));
        let stated = pod
            .label(GPU_COUNT_LABEL)
            .and_then(|count| count.parse::<usize>().ok());
        let fewest = (total as usize).div_ceil(WHOLE_GPU as usize);
        let gpus = stated.unwrap_or(0).max(fewest);
        Self {
            gpus,
            thousandths: total / (gpus as i64).max(1),
        }
    }
}

impl Plugin for SharedGpus {
    const NAME: &'static str = "SchedbenchSharedGpus";

    type CycleState = Need;
    /// The free thousandths of each GPU.
    type NodeState = Vec<i64>;
    /// The GPUs that the pod is on.
    type Reservation = Vec<usize>;

    fn node_state(&self, node: Node<'_, ()>) -> Vec<i64> {
        let gpus = node
            .allocatable(GPU)
            .max(node.allocatable(GPU_MILLI) / WHOLE_GPU);
        vec![WHOLE_GPU; gpus.min(MAX_GPUS_PER_NODE) as usize]
    }

    fn pre_filter<'a>(
        &self,
        need: &mut Need,
        pod: Pod<'a>,
        _: impl Iterator<Item = Node<'a, Vec<i64>>>,
    ) -> PreFilter {
        *need = Need::of(pod);
        if need.gpus == 0 {
            PreFilter::Skip
        } else {
            PreFilter::Run
        }
    }

    fn filter(&self, need: &Need, _: Pod<'_>, node: Node<'_, Vec<i64>>) -> Result<(), Rejection> {
        let with_room = node
            .state()
            .iter()
            .filter(|free| **free >= need.thousandths);
        if with_room.count() < need.gpus {
            return Err(Rejection::resolvable("node(s) had too few GPUs with room"));
        }
        Ok(())
    }

    fn pre_score<'a>(
        &self,
        _: &mut Need,
        _: Pod<'a>,
        _: impl Iterator<Item = Node<'a, Vec<i64>>>,
    ) -> PreScore {
        PreScore::Skip
    }

    /// Chooses the fullest GPUs that have room. A pod that was put on a node without room gets the
    /// emptiest of the others.
    fn reserve(&self, pod: Pod<'_>, node: Node<'_, Vec<i64>>) -> Vec<usize> {
        let need = Need::of(pod);
        let free = node.state();
        let mut gpus: Vec<usize> = (0..free.len()).collect();
        gpus.sort_by_key(|gpu| {
            (
                free[*gpu] < need.thousandths,
                free[*gpu].abs_diff(need.thousandths),
            )
        });
        gpus.truncate(need.gpus);
        gpus
    }

    fn add_pod(&self, free: &mut Vec<i64>, pod: Pod<'_>, gpus: &Vec<usize>) {
        change_free(free, gpus, -Need::of(pod).thousandths);
    }

    fn remove_pod(&self, free: &mut Vec<i64>, pod: Pod<'_>, gpus: &Vec<usize>) {
        change_free(free, gpus, Need::of(pod).thousandths);
    }

    fn filter_reuse(&self, pod: Pod<'_>) -> Reuse {
        Reuse::until_pods_change(Need::of(pod))
    }
}

fn change_free(free: &mut [i64], gpus: &[usize], change: i64) {
    for gpu in gpus {
        // The node may have lost GPUs since the pod came.
        if let Some(free) = free.get_mut(*gpu) {
            *free += change;
        }
    }
}
