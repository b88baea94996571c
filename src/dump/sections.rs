//! Cuts what kubectl has printed into texts that can be parsed. `kubectl cluster-info dump` prints
//! logs between its lists, and YAML lists that were appended to one file have no `---` between
//! them.

use std::sync::Arc;

use crate::input::{Source, lines_with_ends};

const LOG_START: &str = "==== START logs for ";
const LOG_END: &str = "==== END logs for ";

/// Returns the parts of a file, without any logs. Each begins with as many blank lines as came
/// before it, so that errors give the lines of the whole file.
pub(super) fn sections(source: &Arc<Source>) -> Vec<Arc<Source>> {
    let is_plain = !source.text.contains(LOG_START) && !has_appended_list(&source.text);
    if is_plain {
        return vec![source.clone()];
    }
    let mut sections = Vec::new();
    let mut text = String::new();
    let mut list = ListWatch::default();
    let mut is_in_log = false;
    for (lines_before, line) in lines_with_ends(&source.text).enumerate() {
        is_in_log |= line.starts_with(LOG_START);
        if is_in_log {
            // A log that lacks its last line break runs into the marker.
            is_in_log = !line.contains(LOG_END);
            text.push('\n');
            continue;
        }
        if list.begins_another(line) {
            let done = std::mem::replace(&mut text, "\n".repeat(lines_before));
            sections.push(Source::new(&source.name, done));
        }
        text.push_str(line);
    }
    sections.push(Source::new(&source.name, text));
    sections
}

fn has_appended_list(text: &str) -> bool {
    let mut list = ListWatch::default();
    !text.starts_with('{') && lines_with_ends(text).any(|line| list.begins_another(line))
}

/// The top-level keys that the current YAML document has had.
#[derive(Default)]
struct ListWatch {
    has_api_version: bool,
    has_items: bool,
}

impl ListWatch {
    /// Takes the next line, and returns whether it begins an object right after a list. kubectl
    /// prints `apiVersion` first.
    fn begins_another(&mut self, line: &str) -> bool {
        if line.starts_with("---") {
            *self = Self::default();
        }
        self.has_items |= line.starts_with("items:");
        if !line.starts_with("apiVersion:") {
            return false;
        }
        let is_repeated = std::mem::replace(&mut self.has_api_version, true);
        is_repeated && std::mem::take(&mut self.has_items)
    }
}
