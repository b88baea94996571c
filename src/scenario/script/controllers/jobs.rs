//! Runs the jobs of `jobs` steps and of traces. A job starts once all of its pods are bound. If it
//! loses one, the others are deleted, and it is launched again with new pods.

use rustc_hash::FxHashMap;

use super::interface::{Context, Controller, NodeChange};
use super::pacer::Pacer;
use crate::base::limits::MAX_JOB_RESTARTS;
use crate::base::{EndCause, Error, Event, GroupId, Moment, NodeId, PodId, PodPhase, Result};
use crate::k8s::Gang;
use crate::scenario::plan::{Draw, JobSource, Task, Workload};
use crate::scenario::script::action::{Action, Origin, Wake};
use crate::scenario::script::change::{Change, JobChange, Waste};
use crate::scenario::script::outbox::Outbox;
use crate::scenario::script::world::{
    Creation, Deletion, Job, JobId, KnownPod, Launch, NodeIds, World,
};

/// Creates the jobs of one step, each when it arrives. [`JobController`] gives them their pods.
pub(super) struct JobArrivals<'a> {
    source: &'a JobSource,
    pacer: Pacer,
    started: Moment,
    created: usize,
}

impl<'a> JobArrivals<'a> {
    pub fn start(task: &Task, source: &'a JobSource, context: &Context<'_>) -> Self {
        let seed = context.world.pods.group_seed(source.group);
        Self {
            source,
            pacer: Pacer::start_with_seed(task, seed, context.now),
            started: context.now,
            created: 0,
        }
    }

    fn next_due(&self) -> Wake {
        match &self.source.arrivals {
            None => self.pacer.wake(),
            Some(offsets) => match offsets.get(self.created) {
                Some(offset) => Wake::At(self.started + *offset),
                None => Wake::Finished,
            },
        }
    }
}

impl Controller for JobArrivals<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        while let Wake::At(due) = self.next_due()
            && due <= context.now
            && !context.outbox.is_full()
        {
            self.pacer.next_turn(context);
            let source = self.source;
            let seed = context.world.pods.group_seed(source.group);
            let mut spec = (source.make)(Draw::ungrouped(seed, self.created as u64))?;
            self.created += 1;
            spec.is_gang &= context.world.makes_gangs && spec.pods.len() > 1;
            let part = source.parts.get(&spec.pods[0].template.id);
            let group = *part.unwrap_or(&source.group);
            let is_measured = source.window.is_some();
            note(
                context.world,
                group,
                JobChange::Created {
                    is_measured,
                    arrived: due,
                },
            );
            let job = Job::new(spec, group, source.window, due);
            let id = context.world.jobs.add(job);
            create_due_pods(id, context)?;
        }
        Ok(self.next_due())
    }

    fn creates_pods_in(&self) -> Option<GroupId> {
        Some(self.source.group)
    }
}

/// Follows the jobs from their arrival to their end.
pub(super) struct JobController {
    group_names: Vec<String>,
    /// The nodes that have failed, each with the time at which the jobs on it notice that.
    failed_nodes: FxHashMap<NodeId, Moment>,
}

impl JobController {
    pub fn new(workload: &Workload) -> Self {
        Self {
            group_names: workload.pod_groups.clone(),
            failed_nodes: FxHashMap::default(),
        }
    }

    fn note_bind(&self, pod: PodId, node: NodeId, world: &mut World) {
        let now = world.now;
        let Some((id, position)) = world.jobs.of_pod(pod) else {
            return;
        };
        if let Some(&noticed_at) = self.failed_nodes.get(&node) {
            world.jobs.break_job_of(pod, now, noticed_at.max(now));
        }
        let Some(job) = world.jobs.get_mut(id) else {
            return;
        };
        job.launch.binds.push((position, now));
        if job.launch.binds.len() < job.spec.pods.len() || job.launch.broken_since.is_some() {
            return;
        }
        job.launch.running_since = Some(now);
        let group = job.group;
        let ends = job.spec.runtime.map(|runtime| now + runtime);
        world.changes.extend(held_while_waiting(job, now));
        if !std::mem::replace(&mut job.has_started_before, true) {
            let wait = now - job.arrived;
            note(world, group, JobChange::Started { wait });
        }
        world.jobs.set_due(id, ends);
        if let Some(ends) = ends {
            world.record_departure(pod, ends);
        }
    }

