//! Renders the manifests of scheduler_perf that are Go templates, once for each object of an op.

use std::collections::HashMap;

use gtmpl_ng::{Context, ExecError, Template, Value};

use super::go_escapes::find_unreadable;
use super::go_functions::{FUNCTIONS, to_go};
use crate::base::Result;
use crate::base::limits::{LONGEST_TEMPLATE_RANGE, MAX_TEMPLATE_BYTES, MAX_TEMPLATE_ITERATIONS};
use crate::input::{Document, Place, Source, line_at};

/// What Go writes into the output for a variable that does not exist.
const MISSING_VARIABLE: &str = "<no value>";

pub(crate) struct GoTemplate {
    template: Template,
    file: String,
    variables: HashMap<String, Value>,
}

impl GoTemplate {
    /// Parses the template of an op that makes `count` objects. Returns `None` if the text has no
    /// actions, and so is the same for every object.
    pub fn parse<'a>(
        source: &Source,
        count: u64,
        variables: impl Iterator<Item = (&'a String, serde_json::Value)>,
    ) -> Result<Option<Self>> {
        if !source.text.contains("{{") {
            return Ok(None);
        }
        if let Some(offset) = find_unreadable(&source.text) {
            let line = line_at(&source.text, offset);
            let fix =
                "this escape in a template's string cannot be read; write the character itself";
            return Err(Place::line(&source.name, line).error(fix));
        }
        let mut template = Template::with_name(source.name.as_str());
        template.limits.iterations = Some(LONGEST_TEMPLATE_RANGE);
        template.limits.total_iterations = Some(MAX_TEMPLATE_ITERATIONS);
        template.limits.output_bytes = Some(MAX_TEMPLATE_BYTES);
        template.add_funcs(FUNCTIONS);
        template.parse(source.text.as_str()).map_err(|error| {
            source
                .place()
                .error(format!("not a valid Go template: {error}"))
        })?;
        let mut variables: HashMap<String, Value> = variables
            .map(|(name, value)| (name.clone(), to_go(&value)))
            .collect();
        variables.insert("Count".to_owned(), (count as i64).into());
        Ok(Some(Self {
            template,
            file: source.name.clone(),
            variables,
        }))
    }

    /// Renders the manifest of the op's object with this index.
    pub fn render(&self, index: u64) -> Result<Document> {
        self.parse_text(index, self.text(index)?)
    }

    /// Returns the text of the manifest with this index.
    pub fn text(&self, index: u64) -> Result<String> {
        let mut variables = self.variables.clone();
        variables.insert("Index".to_owned(), (index as i64).into());
        let text = self
            .template
            .render(&Context::from(Value::Map(variables)))
            .map_err(|error| {
                Place::described(self.name(index)).error(without_enclosing_actions(error))
            })?;
        if let Some(offset) = text.find(MISSING_VARIABLE) {
            let line = line_at(&text, offset);
            let problem = "uses a variable that has no value; add it to `templateParams`";
            return Err(Place::line(&self.name(index), line).error(problem));
        }
        Ok(text)
    }

    pub fn parse_text(&self, index: u64, text: String) -> Result<Document> {
        Source::new(self.name(index), text).document("one manifest")
    }

    fn name(&self, index: u64) -> String {
        format!("{} (as rendered for index {index})", self.file)
    }
}

/// Drops the causes from an error, to keep it on one line. The engine lists every action around the
/// faulty one as a cause, each on a line of its own.
fn without_enclosing_actions(mut error: ExecError) -> ExecError {
    if let ExecError::Structured(details) = &mut error {
        details.cause = None;
    }
    error
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn render(text: &str) -> Result<serde_json::Value> {
        let names = ["size", "list"].map(str::to_owned);
        let variables = names.iter().zip([json!(4), json!(["a", 1])]);
        let template = GoTemplate::parse(&Source::new("t.yaml", text), 10, variables)?;
        Ok(template.unwrap().render(7)?.value)
    }

    #[test]
    fn functions_compute_as_upstreams_do() {
        let text = r#"
a: [{{AddInt .Index 1 "2"}}, {{DivideInt .Index 2}}, {{div .Count 3}},
    {{Mod .Index .size}}, {{SubtractInt 1.9 1}}]
b: [{{MultiplyFloat 0.5 .Index}}, {{.size}}, "n{{printf "%03d" .Index}}", {{JSON .list}}]"#;
        assert_eq!(
            render(text).unwrap(),
            json!({"a": [10, 3, 3, 3, 0], "b": [3.5, 4, "n007", ["a", 1]]})
        );
    }

    #[test]
    fn escapes_that_the_engine_would_hang_on_or_misread_are_refused() {
        for string in [
            r#""\u""#,
            r#""\x4""#,
            r"`\u`",
            r#""\uaééé""#,
            r#""\u0041aéééé""#,
            r#""\x41abcd""#,
            r"'\uaééé'",
        ] {
            let error = render(&format!(
                "a: {{{{/* it's */}}}}é\nb: {{{{print \"}}}}\" {string}}}}}"
            ))
            .unwrap_err()
            .to_string();
            assert!(
                error.starts_with("t.yaml:2: this escape"),
                "{string}: {error}"
            );
        }
        let readable = r#"{a: "\u00e9 outside an action", b: '{{"caf\u00e9"}}', c: '{{"\\u"}}'}"#;
        assert_eq!(
            render(readable).unwrap(),
            json!({"a": "é outside an action", "b": "café", "c": "\\u"})
        );
    }

    #[test]
    fn faults_name_the_file() {
        for (text, cause) in [
            ("a: {{Mod 1 0}}", "division by zero"),
            ("a: {{if true}}{{Int (Mod 1 0)}}{{end}}", "division by zero"),
            ("a: {{.nope}}", "templateParams"),
            ("a: {{if}}", "not a valid Go template"),
        ] {
            let error = render(text).unwrap_err().to_string();
            assert!(error.contains("t.yaml") && error.contains(cause), "{error}");
            assert_eq!(error.lines().count(), 1, "{error}");
        }
    }
}
