//! Checks a plan against what the simulation can do. It refuses some features, and warns of others
//! that it runs differently from a real cluster.

use super::feature_gates;
use crate::base::{Result, WarningCode, Warnings};
use crate::input::Faults;
use crate::results::cost::CostModel;
use crate::scenario::Plan;

/// Refuses a plan whose scheduler config or pods need something that is not simulated.
pub(crate) fn check(plan: &Plan, costs: &CostModel) -> Result<()> {
    let mut faults = Faults::default();
    faults.ok_or_record(plan.config.check_simulated());
    for sample in &plan.workload.sample_pods {
        faults.ok_or_record(sample.check_fields_exist_in(plan.config.release));
    }
    faults.ok_or_record(feature_gates::check(plan));
    faults.ok_or_record(costs.check_prices(plan));
    faults.finish()
}

pub(super) fn warnings(plan: &Plan) -> Warnings {
    let mut warnings = Warnings::default();
    feature_gates::warn(plan, &mut warnings);
    warn_of_pods_that_cannot_start(plan, &mut warnings);
    warnings
}

fn warn_of_pods_that_cannot_start(plan: &Plan, warnings: &mut Warnings) {
    let profiles = &plan.config.profiles;
    for sample in &plan.workload.sample_pods {
        let spec = &sample.pod.spec;
        if !spec.node_name.is_empty() {
            continue;
        }
        let name = spec.scheduler_name();
        if profiles.iter().all(|profile| profile.name != name) {
            let message = format!(
                "pods name the scheduler `{name}`, which no profile of the config is, so they are \
                 never tried"
            );
            warnings.raise(WarningCode::NoSuchProfile, message);
        }
        if spec.volumes.iter().any(|volume| volume.ephemeral.is_some()) {
            warnings.raise(
                WarningCode::NoVolumeController,
                "no controller makes claims for ephemeral volumes; pods with one wait until a \
                 step creates it",
            );
        }
    }
}
