//! Marks failed nodes as unreachable, and as ready again when they return, as Kubernetes' node
//! lifecycle controller does with its default settings.
//!
//! A node that is noticed to be silent gets the taint `unreachable:NoSchedule` at once. The taint
//! `unreachable:NoExecute`, which starts the eviction of its pods, is given to one node of a zone
//! at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::interface::{Context, Controller, NodeChange};
use super::patch::Patcher;
use super::zone_health::{ZoneHealth, ZoneKey};
use crate::base::{Event, GroupId, Moment, NodeId, Result, WarningCode};
use crate::k8s::api::TaintEffect;
use crate::k8s::names::UNREACHABLE_TAINT;
use crate::scenario::script::action::{Origin, Wake};
use crate::scenario::script::outbox::Outbox;
use crate::scenario::script::world::{NodeIds, World};

pub(super) struct NodeLifecycle {
    failed: BTreeMap<NodeId, FailedNode>,
    /// When each zone last had a node tainted for eviction.
    last_evictions: BTreeMap<ZoneKey, Moment>,
    next_due: Moment,
}

struct FailedNode {
    noticed_at: Moment,
    returns_at: Moment,
    stage: Stage,
    /// When the node will next change, or be looked at for that.
    next_change: Moment,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The cluster takes the node for ready.
    Ready,
    Unreachable,
    Evicting,
}

impl NodeLifecycle {
    pub fn new() -> Self {
        Self {
            failed: BTreeMap::new(),
            last_evictions: BTreeMap::new(),
            next_due: Moment::NEVER,
        }
    }

    fn notice_and_restore(&mut self, context: &mut Context<'_>) -> Result<()> {
        let mut returned = NodeIds::default();
        for (&node, failed) in &mut self.failed {
            if failed.returns_at <= context.now {
                returned.insert(node);
                failed.move_to(Stage::Ready, node, context)?;
            } else if failed.stage == Stage::Ready && failed.noticed_at <= context.now {
                failed.move_to(Stage::Unreachable, node, context)?;
            }
        }
        self.failed.retain(|node, _| !returned.contains(node));
        context.announce(NodeChange::Returned, &returned);
        Ok(())
    }

    /// Starts evictions as fast as each zone's health allows, and works out each node's next change.
    fn start_evictions(&mut self, context: &mut Context<'_>) -> Result<()> {
        let is_unreachable = |node| {
            self.failed
                .get(&node)
                .is_some_and(|it| it.stage != Stage::Ready)
        };
        let health = ZoneHealth::of(context.world.nodes.iter(), is_unreachable);
        let now = context.now;
        for (&node, failed) in &mut self.failed {
            failed.next_change = failed.returns_at;
            let Some(zone) = context.world.nodes.get(node).map(|it| ZoneKey::of(it)) else {
                continue;
            };
            if failed.stage == Stage::Evicting && health.is_everything_down() {
                failed.move_to(Stage::Unreachable, node, context)?;
            }
            match (failed.stage, health.eviction_interval(&zone)) {
                (Stage::Ready, _) => failed.next_change = failed.returns_at.min(failed.noticed_at),
                (Stage::Unreachable, Ok(interval)) => {
                    let due = self
                        .last_evictions
                        .get(&zone)
                        .map_or(now, |last| *last + interval);
                    if due <= now {
                        self.last_evictions.insert(zone, now);
                        failed.move_to(Stage::Evicting, node, context)?;
                    } else {
                        failed.next_change = failed.returns_at.min(due);
                    }
                }
                (Stage::Unreachable, Err(reason)) => {
                    let message =
                        format!("the pods of unreachable nodes were not evicted, as {reason}");
                    context
                        .world
                        .warnings
                        .raise(WarningCode::EvictionHeldBack, message);
                }
                (Stage::Evicting, _) => {}
            }
        }
        Ok(())
    }
}

impl FailedNode {
    /// Gives the node the condition and the taints of a stage.
    fn move_to(&mut self, stage: Stage, node: NodeId, context: &mut Context<'_>) -> Result<()> {
        let Some(instance) = context.world.nodes.get(node).cloned() else {
            return Ok(());
        };
        if std::mem::replace(&mut self.stage, stage) == stage {
            return Ok(());
        }
        let (effects, status, reason): (&[TaintEffect], _, _) = match stage {
            Stage::Ready => (&[], "True", "KubeletReady"),
            Stage::Unreachable => (&[TaintEffect::NoSchedule], "Unknown", "NodeStatusUnknown"),
            Stage::Evicting => (
                &[TaintEffect::NoSchedule, TaintEffect::NoExecute],
                "Unknown",
                "NodeStatusUnknown",
            ),
        };
        let manifest = &instance.template.manifest;
        let mut taints = items_except(&manifest["spec"]["taints"], "key", UNREACHABLE_TAINT);
        taints.extend(
            effects
                .iter()
                .map(|effect| json!({"key": UNREACHABLE_TAINT, "effect": effect})),
        );
        let mut conditions = items_except(&manifest["status"]["conditions"], "type", "Ready");
        conditions.push(json!({"type": "Ready", "status": status, "reason": reason}));
        let patch =
            Arc::new(json!({"spec": {"taints": taints}, "status": {"conditions": conditions}}));
        Patcher::new(&patch, &instance.template.place).patch_node(node, context)
    }
}

impl Controller for NodeLifecycle {
    fn observe(&mut self, now: Moment, event: &Event, _world: &mut World) {
        // A new node changes the health of its zone.
        if let Event::NodeSeen { node, .. } = event
            && !self.failed.is_empty()
            && !self.failed.contains_key(node)
        {
            self.next_due = now;
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        if self.next_due <= context.now {
            self.notice_and_restore(context)?;
            self.start_evictions(context)?;
            let changes = self.failed.values().map(|failed| failed.next_change);
            self.next_due = changes.min().unwrap_or(Moment::NEVER);
        }
        Ok(Wake::At(self.next_due))
    }

    fn on_nodes_changed(
        &mut self,
        change: NodeChange,
        nodes: &NodeIds,
        world: &mut World,
        _: &mut Outbox<'_>,
    ) {
        for &node in nodes {
            if let NodeChange::Failed {
                noticed_at,
                returns_at,
            } = change
            {
                let failed = self.failed.entry(node).or_insert(FailedNode {
                    noticed_at,
                    returns_at,
                    stage: Stage::Ready,
                    next_change: noticed_at,
                });
                failed.returns_at = failed.returns_at.max(returns_at);
            } else {
                // The node has been deleted, or has returned.
                self.failed.remove(&node);
            }
        }
        self.next_due = world.now;
    }

    fn next_planned_change(&self, groups: &[GroupId], world: &World) -> Option<Moment> {
        let holds_awaited_pod = |node: NodeId| {
            let mut pods = world
                .pods
                .on_node(node)
                .iter()
                .filter_map(|pod| world.pods.get(*pod));
            pods.any(|known| groups.contains(&known.group) && world.is_awaited(known))
        };
        let mut changing = self
            .failed
            .iter()
            .filter(|(_, failed)| failed.next_change != Moment::NEVER);
        let (_, failed) = changing.find(|(node, _)| holds_awaited_pod(**node))?;
        Some(failed.next_change)
    }

    fn background_origin(&self) -> Origin {
        Origin::Controller
    }
}

/// Returns the items of a JSON list, without those whose `field` has this value.
fn items_except(list: &Value, field: &str, value: &str) -> Vec<Value> {
    let items = list.as_array().into_iter().flatten();
    items.filter(|item| item[field] != value).cloned().collect()
}
