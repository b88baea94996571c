//! Counts by phase the pods that the run is waiting for, so that checking the wait does not have to
//! iterate over them.
//!
//! Invariant: each pod that has joined the tally is counted once, under its current phase. A pod
//! that is gone stays counted as terminating.

use crate::base::{Error, GroupId, Moment, PodPhase, Result, Span};
use crate::scenario::plan::{PodScope, WaitFor};
use crate::scenario::spec::Wait;

pub(crate) struct Tally {
    /// New pods within this scope join the tally.
    pub(super) scope: PodScope,
    /// The groups of `scope`, in rising order and each once.
    groups: Vec<GroupId>,
    /// The active pods of those groups that have a lower serial number have all joined, although
    /// they are not marked as tallied.
    pub(super) has_all_before: u32,
    /// The state in which a pod counts as ready. This is unrelated to Kubernetes' `Ready`
    /// condition.
    until: Wait,
    counts: [u64; PodPhase::COUNT],
    pub(super) started: Moment,
    last_progress: Moment,
    unready_at_last_progress: u64,
}

impl Tally {
    pub(super) fn new(wait: &WaitFor, now: Moment) -> Self {
        let mut groups = wait.scope.groups.clone();
        groups.sort_unstable();
        groups.dedup();
        Self {
            groups,
            has_all_before: 0,
            scope: wait.scope.clone(),
            until: wait.until,
            counts: [0; PodPhase::COUNT],
            started: now,
            last_progress: now,
            unready_at_last_progress: 0,
        }
    }

    pub(super) fn groups(&self) -> &[GroupId] {
        &self.groups
    }

    #[inline]
    pub fn has_group(&self, group: GroupId) -> bool {
        self.groups.binary_search(&group).is_ok()
    }

    pub fn count(&self, phase: PodPhase) -> u64 {
        self.counts[phase as usize]
    }

    /// Returns how many pods have reached the state that is waited for, and are not terminating.
    pub fn ready(&self) -> u64 {
        self.counts.iter().sum::<u64>() - self.count(PodPhase::Terminating) - self.unready()
    }

    /// Returns how many pods are neither ready nor terminating.
    pub fn unready(&self) -> u64 {
        use PodPhase::{Gated, Queued, Reserved, Retrying, Unschedulable};
        // A pod that has a node reserved is about to be bound, unless it waits for one that is stuck.
        let is_any_stuck = self.count(Unschedulable) + self.count(Gated) > 0;
        let phases: &[PodPhase] = match self.until {
            Wait::Bound => &[Queued, Gated, Retrying, Unschedulable, Reserved],
            Wait::Settled if is_any_stuck => &[Queued, Retrying],
            Wait::Settled => &[Queued, Retrying, Reserved],
            Wait::Attempted | Wait::None => &[Queued],
        };
        phases.iter().map(|phase| self.count(*phase)).sum()
    }

    pub fn last_progress(&self) -> Moment {
        self.last_progress
    }

    /// Returns when the wait times out unless its pods make progress, or an error if that time has
    /// come. The timeout starts no earlier than `not_before`.
    #[inline]
    pub fn deadline(&self, wait: &WaitFor, now: Moment, not_before: Moment) -> Result<Moment> {
        let WaitFor { place, timeout, .. } = wait;
        let deadline = self.last_progress().max(not_before) + (*timeout).max(Span::from_nanos(1));
        if now < deadline {
            return Ok(deadline);
        }
        let goal = match wait.until {
            Wait::Bound => "bound",
            Wait::Settled => "bound or finally rejected",
            Wait::Attempted | Wait::None => "tried",
        };
        let unready = self.unready();
        Err(Error::run(format!(
            "{place}: timed out after {timeout} without progress; {unready} pods were not {goal}"
        )))
    }

    /// Starts the wait's timeout again.
    pub fn record_progress(&mut self, now: Moment) {
        self.last_progress = now;
        self.unready_at_last_progress = self.unready();
    }

    /// Counts so many pods that join the tally.
    #[inline]
    pub(super) fn add(&mut self, pods: u32, phase: PodPhase, now: Moment) {
        self.counts[phase as usize] += u64::from(pods);
        self.record_progress(now);
    }

    /// Counts a change of phase.
    #[inline]
    pub(super) fn shift(&mut self, from: PodPhase, to: PodPhase, now: Moment) {
        self.counts[from as usize] -= 1;
        self.counts[to as usize] += 1;
        // Being tried again and again is no progress, or a pod that can never be bound would be
        // waited for forever. A retry does count if it leaves fewer pods unready than at the last
        // progress.
        let is_retry = from.is_tried() && to.is_tried();
        if !is_retry || self.unready() < self.unready_at_last_progress {
            self.record_progress(now);
        }
    }
}
