//! Manifest fragments for the probes, the small workloads that calibration times. They cover what
//! the scenario builders, such as [`Pods`], cannot express.

use serde_json::{Value, json};

use crate::Pods;

/// The label by which the probes' rules select pods.
pub(super) const ROLE: &str = "role";

pub(super) const GPU_DRIVER: &str = "gpu.example.com";
/// The driver of the few devices of which a probe asks for one too many.
pub(super) const SCARCE_DRIVER: &str = "scarce.example.com";
pub(super) const SCARCE_DEVICES: u32 = 5;

/// How the probes' volume is provided.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum VolumeSource {
    Csi,
    /// An in-tree volume, which the scheduler translates to CSI to count it against a node's limit.
    InTree,
}

/// Gives the pods a template with this spec and one container.
pub(super) fn with_spec(pods: Pods, mut spec: Value) -> Pods {
    spec["containers"] = json!([{"name": "main", "image": "pause"}]);
    pods.template(json!({"kind": "Pod", "spec": spec}))
}

/// Returns an affinity term that selects the pods with this role.
fn term(topology_key: &str, role: &str) -> Value {
    json!({"topologyKey": topology_key, "labelSelector": {"matchLabels": {ROLE: role}}})
}

/// Returns a pod spec with one required term. `kind` is `podAffinity` or `podAntiAffinity`.
pub(super) fn required(kind: &str, topology_key: &str, role: &str) -> Value {
    let terms = [term(topology_key, role)];
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": terms}}})
}

/// Returns a pod spec with one preferred anti-affinity term.
pub(super) fn preferred_anti_affinity(topology_key: &str, role: &str) -> Value {
    let terms = json!([{"weight": 10, "podAffinityTerm": term(topology_key, role)}]);
    let rules = json!({"preferredDuringSchedulingIgnoredDuringExecution": terms});
    json!({"affinity": {"podAntiAffinity": rules}})
}

/// Returns a pod spec with a topology spread constraint for each pair of a topology key and its
/// `maxSkew`.
pub(super) fn spread(skews: &[(&str, u32)], when_unsatisfiable: &str, role: &str) -> Value {
    let mut constraints = Vec::new();
    for &(topology_key, max_skew) in skews {
        let mut constraint = term(topology_key, role);
        constraint["maxSkew"] = max_skew.into();
        constraint["whenUnsatisfiable"] = when_unsatisfiable.into();
        constraints.push(constraint);
    }
    json!({"topologySpreadConstraints": constraints})
}

/// Returns a pod spec that mounts the PersistentVolumeClaim made by [`storage`].
pub(super) fn mounting_claim() -> Value {
    json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]})
}

/// Returns a pod spec with a claim from the [`fallback_template`].
pub(super) fn claiming_with_fallback() -> Value {
    json!({"resourceClaims": [{"name": "devices", "resourceClaimTemplateName": "fallback"}]})
}

/// Returns a ResourceClaimTemplate whose first alternative no node can meet.
pub(super) fn fallback_template() -> Value {
    let alternatives = json!([
        {"name": "too-many", "deviceClassName": SCARCE_DRIVER, "count": SCARCE_DEVICES + 1},
        {"name": "one", "deviceClassName": GPU_DRIVER},
    ]);
    let request = json!({"name": "any", "firstAvailable": alternatives});
    json!({
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaimTemplate",
        "metadata": {"name": "fallback"},
        "spec": {"spec": {"devices": {"requests": [request]}}},
    })
}

/// Returns the claim `data` and its volume, which any number of pods may mount. An in-tree volume
/// comes with a volume limit for each node.
pub(super) fn storage(nodes: u32, source: VolumeSource) -> Vec<Value> {
    let modes = json!(["ReadWriteMany"]);
    let size = json!({"storage": "1Gi"});
    let mut volume = json!({
        "accessModes": modes,
        "capacity": size,
        "claimRef": {"namespace": "default", "name": "data"},
    });
    let claim =
        json!({"accessModes": modes, "resources": {"requests": size}, "volumeName": "data"});

    let mut objects = Vec::new();
    match source {
        VolumeSource::InTree => {
            volume["awsElasticBlockStore"] = json!({"volumeID": "vol-1"});
            objects.extend((0..nodes).map(csi_node_with_limit));
        }
        VolumeSource::Csi => {
            volume["csi"] = json!({"driver": "disks.example.com", "volumeHandle": "data"});
        }
    }
    objects.push(bound_object("PersistentVolume", volume));
    objects.push(bound_object("PersistentVolumeClaim", claim));
    objects
}

/// Returns a volume or a claim whose binding is complete.
fn bound_object(kind: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": "data", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": spec,
        "status": {"phase": "Bound"},
    })
}

fn csi_node_with_limit(node: u32) -> Value {
    let name = format!("node-{node}");
    let driver = json!({"name": "ebs.csi.aws.com", "nodeID": name, "allocatable": {"count": 100}});
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "CSINode",
        "metadata": {"name": name},
        "spec": {"drivers": [driver]},
    })
}
