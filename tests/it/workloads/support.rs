//! Runs a list of steps, and looks at what became of its workloads and pods.

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Workspace, expect, json, scenario};

/// A row of `--pod-log`.
#[derive(Debug, Deserialize)]
pub struct PodLife {
    pub pod: String,
    pub workload: String,
    pub arrived: f64,
    pub bound: Option<f64>,
    pub node: String,
    pub ended: Option<f64>,
    pub cause: String,
}

pub struct Played {
    pub run: Value,
    pub pods: Vec<PodLife>,
    pub printed: String,
}

impl Played {
    #[track_caller]
    pub fn workload(&self, name: &str) -> &Value {
        let mut all = self.run["workloads"].as_array().unwrap().iter();
        all.find(|workload| workload["name"] == name).unwrap()
    }

    /// Returns the workload's bound and its pending pods.
    #[track_caller]
    pub fn counts(&self, name: &str) -> [u64; 2] {
        ["bound", "pending"].map(|field| self.workload(name)[field].as_u64().unwrap())
    }

    pub fn pods_of(&self, workload: &str) -> Vec<&PodLife> {
        self.pods
            .iter()
            .filter(|pod| pod.workload == workload)
            .collect()
    }

    /// Returns the whole seconds at which the workload's pods arrived.
    pub fn arrivals(&self, workload: &str) -> Vec<u64> {
        self.pods_of(workload)
            .iter()
            .map(|pod| pod.arrived as u64)
            .collect()
    }

    #[track_caller]
    pub fn assert_printed(&self, text: &str) {
        assert!(self.printed.contains(text), "{}", self.printed);
    }
}

/// Runs a scenario that begins with these steps, and checks its exit status.
#[track_caller]
pub fn play_in(workspace: &Workspace, steps: &str, status: i32) -> Played {
    workspace.write("s.yaml", scenario(&format!("steps:\n{steps}")));
    let printed = expect(
        workspace,
        "run s.yaml --out out --pod-log pods.csv --replace",
        status,
    );
    let mut log = csv::Reader::from_path(workspace.path("pods.csv")).unwrap();
    Played {
        run: json(workspace, "out/results.json")["runs"][0].take(),
        pods: log.deserialize().map(Result::unwrap).collect(),
        printed,
    }
}

#[track_caller]
pub fn play(steps: &str, status: i32) -> Played {
    play_in(&Workspace::new(), steps, status)
}

/// Returns the message with which a scenario of these steps is refused.
#[track_caller]
pub fn refusal(steps: &str) -> String {
    let workspace = Workspace::new();
    workspace.write("s.yaml", scenario(&format!("steps:\n{steps}")));
    expect(&workspace, "run s.yaml --out out", 2)
}

/// Returns a workload's manifest on one line. Its pods ask for one core, and have the label `app`.
/// `spec` and `pod` are further fields of the workload's spec and of its pods' spec.
pub fn workload(kind: &str, name: &str, spec: &str, pod: &str) -> String {
    let version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    let labels = format!("{{app: {name}}}");
    let containers = "containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}]";
    let template = format!("{{metadata: {{labels: {labels}}}, spec: {{{containers}, {pod}}}}}");
    format!(
        "{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}}}, spec: {{selector: \
         {{matchLabels: {labels}}}, template: {template}, {spec}}}}}"
    )
}

/// Returns a PodDisruptionBudget for the pods whose label `app` is `name`.
pub fn budget(name: &str, limit: &str) -> String {
    format!(
        "{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: {name}}}, spec: \
         {{selector: {{matchLabels: {{app: {name}}}}}, {limit}}}}}"
    )
}

pub const ZONAL_CLASS: &str = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: \
                               {name: disk}, provisioner: ebs.csi.aws.com, volumeBindingMode: \
                               WaitForFirstConsumer}";
pub const CLAIM_TEMPLATES: &str = "volumeClaimTemplates: [{metadata: {name: data}, spec: \
                                   {storageClassName: disk, accessModes: [ReadWriteOnce], \
                                   resources: {requests: {storage: 1Gi}}}}]";
