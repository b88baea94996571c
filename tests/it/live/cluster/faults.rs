//! Faults of the API server that pass do not end a run, its clean-up or a snapshot.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::json;

use super::proxy::{Reply, answer, interpose};
use super::support::{Cluster, SMALL, assert_mentions};
use crate::live::warning_codes;

const OUTAGE: Duration = Duration::from_secs(4);

fn is_pod_creation(request: &str) -> bool {
    request.starts_with("POST ") && request.contains("/pods?")
}

#[track_caller]
fn assert_run_gets_through(cluster: &Cluster) {
    cluster.run(SMALL, "", 0);
    assert_eq!(cluster.result()["pods"]["scheduled"], 2);
    assert!(warning_codes(&cluster.result()).contains(&"paced-by-server"));
    cluster.assert_clean();
}

#[test]
#[ignore = "needs .ci/checks/cluster.sh"]
fn a_quota_conflict_is_retried_and_an_exceeded_quota_is_named() {
    let cluster = Cluster::take();
    let message =
        "Operation cannot be fulfilled on resourcequotas \"team\": the object has been modified";
    let mut creations = 0;
    interpose(&cluster, move |request| {
        creations += u32::from(is_pod_creation(request));
        if is_pod_creation(request) && creations % 3 != 0 {
            return Reply::Refuse(answer(
                "409 Conflict",
                &json!({"reason": "Conflict", "message": message}),
            ));
        }
        Reply::Forward
    });
    assert_run_gets_through(&cluster);

    interpose(&cluster, |request| {
        if is_pod_creation(request) {
            return Reply::Refuse(answer(
                "403 Forbidden",
                &json!({"message": "exceeded quota: team"}),
            ));
        }
        Reply::Forward
    });
    assert_mentions(&cluster.run(SMALL, "", 3), &["exceeded quota: team"]);
    cluster.assert_clean();
}

#[test]
#[ignore = "needs .ci/checks/cluster.sh"]
fn a_500_with_retry_after_is_retried_even_if_the_request_took_effect() {
    let cluster = Cluster::take();
    let mut failed = HashSet::new();
    interpose(&cluster, move |request| {
        let is_of_interest = is_pod_creation(request) || request.contains(" /api/v1/nodes");
        if is_of_interest && !request.starts_with("GET ") && failed.insert(request.clone()) {
            let status = "500 Internal Server Error\r\nRetry-After: 1";
            return Reply::ForwardAndRefuse(answer(
                status,
                &json!({"reason": "ServerTimeout", "message": "try again"}),
            ));
        }
        Reply::Forward
    });
    assert_run_gets_through(&cluster);
}

#[test]
#[ignore = "needs .ci/checks/cluster.sh"]
fn an_object_is_replaced_even_if_its_requests_are_sent_again() {
    let cluster = Cluster::take();
    let mut refuses = false;
    interpose(&cluster, move |request| {
        let is_of_service = request.contains("/namespaces/") && request.contains("/services");
        refuses ^= is_of_service;
        if is_of_service && refuses {
            return Reply::Refuse(answer("503 Service Unavailable", &json!({})));
        }
        Reply::Forward
    });
    let body = "
steps:
  - create: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: old}}}
  - create: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: new}}}
  - nodes: {name: fake, count: 1}
  - pods: {name: web, count: 1}
  - sleep: 5m";
    let mut run = cluster.start(body);
    let services = cluster.items("services --all-namespaces --selector schedbench/run");
    assert_eq!(services[0]["spec"]["selector"], json!({"app": "new"}));
    assert_eq!(run.stop_with("TERM"), Some(130));
}

#[test]
#[ignore = "needs .ci/checks/cluster.sh"]
fn seconds_of_503_or_of_dropped_connections_are_waited_out() {
    let cluster = Cluster::take();
    let mut run_outage: Option<Instant> = None;
    let mut cleanup_outage: Option<Instant> = None;
    interpose(&cluster, move |request| {
        if is_pod_creation(request) {
            run_outage.get_or_insert_with(Instant::now);
        }
        if request.starts_with("DELETE /api/v1/nodes/") {
            cleanup_outage.get_or_insert_with(Instant::now);
        }
        match cleanup_outage.or(run_outage) {
            Some(start) if start.elapsed() < OUTAGE => {
                Reply::Refuse(answer("503 Service Unavailable", &json!({})))
            }
            Some(start) if cleanup_outage.is_some() && start.elapsed() < OUTAGE * 2 => {
                Reply::Refuse(String::new())
            }
            _ => Reply::Forward,
        }
    });
    assert_run_gets_through(&cluster);
}

#[test]
#[ignore = "needs .ci/checks/cluster.sh"]
fn a_snapshot_has_each_object_once_after_its_continue_token_expires() {
    let cluster = Cluster::take();
    for name in ["a", "b", "c"] {
        cluster.add_node(name, "eu-a");
    }
    for offers_token in [true, false] {
        let mut has_expired = false;
        let mut restarts = 0;
        interpose(&cluster, move |request| {
            if !request.starts_with("GET /api/v1/nodes?") {
                return Reply::Forward;
            }
            *request = request.replace("limit=500", "limit=1");
            let Some((_, rest)) = request.split_once("continue=") else {
                restarts += u32::from(has_expired);
                let is_needless = offers_token && restarts > 0;
                return if is_needless {
                    Reply::Refuse(answer("400 Bad Request", &json!({})))
                } else {
                    Reply::Forward
                };
            };
            if std::mem::replace(&mut has_expired, true) {
                return Reply::Forward;
            }
            let token = rest.split(' ').next().filter(|_| offers_token);
            Reply::Refuse(answer(
                "410 Gone",
                &json!({"reason": "Expired", "metadata": {"continue": token}}),
            ))
        });
        assert_mentions(
            &cluster.schedbench(&format!("snapshot --out {offers_token}.json"), 0),
            &["Node (3)"],
        );
    }
}
