//! What must hold of devices in any run, checked over random scenarios in which pods share, free
//! and compete for them.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use serde_json::{Value, json};

use super::super::*;
use crate::k8s::api::ResourceClaim;
use crate::k8s::{ClaimKey, claim_sources};
use crate::scenario::Scenario;

const SCENARIOS: u64 = 36;
const DEVICES_PER_NODE: u32 = 4;

/// Returns a pod template with one claim, which `source` names.
fn claiming(source: &str, name: &str) -> Value {
    let claims = json!([{"name": "own", source: name}]);
    json!({"kind": "Pod", "spec": {"containers": [{"name": "c"}], "resourceClaims": claims}})
}

/// Returns a scenario that ends with the deletion of all its pods.
fn scenario(seed: u64) -> Scenario {
    let mut random = Seed(seed).generator();
    let mut count = |most: u32| random.random_range(1..=most);
    let gpus =
        json!({"driver": "gpu.io", "count": DEVICES_PER_NODE, "attributes": {"root": [0, 1]}});
    let nodes = |name: &str, count: u32| json!({"nodes": {"name": name, "count": count, "capacity": {"cpu": 3}, "devices": gpus}});
    let version = "resource.k8s.io/v1";
    let one = json!({"requests": [{"name": "a", "exactly": {"deviceClassName": "gpu.io"}}]});
    let three_or_one = json!({"requests": [{"name": "a", "firstAvailable": [
        {"name": "three", "deviceClassName": "gpu.io", "count": 3},
        {"name": "one", "deviceClassName": "gpu.io"},
    ]}]});
    let objects = json!([
        {"apiVersion": version, "kind": "ResourceClaim", "metadata": {"name": "shared"},
         "spec": {"devices": one}},
        {"apiVersion": version, "kind": "ResourceClaimTemplate", "metadata": {"name": "list"},
         "spec": {"spec": {"devices": three_or_one}}},
    ]);
    let pair = json!({"class": "gpu.io", "count": 2, "matchAttribute": "gpu.io/root"});
    let groups = [
        json!({"name": "sharing", "template": claiming("resourceClaimName", "shared")}),
        json!({"name": "single", "claims": {"class": "gpu.io"}, "deployments": 1}),
        json!({"name": "pair", "claims": pair, "lifetime": {"uniform": ["1ms", "2s"]}}),
        json!({"name": "list", "template": claiming("resourceClaimTemplateName", "list")}),
        json!({"name": "urgent", "claims": {"class": "gpu.io"}, "priority": 5}),
    ];
    let mut steps = vec![
        nodes("old", count(4)),
        nodes("kept", count(4)),
        json!({"create": objects}),
    ];
    for group in &groups {
        let mut pods = json!({"count": count(9), "requests": {"cpu": 1}, "gracePeriod": "1s"});
        json_patch::merge(&mut pods, group);
        if count(2) == 1 {
            json_patch::merge(&mut pods, &json!({"wait": "none"}));
        }
        steps.push(json!({"pods": pods}));
    }
    steps.push(json!({"delete": {"nodes": "old"}}));
    steps.push(nodes("new", count(3)));
    // Some pods are deleted in the midst of their binds.
    steps.push(json!({"sleep": format!("{}ms", count(30))}));
    for group in &groups {
        steps.push(json!({"delete": {"pods": group["name"]}}));
    }
    steps.push(json!({"sleep": "1m"}));
    let release = ["1.34", "1.35", "1.36"][seed as usize % 3];
    let file = json!({
        "apiVersion": "schedbench/v1",
        "kind": "Scenario",
        "name": "devices",
        "kubeVersion": release,
        "steps": steps,
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("devices.json");
    std::fs::write(&path, file.to_string()).unwrap();
    Scenario::load(path.to_str().unwrap(), &[]).unwrap()
}

/// Returns the claims that the simulated API server has.
fn stored_claims<'a>(sim: &'a Sim<'_>) -> Vec<&'a ResourceClaim> {
    let mut claims = Vec::new();
    for known in sim.sinks.script.devices().inventory().claims() {
        claims.extend(
            sim.scheduler
                .claim("default", &known.metadata.name)
                .map(|it| &**it),
        );
    }
    claims
}

fn check_devices(sim: &Sim<'_>, seed: u64) {
    let claims = stored_claims(sim);
    let mut given_out = BTreeSet::new();
    for device in claims.iter().flat_map(|claim| claim.allocated_devices()) {
        let is_first = given_out.insert((&device.pool, &device.device));
        assert!(is_first, "seed {seed}: {device:?} is given out twice");
    }
    let by_key: FxHashMap<ClaimKey, _> = claims.iter().map(|claim| (claim.key(), claim)).collect();
    for (node, pod) in sim.scheduler.cluster().bound_pods() {
        if sim.scheduler.is_pending(pod.id) {
            continue;
        }
        for source in claim_sources(&pod.spec.template.pod) {
            let claim = by_key[&ClaimKey::new("default", &source.claim_name(pod.id, &pod.name()))];
            let devices = claim.allocated_devices();
            let are_local = devices.iter().all(|device| device.pool == node.info.name);
            assert!(
                claim.is_reserved_for(&pod.name()) && !devices.is_empty() && are_local,
                "seed {seed}: a pod on {} has {claim:?}",
                node.info.name
            );
        }
    }
}

/// Runs a scenario, and returns the node that each pod got and the work that it all took.
fn run(seed: u64, caches: Caches) -> (BTreeMap<PodId, String>, WorkCounts) {
    let plan = Plan::of(&scenario(seed)).unwrap();
    let costs = CostModel::default();
    let control = Control::default();
    let mut sim = Sim::new(&plan, Seed(seed), &costs, caches, &control).unwrap();
    let mut placements = BTreeMap::new();
    while sim.step().unwrap() == Progress::Running {
        check_devices(&sim, seed);
        for (node, pod) in sim.scheduler.cluster().bound_pods() {
            placements.insert(pod.id, node.info.name.clone());
        }
    }
    let left = stored_claims(&sim);
    assert!(
        left.len() == 1 && left[0].status == Default::default(),
        "seed {seed}: devices are lost to {left:?}"
    );
    let (_, counted) = sim.sinks.script.devices().census.totals().next().unwrap();
    let nodes = sim.scheduler.cluster().nodes().len() as i64;
    assert_eq!(
        (counted.all, counted.in_use),
        (nodes * i64::from(DEVICES_PER_NODE), 0)
    );
    (placements, sim.work)
}

#[test]
fn no_device_is_given_out_twice_or_lost_and_caches_change_nothing() {
    let mut total = WorkCounts::default();
    for seed in 0..SCENARIOS {
        let cached = run(seed, Caches::On);
        assert_eq!(cached, run(seed, Caches::Off), "seed {seed}");
        total += cached.1;
    }
    let is_contested = total.failed_attempts > SCENARIOS && total.preemptions > SCENARIOS / 4;
    assert!(is_contested, "the pods hardly compete: {total:?}");
}
