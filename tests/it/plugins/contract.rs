//! What the scheduler promises a user's plugin, and what it demands of one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use schedbench::plugin::{Change, Node, Plugin, Pod, PreFilter, Rejection, Reuse, Shift};
use schedbench::{
    Arrival, Churn, Delete, Distribution, ErrorKind, Nodes, Patch, Pods, Runner, Scenario, Step,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{bound, enabling, record};

/// Gives nodes with `tier: gold` a score, and may claim that any pod's answers do for all.
#[derive(Deserialize)]
struct Gold {
    score: i32,
    #[serde(default)]
    overclaims: bool,
}

impl Plugin for Gold {
    const NAME: &'static str = "Gold";
    type CycleState = i32;
    type NodeState = ();
    type Reservation = ();

    fn pre_filter<'a>(
        &self,
        score: &mut i32,
        pod: Pod<'a>,
        _: impl Iterator<Item = Node<'a, ()>>,
    ) -> PreFilter {
        *score = self.score;
        if pod.label("banned").is_some() {
            PreFilter::Reject("the pod is banned".into())
        } else {
            PreFilter::Skip
        }
    }

    fn score(&self, score: &i32, pod: Pod<'_>, node: Node<'_, ()>) -> i32 {
        if node.label("tier") == Some(pod.label("wants").unwrap_or("gold")) {
            *score
        } else {
            0
        }
    }

    fn score_reuse(&self, pod: Pod<'_>) -> Reuse {
        Reuse::until_node_changes(pod.label("wants").filter(|_| !self.overclaims))
    }
}

fn with_gold() -> Runner {
    let build = |gold: Gold| {
        if gold.score == 0 {
            Err("raise `score`".to_owned())
        } else {
            Ok(gold)
        }
    };
    Runner::new().keep_placements().plugin(build)
}

fn tiers() -> Scenario {
    Scenario::new("tiers")
        .step(
            Nodes::new("gold", 1)
                .label("tier", "gold")
                .capacity("cpu", 100),
        )
        .step(
            Nodes::new("tin", 1)
                .label("tier", "tin")
                .capacity("cpu", 100),
        )
        .step(Pods::new("web", 20).request("cpu", 2))
}

#[test]
fn a_plugin_counts_by_its_weight_and_only_where_it_is_enabled() {
    let on_gold = |enabled: Value| {
        let args = json!([{"name": "Gold", "args": {"score": 1}}]);
        let config = json!({"profiles": [{"plugins": {"score": {"enabled": enabled}}, "pluginConfig": args}]});
        let run = with_gold().run(&tiers().scheduler(config)).unwrap();
        run.placements()
            .iter()
            .filter(|it| it.node.as_deref() == Some("gold-0"))
            .count()
    };
    assert_eq!(on_gold(json!([])), 10);
    assert!((11..20).contains(&on_gold(json!([{"name": "Gold", "weight": 10}]))));
    assert_eq!(on_gold(json!([{"name": "Gold", "weight": 100}])), 20);
}

#[test]
fn a_run_warns_that_the_plugin_has_no_cost() {
    let warnings = |scenario| record(&with_gold().run(&scenario).unwrap())["warnings"].clone();
    assert!(
        !warnings(tiers())
            .to_string()
            .contains("plugin-without-cost")
    );
    let raised = warnings(tiers().scheduler(enabling("Gold", json!({"score": 1}))));
    assert!(
        raised[0]["code"] == "plugin-without-cost"
            && raised[0]["message"].to_string().contains("Gold"),
        "{raised}"
    );
}

#[test]
fn a_rejection_before_filtering_reaches_the_pods_message() {
    let scenario = tiers().step(Pods::new("odd", 1).label("banned", "yes"));
    let run = with_gold()
        .run(&scenario.scheduler(enabling("Gold", json!({"score": 1}))))
        .unwrap();
    let message = record(&run)["pending"][0]["message"].to_string();
    assert!(
        message.contains("0/2 nodes are available: the pod is banned."),
        "{message}"
    );
}

