//! Where a run took place: the kind of target, its clock and the host machine.

use serde::{Deserialize, Serialize};

// What a scenario runs against. This is not a doc comment, because that would become part of the
// JSON Schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TargetKind {
    #[default]
    Sim,
    KubeScheduler,
    ControlPlane,
    Cluster,
}

impl TargetKind {
    pub const fn clock(self) -> Clock {
        if matches!(self, Self::Sim) {
            Clock::Simulated
        } else {
            Clock::Real
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Sim => "sim",
            Self::KubeScheduler => "kube-scheduler",
            Self::ControlPlane => "control-plane",
            Self::Cluster => "cluster",
        }
    }
}

/// The kind of clock that a run's times were taken on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Clock {
    #[default]
    Simulated,
    Real,
}

/// The machine that schedbench ran on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Host {
    pub os: String,
    pub arch: String,
    pub cpu: Option<String>,
    pub cores: u64,
}
