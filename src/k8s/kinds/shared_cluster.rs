//! Whether and how a run may create a kind in a cluster that other people use.

/// What a run in a shared cluster does with an object that the scenario creates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Creation {
    /// The run stops, because the object could reach real storage or other people's workloads.
    Refused,
    /// Nothing is created, because admission has already written the object's effect into the pods.
    Skipped,
    /// The object is created, and marked as belonging to the run. It goes into one of the run's
    /// namespaces or, if its kind has none, gets a name with the run's id in it.
    Isolated,
    /// A Service that has only the object's selector is created in its place. That gives the pods
    /// the same default spreading, and no real controller adopts and deletes them.
    AsHeadlessService,
}

/// How the clean-up after a run deletes the objects that the run created. To *list* is to make the
/// API's list request. A run creates some kinds of its own accord, such as a node's Lease, even
/// though a scenario may not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Removal {
    /// A clean-up does not look for the kind. Either no run creates it, or its objects are left to
    /// go with the run's namespaces.
    NotListed,
    /// A clean-up lists the objects and deletes them, and fails if the user may not list them.
    Listed,
    /// A clean-up lists the objects and deletes them if the user may list them. Otherwise the
    /// cluster deletes them along with their namespace or their owner.
    ListedIfAllowed {
        /// The only namespace in which a run makes the kind. Listing just that one also works for a
        /// user who has no permissions in the others.
        only_in: Option<&'static str>,
    },
}

impl Removal {
    /// [`Self::ListedIfAllowed`] for a kind that a run does not keep to one namespace.
    pub(super) const LISTED_IF_ALLOWED: Self = Self::ListedIfAllowed { only_in: None };
}
