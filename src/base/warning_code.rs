//! The kinds of warning. Results store a kind by its name in kebab case, such as `no-effect`, so a
//! variant cannot be renamed.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

#[derive(Clone, Debug, PartialEq, Eq, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "kebab-case")]
#[serde(from = "String", into = "String")]
pub(crate) enum WarningCode {
    // A scenario, a manifest or a config may not say what its author meant.
    AutoscalerNotModelled,
    ChurnAddsNodes,
    DoubtfulAmount,
    DoubtfulField,
    GroupLabelReplaced,
    NoEffect,
    NoResourceClaim,
    NoStorageClass,
    NoSuchProfile,
    NoVolumeController,
    NothingMeasured,
    ObjectWithoutEffect,
    /// The run followed another release of Kubernetes than its scenario or snapshot names.
    OtherRelease,
    /// A plugin or an extender of the user's is trusted to fit pods onto single GPUs.
    OwnGpuFitter,
    PodHasNode,
    UnknownResource,

    // A part of a trace was not read, or may not mean what it seems to.
    DoubtfulRow,
    UnreadColumn,
    UnreadRow,

    // A snapshot differs from the cluster that it was taken of.
    CopiesLackClaims,
    DumpLacksClaims,
    DumpLacksKinds,
    DumpLacksOwners,
    DumpLacksPods,
    PodNotMoved,
    PodNotScheduled,
    PodOnUnknownNode,
    UnknownField,
    UnknownKind,
    UnreadFile,
    UnreadKind,

    // A scheduler_perf workload does not run quite as it does upstream.
    FeatureGateNotSet,
    FeatureGateNotSimulated,
    OpWithoutEffect,
    ThresholdNotChecked,

    // Something happened in the run that changes what its measurements mean.
    BackgroundOrderFailed,
    BacklogBeforeWindow,
    ChurnCreationFailed,
    DrainedWithoutOwner,
    EvictedAgain,
    EvictionHeldBack,
    ExtenderFailed,
    GangsPiecemeal,
    JobFailed,
    NotFull,
    /// A workload lost pods that schedbench cannot schedule, so nothing tells whether their
    /// replacements would have found a node.
    PodLost,
    RateLimited,

    // The simulation's times deserve less trust than usual.
    NotRepeatable,
    OutsideCalibratedRange,
    PluginWithoutCost,

    // Something other than the real scheduler limited the throughput.
    PacedByArrivals,
    PacedByGenerator,
    PacedByLimiter,
    PacedByServer,

    // A real target did something that its user should know of.
    ConfigNotRecorded,
    HazardAccepted,
    LeftoversRemoved,
    RequestNotServed,
    WatchExpired,

    // The two sides of a comparison are not quite alike.
    DifferentHost,
    DifferentSeeds,
    DifferentTarget,
    DifferentWorkload,
    Forced,
    NoBaseline,
    NotRun,

    /// A code in stored results that this release does not raise. It is kept as it was written.
    #[strum(default)]
    Other(String),
}

impl WarningCode {
    /// Whether a figure of the run may be misread by someone who has not seen the warning. Reports
    /// show such warnings first.
    pub fn changes_meaning_of_figures(&self) -> bool {
        !matches!(
            self,
            Self::ConfigNotRecorded
                | Self::FeatureGateNotSet
                | Self::FeatureGateNotSimulated
                | Self::GroupLabelReplaced
                | Self::LeftoversRemoved
                | Self::NoEffect
                | Self::ObjectWithoutEffect
                | Self::OpWithoutEffect
                | Self::ThresholdNotChecked
                | Self::UnknownField
                | Self::UnknownKind
                | Self::UnreadColumn
                | Self::UnreadFile
                | Self::UnreadKind
        )
    }
}

impl From<String> for WarningCode {
    fn from(name: String) -> Self {
        name.parse().unwrap_or(Self::Other(name))
    }
}

impl From<WarningCode> for String {
    fn from(code: WarningCode) -> Self {
        code.to_string()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn known_and_unknown_codes_are_stored_as_they_were_read() {
        let stored = json!(["paced-by-arrivals", "from-a-later-release"]);
        let codes: Vec<WarningCode> = serde_json::from_value(stored.clone()).unwrap();
        let unknown = WarningCode::Other("from-a-later-release".to_owned());
        assert_eq!(codes, [WarningCode::PacedByArrivals, unknown]);
        assert_eq!(json!(codes), stored);
    }
}
