//! Finds a table's columns: those that the scenario's `columns` mapping names, or else those with
//! customary names. It also reports the columns that nothing has read.

use indexmap::IndexMap;

use super::GPU;
use super::column::{Column, ColumnsByKey};
use super::table::Table;
use crate::base::{Error, Result, WarningCode, Warnings};
use crate::input::{Faults, Place, choices, suggestion, typo_of};
use crate::k8s::names::{check_label_key, check_resource_name};
use crate::scenario::spec::{ColumnId, ColumnSpec};

/// A customary name for a column that holds amounts of a resource.
struct ResourceColumn {
    name: &'static str,
    resource: &'static str,
    unit: &'static str,
}

static RESOURCE_COLUMNS: [ResourceColumn; 6] = [
    ResourceColumn::new("cpu", "cpu", ""),
    ResourceColumn::new("cpu_milli", "cpu", "m"),
    ResourceColumn::new("memory", "memory", ""),
    ResourceColumn::new("memory_mib", "memory", "Mi"),
    ResourceColumn::new("ephemeral-storage", "ephemeral-storage", ""),
    ResourceColumn::new(GPU, GPU, ""),
];

impl ResourceColumn {
    const fn new(name: &'static str, resource: &'static str, unit: &'static str) -> Self {
        Self {
            name,
            resource,
            unit,
        }
    }

    fn named(name: &str) -> Option<&'static Self> {
        RESOURCE_COLUMNS
            .iter()
            .find(|known| same_name(name, known.name))
    }
}

/// Hands out a table's columns, and remembers which are taken. The columns that a mapping names
/// must be taken first, so that they are not matched by a customary name instead.
pub(super) struct Layout<'a> {
    table: &'a Table,
    is_taken: Vec<bool>,
    /// The customary names that were looked for and not found. An unread column may be one of them,
    /// misspelt.
    missed_names: Vec<&'static str>,
    /// The columns that were taken for resources only because their name has a slash, as
    /// `cost/hour` does.
    doubtful_resources: Vec<&'a str>,
}

impl<'a> Layout<'a> {
    pub fn of(table: &'a Table) -> Self {
        Self {
            table,
            is_taken: vec![false; table.columns.len()],
            missed_names: Vec::new(),
            doubtful_resources: Vec::new(),
        }
    }

