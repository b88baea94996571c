//! Finds the owners of pods that are listed one by one, as a snapshot's are, from the pods' own
//! owner references.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::owner::{ControllerKind, DaemonNodes, Desired, Listing, Owner, OwnerOrigin};
use super::source::{Maker, NewPod};
use super::workload::Workload;
use super::workload_manifest::{WorkloadManifest, add_daemon_tolerations};
use crate::base::{GroupId, OwnerId, Result};
use crate::input::{Decoding, Place, decode_with};
use crate::k8s::names::TEMPLATE_HASH;
use crate::k8s::{Naming, Object, ObjectKey, PodInstance, PodTemplate};
use crate::scenario::snapshot::{can_reschedule, new_pod_template};

/// The owners of one step's listed pods.
pub(super) struct ListedOwners {
    group: GroupId,
    listing: Arc<Listing>,
    owners: IndexMap<ObjectKey, ListedOwner>,
}

struct ListedOwner {
    id: OwnerId,
    /// The template of one of its pods.
    sample: Arc<PodTemplate>,
}

impl ListedOwners {
    pub fn new(group: GroupId, listing: Listing) -> Self {
        Self {
            group,
            listing: Arc::new(listing),
            owners: IndexMap::new(),
        }
    }

    /// Returns the owner of a template's pods, and adds it to `workload` if it is new.
    pub fn owner_of(&mut self, pod: &Arc<PodTemplate>, workload: &mut Workload) -> Option<OwnerId> {
        let key = top_owner(pod)?;
        // The other controllers have replaced a terminating pod already.
        let awaits_removal = matches!(
            ControllerKind::of(&key.kind),
            ControllerKind::StatefulSet | ControllerKind::DaemonSet
        );
        if pod.pod.status.is_finished()
            || (pod.pod.metadata.deletion_timestamp.is_some() && !awaits_removal)
        {
            return None;
        }
        let owner = self
            .owners
            .entry(key)
            .or_insert_with_key(|key| ListedOwner {
                id: workload.add_owner(Owner {
                    name: Owner::qualified_name(&key.namespace, &key.name),
                    kind: key.kind.clone(),
                    group: self.group,
                    origin: OwnerOrigin::Listed(self.listing.clone()),
                }),
                sample: pod.clone(),
            });
        Some(owner.id)
    }

    /// Returns what each owner is asked to do. Its fields come from its object, if `objects` has
    /// that.
    pub fn desired(&self, objects: &[Arc<Object>]) -> Result<Vec<(OwnerId, Arc<Desired>)>> {
        let objects: FxHashMap<&ObjectKey, &Object> = objects
            .iter()
            .map(|object| (&object.key, &**object))
            .collect();
        let mut all = Vec::new();
        for (key, owner) in &self.owners {
            let object = objects.get(key).copied();
            let mut desired = Desired::default();
            if let Some(object) = object {
                let place = Place::described(format!("the {key}")).key("spec");
                desired.spec =
                    decode_with(&object.manifest["spec"], &place, Decoding::Lenient)?.value;
                // The failures so far have used up a part of a Job's limit.
                let failed = object.manifest["status"]["failed"].as_u64().unwrap_or(0);
                let limit = desired.spec.backoff_limit();
                desired.spec.backoff_limit = Some(limit.saturating_sub(failed as u32));
            }
            if ControllerKind::of(&key.kind) == ControllerKind::DaemonSet {
                desired.make = self.daemon_maker(key, owner, object)?;
                desired.daemon_nodes = match object {
                    Some(_) => DaemonNodes::Later,
                    None => DaemonNodes::LaterIfAllHaveOne,
                };
            }
            all.push((owner.id, Arc::new(desired)));
        }
        Ok(all)
    }

    /// Returns the maker of a DaemonSet's further pods, or `None` if they could not be scheduled.
    fn daemon_maker(
        &self,
        key: &ObjectKey,
        owner: &ListedOwner,
        object: Option<&Object>,
    ) -> Result<Option<Maker<NewPod>>> {
        if !can_reschedule(
            &owner.sample,
            &self.listing.schedulers,
            self.listing.knows_devices,
        ) {
            return Ok(None);
        }
        let pod = new_pod_template(&owner.sample, self.listing.kept_claims)?;
        let mut manifest = pod.manifest.to_value();
        // The pod's own node affinity names the one node that it is for.
        json_patch::merge(
            &mut manifest,
            &json!({"spec": {"affinity": {"nodeAffinity": null}}}),
        );
        if let Some(object) = object {
            let affinity = &object.manifest["spec"]["template"]["spec"]["affinity"];
            let of_template = json!({"nodeAffinity": affinity["nodeAffinity"]});
            json_patch::merge(&mut manifest["spec"]["affinity"], &of_template);
        }
        add_daemon_tolerations(&mut manifest, &pod.pod.spec);
        let template = pod.revised(manifest, pod.place.clone(), Decoding::Lenient)?;
        let template =
            PodTemplate::renamed(template, Naming::Numbered(format!("{}-new-", key.name)));
        let make: Maker<NewPod> =
            Arc::new(move |draw| Ok(PodInstance::of(template.clone(), draw.ordinal).into()));
        Ok(Some(make))
    }
}

/// Returns the workload that keeps a pod. That of a ReplicaSet's pod is its Deployment, if it has
/// one, whose name is the ReplicaSet's without the hash of the pod template.
pub(super) fn top_owner(pod: &PodTemplate) -> Option<ObjectKey> {
    let metadata = &pod.pod.metadata;
    // A manifest that is written by hand may leave `controller: true` out.
    let mut references = metadata.owner_references.iter();
    let owner = metadata
        .controller()
        .or_else(|| references.find(|owner| WorkloadManifest::KINDS.contains(&&*owner.kind)))?;
    // A static pod's mirror belongs to its node.
    if owner.kind == "Node" {
        return None;
    }
    let deployment = metadata
        .labels
        .get(TEMPLATE_HASH)
        .filter(|_| owner.kind == "ReplicaSet")
        .and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-'));
    Some(match deployment {
        Some(name) => ObjectKey::built_in("Deployment", metadata.namespace(), name),
        None => ObjectKey::built_in(&owner.kind, metadata.namespace(), &owner.name),
    })
}
