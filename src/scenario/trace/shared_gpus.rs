//! The plugin that fits a trace's pods onto single GPUs. Kubernetes knows only a node's total, by
//! which three pods of 0.6 GPUs would fit on two.

use super::{GPU, GPU_COUNT_LABEL, GPU_MILLI, THOUSANDTHS_PER_GPU};
use crate::scheduler::custom::plugin::{Node, Plugin, Pod, PreFilter, PreScore, Rejection, Reuse};
use crate::scheduler::custom::user_plugin;
use crate::scheduler::{Availability, PluginFactory};

const WHOLE_GPU: i64 = THOUSANDTHS_PER_GPU as i64;
/// A node's GPUs beyond this many are not used, so that a slip in a table cannot exhaust memory.
const MAX_GPUS_PER_NODE: i64 = 1 << 16;

pub(crate) fn shared_gpus_plugin() -> PluginFactory {
    let mut factory = user_plugin(|()| Ok(SharedGpus));
    factory.availability = Availability::ByDefault;
    factory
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
        match pod
            .label(GPU_COUNT_LABEL)
            .and_then(|count| count.parse::<u32>().ok())
        {
            Some(gpus @ 1..) => Self {
                gpus: gpus as usize,
                thousandths: pod.request(GPU_MILLI) / i64::from(gpus),
            },
            _ => Self {
                gpus: pod.request(GPU) as usize,
                thousandths: WHOLE_GPU,
            },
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
        vec![WHOLE_GPU; node.allocatable(GPU).min(MAX_GPUS_PER_NODE) as usize]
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
