//! Follows how full the cluster is over a whole run: the share of each resource that bound pods
//! request, and the number of nodes in use. A terminating pod counts until it is gone.

mod demands;
mod level;
mod streak;

use std::sync::Arc;

use rustc_hash::FxHashSet;

pub(super) use self::demands::Demands;
use self::level::Level;
use self::streak::Streak;
use super::intervals::Intervals;
use super::placement::{Requests, extended_resource_of, resource_of_class, resource_order};
use crate::base::{Moment, NodeId};
use crate::k8s::api::DeviceClass;
use crate::k8s::{NodeInstance, PodInstance};
use crate::results::{NODES_IN_USE, RunRecord, UsageRecord};
use crate::scheduler::DeviceCount;

/// The timeline's values are rounded to this many parts of one, which keeps the results small.
const TIMELINE_RESOLUTION: f64 = 10_000.0;
const ADDED: f64 = 1.0;
const REMOVED: f64 = -1.0;

pub(crate) struct Usage {
    demands: Demands,
    /// What each node offers, by its id. A node that is gone has `None`.
    allocatable: Vec<Option<Arc<Requests>>>,
    /// How many pods each node has, other than DaemonSets' and static ones. Every bind reads this
    /// and `deleted_nodes`, so they are kept small enough to stay in the processor's cache.
    occupants: Vec<u32>,
    deleted_nodes: FxHashSet<NodeId>,
    /// The level of each resource, by its index in `demands`.
    resources: Vec<Level>,
    /// The latest pods, which `resources` do not count yet.
    streak: Option<Streak>,
    /// Its total is 1, so that its share is the number of nodes.
    nodes_in_use: Level,
    /// The areas of the levels from the run's start to the end of each interval.
    intervals: Intervals<Areas>,
}

#[derive(Clone)]
struct Areas {
    until: Moment,
    nodes_in_use: f64,
    /// This lacks the resources that were first seen later.
    resources: Vec<f64>,
}

impl Default for Usage {
    fn default() -> Self {
        let mut nodes_in_use = Level::default();
        nodes_in_use.add_total(Moment::START, 1.0);
        Self {
            demands: Demands::default(),
            allocatable: Vec::new(),
            occupants: Vec::new(),
            deleted_nodes: FxHashSet::default(),
            resources: Vec::new(),
            streak: None,
            nodes_in_use,
            intervals: Intervals::default(),
        }
    }
}

impl Usage {
    /// Takes a node that was created or changed.
    pub fn put_node(&mut self, now: Moment, node: NodeId, instance: &NodeInstance) {
        self.end_intervals_before(now);
        if self.allocatable.len() <= node.index() {
            self.allocatable.resize(node.index() + 1, None);
            self.occupants.resize(node.index() + 1, 0);
        }
        self.deleted_nodes.remove(&node);
        if let Some(old) = self.allocatable[node.index()].take() {
            self.count_allocatable(now, &old, REMOVED);
        }
        let allocatable = self.demands.offer_of(instance);
        self.count_allocatable(now, &allocatable, ADDED);
        self.allocatable[node.index()] = Some(allocatable);
    }

    /// Takes away a node with its `pods`, which count no longer even if their objects linger.
    pub fn remove_node(&mut self, now: Moment, node: NodeId, pods: &[PodInstance]) {
        self.end_intervals_before(now);
        for pod in pods {
            self.remove_pod(now, pod, node);
        }
        if let Some(old) = self
            .allocatable
            .get_mut(node.index())
            .and_then(Option::take)
        {
            self.count_allocatable(now, &old, REMOVED);
            self.occupants[node.index()] = 0;
            self.deleted_nodes.insert(node);
        }
    }

    #[inline]
    pub fn add_pod(&mut self, now: Moment, pod: &PodInstance, node: NodeId) {
        self.end_intervals_before(now);
        if !self.has_node(node) {
            return;
        }
        let occupies_node = match &mut self.streak {
            Some(streak) if streak.takes(pod) => {
                streak.add_pod(now);
                streak.occupies_node
            }
            _ => self.start_streak(now, pod),
        };
        if occupies_node {
            let occupants = &mut self.occupants[node.index()];
            *occupants += 1;
            if *occupants == 1 {
                self.nodes_in_use.add_used(now, ADDED);
            }
        }
    }

    pub fn remove_pod(&mut self, now: Moment, pod: &PodInstance, node: NodeId) {
        self.end_intervals_before(now);
        if self.has_node(node) && self.count_requests(now, pod, REMOVED) {
            let occupants = &mut self.occupants[node.index()];
            *occupants -= 1;
            if *occupants == 0 {
                self.nodes_in_use.add_used(now, REMOVED);
            }
        }
    }

