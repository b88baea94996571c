//! Coarse facts about a pod and its cluster, by which a cycle skips the plugins that have nothing
//! to do. Each plugin declares the facts that concern it, its *triggers*, and is called only if one
//! of them is true.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Triggers: u16 {
        /// This is set in every attempt.
        const ALWAYS = 1;
        /// The pod has volumes.
        const VOLUMES = 1 << 1;
        /// The pod asks for host ports.
        const HOST_PORTS = 1 << 2;
        /// The pod selects or prefers some nodes.
        const NODE_AFFINITY = 1 << 3;
        /// The pod has spread constraints, or some object could give it default ones.
        const SPREAD = 1 << 4;
        /// The pod, or one on a node, has affinity or anti-affinity terms.
        const POD_AFFINITY = 1 << 5;
        /// Some node is cordoned.
        const CORDONED_NODES = 1 << 6;
        /// Some node has a taint.
        const TAINTED_NODES = 1 << 7;
        /// Some node has listed an image.
        const NODE_IMAGES = 1 << 8;
        /// The pod has scheduling gates.
        const SCHEDULING_GATES = 1 << 9;
        /// The pod has resource claims.
        const RESOURCE_CLAIMS = 1 << 10;
        /// There has been a DeviceClass.
        const DEVICE_CLASSES = 1 << 11;
        /// The pod belongs to a pod group.
        const POD_GROUP = 1 << 12;
    }
}

impl Triggers {
    /// Returns these triggers if `condition` is true, and none otherwise.
    pub const fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::empty() }
    }
}
