//! The version and the default feature gates of one Kubernetes release.

/// A release of Kubernetes. Code whose rules differ between releases is handed one of these and
/// asks it, in place of assuming a version.
#[derive(Debug)]
pub(crate) struct Release {
    /// The patch release against which the rules were checked, without a leading `v`.
    pub version: &'static str,
    /// The feature gates that bear on scheduling and that are on by default.
    pub(super) gates_on: &'static [&'static str],
}

impl Release {
    /// Whether a feature gate is on by default.
    pub fn enables(&self, gate: &str) -> bool {
        self.gates_on.contains(&gate)
    }

    /// Returns the version without its patch number, such as `1.34`.
    pub fn minor_version(&self) -> &'static str {
        let (minor_version, _) = self.version.rsplit_once('.').unwrap_or_default();
        minor_version
    }
}
