//! DefaultPreemption: which pods are removed to make room, on which node, and what the scheduler
//! says when it removes none. Every node has 10 CPUs.

use serde_json::json;

use super::harness::*;

const PLUGIN: Plugin = Plugin::named("DefaultPreemption");

/// The pod to be scheduled, whose priority is 100.
fn preemptor(cpus: u32) -> Manifest {
    pod("p").priority(100).cpu(cpus)
}

/// A bound pod with the label `app=<name>`.
fn running(name: &str, node: &str) -> Manifest {
    started_at_hour(pod(name).on(node).labels(json!({"app": name})), 12)
}

fn started_at_hour(pod: Manifest, hour: u32) -> Manifest {
    pod.status(json!({"startTime": format!("2025-01-01T{hour:02}:00:00Z")}))
}

/// A PodDisruptionBudget for the pods that have the label `app=<app>`.
fn budget(app: &str, disruptions_allowed: u32) -> Manifest {
    object("policy/v1", "PodDisruptionBudget", app)
        .spec(json!({"selector": {"matchLabels": {"app": app}}}))
        .status(json!({"disruptionsAllowed": disruptions_allowed}))
}

/// The node `a` is full with `low`, of priority 1, and `high`, of priority 2. Removing either one
/// makes room.
fn low_and_high(name: &'static str) -> Setup {
    case(name)
        .given([
            node("a"),
            running("low", "a").priority(1).cpu(5),
            running("high", "a").priority(2).cpu(5),
        ])
        .pod(preemptor(5))
}

#[test]
fn victims_on_one_node() {
    let half = |name| running(name, "a").cpu(5);
    PLUGIN.check([
        low_and_high("the lower priority goes").want_victims("a", &["low"]),
        low_and_high("as many go as must")
            .pod(preemptor(6))
            .want_victims("a", &["high", "low"]),
        case("a pod that fits back in stays, though a more important one goes")
            .given([
                node("a"),
                running("small", "a").priority(1).cpu(1),
                running("large", "a").priority(2).cpu(9),
            ])
            .pod(preemptor(5))
            .want_victims("a", &["large"]),
        case("several unimportant pods go before one important pod")
            .given([node("a"), running("high", "a").priority(3).cpu(5)])
            .given([
                running("middle", "a").priority(2).cpu(2),
                running("low", "a").priority(1).cpu(3),
            ])
            .pod(preemptor(5))
            .want_victims("a", &["middle", "low"]),
        case("of equal priorities, the pod that started later goes")
            .given([
                node("a"),
                started_at_hour(half("late"), 13),
                started_at_hour(half("early"), 11),
            ])
            .pod(preemptor(5))
            .want_victims("a", &["late"]),
        case("a pod that has not started goes before one that has")
            .given([node("a"), pod("unstarted").on("a").cpu(5), half("started")])
            .pod(preemptor(5))
            .want_victims("a", &["unstarted"]),
        case("of pods that started together, the last on the node goes")
            .given([node("a"), half("first"), half("second")])
            .pod(preemptor(5))
            .want_victims("a", &["second"]),
        // In each comparison, kube-scheduler takes the present time for a missing start time. That
        // makes the pod that is listed first seem to have started later, so it is the one to go.
        case("of pods that have not started, the first on the node goes")
            .given([
                node("a"),
                pod("first").on("a").cpu(5),
                pod("second").on("a").cpu(5),
            ])
            .pod(preemptor(5))
            .want_victims("a", &["first"]),
        case("a terminating pod can be a victim")
            .given([node("a"), running("leaving", "a").cpu(10).terminating()])
            .pod(preemptor(5))
            .want_victims("a", &["leaving"]),
        case("a PriorityClass gives the priority")
            .given([object("scheduling.k8s.io/v1", "PriorityClass", "urgent").with("value: 1")])
            .given([node("a"), running("plain", "a").cpu(10)])
            .pod(pod("p").cpu(5).spec("priorityClassName: urgent"))
            .want_victims("a", &["plain"]),
    ]);
}

