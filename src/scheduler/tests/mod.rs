//! Tables of named cases for each plugin, for preemption and for the queue.
//!
//! The cases drive [`Scheduler`](super::Scheduler) from outside, with Kubernetes manifests, so they
//! hold however its parts are arranged. A wanted value is worked out from the rules of
//! kube-scheduler 1.34, never copied from this program's output, and a comment gives the arithmetic
//! where it is not obvious.

mod harness;

// The plugins.
mod balanced_allocation;
mod image_locality;
mod inter_pod_affinity;
mod node_affinity;
mod node_ports;
mod node_unschedulable;
mod resources_fit;
mod taint_toleration;
mod topology_spread;
mod volume_binding;
mod volume_limits;
mod volume_restrictions;
mod volume_zone;

// From Reserve to the bind.
mod binding_cycle;

// Preemption.
mod nomination;
mod preemption;

// The queue. The events that requeue a pod are with the plugin that rejected it.
mod backoff;
mod queue_order;
mod scheduling_gates;
mod unschedulable_pool;
