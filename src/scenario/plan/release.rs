//! Chooses the release of Kubernetes that a scenario is planned for.

use serde_json::Value;

use super::workload::Workload;
#[cfg(feature = "cli")]
use crate::base::WarningCode;
use crate::input::Faults;
use crate::k8s::{DEFAULT_RELEASE, Release};
use crate::scenario::Scenario;

/// What decides the release, apart from the scenario itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum ReleaseChoice {
    /// Nothing does, so the scenario's own choice stands.
    #[default]
    OfScenario,
    /// The user has named a release for all scenarios.
    #[cfg(feature = "cli")]
    Named(Release),
    /// The scenario runs on a real scheduler that has the rules of this release.
    #[cfg(feature = "cli")]
    OfBinary(Release),
}

/// Returns the first of these that exists: the `choice`, the scenario's `kubeVersion`, the version
/// of its snapshot's cluster, and the default. The workload's feature gates are set in it.
pub(super) fn choose(
    scenario: &Scenario,
    choice: ReleaseChoice,
    workload: &mut Workload,
    faults: &mut Faults,
) -> Release {
    let stated = scenario.spec.kube_version.as_ref().and_then(|version| {
        // Without quotes, YAML takes a version for a number.
        let release = match version {
            Value::String(text) => Release::named(text),
            number => Release::named(&number.to_string()),
        };
        faults.at(&scenario.place.key("kubeVersion"), release)
    });
    let release = match (choice, stated, workload.cluster_version) {
        #[cfg(feature = "cli")]
        (ReleaseChoice::Named(named), ..) => named,
        #[cfg(feature = "cli")]
        (ReleaseChoice::OfBinary(release), ..) => {
            let wanted = stated
                .map(Release::minor_version)
                .or(workload.cluster_version);
            let actual = release.minor_version();
            if let Some(wanted) = wanted.filter(|wanted| *wanted != actual) {
                let message = format!(
                    "the scenario is for Kubernetes {wanted}, but the scheduler that runs it is \
                     taken for {actual}"
                );
                workload.warnings.raise(WarningCode::OtherRelease, message);
            }
            release
        }
        (_, Some(stated), _) => stated,
        (_, None, Some(version)) => Release::of_cluster(version, &mut workload.warnings),
        (_, None, None) => DEFAULT_RELEASE,
    };
    release.with_gates(&workload.feature_gates)
}
