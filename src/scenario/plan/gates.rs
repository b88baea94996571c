//! Converts an entry of a scenario's `expect` list to a [`Gate`], a pass/fail bound on the results.
//! It is unrelated to scheduling gates and feature gates.

use crate::input::{Faults, Place, Written};
use crate::results::Gate;
use crate::scenario::spec::{Bound, ExpectSpec};

/// Returns the gate, and adds any errors in the entry to `faults`.
pub(super) fn lower(spec: &ExpectSpec, place: &Place, faults: &mut Faults) -> Option<Gate> {
    let mut read_bound =
        |field, bound: Option<&Written<Bound>>| faults.at(&place.key(field), bound?.value());
    let min = read_bound("min", spec.min.as_ref());
    let max = read_bound("max", spec.max.as_ref());
    faults.require(
        spec.min.is_some() || spec.max.is_some(),
        place,
        "give it a `min`, a `max` or both",
    );
    if let (Some(min), Some(max)) = (min, max) {
        faults.require(
            min.amount() <= max.amount(),
            place,
            "`min` is above `max`; swap them",
        );
    }
    let metric = match (&spec.window, &spec.group) {
        (None, None) => spec.metric.clone(),
        (Some(window), None) => format!("windows.{window}.{}", spec.metric),
        (None, Some(group)) => match spec.metric.strip_prefix("jobs.") {
            Some(figure) => format!("jobs.groups.{group}.{figure}"),
            None => format!("groups.{group}.{}", spec.metric),
        },
        (Some(_), Some(_)) => {
            faults.add(place, "give a `window` or a `group`, not both");
            return None;
        }
    };
    let mut bounds = min.iter().chain(&max);
    let has_duration = bounds.any(|bound| matches!(bound, Bound::Duration(_)));
    Some(Gate {
        metric,
        min: min.map(Bound::amount),
        max: max.map(Bound::amount),
        targets: spec.targets.clone(),
        waived: None,
        has_duration,
    })
}
