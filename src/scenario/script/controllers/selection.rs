//! Picks the pods or the nodes that a step works through.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

use crate::base::{NodeId, PodId, Result, WarningCode};
use crate::input::{Place, choices};
use crate::k8s::{Labels, NodeInstance};
use crate::scenario::plan::{ControllerKind, Members, NodeChoice, OwnerOrigin, PodScope};
use crate::scenario::script::world::{NodeIds, NodeStore, World};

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

    /// Selects the members to delete. A StatefulSet scales down from its highest index.
    pub fn to_delete(members: &Members, count: Option<u64>, world: &mut World) -> Self {
        let mut selection = Self::of(members, None, world);
        let limit = count.map_or(usize::MAX, |count| count as usize);
        match &mut selection {
            Self::Nodes(nodes) => nodes.truncate(limit),
            Self::Pods(pods) => {
                let index_in_set = |pod: &PodId| {
                    let known = world.pods.get(*pod)?;
                    let owner = world.owners.get(known.owner?);
                    let is_made_by_set = owner.controller == ControllerKind::StatefulSet
                        && matches!(owner.owner.origin, OwnerOrigin::Template);
                    is_made_by_set.then_some(Reverse(known.instance.ordinal))
                };
                pods.make_contiguous().sort_by_cached_key(index_in_set);
                pods.truncate(limit);
            }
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

/// Returns the nodes of a `drain` or an `outage`. With a count, it takes those of the lowest `rank`.
/// A node has no rank if an earlier step of the same kind has left it in this `state`.
pub(super) fn choose_nodes(
    choice: &NodeChoice,
    store: &NodeStore,
    state: &str,
    rank: impl Fn(NodeId) -> Option<u32>,
) -> Result<NodeIds> {
    let NodeChoice {
        group_name,
        zone,
        node: name,
        place,
        ..
    } = choice;
    let candidates: Vec<NodeId> = match name {
        Some(name) => Vec::from_iter(store.named_in_group(name, choice.group, &choice.selector)),
        None => store.in_group(choice.group, &choice.selector).collect(),
    };
    let is_in_zone = |node: &NodeInstance| zone.is_none() || node.zone() == zone.as_deref();
    let mut nodes: NodeIds = candidates
        .into_iter()
        .filter(|id| store.get(*id).is_some_and(|node| is_in_zone(node)))
        .collect();
    if nodes.is_empty() {
        let no_selector = Labels::new();
        let of_group = store.in_group(choice.group, &no_selector);
        let zones: BTreeSet<&str> = of_group.filter_map(|id| store.get(id)?.zone()).collect();
        let fix = match zone {
            Some(zone) if !zones.is_empty() && !zones.contains(zone.as_str()) => {
                format!("there is no zone `{zone}`; {}", choices(zone, zones))
            }
            _ => "check `node`, `zone` and `selector`".to_owned(),
        };
        return Err(place.error(format!("no node of `{group_name}` matches; {fix}")));
    }
    if let Some(count) = choice.count {
        nodes.retain(|node| rank(*node).is_some());
        nodes.sort_by_cached_key(|node| rank(*node));
        if nodes.is_empty() && count > 0 {
            return Err(place.error(format!(
                "every matching node of `{group_name}` is {state} already; remove this step"
            )));
        }
        nodes.truncate(count as usize);
    }
    Ok(nodes)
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
