//! Finds the columns of a table of pods, by the scenario's mapping and by their customary names.

use super::column::{Column, ColumnsByKey};
use super::layout::Layout;
use super::table::Table;
use super::{GPU, swf};
use crate::base::{Result, Warnings};
use crate::input::{Faults, Place};
use crate::k8s::names;
use crate::scenario::spec::{ColumnSpec, ColumnsSpec, TraceSpec};

/// Columns that well-known traces have and that do not bear on scheduling.
const HARMLESS_COLUMNS: [&str; 3] = ["name", "qos", "pod_phase"];

#[derive(Default)]
pub(super) struct PodColumns<'a> {
    pub arrival: Option<Column<'a>>,
    /// A table gives lifetimes either by this column, or by `start` and `end`.
    pub duration: Option<Column<'a>>,
    pub start: Option<Column<'a>>,
    pub end: Option<Column<'a>>,
    pub priority: Option<Column<'a>>,
    pub namespace: Option<Column<'a>>,
    /// How many pods a row stands for, be they the workers of a job or not.
    pub count: Option<Column<'a>>,
    pub group: Option<Column<'a>>,
    /// A row makes pods only if it has one of these values in this column.
    pub only: Option<(Column<'a>, Vec<String>)>,
    /// The requests of every resource but GPUs.
    pub requests: ColumnsByKey<'a>,
    pub labels: ColumnsByKey<'a>,
    pub gpu_count: Option<Column<'a>>,
    /// How much of each of its GPUs the pod uses.
    pub gpu_thousandths: Option<Column<'a>>,
    /// The models of GPU that the pod can run on.
    pub gpu_models: Option<Column<'a>>,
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
            count: take("count", &mapping.count).or_else(|| take("workers", &mapping.workers)),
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
        if mapping.count.is_some() && mapping.workers.is_some() {
            faults.add(place, "give `count` or `workers`, not both");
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
                !column.is_total || self.count.is_some(),
                &place.key("requests").key(resource.clone()),
                "a total is divided among a row's pods; map the column `count` or `workers` too",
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
}
