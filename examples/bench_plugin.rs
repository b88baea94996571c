//! A benchmark of a plugin. In your own crate this goes in `benches/`, with `harness = false`. Here,
//! run it with `cargo run --release --example bench_plugin -- --bench`.

use criterion::Criterion;
use schedbench::plugin::{Node, Plugin, Pod};
use schedbench::{Bench, BenchReport, Error, Nodes, Pods, Runner, Scenario};
use serde_json::json;

/// Prefers the nodes of a pod's own tier.
struct Tier;

impl Plugin for Tier {
    const NAME: &'static str = "Tier";
    type CycleState = ();
    type NodeState = ();
    type Reservation = ();

    fn score(&self, _: &(), pod: Pod<'_>, node: Node<'_, ()>) -> i32 {
        100 * i32::from(node.label("tier") == pod.label("tier"))
    }
}

fn scenario(nodes: u32) -> Scenario {
    let plugins = json!({"score": {"enabled": [{"name": "Tier"}]}});
    Scenario::new("tiers")
        .scheduler(json!({"profiles": [{"plugins": plugins}]}))
        .step(Nodes::new("plain", nodes / 2))
        .step(Nodes::new("gold", nodes / 2).label("tier", "gold"))
        .step(Pods::new("shop", nodes).label("tier", "gold"))
}

fn main() -> Result<(), Error> {
    let mut criterion = Criterion::default().configure_from_args();
    let runner = Runner::new().seed(7).plugin(|()| Ok(Tier));
    let mut report = BenchReport::new("tiers");
    for nodes in [100, 1000] {
        let bench = Bench::with_runner(&runner, &scenario(nodes))?;
        criterion.bench_function(&bench.name(), |bencher| {
            bencher.iter_custom(|runs| bench.time(runs).unwrap())
        });
        report.add(&bench)?;
    }
    println!("{}", report.write()?);
    Ok(())
}
