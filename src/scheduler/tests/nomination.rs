//! What follows a preemption: the preemptor is nominated to a node, which holds its room there
//! until it is bound. Every node has 10 CPUs.

use serde_json::json;

use super::harness::*;

const FIT: Plugin = Plugin::named("NodeResourcesFit");
const PREEMPTION: Plugin = Plugin::named("DefaultPreemption");
const NO_CPU: Verdict<'_> = Unschedulable("Insufficient cpu");

/// A pending pod of priority 10 that is nominated to the node `a`, and needs all of it.
fn nominee() -> Manifest {
    pod("nominee").priority(10).cpu(10).nominated_to("a")
}

fn victim() -> Manifest {
    pod("victim").on("a").cpu(10)
}

/// Marks a pod as the scheduler does when it preempts it.
fn preempted(pod: Manifest) -> Manifest {
    let condition = "type: DisruptionTarget, status: 'True', reason: PreemptionByScheduler";
    pod.terminating().push(&["status", "conditions"], condition)
}

#[test]
fn a_nominee_holds_its_room() {
    let beside_nominee = |name| case(name).given([node("a"), node("b"), nominee()]);
    let with_priority = |priority| pod("p").priority(priority).cpu(1);
    FIT.check([
        beside_nominee("against a lower priority")
            .pod(with_priority(9))
            .want([("a", NO_CPU), ("b", Fits)]),
        beside_nominee("against an equal priority")
            .pod(with_priority(10))
            .want([("a", NO_CPU), ("b", Fits)]),
        beside_nominee("not against a higher priority")
            .pod(with_priority(11))
            .want([("a", Fits), ("b", Fits)]),
        // (90 + 98) / 2 on both nodes
        case("not in the scores")
            .given([node("a"), node("b"), nominee().cpu(5)])
            .pod(with_priority(0))
            .want_scores([("a", 94), ("b", 94)]),
    ]);
}

/// A node must pass the filters both with its nominees and without them.
#[test]
fn a_nominee_repels_pods_but_does_not_attract_them() {
    let with_term = |kind: &str| {
        let term = json!({"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": ZONE});
        pod("p").spec(json!({"affinity": {kind: {REQUIRED: [term]}}}))
    };
    let one_zone = |name| {
        case(name).given([
            node("a").zone("east"),
            node("b").zone("east"),
            nominee().labels("app: db"),
        ])
    };
    let not_near = Unresolvable("node(s) didn't match pod affinity rules");
    let too_near = Unschedulable("node(s) didn't match pod anti-affinity rules");
    Plugin::named("InterPodAffinity").check([
        one_zone("it repels on its own node only")
            .pod(with_term("podAntiAffinity"))
            .want([("a", too_near), ("b", Fits)]),
        one_zone("it satisfies no affinity")
            .pod(with_term("podAffinity"))
            .want([("a", not_near), ("b", not_near)]),
    ]);
}

#[test]
fn a_nominee_preempts_again_only_if_no_victim_is_on_its_way_out() {
    PREEMPTION.check([
        case("its victim is terminating")
            .given([node("a"), preempted(victim())])
            .pod(nominee())
            .want_message(
                "0/1 nodes are available: 1 Insufficient cpu. no new claims to deallocate, \
                 preemption: not eligible due to a terminating pod on the nominated node.",
            ),
        case("a pod is terminating for another reason")
            .given([node("a"), victim().terminating()])
            .pod(nominee())
            .want_victims("a", &["victim"]),
        case("the preempted pod has no lower priority")
            .given([
                node("a"),
                preempted(victim().priority(10)),
                node("b"),
                pod("other").on("b").cpu(10),
            ])
            .pod(nominee())
            .want_victims("b", &["other"]),
        case("the nominated node has been cordoned")
            .given([
                node("a").cordoned(),
                preempted(victim()),
                node("b"),
                pod("other").on("b").cpu(10),
            ])
            .pod(nominee())
            .want_victims("b", &["other"]),
    ]);
}

/// Has the pod `p`, of priority 10, preempt the [`victim`].
fn start_preemption(driver: &mut Driver) {
    driver.put_all(&[node("a"), victim(), pod("p").priority(10).cpu(10)]);
    let decision = driver.attempt("p");
    assert_eq!(decision.victims, ["victim"]);
    assert_eq!(
        decision.message.unwrap(),
        "0/1 nodes are available: 1 Insufficient cpu."
    );
    assert_eq!(driver.nominated_node("p").unwrap(), "a");
}

