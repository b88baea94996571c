//! Finds the columns of a table of pods, and reads what a row says of its pod's requests, GPUs and
//! times.

use indexmap::IndexMap;

use super::cells::{self, Time};
use super::column::{Column, ColumnsByKey, read_optional};
use super::layout::Layout;
use super::table::{Row, Table};
use super::{GPU, THOUSANDTHS_PER_GPU};
use crate::base::{Error, Result, Span, Warnings};
use crate::input::{Faults, Place};
use crate::k8s::{Labels, Quantity, RequestOverrides, names};
use crate::scenario::spec::{ColumnSpec, TraceSpec};

/// Columns that well-known traces have and that do not bear on scheduling.
const HARMLESS_COLUMNS: [&str; 3] = ["name", "qos", "pod_phase"];
/// A count of GPUs, in thousandths, stays below this.
const GPU_MILLIS_LIMIT: u128 = 1 << 32;

#[derive(Default)]
pub(super) struct PodColumns<'a> {
    arrival: Option<Column<'a>>,
    /// A table gives lifetimes either by this column, or by `start` and `end`.
    duration: Option<Column<'a>>,
    start: Option<Column<'a>>,
    end: Option<Column<'a>>,
    priority: Option<Column<'a>>,
    namespace: Option<Column<'a>>,
    /// The requests of every resource but GPUs.
    requests: ColumnsByKey<'a>,
    labels: ColumnsByKey<'a>,
    gpu_count: Option<Column<'a>>,
    /// How much of each of its GPUs the pod uses.
    gpu_thousandths: Option<Column<'a>>,
    /// The models of GPU that the pod can run on.
    gpu_models: Option<Column<'a>>,
}

pub(super) struct PodTimes {
    /// The time from the trace's first arrival to this pod's.
    pub arrival: Span,
    pub lifetime: Option<Span>,
}

pub(super) struct PodGpus {
    /// How many GPUs the pod is on.
    pub count: u64,
    /// How much of those GPUs it uses in all.
    pub used: Quantity,
}

impl<'a> PodColumns<'a> {
    /// Finds the columns. `place` is that of the scenario's `columns` mapping.
    pub fn find(
        table: &'a Table,
        spec: &TraceSpec,
        place: &Place,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let mut layout = Layout::of(table);
        let mut columns = Self::take_mapped(&mut layout, spec, place)?;
        columns.take_customary(&mut layout);
        if columns.requests.is_empty() && columns.gpu_count.is_none() {
            let names: Vec<&str> = table.columns.iter().map(String::as_str).collect();
            let fix = "name one `cpu` or `memory`, or map them here, like requests: {cpu: COLUMN}";
            return Err(place.error(format!(
                "no column of {} is a request (it has {}); {fix}",
                table.name,
                names.join(", ")
            )));
        }
        layout.check_misspelt_resources(&columns.requests)?;
        layout.warn_of_unread(&HARMLESS_COLUMNS, warnings);
        let time_columns = [&columns.arrival, &columns.start, &columns.end];
        for column in time_columns.into_iter().flatten() {
            column.warn_of_compact_dates(warnings);
        }
        Ok(columns)
    }

