//! One run in a shared cluster, from the first reading of the cluster (the survey) to the clean-up.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;

use super::additions::Additions;
use super::cleanup::{self, CleanupAction, Verdict};
use super::fake_nodes::{FakeNodes, Guard};
use super::hazard::{self, Hazard};
use super::isolation::Isolation;
use super::ownership::RunId;
use super::pod_check::PodCheck;
use super::registration;
use super::survey::Survey;
use crate::base::{Error, Result, Seed, WarningCode, Warnings};
use crate::k8s::GangApi;
use crate::k8s::api::Node;
use crate::scenario::Plan;
use crate::targets::live::client::{Client, ClusterAccess};

#[derive(Clone, Debug)]
pub(crate) struct ClusterOptions {
    pub access: ClusterAccess,
    pub accepted_hazards: Vec<Hazard>,
}

pub(crate) struct ClusterRun {
    pub client: Client,
    pub server_version: String,
    options: ClusterOptions,
    id: RunId,
    /// This is set before the first creation is sent, because a request that fails may still have
    /// taken effect.
    may_have_created_objects: bool,
    fake_nodes: Option<Arc<FakeNodes>>,
}

/// What a back end needs to write to the cluster safely.
pub(crate) struct ClusterSession {
    pub client: Client,
    pub isolation: Isolation,
    pub fake_nodes: Arc<FakeNodes>,
    pub pod_check: PodCheck,

    /// The back end must run [`Guard::watch`] for as long as it writes.
    pub guard: Guard,
}

impl ClusterRun {
    pub async fn connect(options: &ClusterOptions) -> Result<Self> {
        let (client, server_version) = Client::reach(&options.access).await?;
        let id = RunId::random()?;
        Ok(Self {
            client,
            server_version,
            options: options.clone(),
            id,
            may_have_created_objects: false,
            fake_nodes: None,
        })
    }

    /// Removes what dead runs have left, checks for hazards (ways in which the run and the cluster
    /// could interfere), and creates the namespace that registers the run as alive. It creates
    /// nothing if there is a hazard that the user has not accepted.
    pub async fn start(
        &mut self,
        plan: &Plan,
        seed: Seed,
        warnings: &mut Warnings,
    ) -> Result<ClusterSession> {
        self.remove_dead_runs(warnings).await?;
        let mut isolation = Isolation::new(self.id.clone());
        let planned_nodes = planned_nodes(plan, seed, &isolation)?;
        let survey = Survey::take(&self.client).await?;
        let additions = Additions {
            nodes: &planned_nodes,
            pods: &plan.workload.sample_pods,
            scheduler_settings: &scheduler_settings(plan),
        };
        hazard::check(
            &survey,
            &additions,
            &self.options.accepted_hazards,
            warnings,
        )?;

        self.may_have_created_objects = true;
        isolation.registration_uid = registration::register(&self.client, &self.id).await?;
        let daemon_sets = survey.daemon_sets.templates.clone();
        let fake_nodes = Arc::new(FakeNodes::new(
            self.client.clone(),
            self.id.clone(),
            daemon_sets,
        ));
        self.fake_nodes = Some(fake_nodes.clone());
        let mixed_sizes_fault = hazard::fault_of_mixed_sizes(
            &survey.daemon_sets,
            &additions,
            &self.options.accepted_hazards,
        );
        let pod_check = PodCheck::new(&planned_nodes, mixed_sizes_fault);
        let guard = Guard {
            fake_nodes: fake_nodes.clone(),
            real_nodes: survey.nodes,
            planned_nodes,
            planned_pods: plan.workload.sample_pods.clone(),
            surveyed_daemon_sets: survey.daemon_sets,
            accepted_hazards: self.options.accepted_hazards.clone(),
        };
        Ok(ClusterSession {
            client: self.client.clone(),
            isolation,
            fake_nodes,
            pod_check,

            guard,
        })
    }

    async fn remove_dead_runs(&self, warnings: &mut Warnings) -> Result<()> {
        for leftover in cleanup::remove_dead_runs(&self.client).await? {
            if matches!(leftover.verdict, Verdict::Dead(swept) if !swept.counts.is_empty()) {
                let message = format!(
                    "the dead run {} had left objects, which were removed first",
                    leftover.run
                );
                warnings.raise(WarningCode::LeftoversRemoved, message);
            }
        }
        Ok(())
    }

    pub fn may_have_created_objects(&self) -> bool {
        self.may_have_created_objects
    }

    /// Removes what the run created. The back end must have been dropped by now, so that nothing
    /// creates objects during the clean-up.
    pub async fn clean_up(&self) -> Result<()> {
        if !self.may_have_created_objects {
            return Ok(());
        }
        let node_names = self
            .fake_nodes
            .as_ref()
            .map_or_else(HashSet::new, |fake_nodes| fake_nodes.names_used());
        let sweep = cleanup::sweep(&self.client, &self.id, CleanupAction::Remove, node_names);
        let stay_registered = async {
            // The renewals fail in the end, when the sweep deletes the registration.
            registration::keep_alive(&self.client, &self.id).await;
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = sweep => outcome,
            outcome = stay_registered => outcome,
        };
        outcome
            .map(drop)
            .map_err(|error| error.and(self.cleanup_advice()))
    }

    /// Tells the user how to finish a failed clean-up. Results get published, so the message does
    /// not give the kubeconfig's path.
    fn cleanup_advice(&self) -> Error {
        let access = &self.options.access;
        let command = format!(
            "schedbench cleanup --context {} --run {}",
            access.context, self.id
        );
        // Another kubeconfig may have a context of the same name, in which there would be nothing
        // to remove.
        let kubeconfig = if access.kubeconfig.is_some() {
            " with the same --kubeconfig"
        } else {
            ""
        };
        Error::run(format!("to finish, run `{command}`{kubeconfig}"))
    }
}

/// Describes what the plan sets in the scheduler itself, which a run cannot do in a cluster.
fn scheduler_settings(plan: &Plan) -> Vec<String> {
    let mut settings = Vec::new();
    for field in plan.config.stated_fields() {
        settings.push(format!("`{field}` in its scheduler config"));
    }
    // Gangs bring their gates with them. A cluster without those refuses a gang's object by name.
    let is_for_gangs = |name: &String| GangApi::GATES.iter().any(|gate| gate.to_string() == *name);
    let mut gates = plan.workload.feature_gates.iter();
    if gates.any(|(name, is_on)| !(is_for_gangs(name) && *is_on)) {
        settings.push("feature gates".to_owned());
    }
    settings
}

/// Returns the nodes that the plan will create, as the cluster will see them. A node that is
/// patched appears once in each of its forms.
fn planned_nodes(plan: &Plan, seed: Seed, isolation: &Isolation) -> Result<Vec<Node>> {
    let mut nodes = Vec::new();
    for mut manifest in plan.workload.preview_nodes(seed)? {
        isolation.node(&mut manifest);
        let node = Node::deserialize(&manifest);
        let invalid = |error| {
            Error::input(format!(
                "a patch makes node {} invalid: {error}",
                manifest["metadata"]["name"]
            ))
        };
        nodes.push(node.map_err(invalid)?);
    }
    Ok(nodes)
}