#[test]
fn a_preemptor_is_requeued_when_its_victim_is_gone_and_then_takes_the_node() {
    with_and_without_caches("", |driver| {
        start_preemption(driver);
        assert!(driver.is_unschedulable("p"));
        driver.finish_preemption("p", &[victim()]);
        assert_eq!(driver.pop_all(), ["p"]);
        assert_eq!(driver.attempt("p").node.unwrap(), "a");
    });
}

#[test]
fn a_preemptor_is_held_while_it_has_more_than_one_victim_to_delete() {
    with_and_without_caches("", |driver| {
        let second = pod("second").on("a").cpu(5);
        driver.put_all(&[
            node("a"),
            victim().cpu(5),
            second,
            pod("p").priority(10).cpu(10),
        ]);
        assert_eq!(driver.attempt("p").victims.len(), 2);
        driver.put(&node("b"));
        assert_eq!(driver.pop(), None);
    });
    with_and_without_caches("", |driver| {
        start_preemption(driver);
        driver.put(&node("b"));
        assert_eq!(driver.pop_all(), ["p"]);
    });
}

#[test]
fn a_preemptor_whose_victims_were_gone_already_is_activated_at_once() {
    with_and_without_caches("", |driver| {
        start_preemption(driver);
        driver.delete(&victim());
        driver.finish_preemption("p", &[]);
        // A pod that was backing off would come after the active pod of lower priority.
        driver.put(&pod("low"));
        assert_eq!(driver.pop_all(), ["p", "low"]);
    });
}

#[test]
fn the_nominated_node_is_taken_without_looking_for_a_better_one() {
    with_and_without_caches("", |driver| {
        driver.put_all(&[node("a"), node("empty"), victim().cpu(9), nominee().cpu(1)]);
        let (decision, explanation) = driver.explain("nominee");
        assert_eq!(decision.node.unwrap(), "a");
        assert!(explanation.scores.is_empty());
    });
}

#[test]
fn a_nominee_goes_elsewhere_if_its_node_is_still_full() {
    with_and_without_caches("", |driver| {
        driver.put_all(&[node("a"), node("b"), preempted(victim()), nominee()]);
        assert_eq!(driver.attempt("nominee").node.unwrap(), "b");
    });
}

#[test]
fn a_failed_attempt_clears_the_nomination_only_if_preemption_finds_no_node() {
    let cases = [
        ("its victim is terminating", preempted(victim()), Some("a")),
        (
            "a more important pod took the node",
            victim().priority(20),
            None,
        ),
    ];
    for (name, on_node, want) in cases {
        with_and_without_caches("", |driver| {
            driver.put_all(&[node("a"), on_node.clone(), nominee()]);
            driver.attempt("nominee");
            assert_eq!(driver.nominated_node("nominee").as_deref(), want, "{name}");
        });
    }
}

#[test]
fn a_preemption_clears_the_nominations_of_lower_priorities_to_its_node() {
    with_and_without_caches("", |driver| {
        let small_nominee = |name, priority| pod(name).priority(priority).cpu(1).nominated_to("a");
        driver.put_all(&[
            node("a"),
            victim(),
            small_nominee("lower", 9),
            small_nominee("equal", 10),
        ]);
        driver.put(&pod("p").priority(10).cpu(5));
        assert_eq!(driver.attempt("p").victims, ["victim"]);
        assert_eq!(driver.nominated_node("lower"), None);
        assert_eq!(driver.nominated_node("equal").unwrap(), "a");
    });
}

#[test]
fn a_deleted_nominee_requeues_the_pods_that_it_could_have_held_back() {
    let setup = case("the node is full").given([node("a"), victim().priority(20), nominee()]);
    let deletion = || Delete(nominee());
    let equal = setup.clone().pod(pod("p").priority(10).cpu(1));
    FIT.check_requeueing(&equal, [requeues("the pod has its priority", deletion())]);
    let higher = setup.pod(pod("p").priority(11).cpu(1));
    FIT.check_requeueing(
        &higher,
        [ignores("the pod has a higher priority", deletion())],
    );
}
