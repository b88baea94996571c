//! Sets up everything that a live run needs, and tears it down again. That is either the API
//! server, the scheduler, the user's `--companion` commands and the mock extenders, or a session in
//! a shared cluster.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use serde_json::{Value, json};

use super::backend::Backend;
use super::client::Client;
use super::cluster::{ClusterOptions, ClusterRun};
use super::lockstep::{Blocker, Lockstep, Observer};
use super::metrics::{Meter, warn_of_limiters};
use super::missing_kind::MissingKindWatch;
use super::options::{ApiServerKind, LiveOptions};
use super::programs::{Programs, inquiry, random_hex};
use super::schedulers::{Encoding, Launch, SchedulerProgram, SchedulerUnderTest};
use crate::apiserver::{Endpoint, EndpointOptions, Local};
use crate::base::{Error, Result, Seed, WarningCode, Warnings};
use crate::extender::{MockServer, try_extender};
use crate::k8s::{FeatureGate, GangApi, kinds};
use crate::results::live::{ExtenderTrial, LiveRecord, RequestRecord};
use crate::scenario::{Plan, Script};

const FLUSH_NODES_TIMEOUT: Duration = Duration::from_secs(2);
const MOCK_PASSWORD_BYTES: usize = 16;

/// The programs, servers and connections of one run. Dropping it stops the programs and servers,
/// but only [`Self::clean_up`] removes objects from a shared cluster.
pub(super) struct Testbed {
    // This field is declared first, so that the programs end before the servers that they talk to.
    pub programs: Programs,
    pub scheduler: SchedulerUnderTest,
    pub meter: Meter,
    pub mocks: Option<MockServer>,
    pub scheduler_version: String,
    pub warnings: Warnings,
    /// The results of the test calls that [`Self::try_extenders`] makes after the run.
    extender_trials: Vec<ExtenderTrial>,
    /// schedbench's in-memory API server, if the run uses it.
    endpoint: Option<Endpoint>,
    has_companions: bool,
    /// The connection to a real API server. The in-memory endpoint needs none.
    client: Option<Client>,
    cluster: Option<ClusterRun>,
}

impl Testbed {
    pub fn new(scheduler: SchedulerUnderTest, meter: Meter) -> Result<Self> {
        Ok(Self {
            programs: Programs::new()?,
            scheduler,
            meter,
            mocks: None,
            scheduler_version: "unknown".to_owned(),
            warnings: Warnings::default(),
            extender_trials: Vec::new(),
            endpoint: None,
            has_companions: false,
            client: None,
            cluster: None,
        })
    }

    /// Starts the API server and the scheduler, or joins a cluster, and returns the back end
    /// through which the run writes to the API server. Whatever was started before a failure stays
    /// in `self`.
    pub async fn set_up(
        &mut self,
        plan: &Plan,
        seed: Seed,
        options: &LiveOptions,
    ) -> Result<Backend> {
        let program = self.scheduler.program.clone();
        let gates = match &program {
            Some(program) => program.settable_gates().await,
            None => BTreeMap::new(),
        };
        let mut server_gates = BTreeMap::new();
        let (kubeconfig, mut backend) = match &options.api_server {
            ApiServerKind::Cluster(cluster) => return self.join_cluster(plan, seed, cluster).await,
            ApiServerKind::Endpoint { latency } => {
                let endpoint = Endpoint::start(EndpointOptions { latency: *latency }).await?;
                let endpoint = self.endpoint.insert(endpoint);
                (
                    endpoint.kubeconfig(),
                    Backend::local(endpoint.local(), &self.scheduler),
                )
            }
            ApiServerKind::ControlPlane => {
                let server = options.binaries.find("kube-apiserver")?;
                server_gates = inquiry::settable_gates(&server, &plan.workload.feature_gates).await;
                let has_pod_groups = server_gates.get(&FeatureGate::GenericWorkload.to_string());
                let gang_api =
                    GangApi::of(plan.config.release).filter(|_| has_pod_groups == Some(&true));
                let alpha_api = gang_api.map(|api| api.kind().api_version);
                let kubeconfig = self
                    .programs
                    .start_control_plane(&options.binaries, &server_gates, alpha_api)
                    .await?;
                let client = Client::for_own_server(&kubeconfig).await?;
                self.client = Some(client.clone());
                (kubeconfig, Backend::remote(client, &self.scheduler))
            }
        };
        for (name, is_on) in &plan.workload.feature_gates {
            if !gates.contains_key(name) && !server_gates.contains_key(name) {
                let message = format!(
                    "the workload sets {name} to {is_on}, which this scheduler has locked or does \
                     not know"
                );
                self.warnings.raise(WarningCode::FeatureGateNotSet, message);
            }
        }
        let needed = options.description.install.iter().chain(&options.install);
        backend.install(needed).await?;
        self.has_companions = !options.companions.is_empty();
        if let Some(path) = &options.kubeconfig_copy {
            self.programs
                .copy_kubeconfig(&kubeconfig.to_string(), path)?;
        }
        let kubeconfig = self.programs.write("kubeconfig", kubeconfig.to_string())?;
        for (index, script) in options.companions.iter().enumerate() {
            self.programs
                .start_companion(index + 1, script, &kubeconfig)?;
        }
        let launch = Launch {
            kubeconfig: &kubeconfig,
            encoding: match self.endpoint {
                Some(_) => Encoding::JsonOnly,
                None => Encoding::JsonOrProtobuf,
            },
            feature_gates: &gates,
            mock_extenders: self.serve_mocks(plan, seed).await?,
        };
        if let Some(program) = &program {
            self.start_scheduler(program.as_ref(), launch).await?;
        }
        if self.has_companions {
            self.programs
                .await_listeners(&self.scheduler.extenders)
                .await?;
        }
        Ok(backend)
    }

