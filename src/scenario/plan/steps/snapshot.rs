//! Lowers (translates) a `snapshot` step into ops, the instructions that a run executes. It reads
//! the dump, has `scenario::snapshot` scale it, and adds the ops that create its objects, nodes and
//! pods.
//!
//! A dump is the saved objects of a real cluster, such as the output of `kubectl get -o json`.

use std::path::PathBuf;
use std::sync::Arc;

use rand::seq::SliceRandom;

use rustc_hash::FxHashMap;

use super::listed::replay_task;
use super::lowering::{GroupPods, Lowering};
use crate::base::limits::{MAX_LISTED_PODS, MAX_NODES};
use crate::base::{GroupId, OwnerId, Span, WarningCode, WindowId};
use crate::dump::{Dump, files_of, warn_of_missing_kinds};
use crate::input::{Place, Written};
use crate::k8s::names::DEFAULT_SCHEDULER;
use crate::k8s::{Body, PodInstance};
use crate::scenario::footprint::Footprint;
use crate::scenario::plan::listed_owners::ListedOwners;
use crate::scenario::plan::op::{Op, Task};
use crate::scenario::plan::owner::{Apply, Listing};
use crate::scenario::plan::source::{NewPod, Timetable};
use crate::scenario::snapshot::{KeptClaims, ScaledNodes, Settings, SnapshotPods, fit_devices};
use crate::scenario::spec::{Placements, Share, SnapshotSpec};

const DEFAULT_NAME: &str = "cluster";

/// A pod of the snapshot, with its owner.
type ListedPod = (PodInstance, Option<OwnerId>);

/// The factors by which a dump is scaled.
#[derive(Clone, Copy)]
struct Factors {
    nodes: f64,
    pods: f64,
}

/// The order in which a list of pods is created.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PodOrder {
    AsListed,
    Shuffled,
}

