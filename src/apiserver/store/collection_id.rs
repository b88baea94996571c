//! Identifies the store's collections, each of which holds the objects of one resource.

use crate::k8s::kinds::{self, Kind};

/// The index of a collection in the store. Collections are never removed, so it stays valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CollectionId(pub(super) usize);

/// The collections of these kinds are created first, so that they have the fixed ids below.
pub(super) const FIXED_ID_KINDS: [&Kind; 4] =
    [&kinds::POD, &kinds::NODE, &kinds::NAMESPACE, &kinds::EVENT];
pub(super) const PODS: CollectionId = CollectionId(0);
pub(super) const NODES: CollectionId = CollectionId(1);
pub(super) const NAMESPACES: CollectionId = CollectionId(2);
pub(super) const CORE_EVENTS: CollectionId = CollectionId(3);
