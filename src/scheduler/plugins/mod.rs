//! kube-scheduler's default plugins. Each file or folder has all that is particular to its plugin:
//! the arguments, the state, the queueing hints and the estimates of upstream's work.

mod balanced_allocation;
mod default_preemption;
mod dynamic_resources;
mod image_locality;
mod inter_pod_affinity;
mod names_only;
mod node_affinity;
mod node_ports;
mod node_unschedulable;
mod resources_fit;
mod scheduling_gates;
mod taint_toleration;
mod topology_spread;
mod volumes;
mod weighted_resources;

pub(crate) use dynamic_resources::check_simulated;

use super::framework::PluginFactory;

/// Returns the default plugins, in the order in which they run at every extension point.
pub(super) fn in_tree_plugins() -> Vec<PluginFactory> {
    vec![
        PluginFactory::in_tree::<scheduling_gates::SchedulingGates>(),
        PluginFactory::in_tree::<names_only::PrioritySort>(),
        PluginFactory::in_tree::<node_unschedulable::NodeUnschedulable>(),
        PluginFactory::in_tree::<names_only::NodeName>(),
        PluginFactory::in_tree::<taint_toleration::TaintToleration>(),
        PluginFactory::in_tree::<node_affinity::NodeAffinity>(),
        PluginFactory::in_tree::<node_ports::NodePorts>(),
        PluginFactory::in_tree::<resources_fit::ResourcesFit>(),
        PluginFactory::in_tree::<volumes::VolumeRestrictions>(),
        PluginFactory::in_tree::<volumes::VolumeLimits>(),
        PluginFactory::in_tree::<volumes::VolumeBinding>(),
        PluginFactory::in_tree::<volumes::VolumeZone>(),
        PluginFactory::in_tree::<topology_spread::TopologySpread>(),
        PluginFactory::in_tree::<inter_pod_affinity::InterPodAffinity>(),
        PluginFactory::in_tree::<dynamic_resources::DynamicResources>(),
        PluginFactory::in_tree::<default_preemption::DefaultPreemption>(),
        PluginFactory::in_tree::<balanced_allocation::BalancedAllocation>(),
        PluginFactory::in_tree::<image_locality::ImageLocality>(),
        PluginFactory::in_tree::<names_only::DefaultBinder>(),
    ]
}
