//! The recorder, which follows each pod from its creation to its bind and hands each event to the
//! tallies that count it. When the run ends, it writes their figures into the run's record.
//!
//! A window is a part of the run that is measured, and a group is one of the scenario's pod groups.
//! A backlog tracks the time in which pods were waiting for the scheduler.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::backlog::{Backlog, WaitEnd};
use super::extenders::ExtenderTally;
use super::failures::{ReasonTally, pending_causes};
use super::group_outcomes::GroupOutcomes;
use super::pending_pod::{PendingPod, Reservation};
use super::tally::{self, Tally};
use super::timeline::TimelineBuilder;
use super::window::{self, Window};
use super::workloads::{WorkloadCounts, workload_name};
use super::zones::Zones;
use crate::base::{
    AttemptTiming, CallOutcome, EndCause, Event, Failure, GroupId, Moment, NodeId, PodId, PodTable,
    RepeatedAttempts, Seed, Verb, WindowId,
};
use crate::k8s::PodInstance;
use crate::results::{Figures, GroupRecord, PodFigures, RunRecord, WindowRecord, WorkloadPods};
use crate::scenario::EndedPod;

pub(crate) struct Recorder {
    group_names: Vec<String>,
    window_names: Vec<String>,
    pods: PodTable<PendingPod>,
    /// A tally for each pair of window and group that has a measured pod.
    tallies: Vec<Tally>,
    tally_indices: FxHashMap<(WindowId, GroupId), u32>,
    windows: Vec<Window>,
    open_window: Option<WindowId>,
    /// The backlog of all measured pods. Each window and each group also has its own, because waits
    /// overlap and so backlogs cannot be added up afterwards.
    backlog: Backlog,
    group_backlogs: Vec<Backlog>,
    timeline: TimelineBuilder,
    zones: Zones,
    reasons: ReasonTally,
    extenders: ExtenderTally,
    outcomes: GroupOutcomes,
    victims: u64,
    /// A hash of which pod was bound to which node.
    placement_digest: u64,
}

impl Recorder {
    /// Takes the names of the pod groups and of the windows, in the order of their ids, and each
    /// extender's name and verbs.
    pub fn new(
        group_names: &[String],
        window_names: Vec<String>,
        extenders: Vec<(String, Vec<Verb>)>,
    ) -> Self {
        Self {
            group_names: group_names.to_vec(),
            pods: PodTable::default(),
            tallies: Vec::new(),
            tally_indices: FxHashMap::default(),
            windows: window_names.iter().map(|_| Window::default()).collect(),
            window_names,
            open_window: None,
            backlog: Backlog::default(),
            group_backlogs: group_names.iter().map(|_| Backlog::default()).collect(),
            timeline: TimelineBuilder::default(),
            zones: Zones::default(),
            reasons: ReasonTally::default(),
            extenders: ExtenderTally::new(extenders),
            outcomes: GroupOutcomes::new(group_names),
            victims: 0,
            placement_digest: 0,
        }
    }

