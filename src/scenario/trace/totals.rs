//! Finds the totals and remarks that spreadsheets have among and below their data. A pod or a node
//! may look just like a total, so only the user can say which it is.

use std::collections::BTreeSet;

use super::table::{IsAmountColumn, Row, Table};
use crate::base::{Result, WarningCode, Warnings};
use crate::k8s::Quantity;
use crate::scenario::spec::TotalRows;

/// The row of totals is looked for among this many rows at the end.
const MAX_FOOTER_ROWS: usize = 6;
/// A total may be off by this share, since a spreadsheet rounds what it shows.
const SUM_TOLERANCE: f64 = 0.01;
const MIN_WORDS_OF_REMARK: usize = 3;
const TOTAL_WORDS: [&str; 8] = [
    "total",
    "totals",
    "subtotal",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "ergebnis",
];
const STATISTIC_WORDS: [&str; 9] = [
    "mean",
    "average",
    "avg",
    "median",
    "min",
    "max",
    "count",
    "mittelwert",
    "durchschnitt",
];

/// Whether a cell is one of `words`, with or without a colon.
fn is_word(cell: &str, words: &[&str]) -> bool {
    words
        .iter()
        .any(|word| cell.trim_end_matches(':').eq_ignore_ascii_case(word))
}

fn has_word(row: &Row, words: &[&str]) -> bool {
    row.cells.iter().any(|cell| is_word(cell, words))
}

fn begins_with_word(row: &Row, words: &[&str]) -> bool {
    row.cell(0).is_some_and(|cell| is_word(cell, words))
}

fn amount(row: &Row, column: usize) -> Option<f64> {
    Some(row.cell(column)?.parse::<Quantity>().ok()?.millis() as f64)
}

/// Whether `row` has an amount in every column in which all rows of `data` have one, and is not
/// named like a total or a statistic.
fn looks_like_data(row: &Row, data: &[Row]) -> bool {
    let columns = 0..data.first().map_or(0, |first| first.cells.len());
    let mut filled = columns
        .filter(|column| data.iter().all(|row| amount(row, *column).is_some()))
        .peekable();
    let is_statistic = has_word(row, &TOTAL_WORDS) || has_word(row, &STATISTIC_WORDS);
    !is_statistic && filled.peek().is_some() && filled.all(|column| amount(row, column).is_some())
}

/// Does with the rows that may be totals as `choice` says, and fails if there is no choice. Then it
/// drops the remarks at the end.
pub(super) fn settle_totals(
    table: &mut Table,
    choice: Option<TotalRows>,
    holds_amounts: IsAmountColumn<'_>,
    warnings: &mut Warnings,
) -> Result<()> {
    let mut lines = lines_that_may_be_totals(&table.rows);
    let (above, remarks) = table
        .rows
        .split_at(table.rows.len() - count_remarks(table, holds_amounts));
    // A remark cannot be told from a pod with empty cells if it is as short as a name, or if the
    // names of pods have spaces too. `keep` reads every row, so the user who is asked about totals
    // has to hear of the remarks too.
    let is_short = |row: &Row| row.cells[0].split_whitespace().count() < MIN_WORDS_OF_REMARK;
    let may_be_data = choice == Some(TotalRows::Keep)
        || !lines.is_empty()
        || remarks.iter().any(is_short)
        || above
            .iter()
            .any(|row| !lines.contains(&row.line) && has_several_words(row));
    if may_be_data {
        lines.extend(remarks.iter().map(|row| row.line));
    }
    let listed: Vec<String> = lines.iter().map(u64::to_string).collect();
    let listed = listed.join(", ");
    match (lines.first(), choice) {
        (None, _) | (_, Some(TotalRows::Keep)) => {}
        (Some(first), None) => {
            return Err(table.place(*first).error(format!(
                "these lines may be totals or remarks: {listed}; remove them, or give the \
                 step `totalRows: skip` to pass over them all, or `totalRows: keep` to read them"
            )));
        }
        (Some(_), Some(TotalRows::Skip)) => {
            table.rows.retain(|row| !lines.contains(&row.line));
            let message = format!(
                "{}: these lines were passed over as totals: {listed}",
                table.name
            );
            warnings.raise(WarningCode::UnreadRow, message);
        }
    }
    if may_be_data {
        return Ok(());
    }
    let end = table.rows.len() - count_remarks(table, holds_amounts);
    if let Some(first) = table.rows.get(end) {
        let message = format!(
            "{}:{}: the remark at the end was passed over",
            table.name, first.line
        );
        warnings.raise(WarningCode::UnreadRow, message);
        table.rows.truncate(end);
    }
    Ok(())
}

