//! What a plugin can reach while it is being built, as upstream's `Handle`.

use std::cell::OnceCell;
use std::rc::Rc;

use indexmap::IndexMap;

use super::{ApiClient, ExtensionPoint};
use crate::base::{Error, Stopwatch};
use crate::k8s::Release;
use crate::scheduler::cluster::{Cluster, ClusterObserver, ResourceTable};
use crate::scheduler::config::ExtenderConfig;

/// The error for the first breach of a plugin's contract in a run, such as a score out of range.
pub(crate) type ContractViolation = Rc<OnceCell<Error>>;

pub(crate) struct Handle<'a> {
    /// The release whose rules the plugin is to follow.
    pub release: Release,
    /// The index of the profile that the plugin is built for.
    pub profile: usize,
    /// The points at which that profile enables the plugin.
    pub points: Vec<ExtensionPoint>,
    pub extenders: &'a [ExtenderConfig],
    pub violation: &'a ContractViolation,
    pub client: &'a ApiClient,
    /// The stopwatch of each of the user's plugins, by the plugin's name.
    pub stopwatches: &'a mut IndexMap<&'static str, Stopwatch>,
    /// The cluster, which has no nodes yet.
    pub cluster: &'a mut Cluster,
}

impl Handle<'_> {
    pub fn resources(&mut self) -> &mut ResourceTable {
        &mut self.cluster.resources
    }

    /// Returns the one value of type `T` that the plugins of all profiles share, and that is told
    /// of changes in the cluster. The first plugin to ask for it has it made by `make`.
    pub fn shared_state<T: ClusterObserver>(&mut self, make: impl FnOnce() -> T) -> Rc<T> {
        self.cluster.observers.find_or_add(make)
    }
}
