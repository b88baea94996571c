//! The simulator's speed on workloads that are shaped like real clusters. Each is set beside a
//! plain twin that lacks its one difficulty, so that the ratio shows what that difficulty costs.
//!
//! `cargo bench --bench shapes` runs all of them, and `-- NAME` those whose name has that text.

use std::fmt::Write;
use std::time::{Duration, Instant};

use schedbench::{
    Affinity, Arrival, Churn, Create, Distribution, Drain, Nodes, Pods, Runner, Scenario, Spread,
    Trace, Wait,
};
use serde_json::{Value, json};

const NODES: u32 = 5000;
const APPLICATIONS: u32 = 3000;
const REPLICAS: u32 = 20;
const CPUS_PER_NODE: u32 = 32;
const CPU_REQUESTS: [&str; 4] = ["100m", "250m", "500m", "1"];
const PAIRS: usize = 3;

/// The program `schedbench` has this allocator too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Shape = fn() -> Scenario;

fn nodes(name: &str, count: u32) -> Nodes {
    Nodes::new(name, count)
        .zones(3)
        .capacity("cpu", CPUS_PER_NODE)
        .capacity("memory", "128Gi")
}

fn cluster(name: &str) -> Scenario {
    Scenario::new(name).step(nodes("node", NODES))
}

fn kept_apart(pods: Pods) -> Pods {
    pods.spread(Spread::by("zone"))
        .anti_affinity(Affinity::by("node"))
}

fn applications() -> Pods {
    let cpu = Distribution::choice(CPU_REQUESTS.map(|amount| (amount, 1.0)));
    kept_apart(Pods::new("app", APPLICATIONS * REPLICAS))
        .deployments(APPLICATIONS)
        .request("cpu", cpu)
        .arrival(Arrival::poisson(100.0))
}

fn deployments() -> Scenario {
    cluster("deployments").step(applications())
}

fn node_arrivals() -> Scenario {
    let arrival = Arrival::constant(f64::from(NODES) / 3000.0);
    cluster("node-arrivals")
        .step(nodes("new", NODES / 5).arrival(arrival).in_background())
        .step(applications())
}

fn node_churn() -> Scenario {
    cluster("node-churn")
        .step(Churn::nodes("node", Duration::from_millis(600)))
        .step(applications())
}

fn drains() -> Scenario {
    let mut scenario = cluster("drains").step(applications());
    for node in 0..NODES / 5 {
        let drain = Drain::nodes("node").node(&format!("node-{node}"));
        scenario = scenario.step(drain.remove().measure(true));
    }
    scenario
}

/// Each application is a measured group in a namespace of its own.
fn groups() -> Scenario {
    let mut scenario = cluster("groups");
    for index in 0..APPLICATIONS as usize {
        let pods = Pods::new(&format!("app{index}"), REPLICAS)
            .namespace(&format!("team{index}"))
            .request("cpu", CPU_REQUESTS[index / 2 % CPU_REQUESTS.len()])
            .arrival(Arrival::poisson(0.02))
            .wait(Wait::None);
        scenario = scenario.step(if index % 2 == 0 {
            pods.spread(Spread::by("zone").preferred())
                .spread(Spread::by("node").preferred())
                .anti_affinity(Affinity::by("node").preferred(100))
        } else {
            kept_apart(pods)
        });
    }
    scenario
}

/// Fills the cluster with applications of low priority, and then adds pods that must preempt them.
fn preempting(name: &str, has_budgets: bool) -> Scenario {
    const TENANTS: u32 = 1000;
    let replicas = NODES * CPUS_PER_NODE / TENANTS;
    let mut scenario = cluster(name);
    if has_budgets {
        let budget = |tenant| {
            let selector = json!({"matchLabels": {"app": format!("app{tenant}")}});
            let spec = json!({"selector": selector, "minAvailable": replicas - 1});
            object(
                "policy/v1",
                "PodDisruptionBudget",
                tenant,
                json!({"spec": spec}),
            )
        };
        scenario = scenario.step(Create::new(Vec::from_iter((0..TENANTS).map(budget))));
    }
    for tenant in 0..TENANTS {
        let name = format!("app{tenant}");
        let pods = Pods::new(&name, replicas).label("app", &name);
        scenario = scenario.step(pods.request("cpu", 1).priority(tenant as i32 % 5));
    }
    let urgent = Pods::new("urgent", NODES / 5).request("cpu", 4);
    scenario.step(urgent.priority(1000).measure(true))
}

fn object(api_version: &str, kind: &str, number: u32, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    fields["metadata"]["name"] = format!("{}-{number}", kind.to_lowercase()).into();
    fields
}

