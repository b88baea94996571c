//! Devices in dumps and snapshots.

use super::*;

/// Returns a dump of two nodes, each with a large and a small device. The one pod holds the large
/// device of `alpha`, and would take no small one.
fn dump() -> String {
    let mut items = Vec::new();
    for node in ["alpha", "bravo"] {
        let status = json!({"allocatable": {"cpu": "4", "pods": "9"}});
        items.push(json!({"kind": "Node", "metadata": {"name": node}, "status": status}));
        let device = |name: &str, memory: &str| {
            let attributes = json!({"serial": {"string": format!("secret-{node}-{name}")},
                                    "socket": {"int": 8675309}});
            let capacity = json!({"memory": {"value": memory}, "secretCores": {"value": "4"}});
            json!({"name": name, "attributes": attributes, "capacity": capacity})
        };
        items.push(
            json!({"kind": "ResourceSlice", "metadata": {"name": node}, "spec": {
                "driver": "acme.io", "nodeName": node,
                "pool": {"name": node, "generation": 3, "resourceSliceCount": 1},
                "devices": [device("tiny", "16Gi"), device("huge", "80Gi")],
            }}),
        );
    }
    let selecting = |expression: &str| json!([{"cel": {"expression": expression}}]);
    let class = json!({"selectors": selecting("device.driver.startsWith('acme')")});
    items.push(json!({"kind": "DeviceClass", "metadata": {"name": "acme"}, "spec": class}));
    let large = selecting("device.capacity['acme.io'].memory.isGreaterThan(quantity('40Gi'))");
    let capacity = json!({"requests": {"secretCores": "2"}});
    let only =
        json!({"name": "any", "deviceClassName": "acme", "selectors": large, "capacity": capacity});
    let spec = json!({"devices": {
        "requests": [{"name": "gpu", "firstAvailable": [only]}],
        "constraints": [{"matchAttribute": "acme.io/socket"}],
        "config": [{"opaque": {"driver": "acme.io", "parameters": {"token": "secret"}}}],
    }});
    items.push(
        json!({"kind": "ResourceClaimTemplate", "metadata": {"name": "large"},
                      "spec": {"spec": spec}}),
    );
    let owner = |kind: &str, name: &str| json!([{"apiVersion": "v1", "kind": kind, "name": name, "uid": "1", "controller": true}]);
    let on_alpha = json!({"key": "metadata.name", "operator": "In", "values": ["alpha"]});
    items.push(json!({
        "kind": "ResourceClaim",
        "metadata": {"name": "trainer-gpu-x7", "ownerReferences": owner("Pod", "trainer"),
                     "finalizers": ["resource.kubernetes.io/delete-protection"]},
        "spec": spec,
        "status": {
            "allocation": {
                "devices": {"results": [{"request": "gpu/any", "driver": "acme.io", "pool": "alpha",
                                         "device": "huge"}]},
                "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [on_alpha]}]},
            },
            "reservedFor": [{"resource": "pods", "name": "trainer", "uid": "1"}],
        },
    }));
    items.push(json!({
        "kind": "Pod",
        "metadata": {"name": "trainer", "ownerReferences": owner("ReplicaSet", "training")},
        "spec": {"nodeName": "alpha", "containers": [{"name": "c"}],
                 "resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "large"}]},
        "status": {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "trainer-gpu-x7"}]},
    }));
    for item in &mut items {
        let is_core = item["kind"] == "Node" || item["kind"] == "Pod";
        item["apiVersion"] = if is_core { "v1" } else { "resource.k8s.io/v1" }.into();
    }
    json!({"kind": "List", "items": items}).to_string()
}

/// Returns how many pods were scheduled and how many were not, and the share of devices in use.
fn outcome(workspace: &Workspace, snapshot: &str, then: &str) -> Value {
    let run = run_in(
        workspace,
        &format!("kubeVersion: '1.36'\nsteps:\n- snapshot: {{{snapshot}}}\n{then}"),
    );
    let mut allocation = run["placement"]["allocation"].as_object().unwrap().iter();
    let (_, share) = allocation
        .find(|(name, _)| name.starts_with("devices/"))
        .unwrap();
    json!([run["pods"]["scheduled"], run["pods"]["unscheduled"], share])
}

#[test]
fn pods_with_claims_are_kept_moved_copied_and_drained_whether_anonymized_or_not() {
    let workspace = Workspace::new();
    workspace.write("dump.json", dump());
    expect(&workspace, "snapshot --from dump.json --out kept.json", 0);
    expect(
        &workspace,
        "snapshot --from dump.json --anonymize --out hidden.json",
        0,
    );
    for file in ["dump.json", "kept.json", "hidden.json"] {
        let with =
            |settings: &str, then| outcome(&workspace, &format!("from: {file}{settings}"), then);
        assert_eq!(with("", ""), json!([0, 0, 0.25]), "{file}");
        assert_eq!(
            with(", placements: afresh", ""),
            json!([1, 0, 0.25]),
            "{file}"
        );
        assert_eq!(with(", scalePods: 3", ""), json!([1, 1, 0.5]), "{file}");
        assert_eq!(
            with(", scalePods: 5, scaleNodes: 2", ""),
            json!([3, 1, 0.5]),
            "{file}"
        );
        assert_eq!(
            with("", "- drain: {nodes: cluster, count: 1}"),
            json!([1, 0, 0.25]),
            "{file}"
        );
    }
    assert!(!workspace.read("kept.json").contains("token"));
    let hidden = workspace.read("hidden.json");
    assert!(hidden.contains(r#""capacity":{"requests":{"#), "{hidden}");
    for word in [
        "acme", "alpha", "secret", "serial", "socket", "8675309", "huge", "40Gi", "trainer",
    ] {
        assert!(!hidden.contains(word), "{word} is in {hidden}");
    }
}
