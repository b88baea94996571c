//! Kinds that have no bearing on the simulated scheduler. A real one, or a user's kubectl, expects
//! an API server to serve them.

use super::kind::Kind;
use super::shared_cluster::{Creation, Removal};

const RBAC_V1: &str = "rbac.authorization.k8s.io/v1";

pub(crate) static EVENT: Kind = Kind::namespaced("v1", "Event", "events").short_name("ev");

// The clean-up after a run lists neither ConfigMaps nor Secrets, because permission to list them
// would also allow reading everybody else's.
pub(crate) static CONFIG_MAP: Kind = Kind::namespaced("v1", "ConfigMap", "configmaps")
    .short_name("cm")
    .in_shared_cluster(Creation::Isolated, Removal::NotListed);
pub(crate) static SECRET: Kind = Kind::namespaced("v1", "Secret", "secrets")
    .in_shared_cluster(Creation::Isolated, Removal::NotListed);

/// A run in a shared cluster makes the account `default` in each of its namespaces.
pub(crate) static SERVICE_ACCOUNT: Kind =
    Kind::namespaced("v1", "ServiceAccount", "serviceaccounts")
        .short_name("sa")
        .in_shared_cluster(Creation::Refused, Removal::LISTED_IF_ALLOWED);

/// The namespace of the Leases that are the nodes' heartbeats.
pub(crate) const NODE_LEASE_NAMESPACE: &str = "kube-node-lease";

/// A run in a shared cluster makes a Lease for each of its nodes.
pub(crate) static LEASE: Kind = Kind::namespaced("coordination.k8s.io/v1", "Lease", "leases")
    .in_shared_cluster(
        Creation::Refused,
        Removal::ListedIfAllowed {
            only_in: Some(NODE_LEASE_NAMESPACE),
        },
    );

/// The kinds that are only served and listed. No code refers to one of them by name.
pub(super) static OTHERS: [Kind; 13] = [
    Kind::namespaced("v1", "ResourceQuota", "resourcequotas")
        .short_name("quota")
        .with_status(),
    Kind::namespaced("v1", "Endpoints", "endpoints").short_name("ep"),
    Kind::namespaced("v1", "PodTemplate", "podtemplates"),
    Kind::namespaced("apps/v1", "ControllerRevision", "controllerrevisions"),
    Kind::namespaced("events.k8s.io/v1", "Event", "events"),
    Kind::namespaced("discovery.k8s.io/v1", "EndpointSlice", "endpointslices"),
    Kind::cluster_scoped(
        "storage.k8s.io/v1",
        "VolumeAttributesClass",
        "volumeattributesclasses",
    )
    .short_name("vac"),
    Kind::cluster_scoped(
        "resource.k8s.io/v1alpha3",
        "DeviceTaintRule",
        "devicetaintrules",
    ),
    Kind::namespaced(RBAC_V1, "Role", "roles"),
    Kind::namespaced(RBAC_V1, "RoleBinding", "rolebindings"),
    Kind::cluster_scoped(RBAC_V1, "ClusterRole", "clusterroles"),
    Kind::cluster_scoped(RBAC_V1, "ClusterRoleBinding", "clusterrolebindings"),
    Kind::cluster_scoped(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "customresourcedefinitions",
    )
    .short_name("crd")
    .with_status(),
];
