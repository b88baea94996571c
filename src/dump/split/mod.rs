//! Cuts the text of a large dump into its objects, so that it is never all parsed at once.

mod json;
mod piece;
mod yaml;

pub(super) use self::piece::{Piece, SplitDocument};
use crate::base::Result;
use crate::input::Source;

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
