//! The changes of behaviour between releases that no feature gate controls.

/// Something that kube-scheduler does from some release on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    /// Of the nodes with the highest score, the one at the top of a heap wins. Before, the winner
    /// was drawn at random.
    TiesFollowHeapOrder,
    /// DynamicResources has a Score step.
    DynamicResourcesScores,
    /// The allocator of devices passes over pools that are incomplete or invalid. Before, it used
    /// an incomplete pool, and an invalid one was an error.
    BrokenPoolsAreSkipped,
    /// The allocator goes on to the next device of a slice if one has too little capacity left.
    FullDevicesAreSkipped,
    /// The allocator seeks a request's next device only after its last one, and looks only at the
    /// slices that may be the node's.
    AllocatorTriesCombinations,
    /// The allocator's timeout is an error. Before, it only ruled out the node.
    AllocatorTimeoutIsError,
    /// DynamicResources can score a pod that has both allocated and unallocated claims.
    AllocatedClaimsScore,
    /// A failed attempt clears the pod's nomination if the profile has no PostFilter plugin, and
    /// an error does so whatever the feature gates.
    FailuresClearNomination,
    /// The bind of a nominated pod no longer looks like a deletion to other pods.
    BindOfNomineeIsNoDeletion,
    /// A preemptor is held back until all of its victims are deleted, and is not activated if they
    /// were gone already. Before, it was let go ahead of the last victim's deletion.
    PreemptorWaitsForLastVictim,
    /// A victim that is terminating already is left alone. Before, it was marked and deleted again.
    TerminatingVictimsAreSkipped,
    /// NodeResourcesBalancedAllocation scores how the pod changes a node's balance, and not the
    /// balance itself.
    BalanceScoresTheDifference,
    /// ImageLocality counts the images of image volumes.
    ImageVolumesScore,
    /// Portworx volumes count against a CSI driver's limit on every node.
    PortworxIsAlwaysMigrated,
    /// NodeResourcesFit refuses a `requestedToCapacityRatio` that its strategy does not use.
    UnusedRatioIsRefused,
    /// Profiles have the extension points `placementGenerate` and `placementScore`.
    PlacementPointsExist,
    /// The queueing hints of InterPodAffinity and PodTopologySpread treat a nominated pod like an
    /// assigned one.
    HintsCountNominatedPods,
    /// InterPodAffinity also requeues a pod whose own labels change, or that the anti-affinity of
    /// a deleted pod had kept away.
    AffinityHintsLookBothWays,
    /// A victim that is in its PreBind steps backs off as after an error, and is not deleted. So
    /// does one that waits at Permit, which before had to wait for an event.
    VictimsInPreBindAreCancelled,
    /// NodeDeclaredFeatures knows of user namespaces on the host's network, and its message no
    /// longer lists the features that a node lacks.
    DeclaredFeaturesReachBeta,
}
