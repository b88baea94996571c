//! The CSV files that have a row for each pod of one run.

use serde::Serialize;

use super::Run;
use crate::base::{Error, Result};
use crate::measure::PodLife;

const PLACEMENT_COLUMNS: [&str; 3] = ["namespace", "pod", "node"];

#[derive(Clone, Copy)]
pub(crate) enum PodTable {
    /// Each pod's node at the end of the run.
    Placements,
    /// Each pod's arrival, bind and end.
    Log,
}

impl PodTable {
    pub fn flag(self) -> &'static str {
        match self {
            Self::Placements => "--placements",
            Self::Log => "--pod-log",
        }
    }

    pub fn csv(self, run: &Run) -> Result<Vec<u8>> {
        match self {
            Self::Placements => {
                let rows = run.placements.iter();
                to_csv(
                    &PLACEMENT_COLUMNS,
                    rows.map(|row| (&row.namespace, &row.pod, &row.node)),
                )
            }
            Self::Log => to_csv(&PodLife::COLUMNS, &run.pod_lives),
        }
    }

    /// Returns a function that tells from a file's opening whether the file is such a table.
    pub fn recogniser(self) -> fn(&str) -> bool {
        match self {
            Self::Placements => |opening| has_header(opening, &PLACEMENT_COLUMNS),
            Self::Log => |opening| has_header(opening, &PodLife::COLUMNS),
        }
    }
}

fn has_header(opening: &str, columns: &[&str]) -> bool {
    opening
        .split_once('\n')
        .is_some_and(|(header, _)| header == columns.join(","))
}

fn to_csv(columns: &[&str], rows: impl IntoIterator<Item = impl Serialize>) -> Result<Vec<u8>> {
    let failed = |error: &dyn std::fmt::Display| Error::run(format!("cannot write CSV: {error}"));
    let mut table = csv::WriterBuilder::new()
        .has_headers(false)
        .from_writer(Vec::new());
    table
        .write_record(columns)
        .map_err(|error| failed(&error))?;
    for row in rows {
        table.serialize(row).map_err(|error| failed(&error))?;
    }
    table.into_inner().map_err(|error| failed(&error))
}
