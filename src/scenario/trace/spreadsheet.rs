//! Reads CSV into a table, as spreadsheets save it: with commas, semicolons or tabs, titles above
//! the header, totals below the data, and decimal commas.

use std::cmp::Reverse;

use csv::StringRecord;

use super::footer::drop_footer;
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
    let mut memory_watch = MemoryWatch::for_items(lines(text).count(), "lines");
    for row in rows(text, header.separator) {
        let mut row =
            row.map_err(|error| Error::input(format!("{}: not valid CSV: {error}", table.name)))?;
        memory_watch
            .add_one()
            .map_err(|problem| table.place(row.line).error(problem))?;
        if row.line == header_line {
            read_header(table, &row)?;
        } else if row.line > header_line {
            let found = row.cells.len();
            let wanted = table.columns.len();
            if found != wanted {
                let fix = "give every row all its cells, and quote a cell that holds a separator";
                let fault = format!(
                    "{found} cells, but the header on line {header_line} has {wanted}; {fix}"
                );
                row.fault = Some(fault.into());
            }
            table.rows.push(row);
        }
    }
    check_quotes_closed(table, text)?;
    if header.separator != b',' {
        warn_of_ambiguous_points(table, warnings);
        replace_decimal_commas(table);
    }
    drop_footer(table, holds_amounts, warnings);
    Ok(())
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

fn read_header(table: &mut Table, header: &Row) -> Result<()> {
    for (nth, name) in (1..).zip(&header.cells) {
        let name = if name.is_empty() {
            format!("(column {nth})")
        } else {
            name.to_owned()
        };
        if let Some(name) = table.columns.replace(name) {
            let message = format!("two columns are named `{name}`; rename one");
            return Err(table.place(header.line).error(message));
        }
    }
    Ok(())
}

/// What a comma or a point within a number can mean.
#[derive(PartialEq, Eq)]
enum MarkMeaning {
    /// The mark can only be a decimal mark, as in `0,5`.
    Decimal,
    /// The mark may also be a thousands separator, as in `1,024`.
    Ambiguous,
}

/// Tells what `mark` means in a cell. Returns `None` unless the cell is a number with one such
/// mark.
fn meaning_of(mark: char, cell: &str) -> Option<MarkMeaning> {
    let (whole, fraction) = cell.strip_prefix('-').unwrap_or(cell).split_once(mark)?;
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    if fraction.len() == 3 && whole.len() <= 3 && !whole.starts_with('0') {
        Some(MarkMeaning::Ambiguous)
    } else {
        Some(MarkMeaning::Decimal)
    }
}

/// A column has decimal commas if one of its numbers can be read in no other way, and no cell has a
/// point.
fn has_decimal_commas(table: &Table, column: usize) -> bool {
    let has_decimal_comma = |cell| meaning_of(',', cell) == Some(MarkMeaning::Decimal);
    !table.cells_in(column).any(|cell| cell.contains('.'))
        && table.cells_in(column).any(has_decimal_comma)
}

/// Warns of each column in which every point might be a thousands separator, as in `1.024`.
fn warn_of_ambiguous_points(table: &Table, warnings: &mut Warnings) {
    let is_ambiguous = |cell| meaning_of('.', cell) == Some(MarkMeaning::Ambiguous);
    for (column, name) in table.columns.iter().enumerate() {
        let mut with_point = table.cells_in(column).filter(|cell| cell.contains('.'));
        if let Some(first) = with_point.next()
            && is_ambiguous(first)
            && with_point.all(is_ambiguous)
        {
            let fix = "is read as a decimal fraction; if its point sets off thousands, remove it";
            let message = format!("{}: {name}: `{first}` {fix}", table.name);
            warnings.raise(WarningCode::AmbiguousNumber, message);
        }
    }
}

/// Turns the commas into points in each column that has decimal commas.
fn replace_decimal_commas(table: &mut Table) {
    let has_commas: Vec<bool> = (0..table.columns.len())
        .map(|column| has_decimal_commas(table, column))
        .collect();
    if !has_commas.contains(&true) {
        return;
    }
    for row in table.rows.iter_mut().filter(|row| row.fault.is_none()) {
        let mended = row.cells.iter().zip(&has_commas).map(|(cell, has_commas)| {
            if *has_commas && meaning_of(',', cell).is_some() {
                cell.replace(',', ".")
            } else {
                cell.to_owned()
            }
        });
        row.cells = mended.collect::<StringRecord>();
    }
}
