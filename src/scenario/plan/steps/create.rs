//! Lowers (translates) a `create` step into ops, the instructions that a run executes. The step
//! does what `kubectl apply` does: it creates or replaces objects, and runs the workloads.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde_json::Value;

use super::lowering::Lowering;
use crate::base::{Fingerprint, GroupId, Span, WarningCode};
use crate::input::{Decoding, Document, Place};
use crate::k8s::names::{self, DEFAULT_SCHEDULER};
use crate::k8s::{
    Manifest, NodeInstance, NodeTemplate, Object, ObjectKey, PodInstance, PodTemplate, kinds, lints,
};
use crate::scenario::plan::bundle::{Bundle, key_of, move_to_namespace};
use crate::scenario::plan::listed_owners::{ListedOwners, top_owner};
use crate::scenario::plan::op::{Op, Task, Work};
use crate::scenario::plan::owner::{Apply, Listing};
use crate::scenario::plan::source::{
    FIRST_ORDINAL, Maker, NewNode, NewPod, NodeSource, PodSource, Source,
};
use crate::scenario::snapshot::KeptClaims;
use crate::scenario::spec::CreateSpec;

/// The Pods of one `create` step, which share a group.
struct CreatedPods {
    group: GroupId,
    owners: ListedOwners,
    /// The index of the op that creates the first of them.
    first_op: usize,
}

