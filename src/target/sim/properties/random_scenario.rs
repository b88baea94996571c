//! Small scenarios that use everything at once.

use std::time::Duration;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use serde_json::json;

use crate::model::Seed;
use crate::{
    Affinity, Arrival, Churn, Delete, Distribution, Nodes, Patch, Pods, RollingUpdate, Scenario, Spread, Step, Wait,
};

const KEYS: [&str; 3] = ["zone", "rack", "node"];
const GROUPS: [&str; 5] = ["a", "b", "c", "d", "e"];

struct Dice(Xoshiro256PlusPlus);

impl Dice {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(&mut self.0).unwrap()
    }

    fn maybe<T>(&mut self, chance: f64, value: T, change: impl FnOnce(T, &mut Self) -> T) -> T {
        if self.0.random_bool(chance) { change(value, self) } else { value }
    }

    fn pods(&mut self, name: &str, nodes: u32) -> Pods {
        let cpu = self.pick(&["250m", "1", "1500m"]);
        let mut pods = Pods::new(name, self.0.random_range(4..20 + nodes / 4))
            .request("cpu", cpu)
            .priority(self.pick(&[0, 0, 10, 100]));
        pods = pods
            .grace_period(Duration::from_secs(self.pick(&[0, 1])))
            .wait(Wait::None)
            .label("tier", self.pick(&["x", "y"]));
        pods = self.maybe(0.15, pods, |pods, _| pods.template(json!({"kind": "Pod", "spec": {"containers": [{"name": "c", "image": "big", "ports": [{"containerPort": 80, "hostPort": 80}]}]}})));
        pods = self.maybe(0.4, pods, |pods, _| pods.request("memory", Distribution::uniform("1Gi", "4Gi").step("1Gi")));
        pods = self.maybe(0.2, pods, |pods, _| pods.request("example.com/gpu", 1));
        pods = self.maybe(0.3, pods, |pods, _| pods.request("memory", Distribution::uniform("1Mi", "3Gi").step("1")));
        pods = self.maybe(0.5, pods, |pods, _| pods.tolerate("dedicated"));
        pods = self.maybe(0.2, pods, |pods, _| pods.require_nodes("zone", &["zone-1", "zone-2"]));
        pods = self.maybe(0.3, pods, |pods, _| pods.prefer_nodes(30, "disk", &["ssd"]));
        pods = self.maybe(0.3, pods, |pods, dice| pods.deployments(dice.pick(&[1, 3])));
        pods = self.maybe(0.3, pods, |pods, _| pods.namespace("other"));
        pods = self.maybe(0.4, pods, |pods, dice| {
            let spread = Spread::by(dice.pick(&KEYS)).max_skew(dice.pick(&[1, 2]));
            pods.spread(dice.maybe(0.5, spread, |spread, _| spread.honor_taints()))
        });
        pods = self.maybe(0.3, pods, |pods, dice| pods.spread(Spread::by(dice.pick(&KEYS)).preferred()));
        for add in [Pods::affinity, Pods::anti_affinity] {
            pods = self.maybe(0.35, pods, |pods, dice| {
                let term = Affinity::by(dice.pick(&KEYS)).pods(dice.pick(&GROUPS));
                add(pods, dice.maybe(0.5, term, |term, dice| term.preferred(dice.pick(&[1, 40]))))
            });
        }
        pods = self.maybe(0.4, pods, |pods, _| pods.lifetime(Distribution::uniform("10ms", "1s")));
        self.maybe(0.6, pods, |pods, _| pods.arrival(Arrival::poisson(100.0)))
    }

    fn disturbance(&mut self, group: &str) -> Step {
        let every = Duration::from_millis(self.pick(&[30, 100]));
        match self.0.random_range(0..9) {
            0 => Churn::pods(group, every).lasting(every * 6).in_background().into(),
            1 => Churn::nodes("small", every).lasting(every * 4).in_background().into(),
            2 => Patch::nodes(
                "small",
                json!({"metadata": {"labels": {"topology.kubernetes.io/zone": "zone-2", "rack": null}}}),
            )
            .count(2)
            .into(),
            3 => Patch::nodes("large", json!({"spec": {"taints": null, "unschedulable": self.0.random_bool(0.5)}}))
                .count(2)
                .into(),
            4 => Patch::pods(group, json!({"metadata": {"labels": {"schedbench/group": self.pick(&GROUPS)}}}))
                .count(3)
                .into(),
            5 => Delete::pods(group).count(4).rate(50.0).in_background().into(),
            6 => Delete::nodes("small").count(1).into(),
            7 => Patch::nodes("small", json!({"status": {"capacity": {"cpu": "6"}}})).count(2).into(),
            _ => Step::create(
                json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": group}, "spec": {"selector": {"tier": "x"}}}),
            ),
        }
    }
}

pub(super) fn scenario(seed: u64) -> Scenario {
    let mut dice = Dice(Seed(seed).named("scenario").generator());
    // Some clusters are large enough to be sampled, and to fill more than one block.
    let small = if seed.is_multiple_of(8) { 135 } else { dice.pick(&[3, 6, 12]) };
    let with_image = json!({"kind": "Node", "status": {"capacity": {"memory": "32Gi", "pods": 6}, "images": [{"names": ["big:latest"], "sizeBytes": 900_000_000}]}});
    let large = Nodes::new("large", 4)
        .template(with_image)
        .capacity("cpu", 8)
        .capacity("example.com/gpu", 2)
        .zones(2)
        .label("disk", "ssd");
    let strategy = dice.pick(&["LeastAllocated", "MostAllocated"]);
    let mut scenario = Scenario::new("random")
        .scheduler(json!({"profiles": [{"pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": strategy}}}]}]}))
        .step(Nodes::new("small", small).capacity("cpu", 2).capacity("memory", "8Gi").zones(3).racks(dice.pick(&[2, 20])))
        .step(large.taint(dice.pick(&["dedicated:NoSchedule", "dedicated:PreferNoSchedule"])));
    for group in GROUPS {
        scenario =
            scenario.step(dice.pods(group, small)).step(Step::sleep(Duration::from_millis(dice.pick(&[5, 150]))));
        scenario = scenario.step(dice.disturbance(group));
    }
    dice.maybe(0.2, scenario, |scenario, _| scenario.step(RollingUpdate::of("a").timeout(Duration::from_secs(5))))
}
