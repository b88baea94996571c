//! Finds a table's columns: those that a mapping names, or else those with customary names.

use indexmap::IndexMap;

use super::table::{Row, Table};
use crate::manifest::input::{Place, ShortOrLong, choices};
use crate::manifest::names::{check_label_key, check_resource_name};
use crate::model::{Result, Warnings};
use crate::scenario::spec::ColumnSpec;

/// Column, resource and unit.
const RESOURCE_COLUMNS: [(&str, &str, &str); 5] = [
    ("cpu", "cpu", ""),
    ("cpu_milli", "cpu", "m"),
    ("memory", "memory", ""),
    ("memory_mib", "memory", "Mi"),
    ("ephemeral-storage", "ephemeral-storage", ""),
];

#[derive(Clone)]
pub(super) struct Column<'a> {
    table: &'a Table,
    index: usize,
    unit: String,
}

impl Column<'_> {
    /// `parse` is given the cell and the column's unit. An empty cell gives `None`.
    pub fn read<'r, T>(
        &self,
        row: &'r Row,
        parse: impl FnOnce(&'r str, &str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let parsed = row.cell(self.index).map(|cell| parse(cell, &self.unit));
        parsed.transpose().map_err(|problem| self.place(row).error(problem))
    }

    pub fn place(&self, row: &Row) -> Place {
        self.table.place(row.line).key(self.table.columns[self.index].clone())
    }
}

/// Reads a column that the table may not have.
pub(super) fn read<'r, T>(
    column: &Option<Column<'_>>,
    row: &'r Row,
    parse: impl FnOnce(&'r str, &str) -> Result<T, String>,
) -> Result<Option<T>> {
    column.as_ref().map_or(Ok(None), |column| column.read(row, parse))
}

/// Hands out columns. Those that a mapping names must be taken first.
pub(super) struct Layout<'a> {
    table: &'a Table,
    is_taken: Vec<bool>,
}

pub(super) type Keyed<'a> = IndexMap<String, Column<'a>>;

impl<'a> Layout<'a> {
    pub fn of(table: &'a Table) -> Self {
        Self { table, is_taken: vec![false; table.columns.len()] }
    }

    fn take(&mut self, index: usize, unit: &str) -> Column<'a> {
        self.is_taken[index] = true;
        Column { table: self.table, index, unit: unit.to_owned() }
    }

    fn free(&self) -> impl Iterator<Item = (usize, &'a str)> {
        self.table.columns.iter().map(String::as_str).enumerate().filter(|(index, _)| !self.is_taken[*index])
    }

    pub fn mapped(&mut self, spec: &ColumnSpec, place: &Place) -> Result<Column<'a>> {
        let (name, unit) = match spec {
            ShortOrLong::Short(name) => (name, ""),
            ShortOrLong::Long(long) => (&long.column, long.unit.as_str()),
        };
        let Table { name: file, columns, .. } = self.table;
        let fix = || choices(name, columns.iter().map(String::as_str));
        let index = columns
            .get_index_of(name)
            .ok_or_else(|| place.error(format!("{file} has no column `{name}`; {}", fix())))?;
        Ok(self.take(index, unit))
    }

    /// The first of these that the table has, in any letter case.
    pub fn named(&mut self, names: &[&str]) -> Option<Column<'a>> {
        let find = |name: &&str| self.free().find(|(_, column)| same_name(column, name));
        names.iter().find_map(find).map(|(index, _)| self.take(index, ""))
    }

    /// Adds the columns that are named as resources are, bare or after `prefix`.
    pub fn add_resources(&mut self, prefix: &str, resources: &mut Keyed<'a>) {
        for (index, column) in self.free().collect::<Vec<_>>() {
            let name = column.strip_prefix(prefix).unwrap_or(column);
            let customary = RESOURCE_COLUMNS.iter().find(|(known, ..)| same_name(name, known));
            let spelt_out =
                || (!name.starts_with("labels.") && check_resource_name(name).is_ok()).then_some((name, ""));
            if let Some((resource, unit)) = customary.map(|(_, resource, unit)| (*resource, *unit)).or_else(spelt_out)
                && !resources.contains_key(resource)
            {
                resources.insert(resource.to_owned(), self.take(index, unit));
            }
        }
    }

    /// Adds the columns that are named `labels.KEY`.
    pub fn add_labels(&mut self, labels: &mut Keyed<'a>) {
        for (index, column) in self.free().collect::<Vec<_>>() {
            if let Some(key) =
                column.strip_prefix("labels.").filter(|key| check_label_key(key).is_ok() && !labels.contains_key(*key))
            {
                labels.insert(key.to_owned(), self.take(index, ""));
            }
        }
    }

    /// `expected` are columns that are known to have no bearing.
    pub fn warn_of_unread(&self, expected: &[&str], warnings: &mut Warnings) {
        let is_of_note = |(index, name): &(usize, &str)| {
            !expected.iter().any(|known| same_name(name, known))
                && self.table.rows.iter().any(|row| row.cell(*index).is_some())
        };
        let unread: Vec<&str> = self.free().filter(is_of_note).map(|(_, name)| name).collect();
        if !unread.is_empty() {
            let message = format!("{}: these columns were passed over: {}", self.table.name, unread.join(", "));
            warnings.raise("unread-column", message);
        }
    }
}

fn same_name(written: &str, known: &str) -> bool {
    let plain = |c: char| if matches!(c, ' ' | '-') { '_' } else { c.to_ascii_lowercase() };
    written.chars().map(plain).eq(known.chars().map(plain))
}
