//! Sums up what becomes of a run's jobs, for each group and for all measured ones together.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::backlog::per_second;
use super::placement::{resource_of_class, resource_order};
use super::samples::Samples;
use super::usage::Demands;
use crate::base::{GroupId, Moment};
use crate::k8s::PodInstance;
use crate::results::{JobFigures, JobGroupRecord, JobsRecord, Latency, RunRecord};
use crate::scenario::{DeviceStore, JobChange, Waste};

/// Amounts by the index that their resource has in [`Demands`].
type Amounts = BTreeMap<usize, f64>;

#[derive(Default)]
pub(crate) struct JobTallies {
    groups: BTreeMap<GroupId, JobTally>,
    demands: Demands,
}

#[derive(Clone, Default)]
struct JobTally {
    is_measured: bool,
    created: u64,
    started: u64,
    completed: u64,
    waiting: u64,
    deadlocked: u64,
    restarts: u64,
    first_arrival: Option<Moment>,
    last_start: Moment,
    wait: Samples,
    held_while_waiting: Amounts,
    lost_to_restarts: Amounts,
    held_by_deadlocked: Amounts,
}

impl JobTallies {
    pub fn record(
        &mut self,
        now: Moment,
        group: GroupId,
        change: JobChange,
        devices: &DeviceStore,
    ) {
        let tally = self.groups.entry(group).or_default();
        let demands = &mut self.demands;
        match change {
            JobChange::Created {
                is_measured,
                arrived,
            } => {
                tally.created += 1;
                tally.is_measured = is_measured;
                tally.first_arrival.get_or_insert(arrived);
            }
            JobChange::Started { wait } => {
                tally.started += 1;
                tally.last_start = now;
                tally.wait.record(wait);
            }
            JobChange::Completed => tally.completed += 1,
            JobChange::LeftWaiting => tally.waiting += 1,
            JobChange::Restarted => tally.restarts += 1,
            JobChange::Held(waste, pod, time) => {
                let amounts = match waste {
                    Waste::Waiting => &mut tally.held_while_waiting,
                    Waste::Restart => &mut tally.lost_to_restarts,
                };
                add_pod(amounts, &pod, time.seconds(), demands, devices);
            }
            JobChange::Deadlocked(bound_pods) => {
                tally.deadlocked += 1;
                for pod in &bound_pods {
                    add_pod(&mut tally.held_by_deadlocked, pod, 1.0, demands, devices);
                }
            }
        }
    }

    /// Fills in the jobs of `run`, if it had any.
    pub fn finish<'a>(self, group_name: impl Fn(GroupId) -> &'a str, run: &mut RunRecord) {
        if self.groups.is_empty() {
            return;
        }
        let has_measured = self.groups.values().any(|tally| tally.is_measured);
        let mut all = JobTally::default();
        let mut groups = Vec::new();
        for (group, tally) in &self.groups {
            if tally.is_measured || !has_measured {
                all.merge(tally);
            }
            groups.push(JobGroupRecord {
                name: group_name(*group).to_owned(),
                figures: tally.figures(&self.demands),
            });
        }
        let all = all.figures(&self.demands);
        run.jobs = Some(JobsRecord { all, groups });
    }
}

/// Adds what a pod requests and the devices that it claims, each times `factor`.
fn add_pod(
    amounts: &mut Amounts,
    pod: &PodInstance,
    factor: f64,
    demands: &mut Demands,
    devices: &DeviceStore,
) {
    demands.visit(pod, |resource, amount| {
        *amounts.entry(resource).or_default() += amount * factor;
    });
    for (class, count) in devices.wanted_by(pod) {
        let resource = demands.index_of(&resource_of_class(class));
        *amounts.entry(resource).or_default() += count as f64 * factor;
    }
}

impl JobTally {
    fn merge(&mut self, other: &Self) {
        self.created += other.created;
        self.started += other.started;
        self.completed += other.completed;
        self.waiting += other.waiting;
        self.deadlocked += other.deadlocked;
        self.restarts += other.restarts;
        let arrivals = [self.first_arrival, other.first_arrival];
        self.first_arrival = arrivals.into_iter().flatten().min();
        self.last_start = self.last_start.max(other.last_start);
        self.wait.merge(&other.wait);
        for (amounts, added) in [
            (&mut self.held_while_waiting, &other.held_while_waiting),
            (&mut self.lost_to_restarts, &other.lost_to_restarts),
            (&mut self.held_by_deadlocked, &other.held_by_deadlocked),
        ] {
            for (resource, amount) in added {
                *amounts.entry(*resource).or_default() += amount;
            }
        }
    }

    fn figures(&self, demands: &Demands) -> JobFigures {
        let first_arrival = self.first_arrival.unwrap_or_default();
        JobFigures {
            created: self.created,
            started: self.started,
            completed: self.completed,
            waiting: self.waiting,
            deadlocked: self.deadlocked,
            restarts: self.restarts,
            per_second: per_second(self.started, self.last_start - first_arrival),
            wait: Latency {
                censored: self.created - self.started,
                samples: self.wait.summary(),
            },
            held_while_waiting: named(&self.held_while_waiting, demands),
            lost_to_restarts: named(&self.lost_to_restarts, demands),
            held_by_deadlocked: named(&self.held_by_deadlocked, demands),
        }
    }
}

/// Returns the amounts above zero by the names of their resources. CPU is given in cores.
fn named(amounts: &Amounts, demands: &Demands) -> IndexMap<String, f64> {
    const MILLICORES_PER_CORE: f64 = 1000.0;

    let mut by_name = IndexMap::new();
    for (resource, &amount) in amounts.iter().filter(|(_, amount)| **amount > 0.0) {
        let name = demands.resources[*resource].clone();
        let unit = if name == "cpu" {
            MILLICORES_PER_CORE
        } else {
            1.0
        };
        by_name.insert(name, amount / unit);
    }
    by_name.sort_by(|one, _, other, _| resource_order(one).cmp(&resource_order(other)));
    by_name
}
