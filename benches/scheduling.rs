//! The simulator's speed on eight kinds of workload at three cluster sizes. Set-up is outside the
//! timing. It ends with the path of an HTML report.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use schedbench::{
    Affinity, Bench, BenchReport, Claim, Devices, Error, Jobs, MockExtender, Nodes, Pods, Scenario,
    Spread,
};

const GPU: &str = "nvidia.com/gpu";
const PODS_PER_NODE: u32 = 2;

fn nodes(count: u32) -> Nodes {
    Nodes::new("node", count).zones(3)
}

fn pods(nodes: u32) -> Pods {
    Pods::new("pod", nodes * PODS_PER_NODE)
        .request("cpu", "100m")
        .request("memory", "500Mi")
        .measure(true)
}

fn plain(size: u32) -> Scenario {
    Scenario::new("plain").step(nodes(size)).step(pods(size))
}

fn extended_resources(size: u32) -> Scenario {
    let half_with_gpus = nodes(size)
        .mix(1.0, |kind| kind)
        .mix(1.0, |kind| kind.capacity(GPU, 8));
    Scenario::new("extended-resources")
        .step(half_with_gpus)
        .step(pods(size).request(GPU, 1))
}

fn extender(size: u32) -> Scenario {
    let mock = MockExtender::new("gpu")
        .filter()
        .prioritize(1)
        .node_cache_capable()
        .reject_share(0.2)
        .manages(GPU, true);
    Scenario::new("extender")
        .extender(mock)
        .step(nodes(size))
        // A call takes far longer than a cycle without one, so this has fewer pods.
        .step(pods(size / 5).request(GPU, 1))
}

fn spread(size: u32) -> Scenario {
    Scenario::new("spread")
        .step(nodes(size))
        .step(pods(size).spread(Spread::by("zone")))
}

fn affinity(size: u32) -> Scenario {
    let applications = pods(size)
        .deployments(size / 10)
        .anti_affinity(Affinity::by("node"))
        .affinity(Affinity::by("zone").preferred(50));
    Scenario::new("affinity")
        .step(nodes(size))
        .step(applications)
}

fn preemption(size: u32) -> Scenario {
    let filling = Pods::new("low", size * 4).request("cpu", 1);
    let urgent = Pods::new("high", size / 5).request("cpu", 3).priority(100);
    Scenario::new("preemption")
        .step(nodes(size).capacity("cpu", 4))
        .step(filling)
        .step(urgent.measure(true))
}

fn devices(size: u32) -> Scenario {
    const DRIVER: &str = "gpu.example.com";
    Scenario::new("devices")
        .step(nodes(size).devices(Devices::new(DRIVER, 8)))
        .step(pods(size).claim(Claim::new(DRIVER, 1)))
}

fn gangs(size: u32) -> Scenario {
    const GANG_SIZE: u32 = 8;
    let jobs = Jobs::new("job", size * PODS_PER_NODE / GANG_SIZE, GANG_SIZE);
    Scenario::new("gangs")
        .kube_version("1.36")
        .step(nodes(size).capacity(GPU, 8))
        .step(jobs.pods(|pods| pods.request(GPU, 1)))
}

fn main() -> Result<(), Error> {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let mut report = BenchReport::new("scheduling");
    let scenarios = [
        plain,
        extended_resources,
        extender,
        spread,
        affinity,
        preemption,
        devices,
        gangs,
    ];
    for scenario_of in scenarios {
        for size in [100, 1000, 5000] {
            let scenario = scenario_of(size);
            let bench = Bench::new(&scenario)?;
            criterion
                .benchmark_group(scenario.name())
                .sampling_mode(SamplingMode::Flat)
                .throughput(Throughput::Elements(bench.pods()))
                .bench_function(format!("nodes/{size}"), |bencher| {
                    bencher.iter_custom(|runs| bench.time(runs).unwrap())
                });
            report.add(&bench)?;
        }
    }
    println!("{}", report.write()?);
    Ok(())
}
