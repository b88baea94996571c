//! Keeps the scheduler from beginning a cycle while it takes in a volume, a claim or the deletion
//! of a node.
//!
//! kube-scheduler's queue can hear of these before its caches do, so a pod that they requeue is
//! often tried against the cluster as it was before. The *blocker* is a pod that is sure to be
//! rejected. For as long as the write of its status is held, no other cycle can begin.

use serde_json::json;

use crate::apiserver::{Local, ObjectRef};
use crate::base::{Error, Result};
use crate::k8s::Body;
use crate::scenario::Action;
use crate::scheduler::ExtensionPoint;
use crate::scheduler::config::SchedulerConfig;

const NAMESPACE: &str = "kube-system";

pub(in crate::targets::live) struct Blocker {
    store: Local,
    /// A profile that has VolumeBinding. Without one, nothing is sure to reject the blocker.
    profile: Option<String>,
    /// How many blockers have been created. Each is one attempt in the scheduler's metrics.
    pub created: u64,
}

impl Blocker {
    pub fn new(store: Local, config: &SchedulerConfig) -> Self {
        let mut profiles = config.profiles.iter();
        let profile = profiles.find(|profile| {
            profile
                .plugins
                .runs("VolumeBinding", ExtensionPoint::PreFilter)
        });
        Self {
            store,
            profile: profile.map(|profile| profile.name.clone()),
            created: 0,
        }
    }

    pub fn is_needed_for(&self, action: &Action) -> bool {
        let can_race = match action {
            Action::PutObject(object) => matches!(object.body, Body::Volume(_) | Body::Claim(_)),
            Action::DeleteNode { .. } => true,
            _ => false,
        };
        can_race && self.profile.is_some()
    }

    /// Creates a pod whose claim does not exist. It is rejected before any node is looked at.
    pub fn create(&mut self) -> Result<()> {
        self.created += 1;
        let name = self.name();
        let manifest = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "namespace": NAMESPACE},
            "spec": {
                "schedulerName": self.profile,
                "containers": [{"name": "pause", "image": "pause"}],
                "volumes": [{"name": "missing", "persistentVolumeClaim": {"claimName": name}}],
            },
        });
        let outcome = self.store.create(manifest);
        outcome.map_err(|refusal| Error::run(format!("cannot create {name}: {refusal}")))
    }

    /// Deletes the pod. The scheduler stays blocked until the held write is released.
    pub fn delete(&self) -> Result<()> {
        let name = self.name();
        let outcome = self.store.delete(ObjectRef::pod(NAMESPACE, &name), true);
        outcome.map_err(|refusal| Error::run(format!("cannot delete {name}: {refusal}")))
    }

    fn name(&self) -> String {
        format!("schedbench-blocker-{}", self.created)
    }
}
