//! What schedbench knows of one kind of Kubernetes object.
//!
//! A *snapshot* is a saved copy of a cluster's objects, cut down to the fields that affect
//! scheduling. A *shared cluster* is a real cluster that other people use too.

use serde_json::Value;

use super::kept_fields::KeptFields;
use super::shared_cluster::{Creation, Removal};
use crate::base::Result;
use crate::k8s::body::Body;
use crate::k8s::reader::Reader;

/// A kind that is built into Kubernetes.
pub(crate) struct Kind {
    pub name: &'static str,
    /// The group and the preferred version, such as `apps/v1`.
    pub api_version: &'static str,
    /// Other values of `apiVersion` under which an API server serves the kind.
    pub other_api_versions: &'static [&'static str],
    /// The kind's name in the paths of the API.
    pub plural: &'static str,
    /// The abbreviation that kubectl accepts.
    pub short_name: Option<&'static str>,
    pub scope: Scope,
    /// Whether the kind has a `status` subresource, through which alone clients change the status.
    pub has_status: bool,
    /// Whether a cluster serves the kind only if its feature gate has been turned on.
    pub is_alpha: bool,
    /// How the scheduler reads the kind. It is `None` for a kind that has no bearing on scheduling.
    pub scheduler_input: Option<SchedulerInput>,
    /// What a run in a shared cluster does with a scenario's object of this kind.
    pub creation: Creation,
    /// How a run's objects of this kind are removed from a shared cluster.
    pub removal: Removal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Namespaced,
    Cluster,
}

/// How a kind that bears on scheduling is read, and what a snapshot keeps of it.
#[derive(Clone, Copy)]
pub(crate) struct SchedulerInput {
    pub decoder: Decoder,
    pub kept_fields: &'static KeptFields,
    /// Post-processes an object that has only its kept fields left. It drops the list items that do
    /// not affect scheduling, and adds placeholders for fields that an API server requires.
    pub trim: fn(&mut Value) -> Relevance,
}

/// What a manifest is decoded into. Pods and nodes become templates, and any other kind becomes a
/// [`Body`].
#[derive(Clone, Copy)]
pub(crate) enum Decoder {
    Pod,
    Node,
    Object(fn(&mut Reader<'_>) -> Result<Body>),
}

/// Whether a snapshot needs an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relevance {
    Relevant,
    Irrelevant,
}

impl Kind {
    pub(super) const fn namespaced(
        api_version: &'static str,
        name: &'static str,
        plural: &'static str,
    ) -> Self {
        Self {
            name,
            api_version,
            other_api_versions: &[],
            plural,
            short_name: None,
            scope: Scope::Namespaced,
            has_status: false,
            is_alpha: false,
            scheduler_input: None,
            creation: Creation::Refused,
            removal: Removal::NotListed,
        }
    }

    pub(super) const fn cluster_scoped(
        api_version: &'static str,
        name: &'static str,
        plural: &'static str,
    ) -> Self {
        Self {
            scope: Scope::Cluster,
            ..Self::namespaced(api_version, name, plural)
        }
    }

    pub(super) const fn also_served_as(self, other_api_versions: &'static [&'static str]) -> Self {
        Self {
            other_api_versions,
            ..self
        }
    }

    pub(super) const fn short_name(self, short_name: &'static str) -> Self {
        Self {
            short_name: Some(short_name),
            ..self
        }
    }

    pub(super) const fn with_status(self) -> Self {
        Self {
            has_status: true,
            ..self
        }
    }

    pub(super) const fn alpha(self) -> Self {
        Self {
            is_alpha: true,
            ..self
        }
    }

    pub(super) const fn read_by_scheduler(
        self,
        decoder: Decoder,
        kept_fields: &'static KeptFields,
    ) -> Self {
        let input = SchedulerInput {
            decoder,
            kept_fields,
            trim: |_| Relevance::Relevant,
        };
        Self {
            scheduler_input: Some(input),
            ..self
        }
    }

    /// Sets [`SchedulerInput::trim`]. It must be called after `read_by_scheduler`.
    pub(super) const fn trimmed_by(self, trim: fn(&mut Value) -> Relevance) -> Self {
        let input = self
            .scheduler_input
            .expect("only a kind that the scheduler reads is part of a snapshot");
        Self {
            scheduler_input: Some(SchedulerInput { trim, ..input }),
            ..self
        }
    }

    /// Says how a run treats the kind in a shared cluster. Without this, a scenario that creates
    /// the kind there is refused.
    pub(super) const fn in_shared_cluster(self, creation: Creation, removal: Removal) -> Self {
        Self {
            creation,
            removal,
            ..self
        }
    }

    pub fn group(&self) -> &'static str {
        group_of(self.api_version)
    }

    /// The preferred version without its group, such as `v1`.
    pub fn version(&self) -> &'static str {
        self.api_version
            .split_once('/')
            .map_or(self.api_version, |(_, version)| version)
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.api_version == other.api_version
    }
}

impl std::fmt::Debug for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {}", self.api_version, self.name)
    }
}

/// The API group of an `apiVersion`. The core group's name is empty.
pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
