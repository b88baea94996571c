//! The clusters that calibration sets up, and the probes (small workloads) that it times on each.

use super::probes::ExistingPods::{AntiAffine, Matching, Unrelated};
use super::probes::Probe::{
    AllSampled, AntiAffinity, DefaultSpread, FewNodesFit, FewestSampled, HalfFitNowhere,
    IdleAntiAffinity, InTreeVolumes, LargeNodesExtender, NamesExtender, NodeSpread, NodesExtender,
    Plain, PreferredAffinity, QuickPreemption, ThoroughPreemption, Unhurried, Volumes,
    ZoneAffinity, ZoneSpread,
};
use super::probes::ProbeSet;

/// The sets in the order in which they run. The first ones cover every kind of work between them,
/// so that a slow host can leave out the last.
pub(super) const PROBE_SETS: [ProbeSet; 9] = [
    ProbeSet {
        nodes: 1,
        existing: Unrelated(0),
        probes: &[Plain, Unhurried, NamesExtender],
    },
    ProbeSet {
        nodes: 600,
        existing: Unrelated(0),
        probes: &[
            Plain,
            AllSampled,
            NamesExtender,
            NodesExtender,
            Volumes,
            ZoneSpread,
            DefaultSpread,
            PreferredAffinity,
            HalfFitNowhere,
        ],
    },
    ProbeSet {
        nodes: 800,
        existing: Unrelated(0),
        probes: &[QuickPreemption, ThoroughPreemption],
    },
    ProbeSet {
        nodes: 120,
        existing: Unrelated(0),
        probes: &[Plain, LargeNodesExtender, InTreeVolumes],
    },
    ProbeSet {
        nodes: 400,
        existing: Matching(4000),
        probes: &[ZoneSpread, DefaultSpread, ZoneAffinity, PreferredAffinity],
    },
    ProbeSet {
        nodes: 4000,
        existing: Unrelated(0),
        probes: &[
            Plain,
            FewestSampled,
            AllSampled,
            FewNodesFit,
            Volumes,
            ZoneSpread,
            NodeSpread,
            DefaultSpread,
            IdleAntiAffinity,
            ZoneAffinity,
            HalfFitNowhere,
        ],
    },
    ProbeSet {
        nodes: 3000,
        existing: AntiAffine(1200),
        probes: &[Plain, AntiAffinity, PreferredAffinity],
    },
    ProbeSet {
        nodes: 2000,
        existing: Unrelated(50_000),
        probes: &[Plain, ZoneSpread, DefaultSpread, IdleAntiAffinity],
    },
    ProbeSet {
        nodes: 20_000,
        existing: Unrelated(0),
        probes: &[Plain, FewNodesFit, ZoneSpread, AntiAffinity],
    },
];
