//! Kubernetes 1.34.

use super::facts::ReleaseFacts;
use super::feature_gate::FeatureGate;
use super::feature_gate::GateDefault::{Locked, Off, On};

pub(super) const FACTS: ReleaseFacts = ReleaseFacts {
    minor: 34,
    version: "1.34.3",
    previous: None,
    changes: &[],
    gates: &[
        (FeatureGate::CSIMigrationPortworx, Locked),
        (FeatureGate::DRAAdminAccess, On),
        (FeatureGate::DRAConsumableCapacity, Off),
        (FeatureGate::DRADeviceBindingConditions, Off),
        (FeatureGate::DRADeviceTaints, Off),
        (FeatureGate::DRAExtendedResource, Off),
        (FeatureGate::DRAPartitionableDevices, Off),
        (FeatureGate::DRAPrioritizedList, On),
        (FeatureGate::DRAResourceClaimDeviceStatus, On),
        (FeatureGate::DRASchedulerFilterTimeout, On),
        (FeatureGate::DynamicResourceAllocation, On),
        (FeatureGate::InPlacePodVerticalScaling, On),
        (FeatureGate::MatchLabelKeysInPodAffinity, Locked),
        (FeatureGate::MatchLabelKeysInPodTopologySpread, On),
        (
            FeatureGate::MatchLabelKeysInPodTopologySpreadSelectorMerge,
            On,
        ),
        (FeatureGate::NodeInclusionPolicyInPodTopologySpread, Locked),
        (FeatureGate::NominatedNodeNameForExpectation, Off),
        (FeatureGate::PodLevelResources, On),
        (FeatureGate::SchedulerAsyncAPICalls, Off),
        (FeatureGate::SchedulerAsyncPreemption, On),
        (FeatureGate::SchedulerPopFromBackoffQ, On),
        (FeatureGate::SchedulerQueueingHints, Locked),
        (FeatureGate::SidecarContainers, Locked),
        (FeatureGate::StorageCapacityScoring, Off),
        (FeatureGate::VolumeAttributesClass, On),
    ],
    new_pod_fields: &[],
    removed_pod_fields: &[],
};
