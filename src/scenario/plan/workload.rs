//! The part of a plan that a run executes: its ops (instructions), and the groups and windows that
//! they refer to. The steps of a scenario and the ops of a scheduler_perf file are both translated
//! into it.
//!
//! A group is the pods or the nodes that a scenario creates under one name. A window is a span of
//! the run whose pods count in the results.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::op::Op;
use super::owner::{OwnedPodsMeasured, Owner};
use super::source::NodeGroupId;
use crate::base::limits::MAX_INCLUDED_BYTES;
use crate::base::{GroupId, OwnerId, Result, Seed, Warnings, WindowId};
use crate::dump::{Keep, Manifests, files_of, read_objects};
use crate::input::{self, Decoding, Document, Faults, Place};
use crate::k8s::{MinorVersion, NodeTemplate, ObjectKey, PodTemplate};

/// The ops of a run, and the facts about them that planning collected.
#[derive(Default)]
pub(crate) struct Workload {
    pub ops: Vec<Op>,
    /// The pod groups' names, by [`GroupId`].
    pub pod_groups: Vec<String>,
    /// The node groups' names, by [`NodeGroupId`].
    pub node_groups: Vec<String>,
    /// The workloads that own pods, by [`OwnerId`].
    pub owners: Vec<Owner>,
    /// The owners by the names that they were given, which several may share.
    pub(super) owners_by_name: FxHashMap<String, Vec<OwnerId>>,
    /// The windows' names, by [`WindowId`].
    pub windows: IndexSet<String>,
    /// The number that the latest window of each name has had added to it.
    pub window_numbers: FxHashMap<String, u32>,
    /// A pod of each kind that will be created, for targets to check beforehand.
    pub sample_pods: Vec<Arc<PodTemplate>>,
    /// A node of each kind that will be created.
    pub sample_nodes: Vec<Arc<NodeTemplate>>,
    /// How many pods the steps create, leaving out churn that has no end.
    pub expected_pods: u64,
    /// Whether the cluster has kubelets and controllers. Without them, as in scheduler_perf, pods
    /// never start, graceful deletions never finish, and no lost pod is replaced.
    pub has_controllers: bool,
    /// The feature gates that the scenario or its scheduler_perf workload sets.
    pub feature_gates: BTreeMap<String, bool>,
    /// The version of the cluster that a `snapshot` step loads, if the snapshot tells it.
    pub cluster_version: Option<MinorVersion>,
    /// Whether a real scheduler runs it, which may read fields and kinds that schedbench does not.
    pub is_for_real_scheduler: bool,
    pub warnings: Warnings,
    /// The text of each other file that the scenario reads, which is part of the workload's hash.
    pub included: Vec<String>,
    /// The size of those files, each counted as often as it is used.
    pub included_bytes: u64,
    /// Whether a step loads a real cluster's objects, under their real names.
    pub has_snapshot: bool,
    /// Whether the pods of some trace share GPUs.
    pub shares_gpus: bool,
    /// The groups whose lifetimes a trace's `speed` changes, without leave to change waits too.
    /// Each has the place of that setting.
    pub sped_up_groups: Vec<(GroupId, Place)>,
    /// The pod groups whose pods belong to jobs.
    pub job_groups: Vec<GroupId>,
    /// The first step whose jobs are given to the scheduler as gangs, if there is one.
    pub first_gang: Option<Place>,
    /// Every file that the scenario names.
    pub files: Vec<PathBuf>,
}

impl Workload {
    /// Returns how to decode a pod that the user wrote, given how that is done for the simulation.
    pub fn pod_decoding(&self, in_simulation: Decoding) -> Decoding {
        if self.is_for_real_scheduler {
            Decoding::PassOn
        } else {
            in_simulation
        }
    }

    pub fn add_pod_group(&mut self, name: String) -> GroupId {
        self.pod_groups.push(name);
        GroupId::new(self.pod_groups.len() - 1)
    }

    /// Notes that the pods of these groups belong to the jobs of the step at `place`.
    pub fn add_jobs(&mut self, groups: &[GroupId], are_gangs: bool, place: &Place) {
        self.job_groups.extend(groups);
        if are_gangs {
            self.first_gang.get_or_insert_with(|| place.clone());
        }
    }

    /// Adds an owner. Owners that share a name all get their kind in front of it, so that no gate
    /// can read one for another. Those that share their kind too get a number behind.
    pub fn add_owner(&mut self, owner: Owner) -> OwnerId {
        let id = OwnerId::new(self.owners.len());
        let name = owner.name.clone();
        self.owners.push(owner);
        let namesakes = self.owners_by_name.entry(name.clone()).or_default();
        namesakes.push(id);
        if namesakes.len() > 1 {
            let mut count_by_kind = FxHashMap::<String, u32>::default();
            for namesake in namesakes {
                let owner = &mut self.owners[namesake.index()];
                let count = count_by_kind.entry(owner.kind.clone()).or_default();
                *count += 1;
                owner.name = format!("{}/{name}", owner.kind.to_lowercase());
                if *count > 1 {
                    owner.name += &format!("-{count}");
                }
            }
        }
        id
    }

    /// Returns the owner that a workload's kind, namespace and name stand for, if a step has made
    /// it.
    pub fn find_owner(&self, key: &ObjectKey) -> Option<OwnerId> {
        let name = Owner::qualified_name(&key.namespace, &key.name);
        self.owners_by_name.get(&name)?.iter().copied().find(|id| {
            let owner = &self.owners[id.index()];
            owner.kind == key.kind && owner.is_real()
        })
    }

