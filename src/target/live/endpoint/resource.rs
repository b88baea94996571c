//! The kinds that the endpoint serves, and their names in URLs.

use std::fmt;

use serde_json::{Value, json};

use super::json::{items, text};

/// One kind in one version of its API.
#[derive(Clone, Debug)]
pub(super) struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub short_names: Vec<String>,
    pub is_namespaced: bool,
    /// Clients change the status through a subresource, and only so.
    pub has_status: bool,
    pub is_built_in: bool,
}

/// A line for each group: its versions, the preferred one first, and then its kinds. A kind is marked `/n` if it is
/// namespaced and `/s` if it has a status subresource; its short name follows `=`.
const BUILT_IN: [(&str, &str); 14] = [
    (
        "v1",
        "Pod/n/s=po Node/s=no Namespace/s=ns Event/n=ev Service/n/s=svc ReplicationController/n/s=rc \
         PersistentVolume/s=pv PersistentVolumeClaim/n/s=pvc LimitRange/n=limits ResourceQuota/n/s=quota \
         ConfigMap/n=cm Secret/n ServiceAccount/n=sa Endpoints/n=ep PodTemplate/n",
    ),
    ("apps/v1", "Deployment/n/s=deploy ReplicaSet/n/s=rs StatefulSet/n/s=sts DaemonSet/n/s=ds ControllerRevision/n"),
    ("batch/v1", "Job/n/s CronJob/n/s=cj"),
    ("events.k8s.io/v1", "Event/n"),
    ("policy/v1", "PodDisruptionBudget/n/s=pdb"),
    ("coordination.k8s.io/v1", "Lease/n"),
    ("scheduling.k8s.io/v1", "PriorityClass=pc"),
    ("node.k8s.io/v1", "RuntimeClass"),
    ("discovery.k8s.io/v1", "EndpointSlice/n"),
    (
        "storage.k8s.io/v1",
        "StorageClass=sc CSINode CSIDriver CSIStorageCapacity/n VolumeAttachment/s VolumeAttributesClass=vac",
    ),
    (
        "resource.k8s.io/v1 resource.k8s.io/v1beta2 resource.k8s.io/v1beta1",
        "ResourceClaim/n/s ResourceClaimTemplate/n ResourceSlice DeviceClass",
    ),
    ("resource.k8s.io/v1alpha3", "DeviceTaintRule"),
    ("rbac.authorization.k8s.io/v1", "Role/n RoleBinding/n ClusterRole ClusterRoleBinding"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition/s=crd"),
];

fn plural_of(kind: &str) -> String {
    let singular = kind.to_lowercase();
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| singular.ends_with(ending));
    match singular.strip_suffix('y') {
        Some(stem) if !ends_with_any(&["ay", "ey", "oy", "uy"]) => format!("{stem}ies"),
        _ if singular == "endpoints" => singular,
        _ if ends_with_any(&["s", "x", "ch", "sh"]) => format!("{singular}es"),
        _ => format!("{singular}s"),
    }
}

impl Resource {
    pub fn built_in() -> impl Iterator<Item = Self> {
        let versions = BUILT_IN.iter().flat_map(|(versions, kinds)| versions.split(' ').map(move |one| (one, *kinds)));
        versions.flat_map(|(api_version, kinds)| {
            kinds.split(' ').map(move |entry| {
                let (marked, short_name) = entry.split_once('=').unzip();
                let marked = marked.unwrap_or(entry);
                let kind = marked.split_once('/').map_or(marked, |(kind, _)| kind);
                Self {
                    short_names: short_name.into_iter().map(str::to_owned).collect(),
                    has_status: marked.contains("/s"),
                    is_built_in: true,
                    ..Self::guessed(api_version, kind, marked.contains("/n"))
                }
            })
        })
    }

    /// A kind known only from one of its objects.
    pub fn guessed(api_version: &str, kind: &str, is_namespaced: bool) -> Self {
        Self {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            plural: plural_of(kind),
            short_names: Vec::new(),
            is_namespaced,
            has_status: false,
            is_built_in: false,
        }
    }

    /// The served versions of a CustomResourceDefinition.
    pub fn defined_by(definition: &Value) -> impl Iterator<Item = Self> {
        let (spec, names) = (&definition["spec"], &definition["spec"]["names"]);
        items(&spec["versions"]).iter().filter(|version| version["served"] == true).map(move |version| Self {
            api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])),
            kind: text(&names["kind"]).to_owned(),
            plural: text(&names["plural"]).to_owned(),
            short_names: items(&names["shortNames"]).iter().map(|name| text(name).to_owned()).collect(),
            is_namespaced: spec["scope"] == "Namespaced",
            has_status: version["subresources"]["status"].is_object(),
            is_built_in: false,
        })
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &str {
        self.api_version.split_once('/').map_or(&self.api_version, |(_, version)| version)
    }

    /// Empty for a custom resource, which may share a built-in kind's name but none of its rules.
    pub fn built_in_kind(&self) -> &str {
        if self.is_built_in { &self.kind } else { "" }
    }

    /// The `details` of a `Status` about one object.
    pub fn details(&self, name: &str) -> Value {
        let mut details = json!({"name": name, "kind": self.plural});
        super::json::set(&mut details, "group", Some(self.group()).filter(|group| !group.is_empty()));
        details
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(&self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}
