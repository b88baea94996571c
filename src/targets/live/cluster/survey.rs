//! Reads what a cluster holds, before a run creates anything in it.

use hyper::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::daemon_sets::DaemonSets;
use super::ownership::RUN_LABEL;
use super::placement::{ClusterPod, has_workload};
use crate::base::{Error, Result};
use crate::k8s::api::{AnyObject, Node, ObjectMeta, Pod};
use crate::k8s::kinds::{self, Kind};
use crate::targets::live::client::{ApiResult, Client, EVERYTHING, if_found};

/// The ConfigMap in which the Cluster Autoscaler reports, even when it runs invisibly in a managed
/// control plane.
pub(super) const AUTOSCALER_STATUS: &str = "cluster-autoscaler-status";

/// What the hazard checks need to know of a cluster, to find ways in which it and a run could
/// interfere.
#[derive(Default)]
pub(super) struct Survey {
    /// The cluster's own nodes, which no run created.
    pub nodes: Vec<Node>,
    pub nodes_of_other_runs: Vec<Node>,
    /// A node to which the cluster has given a range of pod addresses.
    pub node_with_pod_cidr: Option<String>,
    /// The pods that have not finished, and the templates of workloads, which may have no pod at
    /// the moment.
    pub cluster_pods: Vec<ClusterPod>,
    pub daemon_sets: DaemonSets,
    pub services: Vec<ObjectMeta>,
    pub has_autoscaler_status: bool,
    pub api_groups: Vec<String>,
    /// The resources that could show a hazard, and that the user has no right to read.
    pub unread: Vec<&'static str>,
}

#[derive(Deserialize)]
struct Workload {
    metadata: ObjectMeta,
    spec: WorkloadSpec,
}

/// The part of a workload's spec that holds its pod template. A CronJob has its pod's template
/// inside that of a Job.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadSpec {
    template: Pod,
    job_template: Option<Box<JobTemplate>>,
}

#[derive(Deserialize)]
struct JobTemplate {
    spec: WorkloadSpec,
}

/// Reads resources that the user may lack the right to read, and notes which were forbidden.
struct Reader<'a> {
    client: &'a Client,
    /// What the user has no right to read.
    forbidden: Vec<&'static str>,
}

impl Survey {
    /// Surveys the cluster. Nodes and pods must be readable, and any other forbidden resource goes
    /// into `unread`.
    pub async fn take(client: &Client) -> Result<Self> {
        let mut survey = Self::default();
        survey.read_nodes(client).await?;
        // The pods of other runs keep to their own nodes.
        let pods = client
            .all(&kinds::POD)
            .list::<Pod>(&format!("!{RUN_LABEL}"))
            .await;
        let pods = pods.map_err(|error| error.while_trying("list pods"))?;
        survey.cluster_pods.extend(
            pods.into_iter()
                .filter(|pod| !pod.status.is_finished())
                .map(ClusterPod::of_pod),
        );

        let mut reader = Reader {
            client,
            forbidden: Vec::new(),
        };
        survey.daemon_sets =
            match reader.if_allowed("daemonsets", DaemonSets::list(client).await)? {
                Some(daemon_sets) => daemon_sets,
                None => DaemonSets::infer_from_pods(&survey.cluster_pods),
            };
        for kind in [&kinds::DEPLOYMENT, &kinds::STATEFUL_SET, &kinds::CRON_JOB] {
            let templates = reader.templates(kind).await?;
            survey.cluster_pods.extend(templates.unwrap_or_default());
        }
        // If no workload has a pod, not even the cluster's DNS, then there is no service that a run
        // could disturb, and it does not matter that workloads could not be listed.
        let mut cluster_pods = survey.cluster_pods.iter();
        if !cluster_pods.any(|cluster_pod| has_workload(&cluster_pod.pod)) {
            reader.forbidden.clear();
        }
        let services = reader
            .list::<AnyObject>(&kinds::SERVICE)
            .await?
            .unwrap_or_default();
        survey.services = services
            .into_iter()
            .map(|service| service.metadata)
            .collect();

        let config_maps = client.namespaced(&kinds::CONFIG_MAP, "kube-system");
        let status = if_found(config_maps.get(AUTOSCALER_STATUS).await);
        survey.has_autoscaler_status = reader
            .if_allowed("the Cluster Autoscaler's ConfigMap", status)?
            .flatten()
            .is_some();
        survey.api_groups = reader
            .if_allowed("API groups", client.api_groups().await)?
            .unwrap_or_default();
        survey.unread = reader.forbidden;
        Ok(survey)
    }

    async fn read_nodes(&mut self, client: &Client) -> Result<()> {
        let nodes = client.all(&kinds::NODE).list::<Value>(EVERYTHING).await;
        let nodes = nodes.map_err(|error| error.while_trying("list nodes"))?;
        for manifest in nodes {
            let node = Node::deserialize(&manifest)
                .map_err(|error| Error::run(format!("cannot read a node: {error}")))?;
            if manifest["spec"]["podCIDR"].is_string() {
                self.node_with_pod_cidr
                    .get_or_insert_with(|| node.metadata.name.clone());
            }
            if node.metadata.labels.contains_key(RUN_LABEL) {
                self.nodes_of_other_runs.push(node);
            } else {
                self.nodes.push(node);
            }
        }
        Ok(())
    }
}

impl Reader<'_> {
    /// Turns a 403 Forbidden into `None`, and notes the resource.
    fn if_allowed<T>(&mut self, resource: &'static str, answer: ApiResult<T>) -> Result<Option<T>> {
        match answer {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.is(StatusCode::FORBIDDEN) => {
                self.forbidden.push(resource);
                Ok(None)
            }
            Err(error) => Err(error.while_trying(format_args!("read {resource}"))),
        }
    }

    async fn list<T: DeserializeOwned>(&mut self, kind: &Kind) -> Result<Option<Vec<T>>> {
        let listed = self.client.all(kind).list(EVERYTHING).await;
        self.if_allowed(kind.plural, listed)
    }

    /// Lists the workloads of one kind, and returns their pod templates.
    async fn templates(&mut self, kind: &Kind) -> Result<Option<Vec<ClusterPod>>> {
        let Some(workloads) = self.list::<Workload>(kind).await? else {
            return Ok(None);
        };
        let templates = workloads
            .into_iter()
            .map(|Workload { metadata, spec }| ClusterPod {
                owner: format!("{} {}/{}", kind.name, metadata.namespace, metadata.name),
                pod: spec
                    .job_template
                    .map_or(spec.template, |job| job.spec.template),
            });
        Ok(Some(templates.collect()))
    }
}
