//! A run's record of what exists in the cluster. Each method that creates, changes or deletes an
//! object updates the record and sends the matching order (request) to the target, which is the
//! simulator or a real cluster. New objects pass through admission here, so that every target is
//! given the same ones.
//!
//! The world decides nothing by itself. That is the job of the controllers.

mod budget;
mod budgets;
mod devices;
mod group;
mod history;
mod jobs;
mod known_pod;
mod nodes;
mod owners;
mod planned;
mod pod_life;
mod pods;
mod preemption_loop;
mod quotas;
mod tally;

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde_json::Value;

pub(super) use budgets::Refusal;
pub(crate) use devices::DeviceStore;
pub(super) use jobs::{Job, JobId, Launch};
pub(super) use known_pod::{KnownPod, Readiness};
pub(super) use nodes::{NodeIds, NodeStore};
pub(super) use owners::{Notice, OwnerState, Replica};
pub(super) use planned::Planned;
pub(super) use pod_life::{Creation, Deletion};

use self::budgets::BudgetStore;
use self::jobs::JobStore;
use self::owners::OwnerStore;
use self::pods::PodStore;
use self::quotas::QuotaStore;
use super::action::Action;
use super::change::Change;
use super::outbox::Outbox;
use crate::base::{Error, Event, Moment, NodeId, PodId, Result, Seed, Span, Warnings, WindowId};
use crate::k8s::names::DEFAULT_NAMESPACE;
use crate::k8s::{
    Admission, Body, Gang, NodeInstance, Object, ObjectChange, ObjectKey, PodInstance, Release,
    TemplateId, VolumeBinder,
};
use crate::scenario::plan::{
    Apply, Maker, NewPod, NodeSource, OwnedPodsMeasured, Quota, WaitFor, Workload,
};
use crate::scenario::spec::Wait;

/// What holds for all pods of one group.
#[derive(Clone, Default)]
pub(super) struct GroupState {
    /// The `measure` of the step that last applied to the group.
    measure: Option<bool>,
    /// Whether the pods belong to jobs.
    pub has_jobs: bool,
    /// How long after its bind a pod is ready.
    pub startup: Span,
    /// Until when some pod is starting up.
    pub starting: Planned,
    /// Makes the pods of the latest revision, once the group has had more than one.
    revised_make: Option<Maker<NewPod>>,
}

pub(super) struct World {
    /// The time of the poll or the event that is being handled.
    pub now: Moment,
    pub pods: PodStore,
    pub nodes: NodeStore,
    pub owners: OwnerStore,
    pub jobs: JobStore,
    pub budgets: BudgetStore,
    pub quotas: QuotaStore,
    /// The pod groups, by their ids.
    pub groups: Vec<GroupState>,
    /// The PersistentVolumeClaims, oldest first.
    pub claims: IndexMap<ObjectKey, Arc<Object>>,
    pub volumes: VolumeBinder,
    pub devices: Box<DeviceStore>,
    /// The run's seed. Each group has a seed of its own, derived from this one.
    pub seed: Seed,
    pub admission: Admission,
    pub warnings: Warnings,
    /// What has changed since measurements last took these, oldest first.
    pub changes: Vec<Change>,
    pub open_window: Option<WindowId>,
    pub owned_pods_measured: OwnedPodsMeasured,
    /// Whether endless churn has been stopped, so that waits may count its pods.
    pub churn_has_ended: bool,
    /// Whether something has happened during this poll that controllers which were polled earlier
    /// have yet to see.
    pub is_disturbed: bool,
    /// Whether the cluster has controllers. Budgets, claims and volumes are tracked only for them.
    pub has_controllers: bool,
    /// Whether the scheduler is told of the jobs that are gangs.
    pub makes_gangs: bool,
    namespaces: FxHashSet<String>,
    /// The template of the latest pod. Its namespace is known to exist, so further pods of that
    /// template skip the namespace look-up.
    latest_template: Option<TemplateId>,
    last_event: Moment,
    /// When pods will leave their nodes.
    departures: Planned,
    preemption_loop: preemption_loop::PreemptionLoop,
}

