//! The pod groups: each one's policy, and how far its members have come. The scheduler keeps the
//! members in step with its queue, and the plugin GangScheduling reads them.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{ClusterObserver, NodeState, Pod, PodDelta, ResourceTable, Triggers};
use crate::base::{Moment, PodId, PodTable};
use crate::k8s::api::NamedPodGroup;
use crate::k8s::{Body, Object, ObjectChange, ObjectKey, PodGroupKey};

type PodSet = IndexSet<PodId, FxBuildHasher>;

#[derive(Default)]
pub(crate) struct PodGroups {
    /// The policies in each Workload and each PodGroup.
    policies: RefCell<FxHashMap<ObjectKey, Vec<NamedPodGroup>>>,
    /// The groups that have a member.
    by_key: RefCell<FxHashMap<PodGroupKey, Rc<PodGroup>>>,
    by_pod: RefCell<PodTable<Rc<PodGroup>>>,
}

pub(crate) struct PodGroup {
    pub key: PodGroupKey,
    members: RefCell<Members>,
}

#[derive(Default)]
pub(crate) struct Members {
    /// The pods that exist, with or without a node.
    pub all: PodSet,
    /// How many of them are assumed on a node or bound to one.
    pub with_node: usize,
    /// The pods that have been held back or rejected since they were last all activated. This
    /// spares a large group a walk over all of its members for each of them.
    pub parked: PodSet,
    /// The pods that wait at Permit.
    pub waiting: PodSet,
    /// When the wait at Permit ends, in a release whose gangs share one deadline.
    pub deadline: Option<Moment>,
    /// Whether the group's latest cycle succeeded, which the status of its PodGroup tells.
    pub is_scheduled: Option<bool>,
}

/// What a group's object says of the group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GroupPolicy {
    NoObject,
    /// The Workload has no pod group of that name.
    NotInObject,
    Basic,
    Gang {
        min_count: usize,
    },
}

impl PodGroup {
    pub fn members(&self) -> RefMut<'_, Members> {
        self.members.borrow_mut()
    }
}

impl PodGroups {
    pub fn of_pod(&self, pod: PodId) -> Option<Rc<PodGroup>> {
        self.by_pod.borrow().get(pod).cloned()
    }

    /// Returns the groups that have their policy in this object, in a fixed order.
    pub fn of_object(&self, object: &ObjectKey) -> Vec<Rc<PodGroup>> {
        let by_key = self.by_key.borrow();
        let mut groups: Vec<Rc<PodGroup>> = by_key
            .values()
            .filter(|group| group.key.object == *object)
            .cloned()
            .collect();
        groups.sort_by_key(|group| group.members().all.first().copied());
        groups
    }

    pub fn policy_of(&self, group: &PodGroup) -> GroupPolicy {
        let policies = self.policies.borrow();
        let Some(listed) = policies.get(&group.key.object) else {
            return GroupPolicy::NoObject;
        };
        let Some(listed) = listed.iter().find(|listed| listed.name == group.key.name) else {
            return GroupPolicy::NotInObject;
        };
        match &listed.policy.gang {
            Some(gang) => GroupPolicy::Gang {
                min_count: gang.min_count as usize,
            },
            None => GroupPolicy::Basic,
        }
    }

    /// Makes a pod a member of a group. A pod cannot change its group.
    pub fn join(&self, pod: PodId, key: PodGroupKey) {
        let mut by_key = self.by_key.borrow_mut();
        let group = by_key.entry(key).or_insert_with_key(|key| {
            Rc::new(PodGroup {
                key: key.clone(),
                members: RefCell::default(),
            })
        });
        group.members().all.insert(pod);
        self.by_pod.borrow_mut().insert(pod, group.clone());
    }

    /// Forgets a pod that has left its node, if it had one, and is gone.
    pub fn leave(&self, pod: PodId) {
        let Some(group) = self.by_pod.borrow_mut().remove(pod) else {
            return;
        };
        let mut members = group.members();
        members.all.swap_remove(&pod);
        members.parked.swap_remove(&pod);
        if members.all.is_empty() {
            self.by_key.borrow_mut().remove(&group.key);
        }
    }
}

impl ClusterObserver for PodGroups {
    fn pod_triggers(&self) -> Triggers {
        Triggers::POD_GROUP
    }

    fn pod_changed(&self, pod: &Pod, _: &NodeState, delta: PodDelta, _: &ResourceTable) {
        let Some(group) = self.of_pod(pod.id) else {
            return;
        };
        let mut members = group.members();
        match delta {
            PodDelta::Added => members.with_node += 1,
            PodDelta::Removed => {
                members.with_node -= 1;
                members.waiting.swap_remove(&pod.id);
            }
        }
    }

    fn pod_updated(&self, _: &Pod, _: &Pod, _: &NodeState, _: &ResourceTable) {}

    fn object_changed(&self, object: &Object, change: ObjectChange) {
        let Body::PodGroups(listed) = &object.body else {
            return;
        };
        let mut policies = self.policies.borrow_mut();
        match change {
            ObjectChange::Put => policies.insert(object.key.clone(), listed.clone()),
            ObjectChange::Removed => policies.remove(&object.key),
        };
    }
}
