//! Which claims a pod uses, and the claims that are made for it from templates.

use std::borrow::Cow;

use crate::base::{Fingerprint, PodId};
use crate::k8s::api::{
    CLAIM_FINALIZER, ObjectMeta, OwnerReference, Pod, ResourceClaim, ResourceClaimTemplate,
};

/// The annotation that tells which entry of a pod's `resourceClaims` a claim was made for.
pub(crate) const ENTRY_ANNOTATION: &str = "resource.kubernetes.io/pod-claim-name";
/// This stands for the entry in the name of a claim that is for a pod's extended resources.
const EXTENDED_RESOURCES: &str = "extended-resources";
/// A generated name has at most this much of its pod's, which leaves room for the rest.
const MAX_POD_NAME_LENGTH: usize = 170;

/// Where the claim for one entry of a pod's `resourceClaims` comes from.
#[derive(Clone, Copy)]
pub(crate) enum ClaimSource<'a> {
    /// The entry names the claim.
    Named(&'a str),
    /// The claim has been made from a template, and the pod's status names it.
    Recorded(&'a str),
    /// The claim is to be made during the run, under its [`generated_name`].
    Template { entry: &'a str, template: &'a str },
}

impl<'a> ClaimSource<'a> {
    pub fn claim_name(self, pod: PodId, pod_name: &str) -> Cow<'a, str> {
        match self {
            Self::Named(name) | Self::Recorded(name) => name.into(),
            Self::Template { entry, .. } => generated_name(pod, pod_name, entry).into(),
        }
    }

    /// Whether this source of a pod gives the claim of that name.
    pub fn gives(self, pod: PodId, claim: &str) -> bool {
        match self {
            Self::Named(name) | Self::Recorded(name) => name == claim,
            Self::Template { entry, .. } => {
                claim.rsplit_once('-').is_some_and(|(start, serial)| {
                    serial.parse() == Ok(pod.serial) && start.ends_with(entry)
                })
            }
        }
    }
}

/// Stands for the namespace and the name of a claim, or of an object that claims refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ClaimKey(Fingerprint);

impl ClaimKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(Fingerprint::of_name(namespace, name))
    }
}

/// Yields the source of each of a pod's claims. An entry that the pod's status lists without a
/// claim needs none.
pub(crate) fn claim_sources(pod: &Pod) -> impl Iterator<Item = ClaimSource<'_>> {
    pod.spec.resource_claims.iter().filter_map(|entry| {
        if !entry.resource_claim_name.is_empty() {
            return Some(ClaimSource::Named(&entry.resource_claim_name));
        }
        let mut statuses = pod.status.resource_claim_statuses.iter();
        match statuses.find(|status| status.name == entry.name) {
            Some(status) if status.resource_claim_name.is_empty() => None,
            Some(status) => Some(ClaimSource::Recorded(&status.resource_claim_name)),
            None => Some(ClaimSource::Template {
                entry: &entry.name,
                template: &entry.resource_claim_template_name,
            }),
        }
    })
}

/// Returns the name of the claim that is made for one entry of a pod. Kubernetes ends such a name
/// with random letters. Here it ends with the pod's number, so that the simulated scheduler can
/// find the claim although the pod shares its status with others.
fn generated_name(pod: PodId, pod_name: &str, entry: &str) -> String {
    let prefix = &pod_name[..pod_name.floor_char_boundary(MAX_POD_NAME_LENGTH)];
    let serial = pod.serial.to_string();
    [prefix.trim_end_matches('.'), entry, &serial].join("-")
}

/// Makes the claim for one entry of a pod.
pub(crate) fn generated_claim(
    pod: PodId,
    pod_name: &str,
    entry: &str,
    template: &ResourceClaimTemplate,
) -> ResourceClaim {
    let mut claim = ResourceClaim::owned_by(pod_name, template.metadata.namespace());
    claim.spec = template.spec.spec.clone();
    let metadata = &mut claim.metadata;
    metadata.name = generated_name(pod, pod_name, entry);
    metadata.labels = template.spec.metadata.labels.clone();
    metadata.annotations = template.spec.metadata.annotations.clone();
    entry.clone_into(&mut claim.entry);
    claim
}

impl ResourceClaim {
    pub fn key(&self) -> ClaimKey {
        ClaimKey::new(self.metadata.namespace(), &self.metadata.name)
    }

    pub fn is_reserved_for(&self, pod_name: &str) -> bool {
        self.status
            .reserved_for
            .iter()
            .any(|user| user.is_pod(pod_name))
    }

    /// Whether the scheduler has allocated the claim, so that the claim controller frees it.
    pub fn has_finalizer(&self) -> bool {
        self.metadata
            .finalizers
            .iter()
            .any(|it| it == CLAIM_FINALIZER)
    }

    /// Whether the claim's finalizer would outlast its deletion, because pods still use it.
    pub fn is_held(&self) -> bool {
        self.has_finalizer() && !self.status.reserved_for.is_empty()
    }

    /// Returns the claim that the scheduler makes for a pod's extended resources, without requests.
    pub fn for_extended_resources(pod: PodId, pod_name: &str, namespace: &str) -> Self {
        let mut claim = Self::owned_by(pod_name, namespace);
        claim.metadata.name = generated_name(pod, pod_name, EXTENDED_RESOURCES);
        claim
    }

    /// Returns a claim that belongs to a pod, and has neither a name nor requests yet.
    fn owned_by(pod_name: &str, namespace: &str) -> Self {
        let owner = OwnerReference {
            api_version: "v1".to_owned(),
            kind: "Pod".to_owned(),
            name: pod_name.to_owned(),
            controller: true,
            ..OwnerReference::default()
        };
        Self {
            metadata: ObjectMeta {
                namespace: namespace.to_owned(),
                owner_references: vec![owner],
                ..ObjectMeta::default()
            },
            ..Self::default()
        }
    }

    /// Returns the entry of its pod's `resourceClaims` that a generated claim was made for. It is
    /// empty for a claim that is for extended resources, and for one of a snapshot.
    pub fn pod_entry(&self) -> &str {
        self.metadata
            .annotation(ENTRY_ANNOTATION)
            .unwrap_or(&self.entry)
    }
}
