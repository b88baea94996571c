//! One change to a cluster in the API's terms, and its outcome. The back ends for the in-memory and
//! for a real API server both carry these out.

use std::fmt;

use serde_json::Value;

use super::claims::NewClaims;
use crate::base::{Error, Fingerprint};
use crate::k8s::ClaimChange;
use crate::targets::live::client::GracePeriod;

pub(super) enum Write {
    CreateNode(Value),
    CreatePod(Value),
    /// Applies a JSON merge patch, which may change both the spec and the status.
    Patch(NodeOrPod, Value),
    Delete(NodeOrPod, GracePeriod),
    /// Creates or replaces an object of any kind.
    Put(Value),
    /// Like `Put`, but fails if the server has no such kind, since the scheduler needs the object.
    Require(Value),
    /// Gives an existing object of any kind the status that it has here.
    PatchStatus(Value),
    /// Creates an object of any kind unless it exists.
    Ensure(Value),
    /// Deletes an object of any kind.
    Remove(Value),
    CreateClaims(NewClaims),
    ChangeClaim(ClaimChange),
}

pub(super) enum NodeOrPod {
    Node(String),
    Pod { namespace: String, name: String },
}

/// The outcome of a write that the server did not refuse.
pub(crate) enum WriteOutcome {
    Done,
    /// The object was patched, and now has this resource version.
    Version(u64),
    /// The server has no such kind, so nothing was written.
    UnknownKind(String),
    /// What the server has stored would make the result invalid. That ends the run, even for a
    /// best-effort write whose failure would not.
    InvalidatesRun(Error),
}

/// Identifies the object that a write changes.
#[derive(Hash)]
pub(super) struct ObjectName<'a> {
    pub kind: &'a str,
    /// This is empty for an object that belongs to no namespace.
    namespace: &'a str,
    name: &'a str,
}

/// Returns a text field of the manifest's metadata, or an empty text if it is missing.
pub(super) fn metadata_field<'a>(manifest: &'a Value, field: &str) -> &'a str {
    manifest["metadata"][field].as_str().unwrap_or("")
}

impl Write {
    pub fn object(&self) -> ObjectName<'_> {
        match self {
            Self::CreateNode(manifest)
            | Self::CreatePod(manifest)
            | Self::Put(manifest)
            | Self::Require(manifest)
            | Self::PatchStatus(manifest)
            | Self::Ensure(manifest)
            | Self::Remove(manifest) => ObjectName {
                kind: manifest["kind"].as_str().unwrap_or(""),
                namespace: metadata_field(manifest, "namespace"),
                name: metadata_field(manifest, "name"),
            },
            // This ends with a change to the pod, and has to follow the pod's creation.
            Self::CreateClaims(new) => ObjectName {
                kind: "Pod",
                namespace: &new.namespace,
                name: &new.pod,
            },
            Self::ChangeClaim(change) => ObjectName {
                kind: "ResourceClaim",
                namespace: &change.namespace,
                name: &change.claim,
            },
            Self::Patch(subject, _) | Self::Delete(subject, _) => match subject {
                NodeOrPod::Node(name) => ObjectName {
                    kind: "Node",
                    namespace: "",
                    name,
                },
                NodeOrPod::Pod { namespace, name } => ObjectName {
                    kind: "Pod",
                    namespace,
                    name,
                },
            },
        }
    }

    /// Returns a key that all writes to one object share.
    pub fn key(&self) -> Fingerprint {
        Fingerprint::of(&self.object())
    }
}

/// Describes the write for an error message, such as `create Pod default/web-1`.
impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self {
            Self::CreateNode(_)
            | Self::CreatePod(_)
            | Self::Put(_)
            | Self::Require(_)
            | Self::Ensure(_) => "create",
            Self::Patch(..) | Self::PatchStatus(_) | Self::ChangeClaim(_) => "change",
            Self::CreateClaims(_) => "create the claims of",
            Self::Delete(..) | Self::Remove(_) => "delete",
        };
        let ObjectName {
            kind,
            namespace,
            name,
        } = self.object();
        let separator = if namespace.is_empty() { "" } else { "/" };
        write!(f, "{verb} {kind} {namespace}{separator}{name}")
    }
}
