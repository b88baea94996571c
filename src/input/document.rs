//! Parses the text of a file, as JSON or as YAML, into documents whose fields can be traced to
//! their lines for error messages.

use std::sync::Arc;

use serde_json::Value;

use super::json;
use super::lines::line_at;
use super::place::Place;
use super::source::Source;
use super::yaml::{self, YamlError};
use crate::base::{Error, Result};
use crate::host::memory::{self, Bytes};

/// The memory that one field of a Kubernetes object takes once it is parsed, with its share of the
/// map that holds it.
const MEMORY_PER_FIELD: Bytes = Bytes(350);

/// A parsed YAML or JSON value and where it came from.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    pub value: Value,
    pub place: Place,
}

impl Document {
    /// Refuses a stored file whose `field`, if it has one, is not the version that this release
    /// reads.
    pub fn check_version(&self, field: &'static str, known: u64) -> Result<()> {
        let Some(version) = self.value.get(field).filter(|version| **version != known) else {
            return Ok(());
        };
        let problem = match version.as_u64() {
            Some(other) => {
                format!("this schedbench reads version {known}, not {other}; upgrade it")
            }
            None => format!("write a plain number, such as {known}"),
        };
        Err(self.place.key(field).error(problem))
    }
}

impl Source {
    /// Returns the location of the file as a whole.
    pub fn place(&self) -> Place {
        Place::described(&self.name)
    }

    /// Parses every document that is not empty.
    pub fn documents(self: &Arc<Self>) -> Result<Vec<Document>> {
        self.check_room()?;
        let values = self.parse()?.into_iter().filter(|value| !value.is_null());
        let documents = values.enumerate().map(|(index, value)| Document {
            value,
            place: Place::document(self, index),
        });
        Ok(documents.collect())
    }

    /// Parses the file's only document. `what` tells the user what the file should hold.
    pub fn document(self: &Arc<Self>, what: &str) -> Result<Document> {
        let mut documents = self.documents()?.into_iter();
        match (documents.next(), documents.next()) {
            (Some(document), None) => Ok(document),
            (None, _) => Err(self
                .place()
                .error(format!("is empty; it should hold {what}"))),
            (_, Some(second)) => Err(second.place.error(format!(
                "a second document; the file should hold only {what}"
            ))),
        }
    }

    /// Refuses a text that will not fit in memory once it is parsed. A parser cannot be stopped
    /// half way, so the size is estimated from the number of fields.
    fn check_room(&self) -> Result<()> {
        let fields = self.text.bytes().filter(|byte| *byte == b':').count();
        let needed = MEMORY_PER_FIELD.times(fields as u64);
        memory::check_room(needed).map_err(|bound| {
            let fix = "use a smaller file, or give schedbench more memory";
            self.place().error(format!(
                "its {fields} fields need about {needed} of memory, and {bound}; {fix}"
            ))
        })
    }

    fn parse(&self) -> Result<Vec<Value>> {
        let content = self.text.trim_start();
        let is_named_json = self.name.ends_with(".json");
        if is_named_json && content.starts_with("//") {
            let line = line_at(&self.text, self.text.len() - content.len());
            return Err(
                Place::line(&self.name, line).error("JSON has no comments; remove this one")
            );
        }
        let mut json_error = None;
        if content.starts_with(['{', '[']) {
            match json::parse_stream(&self.text) {
                Ok(values) => return Ok(values),
                Err(error) => json_error = Some(error),
            }
        }
        // YAML's flow style opens like JSON, and takes comments and trailing commas too. If neither
        // parser can read the text, the file's extension decides whose error is shown.
        yaml::parse(&self.text).map_err(|yaml_error| match json_error {
            Some(json_error) if is_named_json => self.invalid_json(&json_error, &yaml_error),
            _ => yaml_error.explain(self),
        })
    }

    fn invalid_json(&self, json_error: &serde_json::Error, yaml_error: &YamlError) -> Error {
        let mut message = json::explain(json_error);
        // serde_json's error does not tell deep nesting from broken syntax, but the YAML parser's
        // does.
        if yaml_error.is_too_deep() {
            message.push_str(", and flatten lists and maps that nest 128 deep or more");
        }
        self.place().error(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error_of(name: &str, text: &str) -> String {
        Source::new(name, text).documents().unwrap_err().to_string()
    }

    #[test]
    fn a_yaml_error_gives_its_line_once_and_its_fix() {
        let too_deep = "lists and maps nest deeper than the limit of 100; flatten them";
        for (text, place, ending) in [
            (
                "a: 1\na: 2\n",
                "s.yaml:2:1: ",
                "key `a` is not allowed here",
            ),
            ("a:\n\tb: 1\n", "s.yaml:2:", "; indent with spaces"),
            ("a: |\n\tb\n", "s.yaml:2:1: ", "; indent with spaces"),
            (&"- ".repeat(200), "s.yaml:1:", too_deep),
            (&"[".repeat(2000), "s.yaml:1:", too_deep),
        ] {
            let error = error_of("s.yaml", text);
            assert!(
                error.starts_with(place) && error.ends_with(ending),
                "{error}"
            );
            assert!(!error.contains("at line"), "{error}");
        }
    }

    #[test]
    fn a_key_that_reads_like_a_parser_s_message_is_only_a_key() {
        for key in ["recursion limit", "too large or too complex", "a tab"] {
            assert_eq!(
                error_of("s.yaml", &format!("{key}: 1\n{key}: 2\n")),
                format!(
                    "s.yaml:2:1: not valid YAML: duplicate mapping key `{key}` is not allowed here"
                )
            );
        }
    }

    #[test]
    fn a_json_error_gives_its_line_once_and_its_fix() {
        let nested = "[".repeat(200) + &"]".repeat(200);
        for (text, line, fix) in [
            ("{\n\"a\": [1}", "line 2 column 8", "correct the text there"),
            ("{\n\"a\": [1", "line 2 column 7", "if it is cut off"),
            ("{\"a\": 1,\n\"a\": 2}", "line 2 column 3", "remove one"),
            (&nested, "line 1 column 128", "flatten lists"),
        ] {
            let error = error_of("d.json", text);
            assert!(error.starts_with("d.json: not valid JSON: "), "{error}");
            assert!(error.contains(line) && error.contains(fix), "{error}");
        }
    }
}
