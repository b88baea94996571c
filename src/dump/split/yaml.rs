//! Splits a YAML dump line by line. Indentation alone tells where the items of a block list begin,
//! since whatever is within an item is indented further.

use std::ops::Range;

use super::piece::{Piece, SplitDocument, Syntax};
use crate::base::Result;
use crate::input::{Source, lines_with_ends};

pub(super) fn split<'a>(
    source: &'a Source,
    mut on_document: impl FnMut(SplitDocument<'a>) -> Result<()>,
) -> Result<()> {
    let mut document = PartialDocument::starting_at(1);
    let mut offset = 0;
    for (number, line) in (1..).zip(lines_with_ends(&source.text)) {
        if let Some(rest) = after_document_marker(line) {
            on_document(document.finish(source)?)?;
            document = PartialDocument::starting_at(number);
            document.head.push_str(rest);
        } else if line.starts_with('%') && document.head.trim().is_empty() {
            // A directive, such as `%YAML 1.2`, is read as a blank line.
            document.head.push('\n');
        } else {
            document.add_line(line, offset, number);
        }
        offset += line.len();
    }
    on_document(document.finish(source)?)
}

/// If the line starts or ends a document, returns what follows its `---` or `...`.
fn after_document_marker(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("---").or(line.strip_prefix("..."))?;
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then_some(rest)
}

/// The lines of one document that have been read so far.
#[derive(Default)]
struct PartialDocument {
    first_line: usize,
    /// The lines that are in no item.
    head: String,
    items: Vec<Item>,
    /// Whether the last line was `items:` or lay within that list.
    is_in_items: bool,
    /// The indentation of the first item's dash, which all items share.
    item_indent: Option<usize>,
}

/// Where an item is in the file.
struct Item {
    bytes: Range<usize>,
    first_line: usize,
}

impl PartialDocument {
    fn starting_at(first_line: usize) -> Self {
        Self {
            first_line,
            ..Self::default()
        }
    }

    /// Adds the line with this `number`, which begins at the byte `offset` of the file.
    fn add_line(&mut self, line: &str, offset: usize, number: usize) {
        let content = line.trim_start_matches(' ');
        let indent = line.len() - content.len();
        let is_blank_or_comment = content.trim().is_empty() || content.starts_with('#');
        let has_dash = content
            .strip_prefix('-')
            .is_some_and(|rest| rest.starts_with(char::is_whitespace));
        if self.is_in_items && has_dash && *self.item_indent.get_or_insert(indent) == indent {
            self.items.push(Item {
                bytes: offset..offset,
                first_line: number,
            });
        } else if indent == 0 && !is_blank_or_comment {
            self.is_in_items = false;
        }
        match self.items.last_mut() {
            Some(item) if self.is_in_items => item.bytes.end = offset + line.len(),
            _ => self.head.push_str(line),
        }
        if line.trim_end() == "items:" && self.items.is_empty() {
            self.is_in_items = true;
        }
    }

    fn finish(self, source: &Source) -> Result<SplitDocument<'_>> {
        let head = Piece {
            text: &self.head,
            line: self.first_line,
            syntax: Syntax::Yaml,
        };
        let head = head.parse(&source.name)?;
        let items = self.items.into_iter().map(|item| Piece {
            text: &source.text[item.bytes],
            line: item.first_line,
            syntax: Syntax::Yaml,
        });
        Ok(SplitDocument {
            head,
            items: items.collect(),
        })
    }
}
