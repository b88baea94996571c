//! The simulated API server: it carries out the script's orders and tells the scheduler.

use super::Sim;
use crate::base::{Event, NodeId, PodId, Result, Span, WindowId};
use crate::k8s::PodInstance;
use crate::k8s::api::Timestamp;
use crate::scenario::Action;
use crate::scheduler::cluster::Termination;

/// The Unix time at which the simulated clock starts. It is the year 2100, so that a pod that
/// starts during a run is younger than any pod with a start time in its manifest.
const EPOCH: i64 = 4_102_444_800;

/// Whether a deletion gives a bound pod its termination grace period.
#[derive(Clone, Copy)]
pub(super) enum GracePeriod {
    Honor,
    Skip,
}

impl Sim<'_> {
    pub(super) fn carry_out(&mut self, action: Action) -> Result<()> {
        let now = self.now;
        match action {
            Action::CreateNode { node, instance } | Action::PatchNode { node, instance, .. } => {
                self.scheduler.put_node(node, &instance, now);
                self.tell(&Event::NodeSeen {
                    node,
                    zone: instance.zone().map(Into::into),
                });
            }
            Action::DeleteNode { node } => self.scheduler.remove_node(node, now),
            Action::CreatePod {
                pod,
                instance,
                placed_on: Some(node),
                ..
            } => self.place_pod(pod, &instance, node)?,
            Action::CreatePod {
                pod,
                instance,
                group,
                window,
                intended,
                ..
            } => {
                let compiled = self.scheduler.compile(pod, &instance)?;
                let gated = self.scheduler.add_pending(compiled, now);
                self.tell(&Event::Created {
                    pod,
                    group,
                    window,
                    intended,
                    gated,
                });
            }
            Action::PatchPod { pod, instance, .. } => {
                let compiled = self.scheduler.compile(pod, &instance)?;
                if self.scheduler.update_pod(compiled, now) {
                    self.tell(&Event::Ungated { pod });
                }
            }
            Action::StartPod { pod } => {
                let start_time = Timestamp(EPOCH + now.since_start().whole_seconds() as i64);
                self.scheduler.mark_started(pod, start_time, now);
            }
            Action::DeletePod { pod, at_once } => {
                let grace_period = if at_once {
                    GracePeriod::Skip
                } else {
                    GracePeriod::Honor
                };
                self.delete_pod(pod, grace_period, Termination::Deleted);
            }
            Action::PutObject(object) => self.scheduler.apply_object(&object, now),
            Action::PatchStatus(object) => self.scheduler.put_object(&object, now),
            Action::DeleteObject(object) => self.scheduler.delete_object(&object, now),
            Action::CreateClaims { claims, .. } => {
                for claim in &claims {
                    self.scheduler.put_object(claim, now);
                }
            }
            Action::ChangeClaim(change) => self.scheduler.change_claim(&change, now),
            Action::CreateGang(gang) => self.scheduler.create_gang(&gang, now),
            Action::DeleteGang(gang) => self.scheduler.delete_gang(&gang, now),
            Action::OpenWindow(window) => {
                self.tell(&Event::WindowOpened { window });
                self.windows.open(window, self.work);
            }
            Action::Measure { window, pods } => {
                for pod in pods {
                    self.tell(&Event::Measured { pod, window });
                }
            }
            Action::CloseWindow(window) => self.close_window(window),
        }
        Ok(())
    }

    /// Creates a pod that already has its node. The scheduler does not see a pod that has finished.
    fn place_pod(&mut self, pod: PodId, instance: &PodInstance, node: NodeId) -> Result<()> {
        let compiled = self.scheduler.compile(pod, instance)?;
        if !instance.template.pod.status.is_finished() {
            self.scheduler.add_bound(compiled, node, self.now);
        }
        self.tell(&Event::Placed { pod, node });
        Ok(())
    }

    pub(super) fn close_window(&mut self, window: WindowId) {
        if let Some(closed) = self.windows.close(window, self.work) {
            self.tell(&closed);
        }
    }

    /// Deletes a pod. A pending pod leaves the scheduler at once. A bound pod that has a grace
    /// period or a finalizer stays on its node, and terminates for this `cause`.
    pub(super) fn delete_pod(&mut self, pod: PodId, grace_period: GracePeriod, cause: Termination) {
        let Some(known) = self.scheduler.pod(pod) else {
            // The scheduler never saw the pod, because it had finished.
            self.tell(&Event::Deleted { pod });
            return;
        };
        let grace = match grace_period {
            GracePeriod::Honor => known.spec.api().grace_period(),
            GracePeriod::Skip => Span::ZERO,
        };
        let has_finalizers = !known.spec.template.pod.metadata.finalizers.is_empty();
        let stays_on_node =
            !self.scheduler.is_pending(pod) && (has_finalizers || grace > Span::ZERO);
        if !stays_on_node {
            self.scheduler.remove_pod(pod, self.now);
            if has_finalizers {
                self.tell(&Event::Withdrawn { pod });
            } else {
                self.tell(&Event::Deleted { pod });
            }
        } else if !known.is_terminating() {
            self.scheduler.mark_terminating(pod, cause, self.now);
            self.tell(&Event::Terminating { pod, grace });
        } else if cause == Termination::Preempted {
            self.scheduler.mark_as_victim(pod, self.now);
        }
    }
}
