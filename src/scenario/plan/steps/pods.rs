//! Lowers (translates) a `pods` step into ops, the instructions that a run executes.

use std::rc::Rc;

use super::lowering::{GeneratedPods, GroupPods, Lowering};
use crate::base::limits::MAX_PODS;
use crate::base::{Result, WarningCode};
use crate::input::{Decoding, Place};
use crate::k8s::lints;
use crate::scenario::plan::amounts::warn_of_distributions;
use crate::scenario::plan::op::{ControllerSpec, Fill, Op, Pace, Task, Work};
use crate::scenario::plan::pod_base::PodBase;
use crate::scenario::plan::pod_rules::GROUP_LABEL;
use crate::scenario::plan::pods::Revision;
use crate::scenario::plan::source::{PodSource, Source};
use crate::scenario::spec::{PodsSpec, Wait};

/// How many pods `untilFull` creates at most, if the step has no `count`.
const DEFAULT_FILL_LIMIT: u64 = 1_000_000;

impl Lowering<'_> {
    pub(super) fn pods(&mut self, spec: &PodsSpec, place: &Place) -> Option<()> {
        let group = self.add_pod_group(&spec.name, GroupPods::Unknown, place)?;
        let base = self.read_pod_base(spec, place);
        let base = self.faults.ok_or_record(base)?;
        self.check_pods_reach_scheduler(spec, &base, place);
        self.warn_of_replaced_group_label(spec, place);

        // An invalid count, arrival or wait causes a return only after the pods have been checked
        // too, so that all errors are reported together.
        let count = self.pod_count(spec, &base, place);
        let pace = self.arrival_pace(spec.arrival.as_ref(), place);
        let wait = self.wait_for(vec![group], spec.wait, spec.timeout.as_ref(), place);
        let revision = Revision {
            spec: spec.clone(),
            base,
            count: count.unwrap_or(0),
            number: 1,
            place: place.clone(),
        };
        let source = self.start_revision(revision, spec.measure)?;
        let wait = wait?;
        let pace = pace?;

        let op = if spec.until_full {
            self.check_fill_settings(spec, place);
            Op::Start(ControllerSpec::Fill(Fill {
                source,
                max_pods: count?,
                wait: wait.clone(),
            }))
        } else {
            self.workload.expected_pods += count?;
            let in_background = wait.until == Wait::None && !matches!(pace, Pace::AtOnce);
            let work = Work::Create(Source::Pods(source));
            Op::Run {
                task: Task { work, pace, count },
                in_background,
            }
        };
        self.workload.ops.push(op);
        self.add_wait(wait);
        Some(())
    }

    /// Makes `revision` its group's current one, and adds the op that creates its owners. Returns
    /// the source of its pods.
    pub(super) fn start_revision(
        &mut self,
        revision: Revision,
        measure: Option<bool>,
    ) -> Option<PodSource> {
        let pods = revision.plan(&self.pod_group_names, self.faults)?;
        self.workload.sample_pods.extend(pods.samples);
        warn_of_distributions(&revision.spec, &revision.place, &mut self.workload.warnings);
        if !pods.owners.is_empty() {
            self.workload.ops.push(Task::put_all(pods.owners));
        }
        let window = self.window_for(&revision.spec.name, measure);
        let group = self.pod_groups.get_mut(&revision.spec.name)?;
        group.pods = GroupPods::Generated(Rc::new(GeneratedPods {
            revision,
            make: pods.make.clone(),
        }));
        Some(PodSource {
            group: group.id,
            window,
            make: pods.make,
        })
    }

    fn read_pod_base(&mut self, spec: &PodsSpec, step: &Place) -> Result<PodBase> {
        let Some(value) = &spec.template else {
            return Ok(PodBase::plain());
        };
        let document = self.workload.inline_or_file(
            self.folder,
            value,
            step.key("template"),
            "a Pod or a workload",
        )?;
        lints::warn_of_object(&document, &mut self.workload.warnings);
        PodBase::of(&document, self.workload.pod_decoding(Decoding::Strict))
    }

    fn pod_count(&mut self, spec: &PodsSpec, base: &PodBase, step: &Place) -> Option<u64> {
        let count = match (spec.count, &base.replicas) {
            (Some(count), _) => Some(count),
            (None, _) if spec.until_full => Some(DEFAULT_FILL_LIMIT),
            (None, Some(replicas)) => Some(self.faults.ok_or_record(replicas.clone())?),
            (None, None) => None,
        };
        self.count(count, MAX_PODS, step)
    }

    /// Looks for fields that keep a new pod from being scheduled, as a manifest taken from a
    /// cluster often has.
    fn check_pods_reach_scheduler(&mut self, spec: &PodsSpec, base: &PodBase, step: &Place) {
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
