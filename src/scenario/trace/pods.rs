//! Makes the pods that the rows of a table stand for. Rows that differ only in their amounts and
//! times share one template.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::cells::Time;
use super::pod_columns::PodColumns;
use super::pod_of_row::PodOfRow;
use super::table::{Row, Table};
use super::varied_labels::VariedLabels;
use super::{GPU, GPU_COUNT_LABEL, GPU_MILLI, GPU_MODEL_LABEL, THOUSANDTHS_PER_GPU};
use crate::base::limits::MAX_LISTED_PODS;
use crate::base::{Result, Span, WarningCode, Warnings};
use crate::input::{Document, Faults, Place};
use crate::k8s::names::DEFAULT_NAMESPACE;
use crate::k8s::{Labels, Naming, OwnLabels, PodInstance, PodTemplate, Quantity, RequestOverrides};
use crate::scenario::footprint::MemoryWatch;
use crate::scenario::plan::{GROUP_LABEL, PodBase};
use crate::scenario::spec::TraceSpec;

pub(crate) struct TracedPods {
    /// The pods in the order of the table's rows, which their ordinals follow.
    pub pods: Vec<TracedPod>,
    /// Each template, with what its pods have in the column `group`.
    pub templates: Vec<(Arc<PodTemplate>, Option<String>)>,
}

pub(crate) struct TracedPod {
    pub(super) instance: PodInstance,
    pub(super) labels: Option<OwnLabels>,
    /// The time from the trace's start to the pod's arrival. A pod that was there before has
    /// `None`.
    pub(super) arrival: Option<Span>,
    pub(super) lifetime: Option<Span>,
    /// Whether no earlier pod stands for the same row.
    pub(super) is_first_of_row: bool,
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

/// Reads the pods of the trace step at `place`. Each starts from `base`.
pub(crate) fn read_pods(
    table: &Table,
    base: &PodBase,
    spec: &TraceSpec,
    place: &Place,
    warnings: &mut Warnings,
) -> Result<TracedPods> {
    let columns = PodColumns::find(table, spec, &place.key("columns"), warnings)?;
    let beginning = columns.beginning(&table.rows);
    let mut reader = Reader {
        table,
        base,
        spec,
        columns: &columns,
        beginning,
        templates: IndexMap::new(),
        first_part_of_gpu: None,
        varied_labels: VariedLabels::default(),
    };
    let counts: Vec<Option<u32>> = table
        .rows
        .iter()
        .map(|row| columns.count(row).ok())
        .collect();
    let total: u64 = counts
        .iter()
        .map(|count| u64::from(count.unwrap_or(1)))
        .sum();
    if total == 0 || total > MAX_LISTED_PODS {
        let problem =
            format!("the rows stand for {total} pods; a trace may have 1 to {MAX_LISTED_PODS}");
        return Err(place.error(problem));
    }
    let mut pods = Vec::new();
    let mut faults = Faults::default();
    let mut memory_watch = MemoryWatch::for_items(total as usize, "pods");
    for (row, count) in table.rows.iter().zip(&counts) {
        if faults.is_full() {
            break;
        }
        if faults.ok_or_record(table.check(row)).is_none() {
            continue;
        }
        let mut is_sound = count.is_some();
        let count = count.unwrap_or(0);
        for index in 0..count {
            memory_watch
                .add_one()
                .map_err(|problem| place.error(problem))?;
            let pod = reader.pod(row, PodOfRow { index, count }, pods.len() as u32);
            let Some(pod) = faults.ok_or_record(pod) else {
                is_sound = false;
                break;
            };
            pods.push(pod);
        }
        if !is_sound {
            for fault in columns.faults(row, beginning) {
                faults.push(fault);
            }
        }
    }
    if let (Some(line), None) = (reader.first_part_of_gpu, spec.share_gpus) {
        let fix = "give the step `shareGpus: true` to let pods share GPUs, or `shareGpus: false` \
                   to give each whole ones";
        faults.add(
            &table.place(line),
            format_args!("this pod uses a part of a GPU; {fix}"),
        );
    }
    faults.finish()?;
    warn_of_doubtful_rows(table, &columns, &counts, &pods, warnings);
    let templates = reader.templates.into_iter();
    Ok(TracedPods {
        pods,
        templates: templates
            .map(|(key, template)| (template, key.group))
            .collect(),
    })
}

/// `counts` has the number of pods that each row stands for.
fn warn_of_doubtful_rows(
    table: &Table,
    columns: &PodColumns<'_>,
    counts: &[Option<u32>],
    pods: &[TracedPod],
    warnings: &mut Warnings,
) {
    let empty_rows = counts.iter().filter(|count| **count == Some(0)).count();
    if empty_rows > 0 {
        let message = format!(
            "{}: rows that make no pod, by their `count`, their `workers` or `only`: {empty_rows}",
            table.name
        );
        warnings.raise(WarningCode::UnreadRow, message);
    }
    let residents = pods
        .iter()
        .filter(|pod| pod.arrival.is_none() && pod.lifetime.is_none())
        .count();
    if residents > 0 && columns.has_arrivals() {
        let message = format!(
            "{}: pods without an arrival or an end, which run from first to last: {residents}; if \
             they never ran, leave them out with `only`",
            table.name
        );
        warnings.raise(WarningCode::DoubtfulRow, message);
    }
}

/// What the pods of one template have in common.
#[derive(PartialEq, Eq, Hash)]
struct TemplateKey {
    group: Option<String>,
    namespace: Option<String>,
    priority: Option<i32>,
    labels: Labels,
    gpu_models: Vec<String>,
    /// The resources that the pods request. Each pod has its own amounts.
    resources: Vec<Arc<str>>,
}

struct Reader<'a> {
    table: &'a Table,
    base: &'a PodBase,
    spec: &'a TraceSpec,
    columns: &'a PodColumns<'a>,
    beginning: Option<Time>,
    /// The line of the first pod that uses a part of a GPU.
    first_part_of_gpu: Option<u64>,
    varied_labels: VariedLabels,
    /// One template for each key that has been met, made from the first row that had it.
    templates: IndexMap<TemplateKey, Arc<PodTemplate>>,
}

