//! Starts a revision of a pod group, for each of the steps that give a group a pod template:
//! `pods`, `rollingUpdate` and `create`.

use std::rc::Rc;
use std::sync::Arc;

use super::lowering::{GeneratedPods, GroupPods, Lowering};
use crate::scenario::plan::amounts::warn_of_distributions;
use crate::scenario::plan::op::Task;
use crate::scenario::plan::owner::{Apply, Desired};
use crate::scenario::plan::pods::{Revision, revision_labels_of};
use crate::scenario::plan::source::{Maker, NewPod};

impl Lowering<'_> {
    /// Makes `revision` its group's current one, and adds the op that creates its owners' objects.
    /// Returns what the owners are to be asked, which is `desired` with their template, and the
    /// maker of the pods that a step creates itself.
    pub(super) fn start_revision(
        &mut self,
        revision: Revision,
        desired: &Desired,
        measure: Option<bool>,
    ) -> Option<(Apply, Maker<NewPod>)> {
        let planned = revision.plan(&self.pod_group_names, self.faults)?;
        let revision_labels = revision_labels_of(&planned.samples[0]);
        self.workload.sample_pods.extend(planned.samples);
        warn_of_distributions(&revision.spec, &revision.place, &mut self.workload.warnings);
        self.put_objects(planned.claim_templates);
        if !planned.owner_objects.is_empty() {
            self.workload.ops.push(Task::put_all(planned.owner_objects));
        }
        let mut owners = Vec::new();
        for (index, owner) in (0..).zip(revision.owners.iter()) {
            let desired = Desired {
                make: Some(planned.factory.maker_for_deployment(index)),
                revision_labels: revision_labels.clone(),
                ..desired.clone()
            };
            owners.push((*owner, Arc::new(desired)));
        }
        let make = planned.factory.maker();
        let group = self.pod_groups.get_mut(&revision.spec.name)?;
        let apply = Apply {
            group: group.id,
            measure,
            creates_measured_pods: false,
            startup: revision.startup,
            owners,
            revised_make: desired.outdates_pods.then(|| make.clone()),
        };
        group.pods = GroupPods::Generated(Rc::new(GeneratedPods {
            revision,
            make: make.clone(),
        }));
        Some((apply, make))
    }
}