    fn take(&mut self, index: usize, unit: &str) -> Column<'a> {
        self.is_taken[index] = true;
        Column {
            table: self.table,
            index,
            unit: unit.to_owned(),
            is_total: false,
            holds_numbers: false,
        }
    }

    /// Returns the index and the name of each column that is not taken.
    fn free_columns(&self) -> impl Iterator<Item = (usize, &'a str)> {
        let names = self.table.columns.iter().map(String::as_str);
        names
            .enumerate()
            .filter(|(index, _)| !self.is_taken[*index])
    }

    /// Takes the column that the mapping's entry at `place` names.
    pub fn take_mapped(&mut self, spec: &ColumnSpec, place: &Place) -> Result<Column<'a>> {
        let spec = spec.long_form();
        let index = self
            .index_of(&spec.column)
            .map_err(|problem| place.error(problem))?;
        let (name, unit) = (&self.table.columns[index], spec.unit.as_str());
        // A column such as `cpu_milli` has its unit in its name, unless its cells spell theirs out.
        let is_bare_number = |cell: &str| cell != "0" && !cell.ends_with(char::is_alphabetic);
        let needs_unit = unit.is_empty() && self.table.cells_in(index).any(is_bare_number);
        let unit = match ResourceColumn::named(name) {
            Some(customary) if needs_unit => customary.unit,
            _ => unit,
        };
        Ok(Column {
            is_total: spec.total,
            ..self.take(index, unit)
        })
    }

    fn index_of(&self, column: &ColumnId) -> Result<usize, String> {
        let Table {
            name: file,
            columns,
            ..
        } = self.table;
        match column {
            ColumnId::Number(number) if (1..=columns.len()).contains(number) => Ok(number - 1),
            ColumnId::Number(_) => Err(format!(
                "{file} has the columns 1 to {}; use one of those",
                columns.len()
            )),
            ColumnId::Name(name) => columns
                .get_index_of(name)
                .or_else(|| columns.iter().position(|column| same_name(column, name)))
                .ok_or_else(|| {
                    let fix = choices(name, columns.iter().map(String::as_str));
                    format!("{file} has no column `{name}`; {fix}")
                }),
        }
    }

    /// Takes the columns of a mapping from resources, or from label keys, to columns.
    pub fn take_by_key(
        &mut self,
        mapping: &IndexMap<String, ColumnSpec>,
        check_key: fn(&str) -> Result<(), String>,
        place: &Place,
        faults: &mut Faults,
    ) -> ColumnsByKey<'a> {
        let mut columns = ColumnsByKey::new();
        for (key, spec) in mapping {
            let place = place.key(key.clone());
            if let Err(message) = check_key(key) {
                faults.add(&place, message);
            } else if let Some(column) = faults.ok_or_record(self.take_mapped(spec, &place)) {
                columns.insert(key.clone(), column);
            }
        }
        columns
    }

    /// Takes the column of the first of `names` that the table has, in any letter case.
    pub fn take_named(&mut self, names: &[&'static str]) -> Option<Column<'a>> {
        for name in names {
            let found = self
                .free_columns()
                .find(|(_, column)| same_name(column, name));
            if let Some((index, _)) = found {
                return Some(self.take(index, ""));
            }
        }
        self.missed_names.extend(names);
        None
    }

    /// Takes the columns that are named after resources, with or without `prefix`, and adds them to
    /// `resources`.
    pub fn take_resources(&mut self, prefix: &str, resources: &mut ColumnsByKey<'a>) {
        for (index, column) in self.free_columns().collect::<Vec<_>>() {
            let name = after_prefix(prefix, column).unwrap_or(column);
            let Some((resource, unit)) = resource_and_unit(name) else {
                continue;
            };
            if resources.contains_key(resource) {
                continue;
            }
            let has_no_domain = resource
                .split_once('/')
                .is_some_and(|(domain, _)| !domain.contains('.') && domain != "schedbench");
            if has_no_domain && name == column {
                self.doubtful_resources.push(column);
            }
            resources.insert(resource.to_owned(), self.take(index, unit));
        }
    }

    /// Takes the columns that are named `labels.KEY`, and adds them to `labels`.
    pub fn take_labels(&mut self, labels: &mut ColumnsByKey<'a>) {
        for (index, column) in self.free_columns().collect::<Vec<_>>() {
            if let Some(key) = after_prefix("labels.", column)
                && check_label_key(key).is_ok()
                && !labels.contains_key(key)
            {
                labels.insert(key.to_owned(), self.take(index, ""));
            }
        }
    }

    /// Refuses a column that is probably a misspelt resource, because without it every pod would
    /// seem to fit. `resources` are those that other columns give.
    pub fn check_misspelt_resources(&self, resources: &ColumnsByKey<'a>) -> Result<()> {
        let lacking = RESOURCE_COLUMNS
            .iter()
            .filter(|known| !resources.contains_key(known.resource))
            .map(|known| known.name);
        for (_, name) in self.free_columns() {
            if let Some(meant) = typo_of(name, lacking.clone()) {
                return Err(Error::input(format!(
                    "{}: the column `{name}` is not read; did you mean `{meant}`? Rename it to \
                     that, or to something quite different if it is no resource",
                    self.table.name
                )));
            }
        }
        Ok(())
    }

    /// Warns of the doubtful resources, and of the columns that hold data but were not taken. The
    /// columns named in `harmless` are known not to affect scheduling.
    pub fn warn_of_unread(&self, harmless: &[&str], warnings: &mut Warnings) {
        let file = &self.table.name;
        for column in &self.doubtful_resources {
            let fix = "is read as a resource; if it is none, take the slash out of its name";
            warnings.raise(
                WarningCode::UnknownResource,
                format!("{file}: the column `{column}` {fix}"),
            );
        }
        let mut unread = Vec::new();
        for (index, name) in self.free_columns() {
            let is_harmless = harmless.iter().any(|known| same_name(name, known));
            if !is_harmless && self.table.cells_in(index).next().is_some() {
                unread.push(self.with_suggestion(name));
            }
        }
        if !unread.is_empty() {
            let message = format!(
                "{file}: these columns were passed over: {}",
                unread.join(", ")
            );
            warnings.raise(WarningCode::UnreadColumn, message);
        }
    }

    fn with_suggestion(&self, name: &str) -> String {
        let resource_names = RESOURCE_COLUMNS.iter().map(|known| known.name);
        let known = self.missed_names.iter().copied().chain(resource_names);
        match suggestion(name, known) {
            Some(meant) if !same_name(meant, name) => format!("{name} (did you mean `{meant}`?)"),
            _ => name.to_owned(),
        }
    }
}

/// Returns the resource that a column of this name holds, if it holds one, and its unit.
fn resource_and_unit(name: &str) -> Option<(&str, &'static str)> {
    if let Some(customary) = ResourceColumn::named(name) {
        return Some((customary.resource, customary.unit));
    }
    let is_label = after_prefix("labels.", name).is_some();
    (!is_label && check_resource_name(name).is_ok()).then_some((name, ""))
}

/// Whether a column of this name holds requests or capacities, as some column of every table does.
/// `mapped` are the columns that the scenario maps to requests.
pub(super) fn is_amount_column(column: &str, mapped: &[String]) -> bool {
    let name = after_prefix("requests.", column)
        .or_else(|| after_prefix("capacity.", column))
        .unwrap_or(column);
    // A date such as 1/2025 has the form of a resource's name, but has no letter.
    let is_resource_name =
        check_resource_name(name).is_ok() && name.contains(|c: char| c.is_ascii_alphabetic());
    let is_customary = ResourceColumn::named(name).is_some()
        || same_name(name, "gpu")
        || same_name(name, "num_gpu");
    is_resource_name || is_customary || mapped.iter().any(|mapped| same_name(column, mapped))
}

/// Returns what follows the prefix, which may be in any letter case.
fn after_prefix<'a>(prefix: &str, column: &'a str) -> Option<&'a str> {
    let (start, rest) = column.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// Compares names in any letter case, and takes a space, a dash and an underscore for the same.
fn same_name(written: &str, known: &str) -> bool {
    let normalize = |c: char| match c {
        ' ' | '-' => '_',
        _ => c.to_ascii_lowercase(),
    };
    written
        .chars()
        .map(normalize)
        .eq(known.chars().map(normalize))
}
