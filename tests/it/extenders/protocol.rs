//! What a working extender is sent, and what its answers do.

use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use schedbench::{Nodes, Scenario, Wait};
use serde_json::{Value, json};

use super::server::{Request, Response, Server};
use super::{cluster, entry, impatient_pod, pods, run};

#[test]
fn only_pods_that_request_a_managed_resource_reach_the_extender() {
    for (is_ignored, gpu_pods_bound) in [(true, 2.0), (false, 0.0)] {
        let server = Server::start(Request::keep_all);
        let managed = json!({"managedResources": [{"name": "example.com/gpu", "ignoredByScheduler": is_ignored}]});
        let scenario = cluster(3, [entry(&server.url, managed)])
            .step(pods("plain", 4))
            .step(pods("gpu", 2).request("example.com/gpu", "1"));
        let outcome = run(&scenario);
        assert_eq!(outcome.metric("groups.plain.pods.scheduled"), 4.0);
        assert_eq!(outcome.metric("groups.gpu.pods.scheduled"), gpu_pods_bound);
        let requests = server.requests();
        let reached: Vec<&str> = requests.iter().map(Request::pod_name).collect();
        assert_eq!(
            reached,
            if is_ignored {
                vec!["gpu-0", "gpu-1"]
            } else {
                vec![]
            }
        );
    }
}

#[test]
fn the_extender_is_offered_only_the_nodes_that_the_scheduler_sampled() {
    for (percentage, offered) in [(0, 144), (100, 300)] {
        let server = Server::start(Request::keep_all);
        let config = json!({"percentageOfNodesToScore": percentage, "extenders": [entry(&server.url, json!({}))]});
        run(&Scenario::new("test")
            .scheduler(config)
            .step(Nodes::new("node", 300))
            .step(pods("pod", 1)));
        assert_eq!(
            server.requests()[0]
                .node_names()
                .into_iter()
                .collect::<BTreeSet<_>>()
                .len(),
            offered
        );
    }
}

#[test]
fn a_pod_that_is_rejected_once_is_retried_at_once() {
    let server = Server::start(|request| match request.ordinal {
        0 => Response::json(json!({"NodeNames": [], "FailedNodes": {"node-0": "not yet"}})),
        _ => request.keep_all(),
    });
    let outcome =
        run(&cluster(1, [entry(&server.url, json!({}))]).step(pods("pod", 1).wait(Wait::Bound)));
    assert_eq!(server.requests().len(), 2);
    let latency = outcome.metric("latency.max");
    assert!(latency < 300.0, "{latency}");
    assert_eq!(outcome.record["failureReasons"][0]["reason"], "not yet");
}

#[test]
fn requests_have_upstreams_shape_and_reuse_connections() {
    let server = Server::start(|request| match request.path.as_str() {
        "/scheduler/keep" => request.keep_all(),
        _ => Response::json(json!({"Error": ""})),
    });
    let verbs = json!({"filterVerb": "keep", "bindVerb": "bind", "nodeCacheCapable": false});
    let scenario = Scenario::new("test")
        .scheduler(json!({"extenders": [entry(&format!("{}//", server.url), verbs)]}))
        .step(
            Nodes::new("node", 1)
                .label("tier", "gold")
                .capacity("cpu", 8)
                .padding("10Ki"),
        )
        .step(pods("first", 1).namespace("shop").label("app", "web"))
        .step(pods("second", 1));
    let (outcome, requests) = (run(&scenario), server.requests());
    let (filter, bind) = (&requests[0], &requests[1]);
    assert_eq!(filter.content_type, "application/json");
    assert!(server.connections() < requests.len());
    assert_eq!(
        filter.body.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["Pod", "Nodes", "NodeNames"]
    );
    let (pod, node) = (&filter.body["Pod"], &filter.nodes()[0]);
    assert!(
        filter.body["NodeNames"].is_null()
            && pod.get("kind").is_none()
            && node.get("kind").is_none()
    );
    assert_eq!(
        (
            &pod["metadata"]["namespace"],
            &pod["metadata"]["labels"]["app"]
        ),
        (&json!("shop"), &json!("web"))
    );
    assert_eq!(
        pod["spec"]["containers"][0]["resources"]["requests"]["cpu"],
        "1"
    );
    assert_eq!(
        (
            &node["metadata"]["labels"]["tier"],
            &node["status"]["allocatable"]["cpu"]
        ),
        (&json!("gold"), &json!("8"))
    );
    assert!((9_000..12_000).contains(&node.to_string().len()));
    let uid = &pod["metadata"]["uid"];
    assert_eq!(
        bind.body,
        json!({"PodName": "first-0", "PodNamespace": "shop", "PodUID": uid, "Node": "node-0"})
    );
    assert_ne!(requests[3].body["PodUID"], *uid);
    assert_eq!(
        outcome.verb("filter")["bytesSent"],
        filter.length + requests[2].length
    );
    assert_eq!(
        outcome.verb("bind")["bytesReceived"],
        2 * r#"{"Error":""}"#.len()
    );
    assert_eq!(outcome.record["repeatable"], false);
}

#[test]
fn filter_replies_are_read_as_go_reads_them() {
    let both = r#"{"nodes":{"ITEMS":[{"Metadata":{"NAME":"node-1"}}]},"nodenames":["node-2"],"failedNodes":null,"error":null,"x":1} !"#;
    let cases = [
        (both, true, "node-2"),
        (both, false, "node-1"),
        (
            r#"{"NodeNames":null,"Nodes":{"items":[{"metadata":{"name":"node-1"}}]}}"#,
            true,
            "node-1",
        ),
        (
            r#"{"NodeNames":["node-2","node-2"],"FailedNodes":{"node-2":"removes nothing","gone":null}}"#,
            true,
            "node-2",
        ),
    ];
    for (reply, is_cached, expected) in cases {
        let server = Server::start(move |_| Response::Http(200, reply.into()));
        let outcome = run(&cluster(
            3,
            [entry(&server.url, json!({"nodeCacheCapable": is_cached}))],
        )
        .step(pods("pod", 2)));
        assert_eq!(outcome.nodes_of("pod"), [expected; 2], "{reply}");
    }
}

