//! What each release does with a gang.

use super::*;
use crate::support::{expect, warning_codes};

const THREE_GANGS: &str = "
params: {gang: true}
steps:
  - nodes: {name: gpu, count: 5, capacity: {cpu: 64, nvidia.com/gpu: 8}}
  - jobs: {name: train, count: 3, size: 16, gang: $gang, requests: {nvidia.com/gpu: 1}}";

/// Two jobs that each need the whole cluster, and whose pods are created in turns.
const TWO_RIVALS: &str = "
params: {gang: true}
steps:
  - nodes: {name: gpu, count: 4, capacity: {nvidia.com/gpu: 8}}
  - jobs:
      {name: j, count: 2, size: 4, gang: $gang, requests: {nvidia.com/gpu: 8}, runtime: 1h,
       arrival: {constant: 2}, podInterval: 1s}";

#[test]
fn a_gang_that_does_not_fit_has_no_pod_bound() {
    for release in RELEASES_WITH_GANGS {
        let run = run(THREE_GANGS, &["--kube-version", release]);
        assert_eq!(outcome(&run), [2, 0, 0, 32], "{release}");
        assert_eq!(run["pods"]["unscheduled"], 16);
    }
}

#[test]
fn a_release_without_gangs_refuses_them_unless_it_may_take_them_piecemeal() {
    let workspace = Workspace::new();
    workspace.write("s.yaml", scenario(THREE_GANGS));
    let refusal = expect(&workspace, "run s.yaml", 2);
    assert!(
        refusal.contains("1.34 has no gangs; use 1.35 or later"),
        "{refusal}"
    );

    let run = run(THREE_GANGS, &["--allow-piecemeal"]);
    assert_eq!(outcome(&run), [2, 0, 1, 40]);
    assert_eq!(run["jobs"]["heldByDeadlocked"]["nvidia.com/gpu"], 8.0);
    assert!(warning_codes(&run).contains(&"gangs-piecemeal"));
}

#[test]
fn rivals_deadlock_unless_they_are_gangs() {
    assert_eq!(
        outcome(&run(TWO_RIVALS, &["--set", "gang=false"])),
        [0, 0, 2, 4]
    );
    for release in RELEASES_WITH_GANGS {
        let run = run(TWO_RIVALS, &["--kube-version", release]);
        assert_eq!(outcome(&run), [2, 2, 0, 8], "{release}");
        assert_near(&run["jobs"]["wait"]["max"], 3603.0);
    }
}

#[test]
fn under_1_35_gangs_that_arrive_together_deadlock_on_their_reservations() {
    let together = TWO_RIVALS.replace("arrival: {constant: 2}", "timeout: 1m");
    let run_under = |release| run(&together, &["--kube-version", release]);
    let stuck = run_under("1.35");
    assert_eq!(outcome(&stuck), [0, 0, 2, 0]);
    assert_eq!(stuck["jobs"]["heldByDeadlocked"]["nvidia.com/gpu"], 32.0);
    assert_eq!(outcome(&run_under("1.36")), [2, 2, 0, 8]);
}

#[test]
fn half_a_gang_is_worse_than_none_in_a_comparison() {
    let workspace = Workspace::new();
    workspace.write("s.yaml", scenario(THREE_GANGS));
    let printed = expect(
        &workspace,
        "run s.yaml --out out --kube-version 1.35,1.34 --allow-piecemeal",
        1,
    );
    assert!(printed.contains("deadlocked"), "{printed}");
    let flags = "--kube-version 1.34,1.35 --allow-piecemeal";
    expect(&workspace, &format!("run s.yaml --out other {flags}"), 0);
    // Nothing prices the code of a release, so waits that are only its speed do not decide.
    let flags = "--kube-version 1.35,1.36";
    let printed = expect(&workspace, &format!("run s.yaml --out third {flags}"), 0);
    assert!(printed.contains("Comparison: unchanged"), "{printed}");
}

#[test]
fn a_pod_that_fits_nowhere_makes_no_deadlock_of_a_gang_s_reservations() {
    let stray = "\n  - pods: {name: stray, count: 1, nodeSelector: {disk: ssd}}";
    let run = run(
        &format!("{THREE_GANGS}{stray}"),
        &["--kube-version", "1.35"],
    );
    assert_eq!(outcome(&run), [2, 0, 0, 32]);
    assert_eq!(run["jobs"]["waiting"], 1);
}

#[test]
fn explain_refuses_a_pod_whose_place_depends_on_its_gang() {
    let workspace = Workspace::new();
    workspace.write(
        "node.yaml",
        "{apiVersion: v1, kind: Node, metadata: {name: n1}}",
    );
    let spec = "{schedulingGroup: {podGroupName: g}, containers: [{name: c, image: i}]}";
    let pod = format!("{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {spec}}}");
    workspace.write("pod.yaml", pod);
    let printed = expect(&workspace, "explain --cluster node.yaml --pod pod.yaml", 2);
    assert!(printed.contains("the pod is in a pod group"), "{printed}");
}

#[test]
fn under_1_35_a_gang_that_waits_keeps_its_nodes_from_others_even_after_its_timeout() {
    let later_pods = |pause| {
        format!(
            "{THREE_GANGS}\n  - sleep: {pause}\n  - pods: {{name: late, count: 2, requests: {{nvidia.com/gpu: 1}}}}"
        )
    };
    for (release, pause, bound) in [("1.35", "1s", 32), ("1.35", "320s", 32), ("1.36", "1s", 34)] {
        let run = run(
            &later_pods(pause),
            &["--kube-version", release, "--set", "gang=true"],
        );
        assert_eq!(
            run["placement"]["boundPods"], bound,
            "{release} after {pause}"
        );
    }
}

