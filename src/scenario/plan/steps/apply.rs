//! Lowers (translates) the workloads of a `create` step into ops, the instructions that a run
//! executes. Each workload is a pod group of its own. Applying it again scales it, or rolls out its
//! new template.

use std::rc::Rc;
use std::sync::Arc;

use super::lowering::{GeneratedPods, GroupPods, Lowering, PodGroup};
use crate::base::{GroupId, OwnerId, Span, WarningCode};
use crate::input::{Decoding, Document, Place};
use crate::k8s::{ObjectKey, Quantity, names};
use crate::scenario::plan::bundle::key_of;
use crate::scenario::plan::not_modelled::not_modelled;
use crate::scenario::plan::op::Op;
use crate::scenario::plan::owner::{Apply, ControllerKind, Desired, Owner, OwnerOrigin};
use crate::scenario::plan::pod_base::PodBase;
use crate::scenario::plan::pods::{Authorship, Revision};
use crate::scenario::plan::workload_manifest::WorkloadManifest;
use crate::scenario::spec::{CreateSpec, PodsSpec};

impl Lowering<'_> {
    /// The name of the window that a `create` step opens.
    pub(super) const CREATE_WINDOW: &'static str = "create";

    /// Adds the ops that run these workloads, all from the same moment. Returns their groups.
    pub(super) fn apply_workloads(
        &mut self,
        mut documents: Vec<Document>,
        spec: &CreateSpec,
        startup: Span,
        step: &Place,
    ) -> Vec<GroupId> {
        // A StatefulSet's pods must have its name, so it has the first claim to that name.
        documents.sort_by_key(|document| document.value["kind"] != "StatefulSet");
        let mut applied: Vec<Apply> = Vec::new();
        for document in &documents {
            if self.faults.is_full() {
                break;
            }
            let Some(apply) = self.apply_workload(document, spec, startup, step) else {
                continue;
            };
            if applied.iter().any(|earlier| earlier.group == apply.group) {
                let problem = format!("the {} is listed twice; keep one", key_of(&document.value));
                self.faults.add(&document.place, problem);
            }
            applied.push(apply);
        }
        if applied.iter().any(|apply| apply.creates_measured_pods) {
            self.window_for(Self::CREATE_WINDOW, Some(true));
        }
        let groups = applied.iter().map(|apply| apply.group).collect();
        self.workload.ops.extend(applied.into_iter().map(Op::Apply));
        groups
    }

    fn apply_workload(
        &mut self,
        document: &Document,
        spec: &CreateSpec,
        startup: Span,
        step: &Place,
    ) -> Option<Apply> {
        let key = key_of(&document.value);
        if key.kind == "CronJob" {
            if document.value["spec"]["suspend"] != true {
                let effect = "makes Jobs on a schedule";
                self.faults
                    .push(not_modelled(&key, &document.place, effect));
            }
            return None;
        }
        let name_place = document.place.key("metadata").key("name");
        self.faults.at(&name_place, check_name(&key.name))?;
        let base = PodBase::of(document, self.workload.pod_decoding(Decoding::Strict));
        let base = self.faults.ok_or_record(base)?;
        let manifest = base.workload.clone()?;
        let earlier = self.current_revision_of(&key);
        let taken_over = self.workload.find_owner(&key).filter(|_| earlier.is_none());
        let is_job = manifest.controller() == ControllerKind::Job;
        if taken_over.is_some() && is_job {
            let problem = format!("the {key} exists already; give this one another name");
            self.faults.add(&name_place, problem);
        }
        let replicas = match taken_over {
            // Without `replicas`, the workload keeps the number that its autoscaler has given it.
            Some(_) => manifest.spec.replicas,
            None => self.applied_replicas(&key, &manifest, earlier.as_deref(), &document.place),
        };

        let mut revision = match &earlier {
            Some(earlier) => self.revised(&earlier.revision, base, &document.place)?,
            None => self.first_revision(&key, base, taken_over, &document.place),
        };
        if is_job {
            revision.spec.lifetime = spec.lifetime.clone().or(revision.spec.lifetime);
            // A fault in the lifetime is the step's, and not the manifest's.
            revision.place = step.clone();
        }
        revision.count = replicas.map_or(revision.count, u64::from);
        if spec.startup.is_some() {
            revision.startup = startup;
        }
        // The template of a workload that is taken over is not known, so it counts as changed.
        let outdates_pods = match earlier {
            Some(earlier) => earlier.revision.number != revision.number,
            None => taken_over.is_some() && !manifest.spec.paused,
        };
        self.workload.expected_pods += revision.count;

        let desired = Desired {
            strategy: manifest.strategy(),
            spec: manifest.spec,
            replicas,
            outdates_pods,
            ..Desired::default()
        };
        let is_measured = spec.measure.unwrap_or(true);
        let (mut apply, _) = self.start_revision(revision, &desired, Some(is_measured))?;
        apply.creates_measured_pods = is_measured;
        Some(apply)
    }

    fn current_revision_of(&self, key: &ObjectKey) -> Option<Rc<GeneratedPods>> {
        match &self.pod_groups.get(self.applied_workloads.get(key)?)?.pods {
            GroupPods::Generated(pods) => Some(pods.clone()),
            GroupPods::Listed | GroupPods::Unknown => None,
        }
    }

    /// Returns the number of pods that applying the manifest sets, or `None` if it sets none.
    fn applied_replicas(
        &mut self,
        key: &ObjectKey,
        manifest: &WorkloadManifest,
        earlier: Option<&GeneratedPods>,
        place: &Place,
    ) -> Option<u32> {
        let is_new = self.unstarted_workloads.remove(key) || earlier.is_none();
        if is_new && manifest.spec.paused {
            self.unstarted_workloads.insert(key.clone());
            let message = format!("{place}: the {key} is paused, so it makes no pods");
            self.workload.warnings.raise(WarningCode::NoEffect, message);
            return Some(0);
        }
        // `kubectl apply` gives a field its default again if only the earlier manifest stated it.
        let before = earlier.and_then(|earlier| earlier.revision.workload());
        let had_replicas = before.is_some_and(|before| before.spec.replicas.is_some());
        let scaled = self.scaled_replicas(key, manifest, place);
        scaled.or((is_new || had_replicas).then(|| manifest.initial_replicas()))
    }

    /// Returns a workload's own `replicas`, or else the minimum of its autoscaler.
    pub(super) fn scaled_replicas(
        &mut self,
        key: &ObjectKey,
        manifest: &WorkloadManifest,
        place: &Place,
    ) -> Option<u32> {
        let minimum = self.min_replicas.get(key).copied();
        if let (Some(stated), Some(minimum)) = (manifest.spec.replicas, minimum)
            && (1..minimum).contains(&stated)
        {
            let message = format!(
                "{place}: the {key} runs with its {stated} replicas, which its autoscaler would \
                 raise to {minimum}; remove `replicas` to run with that many"
            );
            self.workload
                .warnings
                .raise(WarningCode::AutoscalerNotModelled, message);
        }
        manifest.spec.replicas.or(minimum)
    }

    /// Adds the group of a workload that is applied for the first time. It adds an owner too,
    /// unless one is `taken_over` from a snapshot or a `pods` step.
    fn first_revision(
        &mut self,
        key: &ObjectKey,
        base: PodBase,
        taken_over: Option<OwnerId>,
        place: &Place,
    ) -> Revision {
        let ObjectKey {
            kind,
            namespace,
            name,
            ..
        } = key;
        let is_free = |name: &String| {
            !self.pod_groups.contains_key(name) && !self.pod_group_names.contains(name)
        };
        let long_name = format!("{}/{namespace}/{name}", kind.to_lowercase());
        let short_names = [name.clone(), format!("{namespace}/{name}")];
        let group_name = short_names.into_iter().find(is_free).unwrap_or(long_name);
        // Another group has the workload's name, and may be giving it to pods in this namespace.
        let pod_prefix = if group_name == *name || kind == "StatefulSet" {
            name.clone()
        } else {
            format!("{name}-{}", kind.to_lowercase())
        };

        let id = self.workload.add_pod_group(group_name.clone());
        let pods = GroupPods::Unknown;
        self.pod_groups.insert(
            group_name.clone(),
            PodGroup {
                id,
                parts: Vec::new(),
                pods,
            },
        );
        self.applied_workloads
            .insert(key.clone(), group_name.clone());
        self.check_object_quotas(key);
        let owner = taken_over.unwrap_or_else(|| {
            self.workload.add_owner(Owner {
                name: Owner::qualified_name(namespace, name),
                kind: kind.clone(),
                group: id,
                origin: OwnerOrigin::Template,
            })
        });
        Revision {
            spec: PodsSpec {
                name: group_name,
                ..PodsSpec::default()
            },
            history: vec![base.manifest.clone()],
            base,
            authorship: Authorship::Manifest { pod_prefix },
            owners: Arc::from([owner]),
            count: 0,
            startup: Span::ZERO,
            number: 1,
            place: place.clone(),
        }
    }

    /// Refuses a quota that limits the number of such workloads to fewer than have been applied.
    fn check_object_quotas(&mut self, key: &ObjectKey) {
        let item_prefix = format!("count/{}s", key.kind.to_lowercase());
        for quota in self
            .quotas
            .values()
            .filter(|quota| quota.key.namespace == key.namespace)
        {
            let alike = self
                .applied_workloads
                .keys()
                .filter(|other| other.kind == key.kind && other.namespace == key.namespace);
            let count = Quantity::from_units(alike.count() as u64);
            for (item, hard) in quota.spec.hard.iter() {
                if item.starts_with(&item_prefix) && count > *hard {
                    self.faults.push(
                        quota.refusal(&format!("the {key}, as it takes `{item}` above {hard}")),
                    );
                }
            }
        }
    }

    /// Returns the revision that a workload has once `base` is applied over `current`.
    fn revised(&mut self, current: &Revision, base: PodBase, place: &Place) -> Option<Revision> {
        let manifest = base.workload.as_ref()?;
        let mut next = current.clone();
        let is_changed =
            base.manifest != current.base.manifest || !current.spec.requests.is_empty();
        if !is_changed || manifest.spec.paused {
            next.base.workload = base.workload;
            return Some(next);
        }
        if manifest.controller() == ControllerKind::Job {
            let problem = "a Job's template cannot change; give the new Job another name";
            self.faults.add(&place.key("spec").key("template"), problem);
            return None;
        }
        let rolled_back_to = next
            .history
            .iter()
            .position(|earlier| *earlier == base.manifest);
        let index = rolled_back_to.unwrap_or_else(|| {
            next.history.push(base.manifest.clone());
            next.history.len() - 1
        });
        next.number = index as u32 + 1;
        next.base = base;
        next.spec.requests.clear();
        next.place = place.clone();
        Some(next)
    }
}

fn check_name(name: &str) -> Result<(), String> {
    if name.is_empty() {
        return Err("give it a `metadata.name`".to_owned());
    }
    names::check_object_name(name)
}
