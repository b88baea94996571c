//! Tells whether a file is CSV or JSON Lines, and reads it into a [`Table`].

use indexmap::IndexSet;

use super::layout::is_amount_column;
use super::table::Table;
use super::{json_lines, spreadsheet};
use crate::base::{Error, Result, Warnings};
use crate::input::{Source, lines};

/// A JSON object within this many lines shows that the file was meant to be JSON Lines.
const MAX_LINES_TO_FIRST_OBJECT: usize = 5;

impl Table {
    /// Parses a file's text. `mapped` are the columns that the scenario maps to requests. They help
    /// to find the header.
    pub fn parse(source: &Source, mapped: &[&str], warnings: &mut Warnings) -> Result<Self> {
        let mut table = Self {
            name: source.name.clone(),
            columns: IndexSet::new(),
            rows: Vec::new(),
        };
        let text = source.text.as_str();
        let content = text.trim_start();
        if content.starts_with('{') {
            json_lines::read(&mut table, text, warnings)?;
        } else if content.starts_with('[') {
            let message = "this is a JSON list; write one object a line, as `jq -c '.[]'` does";
            return Err(table.place(1).error(message));
        } else if has_object_near_top(text) {
            let message = "JSON Lines holds nothing but objects; remove what is above the first";
            return Err(table.place(1).error(message));
        } else {
            let holds_amounts = |cell: &str| is_amount_column(cell, mapped);
            spreadsheet::read(&mut table, text, &holds_amounts, warnings)?;
        }
        if table.rows.is_empty() {
            return Err(Error::input(format!(
                "{}: has no rows; give CSV with a header, or JSON Lines",
                table.name
            )));
        }
        Ok(table)
    }
}

fn has_object_near_top(text: &str) -> bool {
    let is_object = |line: &str| line.starts_with("{\"") && line.trim_end().ends_with('}');
    lines(text).take(MAX_LINES_TO_FIRST_OBJECT).any(is_object)
}
