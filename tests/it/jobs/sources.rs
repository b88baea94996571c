//! Jobs from traces, and gangs from scheduler_perf files.

use super::*;
use crate::support::expect;

#[test]
fn a_trace_s_row_is_a_job_whose_workers_share_its_amounts() {
    let workspace = Workspace::new();
    workspace.write(
        "jobs.csv",
        "arrival,duration,machines,num_gpu\n0,1,1,1\n10,60,4,32\n",
    );
    let body = "
kubeVersion: '1.36'
steps:
  - nodes: {name: w, count: 4, capacity: {nvidia.com/gpu: 8}}
  - trace:
      name: t
      pods: jobs.csv
      columns: {workers: machines, requests: {nvidia.com/gpu: {column: num_gpu, total: true}}}";
    workspace.write("s.yaml", scenario(body));
    let run = workspace.run(&["s.yaml"], 0).remove(0);
    assert_eq!(outcome(&run), [2, 2, 0, 5]);
    assert_eq!(run["usage"]["nodesInUse"]["peak"], 4.0);
}

#[test]
fn a_case_with_pod_groups_runs_under_1_36_and_is_refused_alone_under_1_34() {
    let workspace = Workspace::new();
    workspace.write(
        "group.yaml",
        "apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata: {name: team}
spec: {schedulingPolicy: {gang: {minCount: 2}}}",
    );
    workspace.write(
        "pod.yaml",
        "apiVersion: v1
kind: Pod
metadata: {generateName: member-}
spec: {schedulingGroup: {podGroupName: team}, containers: [{name: app, image: app}]}",
    );
    workspace.write(
        "performance-config.yaml",
        "
- name: Plain
  workloadTemplate: [{opcode: createNodes, count: 2}, {opcode: createPods, count: 6, collectMetrics: true}]
  workloads: [{name: small}]
- name: Gang
  workloadTemplate:
  - {opcode: createNodes, count: 2}
  - {opcode: createPodGroups, count: 1, namespace: team, templatePath: group.yaml}
  - {opcode: waitForPodGroups, count: 1, namespace: team}
  - {opcode: createPods, count: 2, namespace: team, podTemplatePath: pod.yaml, collectMetrics: true}
  workloads: [{name: small}]",
    );
    let runs = workspace.run(&["performance-config.yaml", "--kube-version", "1.36"], 0);
    assert_eq!(runs[1]["pods"]["scheduled"], 2);

    let printed = expect(&workspace, "run performance-config.yaml --out old", 2);
    assert!(
        printed.contains("refused: Gang/small") && printed.contains("1.36"),
        "{printed}"
    );
    assert!(
        printed.contains("Plain/small on sim, seed 1: completed"),
        "{printed}"
    );
}
