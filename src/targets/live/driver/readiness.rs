//! Delays an order (one action of the scenario, such as creating a pod) until the back end can take
//! another write and the scheduler has seen what the order depends on.
//!
//! In lockstep mode, each order also waits until the scheduler has dealt with the previous one.

use std::time::{Duration, Instant};

use rand::RngExt;

use super::Driver;
use crate::base::{PodId, Result, WindowId};
use crate::k8s::PodInstance;
use crate::scenario::{Action, Order, Origin};
use crate::targets::live::metrics::SchedulerStatus;

/// A wait for requests needs no timeout, because each request has its own.
const NO_TIMEOUT: Duration = Duration::MAX;
/// How long the scheduler gets to see all nodes.
const NODES_TIMEOUT: Duration = Duration::from_secs(120);
/// How long the scheduler gets to count the creation of nodes that replace others. It is short,
/// because a creation that failed is never counted.
const REPLACED_NODES_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a scheduler that cannot be asked for its nodes gets to take them in.
const NODES_GRACE: Duration = Duration::from_secs(1);
const NODES_POLL_INTERVAL: Duration = Duration::from_millis(50);

impl Driver<'_, '_> {
    pub(super) async fn wait_until_ready_for(&mut self, order: &Order) -> Result<()> {
        self.wait_while(NO_TIMEOUT, |driver| driver.backend.is_saturated())
            .await?;
        match &order.action {
            Action::CreatePod {
                pod,
                instance,
                placed_on: None,
                ..
            } if matches!(order.origin, Origin::Step | Origin::Controller)
                || self.lockstep.is_some() =>
            {
                self.await_nodes(Some((*pod, instance))).await?;
            }
            Action::OpenWindow(window) => {
                let sample = self.sample_pending_pod();
                let any_id = PodId { serial: 0, slot: 0 };
                let probe_model = sample.as_ref().map(|instance| (any_id, instance));
                self.await_nodes(probe_model).await?;
                self.shift_phase(*window).await?;
            }
            _ => {}
        }
        self.step_before(Some(&order.action)).await
    }

    /// Waits for a random part of the scheduler's period. A window would otherwise open at the same
    /// point of that period in every repeat, and the repeats would agree on what is only luck.
    async fn shift_phase(&mut self, window: WindowId) -> Result<()> {
        let seed = self
            .seed
            .named("timer phase")
            .numbered(window.index() as u64);
        let pause =
            Duration::from(self.testbed.scheduler.period).mul_f64(seed.generator().random());
        self.wait_while(pause, |_| true).await.map(drop)
    }

    /// Returns one of the plan's pods that has no `spec.nodeName`, and so goes to the scheduler.
    fn sample_pending_pod(&mut self) -> Option<PodInstance> {
        let mut templates = self.plan.workload.sample_pods.iter();
        let template = templates.find(|template| template.pod.spec.node_name.is_empty())?;
        let ordinal = 0;
        // Admission fails if a later step creates the pod's class. The pod then goes without it.
        let admitted = self.sinks.script.admit_pod(template);
        let template = admitted.unwrap_or_else(|_| template.clone());
        Some(PodInstance::of(template, ordinal))
    }

    /// Waits until the scheduler has seen every node. Nodes and pods reach it over separate
    /// watches, so a pod could otherwise overtake the nodes that it is meant for.
    ///
    /// A kube-scheduler whose metrics cannot be read is asked with a probe, which is an unschedulable
    /// copy of `probe_model` whose rejection says how many nodes the scheduler knows.
    async fn await_nodes(&mut self, probe_model: Option<(PodId, &PodInstance)>) -> Result<()> {
        if !std::mem::take(&mut self.has_unseen_nodes) {
            return Ok(());
        }
        let is_kube_scheduler = self.testbed.scheduler.is_kube_scheduler;
        let probe = match probe_model {
            Some((pod, instance)) if is_kube_scheduler && !self.testbed.meter.has_metrics() => {
                Some(self.backend.prepare_probe(pod, instance)?)
            }
            _ => None,
        };
        self.wait_while(NO_TIMEOUT, |driver| !driver.backend.is_idle())
            .await?;
        if let Some(probe) = probe {
            // A fault that comes up meanwhile, such as the loss of the nodes, is the cause to
            // report.
            return tokio::select! {
                outcome = probe => outcome,
                Err(fault) = self.wait_while(NO_TIMEOUT, |_| true) => Err(fault),
            };
        }
        self.testbed.flush_nodes().await;
        if is_kube_scheduler {
            return self.await_nodes_in_metrics().await;
        }
        let pause = NODES_GRACE + Duration::from(self.testbed.scheduler.period);
        self.wait_while(pause, |_| true).await.map(drop)
    }

    async fn await_nodes_in_metrics(&mut self) -> Result<()> {
        let nodes = self.nodes.len() as u64;
        let started = Instant::now();
        // If nodes have been replaced, the scheduler had the right number of nodes before too, so
        // its count of additions has to be checked as well.
        let created = self.nodes_created;
        let has_replaced = created > nodes;
        let lacks_replacements = |status: &SchedulerStatus| {
            has_replaced
                && status.nodes_added < created
                && started.elapsed() < REPLACED_NODES_TIMEOUT
        };
        let is_behind =
            |status: SchedulerStatus| !status.has_nodes(nodes) || lacks_replacements(&status);
        while self
            .testbed
            .meter
            .progress()
            .await?
            .status
            .is_some_and(is_behind)
        {
            if started.elapsed() > NODES_TIMEOUT {
                let seconds = NODES_TIMEOUT.as_secs();
                let problem = format!("had not seen all {nodes} nodes after {seconds} s");
                return Err(self.testbed.scheduler_fault(&problem));
            }
            // The first pauses are short, because the scheduler is usually almost there.
            let pause = NODES_POLL_INTERVAL.min(started.elapsed());
            self.wait_while(pause, |_| true).await?;
        }
        Ok(())
    }
}
