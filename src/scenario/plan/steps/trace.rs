//! Lowers (translates) a `trace` step into ops, the instructions that a run executes. The tables
//! themselves are read in `scenario::trace`.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::listed::replay_task;
use super::lowering::{GroupPods, Lowering};
use crate::base::{GroupId, Span};
use crate::input::{self, Place, ShortOrLong};
use crate::k8s::{Quantity, TemplateId};
use crate::scenario::plan::op::{Op, Pace, Task, Work};
use crate::scenario::plan::source::{JobSource, NewJob, Timetable};
use crate::scenario::snapshot::NamedNode;
use crate::scenario::spec::{PodsSpec, Share, TableSpec, TraceSpec, Wait};
use crate::scenario::trace::{
    Mapping, Table, TracedPods, inflated, jobs_of_rows, read_nodes, read_pods, replayed,
};

/// Each group has its own histograms, and its own row in the reports.
const MAX_GROUPS: usize = 200;
const MIN_SPEED: f64 = 0.1;
const MAX_SPEED: f64 = 1e9;

impl Lowering<'_> {
    pub(super) fn trace(&mut self, spec: &TraceSpec, place: &Place) -> Option<()> {
        self.faults.require(
            spec.nodes.is_some() || spec.pods.is_some(),
            place,
            "give a table of `pods`, of `nodes`, or both",
        );
        if let Some(table) = &spec.nodes {
            self.declare_node_group(&spec.name, place)?;
            // The pods are checked even if the table of nodes has a fault.
            self.trace_nodes(table, spec, place);
        }
        if let Some(table) = &spec.pods {
            self.trace_pods(table, spec, place)?;
        }
        Some(())
    }

    fn trace_nodes(&mut self, table: &TableSpec, spec: &TraceSpec, step: &Place) -> Option<()> {
        let table = self.read_table(table, &Mapping::of_nodes(spec), spec, &step.key("nodes"))?;
        let templates = read_nodes(&table, spec, step, &mut self.workload.warnings);
        let mut nodes = Vec::new();
        for template in self.faults.ok_or_record(templates)? {
            let name = template.node.metadata.name.clone();
            nodes.push(NamedNode { template, name });
        }
        self.create_listed_nodes(&spec.name, nodes);
        Some(())
    }

    fn trace_pods(&mut self, table: &TableSpec, spec: &TraceSpec, step: &Place) -> Option<()> {
        let group = self.add_pod_group(&spec.name, GroupPods::Listed, step)?;
        let of_template = PodsSpec {
            template: spec.template.clone(),
            ..PodsSpec::default()
        };
        let base = self.read_pod_base(&of_template, step)?;
        let table = self.read_table(table, &Mapping::of_pods(spec), spec, &step.key("pods"))?;
        let traced = read_pods(&table, &base, spec, step, &mut self.workload.warnings);
        let traced = self.faults.ok_or_record(traced)?;
        let templates = traced
            .templates
            .iter()
            .map(|(template, _)| template.clone());
        self.workload.sample_pods.extend(templates);
        self.workload.expected_pods += traced.pods.len() as u64;
        self.workload.shares_gpus |= spec.share_gpus == Some(true);

        let parts = self.split_group(&traced, spec, step)?;
        let groups = self.pod_group(&spec.name, step)?.id_and_parts();
        if spec.speed.is_some_and(|speed| speed != 1.0) && !spec.scale_waits {
            let sped_up = groups.iter().map(|group| (*group, step.key("speed")));
            self.workload.sped_up_groups.extend(sped_up);
        }
        let wait = self.wait_for(groups, spec.wait, spec.timeout.as_ref(), step)?;
        let task = if spec.columns.workers.is_some() {
            self.job_task(&traced, group, parts, spec, step)?
        } else {
            self.faults.require(
                spec.gang.is_none(),
                &step.key("gang"),
                "only the workers of a job form a gang; map the column `workers`, or remove this",
            );
            let timetable = self.timetable(traced, spec, step)?;
            replay_task(
                timetable,
                group,
                parts,
                self.window_for(&spec.name, spec.measure),
            )
        };
        self.workload.ops.push(Op::Run {
            task,
            in_background: wait.until == Wait::None && spec.inflate.is_none(),
        });
        self.add_wait(wait);
        Some(())
    }

    /// Returns the task that creates a job for each row.
    fn job_task(
        &mut self,
        traced: &TracedPods,
        group: GroupId,
        parts: FxHashMap<TemplateId, GroupId>,
        spec: &TraceSpec,
        step: &Place,
    ) -> Option<Task> {
        self.faults.require(
            spec.inflate.is_none(),
            &step.key("inflate"),
            "this would break up the jobs; remove it, or map `count` in place of `workers`",
        );
        let is_gang = spec.gang.unwrap_or(true);
        let jobs = jobs_of_rows(&traced.pods, self.speed(spec, step)?, is_gang);
        let has_gangs = is_gang && jobs.iter().any(|(_, job)| job.pods.len() > 1);
        let groups = self.pod_group(&spec.name, step)?.id_and_parts();
        self.workload.add_jobs(&groups, has_gangs, step);
        let (arrivals, jobs): (Vec<Span>, Vec<NewJob>) = jobs.into_iter().unzip();
        let source = JobSource {
            group,
            parts,
            window: self.window_for(&spec.name, spec.measure),
            make: Arc::new(move |draw| Ok(jobs[draw.index as usize].clone())),
            arrivals: Some(arrivals.into()),
        };
        Some(Task {
            work: Work::CreateJobs(source),
            pace: Pace::AtOnce,
            count: None,
        })
    }

    fn speed(&mut self, spec: &TraceSpec, step: &Place) -> Option<f64> {
        let speed = Some(spec.speed.unwrap_or(1.0));
        let speed = speed.filter(|speed| (MIN_SPEED..=MAX_SPEED).contains(speed));
        self.faults.at(
            &step.key("speed"),
            speed.ok_or("use a factor from 0.1 to 1e9".into()),
        )
    }

    /// Adds a group for each value in the column `group`, and returns the group of each template.
    fn split_group(
        &mut self,
        traced: &TracedPods,
        spec: &TraceSpec,
        step: &Place,
    ) -> Option<FxHashMap<TemplateId, GroupId>> {
        let mut by_value = IndexMap::new();
        let mut by_template = FxHashMap::default();
        for (template, value) in &traced.templates {
            let Some(value) = value else {
                continue;
            };
            let add = || {
                self.workload
                    .add_pod_group(format!("{}/{value}", spec.name))
            };
            by_template.insert(template.id, *by_value.entry(value).or_insert_with(add));
            if by_value.len() > MAX_GROUPS {
                let problem =
                    format!("this has over {MAX_GROUPS} values; choose a column with fewer");
                self.faults.add(&step.key("columns").key("group"), problem);
                return None;
            }
        }
        self.pod_groups.get_mut(&spec.name)?.parts = by_value.into_values().collect();
        Some(by_template)
    }

    fn read_table(
        &mut self,
        table: &TableSpec,
        mapping: &Mapping,
        spec: &TraceSpec,
        place: &Place,
    ) -> Option<Table> {
        let source = match table {
            ShortOrLong::Short(path) => {
                self.faults
                    .ok_or_record(self.workload.include(self.folder, path, place))?
            }
            ShortOrLong::Long(inline) => {
                input::Source::new(format!("{place}.text"), inline.text.as_str())
            }
        };
        let table = Table::parse(&source, mapping, spec, &mut self.workload.warnings);
        self.faults.ok_or_record(table)
    }

    /// Returns the pods either at their recorded times or inflated: dropped or copied until they
    /// request a given share of the cluster's capacity.
    fn timetable(
        &mut self,
        traced: TracedPods,
        spec: &TraceSpec,
        step: &Place,
    ) -> Option<Timetable> {
        let Some(inflate) = &spec.inflate else {
            return Some(replayed(traced.pods, self.speed(spec, step)?));
        };
        self.faults.require(
            spec.speed.is_none(),
            &step.key("speed"),
            "inflated pods arrive at once; remove `speed` or `inflate`",
        );
        let place = step.key("inflate");
        let resource = &inflate.resource;
        let is_requested = traced
            .pods
            .iter()
            .any(|pod| pod.demand(resource) > Quantity::ZERO);
        if !is_requested {
            let problem = format!(
                "no pod of the trace requests `{resource}`; name a resource such as cpu or \
                 nvidia.com/gpu"
            );
            self.faults.add(&place.key("resource"), problem);
        }
        let share = match &inflate.to {
            Some(share) => share.value(),
            None => Err(Share::FIX.to_owned()),
        };
        let share = self.faults.at(&place.key("to"), share)?;
        Some(inflated(
            traced.pods,
            resource.clone(),
            share.factor(),
            place,
        ))
    }
}