    /// Takes the columns that the scenario names.
    fn take_mapped(layout: &mut Layout<'a>, spec: &TraceSpec, place: &Place) -> Result<Self> {
        let mapping = &spec.columns;
        let mut faults = Faults::default();
        let requests = take_by_key(
            layout,
            &mapping.requests,
            names::check_resource_name,
            &place.key("requests"),
            &mut faults,
        );
        let labels = take_by_key(
            layout,
            &mapping.labels,
            names::check_label_key,
            &place.key("labels"),
            &mut faults,
        );
        let mut take = |field: &'static str, spec: &Option<ColumnSpec>| {
            faults.ok_or_record(layout.take_mapped(spec.as_ref()?, &place.key(field)))
        };
        let columns = Self {
            requests,
            labels,
            arrival: take("arrival", &mapping.arrival),
            duration: take("duration", &mapping.duration),
            start: take("start", &mapping.start),
            end: take("end", &mapping.end),
            priority: take("priority", &mapping.priority),
            namespace: take("namespace", &mapping.namespace),
            ..Self::default()
        };
        if columns.duration.is_some() && columns.end.is_some() {
            faults.add(place, "give `duration` or `end`, not both");
        }
        faults.finish_with(Ok(columns))
    }

    /// Fills in what the scenario does not name from the columns with customary names.
    fn take_customary(&mut self, layout: &mut Layout<'a>) {
        layout.take_resources("requests.", &mut self.requests);
        layout.take_labels(&mut self.labels);
        let mut fill_in = |column: &mut Option<Column<'a>>, names: &[&'static str]| {
            if column.is_none() {
                *column = layout.take_named(names);
            }
        };
        if self.end.is_none() {
            fill_in(&mut self.duration, &["duration"]);
        }
        self.gpu_count = self.requests.shift_remove(GPU);
        fill_in(&mut self.gpu_count, &["num_gpu", "gpu"]);
        fill_in(&mut self.arrival, &["arrival", "creation_time"]);
        if self.duration.is_none() {
            fill_in(&mut self.start, &["start", "scheduled_time"]);
            fill_in(&mut self.end, &["end", "deletion_time"]);
        }
        fill_in(&mut self.priority, &["priority"]);
        fill_in(&mut self.namespace, &["namespace"]);
        if self.gpu_count.is_some() {
            fill_in(&mut self.gpu_thousandths, &["gpu_milli"]);
        }
        fill_in(&mut self.gpu_models, &["gpu_spec"]);
    }

    /// Returns the earliest arrival among the rows that can be read.
    pub fn first_arrival(&self, rows: &[Row]) -> Option<Time> {
        rows.iter()
            .filter(|row| row.fault.is_none())
            .filter_map(|row| read_optional(&self.arrival, row, Time::parse).ok()?)
            .min()
    }

    /// Reads a pod's times. A pod without a start of its own starts when it arrives.
    pub fn times(&self, row: &Row, first_arrival: Option<Time>) -> Result<PodTimes> {
        let arrival = read_optional(&self.arrival, row, Time::parse)?;
        let mut since_first = Span::ZERO;
        if let Some(column) = &self.arrival {
            let Some((arrival, first)) = arrival.zip(first_arrival) else {
                return Err(column
                    .place(row)
                    .error("is empty; say when the pod arrives"));
            };
            since_first = arrival
                .since(first)
                .map_err(|problem| column.place(row).error(problem))?;
        }
        let start = read_optional(&self.start, row, Time::parse)?.or(arrival);
        let since_start = |cell: &str, unit: &str| {
            let end = Time::parse(cell, unit)?;
            end.since(start.ok_or("an end needs a start; map the column `arrival` or `start`")?)
        };
        let duration = read_optional(&self.duration, row, cells::duration)?;
        let until_end = read_optional(&self.end, row, since_start)?;
        Ok(PodTimes {
            arrival: since_first,
            lifetime: duration.or(until_end),
        })
    }

    pub fn gpus(&self, row: &Row) -> Result<PodGpus> {
        let asked = read_optional(&self.gpu_count, row, parse_gpu_count)?;
        let share_of_each = read_optional(&self.gpu_thousandths, row, parse_gpu_thousandths)?;
        let asked_thousandths = asked.unwrap_or_default().millis();
        let share_of_each = share_of_each.unwrap_or(THOUSANDTHS_PER_GPU);
        let used_thousandths = (asked_thousandths * share_of_each).div_ceil(THOUSANDTHS_PER_GPU);
        Ok(PodGpus {
            count: asked_thousandths.div_ceil(THOUSANDTHS_PER_GPU) as u64,
            used: Quantity::from_millis(used_thousandths),
        })
    }

    pub fn gpu_models(&self, row: &Row) -> Result<Vec<String>> {
        read_optional(&self.gpu_models, row, cells::label_values).map(Option::unwrap_or_default)
    }

    pub fn requests(&self, row: &Row) -> Result<RequestOverrides> {
        let mut requests = RequestOverrides::new();
        for (resource, column) in &self.requests {
            if let Some(amount) = read_request(resource, column, row)? {
                requests.push((resource.as_str().into(), amount));
            }
        }
        Ok(requests)
    }

    pub fn labels(&self, row: &Row) -> Result<Labels> {
        let mut labels = Labels::new();
        for (key, column) in &self.labels {
            if let Some(value) = column.read(row, cells::label_value)? {
                labels.insert(key.clone(), value);
            }
        }
        Ok(labels)
    }

    pub fn namespace(&self, row: &Row) -> Result<Option<String>> {
        read_optional(&self.namespace, row, cells::namespace)
    }

    pub fn priority(&self, row: &Row) -> Result<Option<i32>> {
        read_optional(&self.priority, row, |cell, _| cells::whole(cell))
    }

    /// Returns the errors in all cells of a row, whereas reading its pod stops at the first.
    pub fn faults(&self, row: &Row, first_arrival: Option<Time>) -> impl Iterator<Item = Error> {
        let requests = self
            .requests
            .iter()
            .map(move |(resource, column)| read_request(resource, column, row).err());
        let labels = self
            .labels
            .values()
            .map(move |column| column.read(row, cells::label_value).err());
        let others = [
            self.gpus(row).err(),
            self.namespace(row).err(),
            self.priority(row).err(),
            self.times(row, first_arrival).err(),
            read_optional(&self.duration, row, cells::duration).err(),
            read_optional(&self.start, row, Time::parse).err(),
            read_optional(&self.end, row, Time::parse).err(),
            self.gpu_models(row).err(),
        ];
        requests.chain(labels).chain(others).flatten()
    }
}

