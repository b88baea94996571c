//! A run's record of the jobs that have not ended. A job runs only while all of its pods are bound.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::base::{GroupId, Moment, PodId, PodTable, Span, WindowId};
use crate::k8s::{Gang, GangId};
use crate::scenario::plan::NewJob;

/// A job of one run, numbered in order of creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct JobId(u64);

pub(crate) struct Job {
    pub spec: NewJob,
    pub group: GroupId,
    /// The window that the job is measured in, if it is measured.
    pub window: Option<WindowId>,
    /// When the scenario wanted the job.
    pub arrived: Moment,
    pub has_started_before: bool,
    pub restarts: u32,
    /// Whether a step is deleting all of the job's pods, so that it does not start again.
    pub is_cancelled: bool,
    pub launch: Launch,
    /// When the job's controller next has something to do for it.
    due: Option<Moment>,
}

/// One set of a job's pods. Each restart makes another.
#[derive(Default)]
pub(crate) struct Launch {
    pub began: Moment,
    pub gang: Option<Gang>,
    /// The pods so far, in the order of the job's spec.
    pub pods: Vec<PodId>,
    /// The pods that have a node, each with its position in `pods` and the time of its bind.
    pub binds: Vec<(usize, Moment)>,
    /// When the last pod was bound.
    pub running_since: Option<Moment>,
    /// When a pod was lost, or its node failed.
    pub broken_since: Option<Moment>,
}

#[derive(Default)]
pub(crate) struct JobStore {
    jobs: IndexMap<JobId, Job, FxBuildHasher>,
    /// The job of each pod of a current launch, with the pod's position in it.
    by_pod: PodTable<(JobId, usize)>,
    agenda: BTreeSet<(Moment, JobId)>,
    jobs_created: u64,
    gangs_created: usize,
    has_room_come_free: bool,
}

impl Job {
    pub fn new(spec: NewJob, group: GroupId, window: Option<WindowId>, arrived: Moment) -> Self {
        Self {
            spec,
            group,
            window,
            arrived,
            has_started_before: false,
            restarts: 0,
            is_cancelled: false,
            launch: Launch {
                began: arrived,
                ..Launch::default()
            },
            due: None,
        }
    }

    /// Returns when the launch's next pod is to be created, unless it has them all.
    pub fn next_pod_due(&self) -> Option<Moment> {
        let created = self.launch.pods.len();
        let offset: Span = self.spec.pod_interval.times(created as u64);
        (created < self.spec.pods.len()).then(|| self.launch.began + offset)
    }

    /// Whether nothing but the end of the job's runtime is to come.
    fn is_running(&self) -> bool {
        self.launch.running_since.is_some() && self.launch.broken_since.is_none()
    }
}

impl JobStore {
    pub fn add(&mut self, job: Job) -> JobId {
        let id = JobId(self.jobs_created);
        self.jobs_created += 1;
        self.jobs.insert(id, job);
        id
    }

    pub fn get_mut(&mut self, id: JobId) -> Option<&mut Job> {
        self.jobs.get_mut(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Job> {
        self.jobs.values()
    }

    pub fn remove(&mut self, id: JobId) {
        self.set_due(id, None);
        self.jobs.swap_remove(&id);
    }

    /// Records that a pod has left its node, or that a node was added or changed.
    #[inline]
    pub fn note_room(&mut self) {
        self.has_room_come_free |= self.jobs_created > 0;
    }

    /// Whether room may have come free since the first job arrived.
    pub fn has_room_come_free(&self) -> bool {
        self.has_room_come_free
    }

    pub fn next_gang_id(&mut self) -> GangId {
        self.gangs_created += 1;
        GangId::new(self.gangs_created - 1)
    }

    /// Returns the job of a pod, with the pod's position in its launch.
    pub fn of_pod(&self, pod: PodId) -> Option<(JobId, usize)> {
        self.by_pod.get(pod).copied()
    }

    pub fn add_pod(&mut self, id: JobId, pod: PodId) {
        if let Some(job) = self.jobs.get_mut(&id) {
            self.by_pod.insert(pod, (id, job.launch.pods.len()));
            job.launch.pods.push(pod);
        }
    }

    /// Takes a job's launch away from it, and gives it an empty one that begins `now`.
    pub fn end_launch(&mut self, id: JobId, now: Moment) -> Launch {
        let fresh = Launch {
            began: now,
            ..Launch::default()
        };
        let job = self.jobs.get_mut(&id);
        let launch = job.map(|job| std::mem::replace(&mut job.launch, fresh));
        let launch = launch.unwrap_or_default();
        for pod in &launch.pods {
            self.by_pod.remove(*pod);
        }
        launch
    }

    /// Records that the pod's job, if it has one, stops running `now` and is to be restarted at
    /// `noticed_at`.
    pub fn break_job_of(&mut self, pod: PodId, now: Moment, noticed_at: Moment) {
        let Some((id, _)) = self.of_pod(pod) else {
            return;
        };
        let Some(job) = self.jobs.get_mut(&id) else {
            return;
        };
        let earlier_notice = job.launch.broken_since.and(job.due);
        job.launch.broken_since.get_or_insert(now);
        self.set_due(
            id,
            Some(noticed_at.min(earlier_notice.unwrap_or(Moment::NEVER))),
        );
    }

    /// Cancels each job of which a step is about to delete all the pods that exist.
    pub fn cancel_jobs_within(&mut self, pods: impl Iterator<Item = PodId>) {
        let mut counts = FxHashMap::<JobId, usize>::default();
        for (id, _) in pods.filter_map(|pod| self.of_pod(pod)) {
            *counts.entry(id).or_default() += 1;
        }
        for (id, count) in counts {
            if let Some(job) = self.jobs.get_mut(&id) {
                job.is_cancelled = count == job.launch.pods.len();
            }
        }
    }

    pub fn set_due(&mut self, id: JobId, due: Option<Moment>) {
        let Some(job) = self.jobs.get_mut(&id) else {
            return;
        };
        if let Some(old) = std::mem::replace(&mut job.due, due) {
            self.agenda.remove(&(old, id));
        }
        self.agenda.extend(due.map(|due| (due, id)));
    }

    /// Returns the job that is due first, with that time.
    #[inline]
    pub fn first_due(&self) -> Option<(Moment, JobId)> {
        self.agenda.first().copied()
    }

    /// Returns a time at which a job of these groups gets new pods, or with `counts_ends` ends.
    pub fn next_planned_change(&self, groups: &[GroupId], counts_ends: bool) -> Option<Moment> {
        let (due, _) = self.agenda.iter().find(|(_, id)| {
            let job = &self.jobs[id];
            groups.contains(&job.group) && (counts_ends || !job.is_running())
        })?;
        Some(*due)
    }
}
