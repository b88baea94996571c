//! Splits a JSON dump. serde_json finds the bounds of each item without building its value.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::piece::{Piece, SplitDocument, Syntax};
use crate::base::Result;
use crate::input::{Source, count_line_ends};

pub(super) fn split<'a>(
    source: &'a Source,
    mut on_document: impl FnMut(SplitDocument<'a>) -> Result<()>,
) -> Result<()> {
    let invalid = |error: serde_json::Error| {
        let fix = if error.is_eof() {
            "; the file is cut off, so dump it again"
        } else {
            ""
        };
        source
            .place()
            .error(format!("not valid JSON: {error}{fix}"))
    };
    let mut lines = LineCounter {
        text: &source.text,
        offset: 0,
        line: 1,
    };
    for document in serde_json::Deserializer::from_str(&source.text).into_iter::<&RawValue>() {
        let document = document.map_err(invalid)?.get();
        let (head_text, items_text) = cut_out_items(document).map_err(invalid)?;
        let head = Piece {
            text: &head_text,
            line: lines.line_of(document),
            syntax: Syntax::Json,
        };
        let head = head.parse(&source.name)?;
        let items: Vec<&RawValue> = serde_json::from_str(items_text).map_err(invalid)?;
        let items = items.into_iter().map(|item| Piece {
            text: item.get(),
            line: lines.line_of(item.get()),
            syntax: Syntax::Json,
        });
        on_document(SplitDocument {
            head,
            items: items.collect(),
        })?;
    }
    Ok(())
}

/// Returns the text of a document with null in place of its items, and the text of the items as a
/// JSON list.
fn cut_out_items(document: &str) -> serde_json::Result<(String, &str)> {
    if !document.starts_with('{') {
        // A bare list is read as the items of a List.
        return Ok((r#"{"kind": "List", "items": null}"#.to_owned(), document));
    }
    let fields: IndexMap<String, &RawValue> = serde_json::from_str(document)?;
    let items = fields.get("items").map(|items| items.get());
    let Some(items) = items.filter(|items| items.starts_with('[')) else {
        return Ok((document.to_owned(), "[]"));
    };
    let start = offset_in(document, items);
    let head = [&document[..start], "null", &document[start + items.len()..]].concat();
    Ok((head, items))
}

/// Returns where `part`, which must be a slice of `whole`, begins in it.
fn offset_in(whole: &str, part: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// Finds the line numbers of slices of a text. The slices must come in order, so that each byte is
/// counted only once.
struct LineCounter<'a> {
    text: &'a str,
    /// How far the text has been counted.
    offset: usize,
    /// The line at `offset`.
    line: usize,
}

impl LineCounter<'_> {
    fn line_of(&mut self, slice: &str) -> usize {
        let start = offset_in(self.text, slice);
        self.line += count_line_ends(&self.text[self.offset..start]);
        self.offset = start;
        self.line
    }
}
