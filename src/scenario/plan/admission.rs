//! Finds, before the run, pods that name a PriorityClass or a RuntimeClass which no step creates.

use super::op::Work;
use super::source::Draw;
use super::workload::Workload;
use crate::base::Seed;
use crate::input::Faults;
use crate::k8s::{Admission, ObjectChange, PodTemplate};

/// Reports each sample pod that admission would refuse even after all steps' objects exist.
pub(super) fn check(workload: &Workload, faults: &mut Faults) {
    let mut samples = workload
        .sample_pods
        .iter()
        .filter(|sample| names_a_class(sample))
        .peekable();
    if samples.peek().is_none() {
        return;
    }
    let mut admission = admission_after_all_steps(workload);
    for sample in samples {
        faults.ok_or_record(admission.admit_pod(sample));
    }
}

fn names_a_class(template: &PodTemplate) -> bool {
    let spec = &template.pod.spec;
    !spec.priority_class_name.is_empty() || !spec.runtime_class_name.is_empty()
}

fn admission_after_all_steps(workload: &Workload) -> Admission {
    let mut admission = Admission::default();
    for task in workload.ops.iter().filter_map(|op| op.task()) {
        let Work::PutObjects(make) = &task.work else {
            continue;
        };
        for index in 0..task.count.unwrap_or(0) {
            let Ok(object) = make(Draw::ungrouped(Seed(0), index)) else {
                break;
            };
            let matters_to_admission = admission.observe(&object, ObjectChange::Put);
            // The objects of one op are of one kind, so the rest would not matter either.
            if !matters_to_admission {
                break;
            }
        }
    }
    admission
}
