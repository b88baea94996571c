//! One thing that is wrong, and where in the input it is.

use std::fmt;

/// One line of an [`Error`](super::Error). It prints as `file:line:column: path: message`, without
/// the parts that it lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    /// Where the problem is. It is `None` if the problem is not in the input, as with a failed
    /// request.
    pub location: Option<Location>,
    /// What is wrong, and how to fix it.
    pub message: String,
}

/// The file, position and field that an error message points to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    /// The name of the file, or a description of input that has no file.
    pub input: String,
    pub position: Option<Position>,
    /// The path of the field, such as `steps[0].pods`. If a manifest was generated from that field,
    /// the path within the manifest follows. The input as a whole has no path.
    pub paths: Vec<String>,
}

/// A position in a text. Both numbers count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub line: usize,
    pub column: Option<usize>,
}

impl Location {
    /// Whether both locations lead to the same field that the user wrote.
    pub fn is_same_field(&self, other: &Self) -> bool {
        self.input == other.input
            && self.position == other.position
            && !self.paths.is_empty()
            && self.paths.first() == other.paths.first()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.input)?;
        if let Some(Position { line, column }) = self.position {
            write!(f, ":{line}")?;
            if let Some(column) = column {
                write!(f, ":{column}")?;
            }
        }
        for path in &self.paths {
            write!(f, ": {path}")?;
        }
        Ok(())
    }
}