impl Reader<'_> {
    fn pod(&mut self, row: &Row, of_row: PodOfRow, ordinal: u32) -> Result<TracedPod> {
        let columns = self.columns;
        let mut requests = columns.requests(row, of_row)?;
        let mut labels = columns.labels(row)?;
        // The pods of a job are made from their templates alone.
        let own_labels = match self.spec.columns.workers {
            Some(_) => None,
            None => self.varied_labels.take_from(&mut labels),
        };
        let gpus = columns.gpus(row, of_row)?;
        if gpus.used != Quantity::from_units(gpus.count) {
            self.first_part_of_gpu.get_or_insert(row.line);
        }
        if gpus.count > 0 && self.spec.share_gpus == Some(true) {
            let thousandths = Quantity::from_millis(gpus.used.millis() * THOUSANDTHS_PER_GPU);
            requests.push((GPU_MILLI.into(), thousandths));
            labels.insert(GPU_COUNT_LABEL.to_owned(), gpus.count.to_string());
        } else if gpus.count > 0 {
            requests.push((GPU.into(), Quantity::from_units(gpus.count)));
        }
        let key = TemplateKey {
            group: columns.group(row),
            namespace: columns.namespace(row)?,
            priority: columns.priority(row)?,
            gpu_models: columns.gpu_models(row)?,
            resources: requests
                .iter()
                .map(|(resource, _)| resource.clone())
                .collect(),
            labels,
        };
        let times = columns.times(row, self.beginning)?;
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
                gang: None,
            },
            labels: own_labels,
            arrival: times.arrival,
            lifetime: times.lifetime,
            is_first_of_row: of_row.index == 0,
            gpus_used: gpus.used,
        })
    }

    fn new_template(
        &self,
        key: &TemplateKey,
        requests: &RequestOverrides,
        row: &Row,
    ) -> Result<Arc<PodTemplate>> {
        let mut value = self.base.manifest.clone();
        let of_template = value["metadata"]["namespace"].as_str();
        let namespace = key
            .namespace
            .as_deref()
            .or(of_template)
            .unwrap_or(DEFAULT_NAMESPACE);
        let metadata = json!({"metadata": {"namespace": namespace, "labels": key.labels}});
        json_patch::merge(&mut value, &metadata);
        value["metadata"]["labels"][GROUP_LABEL] = self.spec.name.as_str().into();
        let spec = &mut value["spec"];
        if let Some(priority) = key.priority {
            spec["priority"] = priority.into();
        }
        for (resource, amount) in requests {
            let patch = PodInstance::request_patch(resource, *amount);
            json_patch::merge(&mut spec["containers"][0], &patch);
        }
        if !key.gpu_models.is_empty() {
            require_gpu_model(spec, &key.gpu_models);
        }
        let place = self.table.place(row.line);
        let template = PodTemplate::decode(Document { value, place }, self.base.decoding)?;
        let naming = Naming::Numbered(format!("{}-", self.spec.name));
        Ok(PodTemplate::renamed(template, naming))
    }
}

/// Adds the GPU models to each term of a pod's required node affinity.
fn require_gpu_model(spec: &mut Value, models: &[String]) {
    let is_model = json!({"key": GPU_MODEL_LABEL, "operator": "In", "values": models});
    let required =
        &mut spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let mut terms = required["nodeSelectorTerms"]
        .as_array()
        .cloned()
        .unwrap_or_else(|| vec![json!({})]);
    for term in &mut terms {
        let mut expressions = term["matchExpressions"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        expressions.push(is_model.clone());
        term["matchExpressions"] = expressions.into();
    }
    required["nodeSelectorTerms"] = terms.into();
}
