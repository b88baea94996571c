//! The flags that choose and configure the target of a run, and those that say where the Kubernetes
//! programs are.

use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::PossibleValuesParser;

use crate::base::{Error, Result, Span};
use crate::k8s::parse_duration;
use crate::runner::target::Target;
use crate::targets::live::{
    ApiServerKind, Binaries, ClusterAccess, ClusterOptions, Hazard, LiveOptions, objects_to_install,
};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum TargetChoice {
    /// The simulated core, on a virtual clock
    Sim,
    /// A real scheduler on an in-memory API endpoint
    KubeScheduler,
    /// A real scheduler, kube-apiserver and etcd, started here
    ControlPlane,
    /// The scheduler of an existing cluster, on fake nodes
    Cluster,
}

#[derive(clap::Args)]
pub(in crate::cli) struct BinaryFlags {
    /// The folder of kube-scheduler, kube-apiserver and etcd [default: PATH, then the cache that
    /// `setup` fills]
    #[arg(long, value_name = "DIR")]
    bin_dir: Option<PathBuf>,
    /// The release to simulate (1.34, 1.35 or 1.36), or the one to run that `setup --version`
    /// installed. `run` compares several with the first
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    pub kube_version: Vec<String>,
}

impl BinaryFlags {
    /// Returns where the programs are, for a command that runs only one release.
    pub fn binaries(&self) -> Result<Binaries> {
        if self.kube_version.len() > 1 {
            return Err(Error::input(
                "--kube-version: this command takes only one version",
            ));
        }
        Ok(self.binaries_of_first_version())
    }

    fn binaries_of_first_version(&self) -> Binaries {
        Binaries {
            bin_dir: self.bin_dir.clone(),
            version: self.kube_version.first().cloned(),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub(in crate::cli) struct Flags {
    /// What to run against
    #[arg(long, value_enum, default_value = "sim")]
    target: TargetChoice,
    #[command(flatten)]
    pub binaries: BinaryFlags,
    /// Your own build of the scheduler
    #[arg(long, value_name = "FILE")]
    scheduler_bin: Option<PathBuf>,
    /// One more argument for the scheduler, such as --scheduler-arg=-v=4
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    scheduler_arg: Vec<String>,
    /// A file of objects, such as CustomResourceDefinitions, to create before the scheduler starts
    #[arg(long, value_name = "FILE")]
    install: Vec<PathBuf>,
    /// A shell command to run beside the scheduler, with KUBECONFIG set
    #[arg(long, value_name = "COMMAND")]
    companion: Vec<String>,
    /// Keep the kubeconfig in this new file while the run lasts, for kubectl
    #[arg(long, value_name = "FILE")]
    write_kubeconfig: Option<PathBuf>,
    /// Write the scheduler's pprof CPU profile of each window into this folder
    #[arg(long, value_name = "DIR")]
    cpu_profile: Option<PathBuf>,
    /// Delay each request to the in-memory endpoint, such as by 5ms
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    api_latency: Option<Span>,
    /// The kubeconfig context of the cluster. There is no default
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig to read [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Run in the cluster despite this hazard, by which the run could harm it or get a false result
    #[arg(long, value_name = "HAZARD,...", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Hazard::ALL.map(Hazard::name)))]
    accept_hazard: Vec<String>,
}

impl Flags {
    /// Returns the chosen target, after checking that the flags suit it.
    pub fn target(&self) -> Result<Target> {
        self.refuse_flags_of_other_targets()?;
        let api_server = match self.target {
            TargetChoice::Sim => return Ok(Target::Sim),
            TargetChoice::KubeScheduler => ApiServerKind::Endpoint {
                latency: self.api_latency.unwrap_or_default(),
            },
            TargetChoice::ControlPlane => ApiServerKind::ControlPlane,
            TargetChoice::Cluster => ApiServerKind::Cluster(self.cluster_options()?),
        };
        let mut install = Vec::new();
        for path in &self.install {
            install.extend(objects_to_install(path)?);
        }
        let options = LiveOptions {
            install,
            scheduler: self.scheduler_bin.clone(),
            scheduler_arguments: self.scheduler_arg.clone(),
            companions: self.companion.clone(),
            kubeconfig_copy: self.write_kubeconfig.clone(),
            profile_folder: self.cpu_profile.clone(),
            ..LiveOptions::new(api_server, self.binaries.binaries_of_first_version())
        };
        Ok(Target::Live(Box::new(options)))
    }

    fn cluster_options(&self) -> Result<ClusterOptions> {
        let Some(context) = self.context.clone() else {
            return Err(Error::input(
                "--target cluster needs --context NAME; the current one is never assumed",
            ));
        };
        let is_accepted =
            |hazard: &Hazard| self.accept_hazard.iter().any(|name| name == hazard.name());
        Ok(ClusterOptions {
            access: ClusterAccess {
                context,
                kubeconfig: self.kubeconfig.clone(),
            },
            accepted_hazards: Hazard::ALL.into_iter().filter(is_accepted).collect(),
        })
    }

    /// Refuses a flag that the target would ignore, since another target was most likely meant. The
    /// flags that locate the binaries are always accepted, so that one command line can serve every
    /// target.
    fn refuse_flags_of_other_targets(&self) -> Result<()> {
        let for_local_scheduler = [
            ("--scheduler-bin", self.scheduler_bin.is_some()),
            ("--scheduler-arg", !self.scheduler_arg.is_empty()),
            ("--install", !self.install.is_empty()),
            ("--companion", !self.companion.is_empty()),
            ("--write-kubeconfig", self.write_kubeconfig.is_some()),
            ("--cpu-profile", self.cpu_profile.is_some()),
        ];
        let for_endpoint = [("--api-latency", self.api_latency.is_some())];
        let for_cluster = [
            ("--context", self.context.is_some()),
            ("--kubeconfig", self.kubeconfig.is_some()),
            ("--accept-hazard", !self.accept_hazard.is_empty()),
        ];
        self.require_target(
            &for_local_scheduler,
            &[TargetChoice::KubeScheduler, TargetChoice::ControlPlane],
        )?;
        self.require_target(&for_endpoint, &[TargetChoice::KubeScheduler])?;
        self.require_target(&for_cluster, &[TargetChoice::Cluster])
    }

    /// Fails if one of `flags` was given while the target is none of `targets`. Each flag comes
    /// with whether it was given.
    fn require_target(&self, flags: &[(&str, bool)], targets: &[TargetChoice]) -> Result<()> {
        let Some((flag, _)) = flags.iter().find(|(_, is_given)| *is_given) else {
            return Ok(());
        };
        if targets.contains(&self.target) {
            return Ok(());
        }
        let names: Vec<String> = targets
            .iter()
            .filter_map(TargetChoice::to_possible_value)
            .map(|value| value.get_name().to_owned())
            .collect();
        let names = names.join(" or ");
        Err(Error::input(format!("{flag} needs --target {names}")))
    }
}
