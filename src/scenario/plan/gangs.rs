//! Decides what becomes of a scenario's gangs, given the scheduler that is to run it.

use super::workload::Workload;
use crate::base::{Result, WarningCode};
use crate::k8s::{GangApi, Release};

/// How the scheduler that a plan is for knows of gangs.
#[derive(Clone, Copy, Default)]
pub(crate) enum GangSupport<'a> {
    /// It is kube-scheduler, real or simulated, so its release decides.
    #[default]
    OfRelease,
    /// It has objects of its own for them.
    #[cfg_attr(not(feature = "live"), expect(dead_code))]
    Own,
    /// It has no gangs. This is its name.
    #[cfg_attr(not(feature = "live"), expect(dead_code))]
    None(&'a str),
}

/// Turns on the feature gates that the workload's gangs need, and returns the release with those.
/// If the scheduler has no gangs, the workload is refused unless `allows_piecemeal`.
pub(super) fn settle(
    workload: &mut Workload,
    release: Release,
    support: GangSupport<'_>,
    allows_piecemeal: bool,
) -> Result<Release> {
    let has_gates = GangApi::of(release).is_some();
    if matches!(support, GangSupport::OfRelease) && has_gates && workload.has_pod_groups() {
        for gate in GangApi::GATES {
            let gates = &mut workload.feature_gates;
            gates.entry(gate.to_string()).or_insert(true);
        }
    }
    let release = release.with_gates(&workload.feature_gates);
    let Some(place) = workload.first_gang.clone() else {
        return Ok(release);
    };
    let (lack, fix) = match support {
        GangSupport::Own => return Ok(release),
        GangSupport::None(scheduler) => (
            format!("the scheduler `{scheduler}` has no gangs"),
            "choose another with --scheduler",
        ),
        GangSupport::OfRelease if !has_gates => (
            format!("kube-scheduler {} has no gangs", release.minor_version()),
            "use 1.35 or later, with `kubeVersion: \"1.35\"` or --kube-version 1.35 in a \
             simulation, and with --scheduler KIND=BINARY on a real target",
        ),
        GangSupport::OfRelease => {
            let mut gates = GangApi::GATES.into_iter();
            let Some(gate) = gates.find(|gate| !release.enables(*gate)) else {
                return Ok(release);
            };
            (
                format!("kube-scheduler has no gangs without the feature gate {gate}"),
                "leave that gate alone",
            )
        }
    };
    if !allows_piecemeal {
        return Err(place.unsupported(format!(
            "these jobs are gangs, and {lack}; {fix}; or let their pods be placed one by one, with \
             `gang: false` or --allow-piecemeal"
        )));
    }
    let message = format!("{lack}, so it was given the pods of each job one by one");
    workload
        .warnings
        .raise(WarningCode::GangsPiecemeal, message);
    workload.first_gang = None;
    Ok(release)
}
