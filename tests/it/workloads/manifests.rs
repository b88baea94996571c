//! Files of many manifests, as `helm template` writes them.

use super::support::{CLAIM_TEMPLATES, ZONAL_CLASS, budget, play, play_in, refusal, workload};
use crate::support::{Workspace, expect};

const NODES: &str = "- nodes: {name: w, count: 3, capacity: {cpu: 4}}";
const SERVICE: &str =
    "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}}}";
const ACCOUNT: &str = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}";

fn rendered(manifests: &[&str]) -> String {
    let documents = manifests
        .iter()
        .map(|manifest| format!("---\n# Source: chart/a.yaml\n{manifest}\n"));
    documents.collect()
}

#[test]
fn create_runs_each_workload_of_a_file_or_a_folder_as_a_measured_group() {
    let web = workload("Deployment", "web", "replicas: 3", "");
    let api = workload(
        "Deployment",
        "api",
        "replicas: 2",
        "nodeSelector: {pool: none}",
    );
    let workspace = Workspace::new();
    workspace
        .write("all.yaml", rendered(&[ACCOUNT, SERVICE, &web, &api]))
        .write(
            "chart/templates/web.yaml",
            rendered(&[&web, ACCOUNT, SERVICE]),
        )
        .write("chart/templates/z/api.yaml", rendered(&[&api]));
    for path in ["all.yaml", "chart/"] {
        let gate = "expect: [{metric: pods.unscheduled, group: api, max: 0}]";
        let played = play_in(&workspace, &format!("{NODES}\n- create: {path}\n{gate}"), 1);
        assert_eq!(
            [played.counts("web"), played.counts("api")],
            [[3, 0], [0, 2]]
        );
        assert_eq!(played.run["warnings"].as_array().unwrap().len(), 1);
        played.assert_printed("play no part in scheduling: ServiceAccount (1)");
    }
}

#[test]
fn a_template_and_explain_take_the_one_workload_of_a_file() {
    let set = workload(
        "StatefulSet",
        "db",
        &format!("replicas: 2, {CLAIM_TEMPLATES}"),
        "",
    );
    let node = "{kind: Node, metadata: {name: w1}, status: {allocatable: {cpu: 4, pods: 9}}}";
    let workspace = Workspace::new();
    workspace
        .write("app.yaml", rendered(&[SERVICE, &set, ACCOUNT, ZONAL_CLASS]))
        .write(
            "two.yaml",
            rendered(&[&set, &workload("Deployment", "web", "", "")]),
        )
        .write("dump.yaml", node);
    let played = play_in(
        &workspace,
        &format!("{NODES}\n- pods: {{name: db, template: app.yaml}}"),
        0,
    );
    assert_eq!(played.counts("db"), [2, 0]);
    let explained = expect(&workspace, "explain --cluster dump.yaml --pod app.yaml", 0);
    assert!(explained.contains("goes to w1"), "{explained}");
    let refused = expect(&workspace, "explain --cluster dump.yaml --pod two.yaml", 2);
    assert!(
        refused.contains("db") && refused.contains("web"),
        "{refused}"
    );
}

#[test]
fn generated_nodes_have_an_operating_system_and_an_architecture() {
    let on = |name: &str, arch: &str| {
        let selector =
            format!("nodeSelector: {{kubernetes.io/os: linux, kubernetes.io/arch: {arch}}}");
        workload("Deployment", name, "", &selector)
    };
    let arm = "- nodes: {name: arm, count: 1, labels: {kubernetes.io/arch: arm64}}";
    let played = play(
        &format!(
            "{NODES}\n{arm}\n- create: [{}, {}]",
            on("usual", "amd64"),
            on("cheap", "arm64")
        ),
        0,
    );
    assert!(played.pods[0].node.starts_with("w-"));
    assert_eq!(played.pods[1].node, "arm-0");
}

