//! The state that is kept while a scenario's steps are lowered, which means translated into ops,
//! the instructions that a run executes. This file also looks up the pod and node groups that steps
//! name.
//!
//! A fault is an error in the user's input. Faults are collected and reported together.

use std::path::Path;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Fingerprint, GroupId, Span, WindowId};
use crate::input::{Faults, Place, choices};
use crate::k8s::names::check_short_name;
use crate::k8s::{Labels, ObjectKey};
use crate::scenario::plan::op::{Members, PodScope};
use crate::scenario::plan::pods::Revision;
use crate::scenario::plan::quota::Quota;
use crate::scenario::plan::source::{Maker, NewNode, NewPod, NodeSource};
use crate::scenario::plan::workload::Workload;

/// The longest name of a group or a window. It leaves room for a numeric suffix within the 63
/// characters of a label value.
const MAX_GROUP_NAME_LENGTH: usize = 50;

/// State carried from one step to the next.
///
/// A method that returns an `Option` gives `None` once it has reported a fault that prevents
/// further work on its step, unless it says otherwise.
pub(super) struct Lowering<'a> {
    pub workload: &'a mut Workload,
    pub faults: &'a mut Faults,
    /// The folder that the scenario's paths are relative to.
    pub folder: &'a Path,
    /// The pod groups of the whole scenario, since an affinity term may refer to a later group.
    pub pod_group_names: Vec<String>,
    /// The pod groups so far, by name.
    pub pod_groups: IndexMap<String, PodGroup>,
    /// The node groups so far, by name. A group whose own step has a fault is `None`.
    pub node_groups: IndexMap<String, Option<NodeSource>>,
    /// The pod groups that a `rollingUpdate` step names.
    pub rolled_groups: Vec<String>,
    /// The name of the pod group of each workload that a `create` step has applied.
    pub applied_workloads: FxHashMap<ObjectKey, String>,
    /// The content with which each other object was last applied.
    pub applied_objects: FxHashMap<ObjectKey, Fingerprint>,
    /// The workloads that have been paused ever since they were first applied.
    pub unstarted_workloads: FxHashSet<ObjectKey>,
    /// The PersistentVolumeClaims of the snapshots so far.
    pub listed_claims: FxHashSet<ObjectKey>,
    /// The ResourceQuotas so far.
    pub quotas: IndexMap<ObjectKey, Quota>,
    /// The `minReplicas` of each HorizontalPodAutoscaler so far, by the workload that it scales.
    pub min_replicas: FxHashMap<ObjectKey, u32>,
    /// The `schedulerName` of each profile in the scheduler config.
    pub profiles: Vec<String>,
    /// Whether all steps are measured, because none asks to be.
    pub measures_all: bool,
    /// The measurement window that is open at this point of the scenario.
    pub open_window: Option<WindowId>,
    pub is_within_window_step: bool,
    /// The longest `timeout` of the steps so far.
    pub longest_timeout: Span,
}

pub(super) struct PodGroup {
    pub id: GroupId,
    /// The groups that a trace has split this one into for the results.
    pub parts: Vec<GroupId>,
    pub pods: GroupPods,
}

impl PodGroup {
    pub fn id_and_parts(&self) -> Vec<GroupId> {
        [&[self.id], &self.parts[..]].concat()
    }
}

/// Where a group's pods come from.
pub(super) enum GroupPods {
    /// They are made from the group's current revision.
    Generated(Rc<GeneratedPods>),
    /// A trace or a snapshot lists them one by one, or jobs make them, so no step can make more.
    Listed,
    /// The group's own step is still being lowered, or has a fault.
    Unknown,
}

/// A group's current revision, and the function that makes its pods.
pub(super) struct GeneratedPods {
    pub revision: Revision,
    pub make: Maker<NewPod>,
}