#[test]
fn a_bad_config_is_refused_with_its_place_and_fix() {
    let binding = json!({"profiles": [{"plugins": {"bind": {"enabled": [{"name": "Gold"}]}}}]});
    for (config, words) in [
        (enabling("Gould", Value::Null), "did you mean `Gold`?"),
        (
            enabling("Gold", json!({"score": 0})),
            "pluginConfig[0].args: raise `score`",
        ),
        (
            enabling("Gold", json!({"score": 1, "overclaim": true})),
            "did you mean `overclaims`?",
        ),
        (enabling("Gold", Value::Null), "`score` is missing"),
        (binding, "Gold has no Bind step"),
    ] {
        let error = with_gold().run(&tiers().scheduler(config)).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Input && error.to_string().contains(words),
            "{error}"
        );
    }
    let unregistered = Runner::new()
        .run(&tiers().scheduler(enabling("Gold", Value::Null)))
        .unwrap_err();
    assert!(
        unregistered.to_string().contains("`Runner::plugin`"),
        "{unregistered}"
    );
    let twice = with_gold()
        .plugin(|gold: Gold| Ok(gold))
        .run(&tiers())
        .unwrap_err();
    assert!(twice.to_string().contains("`Gold` is taken"), "{twice}");
}

#[test]
fn a_score_out_of_range_fails_the_run() {
    let run = with_gold()
        .run(&tiers().scheduler(enabling("Gold", json!({"score": 101}))))
        .unwrap();
    assert!(!run.completed());
    assert!(
        record(&run)["endReason"]
            .to_string()
            .contains("the plugin Gold gave a node the score 101")
    );
}

#[test]
fn a_false_claim_of_reuse_is_found_out() {
    let scenario = tiers().step(Pods::new("thrifty", 5).label("wants", "tin"));
    let check = |overclaims: bool| {
        let config = enabling("Gold", json!({"score": 100, "overclaims": overclaims}));
        with_gold().check_plugin_caching(&scenario.clone().scheduler(config))
    };
    assert_eq!(check(false), Ok(()));
    let error = check(true).unwrap_err().to_string();
    assert!(
        error.starts_with("default/thrifty-0 ends on gold-0 with caches, but on tin-0 without"),
        "{error}"
    );
    assert!(
        with_gold()
            .check_plugin_caching(&scenario)
            .unwrap_err()
            .to_string()
            .contains("enables none")
    );
}

/// Lets at most two pods run in the whole cluster.
#[derive(Deserialize)]
struct Quota {
    requeues: bool,
}

impl Plugin for Quota {
    const NAME: &'static str = "Quota";
    type CycleState = usize;
    type NodeState = ();
    type Reservation = ();

    fn pre_filter<'a>(
        &self,
        pods: &mut usize,
        _: Pod<'a>,
        nodes: impl Iterator<Item = Node<'a, ()>>,
    ) -> PreFilter {
        *pods = nodes.map(|node| node.pods().len()).sum();
        PreFilter::Run
    }

    fn filter(&self, pods: &usize, _: Pod<'_>, _: Node<'_, ()>) -> Result<(), Rejection> {
        if *pods < 2 {
            Ok(())
        } else {
            Err(Rejection::resolvable("over quota"))
        }
    }

    fn revise_cycle(&self, pods: &mut usize, _: Pod<'_>, shift: Shift<'_>, _: Node<'_, ()>) {
        *pods = if matches!(shift, Shift::Added(_)) {
            *pods + 1
        } else {
            *pods - 1
        };
    }

    fn requeues(&self, _: Pod<'_>, change: Change<'_>) -> bool {
        self.requeues && matches!(change, Change::PodRemoved(_))
    }
}

fn bound_under_quota(requeues: bool, scenario: Scenario) -> Vec<String> {
    let scenario = scenario.scheduler(enabling("Quota", json!({"requeues": requeues})));
    let run = Runner::new()
        .keep_placements()
        .plugin(|quota: Quota| Ok(quota))
        .run(&scenario)
        .unwrap();
    bound(&run).into_iter().map(str::to_owned).collect()
}

#[test]
fn preemption_sees_the_cycles_state_without_the_victims() {
    let scenario = Scenario::new("quota")
        .step(Nodes::new("worker", 1))
        .step(Pods::new("low", 1))
        .step(Pods::new("middle", 1).priority(1))
        .step(Pods::new("high", 1).priority(2));
    assert_eq!(bound_under_quota(true, scenario), ["middle-0", "high-0"]);
}

