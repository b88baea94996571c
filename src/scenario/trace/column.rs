//! One column of a trace's table. It parses its cell of each row, and adds the file, line and
//! column name to any error.

use indexmap::IndexMap;

use super::table::{Row, Table};
use crate::base::{Result, WarningCode, Warnings};
use crate::input::Place;

/// The lengths of a date that is written in digits alone: to the day, the minute or the second.
const COMPACT_DATE_LENGTHS: [usize; 3] = [8, 12, 14];

#[derive(Clone)]
pub(super) struct Column<'a> {
    pub table: &'a Table,
    pub index: usize,
    /// The unit of the column's bare numbers, such as `Mi` or `ms`. It may be empty.
    pub unit: String,
}

/// Columns by the resource, or by the label key, whose values they hold.
pub(super) type ColumnsByKey<'a> = IndexMap<String, Column<'a>>;

impl Column<'_> {
    /// Parses this column's cell of a row. `parse` is given the cell and the column's unit. An
    /// empty cell gives `None`.
    pub fn read<'r, T>(
        &self,
        row: &'r Row,
        parse: impl FnOnce(&'r str, &str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let Some(cell) = row.cell(self.index) else {
            return Ok(None);
        };
        match parse(cell, &self.unit) {
            Ok(value) => Ok(Some(value)),
            Err(_) if is_number_with_comma(cell) => Err(self.place(row).error(format!(
                "the comma in `{cell}` may set off thousands or decimals; write it like 1024 or \
                 1.5"
            ))),
            Err(problem) => Err(self.place(row).error(problem)),
        }
    }

    /// Warns if every cell looks like a date such as 20250131, which is read as a number of
    /// seconds.
    pub fn warn_of_compact_dates(&self, warnings: &mut Warnings) {
        let mut cells = self.table.cells_in(self.index);
        if self.unit.is_empty()
            && let Some(first) = cells.next()
            && is_compact_date(first)
            && cells.all(is_compact_date)
        {
            let file = &self.table.name;
            let fix = "is read as seconds; if it is a date, write it like 2025-01-31T12:00:00Z";
            let message = format!("{file}: {}: `{first}` {fix}", self.name());
            warnings.raise(WarningCode::AmbiguousNumber, message);
        }
    }

    pub fn place(&self, row: &Row) -> Place {
        self.table.place(row.line).key(self.name().to_owned())
    }

    fn name(&self) -> &str {
        &self.table.columns[self.index]
    }
}

/// Reads a column that the table may not have.
pub(super) fn read_optional<'r, T>(
    column: &Option<Column<'_>>,
    row: &'r Row,
    parse: impl FnOnce(&'r str, &str) -> Result<T, String>,
) -> Result<Option<T>> {
    column
        .as_ref()
        .map_or(Ok(None), |column| column.read(row, parse))
}

fn is_number_with_comma(cell: &str) -> bool {
    cell.contains(',')
        && cell
            .chars()
            .all(|c| c.is_ascii_digit() || ",. ".contains(c))
}

fn is_compact_date(cell: &str) -> bool {
    COMPACT_DATE_LENGTHS.contains(&cell.len())
        && cell.bytes().all(|byte| byte.is_ascii_digit())
        && cell.starts_with("20")
        && cell[..8].parse::<jiff::civil::Date>().is_ok()
}
