//! Chooses the release of Kubernetes that a scenario is planned for.

use serde_json::Value;

use super::workload::Workload;
#[cfg(feature = "live")]
use crate::base::WarningCode;
use crate::input::Faults;
#[cfg(feature = "live")]
use crate::k8s::MinorVersion;
use crate::k8s::{DEFAULT_RELEASE, Release};
use crate::scenario::Scenario;

/// What decides the release, apart from the scenario itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum ReleaseChoice {
    /// Nothing does, so the scenario's own choice stands.
    #[default]
    OfScenario,
    /// The user has named a release for all scenarios.
    #[cfg(feature = "live")]
    Named(Release),
    /// The scenario runs on a real scheduler of this version, which need not be a simulated one.
    #[cfg(feature = "live")]
    OfBinary(MinorVersion),
}

/// Returns the first of these that exists: the `choice`, the scenario's `kubeVersion`, the version
/// of its snapshot's cluster, and the default. The workload's feature gates are set in it.
pub(super) fn choose(
    scenario: &Scenario,
    choice: ReleaseChoice,
    workload: &mut Workload,
    faults: &mut Faults,
) -> Release {
    let written = scenario
        .spec
        .kube_version
        .as_ref()
        .map(|version| match version {
            Value::String(text) => text.clone(),
            // Without quotes, YAML takes a version for a number.
            number => number.to_string(),
        });
    #[cfg(feature = "live")]
    if let ReleaseChoice::OfBinary(actual) = choice {
        let wanted = match &written {
            Some(text) => MinorVersion::parse(text),
            None => workload.cluster_version,
        };
        // Text that is no version at all goes on to get its error.
        if written.is_none() || wanted.is_some() {
            warn_if_other(wanted, actual, workload);
            return Release::nearest(actual).with_gates(&workload.feature_gates);
        }
    }
    let place = scenario.place.key("kubeVersion");
    let stated = written.and_then(|text| {
        let release = Release::named(&text).map_err(|problem| format!("{problem}, in quotes"));
        faults.at(&place, release)
    });
    let release = match (choice, stated, workload.cluster_version) {
        #[cfg(feature = "live")]
        (ReleaseChoice::Named(named), ..) => named,
        (_, Some(stated), _) => stated,
        (_, None, Some(version)) => Release::of_cluster(version, &mut workload.warnings),
        (_, None, None) => DEFAULT_RELEASE,
    };
    release.with_gates(&workload.feature_gates)
}

#[cfg(feature = "live")]
fn warn_if_other(wanted: Option<MinorVersion>, actual: MinorVersion, workload: &mut Workload) {
    if let Some(wanted) = wanted.filter(|wanted| *wanted != actual) {
        let message = format!(
            "the scenario is for Kubernetes {wanted}, but the scheduler that runs it is {actual}"
        );
        workload.warnings.raise(WarningCode::OtherRelease, message);
    }
}