    async fn start_scheduler(
        &mut self,
        program: &dyn SchedulerProgram,
        launch: Launch<'_>,
    ) -> Result<()> {
        let missing_kinds = MissingKindWatch {
            scheduler: program.name(),
            log: self.programs.log_file(program.name()),
            endpoint: self.endpoint.as_ref().filter(|_| !self.has_companions),
        };
        let launched = tokio::select! {
            launched = program.launch(&mut self.programs, launch) => launched,
            fault = missing_kinds.fault() => Err(fault),
        }?;
        self.programs.check_only_on_loopback(program.name())?;
        if let Some(version) = launched.version {
            self.scheduler_version = version;
        }
        self.meter.attach(launched.metrics);
        Ok(())
    }

    /// Fails if the scheduler that the run has started asks for a kind that the server lacks.
    pub fn check_no_kind_is_missing(&self) -> Result<()> {
        let missing_kinds = MissingKindWatch {
            scheduler: &self.scheduler.name,
            log: self.programs.log_file(&self.scheduler.name),
            endpoint: self.endpoint.as_ref().filter(|_| !self.has_companions),
        };
        missing_kinds.check()
    }

    /// Begins to hold the scheduler's writes, so that `observer` can follow it step by step.
    pub fn enter_lockstep<'run>(
        &self,
        plan: &Plan,
        observer: &'run mut dyn Observer,
    ) -> Result<Lockstep<'run>> {
        let (Some(endpoint), Some(program)) = (&self.endpoint, &self.scheduler.program) else {
            return Err(Error::run("lockstep needs the in-memory API server"));
        };
        let writes = endpoint.hold_writes();
        let blocker = Blocker::new(endpoint.local(), &plan.config);
        Lockstep::new(observer, &self.programs, program.name(), writes, blocker)
    }

    /// Returns what the scheduler has printed, or `None` if the run has not started it.
    pub fn scheduler_log(&self) -> Option<String> {
        self.programs
            .log_of(self.scheduler.program.as_ref()?.name())
    }

    /// Returns an error about the scheduler. If the run started it, the error ends with the tail of
    /// its log.
    pub fn scheduler_fault(&self, what: &str) -> Error {
        let program = self.scheduler.program.as_ref();
        let with_log = program.and_then(|program| self.programs.fault_of(program.name(), what));
        with_log.unwrap_or_else(|| Error::run(format!("the scheduler {what}")))
    }

    async fn join_cluster(
        &mut self,
        plan: &Plan,
        seed: Seed,
        options: &ClusterOptions,
    ) -> Result<Backend> {
        let cluster = self.cluster.insert(ClusterRun::connect(options).await?);
        self.client = Some(cluster.client.clone());
        self.scheduler_version = format!("unknown (API server {})", cluster.server_version);
        let session = cluster.start(plan, seed, &mut self.warnings).await?;
        Ok(Backend::in_cluster(session, &self.scheduler))
    }

    /// Starts the plan's mock extenders, and returns their entries for the scheduler's config.
    async fn serve_mocks(&mut self, plan: &Plan, seed: Seed) -> Result<Vec<Value>> {
        if plan.mocks.is_empty() {
            return Ok(Vec::new());
        }
        let any_free_port = (Ipv4Addr::LOCALHOST, 0).into();
        let server = MockServer::start(&plan.mocks, seed, any_free_port).await?;
        let server = self.mocks.insert(server);
        server.require_password(&random_hex::<MOCK_PASSWORD_BYTES>()?);
        if let Some(endpoint) = &self.endpoint {
            bind_in_store(server, endpoint.local());
        }
        if let Some(client) = &self.client {
            bind_through_api(server, client.clone());
        }
        Ok(server.config_entries())
    }

    /// Gives the endpoint, if there is one, a moment to send the scheduler every node.
    pub async fn flush_nodes(&self) {
        if let (Some(endpoint), Some(program)) = (&self.endpoint, &self.scheduler.program) {
            // A timeout does no harm, because the driver goes on to check the scheduler's metrics.
            // Waiting here only saves the scheduler some of those scrapes.
            let caught_up = endpoint.watches_caught_up("nodes", program.user_agent());
            let _ = tokio::time::timeout(FLUSH_NODES_TIMEOUT, caught_up).await;
        }
    }

    /// Makes test calls to the scheduler's extenders with the run's pods and nodes, and warns of
    /// those that fail, since the scheduler ignores such failures silently.
    pub async fn try_extenders(&mut self, script: &Script<'_>) -> Result<()> {
        if self.scheduler.extenders.is_empty() {
            return Ok(());
        }
        let pods: Vec<_> = script.pods().map(|(_, pod, _)| pod).collect();
        let nodes: Vec<_> = script.nodes().map(|(_, node)| node).collect();
        for config in &self.scheduler.extenders {
            self.extender_trials
                .extend(try_extender(config, &pods, &nodes).await?);
        }
        for ExtenderTrial {
            extender,
            verb,
            calls,
            errors,
            last_error,
        } in &self.extender_trials
        {
            if let Some(error) = last_error {
                let message = format!(
                    "{errors} of {calls} trial {verb} calls to the extender {extender} failed \
                     after the run, and the scheduler passes over such failures in silence; the \
                     last: {error}"
                );
                self.warnings.raise(WarningCode::ExtenderFailed, message);
            }
        }
        Ok(())
    }

    /// Returns the run's live figures, and raises the warnings that follow from them.
    pub fn record(&mut self) -> LiveRecord {
        let mut requests = Vec::new();
        if let Some(endpoint) = &self.endpoint {
            for message in endpoint.unserved() {
                self.warnings.raise(WarningCode::RequestNotServed, message);
            }
            for counted in endpoint.request_counts() {
                requests.push(RequestRecord {
                    verb: counted.verb,
                    resource: counted.resource,
                    count: counted.count,
                });
            }
        }
        let record = LiveRecord {
            requests,
            client: self.client.as_ref().map(Client::record).unwrap_or_default(),
            extender_trials: self.extender_trials.clone(),
            ..self.meter.record(&self.programs)
        };
        warn_of_limiters(record.scheduler.as_ref(), record.client, &mut self.warnings);
        let resends = self.client.as_ref().map_or(0, Client::resends);
        if resends > 0 {
            let message = format!(
                "{resends} of schedbench's requests failed and were sent again; the waits are \
                 part of the latencies"
            );
            self.warnings.raise(WarningCode::PacedByServer, message);
        }
        record
    }

    /// Whether the run may have created something in a shared cluster.
    pub fn has_entered_cluster(&self) -> bool {
        self.cluster
            .as_ref()
            .is_some_and(ClusterRun::may_have_created_objects)
    }

    /// Removes what the run created in a shared cluster.
    pub async fn clean_up(&self) -> Result<()> {
        match &self.cluster {
            Some(cluster) => cluster.clean_up().await,
            None => Ok(()),
        }
    }
}

/// Makes the mock extenders' bind verb write straight into the in-memory endpoint.
fn bind_in_store(mocks: &MockServer, store: Local) {
    mocks.set_binder(move |binding| {
        let store = store.clone();
        async move {
            let bind = store.bind_for_client(&binding.namespace, &binding.name, &binding.node);
            bind.await.map_err(|refusal| refusal.to_string())
        }
    });
}

/// Makes the mock extenders' bind verb post a Binding to a real API server.
fn bind_through_api(mocks: &MockServer, client: Client) {
    mocks.set_binder(move |binding| {
        let pods = client.namespaced(&kinds::POD, &binding.namespace);
        let name = binding.name.clone();
        let manifest = json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": binding.name, "uid": binding.uid},
            "target": {"kind": "Node", "name": binding.node},
        });
        async move {
            let outcome = pods.create_subresource("binding", &name, &manifest).await;
            outcome.map_err(|error| error.message)
        }
    });
}
