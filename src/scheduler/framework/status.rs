//! The answers that plugins give at the extension points.

use std::collections::BTreeMap;

use crate::base::{Fingerprint, PodId, Reason, Span};
use crate::k8s::Object;

/// What a plugin's PreFilter step decided.
pub(crate) enum PreFilter<S> {
    /// Every node would pass, with or without other pods.
    Skip,
    /// The filter is to run, with this state.
    Run(S),
    /// No node can pass, and preemption would not help.
    Reject(Reason),
}

/// What a plugin's PostFilter step decided.
pub(crate) enum PostFilter {
    /// The plugin cannot help the pod. The reason is added to the pod's message.
    Unschedulable(Reason),
    /// The framework is to look for pods whose eviction would make room.
    Preempt(EnoughCandidates),
}

/// How many candidate nodes preemption finds before it stops looking. The larger of the two numbers
/// counts.
#[derive(Clone, Copy)]
pub(crate) struct EnoughCandidates {
    /// A percentage of the nodes on which evictions might help.
    pub percentage: usize,
    pub absolute: usize,
}

/// What a plugin's PreScore step decided.
pub(crate) enum PreScore<S> {
    /// The plugin adds nothing to the nodes' total scores.
    Skip,
    /// Every node gets this final score.
    Same(i32),
    /// The nodes are to be scored, with this state.
    Run(S),
    /// Scoring ends the attempt with this error.
    Fail(String),
}

/// What a plugin adds to a trace about one node that it has filtered.
pub(crate) enum NodeNote {
    /// The devices that the pod would have there, by claim.
    Devices(BTreeMap<String, Vec<String>>),
    /// What lies behind the reason for the node's rejection.
    Cause(String),
}

/// What a plugin's Permit step decided.
pub(crate) enum Permit {
    /// The pod may be bound. So may the listed pods, which this plugin had made wait.
    Allow(Vec<PodId>),
    /// The pod keeps its node, and fails unless the plugin allows it within this time.
    Wait {
        timeout: Span,
        /// Other pods that are to be tried without waiting for an event or for their backoff.
        activates: Vec<PodId>,
    },
}

/// Why a node failed one plugin, small enough to keep for every node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rejection {
    /// A bit for each of the plugin's reasons that applies.
    pub reasons: u64,
    /// Preemption might help. False stands for upstream's `UnschedulableAndUnresolvable`.
    pub is_resolvable: bool,
}

impl Rejection {
    /// Rejects a node on which preemption might help. `reason` is the bit of the reason.
    pub const fn resolvable(reason: usize) -> FilterResult {
        Err(Self {
            reasons: 1 << reason,
            is_resolvable: true,
        })
    }

    /// Rejects a node on which preemption cannot help. `reason` is the bit of the reason.
    pub const fn unresolvable(reason: usize) -> FilterResult {
        Err(Self {
            reasons: 1 << reason,
            is_resolvable: false,
        })
    }
}

pub(crate) type FilterResult = Result<(), Rejection>;

/// A rejection, with the index in its profile of the plugin that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PluginRejection {
    pub plugin: usize,
    pub rejection: Rejection,
}

/// How long a plugin's answer for a node may be cached. The fingerprint is the cache key, and the
/// pods that share it are called a *class*.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reuse {
    Never,
    /// The answer reads only the node's manifest.
    UntilNodeChanges(Fingerprint),
    /// The answer also reads the pods on that node.
    UntilPodsChange(Fingerprint),
}

impl Reuse {
    pub fn class(self) -> Option<Fingerprint> {
        match self {
            Self::Never => None,
            Self::UntilNodeChanges(class) | Self::UntilPodsChange(class) => Some(class),
        }
    }
}

/// What a PreBind step did.
#[derive(Default)]
pub(crate) struct PreBind {
    /// How long the step takes, which holds up this pod only.
    pub time: Span,
    /// The objects that were written to the API server, by the step or in answer to it.
    pub writes: Vec<ObjectWrite>,
    /// Why the step failed, if it did.
    pub error: Option<String>,
}

pub(crate) struct ObjectWrite {
    /// This is `None` for a new object.
    pub old: Option<Object>,
    pub new: Object,
}
