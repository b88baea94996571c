//! NodePorts keeps two pods on a node from using the same host port.

use std::collections::BTreeSet;

use crate::base::Fingerprint;
use crate::scheduler::cluster::{NodeState, Pod, Triggers};
use crate::scheduler::framework::{
    ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle, NoArgs, Plugin, PreFilter,
    Rejection, Reuse,
};

/// The index of the only entry of `REASONS`.
const PORT_IN_USE: usize = 0;

pub(super) struct NodePorts;

impl Plugin for NodePorts {
    const NAME: &'static str = "NodePorts";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::PreFilter, ExtensionPoint::Filter];
    const REASONS: &'static [&'static str] =
        &["node(s) didn't have free ports for the requested pod ports"];

    type Args = NoArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn new(_: NoArgs, _: &mut Handle<'_>) -> Self {
        Self
    }

    fn triggers(&self) -> Triggers {
        Triggers::HOST_PORTS
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        let containers = pod.spec.api().all_containers();
        let ports = containers.flat_map(|container| &container.ports);
        let numbers = ports
            .map(|port| port.host_port)
            .filter(|number| *number != 0);
        Some(Fingerprint::of(&BTreeSet::from_iter(numbers)))
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<()> {
        if context.pod.spec.host_ports.is_empty() {
            PreFilter::Skip
        } else {
            PreFilter::Run(())
        }
    }

    fn filter(&self, (): &(), context: CycleContext<'_>, node: &NodeState) -> FilterResult {
        if context.pod.spec.has_port_conflict(&node.host_ports) {
            Rejection::resolvable(PORT_IN_USE)
        } else {
            Ok(())
        }
    }

    fn filter_reuse(&self, pod: &Pod) -> Reuse {
        Reuse::UntilPodsChange(pod.spec.classes.host_ports)
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        event.reopens_node()
            || matches!(event, ClusterEvent::NodeAdded(_))
            || event
                .departed_pod()
                .is_some_and(|gone| context.pod.spec.has_port_conflict(&gone.spec.host_ports))
    }
}
