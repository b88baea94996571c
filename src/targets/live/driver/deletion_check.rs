//! Notices when something other than the scenario deletes one of its pods, as can happen in a
//! shared cluster.

use rustc_hash::FxHashSet;

use crate::base::{Error, PodId, Result};
use crate::k8s::PodInstance;
use crate::targets::live::backend::PodUpdate;

/// The reasons of a DisruptionTarget condition that can follow from the scenario: preemption, a
/// NoExecute taint and a deleted node. If the preemptor, the taint or the node's deletion is
/// somebody else's, the guard of the fake nodes stops the run.
const OWN_DISRUPTIONS: [&str; 3] = [
    "PreemptionByScheduler",
    "DeletionByTaintManager",
    "DeletionByPodGC",
];

#[derive(Default)]
pub(super) struct DeletionCheck {
    /// The pods that still exist and whose deletion the scenario explains.
    expected: FxHashSet<PodId>,
}

impl DeletionCheck {
    pub fn expect(&mut self, pod: PodId) {
        self.expected.insert(pod);
    }

    pub fn forget(&mut self, pod: PodId) {
        self.expected.remove(&pod);
    }

    /// Fails if the update shows a deletion that the scenario does not explain.
    pub fn check_pod_update(
        &mut self,
        pod_update: &PodUpdate,
        instance: &PodInstance,
    ) -> Result<()> {
        let view = &pod_update.view;
        if !pod_update.is_gone && view.metadata.deletion_timestamp.is_none() {
            return Ok(());
        }
        // A pod that has finished takes no room, so it does not matter who collects it.
        let is_finished = matches!(view.status.phase.as_str(), "Succeeded" | "Failed");
        let disruption = view.disruption();
        if is_finished || disruption.is_some_and(|reason| OWN_DISRUPTIONS.contains(&reason)) {
            self.expect(pod_update.pod);
        }
        if self.expected.contains(&pod_update.pod) {
            return Ok(());
        }
        let reason = disruption
            .map(|reason| format!(" ({reason})"))
            .unwrap_or_default();
        Err(Error::run(format!(
            "the run's pods were deleted by something else, {} first{reason}; make any \
             descheduler or clean-up job pass over pods with the label schedbench/run",
            instance.name()
        )))
    }

    /// Checks a pod that is missing after a relist. Fails unless its deletion was expected.
    pub fn check_missing(&self, pod: PodId, instance: &PodInstance) -> Result<()> {
        if self.expected.contains(&pod) {
            return Ok(());
        }
        Err(Error::run(format!(
            "the run's pod {} was deleted while the watch was interrupted, and not by the \
             scenario; it cannot be told whether it was preempted, so run again",
            instance.name()
        )))
    }
}
