//! What the scheduler's tests are written with: builders of manifests, a driver that feeds
//! manifests to a scheduler, and tables of cases on top of that driver.

mod cases;
mod driver;
mod gang;
mod manifests;

pub(super) use cases::Event::{Delete, Put};
pub(super) use cases::Verdict::{Fits, Unresolvable, Unschedulable};
pub(super) use cases::{
    Case, Plugin, Setup, Verdict, case, ignores, requeues, taint_change_and_uncordon,
};
pub(super) use driver::{Driver, with_and_without_caches};
pub(super) use gang::gang_plugin;
pub(super) use manifests::{
    HOSTNAME, Manifest, PREFERRED, REQUIRED, ZONE, claim, csi_node, node, object, pod,
    storage_class, volume, yaml,
};
