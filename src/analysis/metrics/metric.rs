//! [`Metric`], the name of a figure together with what is declared about that figure. A figure is
//! one number in a run's results.

use std::fmt;

use serde::{Serialize, Serializer};

use super::properties::{Availability, Direction, Inherited, List, Period, Topic};
use crate::analysis::units::Unit;
use crate::input::choices;

/// The name of a declared figure, made by [`Metric::parse`]. Whether a run has the items that it
/// names, such as a pod group, is not yet known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Metric {
    pub(super) name: String,
    /// The path from the root of a run's results to the figure.
    pub(super) path: Vec<Segment>,
    pub(super) unit: Unit,
    pub(super) better: Direction,
    pub(super) properties: Inherited,
}

/// One component of a metric's path: a field's name, or the name of a list's item. An item's name
/// may hold dots.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Segment {
    pub name: String,
    /// The list that this names an item of, if it does.
    pub list: Option<List>,
}

impl Metric {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn unit(&self) -> Unit {
        self.unit
    }

    /// The direction in which a change is an improvement.
    pub fn better(&self) -> Direction {
        self.better
    }

    pub fn topic(&self) -> Topic {
        self.properties.topic.unwrap_or_default()
    }

    pub fn period(&self) -> Period {
        self.properties.period.unwrap_or_default()
    }

    pub fn availability(&self) -> Availability {
        self.properties.availability.unwrap_or_default()
    }

    /// Returns each item that the metric names, with its list.
    pub fn items(&self) -> impl Iterator<Item = (List, &str)> {
        self.path
            .iter()
            .filter_map(|segment| Some((segment.list?, segment.name.as_str())))
    }

    /// Returns the item of `list` that the metric names, such as `web` for [`List::Groups`] in
    /// `groups.web.latency.p99`.
    pub fn item(&self, list: List) -> Option<&str> {
        let (_, name) = self.items().find(|(named, _)| *named == list)?;
        Some(name)
    }

    /// Returns the error message for a metric that names `unknown`, where only the `known` names
    /// exist.
    pub fn no_such<'a>(&self, unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
        no_such(&self.name, unknown, known)
    }
}

/// Returns the error message for a `metric` that names `unknown`, where only the `known` names
/// exist.
pub(super) fn no_such<'a>(
    metric: &str,
    unknown: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    let fix = choices(unknown, known);
    format!("`{metric}` is not a metric: there is no `{unknown}`; {fix}")
}

impl fmt::Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.name)
    }
}