#[test]
fn victims_of_other_filters_than_resources() {
    let with_bystander =
        |name| case(name).given([node("a").zone("east"), running("bystander", "a")]);
    let port = "ports: [{containerPort: 80, hostPort: 80}]";
    let away_from = |app: &str| {
        let term = json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": ZONE});
        json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}})
    };
    let spread_webs = json!({
        "topologyKey": ZONE,
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}},
    });
    PLUGIN.check([
        with_bystander("the holder of a host port")
            .given([running("holder", "a").container(port)])
            .pod(preemptor(1).container(port))
            .want_victims("a", &["holder"]),
        with_bystander("a pod that the preemptor's anti-affinity forbids")
            .given([running("db", "a")])
            .pod(preemptor(1).spec(away_from("db")))
            .want_victims("a", &["db"]),
        with_bystander("a pod whose anti-affinity forbids the preemptor")
            .given([running("db", "a").spec(away_from("web"))])
            .pod(preemptor(1).labels("app: web"))
            .want_victims("a", &["db"]),
        with_bystander("a pod that skews the zones")
            .given([node("b").zone("west").cordoned(), running("web", "a")])
            .pod(
                preemptor(1)
                    .labels("app: web")
                    .push(&["spec", "topologySpreadConstraints"], spread_webs),
            )
            .want_victims("a", &["web"]),
        with_bystander("the user of a ReadWriteOncePod claim")
            .given([
                volume("disk"),
                claim("data")
                    .spec("accessModes: [ReadWriteOncePod]")
                    .bound_to("disk"),
            ])
            .given([node("b"), running("user", "a").uses_claim("data")])
            .pod(preemptor(1).uses_claim("data"))
            .want_victims("a", &["user"]),
        with_bystander("the least important pod on a node at its pod count")
            .given([
                node("a").allocatable("pods: 2"),
                running("important", "a").priority(1),
            ])
            .pod(preemptor(1))
            .want_victims("a", &["bystander"]),
    ]);
}

#[test]
fn disruption_budgets() {
    let already_disrupted = "disruptedPods: {low: '2025-01-01T13:00:00Z'}";
    PLUGIN.check([
        low_and_high("a protected pod stays, at the cost of a more important one")
            .given([budget("low", 0)])
            .want_victims("a", &["high"]),
        low_and_high("a budget with room protects nothing")
            .given([budget("low", 1)])
            .want_victims("a", &["low"]),
        low_and_high("a budget is no veto")
            .given([budget("low", 0), budget("high", 0)])
            .want_victims("a", &["low"]),
        low_and_high("a budget of another namespace protects nothing")
            .given([budget("low", 0).namespace("other")])
            .want_victims("a", &["low"]),
        low_and_high("a pod that the budget lists as disrupted is not protected")
            .given([budget("low", 0).status(already_disrupted)])
            .want_victims("a", &["low"]),
        // A budget of one that selected both pods would protect `low`, as in the next case.
        low_and_high("an empty selector protects nothing")
            .given([budget("any", 1).spec("selector: {matchLabels: null}")])
            .want_victims("a", &["low"]),
        low_and_high("the more important pod uses up a shared budget")
            .given([budget("any", 1).spec(
                "selector: {matchLabels: null, matchExpressions: [{key: app, operator: Exists}]}",
            )])
            .want_victims("a", &["high"]),
    ]);
}

/// The nodes `a` and `b` have pods of the given priorities, which are named `a-0`, `a-1` and so on.
/// The preemptor needs a whole node, so all the pods of one node go.
fn two_nodes(name: &'static str, on_a: &[i32], on_b: &[i32]) -> Setup {
    let mut setup = case(name).pod(preemptor(10));
    for (node_name, priorities) in [("a", on_a), ("b", on_b)] {
        setup = setup.given([node(node_name)]);
        for (index, priority) in priorities.iter().enumerate() {
            let pod = running(&format!("{node_name}-{index}"), node_name);
            setup = setup.given([pod.priority(*priority).cpu(1)]);
        }
    }
    setup
}

