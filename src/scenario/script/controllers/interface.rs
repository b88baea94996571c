//! The [`Controller`] trait, and the [`Context`] through which a controller acts.
//!
//! A controller acts by giving orders: requests to the target (the simulator or a real cluster),
//! such as "create this pod". It puts them in the outbox, and the world records what exists.

use crate::base::{EndCause, Event, GroupId, Moment, NodeId, PodId, Result};
use crate::scenario::plan::{PodSource, Source};
use crate::scenario::script::action::{Origin, Wake};
use crate::scenario::script::outbox::Outbox;
use crate::scenario::script::world::{Creation, Deletion, NodeIds, World};

/// Something that creates, changes or deletes objects during a run: a part of Kubernetes such as
/// the kubelets, or a step that is under way.
///
/// A controller gives orders when it is polled. To react to an event, it records what is to be done
/// in [`observe`](Self::observe) and does it in [`poll`](Self::poll), which follows every event.
pub(in crate::scenario::script) trait Controller {
    /// Gives the orders that are due, and returns when more will be. A controller with much to do
    /// should pause while the outbox is full. An error ends the run.
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake>;

    /// Receives an event. The world is still as it was before the event, so even a deleted pod can
    /// be looked up.
    fn observe(&mut self, _now: Moment, _event: &Event, _world: &mut World) {}

    /// Reacts to what has happened to nodes, before the controller that caused it goes on. Only the
    /// cluster's controllers are told.
    fn on_nodes_changed(
        &mut self,
        _change: NodeChange,
        _nodes: &NodeIds,
        _world: &mut World,
        _outbox: &mut Outbox<'_>,
    ) {
    }

    /// Returns a time at which the controller will do something that affects the pods of these
    /// groups, if there is one. Those pods are not settled before it. Only the cluster's
    /// controllers are asked.
    fn next_planned_change(&self, _groups: &[GroupId], _world: &World) -> Option<Moment> {
        None
    }

    /// Returns the origin of the controller's orders while no step waits for it.
    fn background_origin(&self) -> Origin {
        Origin::Background
    }

    // The remaining methods matter only for a controller that an op (plan instruction) starts in
    // the background.

    /// Returns whether the controller never finishes by itself. Waits do not wait for such a
    /// controller, and it is stopped after the last step.
    fn is_endless(&self) -> bool {
        false
    }

    /// Returns whether the controller observes no event, and has nothing to do before the time that
    /// its poll has returned. It is then left alone until that time.
    fn follows_only_the_clock(&self) -> bool {
        false
    }

    /// Returns the group in which the controller is creating pods. A wait for that group lasts
    /// until the controller has finished.
    fn creates_pods_in(&self) -> Option<GroupId> {
        None
    }
}

/// What can happen to a node, other than a patch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::scenario::script) enum NodeChange {
    Deleted,
    /// The node's kubelet has stopped. `returns_at` may be never.
    Failed {
        noticed_at: Moment,
        returns_at: Moment,
    },
    Returned,
}

/// The state that a controller can use while it is polled.
pub(in crate::scenario::script) struct Context<'a> {
    pub now: Moment,
    pub world: &'a mut World,
    pub outbox: Outbox<'a>,
    pub cluster_controllers: ClusterControllers<'a>,
}

/// The cluster's controllers, without the one that is being polled if it is one of them.
pub(in crate::scenario::script) struct ClusterControllers<'a> {
    earlier: &'a mut [Box<dyn Controller>],
    later: &'a mut [Box<dyn Controller>],
}

impl<'a> ClusterControllers<'a> {
    pub fn all(controllers: &'a mut [Box<dyn Controller>]) -> Self {
        Self {
            earlier: controllers,
            later: &mut [],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Box<dyn Controller>> {
        self.earlier.iter().chain(self.later.iter())
    }
}

/// A member of a group: a pod or a node.
#[derive(Clone, Copy)]
pub(super) enum Member {
    Pod(PodId),
    Node(NodeId),
}

impl Context<'_> {
    /// Polls each of the cluster's controllers, and returns when the next of them is due.
    #[inline]
    pub fn poll_cluster_controllers(&mut self) -> Result<Moment> {
        let mut earliest = Moment::NEVER;
        let all = &mut *self.cluster_controllers.earlier;
        for index in 0..all.len() {
            let (earlier, rest) = all.split_at_mut(index);
            let (polled, later) = rest.split_at_mut(1);
            self.outbox.origin = polled[0].background_origin();
            let mut context = Context {
                now: self.now,
                world: self.world,
                outbox: self.outbox.reborrow(),
                cluster_controllers: ClusterControllers { earlier, later },
            };
            if let Wake::At(due) = polled[0].poll(&mut context)? {
                earliest = earliest.min(due);
            }
        }
        Ok(earliest)
    }

    /// Creates the next pod or node of a source.
    #[inline]
    pub(super) fn create(&mut self, source: &Source, creation: Creation) -> Result<Member> {
        match source {
            Source::Pods(source) => self.create_pod(source, creation).map(Member::Pod),
            Source::Nodes(source) => {
                let node = self
                    .world
                    .create_node(source, creation.index, &mut self.outbox)?;
                Ok(Member::Node(node))
            }
        }
    }

    #[inline]
    pub fn create_pod(&mut self, source: &PodSource, creation: Creation) -> Result<PodId> {
        self.world.create_pod(source, creation, &mut self.outbox)
    }

    pub fn delete_pod(&mut self, pod: PodId, deletion: Deletion, cause: EndCause) {
        self.world
            .delete_pod(pod, deletion, cause, &mut self.outbox);
    }

    /// Deletes nodes and tells the cluster's controllers. Each call looks through all nodes, so
    /// nodes that are deleted together should be passed together.
    pub fn delete_nodes(&mut self, nodes: &[NodeId]) {
        if !nodes.is_empty() {
            let deleted = self.world.delete_nodes(nodes, &mut self.outbox);
            self.announce(NodeChange::Deleted, &deleted);
        }
    }

    /// Tells the cluster's controllers what has happened to some nodes.
    pub(super) fn announce(&mut self, change: NodeChange, nodes: &NodeIds) {
        let ClusterControllers { earlier, later } = &mut self.cluster_controllers;
        for controller in earlier.iter_mut().chain(later.iter_mut()) {
            controller.on_nodes_changed(change, nodes, self.world, &mut self.outbox);
        }
        self.world.is_disturbed |= !nodes.is_empty();
    }
}
