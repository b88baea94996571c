//! The tree that the declarations of figures build. It has the shape of a run's JSON: its leaves
//! are figures (single numbers), and its branches are parts (objects with fixed keys) and lists.

use super::properties::{Availability, Direction, Inherited, List, Period, Topic};
use crate::analysis::units::Unit;

/// A figure, a part or a list, under the name that it has in a metric.
pub(super) struct Entry {
    pub name: String,
    pub content: Content,
    pub presence: Presence,
    pub properties: Inherited,
}

pub(super) enum Content {
    Figure {
        unit: Unit,
        better: Direction,
        value: Option<f64>,
    },
    /// Entries whose names are the same in every run.
    Part(Vec<Entry>),
    /// Entries whose names come from the run, such as those of its pod groups.
    List {
        list: List,
        items: Vec<Entry>,
        /// Declares an item of the given name, with nothing counted.
        blank_item: Box<dyn Fn(&str) -> Entry>,
    },
}

/// Whether one run has an entry. An entry that it lacks is still declared, with blank values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Present,
    /// The run stores null for it, so each figure within it is null.
    Null,
    /// The run leaves it out, so it is an error to ask for a figure within it.
    Omitted,
}

/// A type in which the results store a figure.
pub(super) trait Stored {
    fn to_figure(self) -> Option<f64>;
}

impl Stored for u64 {
    fn to_figure(self) -> Option<f64> {
        Some(self as f64)
    }
}

impl Stored for bool {
    fn to_figure(self) -> Option<f64> {
        Some(self.into())
    }
}

impl Stored for f64 {
    fn to_figure(self) -> Option<f64> {
        // JSON stores a number that is not finite as null, and a run must give the same figures
        // after it is saved and loaded.
        self.is_finite().then_some(self)
    }
}

impl<T: Stored> Stored for Option<T> {
    fn to_figure(self) -> Option<f64> {
        self?.to_figure()
    }
}

/// A time that is infinite if what it waits for never came. It is worked out, and never stored.
pub(super) struct MaybeInfinite(pub Option<f64>);

impl Stored for MaybeInfinite {
    fn to_figure(self) -> Option<f64> {
        self.0
    }
}

/// Declares a figure.
pub(super) fn figure(name: &str, unit: Unit, better: Direction, value: impl Stored) -> Entry {
    let content = Content::Figure {
        unit,
        better,
        value: value.to_figure(),
    };
    Entry::new(name, content)
}

/// Declares a part with a fixed set of entries.
pub(super) fn part(name: &str, entries: impl IntoIterator<Item = Entry>) -> Entry {
    Entry::new(name, Content::Part(entries.into_iter().collect()))
}

/// Declares a list. `declare` declares one of its `items`, given the item's name.
pub(super) fn list<'a, T: Default + 'static>(
    name: &str,
    list: List,
    items: impl IntoIterator<Item = (&'a String, &'a T)>,
    declare: fn(&str, &T) -> Entry,
) -> Entry {
    let items = items.into_iter().map(|(name, item)| declare(name, item));
    list_of(name, list, items, move |name| declare(name, &T::default()))
}

/// Declares a list whose `items` have been declared. `blank_item` declares one that counts nothing.
pub(super) fn list_of(
    name: &str,
    list: List,
    items: impl Iterator<Item = Entry>,
    blank_item: impl Fn(&str) -> Entry + 'static,
) -> Entry {
    let content = Content::List {
        list,
        items: items.collect(),
        blank_item: Box::new(blank_item),
    };
    Entry::new(name, content)
}

/// Declares a part that some runs lack. `if_lacking` says how they store that.
pub(super) fn optional<T: Default>(
    record: Option<&T>,
    if_lacking: Presence,
    declare: impl Fn(&T) -> Entry,
) -> Entry {
    match record {
        Some(record) => declare(record),
        None => Entry {
            presence: if_lacking,
            ..declare(&T::default())
        },
    }
}

impl Entry {
    fn new(name: &str, content: Content) -> Self {
        Self {
            name: name.to_owned(),
            content,
            presence: Presence::Present,
            properties: Inherited::default(),
        }
    }

    /// Sets the category of the figures in this entry, unless they set their own.
    pub fn about(mut self, topic: Topic) -> Self {
        self.properties.topic = Some(topic);
        self
    }

    /// Sets the period that the figures in this entry cover, unless they set their own.
    pub fn over(mut self, period: Period) -> Self {
        self.properties.period = Some(period);
        self
    }

    /// Sets which targets have the figures in this entry, unless they set that themselves.
    pub fn only_with(mut self, availability: Availability) -> Self {
        self.properties.availability = Some(availability);
        self
    }

    /// Adds a blank item to this list for each of the `names` that it lacks.
    pub fn with_zero_for(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        if let Content::List {
            items, blank_item, ..
        } = &mut self.content
        {
            for name in names {
                if items.iter().all(|item| item.name != name.as_ref()) {
                    items.push(blank_item(name.as_ref()));
                }
            }
        }
        self
    }

    /// Returns the entries of a part, or the items of a list.
    pub fn children(&self) -> &[Entry] {
        match &self.content {
            Content::Figure { .. } => &[],
            Content::Part(entries) | Content::List { items: entries, .. } => entries,
        }
    }
}