impl World {
    pub fn new(workload: &Workload, release: Release, seed: Seed) -> Self {
        let mut groups = vec![GroupState::default(); workload.pod_groups.len()];
        for group in &workload.job_groups {
            groups[group.index()].has_jobs = true;
        }
        Self {
            now: Moment::START,
            pods: PodStore::new(&workload.pod_groups, seed),
            nodes: NodeStore::new(workload, seed),
            owners: OwnerStore::new(&workload.owners),
            budgets: BudgetStore::default(),
            quotas: QuotaStore::default(),
            jobs: JobStore::default(),
            groups,
            claims: IndexMap::new(),
            volumes: VolumeBinder::default(),
            devices: Box::new(DeviceStore::new(release)),
            seed,
            admission: Admission::default(),
            warnings: workload.warnings.clone(),
            changes: Vec::new(),
            open_window: None,
            owned_pods_measured: OwnedPodsMeasured::default(),
            churn_has_ended: false,
            is_disturbed: false,
            has_controllers: workload.has_controllers,
            makes_gangs: workload.first_gang.is_some(),
            namespaces: FxHashSet::default(),
            latest_template: None,
            last_event: Moment::START,
            departures: Planned::default(),
            preemption_loop: Default::default(),
        }
    }

    #[inline]
    pub fn observe(&mut self, now: Moment, event: &Event) {
        // Some schedulers try a gang that does not fit over and over, and would never seem at rest.
        if !self.pods.is_retry(event) {
            self.record_activity(now);
        }
        self.observe_pod(now, event);
    }

    /// Makes `now` the time of the last event.
    pub fn record_activity(&mut self, now: Moment) {
        self.last_event = now;
    }

    pub fn last_event(&self) -> Moment {
        self.last_event
    }

    /// Records that a pod will leave its node at `due`.
    pub fn record_departure(&mut self, pod: PodId, due: Moment) {
        // Endless churn always has another removal to come, so waits must not be extended by those.
        if self.pods.get(pod).is_some_and(|known| !known.is_churned) {
            self.departures.record(due, Some(pod), false);
        }
        self.record_plan_for_owner(pod, due);
    }

    /// Returns the last time at which room is planned to come free, because a pod leaves or a node
    /// returns. Until then, waits do not give up on unschedulable pods.
    #[inline]
    pub fn last_planned_change(&self) -> Moment {
        self.departures.until(false).max(self.nodes.last_return())
    }

    /// Records that a pod will change at `due`, upon which its owner may go on with its work.
    pub fn record_plan_for_owner(&mut self, pod: PodId, due: Moment) {
        if let Some(known) = self.pods.get(pod)
            && let Some(owner) = known.owner
        {
            self.owners
                .busy_mut(owner)
                .record(due, Some(pod), known.is_churned);
        }
    }

    /// Returns whether the controllers need another poll to see what has just been done.
    #[inline]
    pub fn has_news_for_controllers(&self) -> bool {
        let is_job_due = |(due, _)| due <= self.now;
        self.is_disturbed
            || self.owners.has_notices()
            || self.jobs.first_due().is_some_and(is_job_due)
    }

    /// Returns whether waits count this pod.
    pub fn is_awaited(&self, pod: &KnownPod) -> bool {
        self.awaits_churned_pods() || !pod.is_churned
    }

    /// Returns whether nothing is left that replaces pods without end.
    pub fn awaits_churned_pods(&self) -> bool {
        self.churn_has_ended && !self.preemption_loop.is_endless()
    }

    /// Fails if a wait for pods to settle is over only because it has given up on endless
    /// preemptions. The run's duration and its counts would then depend on that arbitrary cut-off.
    pub fn check_has_settled(&self, wait: &WaitFor) -> Result<()> {
        let (Some(tally), Some((found, latest))) =
            (self.pods.tally(), self.preemption_loop.period_of_gang())
        else {
            return Ok(());
        };
        let is_still_going_on = self.now <= latest + wait.timeout;
        if wait.until == Wait::Settled && found >= tally.started && is_still_going_on {
            return Err(Error::run(format!(
                "{}: the cluster never settles, because {}",
                wait.place,
                preemption_loop::WARNING
            )));
        }
        Ok(())
    }

    /// Takes what a step asks of a pod group, and passes it on to the group's owners.
    pub fn apply(&mut self, apply: &Apply) {
        let group = &mut self.groups[apply.group.index()];
        group.measure = apply.measure;
        group.startup = apply.startup;
        if apply.revised_make.is_some() {
            group.revised_make.clone_from(&apply.revised_make);
        }
        for (owner, desired) in &apply.owners {
            if self.owners.get(*owner).active > 0 {
                self.budgets.mark_all_changed();
            }
            self.owners.apply(*owner, apply.group, desired, self.now);
        }
    }

    /// Puts a ResourceQuota in force. What exists already counts against it, and stays.
    pub fn apply_quota(&mut self, quota: &Quota) {
        let pods = self.pods.iter().map(|(_, known)| &known.instance);
        self.quotas.apply(quota, pods, self.claims.values());
    }

