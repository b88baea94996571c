//! One column of a trace's table. It parses its cell of each row, and adds the file, line and
//! column name to any error.

use std::borrow::Cow;
use std::ops::Range;

use indexmap::IndexMap;

use super::cells::COMPACT_DATE_LENGTHS;
use super::marks::{plain_number, row_with_ambiguous_point};
use super::table::{Row, Table};
use crate::base::Result;
use crate::input::Place;

/// As seconds since 1970, these would lie thousands of years ahead. Each comes with the unit in
/// which it would be a time of our own, in words and as it is written.
const FINE_TIMESTAMPS: [(Range<f64>, &str, &str); 3] = [
    (1e11..1e14, "milliseconds", "ms"),
    (1e14..1e17, "microseconds", "us"),
    (1e17..1e24, "nanoseconds", "ns"),
];
/// Spreadsheets store a date as a count of days. These are the counts of the years 2000 to 2049.
const SERIAL_DATES: Range<f64> = 36_526.0..54_789.0;
const STATE_THE_MARK: &str = "give the step `decimalMark: point` or `decimalMark: comma`";

#[derive(Clone)]
pub(super) struct Column<'a> {
    pub table: &'a Table,
    pub index: usize,
    /// The unit of the column's bare numbers, such as `Mi` or `ms`. It may be empty.
    pub unit: String,
    /// Whether an amount is that of all the row's pods together.
    pub is_total: bool,
    /// Whether the table's decimal mark applies to the cells.
    pub holds_numbers: bool,
}

/// Columns by the resource, or by the label key, whose values they hold.
pub(super) type ColumnsByKey<'a> = IndexMap<String, Column<'a>>;

impl Column<'_> {
    /// Parses this column's cell of a row. `parse` is given the cell and the column's unit. An
    /// empty cell gives `None`.
    pub fn read<T>(
        &self,
        row: &Row,
        parse: impl FnOnce(&str, &str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let Some(written) = row.cell(self.index) else {
            return Ok(None);
        };
        let cell = match self.table.decimal_mark {
            Some(mark) if self.holds_numbers => {
                plain_number(written, mark).map_err(|problem| self.place(row).error(problem))?
            }
            _ => Cow::Borrowed(written),
        };
        match parse(&cell, &self.unit) {
            Ok(value) => Ok(Some(value)),
            Err(_) if self.holds_numbers && is_number_with_comma(&cell) => {
                Err(self.place(row).error(format!(
                    "the comma in `{cell}` may set off thousands or decimals; {STATE_THE_MARK}"
                )))
            }
            Err(problem) if self.holds_numbers && !cell.contains(char::is_numeric) => {
                Err(self.place(row).error(format!(
                    "{problem}; if it stands for an empty cell, list it in `emptyCells`, and if \
                     this row is a header, map the columns by name"
                )))
            }
            Err(problem) => Err(self.place(row).error(problem)),
        }
    }

    /// Makes this a column of numbers. Fails if its points can be read in two ways.
    pub fn expect_numbers(&mut self) -> Result<()> {
        self.holds_numbers = true;
        let Some(row) = row_with_ambiguous_point(self.table, self.index) else {
            return Ok(());
        };
        let cell = &row.cells[self.index];
        Err(self.place(row).error(format!(
            "the point in `{cell}` may set off thousands or decimals; {STATE_THE_MARK}"
        )))
    }

    /// Fails if a column of times has no unit, and all its cells look like something other than
    /// seconds.
    pub fn refuse_ambiguous_times(&self) -> Result<()> {
        let first = self
            .table
            .rows
            .iter()
            .find(|row| row.cell(self.index).is_some());
        let Some(row) = first.filter(|_| self.unit.is_empty()) else {
            return Ok(());
        };
        let cells = || self.table.cells_in(self.index);
        let number = |cell: &str| -> Option<f64> {
            match self.table.decimal_mark {
                Some(mark) => plain_number(cell, mark).ok()?.parse().ok(),
                None => cell.parse().ok(),
            }
        };
        let are_within = |range: &Range<f64>| {
            cells().all(|cell| number(cell).is_some_and(|number| range.contains(&number)))
        };
        let has_time_of_day = |cell| number(cell).is_some_and(|days| days.fract() != 0.0);
        let fine = FINE_TIMESTAMPS.iter().find(|(range, ..)| are_within(range));
        let (meaning, unit) = if cells().all(is_compact_date) {
            ("a date", "date")
        } else if let Some((_, meaning, unit)) = fine {
            (*meaning, *unit)
        } else if are_within(&SERIAL_DATES) && cells().any(has_time_of_day) {
            ("a spreadsheet's count of days", "24h")
        } else {
            return Ok(());
        };
        Err(self.place(row).error(format!(
            "`{}` may be {meaning} or a number of seconds; map the column with `unit: {unit}` or \
             `unit: s`",
            &row.cells[self.index]
        )))
    }

    pub fn place(&self, row: &Row) -> Place {
        self.table.place(row.line).key(self.name().to_owned())
    }

    fn name(&self) -> &str {
        &self.table.columns[self.index]
    }
}

/// Reads a column that the table may not have.
pub(super) fn read_optional<T>(
    column: &Option<Column<'_>>,
    row: &Row,
    parse: impl FnOnce(&str, &str) -> Result<T, String>,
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
