//! The clusters that calibration sets up, and the probes (small workloads) that it times on each.

use super::probes::ExistingPods::{AntiAffine, Matching, Unrelated};
use super::probes::Probe::{
    AllSampled, AntiAffinity, Backtracking, DefaultSpread, FewNodesFit, FewestSampled,
    HalfFitNowhere, IdleAntiAffinity, InTreeVolumes, LargeNodesExtender, ManyDevices,
    NamesExtender, NodeSpread, NodesExtender, OneDevice, Plain, PreferredAffinity, QuickPreemption,
    SelectedDevice, ThoroughPreemption, Unhurried, Volumes, ZoneAffinity, ZoneSpread,
};
use super::probes::ProbeSet;

/// The sets in the order in which they run. The first ones cover every kind of work between them,
/// so that a slow host can leave out the last.
pub(super) const PROBE_SETS: [ProbeSet; 14] = [
    ProbeSet {
        nodes: 1,
        devices: 0,
        existing: Unrelated(0),
        probes: &[Plain, Unhurried, NamesExtender],
    },
    ProbeSet {
        nodes: 600,
        devices: 0,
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
        devices: 0,
        existing: Unrelated(0),
        probes: &[QuickPreemption, ThoroughPreemption],
    },
    ProbeSet {
        nodes: 120,
        devices: 0,
        existing: Unrelated(0),
        probes: &[Plain, LargeNodesExtender, InTreeVolumes],
    },
    ProbeSet {
        nodes: 40,
        devices: 32,
        existing: Unrelated(0),
        probes: &[OneDevice, Backtracking, SelectedDevice],
    },
    ProbeSet {
        nodes: 400,
        devices: 0,
        existing: Matching(4000),
        probes: &[ZoneSpread, DefaultSpread, ZoneAffinity, PreferredAffinity],
    },
    ProbeSet {
        nodes: 4000,
        devices: 0,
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
        nodes: 10,
        devices: 128,
        existing: Unrelated(0),
        probes: &[OneDevice],
    },
    ProbeSet {
        nodes: 1500,
        devices: 4,
        existing: Unrelated(0),
        probes: &[OneDevice],
    },
    ProbeSet {
        nodes: 300,
        devices: 8,
        existing: Unrelated(0),
        probes: &[OneDevice, SelectedDevice],
    },
    ProbeSet {
        nodes: 100,
        devices: 128,
        existing: Unrelated(0),
        probes: &[OneDevice, ManyDevices],
    },
    ProbeSet {
        nodes: 3000,
        devices: 0,
        existing: AntiAffine(1200),
        probes: &[Plain, AntiAffinity, PreferredAffinity],
    },
    ProbeSet {
        nodes: 2000,
        devices: 0,
        existing: Unrelated(50_000),
        probes: &[Plain, ZoneSpread, DefaultSpread, IdleAntiAffinity],
    },
    ProbeSet {
        nodes: 20_000,
        devices: 0,
        existing: Unrelated(0),
        probes: &[Plain, FewNodesFit, ZoneSpread, AntiAffinity],
    },
];