impl Lowering<'_> {
    pub(super) fn snapshot(&mut self, spec: &SnapshotSpec, place: &Place) -> Option<()> {
        let name = spec.name.as_deref().unwrap_or(DEFAULT_NAME);
        self.declare_node_group(name, place)?;
        self.workload.has_snapshot = true;
        let group = self.add_pod_group(name, GroupPods::Listed, place)?;
        let wait = self.wait_for(vec![group], spec.wait, spec.timeout.as_ref(), place)?;
        let dump = self.read_dump(spec, &place.key("from"))?;
        self.workload.cluster_version = self.workload.cluster_version.max(dump.cluster_version);
        let factors = self.scale_factors(spec, &dump, place)?;

        let nodes = ScaledNodes::of(dump.nodes, factors.nodes);
        let mut objects = dump.objects;
        if spec.placements == Placements::Afresh {
            // Volumes are detached when their pods leave their nodes.
            objects.retain(|object| !matches!(object.body, Body::Attachment(_)));
        }
        objects.extend(nodes.csi_nodes_of_copies(&objects));
        objects.extend(
            self.faults
                .ok_or_record(nodes.capacities_of_copies(&objects))?,
        );
        let mut schedulers = spec.schedulers.0.clone();
        if schedulers.is_empty() {
            schedulers.push(DEFAULT_SCHEDULER.to_owned());
        }
        let settings = Settings {
            placements: spec.placements,
            factor: factors.pods,
            schedulers: &schedulers,
            nodes: &nodes,
            objects: &objects,
        };
        let pods = self
            .faults
            .ok_or_record(SnapshotPods::of(dump.pods, &settings))?;
        pods.warn(&mut self.workload.warnings);
        warn_of_missing_kinds(&pods.templates, &objects, &mut self.workload.warnings);
        self.faults.require(
            !nodes.nodes.is_empty(),
            &place.key("scaleNodes"),
            "this leaves no node; raise it",
        );

        let knows_devices = settings.knows_devices();
        fit_devices(&mut objects, &nodes, &pods.placed);

        // The lost pods of the config's own profiles are replaced too.
        schedulers.extend(self.profiles.iter().cloned());
        let listing = Listing {
            schedulers,
            knows_devices,
            kept_claims: pods.kept_claims.min(KeptClaims::Persistent),
        };
        let mut owners = ListedOwners::new(group, listing);
        let placed = self.with_owners(pods.placed, &mut owners);
        let pending = self.with_owners(pods.pending, &mut owners);
        let apply = Apply {
            group,
            measure: spec.measure,
            creates_measured_pods: false,
            startup: self.startup(spec.startup.as_ref(), place)?,
            owners: self.faults.ok_or_record(owners.desired(&objects))?,
            revised_make: None,
        };

        // The DaemonSets and Jobs have told how their pods are replaced, and are needed no further.
        objects.retain(|object| object.is_read_by_scheduler());
        let claims = objects
            .iter()
            .filter(|object| matches!(object.body, Body::Claim(_)));
        self.listed_claims
            .extend(claims.map(|claim| claim.key.clone()));
        for of_one_kind in objects.chunk_by(|a, b| a.key.kind == b.key.kind) {
            self.workload.ops.push(Task::put_all(of_one_kind.to_vec()));
        }
        self.create_listed_nodes(name, nodes.nodes);
        self.workload.ops.push(Op::Apply(apply));
        self.workload.sample_pods.extend(pods.templates);
        self.workload.expected_pods += pending.len() as u64;
        self.create_listed_pods(placed, PodOrder::AsListed, group, None);
        let window = if pending.is_empty() {
            None
        } else {
            self.window_for(name, spec.measure)
        };
        self.create_listed_pods(pending, PodOrder::Shuffled, group, window);
        self.add_wait(wait);
        Some(())
    }

    fn with_owners(&mut self, pods: Vec<PodInstance>, owners: &mut ListedOwners) -> Vec<ListedPod> {
        let mut listed = Vec::with_capacity(pods.len());
        for of_one_template in pods.chunk_by(|a, b| a.template.id == b.template.id) {
            let owner = owners.owner_of(&of_one_template[0].template, self.workload);
            listed.extend(of_one_template.iter().map(|pod| (pod.clone(), owner)));
        }
        listed
    }

    fn read_dump(&mut self, spec: &SnapshotSpec, place: &Place) -> Option<Dump> {
        let paths: Vec<PathBuf> = spec
            .from
            .0
            .iter()
            .map(|path| self.folder.join(path))
            .collect();
        if paths.is_empty() {
            self.faults.add(
                place,
                "give the path of a dump, or of a folder of manifests",
            );
            return None;
        }
        let dump = self.faults.ok_or_record(Dump::read(&paths))?;
        let files = files_of(&paths).unwrap_or_default();
        self.workload.files.extend(files);
        if dump.nodes.is_empty() {
            let mut problem = "the dump has no nodes; add `nodes` to `kubectl get`".to_owned();
            for (_, omission) in dump.omissions.messages() {
                problem += &format!(" ({omission})");
            }
            self.faults.add(place, problem);
            return None;
        }
        if dump.pods.is_empty() {
            self.workload.warnings.raise(
                WarningCode::DumpLacksPods,
                "the dump has no Pod that is pending or running; to run a Deployment or another \
                 workload, give it to a `create` step",
            );
        }
        for (code, message) in dump.omissions.messages() {
            self.workload.warnings.raise(code, message);
        }
        // A dump may be huge, so its digest stands for its text in the workload's hash.
        self.workload.included.push(format!("{:016x}", dump.digest));
        Some(dump)
    }

    fn scale_factors(&mut self, spec: &SnapshotSpec, dump: &Dump, step: &Place) -> Option<Factors> {
        let pod_count = dump
            .pods
            .iter()
            .map(|similar_pods| similar_pods.members.len())
            .sum();
        let pods = check_factor(spec.scale_pods.as_ref(), pod_count, MAX_LISTED_PODS);
        let pods = self.faults.at(&step.key("scalePods"), pods);
        let nodes = check_factor(spec.scale_nodes.as_ref(), dump.nodes.len(), MAX_NODES);
        let nodes = self.faults.at(&step.key("scaleNodes"), nodes);
        let factors = Factors {
            nodes: nodes?,
            pods: pods?,
        };
        self.faults.at(step, check_memory(dump, factors))?;
        Some(factors)
    }

    /// Adds an op that creates these pods all at once.
    fn create_listed_pods(
        &mut self,
        pods: Vec<ListedPod>,
        order: PodOrder,
        group: GroupId,
        window: Option<WindowId>,
    ) {
        let timetable: Timetable = Arc::new(move |seed, _| {
            let mut entries: Vec<_> = pods
                .iter()
                .map(|(pod, owner)| {
                    (
                        Span::ZERO,
                        NewPod {
                            owner: *owner,
                            ..pod.clone().into()
                        },
                    )
                })
                .collect();
            if order == PodOrder::Shuffled {
                entries.shuffle(&mut seed.named("order").generator());
            }
            Ok(entries)
        });
        self.workload.ops.push(Op::Run {
            task: replay_task(timetable, group, FxHashMap::default(), window),
            in_background: false,
        });
    }
}

/// Returns a factor, 1 by default, if it scales `count` to no more than `limit`.
fn check_factor(share: Option<&Written<Share>>, count: usize, limit: u64) -> Result<f64, String> {
    let factor = match share {
        Some(share) => share.value()?.factor(),
        None => 1.0,
    };
    if factor * count as f64 > limit as f64 {
        return Err(format!("this would make over {limit}; lower it"));
    }
    Ok(factor)
}

/// Checks that the scaled dump will fit in memory.
fn check_memory(dump: &Dump, factors: Factors) -> Result<(), String> {
    let nodes = dump.nodes.len() as f64 * factors.nodes;
    Footprint::NODE.check_room(nodes.round() as u64)?;
    let mut pods = 0.0;
    for similar_pods in &dump.pods {
        // DaemonSet pods and static pods are copied with their nodes.
        let factor = if similar_pods.template.is_daemon_or_static() {
            factors.nodes
        } else {
            factors.pods
        };
        pods += similar_pods.members.len() as f64 * factor;
    }
    Footprint::LISTED_POD.check_room(pods.round() as u64)
}
