//! The options of a live run: which scheduler and API server it uses. They are checked here before
//! anything is started.

use std::path::PathBuf;

use serde_json::Value;

use super::cluster::ClusterOptions;
use super::programs::{Binaries, inquiry};
use super::runtime::runtime;
use super::schedulers::description::Description;
use crate::base::{Error, ErrorKind, Result, Span};
use crate::k8s::MinorVersion;
use crate::results::TargetKind;
use crate::results::live::KUBE_SCHEDULER;
use crate::scenario::Plan;

#[derive(Clone, Debug)]
pub(crate) struct LiveOptions {
    pub api_server: ApiServerKind,
    pub binaries: Binaries,
    pub description: Description,
    /// The user's own build, to run in place of the program that the description names.
    pub scheduler: Option<PathBuf>,
    /// The `schedulerName` to give every pod, for a scheduler that gets no config from the run.
    pub scheduler_name: Option<String>,
    /// The objects of `--install`, which exist before the scheduler starts.
    pub install: Vec<Value>,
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
            description: Description::default(),
            scheduler: None,
            scheduler_name: None,
            install: Vec::new(),
            scheduler_arguments: Vec::new(),
            companions: Vec::new(),
            kubeconfig_copy: None,
            profile_folder: None,
            side: None,
            lockstep: false,
        }
    }

    /// Whether the run gives the scheduler a KubeSchedulerConfiguration.
    pub fn writes_config(&self) -> bool {
        self.description.is_kube_scheduler() && !self.api_server.is_shared_cluster()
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
        if self.profile_folder.is_some() && !self.description.is_kube_scheduler() {
            return Err(Error::input(format!(
                "--cpu-profile needs a build of kube-scheduler, and {} is none; leave the flag out",
                self.description.name
            )));
        }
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

    /// Fails if the plan needs something that the scheduler cannot do, or that a shared cluster
    /// cannot safely give.
    pub fn check_plan(&self, plan: &Plan) -> Result<()> {
        if !self.api_server.is_shared_cluster() {
            self.check_claims_are_allocated(plan)?;
            return self.check_config_is_read(plan);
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

    /// A scheduler that ignores resource claims would seem to fit more pods than there are devices.
    fn check_claims_are_allocated(&self, plan: &Plan) -> Result<()> {
        let mut pods = plan.workload.sample_pods.iter();
        match pods.find(|template| !template.pod.spec.resource_claims.is_empty()) {
            Some(template) if !self.description.allocates_claims() => {
                Err(template.place.unsupported(format!(
                    "these pods claim devices, which {} would ignore; request an extended resource \
                     such as nvidia.com/gpu, or, if it is set up to allocate claims, describe it \
                     with `command.allocatesClaims: true`",
                    self.description.name
                )))
            }
            _ => Ok(()),
        }
    }

    fn check_config_is_read(&self, plan: &Plan) -> Result<()> {
        let setting = match plan.config.stated_fields().next() {
            _ if self.description.is_kube_scheduler() => return Ok(()),
            Some(field) => format!("`{field}` in the scheduler config"),
            None if !plan.mocks.is_empty() => "the mock extenders".to_owned(),
            None => return Ok(()),
        };
        let why = format!(
            "{} reads no KubeSchedulerConfiguration, so {setting} would have no effect; remove \
             that, and give the scheduler its own settings with --scheduler-arg",
            self.description.name
        );
        Err(Error::new(ErrorKind::Unsupported, why))
    }

    /// Returns the version of the kube-scheduler that a run would start, if there is one and it
    /// tells.
    pub fn scheduler_version(&self) -> Result<Option<MinorVersion>> {
        if !self.writes_config() {
            return Ok(None);
        }
        let program = self.scheduler_program()?;
        Ok(runtime()?.block_on(inquiry::version_of(&program)))
    }

    /// Returns the absolute path of the scheduler binary to run.
    pub fn scheduler_program(&self) -> Result<PathBuf> {
        let Description {
            name,
            program,
            folder,
            ..
        } = &self.description;
        let path = match (&self.scheduler, program) {
            (Some(path), _) => path.clone(),
            (None, Some(program)) if program.contains('/') => folder.join(program),
            (None, Some(program)) if program == KUBE_SCHEDULER => {
                return self.binaries.find(program);
            }
            (None, program) => {
                let found = program
                    .as_ref()
                    .and_then(|program| self.binaries.find_other(program));
                return found.ok_or_else(|| {
                    Error::input(format!(
                        "the program of {name} was not found; name it, as in --scheduler {name}=./{}",
                        program.as_ref().unwrap_or(name)
                    ))
                });
            }
        };
        let missing = || {
            Error::input(format!(
                "there is no file {}; name the program of {name}",
                path.display()
            ))
        };
        std::path::absolute(&path)
            .ok()
            .filter(|path| path.is_file())
            .ok_or_else(missing)
    }
}
