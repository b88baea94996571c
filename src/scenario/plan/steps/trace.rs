//! Lowers (translates) a `trace` step into ops, the instructions that a run executes. The tables
//! themselves are read in `scenario::trace`.

use super::listed::replay_task;
use super::lowering::{GroupPods, Lowering};
use crate::input::{self, Place, ShortOrLong};
use crate::k8s::Quantity;
use crate::scenario::plan::op::Op;
use crate::scenario::plan::source::Timetable;
use crate::scenario::snapshot::NamedNode;
use crate::scenario::spec::{Share, TableSpec, TraceSpec, Wait};
use crate::scenario::trace::{Table, inflated, name_and_unit, read_nodes, read_pods, replayed};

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
        let table = self.read_table(table, &[], &step.key("nodes"))?;
        let templates = read_nodes(&table, spec, &mut self.workload.warnings);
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
        let timetable = self.timetable(table, spec, step)?;
        let wait = self.wait_for(vec![group], spec.wait, spec.timeout.as_ref(), step)?;
        let window = self.window_for(&spec.name, spec.measure);
        self.workload.ops.push(Op::Run {
            task: replay_task(timetable, group, window),
            in_background: wait.until == Wait::None && spec.inflate.is_none(),
        });
        self.add_wait(wait);
        Some(())
    }

    /// Reads a table. `request_columns` names the columns that the step maps to requests.
    fn read_table(
        &mut self,
        spec: &TableSpec,
        request_columns: &[&str],
        place: &Place,
    ) -> Option<Table> {
        let source = match spec {
            ShortOrLong::Short(path) => {
                self.faults
                    .ok_or_record(self.workload.include(self.folder, path, place))?
            }
            ShortOrLong::Long(inline) => {
                input::Source::new(format!("{place}.text"), inline.text.as_str())
            }
        };
        let table = Table::parse(&source, request_columns, &mut self.workload.warnings);
        self.faults.ok_or_record(table)
    }

    /// Reads the table of pods, and returns them either at their recorded times or inflated:
    /// dropped or copied until they request a given share of the cluster's capacity.
    fn timetable(
        &mut self,
        table: &TableSpec,
        spec: &TraceSpec,
        step: &Place,
    ) -> Option<Timetable> {
        let requests = spec.columns.requests.values();
        let request_columns: Vec<&str> = requests.map(|column| name_and_unit(column).0).collect();
        let table = self.read_table(table, &request_columns, &step.key("pods"))?;
        let traced = read_pods(&table, spec, step, &mut self.workload.warnings);
        let traced = self.faults.ok_or_record(traced)?;
        self.workload.sample_pods.extend(traced.templates);
        self.workload.expected_pods += traced.pods.len() as u64;

        let Some(inflate) = &spec.inflate else {
            let speed = spec.speed.unwrap_or(1.0);
            self.faults.require(
                (MIN_SPEED..=MAX_SPEED).contains(&speed),
                &step.key("speed"),
                "use a factor from 0.1 to 1e9",
            );
            return Some(replayed(traced.pods, speed));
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