/// The rules apply in order. In the case for each rule, the next rule would choose the other node.
#[test]
fn choice_of_node() {
    let victim = |name, node, priority, hour| {
        started_at_hour(running(name, node).priority(priority).cpu(1), hour)
    };
    PLUGIN.check([
        two_nodes("first, the fewest victims that break a budget", &[1], &[2])
            .given([budget("a-0", 0)])
            .want_victims("b", &["b-0"]),
        two_nodes(
            "second, the lowest priority of the most important victim",
            &[3],
            &[2, 2],
        )
        .want_victims("b", &["b-0", "b-1"]),
        // Each priority is raised by 2^31 before it is summed, so the lowest one adds nothing.
        two_nodes(
            "third, the lowest sum of priorities",
            &[5, 1],
            &[5, i32::MIN, i32::MIN],
        )
        .want_victims("b", &["b-0", "b-1", "b-2"]),
        two_nodes(
            "in that sum a negative priority still counts against a node",
            &[5, -9],
            &[5],
        )
        .want_victims("b", &["b-0"]),
        two_nodes("fourth, the fewest victims", &[], &[])
            .given([
                victim("late", "a", 5, 13),
                victim("lowest", "a", i32::MIN, 13),
                victim("early", "b", 5, 11),
            ])
            .want_victims("b", &["early"]),
        two_nodes("fifth, the latest start of the earliest victim", &[], &[])
            .given([victim("at-10", "a", 5, 10), victim("at-15", "a", 5, 15)])
            .given([victim("at-11", "b", 5, 11), victim("at-12", "b", 5, 12)])
            .want_victims("b", &["at-11", "at-12"]),
        two_nodes("only the starts of the highest priority count", &[], &[])
            .given([victim("at-10", "a", 5, 10), victim("at-15", "a", 1, 15)])
            .given([victim("at-11", "b", 5, 11), victim("at-9", "b", 1, 9)])
            .want_victims("b", &["at-11", "at-9"]),
        two_nodes(
            "a node that is rejected for good is not considered",
            &[1],
            &[2],
        )
        .given([node("a").cordoned()])
        .want_victims("b", &["b-0"]),
    ]);
}

#[test]
fn no_preemption() {
    let no_cpu = "0/1 nodes are available: 1 Insufficient cpu.";
    let after_no_cpu =
        |text: &str| format!("{no_cpu} no new claims to deallocate, preemption: {text}");
    let full_with = |name, priority| {
        case(name).given([node("a"), running("other", "a").priority(priority).cpu(10)])
    };
    PLUGIN.check([
        full_with("a pod of equal priority is no victim", 100)
            .pod(preemptor(1))
            .want_message(after_no_cpu(
                "0/1 nodes are available: 1 No preemption victims found for incoming pod.",
            )),
        full_with("the pod is larger than the node", 0)
            .pod(preemptor(11))
            .want_message(after_no_cpu(
                "0/1 nodes are available: 1 Preemption is not helpful for scheduling.",
            )),
        full_with("the lower priorities do not free enough", 100)
            .given([running("idle", "a")])
            .pod(preemptor(1))
            .want_message(after_no_cpu("0/1 nodes are available: 1 Insufficient cpu.")),
        full_with("the pod's policy forbids it", 0)
            .pod(preemptor(1).spec("preemptionPolicy: Never"))
            .want_message(after_no_cpu("not eligible due to preemptionPolicy=Never.")),
        full_with("the plugin is disabled", 0)
            .without("DefaultPreemption")
            .pod(preemptor(1))
            .want_message(format!("{no_cpu} no new claims to deallocate")),
        full_with("a PreFilter step rejected the pod", 0)
            .pod(preemptor(1).uses_claim("data"))
            .want_message(
                "0/1 nodes are available: persistentvolumeclaim \"data\" not found. not found",
            ),
        case("there are no nodes").want_message("no nodes available to schedule pods"),
        full_with("the counts of reasons are sorted as text", 100)
            .given([node("b"), running("on-b", "b").priority(100).cpu(10)])
            .given((0..10).map(|index| node(&format!("cordoned-{index}")).cordoned()))
            .pod(preemptor(1))
            .want_message(
                "0/12 nodes are available: 10 node(s) were unschedulable, 2 Insufficient cpu. \
                 no new claims to deallocate, preemption: 0/12 nodes are available: \
                 10 Preemption is not helpful for scheduling, \
                 2 No preemption victims found for incoming pod.",
            ),
    ]);
}
