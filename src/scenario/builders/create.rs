//! The builder of the step that applies manifests.

use serde::Serialize;

use super::manifest::to_json;
use super::steps::Step;
use crate::distribution::Distribution;
use crate::scenario::spec::{CreateSpec, StepSpec};

/// Applies manifests as `kubectl apply` does. Each workload among them runs as a pod group of its
/// own name.
#[derive(Clone, Debug)]
pub struct Create(CreateSpec);

impl Create {
    /// Takes the path of a file or a folder, or anything that serializes to a manifest or to a list
    /// of them.
    pub fn new(manifests: impl Serialize) -> Self {
        Self(CreateSpec {
            from: to_json(manifests),
            ..CreateSpec::default()
        })
    }

    /// Passes over the objects that `KIND` or `KIND/NAME` names.
    pub fn leave_out(mut self, objects: &str) -> Self {
        self.0.leave_out.0.push(objects.to_owned());
        self
    }

    /// The namespace of the objects that state none.
    pub fn namespace(mut self, namespace: &str) -> Self {
        self.0.namespace = Some(namespace.to_owned());
        self
    }

    /// How long after its bind a Job's pod finishes. By default it never does.
    pub fn lifetime(mut self, lifetime: impl Into<Distribution>) -> Self {
        self.0.lifetime = Some(lifetime.into().into_durations());
        self
    }

    shared_setters!(startup, measure, wait, timeout);
}

impl From<Create> for Step {
    fn from(builder: Create) -> Self {
        Self(StepSpec::Create(to_json(builder.0)))
    }
}
