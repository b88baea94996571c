//! Takes a plan's objects of dynamic resource allocation through the API server's admission.

use super::op::{Op, Task, Work};
use super::source::Draw;
use super::workload::Workload;
use crate::base::{Result, Seed};
use crate::input::Place;
use crate::k8s::{Body, DeviceAdmission, FeatureGate, Release};

/// Replaces the objects that the ops create by what the release's API server would store.
pub(super) fn admit(workload: &mut Workload, release: Release, scenario: &Place) -> Result<()> {
    if !release.enables(FeatureGate::DynamicResourceAllocation) {
        let mut pods = workload.sample_pods.iter();
        if workload.uses_devices() || pods.any(|pod| !pod.pod.spec.resource_claims.is_empty()) {
            return Err(scenario.key("featureGates").error(
                "devices and resource claims need DynamicResourceAllocation; leave that gate on",
            ));
        }
    }
    if !workload.uses_devices() {
        return Ok(());
    }
    let mut admission = DeviceAdmission::new(release);
    for op in &mut workload.ops {
        if let Op::ApplyQuota(quota) = op {
            quota.refuse_limits_on_devices()?;
        }
        let Op::Run { task, .. } = op else {
            continue;
        };
        let Work::PutObjects(make) = &task.work else {
            continue;
        };
        let mut admitted = Vec::new();
        for index in 0..task.count.unwrap_or(0) {
            let object = make(Draw::ungrouped(Seed(0), index))?;
            // The objects of one op are of one kind.
            if !object.body.is_about_devices() && !matches!(object.body, Body::Namespace) {
                break;
            }
            admitted.push(admission.admit(object, &mut workload.warnings)?);
        }
        if !admitted.is_empty() {
            *op = Task::put_all(admitted);
        }
    }
    Ok(())
}
