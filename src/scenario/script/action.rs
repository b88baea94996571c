//! The orders that a running scenario (a script) gives its target, which is the simulator or a real
//! cluster. Most stand for one request to the API server. Their pods and PersistentVolumeClaims
//! have been through admission.

use std::sync::Arc;

use serde_json::Value;

use crate::base::{GroupId, Moment, NodeId, PodId, WindowId};
use crate::k8s::{ClaimChange, Gang, NodeInstance, Object, PodInstance};

/// Something for the target to do. The target answers each order with
/// [`Script::acknowledge`](super::Script::acknowledge).
#[derive(Clone, Debug)]
pub(crate) struct Order {
    pub action: Action,
    pub origin: Origin,
}

/// Who gave an order. This decides whether a step waits for the order, and what its failure means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The current step, which does not end until the order is acknowledged.
    Step,
    /// One of the cluster's controllers. Like a step's, its new pods must find the nodes and the
    /// other objects of earlier orders in place.
    Controller,
    /// The kubelets, or a step that runs in the background.
    Background,
    /// scheduler_perf's churn, which goes on after a failed order as it does upstream.
    BestEffort,
}

/// What an order asks the target to do. A window is a span of the run whose pods count in the
/// results.
#[derive(Clone, Debug)]
pub(crate) enum Action {
    CreateNode {
        node: NodeId,
        instance: Arc<NodeInstance>,
    },
    /// Applies a JSON merge patch. `instance` is the node with the patch applied.
    PatchNode {
        node: NodeId,
        instance: Arc<NodeInstance>,
        patch: Arc<Value>,
    },
    DeleteNode {
        node: NodeId,
    },
    CreatePod {
        pod: PodId,
        instance: PodInstance,
        group: GroupId,
        /// The window that the pod is measured in, if it is measured.
        window: Option<WindowId>,
        /// When the scenario wanted the pod. Its latency counts from then.
        intended: Moment,
        /// The node that the pod's manifest names, if it names one.
        placed_on: Option<NodeId>,
    },
    /// Applies a JSON merge patch. `instance` is the pod with the patch applied.
    PatchPod {
        pod: PodId,
        instance: PodInstance,
        patch: Arc<Value>,
    },
    /// Sets `status.startTime`, as a kubelet does when it starts the pod.
    StartPod {
        pod: PodId,
    },
    /// Deletes a pod, with a grace period of 0 if `at_once`. Finalizers delay its removal either
    /// way.
    DeletePod {
        pod: PodId,
        at_once: bool,
    },
    /// Creates an object of any other kind, or replaces the one of that name.
    PutObject(Arc<Object>),
    /// Gives an existing object the status that it has here.
    PatchStatus(Arc<Object>),
    DeleteObject(Arc<Object>),
    /// Creates the resource claims that a pod has templates for, and names them in its status.
    CreateClaims {
        #[cfg_attr(not(feature = "live"), expect(dead_code))]
        pod: PodId,
        claims: Vec<Arc<Object>>,
    },
    ChangeClaim(Box<ClaimChange>),
    /// Creates the object by which the scheduler knows a gang. It comes before the gang's pods.
    CreateGang(Box<Gang>),
    DeleteGang(Box<Gang>),
    OpenWindow(WindowId),
    /// Reports [`Event::Measured`](crate::base::Event::Measured) for each of these pending pods.
    Measure {
        window: WindowId,
        pods: Vec<PodId>,
    },
    CloseWindow(WindowId),
}

/// When a script, or one of its controllers, wants to be polled again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wake {
    /// Poll again by this moment, or sooner if something happens. While more orders are ready, the
    /// moment is not in the future.
    At(Moment),
    Finished,
}