    /// Does what is due for a job.
    fn advance(&self, id: JobId, context: &mut Context<'_>) -> Result<()> {
        let Some(job) = context.world.jobs.get_mut(id) else {
            return Ok(());
        };
        if job.launch.broken_since.is_some() {
            return self.restart(id, context);
        }
        if job.launch.running_since.is_none() {
            return create_due_pods(id, context);
        }
        let group = job.group;
        let launch = context.world.jobs.end_launch(id, context.now);
        delete_launch(launch, Deletion::Immediate, EndCause::Finished, context);
        context.world.jobs.remove(id);
        note(context.world, group, JobChange::Completed);
        Ok(())
    }

    fn restart(&self, id: JobId, context: &mut Context<'_>) -> Result<()> {
        let now = context.now;
        let world = &mut *context.world;
        let Some(job) = world.jobs.get_mut(id) else {
            return Ok(());
        };
        let (group, is_cancelled) = (job.group, job.is_cancelled);
        job.restarts += 1;
        if job.restarts > MAX_JOB_RESTARTS {
            return Err(Error::run(format!(
                "a job of `{}` has been restarted {MAX_JOB_RESTARTS} times; shorten its `runtime`, \
                 or disturb its pods less often",
                self.group_names[group.index()]
            )));
        }
        if job.launch.running_since.is_none() {
            world.changes.extend(held_while_waiting(job, now));
        } else if !is_cancelled {
            world.changes.extend(lost_to_restart(job, now));
        }
        let launch = world.jobs.end_launch(id, now);
        if is_cancelled {
            // The step that has cancelled the job deletes its pods, in its own way and time.
            delete_gang(launch.gang, context);
            context.world.jobs.remove(id);
            return Ok(());
        }
        delete_launch(
            launch,
            Deletion::Graceful,
            EndCause::DeletedByOwner,
            context,
        );
        note(context.world, group, JobChange::Restarted);
        create_due_pods(id, context)
    }
}

