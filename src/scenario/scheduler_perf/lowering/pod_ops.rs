//! Lowers (translates) into schedbench's ops the scheduler_perf ops that create, delete and wait
//! for pods.
//!
//! A blueprint is an op's manifest, either fixed or a Go template.

use serde_json::Value;

use super::params::pace;
use super::state::Lowering;
use crate::base::limits::{MAX_NAMESPACES, MAX_PODS};
use crate::base::{Result, Span};
use crate::input::{Place, choices};
use crate::k8s::Labels;
use crate::scenario::plan::{Members, Op, PodScope, Source, Task, WaitFor, Work};
use crate::scenario::scheduler_perf::blueprint::Blueprint;
use crate::scenario::scheduler_perf::file::{self, StageRequirement};
use crate::scenario::scheduler_perf::pods::{PodExtras, VolumeTemplates};
use crate::scenario::spec::Wait;

/// A `steadyState` repeats three ops: it creates the pods, waits for them, and deletes them.
const STEADY_STATE_OPS: usize = 3;

impl Lowering<'_> {
    /// Lowers one createPods for each set, each in a namespace of its own.
    pub(super) fn create_pod_sets(
        &mut self,
        op: &file::CreatePodSets,
        place: &Place,
    ) -> Result<()> {
        // The inner op's param counts as used even if there are no sets.
        if let Some(reference) = &op.create_pods_op.count_param {
            self.used_params
                .insert(reference.trim_start_matches('$').to_owned());
        }
        let count = self.count(op.count, &op.count_param, MAX_NAMESPACES, place)?;
        for nth in 0..count {
            let set = file::CreatePods {
                namespace: Some(format!("{}-{nth}", op.namespace_prefix)),
                ..op.create_pods_op.clone()
            };
            let bytes_before = self.workload.included_bytes;
            self.create_pods(&set, &place.key("createPodsOp"))?;
            // Every set reads the same files, so the first one shows whether all will fit.
            let bytes_per_set = self.workload.included_bytes - bytes_before;
            let sets_left = count - nth - 1;
            self.workload
                .check_room_to_include(bytes_per_set * sets_left, place)?;
            self.op_index += 1;
        }
        Ok(())
    }

    pub(super) fn create_pods(&mut self, op: &file::CreatePods, place: &Place) -> Result<()> {
        let count = self.pod_count(op, place)?;
        let steady_duration = self.steady_duration(op, place)?;
        if op.skip_wait_to_completion && (op.collect_metrics || steady_duration.is_some()) {
            return Err(place.error(
                "skipWaitToCompletion excludes collectMetrics and steadyState; remove one",
            ));
        }
        if steady_duration.is_some_and(|duration| duration == Span::ZERO || count == 0) {
            return Err(place.error("steadyState needs a duration and a count above zero"));
        }
        if op.collect_metrics && self.collecting.is_some() {
            return Err(place.error("metrics are already being collected; remove `collectMetrics`"));
        }

        let blueprint = self.pod_blueprint(op, count, place)?;
        let namespace = self.namespace_or_default(op.namespace.as_deref());
        self.register_namespace(&namespace, place)?;
        let extras = self.pod_extras(op, place)?;
        let mut source = self.pod_source(blueprint, &namespace, extras)?;
        let own_window = op
            .collect_metrics
            .then(|| self.workload.open_window(&namespace));
        source.window = own_window.or(source.window);
        self.workload.expected_pods += count;

        if let Some(duration) = steady_duration {
            self.workload.ops.push(Op::Repeat {
                ops: STEADY_STATE_OPS,
                duration,
                place: place.clone(),
            });
        }
        let create = Work::Create(Source::Pods(source));
        self.workload.ops.push(Task::at_once(create, count));
        if op.skip_wait_to_completion {
            self.unawaited_pods[&namespace] += count;
        } else {
            self.wait(
                self.scope(&namespace, Labels::new()),
                Wait::Bound,
                count,
                place,
            );
        }
        if steady_duration.is_some() {
            let delete_all = Work::Delete {
                members: Members::Pods(self.scope(&namespace, Labels::new())),
                at_once: true,
            };
            self.workload.ops.push(Task::at_once(delete_all, u64::MAX));
        }
        if let Some(window) = own_window {
            self.workload.ops.push(Op::CloseWindow(window));
        }
        Ok(())
    }

    fn pod_count(&mut self, op: &file::CreatePods, place: &Place) -> Result<u64> {
        let count = self.count(op.count, &op.count_param, MAX_PODS, place)?;
        let max_multiplier = MAX_PODS / count.max(1);
        let multiplier = self.count(1, &op.count_multiplier_param, max_multiplier, place)?;
        Ok(count * multiplier)
    }

    /// Returns how long the op repeats itself, if it is a `steadyState`.
    fn steady_duration(&mut self, op: &file::CreatePods, place: &Place) -> Result<Option<Span>> {
        let from_param = self.typed_param(
            &op.steady_state_param,
            place,
            "true or false",
            Value::as_bool,
        )?;
        let is_steady = from_param.unwrap_or(op.steady_state);
        // A `durationParam` is checked, and counts as used, even where it has no effect.
        if !is_steady && op.duration_param.is_none() {
            return Ok(None);
        }
        let duration = self.duration(&op.duration, &op.duration_param, place)?;
        Ok(is_steady.then_some(duration))
    }

    /// Reads the op's own pod template, or else its case's default one.
    fn pod_blueprint(
        &mut self,
        op: &file::CreatePods,
        count: u64,
        place: &Place,
    ) -> Result<Blueprint> {
        let (path, path_place) = match (&op.pod_template_path, &self.perf.default_pod_template) {
            (Some(path), _) => (path, place.key("podTemplatePath")),
            (None, Some(path)) => (path, self.perf.case_place.key("defaultPodTemplatePath")),
            (None, None) => return Ok(Blueprint::built_in_pod(place.generated())),
        };
        self.read_blueprint(path, &path_place, count, &op.template_params)
    }

    fn pod_extras(&mut self, op: &file::CreatePods, place: &Place) -> Result<PodExtras> {
        let volume_path = &op.persistent_volume_template_path;
        let claim_path = &op.persistent_volume_claim_template_path;
        let volumes = match (volume_path, claim_path) {
            (Some(volume), Some(claim)) => Some(VolumeTemplates {
                volume: self.read_manifest(volume, &place.key("persistentVolumeTemplatePath"))?,
                claim: self
                    .read_manifest(claim, &place.key("persistentVolumeClaimTemplatePath"))?,
            }),
            (None, None) => None,
            _ => {
                return Err(place.error(
                    "give both persistentVolumeTemplatePath and \
                     persistentVolumeClaimTemplatePath, or neither",
                ));
            }
        };
        let size_param = &op.signature_batch_size_param;
        let is_batched = op.signature_batch_size.is_some() || size_param.is_some();
        let size = self.count(
            op.signature_batch_size.unwrap_or(1),
            size_param,
            MAX_PODS,
            place,
        )?;
        Ok(PodExtras {
            volumes,
            signature_batch: is_batched.then_some(size),
        })
    }

    pub(super) fn delete_pods(&mut self, op: file::DeletePods, place: &Place) -> Result<()> {
        let namespace = &op.namespace;
        if !self.groups_by_namespace.contains_key(namespace) {
            let fix = choices(
                namespace,
                self.groups_by_namespace.keys().map(String::as_str),
            );
            let message = format!("no earlier op creates pods in `{namespace}`; {fix}");
            return Err(place.key("namespace").error(message));
        }
        let work = Work::Delete {
            members: Members::Pods(self.scope(namespace, op.label_selector)),
            at_once: false,
        };
        let task = Task {
            work,
            pace: pace(op.delete_pods_per_second),
            count: None,
        };
        self.workload.ops.push(Op::Run {
            task,
            in_background: op.skip_wait_to_completion,
        });
        Ok(())
    }

    /// Waits for the pods that were created without waiting, in the op's namespaces or else in all.
    /// As upstream does, it forgets a namespace once its pods are scheduled.
    pub(super) fn barrier(&mut self, op: file::Barrier, place: &Place) -> Result<()> {
        let namespaces = if op.namespaces.is_empty() {
            self.unawaited_pods.keys().cloned().collect()
        } else {
            op.namespaces
        };
        let until = match op.stage_requirement {
            Some(StageRequirement::Attempted) => Wait::Attempted,
            Some(StageRequirement::Scheduled) | None => Wait::Bound,
        };
        for namespace in namespaces {
            let Some(&count) = self.unawaited_pods.get(&namespace) else {
                let fix = choices(&namespace, self.unawaited_pods.keys().map(String::as_str));
                let message = format!("the run does not know the namespace `{namespace}`; {fix}");
                return Err(place.key("namespaces").error(message));
            };
            let scope = self.scope(&namespace, op.label_selector.clone());
            self.wait(scope, until, count, place);
            if until == Wait::Bound {
                self.unawaited_pods.shift_remove(&namespace);
            }
        }
        Ok(())
    }

    /// Selects the pods of a namespace that have `labels`.
    fn scope(&self, namespace: &str, labels: Labels) -> PodScope {
        PodScope {
            groups: self.groups_in(namespace),
            labels,
        }
    }

    /// Adds a wait that ends once `enough` of the pods in `scope` have reached the state `until`.
    fn wait(&mut self, scope: PodScope, until: Wait, enough: u64, place: &Place) {
        self.workload.ops.push(Op::Wait(WaitFor {
            scope,
            until,
            enough: Some(enough),
            awaits_ends_of_jobs: false,
            timeout: WaitFor::DEFAULT_TIMEOUT,
            place: place.clone(),
        }));
    }
}
