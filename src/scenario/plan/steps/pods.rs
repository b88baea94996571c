//! Lowers (translates) a `pods` step into ops, the instructions that a run executes.

use std::sync::Arc;

use serde_json::Value;

use super::lowering::{GroupPods, Lowering};
use crate::base::limits::MAX_PODS;
use crate::base::{GroupId, OwnerId, WarningCode};
use crate::input::{Decoding, Place};
use crate::k8s::Manifest;
use crate::scenario::plan::bundle::{Bundle, key_of, move_to_namespace};
use crate::scenario::plan::op::{ControllerSpec, Fill, Op, Pace, Task, Work};
use crate::scenario::plan::owner::{ControllerKind, Desired, Owner, OwnerOrigin};
use crate::scenario::plan::pod_base::PodBase;
use crate::scenario::plan::pod_rules::GROUP_LABEL;
use crate::scenario::plan::pods::{Authorship, Revision};
use crate::scenario::plan::source::{PodSource, Source};
use crate::scenario::spec::{PodsSpec, Wait};

/// How many pods `untilFull` creates at most, if the step has no `count`.
const DEFAULT_FILL_LIMIT: u64 = 1_000_000;

impl Lowering<'_> {
    pub(super) fn pods(&mut self, spec: &PodsSpec, place: &Place) -> Option<()> {
        let group = self.add_pod_group(&spec.name, GroupPods::Unknown, place)?;
        let base = self.read_pod_base(spec, place)?;
        self.check_pods_reach_scheduler(spec, &base, place);
        self.warn_of_replaced_group_label(spec, place);
        let mut revision = Revision {
            spec: spec.clone(),
            base,
            authorship: Authorship::Step,
            owners: Arc::default(),
            count: 0,
            startup: self
                .startup(spec.startup.as_ref(), place)
                .unwrap_or_default(),
            number: 1,
            history: vec![Value::Null],
            place: place.clone(),
        };
        revision.owners = self.add_owners(&revision, group)?.into();
        self.check_workload_settings(&revision);

        // An invalid count, arrival or wait causes a return only after the pods have been checked
        // too, so that all errors are reported together.
        let count = self.pod_count(&revision);
        let pace = self.arrival_pace(spec.arrival.as_ref(), place);
        let wait = self.wait_for(vec![group], spec.wait, spec.timeout.as_ref(), place);
        revision.count = count.unwrap_or(0);
        let is_left_to_owner = is_left_to_owner(&revision);
        let mut desired = Desired {
            spec: revision.workload_spec(),
            replicas: is_left_to_owner.then_some(revision.count as u32),
            ..Desired::default()
        };
        // A Job with a count runs all of its pods at once. The count is its replicas, so its own
        // two numbers must not limit it.
        if spec.count.is_some() || spec.until_full {
            desired.spec.parallelism = Some(u32::MAX);
            desired.spec.completions = Some(u32::MAX);
        }
        let (mut apply, make) = self.start_revision(revision, &desired, spec.measure)?;
        let window = self.window_for(&spec.name, spec.measure);
        apply.creates_measured_pods = is_left_to_owner && window.is_some();
        self.workload.ops.push(Op::Apply(apply));
        let wait = wait?;
        let pace = pace?;

        let source = PodSource {
            group,
            window,
            make,
        };
        if spec.until_full {
            self.check_fill_settings(spec, place);
            self.workload.ops.push(Op::Start(ControllerSpec::Fill(Fill {
                source,
                max_pods: count?,
                wait: wait.clone(),
            })));
        } else {
            self.workload.expected_pods += count?;
            if !is_left_to_owner {
                let in_background = wait.until == Wait::None && !matches!(pace, Pace::AtOnce);
                let work = Work::Create(Source::Pods(source));
                let task = Task { work, pace, count };
                self.workload.ops.push(Op::Run {
                    task,
                    in_background,
                });
            }
        }
        self.add_wait(wait);
        Some(())
    }

    /// Reads the step's template. The other objects in its file are applied, since a Service, a
    /// class or a budget bears on the pods too.
    pub(super) fn read_pod_base(&mut self, spec: &PodsSpec, step: &Place) -> Option<PodBase> {
        let Some(template) = &spec.template else {
            return Some(PodBase::plain());
        };
        let place = step.key("template");
        let mut documents = Vec::new();
        let outcome = self
            .workload
            .read_manifests(self.folder, template, &place, |document| {
                documents.push(document);
                Ok(())
            });
        self.faults.ok_or_record(outcome)?;
        let mut bundle = Bundle::default();
        for mut document in documents {
            if let Some(namespace) = &spec.namespace {
                let stated = key_of(&document.value).namespace;
                move_to_namespace(&mut document.value, Some(&stated), namespace);
            }
            self.faults.ok_or_record(bundle.add(document))?;
        }
        let mut document = self
            .faults
            .ok_or_record(bundle.take_only_workload(&place))?;
        bundle.warn_of_idle_objects(
            &place,
            self.workload.is_for_real_scheduler,
            &mut self.workload.warnings,
        );
        let manifests = self.decode_bundle(bundle).into_iter();
        let objects = manifests.filter_map(|manifest| match manifest {
            Manifest::Other(object) => Some(object),
            Manifest::Pod(_) | Manifest::Node(_) => None,
        });
        self.put_objects(objects.collect());

        // The step's count stands for the template's, which may then be a mere placeholder.
        if spec.count.is_some()
            && let Some(fields) = document.value["spec"].as_object_mut()
        {
            fields.shift_remove("replicas");
        }
        let decoding = self.workload.pod_decoding(Decoding::Strict);
        let mut base = self.faults.ok_or_record(PodBase::of(&document, decoding))?;
        if let Some(workload) = &mut base.workload {
            let key = key_of(&document.value);
            workload.spec.replicas = self.scaled_replicas(&key, workload, &document.place);
        }
        Some(base)
    }

    /// Adds the owners of a new group's pods: one for each Deployment, or that of the template.
    fn add_owners(&mut self, revision: &Revision, group: GroupId) -> Option<Vec<OwnerId>> {
        let name = &revision.spec.name;
        let origin = match revision.controller() {
            Some(_) => OwnerOrigin::Template,
            None if self.rolled_groups.contains(name) => OwnerOrigin::RollingUpdateOnly,
            None => return Some(Vec::new()),
        };
        let kind = revision
            .workload()
            .map_or("Deployment", |workload| workload.kind);
        let deployments = revision.deployment_count(self.faults)?;
        let mut owners = Vec::new();
        for deployment in 0..deployments {
            let name = match deployments {
                1 => name.clone(),
                _ => format!("{name}-{deployment}"),
            };
            owners.push(self.workload.add_owner(Owner {
                name: Owner::qualified_name(revision.namespace(), &name),
                kind: kind.to_owned(),
                group,
                origin: origin.clone(),
            }));
        }
        Some(owners)
    }

    /// Checks the step's settings against the kind of its template.
    fn check_workload_settings(&mut self, revision: &Revision) {
        let Revision { spec, place, .. } = revision;
        let Some(workload) = &revision.base.workload else {
            return;
        };
        self.faults.require(
            spec.deployments.is_none() || workload.claim_templates.is_empty(),
            &place.key("deployments"),
            "only a StatefulSet has `volumeClaimTemplates`; remove them, or remove `deployments`",
        );
        match revision.controller() {
            Some(ControllerKind::DaemonSet) => {
                self.faults.require(
                    !spec.until_full
                        && spec.arrival.is_none()
                        && spec.lifetime.is_none()
                        && spec.mix.is_empty(),
                    &place.key("template"),
                    "a DaemonSet keeps one pod on each eligible node; remove `untilFull`, \
                     `arrival`, `lifetime` and `mix`",
                );
                if spec.count.is_some() {
                    let message = format!(
                        "{}: a DaemonSet has one pod on each eligible node, whatever the count",
                        place.key("count")
                    );
                    self.workload.warnings.raise(WarningCode::NoEffect, message);
                }
            }
            Some(ControllerKind::Job) => self.faults.require(
                spec.arrival.is_none() || spec.count.is_some(),
                &place.key("arrival"),
                "a Job creates its pods as earlier ones finish; remove this, or add a `count`",
            ),
            _ => {}
        }
        if is_held(revision) {
            let message =
                format!("{place}: its template is suspended or paused, so it makes no pods");
            self.workload.warnings.raise(WarningCode::NoEffect, message);
        }
    }

    fn pod_count(&mut self, revision: &Revision) -> Option<u64> {
        let Revision {
            spec, base, place, ..
        } = revision;
        let count = match (spec.count, &base.workload) {
            _ if is_held(revision) => Some(0),
            _ if revision.controller() == Some(ControllerKind::DaemonSet) => Some(0),
            (Some(count), _) => Some(count),
            (None, _) if spec.until_full => Some(DEFAULT_FILL_LIMIT),
            (None, Some(workload)) if workload.controller() != ControllerKind::DaemonSet => {
                Some(workload.initial_replicas().into())
            }
            // With `deployments`, a DaemonSet is only the pods' template, and has no count to give.
            (None, _) => None,
        };
        self.count(count, MAX_PODS, place)
    }

    /// Looks for fields that keep a new pod from being scheduled, as a manifest taken from a
    /// cluster often has.
    pub(super) fn check_pods_reach_scheduler(
        &mut self,
        spec: &PodsSpec,
        base: &PodBase,
        step: &Place,
    ) {
        let pod_spec = &base.manifest["spec"];
        let place = step.key("template");
        let node = pod_spec["nodeName"]
            .as_str()
            .filter(|node| !node.is_empty());
        let is_gated = pod_spec["schedulingGates"].get(0).is_some();
        if spec.until_full && (node.is_some() || is_gated) {
            let fix = "with `untilFull`, remove its `nodeName` and `schedulingGates`";
            self.faults.add(&place, fix);
        }
        if let Some(node) = node {
            let message = format!(
                "{place}: its `nodeName` puts every pod on `{node}`, unscheduled; remove it to \
                 schedule them"
            );
            self.workload
                .warnings
                .raise(WarningCode::PodHasNode, message);
        }
    }

    fn warn_of_replaced_group_label(&mut self, spec: &PodsSpec, step: &Place) {
        let is_replaced = spec.labels.contains_key(GROUP_LABEL)
            || spec
                .mix
                .iter()
                .any(|kind| kind.labels.contains_key(GROUP_LABEL));
        if is_replaced {
            let message = format!(
                "{step}: with another `{GROUP_LABEL}`, rules about this group do not find its pods"
            );
            self.workload
                .warnings
                .raise(WarningCode::GroupLabelReplaced, message);
        }
    }

    fn check_fill_settings(&mut self, spec: &PodsSpec, step: &Place) {
        let has_other_timing = spec.arrival.is_some()
            || spec.lifetime.is_some()
            || spec.wait.is_some()
            || !spec.gates.is_empty();
        if has_other_timing {
            let fix = "remove `arrival`, `lifetime`, `wait` and `gates`";
            self.faults.add(&step.key("untilFull"), fix);
        }
    }
}

/// Returns whether the template is a suspended Job or a paused Deployment.
fn is_held(revision: &Revision) -> bool {
    let workload = revision.workload();
    workload.is_some_and(|workload| workload.spec.suspend || workload.spec.paused)
}

/// Returns whether the owner's controller decides when the first pods are created. Otherwise the
/// step creates them itself, at its own pace.
fn is_left_to_owner(revision: &Revision) -> bool {
    let spec = &revision.spec;
    let has_own_pace = spec.until_full || spec.arrival.is_some();
    match revision.controller() {
        Some(ControllerKind::DaemonSet) => true,
        Some(ControllerKind::StatefulSet | ControllerKind::Job) => !has_own_pace,
        Some(ControllerKind::ReplicaSet) | None => false,
    }
}
