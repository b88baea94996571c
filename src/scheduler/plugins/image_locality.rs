//! ImageLocality prefers nodes that already hold the pod's images. An image counts by its size and
//! by the share of nodes that hold it.

use std::cell::Cell;
use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::base::Fingerprint;
use crate::k8s::Change;
use crate::scheduler::cluster::{Block, NodeState, Pod, Triggers};
use crate::scheduler::framework::{
    CycleContext, ExtensionPoint, Handle, MAX_NODE_SCORE, NoArgs, Plugin, PreScore, Reuse,
};

pub(super) struct ImageLocality {
    counts_image_volumes: bool,
    /// How many nodes there were at the last `pre_score`. Every score depends on that.
    nodes: Cell<usize>,
}

/// A node with at most this many weighted bytes of the pod's images scores 0.
const MIN_BYTES: i64 = 23 << 20;
/// A node with this many weighted bytes for each container gets the highest score.
const MAX_BYTES_PER_CONTAINER: i64 = 1000 << 20;

impl Plugin for ImageLocality {
    const NAME: &'static str = "ImageLocality";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::Score];

    type Args = NoArgs;
    type PreFilterState = ();
    /// The ids of the pod's images that some node holds.
    type PreScoreState = SmallVec<[usize; 4]>;
    type Reservation = ();

    fn new(_: NoArgs, handle: &mut Handle<'_>) -> Self {
        Self {
            counts_image_volumes: handle.release.has(Change::ImageVolumesScore),
            nodes: Cell::new(0),
        }
    }

    fn triggers(&self) -> Triggers {
        Triggers::NODE_IMAGES
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        Some(Fingerprint::of(&BTreeSet::from_iter(&pod.spec.images)))
    }

    fn pre_score(&self, context: CycleContext<'_>, _: &[Block]) -> PreScore<Self::PreScoreState> {
        self.nodes.set(context.cluster.nodes().len());
        let spec = &context.pod.spec;
        let of_volumes = spec
            .volume_images
            .iter()
            .filter(|_| self.counts_image_volumes);
        let held: Self::PreScoreState = spec
            .images
            .iter()
            .chain(of_volumes)
            .filter_map(|name| context.cluster.images.find(name))
            .collect();
        if held.is_empty() {
            PreScore::Same(0)
        } else {
            PreScore::Run(held)
        }
    }

    fn score(
        &self,
        images: &Self::PreScoreState,
        context: CycleContext<'_>,
        node: &NodeState,
    ) -> i32 {
        let Some(on_node) = &node.images else {
            return 0;
        };
        let nodes = context.cluster.nodes().len() as f64;
        let states = images.iter().filter_map(|image| on_node.get(*image));
        let bytes = states
            .map(|state| (state.size as f64 * (state.nodes as f64 / nodes)) as i64)
            .fold(0, i64::saturating_add);
        let most = MAX_BYTES_PER_CONTAINER * context.pod.spec.images.len() as i64;
        let above_min = bytes.clamp(MIN_BYTES, most) - MIN_BYTES;
        (i64::from(MAX_NODE_SCORE) * above_min / (most - MIN_BYTES)) as i32
    }

    // A node's copy of its images' states is renewed when its pods change, so the score can change
    // then too.
    fn score_reuse(&self, pod: &Pod) -> Reuse {
        let nodes = Fingerprint::of_number(self.nodes.get());
        Reuse::UntilPodsChange(pod.spec.classes.images.then(nodes))
    }
}