#[test]
fn the_api_s_own_objects_make_gangs() {
    let workload = "{apiVersion: scheduling.k8s.io/v1alpha1, kind: Workload, metadata: {name: w}, \
                    spec: {podGroups: [{name: g, policy: {gang: {minCount: 3}}}]}}";
    let pod_group = "{apiVersion: scheduling.k8s.io/v1alpha2, kind: PodGroup, metadata: {name: w}, \
                     spec: {schedulingPolicy: {gang: {minCount: 3}}}}";
    for (release, object, reference) in [
        ("1.35", workload, "workloadRef: {name: w, podGroup: g}"),
        ("1.36", pod_group, "schedulingGroup: {podGroupName: w}"),
    ] {
        let body = format!(
            "
params: {{cpu: 3, pods: 3}}
steps:
  - nodes: {{name: node, count: 1, capacity: {{cpu: $cpu}}}}
  - create: [{object}]
  - pods:
      name: p
      count: $pods
      requests: {{cpu: 1}}
      template: {{apiVersion: v1, kind: Pod, spec: {{{reference}, containers: [{{name: c, image: i}}]}}}}"
        );
        for (setting, bound) in [("cpu=3", 3), ("cpu=2", 0), ("pods=2", 0)] {
            let run = run(&body, &["--kube-version", release, "--set", setting]);
            assert_eq!(run["pods"]["scheduled"], bound, "{release} with {setting}");
        }
    }
}

#[test]
fn under_1_36_counted_rounds_come_to_what_rounds_that_are_carried_out_do() {
    let steps = "
kubeVersion: '1.36'
steps:
  - nodes: {name: gpu, count: 5, capacity: {nvidia.com/gpu: 8}}
  - jobs: {name: train, count: 3, size: 16, runtime: 5s, requests: {nvidia.com/gpu: 1}}";
    // With an extender every round is carried out, even if no pod is ever sent to it.
    let idle_extender = "
extenders: [{name: idle, verbs: [filter], managedResources: [{name: example.com/other}]}]";
    let counted = run(steps, &[]);
    let carried_out = run(&format!("{steps}{idle_extender}"), &[]);
    assert_eq!(outcome(&counted), [3, 3, 0, 48]);
    assert_eq!(outcome(&carried_out), [3, 3, 0, 48]);
    assert!(counted["work"]["attempts"].as_u64() > Some(1000));
    for path in [
        "/work/attempts",
        "/work/nodesFiltered",
        "/latency/max",
        "/duration",
    ] {
        let expected = carried_out.pointer(path).unwrap().as_f64().unwrap();
        assert_near(counted.pointer(path).unwrap(), expected);
    }
}

#[test]
fn under_1_36_a_gang_that_preempts_for_ever_does_not_keep_the_run_going() {
    // With a short grace period the gang is never at rest, so its step times out.
    for (startup, grace_period, reason) in [
        ("0s", "1s", "timed out"),
        ("20s", "30s", "never settles"),
        ("0s", "0s", "timed out"),
    ] {
        let body = format!(
            "
kubeVersion: '1.36'
steps:
  - nodes: {{name: node, count: 2, capacity: {{cpu: 2}}}}
  - pods:
      {{name: low, count: 2, deployments: 1, requests: {{cpu: 2}}, startup: {startup},
       gracePeriod: {grace_period}}}
  - jobs: {{name: j, count: 1, size: 3, priority: 10, requests: {{cpu: 2}}}}"
        );
        let workspace = Workspace::new();
        workspace.write("s.yaml", scenario(&body));
        let run = workspace.run(&["s.yaml"], 3).remove(0);
        assert_eq!(run["jobs"]["started"], 0);
        assert!(run["endReason"].as_str().unwrap().contains(reason), "{run}");
        assert!(warning_codes(&run).contains(&"evicted-again"), "{body}");
    }
}

#[test]
fn repeated_preemptions_during_a_sleep_do_not_fail_the_run() {
    let gang = "jobs: {name: j, count: 1, size: 3, priority: 10, requests: {cpu: 2}, wait: none}";
    let churn = "pods: {name: cron, count: 1, priority: 10, requests: {cpu: 2}, lifetime: 30s}
  - churn: {pods: cron, every: 5m}";
    for (preemptors, is_gang) in [(gang, true), (churn, false)] {
        let body = format!(
            "
kubeVersion: '1.36'
steps:
  - nodes: {{name: node, count: 2, capacity: {{cpu: 2}}}}
  - pods: {{name: hopeless, count: 1, requests: {{cpu: 3}}}}
  - pods: {{name: low, count: 2, deployments: 1, requests: {{cpu: 2}}, startup: 20s}}
  - {preemptors}
  - sleep: 24h"
        );
        let workspace = Workspace::new();
        workspace.write("s.yaml", scenario(&body));
        let run = workspace.run(&["s.yaml"], 0).remove(0);
        assert!(run["placement"]["victims"].as_u64() > Some(200), "{body}");
        assert_eq!(warning_codes(&run).contains(&"evicted-again"), is_gang);
    }
}
