//! The path from the root of a document to one of its fields, such as `spec.containers[0].name`.

use std::borrow::Cow;

/// One step of a path: into a field of a map, or into an item of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Segment {
    Key(Cow<'static, str>),
    Index(usize),
}

pub(super) type FieldPath = Vec<Segment>;

/// Writes a path as messages show it.
pub(super) fn format_path(path: &[&Segment]) -> String {
    let mut text = String::new();
    for (depth, segment) in path.iter().enumerate() {
        match segment {
            Segment::Index(index) => text += &format!("[{index}]"),
            Segment::Key(key) if depth == 0 => text += key,
            Segment::Key(key) => text += &format!(".{key}"),
        }
    }
    text
}