    /// Records one event. Events must come in the order of their times.
    pub fn record(&mut self, now: Moment, event: &Event) {
        match *event {
            Event::NodeSeen { node, ref zone } => self.zones.note_node(node, zone.as_deref()),
            Event::Created {
                pod,
                group,
                window,
                intended,
                gated,
            } => {
                self.timeline.note_created(now);
                let pending = PendingPod {
                    group,
                    tally: None,
                    created: intended,
                    waiting_since: None,
                    is_passed_over: false,
                    is_gated: gated,
                    reservation: None,
                    last_failure: None,
                };
                self.pods.insert(pod, pending);
                if let Some(window) = window {
                    self.start_measuring(pod, window, intended);
                }
            }
            Event::Measured { pod, window } => self.start_measuring(pod, window, now),
            Event::Ungated { pod } => self.note_ungated(pod, now),
            Event::Rejected {
                pod,
                ref failure,
                timing,
            } => self.note_rejected(pod, failure, timing, now),
            Event::Repeated(ref repeated) => self.note_repeated(repeated, now),
            Event::Reserved { pod } => self.note_reserved(pod, now),
            Event::LeftWaiting { pod } => self.note_left_waiting(pod, now),
            Event::Bound { pod, node, timing } => self.note_bound(pod, node, timing, now),
            Event::Withdrawn { pod } | Event::Deleted { pod } => self.note_deleted(pod, now),
            Event::WindowOpened { window } => {
                self.windows[window.index()].opened = Some(now);
                self.open_window = Some(window);
            }
            Event::WindowClosed {
                window,
                ref work,
                simulator_time,
            } => {
                let work = work.as_deref().copied();
                let window = &mut self.windows[window.index()];
                window.closed = Some(now);
                window.work = work;
                window.simulator_time = simulator_time;
                self.open_window = None;
            }
            Event::CycleTime(span) => {
                if self.open_window.is_some() {
                    self.extenders.note_cycle(span);
                }
            }
            Event::ExtenderCalled(ref call) => {
                self.extenders.note_call(call, self.open_window);
                if matches!(call.outcome, CallOutcome::Failed { .. }) {
                    self.timeline.note_extender_error(now);
                }
            }
            Event::Placed { .. }
            | Event::Requeued { .. }
            | Event::Permitted { .. }
            | Event::Terminating { .. } => {}
        }
    }

    /// Records a pod that was created with `spec.nodeName` set.
    pub fn record_created_on_node(&mut self, group: GroupId) {
        self.outcomes.note_bound(group);
    }

    /// Records that a pod has ended. This comes before the event of its deletion.
    pub fn record_end(&mut self, ended: &EndedPod) {
        // A real server may have refused to create the pod, which then is nobody's victim.
        if !ended.was_bound && self.pods.get(ended.pod).is_none() {
            return;
        }
        self.outcomes.note_end(ended);
        // The victims of a measured pod may be deleted just after its window has closed.
        let is_measured = self.open_window.is_some() || self.backlog.has_waiting_pods();
        if ended.cause == EndCause::Preempted && is_measured {
            self.victims += 1;
        }
    }

    /// Counts a pending pod in `window`, unless the pod is already measured.
    fn start_measuring(&mut self, pod: PodId, window: WindowId, since: Moment) {
        let Some(pending) = self.pods.get_mut(pod) else {
            return;
        };
        if pending.tally.is_some() {
            return;
        }
        let group = pending.group;
        let tally = *self
            .tally_indices
            .entry((window, group))
            .or_insert_with(|| {
                self.tallies.push(Tally::new(window, group));
                self.tallies.len() as u32 - 1
            });
        pending.tally = Some(tally);
        self.tallies[tally as usize].counts.created += 1;
        let is_unschedulable = pending
            .last_failure
            .as_ref()
            .is_some_and(|failure| !failure.nominated);
        if !pending.is_gated && !is_unschedulable {
            self.start_waiting(pod, since);
        }
    }

    /// Returns the backlogs that a tally's pods wait in: the run's, the window's and the group's.
    fn backlogs_of(&mut self, tally: u32) -> [&mut Backlog; 3] {
        let Tally { window, group, .. } = self.tallies[tally as usize];
        [
            &mut self.backlog,
            &mut self.windows[window.index()].backlog,
            &mut self.group_backlogs[group.index()],
        ]
    }

    /// Adds a pod to its backlogs, if it is measured.
    fn start_waiting(&mut self, pod: PodId, since: Moment) {
        if let Some(pending) = self.pods.get_mut(pod)
            && let Some(tally) = pending.tally
        {
            pending.waiting_since = Some(since);
            for backlog in self.backlogs_of(tally) {
                backlog.join();
            }
        }
    }

    /// Takes a pod out of its backlogs, if it is in them.
    #[inline]
    fn stop_waiting(&mut self, pending: &PendingPod, now: Moment, end: WaitEnd) {
        if let Some(tally) = pending.tally
            && let Some(since) = pending.waiting_since
        {
            for backlog in self.backlogs_of(tally) {
                backlog.leave(since, now, end);
            }
        }
    }

    fn note_ungated(&mut self, pod: PodId, now: Moment) {
        if let Some(pending) = self.pods.get_mut(pod)
            && pending.is_gated
        {
            pending.is_gated = false;
            self.start_waiting(pod, now);
        }
    }

