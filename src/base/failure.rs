//! Why a scheduling attempt failed. A failure is kept as data, and becomes kube-scheduler's
//! FailedScheduling message only when it is printed.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use indexmap::IndexMap;

pub(crate) const NO_NODES: &str = "no nodes available to schedule pods";

/// One of kube-scheduler's reason texts, such as `Insufficient cpu`. It is cheap to clone, because
/// most reasons are counted and never printed.
#[derive(Clone, Debug)]
pub(crate) enum Reason {
    Fixed(&'static str),
    Shared(Arc<str>),
}

impl Deref for Reason {
    type Target = str;
    fn deref(&self) -> &str {
        match self {
            Self::Fixed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl From<&'static str> for Reason {
    fn from(text: &'static str) -> Self {
        Self::Fixed(text)
    }
}

impl From<String> for Reason {
    fn from(text: String) -> Self {
        Self::Shared(text.into())
    }
}

/// How many nodes gave each reason. The same reason may be listed more than once.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReasonCounts(pub Vec<(Reason, usize)>);

impl ReasonCounts {
    pub fn add(&mut self, reason: Reason, nodes: usize) {
        if nodes > 0 {
            self.0.push((reason, nodes));
        }
    }
}

/// Prints a list such as `2 Insufficient cpu, 3 Too many pods`. The entries are sorted as byte
/// strings, as kube-scheduler sorts them.
impl fmt::Display for ReasonCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut totals = IndexMap::<&str, usize>::new();
        for (reason, nodes) in &self.0 {
            *totals.entry(reason).or_default() += nodes;
        }
        let mut entries: Vec<String> = totals
            .iter()
            .map(|(reason, nodes)| format!("{nodes} {reason}"))
            .collect();
        entries.sort();
        f.write_str(&entries.join(", "))
    }
}

/// Why an attempt gave a pod no node. It prints as kube-scheduler's FailedScheduling message.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    /// Whether preemption has nominated a node for the pod.
    pub nominated: bool,
}

/// The point at which an attempt failed. `nodes` is the number of nodes in the cluster.
#[derive(Clone, Debug)]
pub(crate) enum FailureKind {
    /// The cluster has no nodes.
    NoNodes,
    /// A plugin rejected the pod before any node was tried.
    PreFilter {
        nodes: usize,
        reason: Reason,
        notes: Vec<PostFilterNote>,
    },
    /// Every node was rejected by a filter plugin or an extender.
    Filter {
        nodes: usize,
        reasons: ReasonCounts,
        notes: Vec<PostFilterNote>,
    },
    /// The pod was rejected with a message of another form, such as one about its pod group.
    Other(Reason),
    /// Something broke, such as an extender call or a bind. The pod is retried after a backoff.
    Error(Reason),
}

/// What a PostFilter plugin adds to the message.
#[derive(Clone, Debug)]
pub(crate) enum PostFilterNote {
    Text(Reason),
    NoPreemptionCandidate(ReasonCounts),
}

impl PostFilterNote {
    /// Whether the note says why preemption did not take place.
    fn is_about_preemption(&self) -> bool {
        match self {
            Self::Text(text) => text.contains("preemption: "),
            Self::NoPreemptionCandidate(_) => true,
        }
    }
}

impl Failure {
    pub fn error(message: impl Into<Reason>) -> Self {
        Self {
            kind: FailureKind::Error(message.into()),
            nominated: false,
        }
    }

    pub fn is_error(&self) -> bool {
        matches!(self.kind, FailureKind::Error(_))
    }

    /// Whether this attempt has begun a preemption. A pod can also be nominated because of an
    /// earlier one, which may lead nowhere, as when an extender rejects the node.
    pub fn has_preempted(&self) -> bool {
        let notes = match &self.kind {
            FailureKind::PreFilter { notes, .. } | FailureKind::Filter { notes, .. } => &notes[..],
            FailureKind::NoNodes | FailureKind::Other(_) | FailureKind::Error(_) => &[],
        };
        self.nominated && !notes.iter().any(PostFilterNote::is_about_preemption)
    }

    /// Calls `visit` with the text of each reason, without node counts. The same reason may be
    /// visited more than once.
    pub fn each_reason<'a>(&'a self, mut visit: impl FnMut(&'a str)) {
        match &self.kind {
            FailureKind::NoNodes => visit(NO_NODES),
            FailureKind::PreFilter { reason, .. }
            | FailureKind::Other(reason)
            | FailureKind::Error(reason) => visit(reason),
            FailureKind::Filter { reasons, .. } if reasons.0.is_empty() => {
                visit("an extender gave no reason")
            }
            FailureKind::Filter { reasons, .. } => {
                for (reason, _) in &reasons.0 {
                    visit(reason);
                }
            }
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (nodes, body, notes) = match &self.kind {
            FailureKind::NoNodes => return f.write_str(NO_NODES),
            FailureKind::Other(message) | FailureKind::Error(message) => {
                return f.write_str(message);
            }
            FailureKind::PreFilter {
                nodes,
                reason,
                notes,
            } => (*nodes, reason.to_string(), notes),
            FailureKind::Filter {
                nodes,
                reasons,
                notes,
            } => (*nodes, reasons.to_string(), notes),
        };
        write_availability(f, nodes, &body)?;
        for (index, note) in notes.iter().enumerate() {
            f.write_str(if index == 0 { " " } else { ", " })?;
            match note {
                PostFilterNote::Text(text) => f.write_str(text)?,
                PostFilterNote::NoPreemptionCandidate(reasons) => {
                    f.write_str("preemption: ")?;
                    write_availability(f, nodes, &reasons.to_string())?;
                }
            }
        }
        Ok(())
    }
}

/// Writes `0/N nodes are available:`, followed by `body` unless that is empty.
fn write_availability(f: &mut fmt::Formatter<'_>, nodes: usize, body: &str) -> fmt::Result {
    write!(f, "0/{nodes} nodes are available:")?;
    if body.is_empty() {
        Ok(())
    } else {
        write!(f, " {body}.")
    }
}
