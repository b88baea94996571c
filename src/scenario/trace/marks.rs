//! Settles what the commas and points within a table's numbers mean.

use std::borrow::Cow;

use csv::StringRecord;

use super::table::{Row, Table};
use crate::scenario::spec::DecimalMark;

const DIGITS_PER_GROUP: usize = 3;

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

/// Returns a row whose number has a point, if every point in the column may set off thousands, as
/// in `1.024`.
pub(super) fn row_with_ambiguous_point(table: &Table, column: usize) -> Option<&Row> {
    let is_ambiguous = |cell| meaning_of('.', cell) == Some(MarkMeaning::Ambiguous);
    let mut with_point = table.cells_in(column).filter(|cell| cell.contains('.'));
    if !table.may_have_thousands_points || !with_point.all(is_ambiguous) {
        return None;
    }
    table
        .rows
        .iter()
        .find(|row| row.cell(column).is_some_and(is_ambiguous))
}

/// Turns the commas into points in each column that has decimal commas.
pub(super) fn replace_decimal_commas(table: &mut Table) {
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

/// Returns a number with a decimal point and without thousands separators. A cell that is no bare
/// number stays as it is.
pub(super) fn plain_number(cell: &str, mark: DecimalMark) -> Result<Cow<'_, str>, String> {
    if !cell
        .chars()
        .all(|c| c.is_ascii_digit() || ",.-".contains(c))
    {
        return Ok(cell.into());
    }
    let (decimal, separator) = match mark {
        DecimalMark::Point => ('.', ','),
        DecimalMark::Comma => (',', '.'),
    };
    let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, ""));
    let mut later_groups = whole.split(separator).skip(1);
    if whole.starts_with('0') && whole.contains(separator)
        || fraction.contains(separator)
        || later_groups.any(|group| group.len() != DIGITS_PER_GROUP)
    {
        return Err(format!(
            "`{cell}` does not fit `decimalMark`; write it like 1{separator}024{decimal}5"
        ));
    }
    Ok(cell.replace(separator, "").replace(decimal, ".").into())
}