    fn note_rejected(
        &mut self,
        pod: PodId,
        failure: &Arc<Failure>,
        timing: Option<AttemptTiming>,
        now: Moment,
    ) {
        let Some(mut pending) = self.pods.remove(pod) else {
            return;
        };
        self.timeline.note_failed_attempt(now);
        self.count_failure(pending.tally, failure, timing, 1);
        pending.reservation = None;
        if !failure.nominated {
            self.stop_waiting(&pending, now, WaitEnd::Rejected);
            pending.waiting_since = None;
        }
        pending.last_failure = Some(failure.clone());
        self.pods.insert(pod, pending);
    }

    /// Takes a pod out of its backlogs, since it now waits for its gang and not for the scheduler.
    /// A pod that the scheduler passes over without a word counts as one that it has rejected.
    fn note_left_waiting(&mut self, pod: PodId, now: Moment) {
        let Some(mut pending) = self.pods.remove(pod) else {
            return;
        };
        if pending.last_failure.is_none() {
            self.stop_waiting(&pending, now, WaitEnd::Rejected);
            pending.waiting_since = None;
            pending.reservation = None;
            pending.is_passed_over = true;
        }
        self.pods.insert(pod, pending);
    }

    fn note_reserved(&mut self, pod: PodId, now: Moment) {
        if let Some(mut pending) = self.pods.remove(pod) {
            let has_waited = pending.waiting_since.is_some();
            self.stop_waiting(&pending, now, WaitEnd::CutShort);
            pending.waiting_since = None;
            pending.reservation = Some(Reservation { has_waited });
            self.pods.insert(pod, pending);
        }
    }

    fn note_repeated(&mut self, repeated: &RepeatedAttempts, now: Moment) {
        self.timeline.note_repeated(repeated, now);
        for attempt in &repeated.attempts {
            let tally = self.pods.get(attempt.pod).and_then(|pending| pending.tally);
            self.count_failure(
                tally,
                &attempt.failure,
                Some(attempt.timing),
                repeated.times,
            );
        }
    }

    /// Counts the reasons and the times of an attempt that has failed so many `times`.
    fn count_failure(
        &mut self,
        tally: Option<u32>,
        failure: &Failure,
        timing: Option<AttemptTiming>,
        times: u64,
    ) {
        if self.open_window.is_some() || tally.is_some() {
            self.reasons.note(failure, times);
        }
        if let Some(tally) = tally
            && let Some(timing) = timing
        {
            self.tallies[tally as usize].note_attempts(timing, times);
        }
    }

    fn note_bound(&mut self, pod: PodId, node: NodeId, timing: Option<AttemptTiming>, now: Moment) {
        self.pods.look_ahead(pod);
        let Some(pending) = self.pods.remove(pod) else {
            return;
        };
        // A sum does not depend on the order of binds, so targets that agree on placements agree on
        // the digest.
        let bind_hash = Seed(pod.serial.into()).numbered(node.index() as u64).0;
        self.placement_digest = self.placement_digest.wrapping_add(bind_hash);
        let latency = now - pending.created;
        self.outcomes.note_bound(pending.group);
        self.timeline.note_bound(now, latency);

        let Some(tally) = pending.tally else { return };
        self.stop_waiting(&pending, now, WaitEnd::Bound);
        if pending
            .reservation
            .is_some_and(|reservation| reservation.has_waited)
        {
            for backlog in self.backlogs_of(tally) {
                backlog.note_reserved_bind();
            }
        } else if pending.waiting_since.is_none() {
            for backlog in self.backlogs_of(tally) {
                backlog.note_retried_bind(now);
            }
        }
        self.tallies[tally as usize].note_bind(now, latency, timing);
        if let Some(window) = self.open_window {
            self.windows[window.index()].binds += 1;
        }
        self.zones.note_bind(node, pending.group);
    }

