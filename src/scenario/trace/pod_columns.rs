//! Finds the columns of a table of pods, and reads what a row says of its pod's requests, GPUs and
//! times.

use super::cells::{self, Time};
use super::column::{Column, ColumnsByKey, read_optional};
use super::layout::Layout;
use super::pod_of_row::PodOfRow;
use super::table::{Row, Table};
use super::{GPU, THOUSANDTHS_PER_GPU, swf};
use crate::base::{Error, Result, Span, Warnings};
use crate::input::{Faults, Place};
use crate::k8s::{Labels, Quantity, RequestOverrides, names};
use crate::scenario::spec::{ColumnSpec, ColumnsSpec, TraceSpec};

/// Columns that well-known traces have and that do not bear on scheduling.
const HARMLESS_COLUMNS: [&str; 3] = ["name", "qos", "pod_phase"];
/// The group of the rows whose cell in the column `group` is empty.
const EMPTY_GROUP: &str = "(empty)";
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
    count: Option<Column<'a>>,
    group: Option<Column<'a>>,
    /// A row makes pods only if it has one of these values in this column.
    only: Option<(Column<'a>, Vec<String>)>,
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
    /// The time from the trace's start to the pod's arrival. A pod that was there before has
    /// `None`.
    pub arrival: Option<Span>,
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
        if columns.requests.is_empty() && columns.gpu_count.is_none() && spec.template.is_none() {
            let names: Vec<&str> = table.columns.iter().map(String::as_str).collect();
            let fix = "name one `cpu` or `memory`, or map them here, like requests: {cpu: COLUMN}";
            return Err(place.error(format!(
                "no column of {} is a request (it has {}); {fix}",
                table.name,
                names.join(", ")
            )));
        }
        layout.check_misspelt_resources(&columns.requests)?;
        layout.warn_of_unread(
            &[&HARMLESS_COLUMNS[..], swf::own_columns(table)].concat(),
            warnings,
        );
        columns.check_numbers()?;
        Ok(columns)
    }

    /// Marks the columns that hold numbers, and fails if any can be read in two ways.
    fn check_numbers(&mut self) -> Result<()> {
        let mut faults = Faults::default();
        for column in [&self.arrival, &self.start, &self.end]
            .into_iter()
            .flatten()
        {
            faults.ok_or_record(column.refuse_ambiguous_times());
        }
        let others = [
            &mut self.arrival,
            &mut self.start,
            &mut self.end,
            &mut self.duration,
            &mut self.priority,
            &mut self.count,
            &mut self.gpu_count,
            &mut self.gpu_thousandths,
        ];
        for column in self
            .requests
            .values_mut()
            .chain(others.into_iter().flatten())
        {
            faults.ok_or_record(column.expect_numbers());
        }
        faults.finish()
    }

    /// Takes the columns that the scenario names.
    fn take_mapped(layout: &mut Layout<'a>, spec: &TraceSpec, place: &Place) -> Result<Self> {
        let mapping = &spec.columns;
        let mut faults = Faults::default();
        let requests = layout.take_by_key(
            &mapping.requests,
            names::check_resource_name,
            &place.key("requests"),
            &mut faults,
        );
        let labels = layout.take_by_key(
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
            count: take("count", &mapping.count),
            group: take("group", &mapping.group),
            only: mapping.only.as_ref().and_then(|filter| {
                let column = take("only", &Some(ColumnSpec::Short(filter.column.clone())))?;
                Some((column, filter.values.clone()))
            }),
            ..Self::default()
        };
        if columns.duration.is_some() && columns.end.is_some() {
            faults.add(place, "give `duration` or `end`, not both");
        }
        faults.finish()?;
        columns.check_totals(mapping, place)?;
        Ok(columns)
    }

    /// Fails if a column has `total: true` although it cannot be divided among a row's pods.
    fn check_totals(&self, mapping: &ColumnsSpec, place: &Place) -> Result<()> {
        let mut faults = Faults::default();
        let all_totals = mapping.all().filter(|column| column.long_form().total);
        let request_totals = self.requests.values().filter(|column| column.is_total);
        faults.require(
            all_totals.count() == request_totals.count(),
            place,
            "only a request can be a `total`; remove that from the other columns",
        );
        for (resource, column) in &self.requests {
            faults.require(
                !column.is_total || mapping.count.is_some(),
                &place.key("requests").key(resource.clone()),
                "a total is divided among a row's pods; map the column `count` too",
            );
        }
        faults.finish()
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

    pub fn has_arrivals(&self) -> bool {
        self.arrival.is_some()
    }

    /// Returns when the trace begins: at its earliest arrival, unless a pod that was there before
    /// starts or ends earlier still.
    pub fn beginning(&self, rows: &[Row]) -> Option<Time> {
        let time_in = |column, row| read_optional(column, row, Time::parse).ok().flatten();
        self.arrival.as_ref()?;
        rows.iter()
            .filter(|row| row.fault.is_none() && self.count(row) != Ok(0))
            .filter_map(|row| {
                time_in(&self.arrival, row)
                    .or_else(|| time_in(&self.start, row))
                    .or_else(|| time_in(&self.end, row))
            })
            .min()
    }

    /// Reads a pod's times. A pod without a start of its own starts when it arrives, and one
    /// without an arrival when the trace begins.
    pub fn times(&self, row: &Row, beginning: Option<Time>) -> Result<PodTimes> {
        let arrival = read_optional(&self.arrival, row, Time::parse)?;
        let mut since_beginning = None;
        if let (Some(column), Some(arrival), Some(beginning)) = (&self.arrival, arrival, beginning)
        {
            let span = arrival.since(beginning);
            since_beginning = Some(span.map_err(|problem| column.place(row).error(problem))?);
        }
        let start = read_optional(&self.start, row, Time::parse)?
            .or(arrival)
            .or(beginning);
        let since_start = |cell: &str, unit: &str| {
            let end = Time::parse(cell, unit)?;
            end.since(start.ok_or("an end needs a start; map the column `arrival` or `start`")?)
        };
        let duration = read_optional(&self.duration, row, cells::duration)?;
        let until_end = read_optional(&self.end, row, since_start)?;
        Ok(PodTimes {
            arrival: since_beginning,
            lifetime: duration.or(until_end),
        })
    }

    /// Returns how many pods a row stands for. An empty cell gives none.
    pub fn count(&self, row: &Row) -> Result<u32> {
        if let Some((column, values)) = &self.only
            && !values
                .iter()
                .any(|value| value == row.cell(column.index).unwrap_or(""))
        {
            return Ok(0);
        }
        match &self.count {
            Some(column) => Ok(column.read(row, |cell, _| cells::whole(cell))?.unwrap_or(0)),
            None => Ok(1),
        }
    }

    pub fn group(&self, row: &Row) -> Option<String> {
        let column = self.group.as_ref()?;
        Some(row.cell(column.index).unwrap_or(EMPTY_GROUP).to_owned())
    }

    pub fn gpus(&self, row: &Row, pod: PodOfRow) -> Result<PodGpus> {
        let mut asked = None;
        if let Some(column) = &self.gpu_count {
            asked = column.read(row, |cell, unit| {
                check_gpu_count(pod.part_of(cells::quantity(cell, unit)?, GPU, column), cell)
            })?;
        }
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

    pub fn requests(&self, row: &Row, pod: PodOfRow) -> Result<RequestOverrides> {
        let mut requests = RequestOverrides::new();
        for (resource, column) in &self.requests {
            if let Some(amount) = read_request(resource, column, row)? {
                requests.push((
                    resource.as_str().into(),
                    pod.part_of(amount, resource, column),
                ));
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
    pub fn faults(&self, row: &Row, beginning: Option<Time>) -> impl Iterator<Item = Error> {
        let requests = self
            .requests
            .iter()
            .map(move |(resource, column)| read_request(resource, column, row).err());
        let labels = self
            .labels
            .values()
            .map(move |column| column.read(row, cells::label_value).err());
        let others = [
            self.count(row).err(),
            self.gpus(row, PodOfRow::ONLY).err(),
            self.namespace(row).err(),
            self.priority(row).err(),
            self.times(row, beginning).err(),
            read_optional(&self.duration, row, cells::duration).err(),
            read_optional(&self.start, row, Time::parse).err(),
            read_optional(&self.end, row, Time::parse).err(),
            self.gpu_models(row).err(),
        ];
        requests.chain(labels).chain(others).flatten()
    }
}

fn read_request(resource: &str, column: &Column<'_>, row: &Row) -> Result<Option<Quantity>> {
    column.read(row, |cell, unit| {
        let amount = cells::amount(resource, cell, unit)?;
        if !amount.is_whole() && names::is_extended_resource(resource) {
            return Err(format!("{resource} comes in whole units; round `{cell}`"));
        }
        Ok(amount)
    })
}

fn check_gpu_count(gpus: Quantity, cell: &str) -> Result<Quantity, String> {
    if gpus.millis() < GPU_MILLIS_LIMIT {
        return Ok(gpus);
    }
    Err(format!(
        "`{cell}` is too many GPUs; check the column's unit"
    ))
}

fn parse_gpu_thousandths(cell: &str, _unit: &str) -> Result<u128, String> {
    let thousandths = u128::from(cells::whole::<u32>(cell)?);
    if thousandths > THOUSANDTHS_PER_GPU {
        return Err("use 0 to 1000 thousandths of each GPU".to_owned());
    }
    Ok(thousandths)
}