/// Takes the columns of a mapping from resources, or from label keys, to columns.
fn take_by_key<'a>(
    layout: &mut Layout<'a>,
    mapping: &IndexMap<String, ColumnSpec>,
    check_key: fn(&str) -> Result<(), String>,
    place: &Place,
    faults: &mut Faults,
) -> ColumnsByKey<'a> {
    let mut columns = ColumnsByKey::new();
    for (key, spec) in mapping {
        let place = place.key(key.clone());
        if let Err(message) = check_key(key) {
            faults.add(&place, message);
        } else if let Some(column) = faults.ok_or_record(layout.take_mapped(spec, &place)) {
            columns.insert(key.clone(), column);
        }
    }
    columns
}

fn read_request(resource: &str, column: &Column<'_>, row: &Row) -> Result<Option<Quantity>> {
    column.read(row, |cell, unit| {
        let amount = cells::quantity(cell, unit)?;
        if !amount.is_whole() && names::is_extended_resource(resource) {
            return Err(format!("{resource} comes in whole units; round `{cell}`"));
        }
        Ok(amount)
    })
}

fn parse_gpu_count(cell: &str, unit: &str) -> Result<Quantity, String> {
    let gpus = cells::quantity(cell, unit)?;
    let is_part_of_one = gpus <= Quantity::from_units(1);
    if is_part_of_one || (gpus.is_whole() && gpus.millis() < GPU_MILLIS_LIMIT) {
        return Ok(gpus);
    }
    Err(format!(
        "`{cell}` is not a number of GPUs; use a whole number, or a part of one"
    ))
}

fn parse_gpu_thousandths(cell: &str, _unit: &str) -> Result<u128, String> {
    let thousandths = u128::from(cells::whole::<u32>(cell)?);
    if thousandths > THOUSANDTHS_PER_GPU {
        return Err("use 0 to 1000 thousandths of each GPU".to_owned());
    }
    Ok(thousandths)
}
