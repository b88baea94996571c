//! From a file's bytes to typed values, with errors that name the file, the line and the field.
//!
//! A file is read into a [`Source`], parsed into [`Document`]s, and decoded by [`decode()`] into
//! any type that serde can read. Each field has a [`Place`], which is its location in the input,
//! and [`Faults`] gathers what is wrong so that all of it is reported at once.

mod decode;
mod decode_error;
mod deserializer;
mod document;
mod faults;
mod folder;
mod json;
mod lines;
mod locate;
mod path;
mod place;
mod session;
mod shapes;
mod source;
mod spelling;
mod written;
mod yaml;

pub(crate) use decode::{decode, decode_past_faults, decode_with};
pub(crate) use document::Document;
pub(crate) use faults::Faults;
pub(crate) use folder::{Links, manifest_files};
pub(crate) use json::parse_json_noting_repeats;
pub(crate) use lines::{count_line_ends, line_at, lines, lines_with_ends};
pub(crate) use path::Segment;
pub(crate) use place::Place;
pub(crate) use session::Decoding;
pub(crate) use shapes::{Ignored, OneOrMany, ShortOrLong};
pub(crate) use source::Source;
pub(crate) use spelling::{choices, suggestion, typo_of};
pub(crate) use written::{NumberOrText, Scalar, Written};
