//! Cuts the text of a large dump into its objects, so that it is never all parsed at once.

mod json;
mod piece;
mod yaml;

use rustc_hash::FxHashSet;

pub(super) use self::piece::{Piece, SplitDocument};
use crate::base::Result;
use crate::input::Source;

/// Returns whether each object can be parsed by itself, which is not so if one may refer to a YAML
/// anchor in another.
pub(super) fn can_split(source: &Source) -> bool {
    let anchors: FxHashSet<&str> = names_after(&source.text, " &").collect();
    anchors.is_empty() || !names_after(&source.text, "*").any(|alias| anchors.contains(alias))
}

/// Returns the name that follows each `mark` in a text.
fn names_after<'a>(text: &'a str, mark: &'a str) -> impl Iterator<Item = &'a str> {
    let ends_name = |c: char| c.is_whitespace() || ",[]{}".contains(c);
    let names = text
        .split(mark)
        .skip(1)
        .filter_map(move |rest| rest.split(ends_name).next());
    names.filter(|name| !name.is_empty())
}

/// Calls `on_document` with each document of a file, in order.
pub(super) fn split<'a>(
    source: &'a Source,
    on_document: impl FnMut(SplitDocument<'a>) -> Result<()>,
) -> Result<()> {
    if source.text.trim_start().starts_with(['{', '[']) {
        json::split(source, on_document)
    } else {
        yaml::split(source, on_document)
    }
}
