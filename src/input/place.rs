//! Where a field is in the input. A place is cheap to make, because its line is looked up only when
//! it is printed or used in an error.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::locate::locate;
use super::path::{Segment, format_path};
use super::source::Source;
use crate::base::{Error, ErrorKind, Fault, Location, Position};

/// A field of some input. It prints as `file:line:column: path`.
#[derive(Clone, Debug)]
pub(crate) struct Place(Arc<Link>);

/// A place is a chain of links that leads from a field up to the root of its input.
#[derive(Debug)]
enum Link {
    /// The root of a file's document. The number counts the documents that are not empty.
    Document(Arc<Source>, usize),
    /// The root of input whose fields have no lines of their own, such as a builder's settings or a
    /// row of a table.
    Described(String, Option<Position>),
    /// A field or an item within another place.
    Child(Place, Segment),
    /// The root of a manifest that was generated from the fields at another place. The paths within
    /// such a manifest have no lines of their own.
    Generated(Place),
}

impl Place {
    pub fn document(source: &Arc<Source>, index: usize) -> Self {
        Self(Arc::new(Link::Document(source.clone(), index)))
    }

    /// Returns the place of a whole file, or of input that has no file.
    pub fn described(description: impl Into<String>) -> Self {
        Self(Arc::new(Link::Described(description.into(), None)))
    }

    pub fn line(file: &str, line: usize) -> Self {
        Self::position(file, Position { line, column: None })
    }

    pub(super) fn position(file: &str, position: Position) -> Self {
        Self(Arc::new(Link::Described(file.to_owned(), Some(position))))
    }

    pub fn child(&self, segment: Segment) -> Self {
        Self(Arc::new(Link::Child(self.clone(), segment)))
    }

    pub fn key(&self, key: impl Into<Cow<'static, str>>) -> Self {
        self.child(Segment::Key(key.into()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.child(Segment::Index(index))
    }

    /// Returns the root of a manifest that is generated from the fields at this place.
    pub fn generated(&self) -> Self {
        Self(Arc::new(Link::Generated(self.clone())))
    }

    /// Pairs each item of the list at this place with the item's own place.
    pub fn each<'a, T>(&self, items: &'a [T]) -> impl Iterator<Item = (Self, &'a T)> + use<'a, T> {
        let list = self.clone();
        items
            .iter()
            .enumerate()
            .map(move |(index, item)| (list.index(index), item))
    }

    pub fn error(&self, message: impl fmt::Display) -> Error {
        Error::of(ErrorKind::Input, self.fault(message))
    }

    /// Makes the error for input that is valid but that schedbench does not simulate.
    pub fn unsupported(&self, message: impl fmt::Display) -> Error {
        Error::of(ErrorKind::Unsupported, self.fault(message))
    }

    fn fault(&self, message: impl fmt::Display) -> Fault {
        Fault {
            location: Some(self.location()),
            message: message.to_string(),
        }
    }

    /// Looks up the place's line, which reads its file's text again.
    fn location(&self) -> Location {
        let (root, path) = self.root_and_path();
        let mut location = match root {
            Link::Document(source, document) => Location {
                input: source.name.clone(),
                position: locate(&source.text, *document, &path),
                paths: Vec::new(),
            },
            Link::Described(description, position) => Location {
                input: description.clone(),
                position: *position,
                paths: Vec::new(),
            },
            Link::Generated(parent) | Link::Child(parent, _) => parent.location(),
        };
        if !path.is_empty() {
            location.paths.push(format_path(&path));
        }
        location
    }

    fn root_and_path(&self) -> (&Link, Vec<&Segment>) {
        let mut link = &*self.0;
        let mut path = Vec::new();
        while let Link::Child(parent, segment) = link {
            path.push(segment);
            link = &parent.0;
        }
        path.reverse();
        (link, path)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location().fmt(f)
    }
}
