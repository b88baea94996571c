//! Checks that cached answers stay true while nodes of many kinds come, change and go.

use std::time::Duration;

use serde_json::json;

use crate::base::Seed;
use crate::results::RunRecord;
use crate::results::cost::CostModel;
use crate::scenario::Plan;
use crate::scheduler::Caches;
use crate::targets::Control;
use crate::targets::sim::Sim;
use crate::{Arrival, Churn, Delete, Distribution, Nodes, Patch, Pods, Scenario, Spread};

fn scenario(nodes: u32) -> Scenario {
    let images = json!([{"names": ["big:latest"], "sizeBytes": 1_000_000_000}]);
    let status = json!({"capacity": {"cpu": 4, "memory": "8Gi", "pods": 110}, "images": images});
    let with_image = Nodes::new("with-image", nodes / 4)
        .template(json!({"kind": "Node", "status": status}))
        .zones(3);
    let mixed = Nodes::new("mixed", nodes - nodes / 4)
        .zones(4)
        .mix(3.0, |kind| kind.capacity("cpu", 1))
        .mix(3.0, |kind| kind.capacity("cpu", 16))
        .mix(1.0, |kind| kind.taint("kept:NoSchedule"))
        .mix(2.0, |kind| kind.taint("spare:PreferNoSchedule"));
    let pod = json!({"kind": "Pod", "spec": {"containers": [{"name": "main", "image": "big"}]}});
    let pods = |name| {
        Pods::new(name, 80)
            .template(&pod)
            .request("cpu", Distribution::choice([("500m", 1.0), ("2", 1.0)]))
            .arrival(Arrival::poisson(10.0))
            .measure(true)
    };
    let cordon = Patch::nodes("with-image", json!({"spec": {"unschedulable": true}}));
    let arriving = Nodes::new("new", 30).arrival(Arrival::constant(4.0));
    Scenario::new("moving")
        .scheduler(json!({"percentageOfNodesToScore": 100}))
        .step(with_image)
        .step(mixed)
        .step(arriving.in_background())
        .step(Churn::nodes("mixed", Duration::from_millis(700)))
        .step(cordon.count(5).rate(0.5).in_background())
        .step(pods("plain"))
        .step(Delete::nodes("mixed").count(9).rate(2.0).in_background())
        .step(pods("spread").spread(Spread::by("zone")))
}

fn record_of(plan: &Plan, caches: Caches) -> RunRecord {
    let costs = CostModel::default();
    let control = Control::default();
    let outcome = Sim::new(plan, Seed(1), &costs, caches, &control)
        .unwrap()
        .run();
    let mut record = RunRecord::default();
    outcome.sinks.recorder.finish(outcome.ended, &mut record);
    record
}

#[test]
fn caches_change_no_decision_while_nodes_move() {
    // The small cluster gains a block, and the large one has enough for the loops over many.
    for nodes in [48, 2200] {
        let plan = Plan::of(&scenario(nodes)).unwrap();
        let [cached, plain] = [Caches::On, Caches::Off].map(|caches| record_of(&plan, caches));
        assert!(cached.figures.measured.pods.scheduled >= 160, "{nodes}");
        assert_eq!(cached.placement_digest, plain.placement_digest, "{nodes}");
        assert_eq!(cached.figures.work, plain.figures.work, "{nodes}");
    }
}