impl Controller for JobController {
    fn observe(&mut self, _: Moment, event: &Event, world: &mut World) {
        if let Event::Bound { pod, node, .. } | Event::Placed { pod, node } = *event {
            self.note_bind(pod, node, world);
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        while let Some((due, id)) = context.world.jobs.first_due() {
            if due > context.now || context.outbox.is_full() {
                return Ok(Wake::At(due));
            }
            context.world.jobs.set_due(id, None);
            self.advance(id, context)?;
        }
        Ok(Wake::At(Moment::NEVER))
    }

    fn on_nodes_changed(
        &mut self,
        change: NodeChange,
        nodes: &NodeIds,
        world: &mut World,
        _: &mut Outbox<'_>,
    ) {
        for &node in nodes {
            let NodeChange::Failed {
                noticed_at,
                returns_at,
            } = change
            else {
                self.failed_nodes.remove(&node);
                continue;
            };
            // New pods would be bound to the failed node for as long as the scheduler takes it for
            // healthy, so the job is restarted only after that.
            let noticed_at = noticed_at.min(returns_at);
            self.failed_nodes.insert(node, noticed_at);
            for pod in world.pods.on_node(node).to_vec() {
                world.jobs.break_job_of(pod, world.now, noticed_at);
            }
        }
    }

    fn background_origin(&self) -> Origin {
        Origin::Controller
    }
}

fn note(world: &mut World, group: GroupId, change: JobChange) {
    world.changes.push(Change::Job(group, change));
}

/// Creates those of the launch's pods that are due, after its gang, and plans the next.
fn create_due_pods(id: JobId, context: &mut Context<'_>) -> Result<()> {
    let world = &mut *context.world;
    while let Some(job) = world.jobs.get_mut(id)
        && let Some(due) = job.next_pod_due()
    {
        if due > context.now {
            world.jobs.set_due(id, Some(due));
            break;
        }
        let mut instance = job.spec.pods[job.launch.pods.len()].clone();
        let (group, size) = (job.group, job.spec.pods.len() as u32);
        let window = job
            .window
            .filter(|window| world.open_window == Some(*window));
        let mut gang = job.launch.gang.as_ref().map(|gang| gang.id);
        if job.spec.is_gang && gang.is_none() {
            let made = world.create_gang(&instance, size, &mut context.outbox)?;
            gang = Some(made.id);
            if let Some(job) = world.jobs.get_mut(id) {
                job.launch.gang = Some(made);
            }
        }
        instance.gang = gang;
        instance.ordinal = world.pods.take_ordinal(group);
        let creation = Creation::new(0, due);
        let pod = world.add_pod(
            instance.into(),
            group,
            window,
            creation,
            &mut context.outbox,
        )?;
        world.jobs.add_pod(id, pod);
    }
    Ok(())
}

fn delete_launch(launch: Launch, deletion: Deletion, cause: EndCause, context: &mut Context<'_>) {
    for pod in launch.pods {
        if context.world.pods.active(pod).is_some() {
            context.delete_pod(pod, deletion, cause);
        }
    }
    delete_gang(launch.gang, context);
}

fn delete_gang(gang: Option<Gang>, context: &mut Context<'_>) {
    if let Some(gang) = gang {
        context.outbox.send(Action::DeleteGang(Box::new(gang)));
    }
}

/// Reports what the jobs that are not running hold, and which of them are deadlocked.
pub(in crate::scenario::script) fn report_waiting_jobs(world: &mut World, now: Moment) {
    // A scheduler takes back a node that it has only reserved, so a gang that holds such nodes is
    // in a deadlock only if another holds some too.
    let is_reserved = |pod: &PodId| {
        let phase = world.pods.get(*pod).map(KnownPod::phase);
        phase == Some(PodPhase::Reserved)
    };
    let reserving_jobs = world
        .jobs
        .iter()
        .filter(|job| job.launch.pods.iter().any(is_reserved));
    let counts_reservations = reserving_jobs.count() > 1;
    for job in world.jobs.iter() {
        if job.launch.running_since.is_some() {
            continue;
        }
        let change = JobChange::LeftWaiting;
        world.changes.push(Change::Job(job.group, change));
        world.changes.extend(held_while_waiting(job, now));
        let mut holders = Vec::new();
        let mut is_stuck = false;
        for (pod, instance) in job.launch.pods.iter().zip(&job.spec.pods) {
            match world.pods.get(*pod).map(KnownPod::phase) {
                Some(PodPhase::Bound) => holders.push(instance.clone()),
                Some(PodPhase::Reserved) if counts_reservations => holders.push(instance.clone()),
                Some(phase) => is_stuck |= phase.is_tried() || phase == PodPhase::Gated,
                None => {}
            }
        }
        if is_stuck && !holders.is_empty() {
            let change = JobChange::Deadlocked(holders);
            world.changes.push(Change::Job(job.group, change));
        }
    }
}

/// Returns for how long each bound pod of a job that has not started has held its node by `now`.
fn held_while_waiting(job: &Job, now: Moment) -> impl Iterator<Item = Change> {
    let earlier_binds = job
        .launch
        .binds
        .iter()
        .filter(move |(_, bound)| *bound < now);
    earlier_binds.map(move |&(position, bound)| {
        let pod = job.spec.pods[position].clone();
        let held = JobChange::Held(Waste::Waiting, pod, now - bound);
        Change::Job(job.group, held)
    })
}

/// Returns for how long each pod of a running job has held its node in vain, if it restarts `now`.
fn lost_to_restart(job: &Job, now: Moment) -> impl Iterator<Item = Change> {
    let time = now - job.launch.running_since.unwrap_or(now);
    job.spec.pods.iter().map(move |pod| {
        let held = JobChange::Held(Waste::Restart, pod.clone(), time);
        Change::Job(job.group, held)
    })
}