#[test]
fn the_hint_decides_whether_a_rejected_pod_is_tried_again() {
    let scenario = Scenario::new("quota")
        .step(Nodes::new("worker", 1))
        .step(Pods::new("web", 3))
        .step(Delete::pods("web").count(1).force())
        .step(Step::sleep(Duration::from_secs(20)));
    assert_eq!(
        bound_under_quota(true, scenario.clone()),
        ["web-1", "web-2"]
    );
    assert_eq!(bound_under_quota(false, scenario), ["web-1"]);
}

/// Keeps its own sum of CPU for each node, and holds it against the core's whenever it is shown a
/// node.
struct Auditor(Arc<Tally>);

#[derive(Default)]
struct Tally {
    shifts: AtomicU32,
    reservations: AtomicU32,
}

impl Plugin for Auditor {
    const NAME: &'static str = "Auditor";
    type CycleState = ();
    type NodeState = i64;
    type Reservation = i64;

    fn filter(&self, (): &(), _: Pod<'_>, node: Node<'_, i64>) -> Result<(), Rejection> {
        assert_eq!(*node.state(), node.requested("cpu"));
        Ok(())
    }

    fn reserve(&self, pod: Pod<'_>, node: Node<'_, i64>) -> i64 {
        assert_eq!(*node.state(), node.requested("cpu"));
        self.0.reservations.fetch_add(1, Ordering::Relaxed);
        pod.request("cpu")
    }

    fn add_pod(&self, sum: &mut i64, _: Pod<'_>, cpu: &i64) {
        *sum += cpu;
    }

    fn remove_pod(&self, sum: &mut i64, _: Pod<'_>, cpu: &i64) {
        *sum -= cpu;
    }

    fn revise_cycle(&self, (): &mut (), _: Pod<'_>, _: Shift<'_>, node: Node<'_, i64>) {
        assert_eq!(*node.state(), node.requested("cpu"));
        self.0.shifts.fetch_add(1, Ordering::Relaxed);
    }
}

fn audited(seed: u64) -> (Runner, Arc<Tally>) {
    let tally = Arc::<Tally>::default();
    let shared = tally.clone();
    (
        Runner::new()
            .seed(seed)
            .plugin(move |()| Ok(Auditor(shared.clone()))),
        tally,
    )
}

#[test]
fn node_state_follows_churn_and_dry_runs_and_an_idle_plugin_changes_nothing() {
    let pods = |name, count| {
        Pods::new(name, count).request("cpu", Distribution::uniform("500m", "2").step("500m"))
    };
    let scenario = Scenario::new("busy")
        .step(Nodes::new("worker", 12).zones(3))
        .step(pods("low", 45))
        .step(Patch::nodes(
            "worker",
            json!({"metadata": {"labels": {"seen": "yes"}}}),
        ))
        .step(Churn::nodes("worker", Duration::from_secs(47)))
        .step(
            pods("middle", 20)
                .priority(1)
                .arrival(Arrival::poisson(1.0))
                .lifetime("50s"),
        )
        .step(pods("high", 20).priority(2).arrival(Arrival::poisson(1.0)));
    for seed in 1..=5 {
        let (runner, tally) = audited(seed);
        let with_plugin = runner
            .run(&scenario.clone().scheduler(enabling("Auditor", Value::Null)))
            .unwrap();
        assert!(with_plugin.completed() && tally.shifts.load(Ordering::Relaxed) > 0);
        assert_eq!(
            with_plugin.placement_digest(),
            runner.run(&scenario).unwrap().placement_digest()
        );
    }
}

#[test]
fn a_pod_is_reserved_for_once_whichever_profile_placed_it_and_however_it_is_updated() {
    let own =
        json!({"schedulerName": "own", "plugins": {"filter": {"enabled": [{"name": "Auditor"}]}}});
    let scenario = Scenario::new("profiles")
        .scheduler(json!({"profiles": [{"schedulerName": "default-scheduler"}, own]}))
        .step(Nodes::new("worker", 2))
        .step(Pods::new("other", 3).request("cpu", 1))
        .step(Patch::pods(
            "other",
            json!({"metadata": {"labels": {"seen": "yes"}}}),
        ))
        .step(
            Pods::new("own", 2)
                .request("cpu", 1)
                .priority(1)
                .scheduler_name("own"),
        );
    let (runner, tally) = audited(1);
    assert_eq!(
        runner.run(&scenario).unwrap().metric("pods.scheduled"),
        Some(5.0)
    );
    assert_eq!(tally.reservations.load(Ordering::Relaxed), 5);
}
