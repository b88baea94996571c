//! Reads dumps of whole clusters, such as `kubectl get -o json` prints, and writes snapshots. A
//! snapshot is a dump that has been pruned to what scheduling reads.
//!
//! `files` reads the objects, with `split` for large files. `prune` cuts each one down. They then
//! go either to `load`, to be simulated, or to `write`, to be stored. A scenario's `create` step
//! reads its objects through `files` too, and keeps them whole.

#[cfg(feature = "cli")]
mod anonymize;
mod files;
mod load;
mod missing_kinds;
mod omissions;
mod prune;
mod sections;
mod split;
mod version;
#[cfg(feature = "cli")]
mod write;

pub(crate) use files::{Keep, Manifests, files_of, read_objects};
pub(crate) use load::{Dump, PodsOfTemplate};
pub(crate) use missing_kinds::warn_of_missing_kinds;
pub(crate) use omissions::Omissions;
#[cfg(feature = "cli")]
pub(crate) use write::Snapshot;
