//! Picks the pods or the nodes that a `patch` or a `delete` step works through.

use std::collections::VecDeque;

use crate::base::{NodeId, PodId, Result, WarningCode};
use crate::input::Place;
use crate::k8s::Labels;
use crate::scenario::plan::{Members, PodScope};
use crate::scenario::script::world::World;

/// The pods or nodes that matched when a step began and that it has yet to process, oldest first.
pub(super) enum Selection {
    Pods(VecDeque<PodId>),
    Nodes(VecDeque<NodeId>),
}

impl Selection {
    /// Selects up to `count` members, and warns if a selector matches none.
    pub fn of(members: &Members, count: Option<u64>, world: &mut World) -> Self {
        let limit = count.map_or(usize::MAX, |count| {
            usize::try_from(count).unwrap_or(usize::MAX)
        });
        let selection = match members {
            Members::Pods(scope) => Self::Pods(world.pods.in_scope(scope).take(limit).collect()),
            Members::Nodes(group, labels) => {
                Self::Nodes(world.nodes.in_group(*group, labels).take(limit).collect())
            }
        };
        if selection.count() == 0 && limit > 0 && !members.selector().is_empty() {
            let selector = selector_text(members.selector());
            let message = format!("the selector {selector} matched nothing to patch or delete");
            world.warnings.raise(WarningCode::NoEffect, message);
        }
        selection
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Pods(pods) => pods.len(),
            Self::Nodes(nodes) => nodes.len(),
        }
    }
}

/// Fails if a selector matches no member of its group. A group without members passes, since no
/// selector could match there.
pub(in crate::scenario::script) fn require_match(
    members: &Members,
    place: &Place,
    world: &World,
) -> Result<()> {
    let some_member_has = |labels: &Labels| match members {
        Members::Pods(scope) => {
            let scope = PodScope {
                groups: scope.groups.clone(),
                labels: labels.clone(),
            };
            world.pods.in_scope(&scope).next().is_some()
        }
        Members::Nodes(group, _) => world.nodes.in_group(*group, labels).next().is_some(),
    };
    let group_is_empty = !some_member_has(&Labels::new());
    if group_is_empty || some_member_has(members.selector()) {
        return Ok(());
    }
    let selector = selector_text(members.selector());
    Err(place.error(format!(
        "{selector} matches no member of the group; check the labels' keys and values"
    )))
}

/// Writes a selector as kubectl takes it: `key=value,key=value`.
fn selector_text(selector: &Labels) -> String {
    let pairs = selector.iter().map(|(key, value)| format!("{key}={value}"));
    pairs.collect::<Vec<_>>().join(",")
}
