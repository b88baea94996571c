//! Decides what becomes of each feature gate that a workload sets. The scheduler core follows most
//! of them. This file refuses the others where they would change a decision, and warns of those
//! that the release does not let anyone set.

use crate::base::{Error, ErrorKind, Result, WarningCode, Warnings};
use crate::k8s::{Change, FeatureGate, GateDefault, PodTemplate};
use crate::scenario::Plan;

/// Whether the gate, if it is set against its default, changes the pod's scheduling in a way that
/// is not simulated.
fn is_beyond_simulation(gate: FeatureGate, pod: &PodTemplate, plan: &Plan) -> bool {
    let release = plan.config.release;
    let spec = &pod.pod.spec;
    let mut volumes = spec.volumes.iter();
    match gate {
        FeatureGate::StorageCapacityScoring | FeatureGate::VolumeLimitScaling => {
            volumes.any(|volume| {
                volume.persistent_volume_claim.is_some()
                    || volume.ephemeral.is_some()
                    || volume.migrated_disk().is_some()
            })
        }
        FeatureGate::MatchLabelKeysInPodTopologySpread => {
            let mut constraints = spec.topology_spread_constraints.iter();
            constraints.any(|constraint| !constraint.match_label_keys.is_empty())
        }
        FeatureGate::TopologyAwareWorkloadScheduling | FeatureGate::WorkloadAwarePreemption => {
            spec.names_pod_group() || plan.workload.first_gang.is_some()
        }
        FeatureGate::DRAConsumableCapacity => {
            !spec.resource_claims.is_empty() && !release.has(Change::FullDevicesAreSkipped)
        }
        _ => false,
    }
}

pub(super) fn check(plan: &Plan) -> Result<()> {
    for (name, is_on) in &plan.workload.feature_gates {
        let mut pods = plan.workload.sample_pods.iter();
        if let Ok(gate) = name.parse()
            && plan.config.release.has_flipped(gate)
            && let Some(pod) = pods.find(|pod| is_beyond_simulation(gate, pod, plan))
        {
            let message = format!(
                "{}: {name}={is_on} changes how this pod is scheduled, which is not simulated; \
                 leave the feature gate alone, or use --target kube-scheduler",
                pod.place
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}

pub(super) fn warn(plan: &Plan, warnings: &mut Warnings) {
    let release = plan.config.release;
    let version = release.minor_version();
    for (name, is_on) in &plan.workload.feature_gates {
        let gate = name.parse().ok();
        let problem = match gate.and_then(|gate| release.default_of(gate)) {
            None => format!("which is not among the gates that {version} is simulated with"),
            Some(GateDefault::Locked) if !is_on => format!("but {version} has it locked on"),
            Some(_) if *is_on && gate == Some(FeatureGate::SchedulerAsyncAPICalls) => {
                "which changes no decision, and whose effect on time is not simulated".to_owned()
            }
            Some(_) => continue,
        };
        let message = format!("the workload sets {name} to {is_on}, {problem}");
        warnings.raise(WarningCode::FeatureGateNotSimulated, message);
    }
}
