//! Estimates how much of a difference in real times comes from the host being slower for one side,
//! and not from the scheduler.

use super::samples::Samples;
use crate::analysis::estimate::{HostSlowdown, Method};
use crate::analysis::statistics::mean;
use crate::results::RunRecord;
use crate::results::live::HostSpeed;

/// How strongly a scheduler's time follows the host's speed, as measured on a shared virtual
/// machine. It rose by about 1.3% for each 1% that the time of the reference computation (a small,
/// fixed CPU task) rose, and by about 3.5% for each 1% of the cores' time that the hypervisor gave
/// to other machines (steal time).
const REFERENCE_WEIGHT: f64 = 1.3;
const STOLEN_WEIGHT: f64 = 3.5;

/// Returns how much slower the host was for the candidate. It is known only if every run measured
/// the host's speed.
pub(super) fn host_slowdown(samples: &Samples) -> HostSlowdown {
    let of_side = |runs: &[&RunRecord]| -> Option<Vec<f64>> {
        runs.iter().copied().map(host_slowness).collect()
    };
    let (Some(before), Some(after)) = (of_side(&samples.baseline), of_side(&samples.candidate))
    else {
        return HostSlowdown::Unknown;
    };
    if samples.method == Method::Paired {
        let pairs = before.iter().zip(after);
        return HostSlowdown::ByPair(pairs.map(|(before, after)| after - before).collect());
    }
    // Another build of schedbench may take another time for the reference computation.
    if samples.baseline[0].provenance.tool_version != samples.candidate[0].provenance.tool_version {
        return HostSlowdown::Unknown;
    }
    HostSlowdown::Overall(mean(&after) - mean(&before))
}

/// Returns how slow the host was during a run, on a logarithmic scale on which only differences
/// have a meaning.
fn host_slowness(run: &RunRecord) -> Option<f64> {
    let HostSpeed {
        reference_seconds,
        stolen_share,
    } = run.live.as_ref()?.host_speed?;
    (reference_seconds > 0.0)
        .then(|| REFERENCE_WEIGHT * reference_seconds.ln() + STOLEN_WEIGHT * stolen_share)
}