fn lines_that_may_be_totals(rows: &[Row]) -> BTreeSet<u64> {
    let mut lines = BTreeSet::new();
    let mut section_start = 0;
    for (index, row) in rows.iter().enumerate() {
        if row.cell(0).is_none() || has_word(row, &TOTAL_WORDS) {
            if begins_with_word(row, &TOTAL_WORDS) || is_totals(row, &rows[section_start..index]) {
                lines.insert(row.line);
            }
            section_start = index + 1;
        }
    }
    let footer = find_totals(rows).unwrap_or(rows.len());
    lines.extend(rows[footer..].iter().map(|row| row.line));
    let statistics = rows
        .iter()
        .rev()
        .take_while(|row| begins_with_word(row, &STATISTIC_WORDS));
    lines.extend(statistics.map(|row| row.line));
    lines
}

/// Returns the index of the first row of totals near the end that has no data below it.
fn find_totals(rows: &[Row]) -> Option<usize> {
    let first_candidate = rows.len().saturating_sub(MAX_FOOTER_ROWS);
    (first_candidate..rows.len()).find(|&index| {
        let above = &rows[..index];
        let below = &rows[index + 1..];
        is_totals(&rows[index], above) && !below.iter().any(|row| looks_like_data(row, above))
    })
}

/// Counts the rows at the end that hold only a remark. Where the first column holds amounts, text
/// in it is an invalid cell, not a remark.
fn count_remarks(table: &Table, holds_amounts: IsAmountColumn<'_>) -> usize {
    if table
        .columns
        .first()
        .is_none_or(|first| holds_amounts(first))
    {
        return 0;
    }
    table
        .rows
        .iter()
        .rev()
        .take_while(|row| is_remark(row))
        .count()
}

/// Whether the row has several words in its first cell, and nothing in the others.
fn is_remark(row: &Row) -> bool {
    let has_only_first_cell =
        row.fault.is_none() && row.cells.len() > 1 && row.cells.iter().skip(1).all(str::is_empty);
    has_only_first_cell && has_several_words(row)
}

/// Whether the first cell has several words, and so is not a date with a time of day.
fn has_several_words(row: &Row) -> bool {
    let Some((first, rest)) = row.cell(0).and_then(|cell| cell.split_once(' ')) else {
        return false;
    };
    !(first.starts_with(char::is_numeric) && rest.starts_with(char::is_numeric))
}

/// Whether `row` sums up the rows `above`. Either it has a word such as "total" and the sum of some
/// column, or it is the only row without a name and holds nothing but sums.
fn is_totals(row: &Row, above: &[Row]) -> bool {
    let is_sum = |column| {
        let sum: f64 = above.iter().filter_map(|row| amount(row, column)).sum();
        amount(row, column)
            .is_some_and(|total| sum > 0.0 && (total / sum - 1.0).abs() < SUM_TOLERANCE)
    };
    let mut filled = (0..row.cells.len()).filter(|column| row.cell(*column).is_some());
    if has_word(row, &TOTAL_WORDS) {
        return filled.any(is_sum);
    }
    let is_named = |row: &Row| row.cell(0).is_some() && amount(row, 0).is_none();
    row.cell(0).is_none() && above.len() > 1 && above.iter().all(is_named) && filled.all(is_sum)
}
