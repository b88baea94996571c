//! Carries out orders, which are the actions that the scenario's state machine (the script) asks
//! for. Changes to the cluster go to the back end, which writes to the API server. Orders that open
//! and close measurement windows go to the meter, which reads the scheduler's metrics.

use std::sync::Arc;

use super::Driver;
use super::tracked_pod::PodCreation;
use crate::base::{Event, NodeId, Result, WindowId};
use crate::k8s::{Body, NodeInstance};
use crate::scenario::{Action, Order, Origin};
use crate::targets::live::backend::{ClaimStage, PodWrite, WriteContext};
use crate::targets::live::client::GracePeriod;

impl Driver<'_, '_> {
    pub(super) async fn carry_out(&mut self, order: Order) -> Result<()> {
        self.wait_until_ready_for(&order).await?;
        self.catch_up()?;
        if let Some(lockstep) = &mut self.lockstep {
            lockstep.journal.add_order(&order.action);
            lockstep.has_unseen_changes = true;
        }
        let Order { action, origin } = order;
        match action {
            Action::OpenWindow(window) => self.open_window(window).await?,
            Action::Measure { window, pods } => {
                for pod in pods {
                    self.emit_event(&Event::Measured { pod, window });
                }
            }
            Action::CloseWindow(_) => self.close_window().await?,
            change => {
                self.send(change, origin);
                return Ok(());
            }
        }
        self.acknowledge(origin, Ok(()));
        Ok(())
    }

    /// Hands a change to the back end. Its order is acknowledged later, when the write has
    /// finished.
    fn send(&mut self, action: Action, origin: Origin) {
        let context = WriteContext {
            origin: Some(origin),
            pod: None,
        };
        let context_for = |pod, pod_write| WriteContext {
            pod: Some((pod, pod_write)),
            ..context
        };
        match action {
            Action::CreateNode { node, instance } => {
                self.has_unseen_nodes |= origin == Origin::Step || self.lockstep.is_some();
                self.nodes_created += 1;
                self.backend.create_node(&instance, context);
                self.note_node(node, instance);
            }
            Action::PatchNode {
                node,
                instance,
                patch,
            } if let Some(old) = self.nodes.get(&node) => {
                self.backend.patch_node(old, &instance, &patch, context);
                self.note_node(node, instance);
            }
            Action::DeleteNode { node } if let Some(instance) = self.nodes.remove(&node) => {
                self.backend.delete_node(&instance, context);
            }
            Action::CreatePod {
                pod,
                instance,
                group,
                window,
                intended,
                placed_on,
            } => {
                let has_scheduler = self.testbed.scheduler.pods.includes(&instance);
                let is_in_gang = self.backend.is_in_group(&instance);
                let creation = PodCreation {
                    group,
                    window,
                    intended,
                    placed_on,
                    has_scheduler,
                    is_in_gang,
                    is_sure_to_be_answered: self.testbed.scheduler.is_kube_scheduler && !is_in_gang,
                    lacks_claim: self.sinks.script.devices().missing_for(&instance).is_some(),
                };
                let context = context_for(pod, PodWrite::Creation);
                self.backend.create_pod(pod, &instance, context);
                self.pods.track(pod, instance, creation);
            }
            Action::PatchPod {
                pod,
                instance,
                patch,
            } if let Some(old) = self.pods.instance(pod) => {
                let context = context_for(pod, PodWrite::Change);
                self.backend.patch_pod(pod, old, &instance, &patch, context);
                *old = instance;
            }
            Action::StartPod { pod } if let Some(instance) = self.pods.instance(pod) => {
                let context = context_for(pod, PodWrite::Change);
                let time = match &mut self.lockstep {
                    Some(lockstep) => lockstep.start_pod(pod),
                    None => jiff::Timestamp::now(),
                };
                self.backend.start_pod(instance, time, context);
            }
            Action::DeletePod { pod, at_once } if let Some(instance) = self.pods.instance(pod) => {
                let grace = if at_once {
                    GracePeriod::Zero
                } else {
                    GracePeriod::Default
                };
                let context = context_for(pod, PodWrite::Deletion(grace));
                self.backend.delete_pod(instance, grace, context);
                self.pods.expect_deletion(pod);
            }
            Action::CreateClaims { pod, claims }
                if let Some(instance) = self.pods.instance(pod) =>
            {
                let stage = match self.lockstep {
                    Some(_) => ClaimStage::Naming,
                    None => ClaimStage::Both,
                };
                self.backend
                    .create_claims(instance, &claims, stage, context);
            }
            Action::CreateGang(gang) => self.backend.create_gang(&gang, context),
            Action::DeleteGang(gang) => self.backend.delete_gang(&gang, context),
            Action::ChangeClaim(change) => self.backend.change_claim(*change, context),
            Action::PutObject(object) => {
                // A pod must not overtake the devices of its nodes either.
                self.has_unseen_nodes |=
                    origin == Origin::Step && matches!(object.body, Body::ResourceSlice(_));
                self.backend.put_object(&object, context);
            }
            Action::PatchStatus(object) => self.backend.patch_status(&object, context),
            Action::DeleteObject(object) => {
                if matches!(object.body, Body::Namespace) {
                    self.pods.expect_deletions_in(&object.key.name);
                }
                self.backend.delete_object(&object, context);
            }
            // The pod or node has gone since the script gave the order, as a victim of preemption
            // may.
            _ => self.acknowledge(origin, Ok(())),
        }
    }

    /// Makes a new or changed node known to the mock extenders, the pod tracker and the event
    /// sinks.
    fn note_node(&mut self, node: NodeId, instance: Arc<NodeInstance>) {
        if let Some(mocks) = &self.testbed.mocks {
            mocks.note_node(&instance);
        }
        self.pods.nodes.insert(instance.name.clone(), node);
        let zone = instance.zone().map(Into::into);
        self.nodes.insert(node, instance);
        self.emit_event(&Event::NodeSeen { node, zone });
    }

    /// Opens a window. The meter is read before the clock moves to the window's start, so the
    /// reading takes none of the window's time.
    async fn open_window(&mut self, window: WindowId) -> Result<()> {
        let meter = &mut self.testbed.meter;
        meter
            .open(window, self.pods.binds, &self.testbed.programs)
            .await?;
        self.catch_up()?;
        self.open_window = Some(window);
        self.pacing.open(self.now);
        self.emit_event(&Event::WindowOpened { window });
        Ok(())
    }

    /// Closes the open window, if there is one. The clock does not move while the meter is read, so
    /// the reading takes none of the window's time. The window is closed even if the reading fails.
    pub(super) async fn close_window(&mut self) -> Result<()> {
        let Some(window) = self.open_window.take() else {
            return Ok(());
        };
        self.pacing.close();
        let meter = &mut self.testbed.meter;
        let reading = meter.close(self.pods.binds, &self.testbed.programs).await;
        let mut work = None;
        if let Ok(Some(done)) = &reading {
            self.emit_event(&Event::CycleTime(done.cycle_time));
            work = Some(Box::new(done.counts));
        }
        let closed = Event::WindowClosed {
            window,
            work,
            simulator_time: None,
        };
        self.emit_event(&closed);
        reading.map(drop)
    }
}