#[test]
fn the_extenders_reasons_appear_in_the_pods_message() {
    let reply = json!({"failedNodes": {"node-0": "busy", "node-1": "busy"}, "failedAndUnresolvableNodes": {"node-1": "broken"}});
    let server = Server::start(move |_| Response::json(reply.clone()));
    let outcome = run(&cluster(2, [entry(&server.url, json!({}))]).step(impatient_pod()));
    let message = outcome.pending_message();
    assert!(
        message.starts_with("0/2 nodes are available: 1 broken, 1 busy."),
        "{message}"
    );
}

fn prioritizer(url: &str, weight: i64) -> Value {
    entry(
        url,
        json!({"filterVerb": null, "prioritizeVerb": "score", "weight": weight}),
    )
}

#[test]
fn scores_are_weighted_and_not_clamped() {
    let scoring = |host: &str, score: i64| {
        let reply = json!([{"host": host, "score": score}, {"host": "unknown", "score": 1000}]);
        Server::start(move |_| Response::json(reply.clone()))
    };
    let (high, heavy) = (scoring("node-1", 100), scoring("node-2", 10));
    for (weight, winner) in [(9, "node-1"), (11, "node-2")] {
        let scenario = cluster(
            3,
            [prioritizer(&high.url, 1), prioritizer(&heavy.url, weight)],
        )
        .step(pods("pod", 1));
        assert_eq!(run(&scenario).nodes_of("pod"), [winner]);
    }
}

/// Holds each call until `count` are under way, and fails those that wait in vain.
fn meeting(count: usize, reply: Value) -> impl Fn(&Request) -> Response + Clone {
    let arrivals = Arc::new((Mutex::new(0), Condvar::new()));
    move |_| {
        let mut arrived = arrivals.0.lock().unwrap();
        *arrived += 1;
        arrivals.1.notify_all();
        let (_arrived, wait) = arrivals
            .1
            .wait_timeout_while(arrived, Duration::from_secs(4), |it| *it < count)
            .unwrap();
        if wait.timed_out() {
            Response::Http(500, Vec::new())
        } else {
            Response::json(reply.clone())
        }
    }
}

#[test]
fn prioritizers_are_called_side_by_side() {
    let script = meeting(2, json!([]));
    let servers = [Server::start(script.clone()), Server::start(script)];
    let outcome = run(
        &cluster(2, servers.iter().map(|server| prioritizer(&server.url, 1))).step(pods("pod", 1)),
    );
    for extender in 0..2 {
        let record = &outcome.record["extenders"][extender]["prioritize"];
        assert_eq!(
            (&record["calls"], &record["errors"]),
            (&json!(1), &json!(0))
        );
    }
}

#[test]
fn binds_overlap_later_cycles() {
    let server = Server::start(meeting(5, json!({})));
    let outcome = run(&cluster(
        2,
        [entry(
            &server.url,
            json!({"filterVerb": null, "bindVerb": "bind"}),
        )],
    )
    .step(pods("pod", 5)));
    assert_eq!(
        (
            &outcome.verb("bind")["calls"],
            &outcome.verb("bind")["errors"]
        ),
        (&json!(5), &json!(0))
    );
    assert_eq!(outcome.metric("pods.scheduled"), 5.0);
}

fn full_cluster(url: &str, is_cached: bool) -> Scenario {
    let verbs =
        json!({"filterVerb": null, "preemptVerb": "preempt", "nodeCacheCapable": is_cached});
    cluster(3, [entry(url, verbs)]).step(pods("low", 3).request("cpu", "4"))
}

#[test]
fn the_preempt_verb_chooses_among_the_candidates() {
    for (is_cached, node) in [(true, "node-1"), (false, "node-2")] {
        let server = Server::start(move |request| {
            let (whole, by_id) = (
                &request.body["NodeNameToVictims"],
                &request.body["NodeNameToMetaVictims"],
            );
            let uid = if is_cached {
                &by_id[node]["Pods"][0]["UID"]
            } else {
                &whole[node]["Pods"][0]["metadata"]["uid"]
            };
            Response::json(json!({"nodeNameToMetaVictims": {node: {"pods": [{"uid": uid}]}}}))
        });
        let outcome = run(&full_cluster(&server.url, is_cached)
            .step(pods("high", 1).priority(10).wait(Wait::Bound)));
        assert_eq!(outcome.nodes_of("high"), [node]);
        let body = &server.requests()[0].body;
        assert_eq!(
            (
                body["NodeNameToVictims"].is_null(),
                body["NodeNameToMetaVictims"].is_null()
            ),
            (is_cached, !is_cached)
        );
        assert!(
            is_cached || body["NodeNameToVictims"][node]["Pods"][0]["spec"]["nodeName"] == node
        );
    }
}

#[test]
fn a_victim_that_is_not_on_the_node_aborts_preemption() {
    let server = Server::start(|_| {
        Response::json(json!({"NodeNameToMetaVictims": {"node-0": {"Pods": [{"UID": "x"}]}}}))
    });
    let outcome = run(&full_cluster(&server.url, true).step(impatient_pod().priority(10)));
    let message = outcome.pending_message();
    assert!(
        message
            .contains("claims to preempt pod (UID: x) on node: node-0, but the pod is not found"),
        "{message}"
    );
    assert_eq!(outcome.nodes_of("low").len(), 3);
}
