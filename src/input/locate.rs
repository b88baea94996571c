//! Finds a field's line by reading the text again. Only error messages need line numbers, so
//! parsing itself keeps none.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::path::Segment;
use crate::base::Position;

/// The parser's events, reduced to those that give a document its structure.
#[derive(PartialEq)]
enum Token {
    /// A scalar and its text. A null or an alias has no text.
    Scalar(Option<String>),
    MapStart,
    ListStart,
    /// The end of a map or a list.
    End,
}

/// Finds `path` in the `document`-th document that is not empty. The text may not contain a field,
/// because it is missing or comes through an alias. The position is then that of its nearest
/// ancestor.
pub(super) fn locate(text: &str, document: usize, path: &[&Segment]) -> Option<Position> {
    let mut tokens = tokens_of(text);
    let mut found = document_root(document, &mut tokens)?;
    for segment in path {
        let (parent, _) = &found;
        match descend(parent, segment, &mut tokens) {
            Some(child) => found = child,
            None => break,
        }
    }
    let (_, position) = found;
    Some(position)
}

fn tokens_of(text: &str) -> impl Iterator<Item = (Token, Position)> {
    let events = Parser::new_from_str(text).map_while(Result::ok);
    events.filter_map(|(event, span)| {
        let token = match event {
            Event::Scalar { value, style, .. } => {
                let is_null = matches!(style, ScalarStyle::Plain { .. })
                    && matches!(&*value, "" | "~" | "null");
                Token::Scalar((!is_null).then(|| value.into_owned()))
            }
            Event::Alias { .. } => Token::Scalar(None),
            Event::MappingStart { .. } => Token::MapStart,
            Event::SequenceStart { .. } => Token::ListStart,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => Token::End,
            _ => return None,
        };
        let position = Position {
            line: span.start.line(),
            column: Some(span.start.col() + 1),
        };
        Some((token, position))
    })
}

/// Reads up to the first token of the `document`-th document that is not empty.
fn document_root(
    document: usize,
    tokens: &mut impl Iterator<Item = (Token, Position)>,
) -> Option<(Token, Position)> {
    let mut passed = 0;
    loop {
        let (root, position) = tokens.next()?;
        if root == Token::Scalar(None) {
            continue;
        }
        if passed == document {
            return Some((root, position));
        }
        skip(&root, tokens);
        passed += 1;
    }
}

/// Reads up to the first token of a child of `parent`. A field's position is that of its key.
fn descend(
    parent: &Token,
    segment: &Segment,
    tokens: &mut impl Iterator<Item = (Token, Position)>,
) -> Option<(Token, Position)> {
    match (parent, segment) {
        (Token::MapStart, Segment::Key(wanted)) => loop {
            let (key, position) = tokens.next().filter(|(key, _)| *key != Token::End)?;
            skip(&key, tokens);
            let (value, _) = tokens.next()?;
            if matches!(&key, Token::Scalar(Some(key)) if key == wanted) {
                return Some((value, position));
            }
            skip(&value, tokens);
        },
        (Token::ListStart, Segment::Index(wanted)) => {
            for _ in 0..*wanted {
                let (item, _) = tokens.next().filter(|(item, _)| *item != Token::End)?;
                skip(&item, tokens);
            }
            tokens.next().filter(|(item, _)| *item != Token::End)
        }
        _ => None,
    }
}

/// Reads to the end of the value that `opening` began.
fn skip(opening: &Token, tokens: &mut impl Iterator<Item = (Token, Position)>) {
    let mut depth = usize::from(matches!(opening, Token::MapStart | Token::ListStart));
    while depth > 0 {
        match tokens.next() {
            Some((Token::MapStart | Token::ListStart, _)) => depth += 1,
            Some((Token::End, _)) => depth -= 1,
            Some(_) => {}
            None => return,
        }
    }
}