    pub fn add_node_group(&mut self, name: String) -> NodeGroupId {
        self.node_groups.push(name);
        NodeGroupId(self.node_groups.len() - 1)
    }

    /// Returns the seed from which a group's nodes are drawn in the run with `run_seed`.
    pub fn node_group_seed(&self, group: NodeGroupId, run_seed: Seed) -> Seed {
        run_seed.named("nodes").named(&self.node_groups[group.0])
    }

    /// Adds a window and the op that opens it. If the name is taken, a number is added to it.
    pub fn open_window(&mut self, name: &str) -> WindowId {
        let mut unique_name = name.to_owned();
        let number = self.window_numbers.entry(name.to_owned()).or_insert(1);
        while self.windows.contains(&unique_name) {
            *number += 1;
            unique_name = format!("{name}-{number}");
        }
        self.windows.insert(unique_name);
        let window = WindowId::new(self.windows.len() - 1);
        self.ops.push(Op::OpenWindow(window));
        window
    }

    /// Returns the names of the pod groups that can have measured pods.
    pub fn measured_groups(&self) -> Vec<&str> {
        let mut groups: BTreeSet<GroupId> =
            self.ops.iter().flat_map(Op::all_measured_groups).collect();
        if !self.windows.is_empty() {
            groups.extend(self.groups_with_measured_replacements());
        }
        groups
            .into_iter()
            .map(|group| self.pod_groups[group.index()].as_str())
            .collect()
    }

    fn groups_with_measured_replacements(&self) -> BTreeSet<GroupId> {
        let mut rules = vec![OwnedPodsMeasured::default()];
        for op in &self.ops {
            if let Op::MeasureOwnedPods(rule) = op
                && !rules.contains(rule)
            {
                rules.push(*rule);
            }
        }
        // A step that says `measure: true` cannot be told to add that, even if it turns out to
        // replace no pod.
        if rules.contains(&OwnedPodsMeasured::All) {
            return (0..self.pod_groups.len()).map(GroupId::new).collect();
        }
        let mut groups = BTreeSet::new();
        for op in &self.ops {
            if let Op::Apply(apply) = op
                && !apply.owners.is_empty()
                && rules.iter().any(|rule| rule.includes(apply.measure))
            {
                groups.insert(apply.group);
            }
        }
        groups
    }

    /// Reads the manifests that the field at `place` gives inline, or as the path of a file or of a
    /// folder. The files become part of the workload's hash.
    pub fn read_manifests(
        &mut self,
        folder: &Path,
        value: &Value,
        place: &Place,
        mut on_object: impl FnMut(Document) -> Result<()>,
    ) -> Result<()> {
        let paths: Option<Vec<&str>> = match value {
            Value::Array(items) if !items.is_empty() => items.iter().map(Value::as_str).collect(),
            _ => value.as_str().map(|path| vec![path]),
        };
        let Some(paths) = paths else {
            let document = Document {
                value: value.clone(),
                place: place.clone(),
            };
            return read_objects(Manifests::Inline(document), Keep::Everything, on_object)
                .map(drop);
        };
        let mut faults = Faults::default();
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| folder.join(path)).collect();
        for file in files_of(&paths).map_err(|error| place.error(error))? {
            let manifests_of = if paths.contains(&file) {
                Manifests::File
            } else {
                Manifests::FileOfFolder
            };
            let outcome = self.include_file(file, place).and_then(|source| {
                read_objects(manifests_of(source), Keep::Everything, &mut on_object)
            });
            for (code, message) in faults.ok_or_record(outcome).unwrap_or_default().messages() {
                self.warnings.raise(code, message);
            }
        }
        faults.finish()
    }

    /// Reads a file that the field at `place` names, and makes it part of the workload's hash.
    pub fn include(
        &mut self,
        folder: &Path,
        path: &str,
        place: &Place,
    ) -> Result<Arc<input::Source>> {
        self.include_file(folder.join(path), place)
    }

    fn include_file(&mut self, file: PathBuf, place: &Place) -> Result<Arc<input::Source>> {
        let source = input::Source::read(&file).map_err(|error| place.error(error))?;
        self.files.push(file);
        self.included_bytes += source.text.len() as u64;
        self.check_room_to_include(0, place)?;
        self.included.push(normalize_line_endings(&source.text));
        Ok(source)
    }

    /// Fails if `more_bytes` would take the included files over their limit.
    pub fn check_room_to_include(&self, more_bytes: u64, place: &Place) -> Result<()> {
        if self.included_bytes.saturating_add(more_bytes) <= MAX_INCLUDED_BYTES {
            return Ok(());
        }
        let limit = MAX_INCLUDED_BYTES >> 30;
        Err(place.error(format!(
            "the files that the scenario uses add up to over the limit of {limit} GiB; use \
             smaller ones, or less often"
        )))
    }

    /// Returns a manifest that is given inline or as a path. Error messages call it `expected`,
    /// such as "a Node".
    pub fn inline_or_file(
        &mut self,
        folder: &Path,
        value: &Value,
        place: Place,
        expected: &str,
    ) -> Result<Document> {
        match value {
            Value::String(path) => self.include(folder, path, &place)?.document(expected),
            Value::Object(_) => Ok(Document {
                value: value.clone(),
                place,
            }),
            _ => Err(place.error(format!(
                "expected {expected}, or the path of a file that holds one"
            ))),
        }
    }
}

/// Normalizes line endings to LF, so that they do not affect the workload's hash.
fn normalize_line_endings(text: &str) -> String {
    let line_end = if text.contains('\n') { "\r\n" } else { "\r" };
    text.replace(line_end, "\n")
}
