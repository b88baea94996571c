//! Reads CSV into a table, as spreadsheets save it: with commas, semicolons or tabs, and titles
//! above the header.

use std::cmp::Reverse;

use super::table::{IsAmountColumn, Row, Table};
use crate::base::{Error, Result, WarningCode, Warnings};
use crate::input::{count_line_ends, lines};
use crate::scenario::footprint::MemoryWatch;

/// The header is looked for among this many rows at the top.
const MAX_TITLE_ROWS: usize = 30;
const USUAL_SEPARATORS: &[u8] = b",;\t";

pub(super) fn read(
    table: &mut Table,
    text: &str,
    holds_amounts: IsAmountColumn<'_>,
    warnings: &mut Warnings,
) -> Result<()> {
    let header = find_header(text, holds_amounts);
    let header_line = header.line;
    if header.title_rows > 0 {
        let message = format!(
            "{}: the rows above the header on line {header_line} were passed over",
            table.name
        );
        warnings.raise(WarningCode::UnreadRow, message);
    }
    let mut body = rows(text, header.separator)
        .skip_while(|row| row.as_ref().is_ok_and(|row| row.line < header_line));
    if let Some(first) = body.next() {
        let first = first.map_err(|error| invalid(table, &error))?;
        name_columns(table, first.cells.iter(), header_line)?;
    }
    read_body(
        table,
        text,
        header.separator,
        body,
        &format!("the header on line {header_line}"),
    )
}

/// Reads a table whose first row is data. Without `names`, the columns are known by their numbers.
pub(super) fn read_without_header(table: &mut Table, text: &str, names: &[String]) -> Result<()> {
    let stated = stated_separator(text);
    let body = |separator| rows(text, separator).skip(usize::from(stated.is_some()));
    let width = |separator| match body(separator).next() {
        Some(Ok(first)) => first.cells.len(),
        _ => 0,
    };
    // Commas come last, because they may also be decimal marks.
    let splits_every_row = |separator: &u8| {
        let mut top_rows = body(*separator).take(MAX_TITLE_ROWS).map_while(Result::ok);
        top_rows.all(|row| row.cells.len() > 1)
    };
    let found = b"\t;".iter().copied().find(splits_every_row);
    let separator = stated.or(found).unwrap_or(b',');
    if names.is_empty() {
        name_columns(table, std::iter::repeat_n("", width(separator)), 1)?;
        read_body(table, text, separator, body(separator), "the first row")
    } else {
        name_columns(table, names.iter().map(String::as_str), 1)?;
        read_body(
            table,
            text,
            separator,
            body(separator),
            "the step's `header`",
        )
    }
}

/// Reads the rows of data. `model` says what has given the number of columns.
fn read_body(
    table: &mut Table,
    text: &str,
    separator: u8,
    body: impl Iterator<Item = csv::Result<Row>>,
    model: &str,
) -> Result<()> {
    let mut memory_watch = MemoryWatch::for_items(lines(text).count(), "lines");
    for row in body {
        let mut row = row.map_err(|error| invalid(table, &error))?;
        memory_watch
            .add_one()
            .map_err(|problem| table.place(row.line).error(problem))?;
        let found = row.cells.len();
        let wanted = table.columns.len();
        if found != wanted {
            let fix = "give every row all its cells, and quote a cell that holds a separator";
            let cells = if found == 1 { "cell" } else { "cells" };
            row.fault = Some(format!("{found} {cells}, but {model} has {wanted}; {fix}").into());
        }
        table.rows.push(row);
    }
    check_quotes_closed(table, text)?;
    table.may_have_thousands_points = separator != b',' && table.decimal_mark.is_none();
    Ok(())
}

fn invalid(table: &Table, error: &csv::Error) -> Error {
    Error::input(format!("{}: not valid CSV: {error}", table.name))
}