    /// Takes a change in how many devices a class has, and in how many of those are in use.
    pub fn count_devices(&mut self, now: Moment, class: &DeviceClass, change: DeviceCount) {
        self.end_intervals_before(now);
        if change.all != 0
            && let Some(name) = extended_resource_of(class)
        {
            self.end_streak();
            let resource = self.demands.index_of(name);
            level_of(resource, &mut self.resources).add_total(now, change.all as f64);
        }
        let resource = self
            .demands
            .index_of(&resource_of_class(&class.metadata.name));
        let level = level_of(resource, &mut self.resources);
        level.add_total(now, change.all as f64);
        level.add_used(now, change.in_use as f64);
    }

    #[inline]
    fn has_node(&self, node: NodeId) -> bool {
        node.index() < self.occupants.len() && !self.deleted_nodes.contains(&node)
    }

    /// Adds a pod that later ones may equal. Returns whether it makes its node count as in use.
    fn start_streak(&mut self, now: Moment, pod: &PodInstance) -> bool {
        let occupies_node = self.count_requests(now, pod, ADDED);
        if pod.requests.is_none() {
            self.streak = Some(Streak::after(pod, occupies_node, now));
        }
        occupies_node
    }

    /// Brings the levels of the resources up to date. This must come before any other use of them.
    fn end_streak(&mut self) {
        if let Some(streak) = self.streak.take()
            && streak.pods > 0.0
        {
            self.demands.visit(&streak.model, |resource, amount| {
                level_of(resource, &mut self.resources).add_streak(&streak, amount);
            });
        }
    }

    /// Adds or removes a pod's requests. Returns whether it makes its node count as in use.
    fn count_requests(&mut self, now: Moment, pod: &PodInstance, sign: f64) -> bool {
        self.end_streak();
        self.demands.visit(pod, |resource, amount| {
            level_of(resource, &mut self.resources).add_used(now, sign * amount);
        })
    }

    fn count_allocatable(&mut self, now: Moment, allocatable: &Requests, sign: f64) {
        self.end_streak();
        for &(resource, amount) in allocatable {
            level_of(resource, &mut self.resources).add_total(now, sign * amount);
        }
    }

    #[inline]
    fn end_intervals_before(&mut self, now: Moment) {
        while now > self.intervals.current_ends {
            self.end_interval();
        }
    }

    #[cold]
    fn end_interval(&mut self) {
        let areas = self.areas(self.intervals.current_ends);
        self.intervals.push(areas, |[_, later]| later.clone());
    }

    fn areas(&mut self, until: Moment) -> Areas {
        self.end_streak();
        Areas {
            until,
            nodes_in_use: self.nodes_in_use.area(until),
            resources: self
                .resources
                .iter_mut()
                .map(|level| level.area(until))
                .collect(),
        }
    }

    /// Fills in the usage of `run`, which ended at `ended` and has its timeline already.
    pub fn finish(mut self, ended: Moment, run: &mut RunRecord) {
        self.end_intervals_before(ended);
        let last = self.areas(ended);
        let mut all_areas = self.intervals.done;
        all_areas.push(last);
        let mut resources: Vec<_> = self
            .demands
            .resources
            .iter()
            .zip(&self.resources)
            .enumerate()
            .collect();
        resources.retain(|(_, (_, level))| level.has_had_total());
        resources.sort_by_key(|(_, (name, _))| resource_order(name));
        for (index, (name, level)) in resources {
            let area_of = |areas: &Areas| areas.resources.get(index).copied().unwrap_or(0.0);
            record(name, level, &all_areas, area_of, run);
        }
        record(
            NODES_IN_USE,
            &self.nodes_in_use,
            &all_areas,
            |areas| areas.nodes_in_use,
            run,
        );
    }
}

#[inline]
fn level_of(resource: usize, levels: &mut Vec<Level>) -> &mut Level {
    if levels.len() <= resource {
        levels.resize_with(resource + 1, Level::default);
    }
    &mut levels[resource]
}

/// Adds a level's figures to `run`, and its series too if it ever rose above zero.
fn record(
    name: &str,
    level: &Level,
    all_areas: &[Areas],
    area_of: impl Fn(&Areas) -> f64,
    run: &mut RunRecord,
) {
    let peak = level.peak();
    // A run that takes no time has only its last state. Rounding must not lift a mean above the
    // peak.
    let mean_of = |area: f64, seconds: f64| {
        if seconds > 0.0 {
            (area / seconds).min(peak)
        } else {
            level.share()
        }
    };
    let mut series = Vec::new();
    let mut since = Moment::START;
    let mut area = 0.0;
    for areas in all_areas {
        let mean = mean_of(area_of(areas) - area, (areas.until - since).seconds());
        series.push((mean * TIMELINE_RESOLUTION).round() / TIMELINE_RESOLUTION);
        since = areas.until;
        area = area_of(areas);
    }
    let mean = mean_of(area, since.since_start().seconds());
    run.usage
        .insert(name.to_owned(), UsageRecord { mean, peak });
    if peak > 0.0 {
        run.timeline.usage.insert(name.to_owned(), series);
    }
}
