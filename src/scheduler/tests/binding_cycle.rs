//! What a plugin reserves for a pod lasts while other pods are tried, and is taken back if the pod
//! is not bound.

use serde_json::json;

use super::harness::*;
use crate::{Nodes, Pods, Runner, Scenario};

const WITH_GANGS: &str = "profiles: [{plugins: {multiPoint: {enabled: [{name: Gang}]}}}]";

fn member(name: &str, size: usize) -> Manifest {
    pod(name).labels(json!({"gang": size.to_string()}))
}

/// One node and one volume, for which the pods `first` and `second` each have a claim. `first` is
/// one of a gang of two.
fn one_volume_for_two(driver: &mut Driver) {
    driver.put_all(&[
        node("a"),
        storage_class("standard", "kubernetes.io/no-provisioner"),
        volume("only"),
        claim("first"),
        claim("second"),
        member("first", 2).uses_claim("first"),
        pod("second").uses_claim("second"),
    ]);
}

#[test]
fn the_last_member_of_a_gang_releases_those_that_wait() {
    with_and_without_caches(WITH_GANGS, |driver| {
        one_volume_for_two(driver);
        driver.put_all(&[pod("unrelated"), member("last", 2)]);
        let first = driver.attempt("first");
        assert_eq!(
            (first.node.unwrap().as_str(), first.pre_bind_seconds),
            ("a", None)
        );
        assert_eq!(driver.attempt("unrelated").pre_bind_seconds, Some(0.0));
        assert_eq!(driver.permitted(), []);

        assert_eq!(driver.attempt("last").pre_bind_seconds, Some(0.0));
        // Two other attempts have run since, and `first` still has its volume to wait for.
        assert_eq!(driver.permitted(), [("first".to_owned(), 1.0)]);
        driver.advance_to(300.0);
        assert_eq!(driver.time_out_permit("first"), None);
    });
}

#[test]
fn a_pod_that_times_out_at_permit_gives_back_its_volume() {
    with_and_without_caches(WITH_GANGS, |driver| {
        one_volume_for_two(driver);
        driver.attempt("first");
        assert_eq!(driver.attempt("second").node, None);
        driver.advance_to(299.0);
        assert_eq!(driver.time_out_permit("first"), None);

        driver.advance_to(300.0);
        assert_eq!(
            driver.time_out_permit("first").unwrap(),
            "0/1 nodes are available: 1 rejected due to timeout after waiting 5m0s at plugin Gang."
        );
        assert!(driver.is_unschedulable("first"));
        assert_eq!(driver.attempt("second").node.unwrap(), "a");
    });
}

#[test]
fn a_pod_that_is_deleted_while_it_waits_is_unreserved_by_every_plugin() {
    with_and_without_caches(WITH_GANGS, |driver| {
        one_volume_for_two(driver);
        driver.attempt("first");
        driver.delete(&pod("first"));
        assert_eq!(driver.attempt("second").node.unwrap(), "a");
        driver.put(&member("last", 2));
        assert_eq!(driver.attempt("last").pre_bind_seconds, None);
    });
}

#[test]
fn a_volume_that_pre_bind_has_bound_stays_so_when_the_bind_fails() {
    with_and_without_caches("", |driver| {
        one_volume_for_two(driver);
        assert_eq!(driver.attempt("first").pre_bind_seconds, Some(1.0));
        driver.fail_bind("first");
        assert_eq!(driver.attempt("second").node, None);
        assert_eq!(driver.attempt("first").pre_bind_seconds, Some(0.0));
    });
}

#[test]
fn a_simulated_run_binds_whole_gangs_and_times_out_the_rest() {
    let members = Pods::new("member", 8).label("gang", "3");
    let scenario = Scenario::new("gangs")
        .scheduler(yaml(WITH_GANGS))
        .step(Nodes::new("worker", 4))
        .step(members.measure(true));
    let runner = Runner {
        plugins: vec![gang_plugin()],
        ..Runner::new()
    };
    let run = runner.run(&scenario).unwrap();
    assert!(run.completed(), "{}", run.summary());
    assert_eq!(run.metric("pods.scheduled"), Some(6.0));
    assert_eq!(run.metric("pods.unscheduled"), Some(2.0));
}
