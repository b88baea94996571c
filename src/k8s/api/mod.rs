//! The parts of Kubernetes' API types that scheduling depends on. A field means what it does in
//! Kubernetes' API reference, and `declare` explains the syntax of the declarations.

#[macro_use]
mod declare;

mod cluster;
mod device;
mod metadata;
mod migration;
mod node;
mod pod;
mod pod_group;
mod requests;
mod resource_claim;
mod resources;
mod storage;
mod workload;

pub(crate) use cluster::*;
pub(crate) use declare::ApiType;
pub(crate) use device::*;
pub(crate) use metadata::*;
pub(crate) use migration::{MIGRATIONS, Migration, driver_of, volume_domain};
pub(crate) use node::*;
pub(crate) use pod::*;
pub(crate) use pod_group::*;
pub(crate) use requests::{RequestRules, container_totals, pod_requests};
pub(crate) use resource_claim::*;
pub(crate) use resources::Resources;
pub(crate) use storage::*;
pub(crate) use workload::*;
