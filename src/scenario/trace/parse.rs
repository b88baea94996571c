//! Tells which format a file has, and reads it into a [`Table`].

use indexmap::IndexSet;

use super::layout::is_amount_column;
use super::marks::replace_decimal_commas;
use super::table::Table;
use super::totals::settle_totals;
use super::{json, spreadsheet, swf};
use crate::base::{Error, Result, Warnings};
use crate::input::{Source, lines};
use crate::scenario::spec::{ColumnId, ColumnSpec, TraceSpec};

/// A JSON object within this many lines shows that the file was meant to be JSON Lines.
const MAX_LINES_TO_FIRST_OBJECT: usize = 5;

/// What a step's mapping of columns says of a table's header.
#[derive(Default)]
pub(crate) struct Mapping {
    /// The names of the columns, if the step gives them.
    header: Vec<String>,
    has_column_numbers: bool,
    /// The columns that are mapped to requests or capacities. They help to find the header.
    amount_columns: Vec<String>,
}

impl Mapping {
    pub fn of_pods(spec: &TraceSpec) -> Self {
        let columns = &spec.columns;
        Self::new(&columns.header, columns.all(), columns.requests.values())
    }

    pub fn of_nodes(spec: &TraceSpec) -> Self {
        match &spec.node_columns {
            Some(columns) => Self::new(&columns.header, columns.all(), columns.capacity.values()),
            None => Self::default(),
        }
    }

    fn new<'a>(
        header: &[String],
        mut all: impl Iterator<Item = &'a ColumnSpec>,
        amounts: impl Iterator<Item = &'a ColumnSpec>,
    ) -> Self {
        let mut amount_columns = Vec::new();
        for spec in amounts {
            if let ColumnId::Name(name) = spec.long_form().column {
                amount_columns.push(name);
            }
        }
        Self {
            header: header.to_vec(),
            has_column_numbers: all
                .any(|spec| matches!(spec.long_form().column, ColumnId::Number(_))),
            amount_columns,
        }
    }

    fn says_there_is_no_header(&self) -> bool {
        self.has_column_numbers || !self.header.is_empty()
    }
}

impl Table {
    pub fn parse(
        source: &Source,
        mapping: &Mapping,
        spec: &TraceSpec,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let mut table = Self {
            name: source.name.clone(),
            columns: IndexSet::new(),
            rows: Vec::new(),
            decimal_mark: spec.decimal_mark,
            may_have_thousands_points: false,
        };
        let text = source.text.as_str();
        let content = text.trim_start();
        let is_json = content.starts_with(['{', '[']);
        if is_json && mapping.says_there_is_no_header() {
            let message = "JSON names its own columns; map them by name, and give no `header`";
            return Err(table.place(1).error(message));
        }
        if content.starts_with('{') {
            json::read_lines(&mut table, text)?;
        } else if content.starts_with('[') {
            json::read_list(&mut table, text)?;
        } else if has_json_near_top(text) {
            let message = "JSON holds nothing but its objects; remove what is above the first";
            return Err(table.place(1).error(message));
        } else if mapping.header.is_empty() && swf::is_swf(text) {
            swf::read(&mut table, text, warnings)?;
        } else {
            let holds_amounts = |cell: &str| is_amount_column(cell, &mapping.amount_columns);
            if mapping.says_there_is_no_header() {
                spreadsheet::read_without_header(&mut table, text, &mapping.header)?;
            } else {
                spreadsheet::read(&mut table, text, &holds_amounts, warnings)?;
            }
            table.empty_cells(&spec.empty_cells);
            if table.may_have_thousands_points {
                replace_decimal_commas(&mut table);
            }
            settle_totals(&mut table, spec.total_rows, &holds_amounts, warnings)?;
        }
        table.empty_cells(&spec.empty_cells);
        if table.rows.is_empty() {
            return Err(Error::input(format!(
                "{}: has no rows; give CSV with a header, or JSON Lines",
                table.name
            )));
        }
        Ok(table)
    }
}

fn has_json_near_top(text: &str) -> bool {
    let is_json = |line: &str| {
        let line = line.trim();
        line == "[" || line.starts_with("[{") || (line.starts_with("{\"") && line.ends_with('}'))
    };
    lines(text).take(MAX_LINES_TO_FIRST_OBJECT).any(is_json)
}