#[test]
fn an_autoscaler_s_minimum_stands_for_absent_replicas() {
    let autoscaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, \
                      spec: {scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 5, maxReplicas: 9}}";
    let web = workload("Deployment", "web", "", "");
    assert_eq!(
        play(&format!("{NODES}\n- create: [{web}, {autoscaler}]"), 0).counts("web"),
        [5, 0]
    );
}

#[test]
fn a_quota_is_refused_only_if_it_would_bite_and_can_be_left_out() {
    let web = workload("Deployment", "web", "replicas: 3", "");
    let with_quota = |cores: u32| {
        let quota = format!(
            "{{kind: ResourceQuota, metadata: {{name: team}}, spec: {{hard: {{requests.cpu: {cores}}}}}}}"
        );
        format!("[{quota}, {web}]")
    };
    assert_eq!(
        play(&format!("{NODES}\n- create: {}", with_quota(3)), 0).counts("web"),
        [3, 0]
    );
    let refused = refusal(&format!("{NODES}\n- create: {}", with_quota(2)));
    assert!(
        refused.contains("the ResourceQuota `team` would refuse the pod `web-2`"),
        "{refused}"
    );
    assert!(
        refused.contains("leaveOut: [ResourceQuota/team]"),
        "{refused}"
    );
    let left_out = format!(
        "{NODES}\n- create: {{from: {}, leaveOut: [ResourceQuota/team]}}",
        with_quota(2)
    );
    assert_eq!(play(&left_out, 0).counts("web"), [3, 0]);
}

#[test]
fn a_slip_that_would_change_a_workload_or_a_budget_is_refused() {
    let misspelt_budget = "{kind: PodDisruptionBudget, metadata: {name: a}, spec: {selecter: {}}}";
    for (manifest, fix) in [
        (
            workload("Deployment", "web", "replica: 3", ""),
            "did you mean `replicas`?",
        ),
        (
            workload("Deployment", "web", "nodeSelector: {a: b}", ""),
            "move it into the `spec` of the `template`",
        ),
        (budget("web", "minAvailable: 3, maxUnavailable: 1"), "keep one"),
        ("{apiVersion: kafka.strimzi.io/v1beta2, kind: Kafka, metadata: {name: k}, spec: {kafka: \
          {replicas: 3}}}".to_owned(), "the Kafka `k` makes pods through an operator"),
        (misspelt_budget.to_owned(), "did you mean `selector`?"),
    ] {
        let refused = refusal(&format!("{NODES}\n- create: {manifest}"));
        assert!(refused.contains(fix), "{refused}");
    }
}

#[test]
fn a_quota_holds_from_its_own_step_on() {
    let web = workload("Deployment", "web", "replicas: 3", "");
    let quota = |hard: &str| {
        format!(
            "- create: {{kind: ResourceQuota, metadata: {{name: team}}, spec: {{hard: {{{hard}}}}}}}"
        )
    };
    let late = format!("{NODES}\n- create: {web}\n{}", quota("pods: 1"));
    assert_eq!(play(&late, 0).counts("web"), [3, 0]);
    for hard in ["pods: 1", "count/deployments.apps: 0"] {
        let refused = refusal(&format!(
            "{NODES}\n{}\n- create: {web}\n{}",
            quota(hard),
            quota("pods: 9")
        ));
        assert!(refused.contains("`team` would refuse"), "{refused}");
    }
}

#[test]
fn workloads_that_share_a_name_are_told_apart_by_kind() {
    let both = [
        workload("DaemonSet", "web", "", ""),
        workload("Deployment", "web", "", ""),
    ];
    let steps = format!("{NODES}\n- create: [{}]", both.join(", "));
    let played = play(&steps, 0);
    assert_eq!(
        [
            played.counts("daemonset/web"),
            played.counts("deployment/web")
        ],
        [[3, 0], [1, 0]]
    );
    let refused = refusal(&format!(
        "{steps}\nexpect: [{{metric: workloads.web.pending, max: 0}}]"
    ));
    assert!(refused.contains("deployment/web"), "{refused}");
}
