//! A table of text cells with named columns, which is what both CSV and JSON Lines are read into.

use csv::StringRecord;
use indexmap::IndexSet;

use crate::base::Result;
use crate::input::Place;

pub(crate) struct Table {
    /// The name of the table's file.
    pub(super) name: String,
    pub(super) columns: IndexSet<String>,
    pub(super) rows: Vec<Row>,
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

    /// Fails if the row could not be read.
    pub(super) fn check(&self, row: &Row) -> Result<()> {
        match &row.fault {
            Some(fault) => Err(self.place(row.line).error(fault)),
            None => Ok(()),
        }
    }
}
