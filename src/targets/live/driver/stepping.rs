//! The driver's part of a run in lockstep: it lets the scheduler come to rest after each change.

use std::time::{Duration, Instant};

use super::Driver;
use crate::base::{Result, Span};
use crate::scenario::Action;
use crate::targets::live::backend::{ClaimStage, WriteContext};
use crate::targets::live::lockstep::Observation;

/// How long the scheduler may take over one step.
const STEP_TIMEOUT: Duration = Duration::from_secs(60);
/// How long after its backoff a pod may be tried. Backoffs end on a tick that comes each second.
const RETRY_MARGIN: Span = Span::from_secs(2);
const RETRY_POLL_INTERVAL: Duration = Duration::from_millis(5);

impl Driver<'_, '_> {
    /// Lets the cluster come to rest, unless the scheduler has no pod to try either now or after
    /// `next`. Changes may pile up until then, which saves much time while a cluster is set up.
    pub(super) async fn step_before(&mut self, next: Option<&Action>) -> Result<()> {
        let Some(lockstep) = &self.lockstep else {
            return Ok(());
        };
        let knows_of_pending_pods = lockstep.knows_of_pending_pods;
        self.catch_up()?;
        let creates_pending_pod = matches!(
            next,
            Some(Action::CreatePod {
                placed_on: None,
                ..
            })
        );
        if creates_pending_pod || knows_of_pending_pods || self.pods.has_pending() {
            self.come_to_rest().await?;
        }
        match next {
            // The claims and the pod's status reach the scheduler over separate watches. If it saw
            // a claim's creation only during the pod's attempt, it would try the pod again.
            Some(Action::CreateClaims { pod, claims })
                if let Some(instance) = self.pods.instance(*pod) =>
            {
                let context = WriteContext::default();
                self.backend
                    .create_claims(instance, claims, ClaimStage::Creation, context);
                self.await_idle_scheduler().await
            }
            Some(action) if self.pods.has_pending() => self.block_cycles_for(action).await,
            _ => Ok(()),
        }
    }

    /// Keeps the scheduler from trying any pod until it has taken in all of `action`, if it must.
    async fn block_cycles_for(&mut self, action: &Action) -> Result<()> {
        match &mut self.lockstep {
            Some(lockstep) if lockstep.blocker.is_needed_for(action) => {
                lockstep.blocker.create()?
            }
            _ => return Ok(()),
        }
        self.await_idle_scheduler().await?;
        match &self.lockstep {
            Some(lockstep) => lockstep.blocker.delete(),
            None => Ok(()),
        }
    }

    async fn come_to_rest(&mut self) -> Result<()> {
        let longest_wait = Duration::from(self.testbed.scheduler.max_backoff + RETRY_MARGIN);
        let mut last_step = Instant::now();
        while let Some(lockstep) = &mut self.lockstep {
            if lockstep.read_news()? || lockstep.has_unseen_changes {
                self.await_idle_scheduler().await?;
                last_step = Instant::now();
                continue;
            }
            if lockstep.release_next() {
                continue;
            }
            lockstep.report(self.now)?;
            if !lockstep.observer.expects_attempt() || last_step.elapsed() > longest_wait {
                lockstep.knows_of_pending_pods = self.pods.has_pending();
                return lockstep.observer.observe(self.now, Observation::AtRest);
            }
            self.wait(RETRY_POLL_INTERVAL).await?;
        }
        Ok(())
    }

    /// Waits until the scheduler has done all that it can while its writes are held.
    async fn await_idle_scheduler(&mut self) -> Result<()> {
        let started = Instant::now();
        while let Some(lockstep) = &self.lockstep {
            let is_idle = lockstep.activity.stays_idle().await;
            // A change goes into the journal before the attempts that it has caused.
            self.catch_up()?;
            self.check_programs()?;
            if let Some(lockstep) = &mut self.lockstep {
                lockstep.read_news()?;
                if is_idle && !lockstep.awaits_attempt() {
                    lockstep.has_unseen_changes = false;
                    break;
                }
            }
            if started.elapsed() > STEP_TIMEOUT {
                let seconds = STEP_TIMEOUT.as_secs();
                let problem = format!("had not come to rest after {seconds} s");
                return Err(self.testbed.scheduler_fault(&problem));
            }
        }
        Ok(())
    }
}
