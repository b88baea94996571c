//! The back end for schedbench's in-memory API server. It writes straight into that server's store,
//! which saves the CPU time of talking HTTP to itself.

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::claims::{ClaimRequests, NewClaims, watched_claim};
use super::pod_update::{Condition, PodUpdate, PodView, PodWatchEvent};
use super::write::{NodeOrPod, Write, WriteOutcome};
use crate::apiserver::{Local, ObjectRef, PodChange, PodState, Refusal};
use crate::base::{Error, Fingerprint, PodId, Result};
use crate::k8s::{ClaimChange, ObjectChange, PodInstance};
use crate::targets::live::client::GracePeriod;

const NOT_FOUND: u16 = 404;
const CONFLICT: u16 = 409;

pub(super) struct LocalServer {
    store: Local,
    changes: UnboundedReceiver<PodChange>,
    claim_changes: UnboundedReceiver<(Value, ObjectChange)>,
    /// The run's pods, by the fingerprint of their namespace and name. Every change to a pod must
    /// have been read before its name is used again.
    pods: FxHashMap<Fingerprint, PodId>,
}

impl NodeOrPod {
    fn reference(&self) -> ObjectRef<'_> {
        match self {
            Self::Node(name) => ObjectRef::node(name),
            Self::Pod { namespace, name } => ObjectRef::pod(namespace, name),
        }
    }
}

/// Treats a refusal with this status code as a success.
fn ignoring(code: u16, outcome: Result<(), Refusal>) -> Result<(), Refusal> {
    match outcome {
        Err(refusal) if refusal.code == code => Ok(()),
        outcome => outcome,
    }
}

/// Builds the view from the store's summary of the pod. Only a gated or terminating pod needs its
/// JSON parsed.
fn view_of(state: &PodState) -> serde_json::Result<PodView> {
    if state.is_terminating || state.unscheduled_reason == "SchedulingGated" {
        return serde_json::from_slice(&state.json);
    }
    let mut view = PodView::default();
    view.spec.node_name = state.node.clone();
    view.status.nominated_node_name = state.nominated_node.clone();
    if !state.unscheduled_reason.is_empty() {
        view.status.conditions.push(Condition {
            r#type: "PodScheduled".into(),
            status: "False".into(),
            reason: state.unscheduled_reason.clone(),
            message: state.unscheduled_message.clone(),
        });
    }
    Ok(view)
}

impl LocalServer {
    pub fn new(store: Local) -> Self {
        Self {
            changes: store.pod_changes(),
            claim_changes: store.claim_changes(),
            store,
            pods: FxHashMap::default(),
        }
    }

    /// Creates a pod, with the merge patch `changes` applied to it.
    pub fn create_pod(
        &mut self,
        pod: PodId,
        instance: &PodInstance,
        mut changes: Option<Value>,
    ) -> Result<WriteOutcome> {
        let namespace = instance.namespace();
        let name = instance.name();
        let refused =
            |refusal| Error::run(format!("cannot create Pod {namespace}/{name}: {refusal}"));
        let scheduled = instance.template.pod.status.condition("PodScheduled");
        if scheduled.is_some_and(|condition| condition.status == "False") {
            // A pod from a snapshot may carry an old rejection. The scheduler writes its own only
            // if that differs, so the old one has to go.
            changes.get_or_insert_default()["status"]["conditions"] = Value::Null;
        }
        if let Some(changes) = changes {
            let mut manifest = instance.to_manifest();
            json_patch::merge(&mut manifest, &changes);
            manifest["apiVersion"] = "v1".into();
            self.store.create(manifest).map_err(refused)?;
        } else {
            self.store.create_pod(instance).map_err(refused)?;
        }
        let key = Fingerprint::of(&(namespace, name.as_str()));
        self.pods.insert(key, pod);
        Ok(WriteOutcome::Done)
    }

    pub fn write(&self, write: &Write) -> Result<WriteOutcome> {
        let create = |object: &Value| self.store.create(object.clone());
        let outcome = match write {
            Write::CreateNode(object) | Write::CreatePod(object) => create(object),
            Write::Patch(subject, patch) => ignoring(
                NOT_FOUND,
                self.store.merge_patch(subject.reference(), patch),
            ),
            Write::Delete(subject, grace) => {
                let at_once = *grace == GracePeriod::Zero;
                ignoring(NOT_FOUND, self.store.delete(subject.reference(), at_once))
            }
            Write::Put(object) | Write::Require(object) => self.store.put(object.clone()),
            Write::PatchStatus(object) => {
                let patch = json!({"status": object["status"]});
                self.store.merge_patch(ObjectRef::of(object), &patch)
            }
            Write::Ensure(object) => ignoring(CONFLICT, create(object)),
            Write::Remove(object) => {
                ignoring(NOT_FOUND, self.store.delete(ObjectRef::of(object), false))
            }
            Write::CreateClaims(new) => ignoring(NOT_FOUND, self.create_claims(new)),
            Write::ChangeClaim(change) => ignoring(NOT_FOUND, self.change_claim(change)),
        };
        outcome
            .map(|()| WriteOutcome::Done)
            .map_err(|refusal| Error::run(format!("cannot {write}: {refusal}")))
    }

    fn create_claims(&self, new: &NewClaims) -> Result<(), Refusal> {
        let pod = ObjectRef::pod(&new.namespace, &new.pod);
        for claim in new.owned_by(&self.store.get(pod)?) {
            self.store.create(claim)?;
        }
        new.pod_patch()
            .map_or(Ok(()), |patch| self.store.merge_patch(pod, &patch))
    }

    fn change_claim(&self, change: &ClaimChange) -> Result<(), Refusal> {
        let claim = ObjectRef::claim(&change.namespace, &change.claim);
        let requests = ClaimRequests::of(change, &self.store.get(claim)?);
        for patch in requests
            .status_patch
            .iter()
            .chain(&requests.finalizers_patch)
        {
            self.store.merge_patch(claim, patch)?;
        }
        if requests.deletes {
            self.store.delete(claim, false)?;
        }
        Ok(())
    }

    /// Returns an event that is ready now. A claim is written before its pod is bound, so the
    /// changes to claims come first.
    pub fn try_next_event(&mut self) -> Option<PodWatchEvent> {
        while let Ok((manifest, change)) = self.claim_changes.try_recv() {
            if let Some(claim) = watched_claim(&manifest) {
                return Some(PodWatchEvent::Claim(claim, change));
            }
        }
        loop {
            let change = self.changes.try_recv().ok()?;
            if let Some(event) = self.event_for(&change) {
                return Some(event);
            }
        }
    }

    pub async fn next_event(&mut self) -> Option<PodWatchEvent> {
        loop {
            let change = self.changes.recv().await?;
            if let Some(event) = self.event_for(&change) {
                return Some(event);
            }
        }
    }

    /// Returns `None` for a pod that the scenario did not create.
    fn event_for(&mut self, change: &PodChange) -> Option<PodWatchEvent> {
        let state = &change.pod;
        let key = Fingerprint::of(&(state.namespace.as_str(), state.name.as_str()));
        let pod = if change.is_gone {
            self.pods.remove(&key)?
        } else {
            *self.pods.get(&key)?
        };
        Some(match view_of(state) {
            Ok(view) => PodWatchEvent::Pod(PodUpdate {
                pod,
                view,
                is_gone: change.is_gone,
                seen_at: change.at,
            }),
            Err(error) => PodWatchEvent::Fault(Error::run(format!(
                "cannot read the stored pod {}: {error}",
                state.name
            ))),
        })
    }
}
