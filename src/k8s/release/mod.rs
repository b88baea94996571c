//! The releases of Kubernetes whose rules are simulated, with a file for each.

mod change;
mod facts;
mod feature_gate;
mod v1_34;
mod v1_35;
mod v1_36;
mod version;

use std::collections::BTreeMap;

pub(crate) use change::Change;
pub(crate) use feature_gate::{FeatureGate, GateDefault};
pub(crate) use version::MinorVersion;

use self::facts::ReleaseFacts;
use crate::base::{WarningCode, Warnings};

/// The simulated releases, oldest first.
const RELEASES: [&ReleaseFacts; 3] = [&v1_34::FACTS, &v1_35::FACTS, &v1_36::FACTS];

/// The release that a plan follows unless something names another.
pub(crate) const DEFAULT_RELEASE: Release = Release::of(&v1_34::FACTS);

/// A release of Kubernetes, with its feature gates as a workload has set them. Code whose rules
/// differ between releases is handed one of these and asks it, in place of assuming a version.
///
/// Each answer takes a search, so code that runs for every pod asks once and keeps the answer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Release {
    facts: &'static ReleaseFacts,
    /// A bit for each [`FeatureGate`] that is set against its default.
    flipped_gates: u64,
}

impl Release {
    const fn of(facts: &'static ReleaseFacts) -> Self {
        Self {
            facts,
            flipped_gates: 0,
        }
    }

    /// Yields the simulated releases, oldest first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        RELEASES.into_iter().map(Self::of)
    }

    /// Finds the release that a user has named. The error lists the choices.
    pub fn named(text: &str) -> Result<Self, String> {
        let version = MinorVersion::parse(text);
        let found = Self::all().find(|release| Some(release.minor_version()) == version);
        found.ok_or_else(|| {
            let names = Self::all().map(|release| release.minor_version().to_string());
            let names = Vec::from_iter(names).join(", ");
            format!("Kubernetes `{text}` is not simulated; use one of: {names}")
        })
    }

    /// Returns the simulated release that is closest to `version`.
    pub fn nearest(version: MinorVersion) -> Self {
        let distance = |release: &Self| release.facts.minor.abs_diff(version.0);
        Self::all().min_by_key(distance).unwrap_or(DEFAULT_RELEASE)
    }

    /// Returns the release by which to simulate a cluster of this version. If that is only the
    /// nearest one, a warning says so.
    pub fn of_cluster(version: MinorVersion, warnings: &mut Warnings) -> Self {
        let release = Self::nearest(version);
        if release.minor_version() != version {
            let message = format!(
                "the cluster ran Kubernetes {version}, which is not simulated, so these are the \
                 decisions of {}",
                release.minor_version()
            );
            warnings.raise(WarningCode::OtherRelease, message);
        }
        release
    }

    /// Returns the patch release against which the rules were checked, such as `1.34.3`.
    pub const fn version(self) -> &'static str {
        self.facts.version
    }

    pub fn minor_version(self) -> MinorVersion {
        MinorVersion(self.facts.minor)
    }

    /// Whether this release, or an earlier one, has made the change.
    pub fn has(self, change: Change) -> bool {
        let mut history = self.facts.history();
        history.any(|facts| facts.changes.contains(&change))
    }

    /// Returns `None` if the release does not have the gate yet.
    pub fn default_of(self, gate: FeatureGate) -> Option<GateDefault> {
        let mut entries = self.facts.history().flat_map(|facts| facts.gates);
        let (_, default) = entries.find(|(listed, _)| *listed == gate)?;
        Some(*default)
    }

    pub fn enables(self, gate: FeatureGate) -> bool {
        let default = self.default_of(gate);
        let is_on_by_default = matches!(default, Some(GateDefault::On | GateDefault::Locked));
        is_on_by_default != self.has_flipped(gate)
    }

    /// Whether the gate is set against its default.
    pub fn has_flipped(self, gate: FeatureGate) -> bool {
        self.flipped_gates & (1 << gate as u32) != 0
    }

    /// Sets feature gates by name. Those that the release has locked or does not know are ignored.
    pub fn with_gates(mut self, gates: &BTreeMap<String, bool>) -> Self {
        for (name, is_on) in gates {
            if let Ok(gate) = name.parse()
                && matches!(
                    self.default_of(gate),
                    Some(GateDefault::Off | GateDefault::On)
                )
                && self.enables(gate) != *is_on
            {
                self.flipped_gates ^= 1 << gate as u32;
            }
        }
        self
    }

    /// Yields the feature gates that no earlier simulated release has.
    #[cfg(feature = "live")]
    pub fn new_gates(self) -> impl Iterator<Item = FeatureGate> {
        let previous = self.facts.previous.map(Self::of);
        let gates = self.facts.gates.iter().map(|(gate, _)| *gate);
        gates.filter(move |gate| previous.is_none_or(|old| old.default_of(*gate).is_none()))
    }

    /// Whether a pod's spec can have this field, which is valid in at least one simulated release.
    pub fn has_pod_field(self, field: &str) -> bool {
        for facts in self.facts.history() {
            if facts.removed_pod_fields.contains(&field) {
                return false;
            }
            if facts.new_pod_fields.contains(&field) {
                return true;
            }
        }
        let mut releases = RELEASES.iter();
        !releases.any(|facts| facts.new_pod_fields.contains(&field))
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    fn release(version: &str) -> Release {
        Release::named(version).unwrap()
    }

    #[test]
    fn a_release_has_the_changes_and_gates_of_earlier_ones() {
        let of_each = |test: fn(Release) -> bool| Vec::from_iter(Release::all().map(test));
        let ties = of_each(|release| release.has(Change::TiesFollowHeapOrder));
        assert_eq!(ties, [false, true, true]);
        let features = of_each(|release| release.enables(FeatureGate::NodeDeclaredFeatures));
        assert_eq!(features, [false, false, true]);
        let workload = of_each(|release| release.has_pod_field("workloadRef"));
        assert_eq!(workload, [false, true, false]);
        assert_eq!(of_each(|release| release.has_pod_field("os")), [true; 3]);
    }

    #[test]
    fn only_a_gate_that_the_release_allows_is_set() {
        let gate = FeatureGate::DynamicResourceAllocation;
        let off = BTreeMap::from([(gate.to_string(), false)]);
        assert!(!release("1.34").with_gates(&off).enables(gate));
        assert!(release("1.35").with_gates(&off).enables(gate));

        let gate = FeatureGate::NodeDeclaredFeatures;
        let on = BTreeMap::from([(gate.to_string(), true)]);
        assert!(!release("1.34").with_gates(&on).enables(gate));
        assert!(release("1.35").with_gates(&on).enables(gate));
    }

    #[test]
    fn each_gate_has_a_bit_and_a_release() {
        let newest = Release::all().next_back().unwrap();
        for gate in FeatureGate::iter() {
            assert!((gate as u32) < u64::BITS);
            assert!(newest.default_of(gate).is_some(), "{gate}");
        }
    }
}
