//! CSV and JSON Lines as one kind of table.

use csv::StringRecord;
use indexmap::IndexSet;
use serde_json::{Map, Value};

use crate::manifest::input::{Place, Source};
use crate::model::{Error, Result};

pub(crate) struct Table {
    pub(super) name: String,
    pub(super) columns: IndexSet<String>,
    pub(super) rows: Vec<Row>,
}

pub(super) struct Row {
    pub line: u64,
    cells: StringRecord,
}

impl Row {
    /// `None` if it is empty.
    pub fn cell(&self, column: usize) -> Option<&str> {
        self.cells.get(column).filter(|cell| !cell.is_empty())
    }
}

impl Table {
    pub fn parse(source: &Source) -> Result<Self> {
        let mut table = Self { name: source.name.clone(), columns: IndexSet::new(), rows: Vec::new() };
        let text = source.text.trim_start_matches('\u{feff}');
        match text.trim_start().chars().next() {
            Some('{') => table.read_json_lines(text)?,
            Some('[') => {
                return Err(table.error(1, "this is a JSON list; write one object a line, as `jq -c '.[]'` does"));
            }
            _ => table.read_csv(text)?,
        }
        if table.rows.is_empty() {
            return Err(Error::input(format!("{}: has no rows; give CSV with a header, or JSON Lines", table.name)));
        }
        Ok(table)
    }

    pub(super) fn place(&self, line: u64) -> Place {
        Place::described(format!("{}:{line}", self.name))
    }

    fn error(&self, line: u64, message: impl std::fmt::Display) -> Error {
        self.place(line).error(message)
    }

    fn read_csv(&mut self, text: &str) -> Result<()> {
        let header = text.lines().find(|line| !line.trim().is_empty()).unwrap_or("");
        let delimiter = [b'\t', b';', b','].into_iter().max_by_key(|mark| header.matches(char::from(*mark)).count());
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter.unwrap_or(b',')).has_headers(false).flexible(true).trim(csv::Trim::All);
        let (mut header_line, mut counted, mut line) = (0, 0, 1);
        for record in builder.from_reader(text.as_bytes()).into_records() {
            let cells = record.map_err(|error| Error::input(format!("{}: not valid CSV: {error}", self.name)))?;
            // The reader's own position lies before any blank lines that it skipped.
            let after = cells.position().map_or(counted, |position| position.byte() as usize);
            let start = text.len() - text[after..].trim_start_matches(['\r', '\n']).len();
            line += text[counted..start].matches('\n').count() as u64;
            counted = start;
            if cells.iter().all(str::is_empty) {
                continue;
            }
            if self.columns.is_empty() {
                header_line = line;
                self.read_header(&cells, line)?;
            } else if cells.len() != self.columns.len() {
                let (found, wanted) = (cells.len(), self.columns.len());
                let fix = "put the header first, give every row all its cells, and quote a cell that holds a separator";
                let problem = format!("{found} cells, but the header on line {header_line} has {wanted}; {fix}");
                return Err(self.error(line, problem));
            } else {
                self.rows.push(Row { line, cells });
            }
        }
        Ok(())
    }

    fn read_header(&mut self, cells: &StringRecord, line: u64) -> Result<()> {
        for (nth, name) in (1..).zip(cells) {
            let name = if name.is_empty() { format!("(column {nth})") } else { name.to_owned() };
            if let Some(name) = self.columns.replace(name) {
                return Err(self.error(line, format!("two columns are named `{name}`; rename one")));
            }
        }
        Ok(())
    }

    fn read_json_lines(&mut self, text: &str) -> Result<()> {
        for (line, text) in (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()) {
            let fields: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
                let problem = error.to_string().replace(" line 1 column", " column");
                self.error(line, format!("not a JSON object: {problem}; write one object a line"))
            })?;
            let mut cells = Vec::new();
            self.flatten("", fields, &mut cells);
            self.rows.push(Row { line, cells: cells.into() });
        }
        Ok(())
    }

    /// The field `cpu` within `requests` is the column `requests.cpu`.
    fn flatten(&mut self, prefix: &str, fields: Map<String, Value>, cells: &mut Vec<String>) {
        for (key, value) in fields {
            let text = match value {
                Value::Object(inner) => {
                    self.flatten(&format!("{prefix}{key}."), inner, cells);
                    continue;
                }
                Value::Null => String::new(),
                Value::String(text) => text.trim().to_owned(),
                other => other.to_string(),
            };
            let (column, _) = self.columns.insert_full(format!("{prefix}{key}"));
            cells.resize(cells.len().max(column + 1), String::new());
            cells[column] = text;
        }
    }
}
