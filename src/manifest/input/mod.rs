//! From a file's bytes to typed values, with errors that name the file, the line and the field.

mod decode;
mod locate;
mod place;
mod shapes;
mod source;

pub(crate) use decode::{Decoding, decode, decode_with};
pub(crate) use place::{Faults, Place, Segment, choices, suggestion};
pub(crate) use shapes::{OneOrMany, ShortOrLong};
pub(crate) use source::{Document, Source};
