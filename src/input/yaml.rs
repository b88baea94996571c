//! Parses YAML within limits, and rewords the parser's errors for the person who wrote the file.

use std::borrow::Cow;

use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{ExternalMessageSource, Localizer, Location, UserMessageFormatter};

use super::lines::lines;
use super::place::Place;
use super::source::Source;
use crate::base::limits::{DEEPEST_NESTING, MAX_ALIASED_VALUES};
use crate::base::{Error, Position};

/// Parses every document of a text.
pub(super) fn parse(text: &str) -> Result<Vec<Value>, YamlError> {
    // Limits grow with the text, so that an ordinary file of any size passes and an alias bomb does
    // not.
    let items = text.len() * 2 + 2 * MAX_ALIASED_VALUES;
    let mut options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: items,
            max_events: items * 2,
            max_documents: items,
            max_aliases: items,
            max_anchors: items,
            max_merge_keys: items,
            max_total_scalar_bytes: items * 32,
            max_recorded_anchor_events: MAX_ALIASED_VALUES,
            max_depth: DEEPEST_NESTING,
            enforce_alias_anchor_ratio: false,
        },
        legacy_octal_numbers: true,
        with_snippet: false,
    };
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_VALUES;
    serde_saphyr::from_str_multiple_with_options(text, options)
        .map_err(|error| YamlError(Box::new(error)))
}

/// Why a text could not be parsed as YAML.
pub(super) struct YamlError(Box<serde_saphyr::Error>);

impl YamlError {
    /// Makes the error that a user sees. `source` is what was parsed.
    pub fn explain(&self, source: &Source) -> Error {
        let location = self.0.location();
        let message = if self.is_too_deep() {
            format!("lists and maps nest deeper than the limit of {DEEPEST_NESTING}; flatten them")
        } else if self.is_over_a_limit() {
            // The other limits grow with the text, so only aliases can reach them.
            format!(
                "its aliases expand to over the limit of {MAX_ALIASED_VALUES} values, or to too \
                 much text; use fewer"
            )
        } else {
            let formatter = UserMessageFormatter.with_localizer(&WithoutLocation);
            let problem = self.0.original_error().render_with_formatter(&formatter);
            let line = location.map_or(0, |location| location.line() as usize);
            match self.likely_fix(&source.text, line) {
                Some(fix) => format!("not valid YAML: {problem}; {fix}"),
                None => format!("not valid YAML: {problem}"),
            }
        };
        let Some(location) = location else {
            return Place::described(&source.name).error(message);
        };
        let position = Position {
            line: location.line() as usize,
            column: Some(location.column() as usize),
        };
        Place::position(&source.name, position).error(message)
    }

    /// Whether lists and maps nest too deep, for our limit or for the scanner's own.
    pub fn is_too_deep(&self) -> bool {
        matches!(self.0.budget_breach(), Some(BudgetBreach::Depth { .. }))
            || matches!(self.syntax_error(), Some(ErrorKind::RecursionLimitExceeded))
    }

    fn is_over_a_limit(&self) -> bool {
        matches!(
            self.0.original_error(),
            serde_saphyr::Error::Budget { .. }
                | serde_saphyr::Error::AliasReplayCounterOverflow { .. }
                | serde_saphyr::Error::AliasReplayLimitExceeded { .. }
                | serde_saphyr::Error::AliasExpansionLimitExceeded { .. }
                | serde_saphyr::Error::AliasReplayStackDepthExceeded { .. }
        )
    }

    fn is_misplaced_tab(&self) -> bool {
        matches!(
            self.syntax_error(),
            Some(
                ErrorKind::TabNotAllowed
                    | ErrorKind::TabInIndentation
                    | ErrorKind::TabInBlockIndentation
                    | ErrorKind::TabAtBlockScalarStart
                    | ErrorKind::TabInPlainScalar
            )
        )
    }

    /// Returns what the underlying parser found wrong, if the error is its own.
    fn syntax_error(&self) -> Option<&ErrorKind> {
        if let serde_saphyr::Error::ExternalMessage { source, .. } = self.0.original_error()
            && let ExternalMessageSource::Parser(error) = &**source
        {
            return Some(error.kind());
        }
        None
    }

    /// Looks around the error's `line` for mistakes that an editor does not show, or that pasting
    /// brings along.
    fn likely_fix(&self, text: &str, line: usize) -> Option<&'static str> {
        let own_line = lines(text).nth(line.saturating_sub(1)).unwrap_or("");
        // The parser may notice a mistake only on the next line.
        let nearby = || lines(text).take(line + 1).skip(line.saturating_sub(2));
        if own_line.starts_with("```") {
            Some("remove the lines of the Markdown fence")
        } else if nearby().any(|line| line.contains("{{")) {
            Some("the file is a Go or Helm template, so render it first, as `helm template` does")
        } else if nearby().any(|line| line.contains('\u{a0}')) {
            Some(
                "there is a no-break space on or next to this line, so replace it with a plain one",
            )
        } else if self.is_misplaced_tab() {
            Some("indent with spaces")
        } else if nearby().any(|line| line.contains(['“', '”', '‘', '’'])) {
            Some("there are curly quotes on or next to this line, so replace them with plain ones")
        } else {
            None
        }
    }
}

/// Keeps the parser from ending its message with the line and column, which ours begins with.
struct WithoutLocation;

impl Localizer for WithoutLocation {
    fn attach_location<'a>(&self, message: Cow<'a, str>, _: Location) -> Cow<'a, str> {
        message
    }
}