impl Lowering<'_> {
    /// Checks the name of a new pod group, and adds the group.
    pub fn add_pod_group(&mut self, name: &str, pods: GroupPods, step: &Place) -> Option<GroupId> {
        let checked = check_new_name(name, |name| self.pod_groups.contains_key(name));
        self.faults.at(&step.key("name"), checked)?;
        let id = self.workload.add_pod_group(name.to_owned());
        self.pod_groups.insert(
            name.to_owned(),
            PodGroup {
                id,
                parts: Vec::new(),
                pods,
            },
        );
        Some(id)
    }

    /// Checks and reserves the name of a new node group. Later steps then find the name even if the
    /// rest of this step has a fault.
    pub fn declare_node_group(&mut self, name: &str, step: &Place) -> Option<()> {
        let checked = check_new_name(name, |name| self.node_groups.contains_key(name));
        self.faults.at(&step.key("name"), checked)?;
        self.node_groups.insert(name.to_owned(), None);
        Some(())
    }

    /// Says how the nodes of a declared group are made.
    pub fn define_node_group(&mut self, name: &str, make: Maker<NewNode>) -> NodeSource {
        let group = self.workload.add_node_group(name.to_owned());
        let source = NodeSource { group, make };
        self.node_groups
            .insert(name.to_owned(), Some(source.clone()));
        source
    }

    pub fn all_pod_groups(&self) -> Vec<GroupId> {
        (0..self.workload.pod_groups.len())
            .map(GroupId::new)
            .collect()
    }

    /// Finds the group that a step names under `pods`.
    pub fn pod_group(&mut self, name: &str, step: &Place) -> Option<&PodGroup> {
        let group = find_group(&self.pod_groups, name, "pod");
        self.faults.at(&step.key("pods"), group)
    }

    /// Finds the group that a step names under `nodes`.
    pub fn node_group(&mut self, name: &str, step: &Place) -> Option<&NodeSource> {
        let group = find_group(&self.node_groups, name, "node");
        self.faults.at(&step.key("nodes"), group)?.as_ref()
    }

    /// Selects members of the one group that a step names, under either `pods` or `nodes`.
    pub fn members(
        &mut self,
        pods: Option<&str>,
        nodes: Option<&str>,
        labels: &Labels,
        step: &Place,
    ) -> Option<Members> {
        let labels = labels.clone();
        match (pods, nodes) {
            (Some(name), None) => {
                let groups = self.pod_group(name, step)?.id_and_parts();
                Some(Members::Pods(PodScope { groups, labels }))
            }
            (None, Some(name)) => Some(Members::Nodes(self.node_group(name, step)?.group, labels)),
            _ => {
                self.faults
                    .add(step, "name one group, under either `pods` or `nodes`");
                None
            }
        }
    }

    /// Finds the group that a step names under `pods`, for a step that makes new pods of it. The
    /// group of a trace or a snapshot is refused.
    pub fn generated_group(
        &mut self,
        name: &str,
        step: &Place,
    ) -> Option<(GroupId, Rc<GeneratedPods>)> {
        let group = self.pod_group(name, step)?;
        match &group.pods {
            GroupPods::Generated(pods) => Some((group.id, pods.clone())),
            GroupPods::Listed => {
                let problem = format!(
                    "`{name}` has no template to make new pods from; name the group of a `pods` \
                     step"
                );
                self.faults.add(&step.key("pods"), problem);
                None
            }
            GroupPods::Unknown => None,
        }
    }
}

/// Checks the name of a new group or window.
pub(super) fn check_new_name(
    name: &str,
    is_taken: impl FnOnce(&str) -> bool,
) -> Result<(), String> {
    if name.is_empty() {
        return Err("add a `name`".to_owned());
    }
    if is_taken(name) {
        return Err(format!("`{name}` is taken; choose another name"));
    }
    check_short_name(name, MAX_GROUP_NAME_LENGTH)
}

fn find_group<'a, T>(
    groups: &'a IndexMap<String, T>,
    name: &str,
    kind: &str,
) -> Result<&'a T, String> {
    groups.get(name).ok_or_else(|| {
        let fix = choices(name, groups.keys().map(String::as_str));
        format!("no earlier {kind} group is named `{name}`; {fix}")
    })
}
