//! Makes a pod of each row of a table. Rows that differ only in their amounts and times share one
//! template.

use std::fmt::Display;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;

use super::cells::Time;
use super::pod_columns::PodColumns;
use super::table::{Row, Table};
use super::{GPU, GPU_COUNT_LABEL, GPU_MILLI, GPU_MODEL_LABEL, THOUSANDTHS_PER_GPU};
use crate::base::{Result, Span, Warnings};
use crate::input::{Decoding, Document, Faults, Place};
use crate::k8s::names::DEFAULT_NAMESPACE;
use crate::k8s::{Labels, Naming, PodInstance, PodTemplate, Quantity, RequestOverrides};
use crate::scenario::footprint::MemoryWatch;
use crate::scenario::plan::{GROUP_LABEL, PodBase, amounts};
use crate::scenario::spec::TraceSpec;

pub(crate) struct TracedPods {
    /// The pods in the order of the table's rows, which their ordinals follow.
    pub pods: Vec<TracedPod>,
    pub templates: Vec<Arc<PodTemplate>>,
}

pub(crate) struct TracedPod {
    pub(super) instance: PodInstance,
    /// The time from the trace's first arrival to this pod's.
    pub(super) arrival: Span,
    pub(super) lifetime: Option<Span>,
    /// How much of its GPUs the pod uses, which may be less than it requests.
    gpus_used: Quantity,
}

impl TracedPod {
    /// Returns what the pod requests of a resource, or for GPUs what it really uses.
    pub fn demand(&self, resource: &str) -> Quantity {
        if resource == GPU {
            return self.gpus_used;
        }
        let requests = self.instance.overrides();
        let requested = requests.iter().find(|(name, _)| *name == resource);
        requested.map_or(Quantity::ZERO, |(_, amount)| *amount)
    }
}

/// Reads the pods of the trace step at `place`.
pub(crate) fn read_pods(
    table: &Table,
    spec: &TraceSpec,
    place: &Place,
    warnings: &mut Warnings,
) -> Result<TracedPods> {
    let columns = PodColumns::find(table, spec, &place.key("columns"), warnings)?;
    let first_arrival = columns.first_arrival(&table.rows);
    let mut reader = Reader {
        table,
        spec,
        columns: &columns,
        first_arrival,
        templates: IndexMap::new(),
    };
    let mut pods = Vec::new();
    let mut faults = Faults::default();
    let mut memory_watch = MemoryWatch::for_items(table.rows.len(), "pods");
    for (ordinal, row) in (0..).zip(&table.rows) {
        memory_watch
            .add_one()
            .map_err(|problem| place.error(problem))?;
        if let Err(fault) = table.check(row) {
            faults.push(fault);
        } else if let Some(pod) = faults.ok_or_record(reader.pod(row, ordinal)) {
            pods.push(pod);
        } else {
            for fault in columns.faults(row, first_arrival) {
                faults.push(fault);
            }
        }
        if faults.is_full() {
            break;
        }
    }
    faults.finish()?;
    warn_of_amounts(&pods, table, warnings);
    Ok(TracedPods {
        pods,
        templates: reader.templates.into_values().collect(),
    })
}

/// Warns of requests that are probably mistakes, such as `500m` of memory. `pods` has one pod for
/// each row.
fn warn_of_amounts(pods: &[TracedPod], table: &Table, warnings: &mut Warnings) {
    // Few requests get a warning, so a row's place is made only when it is printed.
    let lazy_place = |line| std::fmt::from_fn(move |f| table.place(line).fmt(f));
    let requests = pods.iter().zip(&table.rows).flat_map(|(pod, row)| {
        let requests = pod.instance.overrides().into_iter();
        requests.map(move |(resource, amount)| (lazy_place(row.line), resource, amount))
    });
    amounts::warn_of(requests, warnings);
}

/// What the pods of one template have in common.
#[derive(PartialEq, Eq, Hash)]
struct TemplateKey {
    namespace: Option<String>,
    priority: Option<i32>,
    labels: Labels,
    gpu_models: Vec<String>,
    /// The resources that the pods request. Each pod has its own amounts.
    resources: Vec<Arc<str>>,
}

struct Reader<'a> {
    table: &'a Table,
    spec: &'a TraceSpec,
    columns: &'a PodColumns<'a>,
    first_arrival: Option<Time>,
    /// One template for each key that has been met, made from the first row that had it.
    templates: IndexMap<TemplateKey, Arc<PodTemplate>>,
}

impl Reader<'_> {
    fn pod(&mut self, row: &Row, ordinal: u32) -> Result<TracedPod> {
        let columns = self.columns;
        let mut requests = columns.requests(row)?;
        let mut labels = columns.labels(row)?;
        let gpus = columns.gpus(row)?;
        if gpus.count > 0 && self.spec.share_gpus {
            let thousandths = Quantity::from_millis(gpus.used.millis() * THOUSANDTHS_PER_GPU);
            requests.push((GPU_MILLI.into(), thousandths));
            labels.insert(GPU_COUNT_LABEL.to_owned(), gpus.count.to_string());
        } else if gpus.count > 0 {
            requests.push((GPU.into(), Quantity::from_units(gpus.count)));
        }
        let key = TemplateKey {
            namespace: columns.namespace(row)?,
            priority: columns.priority(row)?,
            gpu_models: columns.gpu_models(row)?,
            resources: requests
                .iter()
                .map(|(resource, _)| resource.clone())
                .collect(),
            labels,
        };
        let times = columns.times(row, self.first_arrival)?;
        let template = match self.templates.get(&key) {
            Some(template) => template.clone(),
            None => {
                let template = self.new_template(&key, &requests, row)?;
                self.templates.insert(key, template.clone());
                template
            }
        };
        Ok(TracedPod {
            instance: PodInstance {
                template,
                ordinal,
                requests: Some(Arc::new(requests)),
            },
            arrival: times.arrival,
            lifetime: times.lifetime,
            gpus_used: gpus.used,
        })
    }

    fn new_template(
        &self,
        key: &TemplateKey,
        requests: &RequestOverrides,
        row: &Row,
    ) -> Result<Arc<PodTemplate>> {
        let mut value = PodBase::plain().manifest;
        let namespace = key.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
        value["metadata"] = json!({"namespace": namespace, "labels": key.labels});
        value["metadata"]["labels"][GROUP_LABEL] = self.spec.name.as_str().into();
        let spec = &mut value["spec"];
        json_patch::merge(spec, &json!({"priority": key.priority}));
        for (resource, amount) in requests {
            let patch = PodInstance::request_patch(resource, *amount);
            json_patch::merge(&mut spec["containers"][0], &patch);
        }
        if !key.gpu_models.is_empty() {
            let is_model =
                json!({"key": GPU_MODEL_LABEL, "operator": "In", "values": key.gpu_models});
            spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
                json!({"nodeSelectorTerms": [{"matchExpressions": [is_model]}]});
        }
        let place = self.table.place(row.line);
        let template = PodTemplate::decode(Document { value, place }, Decoding::Strict)?;
        let naming = Naming::Numbered(format!("{}-", self.spec.name));
        Ok(PodTemplate::renamed(template, naming))
    }
}