    fn note_deleted(&mut self, pod: PodId, now: Moment) {
        let Some(pending) = self.pods.remove(pod) else {
            return;
        };
        self.timeline.note_withdrawn(now);
        self.stop_waiting(&pending, now, WaitEnd::CutShort);
        if let Some(tally) = pending.tally {
            self.tallies[tally as usize].counts.deleted_before_bind += 1;
        }
    }

    /// Counts, by workload, those of `pods_without_node` that were rejected or are gated. Pods that
    /// are only waiting for their first attempt are left out.
    pub fn pending_workloads<'a>(
        &self,
        pods_without_node: impl Iterator<Item = (PodId, &'a PodInstance)>,
    ) -> Vec<WorkloadPods> {
        let mut name_by_template = FxHashMap::default();
        let mut counts = WorkloadCounts::default();
        for (id, pod) in pods_without_node {
            let Some(pending) = self.pods.get(id) else {
                continue;
            };
            if pending.last_failure.is_none() && !pending.is_gated && pending.reservation.is_none()
            {
                continue;
            }
            let name = name_by_template
                .entry(pod.template.id)
                .or_insert_with(|| workload_name(&pod.template));
            if let Some(name) = name {
                counts.add_pod(pending.group, name.clone());
            }
        }
        counts.into_records(|group| self.group_names[group.index()].clone())
    }

    /// Fills in the measured part of `run`, which ended at `ended`.
    pub fn finish(mut self, ended: Moment, run: &mut RunRecord) {
        let pods = std::mem::take(&mut self.pods);
        for (_, pending) in pods.iter() {
            self.stop_waiting(pending, ended, WaitEnd::CutShort);
        }
        run.windows = self.window_records(ended);
        run.figures = match &run.windows[..] {
            [only] => only.figures.clone(),
            _ => self.figures_of_all_windows(),
        };
        run.groups = self.group_records();
        run.duration = ended.since_start().seconds();
        run.pending = pending_causes(pods.iter().map(|(_, pending)| pending), &self.group_names);
        run.failure_reasons = self.reasons.finish();
        run.zones = self.zones.finish(&self.group_names);
        run.timeline = self.timeline.finish(ended);
        run.placement_digest = format!("{:016x}", self.placement_digest);
        run.placement.victims = Some(self.victims);
        self.outcomes.finish(run);
        self.extenders.finish(run);
    }

    /// Returns a record for each window that was opened.
    fn window_records(&self, ended: Moment) -> Vec<WindowRecord> {
        let mut records = Vec::new();
        for (index, window) in self.windows.iter().enumerate() {
            let Some(opened) = window.opened else {
                continue;
            };
            let measured = self.pod_figures(|tally| tally.window.index() == index, &window.backlog);
            records.push(WindowRecord {
                name: self.window_names[index].clone(),
                opened_at: opened.since_start().seconds(),
                closed_at: window.closed.unwrap_or(ended).since_start().seconds(),
                figures: window::figures(&[window], measured),
            });
        }
        records
    }

    fn figures_of_all_windows(&self) -> Figures {
        let opened: Vec<&Window> = self
            .windows
            .iter()
            .filter(|window| window.opened.is_some())
            .collect();
        window::figures(&opened, self.pod_figures(|_| true, &self.backlog))
    }

    /// Returns a record for each group that has a measured pod.
    fn group_records(&self) -> Vec<GroupRecord> {
        let mut tallies: Vec<&Tally> = self.tallies.iter().collect();
        tallies.sort_by_key(|tally| tally.group);
        let mut records = Vec::new();
        for of_group in tallies.chunk_by(|one, next| one.group == next.group) {
            let group = of_group[0].group;
            let backlog = &self.group_backlogs[group.index()];
            records.push(GroupRecord {
                name: self.group_names[group.index()].clone(),
                measured: tally::figures(of_group.iter().copied(), &self.windows, backlog),
            });
        }
        records
    }

    /// Sums up the tallies that `includes` accepts. `backlog` must be that of the same pods.
    fn pod_figures(&self, includes: impl Fn(&Tally) -> bool, backlog: &Backlog) -> PodFigures {
        let tallies = self.tallies.iter().filter(|tally| includes(tally));
        tally::figures(tallies, &self.windows, backlog)
    }
}