/// Gives each pod a claim, which is either bound to a zone's volume or waits for a local one.
fn with_volumes(name: &str, are_local: bool) -> Scenario {
    let class = json!({
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    });
    let mut objects = vec![object("storage.k8s.io/v1", "StorageClass", 0, class)];
    for index in 0..NODES * 2 {
        let claim_name = format!("persistentvolumeclaim-{index}");
        let mut volume = json!({
            "storageClassName": "storageclass-0",
            "accessModes": ["ReadWriteOnce"],
        });
        let mut claim = volume.clone();
        claim["resources"] = json!({"requests": {"storage": "10Gi"}});
        volume["capacity"] = json!({"storage": "10Gi"});
        let (key, value) = if are_local {
            volume["local"] = json!({"path": "/data"});
            ("kubernetes.io/hostname", format!("node-{}", index % NODES))
        } else {
            volume["csi"] = json!({"driver": "disk.example.com", "volumeHandle": claim_name});
            volume["claimRef"] = json!({"namespace": "default", "name": claim_name});
            claim["volumeName"] = format!("persistentvolume-{index}").into();
            (
                "topology.kubernetes.io/zone",
                format!("zone-{}", 1 + index % 3),
            )
        };
        let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
        volume["nodeAffinity"] = json!({"required": {"nodeSelectorTerms": [term]}});
        let pod = json!({
            "containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": 1}}}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}],
        });
        for (kind, spec) in [
            ("PersistentVolume", volume),
            ("PersistentVolumeClaim", claim),
            ("Pod", pod),
        ] {
            objects.push(object("v1", kind, index, json!({"spec": spec})));
        }
    }
    cluster(name).step(Create::new(objects))
}

/// Replays half a million pods of 200 namespaces. With `has_labels`, each has a label of its own.
fn replay(name: &str, has_labels: bool) -> Scenario {
    let mut table = "arrival,duration,cpu_milli,memory_mib,namespace".to_owned();
    table += if has_labels { ",labels.job\n" } else { "\n" };
    for row in 0..500_000_u64 {
        // Multiples of primes vary as much as random draws would.
        let duration = 30 + row * 7919 % 1770;
        let millicores = 100 + row * 31 % 40 * 100;
        let mebibytes = 100 + row * 104_729 % 7900;
        let arrival = row as f64 / 2.0;
        let team = row * 37 % 200;
        write!(
            table,
            "{arrival},{duration},{millicores},{mebibytes},team{team}"
        )
        .unwrap();
        if has_labels {
            write!(table, ",job{row}").unwrap();
        }
        table.push('\n');
    }
    Scenario::new(name)
        .step(nodes("node", NODES / 10))
        .step(Trace::new("trace").pods_text(&table))
}

/// Returns the wall time of one run, from planning to its finished figures.
fn seconds_for(scenario: &Scenario) -> f64 {
    let started = Instant::now();
    let run = Runner::new().run(scenario).unwrap();
    let seconds = started.elapsed().as_secs_f64();
    assert!(run.completed(), "{}", run.summary());
    let bound_share = run.metric("pods.scheduledShare");
    assert!(bound_share > Some(0.9), "{}", run.summary());
    seconds
}

fn median(mut values: [f64; PAIRS]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[PAIRS / 2]
}

fn main() {
    let shapes_and_twins: [(Shape, Shape); 7] = [
        (node_arrivals, deployments),
        (node_churn, deployments),
        (drains, deployments),
        (groups, deployments),
        (
            || preempting("preemption-budgets", true),
            || preempting("preemption", false),
        ),
        (
            || with_volumes("local-volumes", true),
            || with_volumes("bound-volumes", false),
        ),
        (|| replay("trace-labels", true), || replay("trace", false)),
    ];
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    println!("| Shape | Seconds | Twin | Seconds | Ratio |\n|---|--:|---|--:|--:|");
    for (shape, twin) in shapes_and_twins {
        let shape = shape();
        if wanted
            .as_ref()
            .is_some_and(|text| !shape.name().contains(text))
        {
            continue;
        }
        let twin = twin();
        // A shared host's speed changes from second to second, so the two take turns.
        let pairs = [(); PAIRS].map(|()| (seconds_for(&shape), seconds_for(&twin)));
        println!(
            "| {} | {:.2} | {} | {:.2} | {:.1} |",
            shape.name(),
            median(pairs.map(|(shape, _)| shape)),
            twin.name(),
            median(pairs.map(|(_, twin)| twin)),
            median(pairs.map(|(shape, twin)| shape / twin)),
        );
    }
}
