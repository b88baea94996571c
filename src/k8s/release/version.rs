//! The version that a cluster, a program or a user states, reduced to what decides the rules.

use std::fmt;

/// A version of Kubernetes 1 without its patch number, such as 1.34. It need not be simulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MinorVersion(pub(super) u32);

impl MinorVersion {
    /// Reads `1.35`, `1.35.4`, or a version as a cluster prints it, such as `v1.35.4-eks-3abbec1`.
    pub fn parse(text: &str) -> Option<Self> {
        let rest = text.strip_prefix('v').unwrap_or(text).strip_prefix("1.")?;
        let minor = rest.split(['.', '-', '+']).next()?;
        minor.parse().ok().map(Self)
    }
}

impl fmt::Display for MinorVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_minor_version_is_kept() {
        for text in ["1.35", "1.35.4", "v1.35.4-eks-3abbec1", "v1.35+k3s1"] {
            assert_eq!(MinorVersion::parse(text), Some(MinorVersion(35)), "{text}");
        }
        for text in ["", "35", "2.35", "v0.0.0-master", "1.x"] {
            assert_eq!(MinorVersion::parse(text), None, "{text}");
        }
    }
}
