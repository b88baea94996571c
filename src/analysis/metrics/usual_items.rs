//! The item names that are always valid in some lists of a run's results. A run lists only the
//! phases that took time and the results that some attempt had, but a scenario's `expect` check may
//! name any of them, and must then find zero.

use crate::results::TargetKind;
use crate::results::cost::Terms;
use crate::results::live::SERIAL_PHASES;

/// The result of an attempt that found a node.
pub(crate) const SCHEDULED: &str = "scheduled";
pub(crate) const ATTEMPT_RESULTS: [&str; 3] = [SCHEDULED, "unschedulable", "error"];
pub(crate) const QUEUES: [&str; 4] = ["active", "backoff", "unschedulable", "gated"];

/// The extension points that run outside the scheduling cycle.
const OTHER_EXTENSION_POINTS: [&str; 6] = [
    "PreBindPreFlight",
    "PreBind",
    "Bind",
    "PostBind",
    "Unreserve",
    "PreEnqueue",
];

pub(crate) fn extension_points() -> impl Iterator<Item = &'static str> {
    SERIAL_PHASES.into_iter().chain(OTHER_EXTENSION_POINTS)
}

/// Returns the names in `timeSpent` on `target`, given each extender's name with each of its verbs.
pub(crate) fn phases<'a>(
    target: TargetKind,
    extender_verbs: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Vec<String> {
    let mut phases = Vec::new();
    if target == TargetKind::Sim {
        phases.extend(Terms::OF_CYCLE.iter().map(|term| term.title.to_owned()));
        phases.push(Terms::IN_EXTENDERS.to_owned());
    } else {
        phases.extend(SERIAL_PHASES.map(str::to_owned));
    }
    for (extender, verb) in extender_verbs {
        phases.push(format!("{extender} {verb}"));
    }
    phases
}
