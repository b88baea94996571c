//! Reads the Standard Workload Format of the Parallel Workloads Archive: one job a line, as 18
//! numbers with blanks between them. A comment begins with `;`, and -1 stands for an unknown value.

use super::table::{Row, Table};
use crate::base::{Result, WarningCode, Warnings};
use crate::input::lines;
use crate::scenario::footprint::MemoryWatch;

/// The format's fields. Those that make a pod have the names that need no mapping.
const COLUMNS: [&str; 18] = [
    "job_number",
    "arrival",
    "wait_time",
    "duration",
    "cpu",
    "average_cpu_time",
    "used_memory",
    "requested_processors",
    "requested_time",
    "requested_memory",
    "status",
    "user_id",
    "group_id",
    "executable_number",
    "queue_number",
    "partition_number",
    "preceding_job_number",
    "think_time",
];
const RUN_TIME: usize = 3;
const PROCESSORS: usize = 4;
const REQUESTED_PROCESSORS: usize = 7;
const UNKNOWN: &str = "-1";

/// Returns the lines that hold a job, each with its number.
fn job_lines(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let numbered = (1..).zip(lines(text).map(str::trim));
    numbered.filter(|(_, line)| !line.is_empty() && !line.starts_with(';'))
}

pub(super) fn is_swf(text: &str) -> bool {
    job_lines(text).next().is_some_and(|(_, line)| {
        let mut fields = line.split_whitespace();
        fields.clone().count() == COLUMNS.len() && fields.all(|field| field.parse::<f64>().is_ok())
    })
}

/// Returns the columns of a table in this format, of which few are expected to be read.
pub(super) fn own_columns(table: &Table) -> &'static [&'static str] {
    if table.columns.iter().eq(COLUMNS) {
        &COLUMNS
    } else {
        &[]
    }
}

pub(super) fn read(table: &mut Table, text: &str, warnings: &mut Warnings) -> Result<()> {
    table.columns.extend(COLUMNS.map(str::to_owned));
    let mut memory_watch = MemoryWatch::for_items(lines(text).count(), "lines");
    let mut unknown_jobs = 0;
    for (line, job) in job_lines(text) {
        memory_watch
            .add_one()
            .map_err(|problem| table.place(line).error(problem))?;
        let mut cells: Vec<&str> = job.split_whitespace().collect();
        let mut fault = None;
        if cells.len() == COLUMNS.len() {
            if cells[PROCESSORS] == UNKNOWN {
                cells[PROCESSORS] = cells[REQUESTED_PROCESSORS];
            }
            // An empty duration would make the pod run for ever.
            if cells[RUN_TIME] == UNKNOWN || cells[PROCESSORS] == UNKNOWN {
                unknown_jobs += 1;
                continue;
            }
        } else {
            let (found, wanted) = (cells.len(), COLUMNS.len());
            fault = Some(
                format!("{found} fields, but a job has {wanted}; write -1 for an unknown one")
                    .into(),
            );
        }
        table.rows.push(Row {
            line,
            cells: cells.into(),
            fault,
        });
    }
    table.empty_cells(&[UNKNOWN]);
    if unknown_jobs > 0 {
        let message = format!(
            "{}: jobs whose run time or processors are unknown were passed over: {unknown_jobs}",
            table.name
        );
        warnings.raise(WarningCode::UnreadRow, message);
    }
    Ok(())
}
