//! Reads JSON Lines into a table. Each line's object is a row, and each field that any object has
//! is a column.

use serde_json::{Map, Value};

use super::table::{Row, Table};
use crate::base::{Result, WarningCode, Warnings};
use crate::input::{lines, parse_json_noting_repeats};
use crate::scenario::footprint::MemoryWatch;

pub(super) fn read(table: &mut Table, text: &str, warnings: &mut Warnings) -> Result<()> {
    let mut memory_watch = MemoryWatch::for_items(lines(text).count(), "lines");
    for (line, text) in (1..).zip(lines(text)) {
        if text.trim().is_empty() {
            continue;
        }
        memory_watch
            .add_one()
            .map_err(|problem| table.place(line).error(problem))?;
        let mut cells = Vec::new();
        let fault = match parse_json_noting_repeats(text) {
            Ok((Value::Object(fields), has_repeat)) => {
                if has_repeat {
                    let message = "a key is given twice, and its last value counts; remove one";
                    warnings.raise(
                        WarningCode::RepeatedKey,
                        format!("{}: {message}", table.place(line)),
                    );
                }
                flatten(table, "", fields, &mut cells);
                None
            }
            Ok(_) => Some("not a JSON object; write one object a line".into()),
            Err(error) => Some(explain(&error).into()),
        };
        table.rows.push(Row {
            line,
            cells: cells.into(),
            fault,
        });
    }
    // If no row has given a column, nothing else can be checked, so the first row's fault is
    // reported now.
    if table.columns.is_empty()
        && let Some(first) = table.rows.first()
    {
        table.check(first)?;
    }
    Ok(())
}

/// Puts an object's fields into `cells`, and adds the columns that are new. The field `cpu` within
/// `requests` is the column `requests.cpu`.
fn flatten(table: &mut Table, prefix: &str, fields: Map<String, Value>, cells: &mut Vec<String>) {
    for (key, value) in fields {
        let text = match value {
            Value::Object(inner) => {
                flatten(table, &format!("{prefix}{key}."), inner, cells);
                continue;
            }
            Value::Null => String::new(),
            Value::String(text) => text.trim().to_owned(),
            other => other.to_string(),
        };
        let (column, _) = table.columns.insert_full(format!("{prefix}{key}"));
        cells.resize(cells.len().max(column + 1), String::new());
        cells[column] = text;
    }
}

/// Returns the error message for a line that is not valid JSON. serde_json's own message is not
/// shown, because it would call every line of the file line 1.
fn explain(error: &serde_json::Error) -> String {
    let problem = if error.is_eof() {
        "it is still open at the end of the line".to_owned()
    } else {
        format!("it cannot be read from column {} on", error.column())
    };
    format!("not a JSON object: {problem}; write one object a line")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Source;

    #[test]
    fn a_broken_row_names_its_own_line_and_no_other() {
        let source = Source::new("t", "{\"cpu\": 1}\n{\"cpu\": 1,}\n{\"cpu\": 1\n");
        let table = Table::parse(&source, &[], &mut Warnings::default()).unwrap();
        for (row, line, problem) in [
            (1, 2, "it cannot be read from column 11 on"),
            (2, 3, "it is still open at the end of the line"),
        ] {
            assert_eq!(
                table.check(&table.rows[row]).unwrap_err().to_string(),
                format!("t:{line}: not a JSON object: {problem}; write one object a line")
            );
        }
    }
}
