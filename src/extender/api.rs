//! The public [`Extender`] trait, with which users write an extender's decisions in Rust, and the
//! views of pods and nodes that its methods receive.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use super::mock::MockExtender;
use crate::base::Span;
use crate::k8s::api::{self, RequestRules, pod_requests};
use crate::k8s::{Labels, Quantity, ResourceList};

/// An extender's decisions. A method is called only if the [`MockExtender`] has that verb.
///
/// A list of answers has one entry for each of `nodes`, in their order; any other length fails the
/// call.
pub trait Extender: Send {
    /// Says which of the nodes that passed the scheduler's own filters can take the pod.
    fn filter(
        &mut self,
        _call: &mut Call,
        _pod: &Pod<'_>,
        nodes: &[Node<'_>],
    ) -> Result<Vec<Verdict>, Failure> {
        Ok(vec![Verdict::Keep; nodes.len()])
    }

    /// Scores how well each node suits the pod. Scores are meant to lie from 0 to 10, but the
    /// scheduler takes any.
    fn prioritize(
        &mut self,
        _call: &mut Call,
        _pod: &Pod<'_>,
        nodes: &[Node<'_>],
    ) -> Result<Vec<i64>, Failure> {
        Ok(vec![0; nodes.len()])
    }

    /// Says on which of these nodes the scheduler may evict the victims that it chose.
    fn preempt(
        &mut self,
        _call: &mut Call,
        _pod: &Pod<'_>,
        nodes: &[Node<'_>],
    ) -> Result<Vec<Verdict>, Failure> {
        Ok(vec![Verdict::Keep; nodes.len()])
    }

    /// Accepts the pod on the node. schedbench then creates the binding.
    fn bind(&mut self, _call: &mut Call, _pod: &Pod<'_>, _node: &Node<'_>) -> Result<(), Failure> {
        Ok(())
    }

    /// Called when a pod that [`bind`](Self::bind) accepted is gone, or its bind timed out.
    fn release(&mut self, _namespace: &str, _name: &str) {}
}

/// One call to an [`Extender`].
#[derive(Debug)]
pub struct Call {
    pub(super) started: Span,
    pub(super) delay: Span,
}

impl Call {
    pub(super) fn new(started: Span) -> Self {
        Self {
            started,
            delay: Span::ZERO,
        }
    }

    /// When the call began, counted from the start of the run on the run's clock.
    pub fn started(&self) -> Duration {
        self.started.into()
    }

    /// Makes the call take this much longer on the virtual clock.
    pub fn delay(&mut self, delay: Duration) {
        self.delay += delay.into();
    }
}

/// What an [`Extender`] says of one node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The node is acceptable.
    Keep,
    /// The node is rejected, for this reason. Preemption might help.
    Reject(Arc<str>),
    /// The node is rejected, for this reason, and preemption cannot help.
    RejectUnresolvable(Arc<str>),
}

/// A call that an [`Extender`] could not answer. A string converts into the reply's `Error`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(pub(super) FailureForm);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum FailureForm {
    /// The text for the reply's `Error` field.
    Message(String),
    /// An HTTP status, which is sent with an empty body.
    Status(u16),
}

impl<T: Into<String>> From<T> for Failure {
    fn from(message: T) -> Self {
        Self(FailureForm::Message(message.into()))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            FailureForm::Message(message) => f.write_str(message),
            FailureForm::Status(status) => write!(f, "HTTP status {status}"),
        }
    }
}

impl std::error::Error for Failure {}

/// The pod that is being scheduled.
#[derive(Debug)]
pub struct Pod<'a> {
    pub(super) name: &'a str,
    pub(super) object: &'a api::Pod,
    /// The requests in which this pod differs from `object`, which may be a shared template.
    pub(super) overrides: &'a [(&'a str, Quantity)],
}

impl Pod<'_> {
    /// Returns the pod's name.
    pub fn name(&self) -> &str {
        self.name
    }

    /// Returns the pod's namespace.
    pub fn namespace(&self) -> &str {
        self.object.metadata.namespace()
    }

    /// Returns the value of one of the pod's labels.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.object.metadata.labels.get(key).map(String::as_str)
    }

    /// Returns the value of one of the pod's annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object
            .metadata
            .annotations
            .get(key)
            .map(String::as_str)
    }

    /// Returns what the pod requests over all its containers: millicores of `cpu`, and whole units
    /// of anything else.
    pub fn request(&self, resource: &str) -> i64 {
        let rules = RequestRules {
            pod_level: true,
            ..Default::default()
        };
        let totals = pod_requests(self.object, self.overrides, rules);
        totals
            .get(resource)
            .map_or(0, |amount| amount.scheduler_amount(resource))
    }
}

/// A node that the scheduler asks an [`Extender`] about.
#[derive(Debug)]
pub struct Node<'a> {
    pub(super) name: &'a str,
    /// The [`node_key`] of the name.
    pub(super) key: u64,
    pub(super) labels: &'a Labels,
    pub(super) allocatable: &'a ResourceList,
}

impl Node<'_> {
    /// Returns the node's name.
    pub fn name(&self) -> &str {
        self.name
    }

    /// Returns the value of one of the node's labels.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// Returns what the node offers to all pods together: millicores of `cpu`, and whole units of
    /// anything else.
    pub fn allocatable(&self, resource: &str) -> i64 {
        self.allocatable
            .get(resource)
            .map_or(0, |amount| amount.scheduler_amount(resource))
    }
}

/// Hashes a node's name. Mocks key their random draws and their per-node resource counts by this
/// hash.
pub(super) fn node_key(name: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes())
}
