//! The options of a live run: which scheduler and API server it uses. They are checked here before
//! anything is started.

use std::path::PathBuf;

use super::cluster::ClusterOptions;
use super::programs::{Binaries, inquiry};
use super::runtime::runtime;
use crate::base::{Error, ErrorKind, Result, Span};
use crate::k8s::MinorVersion;
use crate::results::TargetKind;
use crate::scenario::Plan;

#[derive(Clone, Debug)]
pub(crate) struct LiveOptions {
    pub api_server: ApiServerKind,
    pub binaries: Binaries,
    /// The user's own build, to run in place of the `kube-scheduler` from `binaries`.
    pub scheduler: Option<PathBuf>,
    pub scheduler_arguments: Vec<String>,
    /// The `--companion` shell commands, which run alongside the scheduler, with `KUBECONFIG` set.
    pub companions: Vec<String>,
    /// A file to keep a copy of the kubeconfig in while the run lasts.
    pub kubeconfig_copy: Option<PathBuf>,
    /// A folder for the scheduler's CPU profile of each window.
    pub profile_folder: Option<PathBuf>,
    /// The side of an A/B run that this scheduler is, for the names of its profiles.
    pub side: Option<String>,
    /// Whether the scheduler is set up to be followed step by step: it runs at `parallelism: 1`,
    /// and logs each attempt.
    pub lockstep: bool,
}

/// The API server that the scheduler runs against.
#[derive(Clone, Debug)]
pub(crate) enum ApiServerKind {
    /// schedbench's in-memory API server, with a latency to imitate.
    Endpoint { latency: Span },
    /// A kube-apiserver and an etcd that the run starts.
    ControlPlane,
    /// An existing cluster, which has its own scheduler and other users.
    Cluster(ClusterOptions),
}

impl ApiServerKind {
    pub(super) fn is_shared_cluster(&self) -> bool {
        matches!(self, Self::Cluster(_))
    }
}

impl LiveOptions {
    pub fn new(api_server: ApiServerKind, binaries: Binaries) -> Self {
        Self {
            api_server,
            binaries,
            scheduler: None,
            scheduler_arguments: Vec::new(),
            companions: Vec::new(),
            kubeconfig_copy: None,
            profile_folder: None,
            side: None,
            lockstep: false,
        }
    }

    pub fn cluster_mut(&mut self) -> Option<&mut ClusterOptions> {
        match &mut self.api_server {
            ApiServerKind::Cluster(cluster) => Some(cluster),
            ApiServerKind::Endpoint { .. } | ApiServerKind::ControlPlane => None,
        }
    }

    pub fn kind(&self) -> TargetKind {
        match self.api_server {
            ApiServerKind::Endpoint { .. } => TargetKind::KubeScheduler,
            ApiServerKind::ControlPlane => TargetKind::ControlPlane,
            ApiServerKind::Cluster(_) => TargetKind::Cluster,
        }
    }

    /// Fails if a program or the kubeconfig that the run needs is missing.
    pub fn check(&self) -> Result<()> {
        match &self.api_server {
            ApiServerKind::Endpoint { .. } => self.scheduler_program().map(drop),
            ApiServerKind::ControlPlane => {
                self.binaries.find("kube-apiserver")?;
                self.binaries.find("etcd")?;
                self.scheduler_program().map(drop)
            }
            ApiServerKind::Cluster(cluster) => cluster.access.read_kubeconfig().map(drop),
        }
    }

    /// Fails if the plan needs something that a shared cluster cannot safely give.
    pub fn check_plan(&self, plan: &Plan) -> Result<()> {
        if !self.api_server.is_shared_cluster() {
            return Ok(());
        }
        if !plan.mocks.is_empty() {
            let why =
                "a cluster's scheduler cannot be given mock extenders; use --target kube-scheduler";
            return Err(Error::new(ErrorKind::Unsupported, why));
        }
        if plan.workload.outages().next().is_some() {
            let why = "a cluster's own controllers would undo an `outage` step; use --target \
                       kube-scheduler or control-plane";
            return Err(Error::new(ErrorKind::Unsupported, why));
        }
        for template in &plan.workload.sample_pods {
            let volumes = &template.pod.spec.volumes;
            if volumes.iter().any(|volume| volume.ephemeral.is_some()) {
                let why = "a cluster would provision real storage for an ephemeral volume; use \
                           --target kube-scheduler";
                return Err(template.place.unsupported(why));
            }
        }
        Ok(())
    }

    /// Returns the version of the scheduler that a run would start, if there is one and it tells.
    pub fn scheduler_version(&self) -> Result<Option<MinorVersion>> {
        if self.api_server.is_shared_cluster() {
            return Ok(None);
        }
        let program = self.scheduler_program()?;
        Ok(runtime()?.block_on(inquiry::version_of(&program)))
    }

    /// Returns the absolute path of the scheduler binary to run.
    pub(super) fn scheduler_program(&self) -> Result<PathBuf> {
        let Some(path) = &self.scheduler else {
            return self.binaries.find("kube-scheduler");
        };
        let missing = || {
            Error::input(format!(
                "--scheduler-bin: there is no file {}",
                path.display()
            ))
        };
        std::path::absolute(path)
            .ok()
            .filter(|path| path.is_file())
            .ok_or_else(missing)
    }
}
