//! Kubernetes 1.36.

use super::change::Change;
use super::facts::ReleaseFacts;
use super::feature_gate::FeatureGate;
use super::feature_gate::GateDefault::{Locked, Off, On};

pub(super) const FACTS: ReleaseFacts = ReleaseFacts {
    minor: 36,
    version: "1.36.2",
    previous: Some(&super::v1_35::FACTS),
    changes: &[
        Change::BalanceScoresTheDifference,
        Change::ImageVolumesScore,
        Change::PortworxIsAlwaysMigrated,
        Change::UnusedRatioIsRefused,
        Change::PlacementPointsExist,
        Change::HintsCountNominatedPods,
        Change::AffinityHintsLookBothWays,
        Change::VictimsInPreBindAreCancelled,
        Change::DeclaredFeaturesReachBeta,
        Change::AllocatorTriesCombinations,
        Change::AllocatorTimeoutIsError,
        Change::AllocatedClaimsScore,
    ],
    gates: &[
        (FeatureGate::DRAAdminAccess, Locked),
        (FeatureGate::DRAConsumableCapacity, On),
        (FeatureGate::DRADeviceBindingConditions, On),
        (FeatureGate::DRADeviceTaints, On),
        (FeatureGate::DRAExtendedResource, On),
        (FeatureGate::DRAPartitionableDevices, On),
        (FeatureGate::InPlacePodLevelResourcesVerticalScaling, On),
        (FeatureGate::NodeDeclaredFeatures, On),
        (FeatureGate::TopologyAwareWorkloadScheduling, Off),
        (FeatureGate::VolumeAttributesClass, Locked),
        (FeatureGate::WorkloadAwarePreemption, Off),
    ],
    new_pod_fields: &["schedulingGroup"],
    removed_pod_fields: &["workloadRef"],
};
