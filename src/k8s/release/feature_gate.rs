//! The feature gates that bear on scheduling in any simulated release.

use strum::{Display, EnumIter, EnumString};

/// A feature gate, under the name that Kubernetes gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
pub(crate) enum FeatureGate {
    CSIMigrationPortworx,
    DRAAdminAccess,
    DRAConsumableCapacity,
    DRADeviceBindingConditions,
    DRADeviceTaints,
    DRAExtendedResource,
    DRAPartitionableDevices,
    DRAPrioritizedList,
    DRAResourceClaimDeviceStatus,
    DRASchedulerFilterTimeout,
    DynamicResourceAllocation,
    GangScheduling,
    GenericWorkload,
    InPlacePodLevelResourcesVerticalScaling,
    InPlacePodVerticalScaling,
    MatchLabelKeysInPodAffinity,
    MatchLabelKeysInPodTopologySpread,
    MatchLabelKeysInPodTopologySpreadSelectorMerge,
    NodeDeclaredFeatures,
    NodeInclusionPolicyInPodTopologySpread,
    NominatedNodeNameForExpectation,
    OpportunisticBatching,
    PodLevelResources,
    SchedulerAsyncAPICalls,
    SchedulerAsyncPreemption,
    SchedulerPopFromBackoffQ,
    SchedulerQueueingHints,
    SidecarContainers,
    StorageCapacityScoring,
    TaintTolerationComparisonOperators,
    TopologyAwareWorkloadScheduling,
    VolumeAttributesClass,
    VolumeLimitScaling,
    WorkloadAwarePreemption,
}

/// What a release does with a feature gate that the user does not set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GateDefault {
    Off,
    On,
    /// The gate is on, and cannot be turned off.
    Locked,
}
