//! The pieces that a large dump is cut into, and how each one is parsed.

use serde_json::Value;

use crate::base::Result;
use crate::input::{Document, Place, Source, parse_json_noting_repeats};

/// The unparsed text of one document, or of one item of a list.
pub(in crate::dump) struct Piece<'a> {
    pub(super) text: &'a str,
    /// The line of the file on which the text begins.
    pub(super) line: usize,
    pub(super) syntax: Syntax,
}

#[derive(Clone, Copy)]
pub(super) enum Syntax {
    Json,
    Yaml,
}

/// A document whose items have been cut out of it, to be parsed one by one.
pub(in crate::dump) struct SplitDocument<'a> {
    /// The document without its items.
    pub head: Document,
    pub items: Vec<Piece<'a>>,
}

impl Piece<'_> {
    /// Parses the text. An empty piece gives null.
    pub fn parse(&self, file: &str) -> Result<Document> {
        let place = Place::line(file, self.line);
        let parsed = match self.syntax {
            Syntax::Json => match parse_json_noting_repeats(self.text) {
                Ok((value, false)) => Some(value),
                _ => None,
            },
            Syntax::Yaml => parse_text(file, self.text.to_owned()).ok(),
        };
        let value = match parsed {
            Some(value) => value,
            // The text is parsed again with blank lines in front, so that the error's line number
            // is that of the whole file.
            None => parse_text(file, "\n".repeat(self.line - 1) + self.text)?,
        };
        Ok(Document { value, place })
    }
}

fn parse_text(file: &str, text: String) -> Result<Value> {
    let document = Source::new(file, text).documents()?.pop();
    Ok(document.map_or(Value::Null, |document| document.value))
}
