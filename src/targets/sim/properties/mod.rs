//! Property tests: what must hold in any run, checked over random scenarios.

mod bind_checks;
mod devices;
mod moving_nodes;
mod random_scenario;

use std::collections::{BTreeMap, BTreeSet};

use self::bind_checks::{NewBind, uses_claim};
use self::random_scenario::{
    EXCLUSIVE_CLAIM, SECOND_PROFILE, SMALL_NODE_CPUS, UNBOUND_CLAIM, ZONAL_CLAIM,
};
use super::*;
use crate::base::{NodeId, PodId};
use crate::results::RunRecord;
use crate::scheduler::cluster::ResourceId;

const SCENARIOS: u64 = 48;

/// Runs the scenario of a seed, and calls `inspect` for each pod just after it has won its node. At
/// the end it checks that no pod was lost.
fn run(seed: u64, caches: Caches, mut inspect: impl FnMut(NewBind<'_>)) -> RunRecord {
    let plan = Plan::of(&random_scenario::scenario(seed)).unwrap();
    let costs = CostModel::default();
    let control = Control::default();
    let mut sim = Sim::new(&plan, Seed(seed), &costs, caches, &control).unwrap();
    let mut seen = BTreeSet::new();
    loop {
        let attempts_before = sim.work.attempts;
        match sim.step() {
            Ok(Progress::Running) => {}
            Ok(Progress::Finished) => break,
            // A rolling update may time out for lack of room, which is a valid way to end.
            Err(error) if error.to_string().contains("rollingUpdate") => break,
            Err(error) => panic!("{seed}: {error}"),
        }
        if sim.work.attempts > attempts_before {
            let cluster = sim.scheduler.cluster();
            for (node, pod) in cluster.bound_pods() {
                if seen.insert(pod.id) {
                    inspect(NewBind { cluster, node, pod });
                }
            }
        }
    }

    check_that_bound_pods_agree(&sim, seed);
    let script_pods = sim.sinks.script.pods();
    let unbound: Vec<PodId> = script_pods
        .filter(|(.., node)| node.is_none())
        .map(|(pod, ..)| pod)
        .collect();
    assert!(
        unbound.iter().all(|pod| sim.scheduler.is_pending(*pod)),
        "seed {seed}: the queue lost a pod"
    );

    let outcome = sim.finish(Ending::Completed);
    let mut record = RunRecord::default();
    outcome.sinks.recorder.finish(outcome.ended, &mut record);
    let unscheduled = record.figures.measured.pods.unscheduled;
    assert_eq!(unscheduled, unbound.len() as u64, "seed {seed}");
    record
}

fn check_that_bound_pods_agree(sim: &Sim<'_>, seed: u64) {
    let cluster = sim.scheduler.cluster();
    let in_scheduler: BTreeSet<_> = cluster
        .bound_pods()
        .filter(|(_, pod)| !sim.scheduler.is_pending(pod.id))
        .map(|(node, pod)| (pod.id, node.id))
        .collect();
    let exists = |node: &NodeId| cluster.slot_of(*node).is_some();
    let script_pods = sim.sinks.script.pods();
    let in_script: BTreeSet<_> = script_pods
        .filter_map(|(pod, _, node)| Some((pod, node.filter(exists)?)))
        .collect();
    assert_eq!(
        in_scheduler, in_script,
        "seed {seed}: the script and the scheduler disagree on where pods are"
    );
}

/// Returns the record of a run, and its placements in the order in which they were decided.
fn run_with_placements(seed: u64, caches: Caches) -> (RunRecord, Vec<(PodId, NodeId)>) {
    let mut placements = Vec::new();
    let record = run(seed, caches, |bind| {
        placements.push((bind.pod.id, bind.node.id))
    });
    (record, placements)
}

#[test]
fn caches_change_no_decision_and_every_pod_is_accounted_for() {
    let mut preemptions = 0;
    for seed in 0..SCENARIOS {
        let (cached, cached_placements) = run_with_placements(seed, Caches::On);
        let (plain, plain_placements) = run_with_placements(seed, Caches::Off);
        assert_eq!(cached_placements, plain_placements, "seed {seed}");
        assert_eq!(
            cached.figures.measured, plain.figures.measured,
            "seed {seed}"
        );
        assert_eq!(cached.figures.work, plain.figures.work, "seed {seed}");
        assert_eq!(cached.timeline, plain.timeline, "seed {seed}");
        assert_eq!(cached.pending, plain.pending, "seed {seed}");
        assert_eq!(cached.failure_reasons, plain.failure_reasons, "seed {seed}");

        let pods = cached.figures.measured.pods;
        let binds: u64 = cached.timeline.binds.iter().sum();
        assert_eq!(pods.scheduled, binds, "seed {seed}");
        let latency = &cached.figures.measured.latency;
        assert_eq!(pods.created, latency.samples.count + latency.censored);
        preemptions += cached.figures.work.preemptions.unwrap();
    }
    assert!(
        preemptions > SCENARIOS,
        "the scenarios hardly preempt: {preemptions}"
    );
}

#[test]
fn no_bind_breaks_a_hard_rule_and_counts_equal_a_recount() {
    let mut binds = 0;
    for seed in 0..SCENARIOS {
        run(seed, Caches::On, |bind| {
            binds += 1;
            bind.check_resources();
            bind.check_node_rules();
            bind.check_anti_affinity();
            bind.check_affinity();
            bind.check_spread();
            bind.check_cached_counts();
            bind.check_volumes();
        });
    }
    assert!(binds > SCENARIOS * 20, "the scenarios hardly bind: {binds}");
}

/// The other properties prove nothing about a feature that no scenario reaches.
#[test]
fn the_scenarios_reach_every_feature() {
    const FEATURES: usize = 7;
    let mut scenarios_with = BTreeMap::<&str, usize>::new();
    for seed in 0..SCENARIOS {
        for feature in features_reached(seed) {
            *scenarios_with.entry(feature).or_default() += 1;
        }
    }
    assert_eq!(scenarios_with.len(), FEATURES, "{scenarios_with:?}");
    assert!(
        scenarios_with.values().all(|scenarios| *scenarios >= 3),
        "{scenarios_with:?}"
    );
}

fn features_reached(seed: u64) -> BTreeSet<&'static str> {
    let mut reached = BTreeSet::new();
    let mut has_budget = false;
    let record = run(seed, Caches::On, |NewBind { cluster, node, pod }| {
        let original_millicores = i64::from(SMALL_NODE_CPUS) * 1000;
        if node.info.name.starts_with("small")
            && node.requested.get(ResourceId::CPU) > original_millicores
        {
            reached.insert("a node that grew");
        }
        if pod.spec.api().scheduler_name == SECOND_PROFILE {
            reached.insert("the second profile");
        }
        for claim in [ZONAL_CLAIM, EXCLUSIVE_CLAIM, UNBOUND_CLAIM] {
            if uses_claim(pod, claim) {
                reached.insert(claim);
            }
        }
        has_budget |= cluster.catalog.budgets.selectors_version() > 0;
    });
    if has_budget && record.figures.work.preemptions > Some(0) {
        reached.insert("preemption beside a budget");
    }
    for extender in &record.extenders {
        if extender.verbs["filter"].calls > 0 {
            reached.insert("an extender");
        }
    }
    reached
}