impl Lowering<'_> {
    pub(super) fn create(&mut self, written: &Value, place: &Place) -> Option<()> {
        let spec = self.faults.ok_or_record(CreateSpec::of(written, place))?;
        let from_place = if CreateSpec::is_long_form(written) {
            place.key("from")
        } else {
            place.clone()
        };
        if let Some(namespace) = &spec.namespace {
            self.faults
                .at(&place.key("namespace"), names::check_namespace(namespace))?;
        }
        let startup = self.startup(spec.startup.as_ref(), place)?;
        let mut wait = self.wait_for(Vec::new(), spec.wait, spec.timeout.as_ref(), place)?;
        let mut bundle = self.read_manifests(&spec, &from_place, place)?;
        bundle.warn_of_idle_objects(
            &from_place,
            self.workload.is_for_real_scheduler,
            &mut self.workload.warnings,
        );

        let documents = std::mem::take(&mut bundle.workloads);
        self.warn_of_late_autoscalers(&bundle, &documents, place);
        let has_job = documents
            .iter()
            .any(|document| document.value["kind"] == "Job");
        self.faults.require(
            spec.lifetime.is_none() || has_job,
            &place.key("lifetime"),
            "only a Job's pods finish, and the step has no Job; remove this",
        );
        let manifests = self.decode_bundle(bundle);
        let (workloads, of_listed_pods) = self.separate_workloads(documents, &manifests);
        let pod_group = self.create_all(manifests, &of_listed_pods, spec.measure, startup);
        wait.scope.groups = self.apply_workloads(workloads, &spec, startup, place);
        // Pods are waited for only on request, since a later step may be what lets them bind.
        if spec.wait.is_some() {
            wait.scope.groups.extend(pod_group);
        }
        if !wait.scope.groups.is_empty() {
            self.add_wait(wait);
        }
        Some(())
    }

    /// Reads the step's manifests, without those that it leaves out.
    fn read_manifests(&mut self, spec: &CreateSpec, from: &Place, step: &Place) -> Option<Bundle> {
        let leave_out = &spec.leave_out.0;
        let mut unused: Vec<&String> = leave_out.iter().collect();
        let mut bundle = Bundle::default();
        let outcome =
            self.workload
                .read_manifests(self.folder, &spec.from, from, |mut document| {
                    let ObjectKey { kind, name, .. } = key_of(&document.value);
                    let names_it =
                        |entry: &String| *entry == kind || *entry == format!("{kind}/{name}");
                    if leave_out.iter().any(names_it) {
                        unused.retain(|entry| !names_it(entry));
                        return Ok(());
                    }
                    if let Some(namespace) = &spec.namespace {
                        move_to_namespace(&mut document.value, None, namespace);
                    }
                    bundle.add(document)
                });
        self.faults.ok_or_record(outcome)?;
        for entry in unused {
            let message = format!(
                "{}: `{entry}` names none of the objects; write KIND or KIND/NAME",
                step.key("leaveOut")
            );
            self.workload.warnings.raise(WarningCode::NoEffect, message);
        }
        Some(bundle)
    }

    /// Warns of each autoscaler whose workload exists already, and is not among these `workloads`.
    fn warn_of_late_autoscalers(&mut self, bundle: &Bundle, workloads: &[Document], step: &Place) {
        for target in bundle.min_replicas.keys() {
            let is_applied = workloads
                .iter()
                .any(|workload| key_of(&workload.value) == *target);
            if !is_applied && self.workload.find_owner(target).is_some() {
                let message = format!(
                    "{step}: the autoscaler does not scale the {target}; apply both in one step"
                );
                self.workload
                    .warnings
                    .raise(WarningCode::AutoscalerNotModelled, message);
            }
        }
    }

    /// Takes note of a bundle's quotas and autoscalers, and decodes the objects to create.
    pub(super) fn decode_bundle(&mut self, bundle: Bundle) -> Vec<Manifest> {
        self.min_replicas.extend(bundle.min_replicas);
        for quota in bundle.quotas {
            self.quotas.insert(quota.key.clone(), quota.clone());
            self.workload.ops.push(Op::ApplyQuota(quota));
        }
        let mut manifests = Vec::new();
        for document in bundle.objects {
            if self.faults.is_full() {
                break;
            }
            manifests.extend(self.decode_one(document));
        }
        manifests
    }

    fn decode_one(&mut self, document: Document) -> Option<Manifest> {
        let place = document.place.clone();
        lints::warn_of_object(&document, &mut self.workload.warnings);
        let decoding = if document.value["kind"] == "Pod" {
            self.workload.pod_decoding(Decoding::Strict)
        } else {
            Decoding::Strict
        };
        let manifest = self
            .faults
            .ok_or_record(Manifest::decode(document, decoding))?;
        if manifest.metadata().name.is_empty() {
            self.faults.add(&place, "give it a `metadata.name`");
            return None;
        }
        Some(manifest)
    }

    /// Returns the workloads to run, and the objects of those that must make no pods because the
    /// files hold their pods already, as a dump does.
    fn separate_workloads(
        &mut self,
        workloads: Vec<Document>,
        manifests: &[Manifest],
    ) -> (Vec<Document>, Vec<Arc<Object>>) {
        let mut with_pods = FxHashSet::default();
        for manifest in manifests {
            if let Manifest::Pod(pod) = manifest {
                let metadata = &pod.pod.metadata;
                let owners = metadata.owner_references.iter();
                let namespace = metadata.namespace();
                with_pods
                    .extend(owners.map(|it| ObjectKey::built_in(&it.kind, namespace, &it.name)));
                with_pods.extend(top_owner(pod));
            }
        }
        let mut to_run = Vec::new();
        let mut objects = Vec::new();
        let keys: FxHashSet<ObjectKey> = workloads.iter().map(|it| key_of(&it.value)).collect();
        for document in workloads {
            let value = &document.value;
            let key = key_of(value);
            let owner = &value["metadata"]["ownerReferences"][0];
            let [kind, name] = ["kind", "name"].map(|field| owner[field].as_str().unwrap_or(""));
            let is_part_of_deployment = kind == "Deployment"
                && keys.contains(&ObjectKey::built_in(kind, &key.namespace, name));
            let is_idle_replica_set = value["kind"] == "ReplicaSet"
                && value["spec"]["replicas"] == 0
                && self.workload.find_owner(&key).is_none();
            if !with_pods.contains(&key) && !is_part_of_deployment && !is_idle_replica_set {
                to_run.push(document);
            } else if let Some(Manifest::Other(object)) = self.decode_one(document) {
                objects.push(object);
            }
        }
        (to_run, objects)
    }

    /// Adds the ops that create the manifests, in their order. `owners` are the objects of the
    /// workloads that the Pods among them belong to. Returns the Pods' group, if there are any.
    fn create_all(
        &mut self,
        manifests: Vec<Manifest>,
        owners: &[Arc<Object>],
        measure: Option<bool>,
        startup: Span,
    ) -> Option<GroupId> {
        let mut pods = None;
        let mut objects = owners.to_vec();
        objects.retain(|object| object.is_read_by_scheduler());
        for manifest in manifests {
            match manifest {
                Manifest::Other(object) => objects.push(object),
                Manifest::Node(template) => {
                    self.put_objects(std::mem::take(&mut objects));
                    self.create_node(template);
                }
                Manifest::Pod(template) => {
                    self.put_objects(std::mem::take(&mut objects));
                    let pods = pods.get_or_insert_with(|| self.start_created_pods());
                    self.create_pod(template, pods, measure);
                }
            }
        }
        self.put_objects(objects);

        let CreatedPods {
            group,
            owners: listed,
            first_op,
        } = pods?;
        let apply = Apply {
            group,
            measure,
            creates_measured_pods: false,
            startup,
            owners: self.faults.ok_or_record(listed.desired(owners))?,
            revised_make: None,
        };
        self.workload.ops.insert(first_op, Op::Apply(apply));
        Some(group)
    }

    /// Adds the ops that create or replace these objects. As with `kubectl apply`, one whose
    /// manifest has not changed is left alone, so that a claim keeps its volume.
    pub(super) fn put_objects(&mut self, mut objects: Vec<Arc<Object>>) {
        // Applying a claim that a snapshot has would not undo its binding.
        objects.retain(|object| {
            !self.listed_claims.contains(&object.key)
                || !object.manifest["spec"]["volumeName"].is_null()
        });
        objects.retain(|object| {
            let content = Fingerprint::of(&object.manifest);
            self.applied_objects.insert(object.key.clone(), content) != Some(content)
        });
        // A cluster's controllers would wait for what an object refers to, such as its class.
        objects.sort_by_key(|object| kinds::all().take_while(|kind| !object.is(kind)).count());
        for of_one_kind in objects.chunk_by(|a, b| a.key.kind == b.key.kind) {
            self.workload.ops.push(Task::put_all(of_one_kind.to_vec()));
        }
    }

    /// Creates a node, in a group of its own.
    fn create_node(&mut self, template: Arc<NodeTemplate>) {
        self.workload.sample_nodes.push(template.clone());
        let name = template.node.metadata.name.clone();
        let group = self.workload.add_node_group(name);
        let make: Maker<NewNode> =
            Arc::new(move |_| Ok(NodeInstance::verbatim(template.clone(), FIRST_ORDINAL).into()));
        let work = Work::Create(Source::Nodes(NodeSource { group, make }));
        self.workload.ops.push(Task::at_once(work, 1));
    }

    fn start_created_pods(&mut self) -> CreatedPods {
        let name = format!("created ({})", self.workload.pod_groups.len() + 1);
        let group = self.workload.add_pod_group(name);
        let mut schedulers = self.profiles.clone();
        schedulers.push(DEFAULT_SCHEDULER.to_owned());
        let listing = Listing {
            schedulers,
            knows_devices: true,
            kept_claims: KeptClaims::Persistent,
        };
        CreatedPods {
            group,
            owners: ListedOwners::new(group, listing),
            first_op: self.workload.ops.len(),
        }
    }

    fn create_pod(
        &mut self,
        template: Arc<PodTemplate>,
        pods: &mut CreatedPods,
        measure: Option<bool>,
    ) {
        self.workload.sample_pods.push(template.clone());
        self.workload.expected_pods += 1;
        let is_pending = template.pod.spec.node_name.is_empty();
        let window = if is_pending {
            self.window_for(Self::CREATE_WINDOW, measure)
        } else {
            None
        };
        let owner = pods.owners.owner_of(&template, self.workload);
        let make: Maker<NewPod> = Arc::new(move |_| {
            let instance = PodInstance::of(template.clone(), FIRST_ORDINAL);
            Ok(NewPod {
                owner,
                ..instance.into()
            })
        });
        let work = Work::Create(Source::Pods(PodSource {
            group: pods.group,
            window,
            make,
        }));
        self.workload.ops.push(Task::at_once(work, 1));
    }
}
