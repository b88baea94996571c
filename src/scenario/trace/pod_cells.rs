//! Reads what a row of a table says of its pod's requests, GPUs and times.

use super::cells::{self, Time};
use super::column::{Column, read_optional};
use super::pod_columns::PodColumns;
use super::pod_of_row::PodOfRow;
use super::table::Row;
use super::{GPU, THOUSANDTHS_PER_GPU};
use crate::base::{Error, Result, Span};
use crate::k8s::{Labels, Quantity, RequestOverrides, names};

/// The group of the rows whose cell in the column `group` is empty.
const EMPTY_GROUP: &str = "(empty)";
/// A count of GPUs, in thousandths, stays below this.
const GPU_MILLIS_LIMIT: u128 = 1 << 32;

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

impl PodColumns<'_> {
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
