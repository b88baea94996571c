//! Declares the figures of a run's jobs, in the way that `declarations` describes.

use indexmap::IndexMap;

use super::properties::Direction::{Higher, Lower};
use super::properties::Period::WholeRun;
use super::properties::{List, Topic};
use super::time_declarations::latency;
use super::tree::{Entry, figure, list, list_of, part};
use crate::analysis::units::Unit::{self, Count, PerSecond};
use crate::results::{JobFigures, JobsRecord};

/// `resources` are those of the cluster. One that no job has held counts as zero.
pub(super) fn jobs(record: &JobsRecord, resources: &[&String]) -> Entry {
    let groups = record.groups.iter().map(|group| {
        let figures = job_figures(&group.figures, resources);
        part(&group.name, figures)
    });
    let blank_group = |name: &str| part(name, job_figures(&JobFigures::default(), &[]));
    let mut entries = job_figures(&record.all, resources);
    entries.push(list_of("groups", List::JobGroups, groups, blank_group));
    part("jobs", entries).about(Topic::Jobs).over(WholeRun)
}

fn job_figures(figures: &JobFigures, resources: &[&String]) -> Vec<Entry> {
    let held = |name, amounts: &IndexMap<String, f64>, declare: fn(&str, &f64) -> Entry| {
        list(name, List::HeldByJobs, amounts, declare).with_zero_for(resources)
    };
    let over_time = |resource: &str, amount: &f64| figure(resource, Count, Lower, *amount);
    let at_end = |resource: &str, amount: &f64| {
        figure(resource, Unit::of_resource(resource), Lower, *amount)
    };
    vec![
        figure("created", Count, Higher, figures.created),
        figure("started", Count, Higher, figures.started),
        figure("completed", Count, Higher, figures.completed),
        figure("waiting", Count, Lower, figures.waiting),
        figure("deadlocked", Count, Lower, figures.deadlocked),
        figure("restarts", Count, Lower, figures.restarts),
        figure("perSecond", PerSecond("jobs"), Higher, figures.per_second),
        latency("wait", &figures.wait),
        held("heldWhileWaiting", &figures.held_while_waiting, over_time),
        held("lostToRestarts", &figures.lost_to_restarts, over_time),
        held("heldByDeadlocked", &figures.held_by_deadlocked, at_end),
    ]
}
