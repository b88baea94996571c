//! A limit that Kubernetes takes either as a number of pods or as a percentage, such as `maxSurge`.

use serde::{Deserialize, Deserializer};

use crate::input::{NumberOrText, Scalar};

/// A number of pods, or a percentage of their workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PodsOrPercent {
    Pods(u32),
    Percent(u32),
}

impl PodsOrPercent {
    pub fn is_zero(self) -> bool {
        matches!(self, Self::Pods(0) | Self::Percent(0))
    }

    /// Returns the number of pods, for a workload of `total` pods.
    pub fn rounded_up(self, total: u64) -> u64 {
        match self {
            Self::Pods(pods) => pods.into(),
            Self::Percent(percent) => (u64::from(percent) * total).div_ceil(100),
        }
    }

    /// Returns the number of pods, for a workload of `total` pods.
    pub fn rounded_down(self, total: u64) -> u64 {
        match self {
            Self::Pods(pods) => pods.into(),
            Self::Percent(percent) => u64::from(percent) * total / 100,
        }
    }
}

impl Scalar for PodsOrPercent {
    const EXPECTED: &str = "a number of pods such as 2 or 25%";

    fn parse(text: &str) -> Result<Self, String> {
        let parsed = match text.strip_suffix('%') {
            Some(percent) => percent.parse().map(Self::Percent),
            None => text.parse().map(Self::Pods),
        };
        parsed.map_err(|_| format!("`{text}` is not a number of pods; write it like 2 or 25%"))
    }
}

impl<'de> Deserialize<'de> for PodsOrPercent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = deserializer.deserialize_any(NumberOrText(Self::EXPECTED))?;
        Self::parse(&text).map_err(serde::de::Error::custom)
    }
}
