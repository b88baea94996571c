//! Turns a cluster's dump into the nodes and pods that a run starts with, scaled as the `snapshot`
//! step asks.
//!
//! A dump is the saved objects of a real cluster, such as the output of `kubectl get -o json`.

mod caveats;
mod devices;
mod nodes;
mod pods;
mod rescheduling;
mod scale;

pub(super) use devices::fit_devices;
pub(super) use nodes::{NamedNode, ScaledNodes};
pub(super) use pods::{Settings, SnapshotPods};
pub(super) use rescheduling::{KeptClaims, can_reschedule, new_pod_template, pending_identity};
