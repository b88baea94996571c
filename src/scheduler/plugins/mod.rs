//! kube-scheduler's default plugins. Each file or folder has all that is particular to its plugin:
//! the arguments, the state, the queueing hints and the estimates of upstream's work.

mod balanced_allocation;
mod declared_features;
mod default_preemption;
mod dynamic_resources;
mod gang_scheduling;
mod image_locality;
mod inter_pod_affinity;
mod names_only;
mod node_affinity;
mod node_ports;
mod node_unschedulable;
mod resources_fit;
mod scheduling_gates;
mod signatures;
mod taint_toleration;
mod topology_spread;
mod volumes;
mod weighted_resources;

pub(crate) use dynamic_resources::{Census, DeviceCount, Inventory};

use super::framework::{Availability, PluginFactory};
use crate::k8s::Release;

/// Returns the plugins of a release, in the order in which they run at every extension point.
pub(super) fn in_tree_plugins(release: Release) -> Vec<PluginFactory> {
    let mut plugins = vec![
        PluginFactory::in_tree::<scheduling_gates::SchedulingGates>(release),
        PluginFactory::in_tree::<names_only::PrioritySort>(release),
        PluginFactory::in_tree::<node_unschedulable::NodeUnschedulable>(release),
        PluginFactory::in_tree::<names_only::NodeName>(release),
        PluginFactory::in_tree::<taint_toleration::TaintToleration>(release),
        PluginFactory::in_tree::<node_affinity::NodeAffinity>(release),
        PluginFactory::in_tree::<node_ports::NodePorts>(release),
        PluginFactory::in_tree::<resources_fit::ResourcesFit>(release),
        PluginFactory::in_tree::<volumes::VolumeRestrictions>(release),
        PluginFactory::in_tree::<volumes::VolumeLimits>(release),
        PluginFactory::in_tree::<volumes::VolumeBinding>(release),
        PluginFactory::in_tree::<volumes::VolumeZone>(release),
        PluginFactory::in_tree::<topology_spread::TopologySpread>(release),
        PluginFactory::in_tree::<inter_pod_affinity::InterPodAffinity>(release),
        PluginFactory::in_tree::<dynamic_resources::DynamicResources>(release),
        PluginFactory::in_tree::<default_preemption::DefaultPreemption>(release),
        PluginFactory::in_tree::<balanced_allocation::BalancedAllocation>(release),
        PluginFactory::in_tree::<image_locality::ImageLocality>(release),
        PluginFactory::in_tree::<names_only::DefaultBinder>(release),
        PluginFactory::in_tree::<declared_features::NodeDeclaredFeatures>(release),
        PluginFactory::in_tree::<gang_scheduling::GangScheduling>(release),
    ];
    plugins.retain(|plugin| plugin.availability != Availability::Absent);
    plugins
}