/// Refuses a last cell that lacks its closing quote, and so has taken in all the rows below it.
fn check_quotes_closed(table: &Table, text: &str) -> Result<()> {
    if let Some(row) = table.rows.last()
        && let Some(last_cell) = row.cells.iter().next_back()
        && count_line_ends(last_cell) > 0
        && text.matches('"').count() % 2 == 1
    {
        let message = "a quote is never closed; close it, or remove it";
        return Err(table.place(row.line).error(message));
    }
    Ok(())
}

/// Returns the rows that are not blank, each with its line.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = csv::Result<Row>> {
    let records = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes())
        .into_records();
    let mut previous_start = 0;
    let mut line = 1;
    let rows = records.map(move |record| {
        let cells = record?;
        // The reader's own position lies before any blank lines that it skipped.
        let position = cells
            .position()
            .map_or(previous_start, |position| position.byte() as usize);
        let start = text.len() - text[position..].trim_start_matches(['\r', '\n']).len();
        line += count_line_ends(&text[previous_start..start]) as u64;
        previous_start = start;
        Ok(Row {
            line,
            cells,
            fault: None,
        })
    });
    let is_blank = |row: &Row| row.cells.iter().all(str::is_empty);
    rows.filter(move |row: &csv::Result<Row>| !row.as_ref().is_ok_and(is_blank))
}

struct Header {
    separator: u8,
    line: u64,
    /// How many rows stand above the header.
    title_rows: usize,
}

/// How much a row looks like the header, with the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    /// The row has several cells, and one of them names a column of resource amounts.
    NamesAmountColumn,
    /// The row's only cell names a column of resource amounts. A lone `CPU` may also be a title.
    LoneAmountColumn,
    Other,
}

/// Finds the header and its separator. The header is the first row that names a column of resource
/// amounts, or else the very first row, whose errors will then be reported. Among the ways to split
/// that row, the one that gives the most cells wins.
fn find_header(text: &str, holds_amounts: IsAmountColumn<'_>) -> Header {
    let stated = stated_separator(text);
    let separators = if stated.is_some() {
        stated.as_slice()
    } else {
        USUAL_SEPARATORS
    };
    let mut candidates = Vec::new();
    for &separator in separators {
        let top_rows = rows(text, separator)
            .skip(usize::from(stated.is_some()))
            .take(MAX_TITLE_ROWS)
            .map_while(Result::ok);
        for (title_rows, Row { line, cells, .. }) in top_rows.enumerate() {
            let is_data = title_rows > 0 && cells.iter().any(|cell| cell.parse::<u64>().is_ok());
            let likeness = if is_data || !cells.iter().any(holds_amounts) {
                Likeness::Other
            } else if cells.len() == 1 {
                Likeness::LoneAmountColumn
            } else {
                Likeness::NamesAmountColumn
            };
            let header = Header {
                separator,
                line,
                title_rows,
            };
            candidates.push(((likeness, line, Reverse(cells.len())), header));
        }
    }
    match candidates.into_iter().min_by_key(|(rank, _)| *rank) {
        Some((_, header)) => header,
        // The text has no rows. No line is below this header, so the table stays empty.
        None => Header {
            separator: b',',
            line: u64::MAX,
            title_rows: 0,
        },
    }
}

/// Returns the separator that an opening line such as `sep=;` states, as Excel understands it.
fn stated_separator(text: &str) -> Option<u8> {
    let opening = lines(text).find(|line| !line.trim().is_empty())?;
    let (prefix, rest) = opening
        .trim_matches(['"', ' '])
        .split_at_checked("sep=".len())?;
    let separator = *rest.as_bytes().first()?;
    (prefix.eq_ignore_ascii_case("sep=") && separator.is_ascii()).then_some(separator)
}

fn name_columns<'a>(
    table: &mut Table,
    names: impl Iterator<Item = &'a str>,
    line: u64,
) -> Result<()> {
    for (nth, name) in (1..).zip(names) {
        let name = if name.is_empty() {
            format!("(column {nth})")
        } else {
            name.to_owned()
        };
        if let Some(name) = table.columns.replace(name) {
            let message = format!("two columns are named `{name}`; rename one");
            return Err(table.place(line).error(message));
        }
    }
    Ok(())
}
