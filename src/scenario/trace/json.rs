//! Reads JSON Lines, or a JSON list, into a table. Each object is a row, and each field that any
//! object has is a column.

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::table::{Row, Table};
use crate::base::Result;
use crate::input::{count_line_ends, lines, parse_json_noting_repeats};
use crate::scenario::footprint::MemoryWatch;

pub(super) fn read_lines(table: &mut Table, text: &str) -> Result<()> {
    let objects = (1..).zip(lines(text));
    read_objects(
        table,
        objects
            .filter(|(_, text)| !text.trim().is_empty())
            .collect(),
    )
}

pub(super) fn read_list(table: &mut Table, text: &str) -> Result<()> {
    let items: Vec<&RawValue> = serde_json::from_str(text).map_err(|error| {
        let message = format!("not a JSON list: {error}; mend it, or write one object a line");
        table.place(error.line() as u64).error(message)
    })?;
    let mut objects = Vec::new();
    let mut line = 1;
    let mut previous_start = 0;
    for item in items {
        let start = item.get().as_ptr().addr() - text.as_ptr().addr();
        line += count_line_ends(&text[previous_start..start]) as u64;
        previous_start = start;
        objects.push((line, item.get()));
    }
    read_objects(table, objects)
}

/// Reads the text of each object, which comes with its line.
fn read_objects(table: &mut Table, objects: Vec<(u64, &str)>) -> Result<()> {
    let mut memory_watch = MemoryWatch::for_items(objects.len(), "lines");
    for (line, text) in objects {
        memory_watch
            .add_one()
            .map_err(|problem| table.place(line).error(problem))?;
        let mut cells = Vec::new();
        let fault = match parse_json_noting_repeats(text) {
            Ok((Value::Object(fields), has_repeat)) => {
                flatten(table, "", fields, &mut cells);
                has_repeat.then(|| "a key is given twice; remove one".into())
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
/// `requests` is the column `requests.cpu`. A list `gpus` gives `gpus.length`, and its first item
/// `gpus.0`.
fn flatten(table: &mut Table, prefix: &str, fields: Map<String, Value>, cells: &mut Vec<String>) {
    for (key, value) in fields {
        let text = match value {
            Value::Object(inner) => {
                flatten(table, &format!("{prefix}{key}."), inner, cells);
                continue;
            }
            Value::Array(items) => {
                let mut parts = Map::from_iter([("length".to_owned(), items.len().into())]);
                parts.extend(
                    items
                        .into_iter()
                        .next()
                        .map(|first| ("0".to_owned(), first)),
                );
                flatten(table, &format!("{prefix}{key}."), parts, cells);
                // The list's own column must not seem empty, or a list of amounts would go unseen.
                "[…]".to_owned()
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
    use crate::base::Warnings;
    use crate::input::Source;
    use crate::scenario::spec::TraceSpec;
    use crate::scenario::trace::Mapping;

    #[test]
    fn a_broken_row_names_its_own_line_and_no_other() {
        let source = Source::new("t", "{\"cpu\": 1}\n{\"cpu\": 1,}\n{\"cpu\": 1\n");
        let table = Table::parse(
            &source,
            &Mapping::default(),
            &TraceSpec::default(),
            &mut Warnings::default(),
        )
        .unwrap();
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
