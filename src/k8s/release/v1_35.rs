//! Kubernetes 1.35.

use super::change::Change;
use super::facts::ReleaseFacts;
use super::feature_gate::FeatureGate;
use super::feature_gate::GateDefault::{Locked, Off, On};

pub(super) const FACTS: ReleaseFacts = ReleaseFacts {
    minor: 35,
    version: "1.35.4",
    previous: Some(&super::v1_34::FACTS),
    changes: &[
        Change::TiesFollowHeapOrder,
        Change::DynamicResourcesScores,
        Change::BrokenPoolsAreSkipped,
        Change::FullDevicesAreSkipped,
        Change::FailuresClearNomination,
        Change::BindOfNomineeIsNoDeletion,
        Change::PreemptorWaitsForLastVictim,
        Change::TerminatingVictimsAreSkipped,
    ],
    gates: &[
        (FeatureGate::DynamicResourceAllocation, Locked),
        (FeatureGate::GangScheduling, Off),
        (FeatureGate::GenericWorkload, Off),
        (FeatureGate::InPlacePodLevelResourcesVerticalScaling, Off),
        (FeatureGate::InPlacePodVerticalScaling, Locked),
        (FeatureGate::NodeDeclaredFeatures, Off),
        (FeatureGate::NominatedNodeNameForExpectation, On),
        (FeatureGate::OpportunisticBatching, On),
        (FeatureGate::TaintTolerationComparisonOperators, Off),
        (FeatureGate::VolumeLimitScaling, Off),
    ],
    new_pod_fields: &["workloadRef"],
    removed_pod_fields: &[],
};
