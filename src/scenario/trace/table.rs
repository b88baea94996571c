//! A table of text cells with named columns, which is what every format is read into.

use csv::StringRecord;
use indexmap::IndexSet;

use crate::base::Result;
use crate::input::Place;
use crate::scenario::spec::DecimalMark;

pub(crate) struct Table {
    /// The name of the table's file.
    pub(super) name: String,
    pub(super) columns: IndexSet<String>,
    pub(super) rows: Vec<Row>,
    /// The mark that the scenario states.
    pub(super) decimal_mark: Option<DecimalMark>,
    /// Whether the file's separator hints at a language in which points set off thousands.
    pub(super) may_have_thousands_points: bool,
}

pub(super) struct Row {
    /// The line of the file on which the row begins.
    pub line: u64,
    pub cells: StringRecord,
    /// Why the row cannot be read. Such a row is kept, so that this error is reported together with
    /// those in the other rows' cells.
    pub fault: Option<Box<str>>,
}

/// Says whether a text names a column of resource amounts, such as `cpu`. Every table has such a
/// column, so its name distinguishes the header from a title row.
pub(super) type IsAmountColumn<'a> = &'a dyn Fn(&str) -> bool;

impl Row {
    /// Returns the cell in a column, unless it is empty.
    pub fn cell(&self, column: usize) -> Option<&str> {
        self.cells.get(column).filter(|cell| !cell.is_empty())
    }
}

impl Table {
    pub(super) fn place(&self, line: u64) -> Place {
        Place::line(&self.name, line as usize)
    }

    /// Returns the cells of a column that are not empty.
    pub(super) fn cells_in(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().filter_map(move |row| row.cell(column))
    }

    /// Empties the cells that hold one of `texts`.
    pub(super) fn empty_cells(&mut self, texts: &[impl AsRef<str>]) {
        let stands_for_empty = |cell: &str| texts.iter().any(|text| text.as_ref() == cell);
        for row in &mut self.rows {
            if row.cells.iter().any(stands_for_empty) {
                let cells = row.cells.iter();
                row.cells = cells
                    .map(|cell| if stands_for_empty(cell) { "" } else { cell })
                    .collect();
            }
        }
    }

    /// Fails if the row could not be read.
    pub(super) fn check(&self, row: &Row) -> Result<()> {
        match &row.fault {
            Some(fault) => Err(self.place(row.line).error(fault)),
            None => Ok(()),
        }
    }
}