    /// Creates or replaces an object that is neither a pod nor a node. A missing namespace is
    /// created first.
    pub fn put_object(&mut self, object: Arc<Object>, outbox: &mut Outbox<'_>) {
        if matches!(object.body, Body::Namespace) {
            self.namespaces.insert(object.key.name.clone());
        } else if !object.key.namespace.is_empty() {
            self.ensure_namespace(&object.key.namespace, outbox);
        }
        let object = self.admission.admit_object(object);
        self.admission.observe(&object, ObjectChange::Put);
        if self.has_controllers {
            self.keep_for_controllers(&object);
        }
        if object.body.is_about_devices() {
            self.devices.apply(&object, &mut self.changes);
        }
        outbox.send(Action::PutObject(object));
    }

    fn keep_for_controllers(&mut self, object: &Arc<Object>) {
        self.volumes.observe(object);
        match &object.body {
            Body::DisruptionBudget(budget) => self.budgets.put(object, &budget.spec),
            Body::Claim(_) => {
                let replaced = self.claims.insert(object.key.clone(), object.clone());
                if replaced.is_none() {
                    self.quotas.add_claim(object);
                }
            }
            _ => {}
        }
    }

    pub fn delete_object(&mut self, object: Arc<Object>, outbox: &mut Outbox<'_>) {
        if matches!(object.body, Body::Namespace) {
            self.namespaces.remove(&object.key.name);
            self.latest_template = None;
        }
        self.admission.observe(&object, ObjectChange::Removed);
        self.devices.delete(&object, &mut self.changes);
        outbox.send(Action::DeleteObject(object));
    }

    fn ensure_namespace(&mut self, name: &str, outbox: &mut Outbox<'_>) {
        if !self.namespaces.contains(name) && name != DEFAULT_NAMESPACE {
            self.put_object(Object::namespace(name), outbox);
        }
    }

    /// Creates the gang of `size` pods that are like `member`, after their namespace.
    pub fn create_gang(
        &mut self,
        member: &PodInstance,
        size: u32,
        outbox: &mut Outbox<'_>,
    ) -> Result<Gang> {
        let gang = Gang {
            id: self.jobs.next_gang_id(),
            size,
            member: PodInstance {
                template: self.admission.admit_pod(&member.template)?,
                ..member.clone()
            },
        };
        self.ensure_namespace(member.namespace(), outbox);
        outbox.send(Action::CreateGang(Box::new(gang.clone())));
        Ok(gang)
    }

    /// Creates the next node of a source.
    pub fn create_node(
        &mut self,
        source: &NodeSource,
        index: u64,
        outbox: &mut Outbox<'_>,
    ) -> Result<NodeId> {
        let new = (source.make)(self.nodes.next_draw(source.group, index))?;
        let instance = Arc::new(new.instance);
        let node = self.nodes.insert(instance.clone(), source.group)?;
        self.note_node(node, &instance);
        outbox.send(Action::CreateNode { node, instance });
        for object in new.objects {
            self.put_object(object, outbox);
        }
        Ok(node)
    }

    /// Changes a node. `instance` is the node with the patch applied.
    pub fn patch_node(
        &mut self,
        node: NodeId,
        instance: Arc<NodeInstance>,
        patch: Arc<Value>,
        outbox: &mut Outbox<'_>,
    ) {
        self.nodes.replace(node, instance.clone());
        self.note_node(node, &instance);
        outbox.send(Action::PatchNode {
            node,
            instance,
            patch,
        });
    }

    fn note_node(&mut self, node: NodeId, instance: &Arc<NodeInstance>) {
        self.owners.note_node(node);
        self.jobs.note_room();
        let instance = instance.clone();
        self.changes.push(Change::NodePut { node, instance });
    }

    /// Deletes nodes with their slices but not their pods, and returns those that existed.
    /// Controllers call `Context::delete_nodes`, which also tells the garbage collector.
    pub fn delete_nodes(&mut self, nodes: &[NodeId], outbox: &mut Outbox<'_>) -> NodeIds {
        let mut slices = Vec::new();
        if self.has_controllers {
            for node in nodes.iter().filter_map(|node| self.nodes.get(*node)) {
                slices.extend(self.devices.take_slices_of(&node.name));
            }
        }
        let deleted = self.nodes.remove(nodes);
        for &node in &deleted {
            self.owners.note_node(node);
            let known = self
                .pods
                .on_node(node)
                .iter()
                .filter_map(|pod| self.pods.get(*pod));
            let pods = known.map(|known| known.instance.clone()).collect();
            self.changes.push(Change::NodeDeleted { node, pods });
            outbox.send(Action::DeleteNode { node });
        }
        for slice in slices {
            self.delete_object(slice, outbox);
        }
        deleted
    }
}
