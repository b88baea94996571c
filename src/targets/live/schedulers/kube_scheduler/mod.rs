//! kube-scheduler, or a user's own build of it, as the scheduler under test.

mod config;
mod metrics;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;

use futures::future::LocalBoxFuture;

use self::config::{Config, Parallelism};
use self::metrics::KubeSchedulerMetrics;
use super::description::spec::KubeSchedulerSpec;
use super::under_test::{Launch, Launched, PodAssignment, SchedulerProgram, SchedulerUnderTest};
use crate::base::{Result, Span};
use crate::scenario::Plan;
use crate::targets::live::lockstep::VERBOSITY_FLAG;
use crate::targets::live::options::LiveOptions;
use crate::targets::live::programs::{Programs, feature_gates_flag, inquiry};

struct KubeScheduler {
    name: String,
    binary: PathBuf,
    /// The user's own flags. They come last, so they win.
    arguments: Vec<String>,
    config: Config,
    wanted_gates: BTreeMap<String, bool>,
}

/// Adds to `scheduler` how to start and measure a build of kube-scheduler for this plan.
pub(super) fn describe(
    scheduler: SchedulerUnderTest,
    spec: &KubeSchedulerSpec,
    plan: &Plan,
    options: &LiveOptions,
) -> Result<SchedulerUnderTest> {
    let mut parallelism = Parallelism::AsWritten;
    let mut arguments = options.scheduler_arguments.clone();
    // Its metrics show whether it is still retrying pods, so this need not outlast a backoff.
    let mut quiet_period = Span::SECOND;
    if options.lockstep {
        parallelism = Parallelism::Serial;
        arguments.push(VERBOSITY_FLAG.to_owned());
        // The script is asked for its next order only when the cluster is at rest.
        quiet_period = Span::ZERO;
    }
    let program = KubeScheduler {
        name: scheduler.name.clone(),
        binary: options.scheduler_program()?,
        arguments,
        config: Config {
            written: plan.config.manifest.clone(),
            plugins: spec.plugins.clone(),
            parallelism,
        },
        wanted_gates: plan.workload.feature_gates.clone(),
    };
    let profiles = plan.config.profiles.iter();
    let profiles: Vec<String> = profiles.map(|profile| profile.name.clone()).collect();
    Ok(SchedulerUnderTest {
        program: Some(Rc::new(program)),
        pods: PodAssignment::Profiles(profiles),
        extenders: plan.config.extenders.clone(),
        max_backoff: plan.config.max_backoff,
        quiet_period,
        ..scheduler
    })
}

impl SchedulerProgram for KubeScheduler {
    fn name(&self) -> &str {
        &self.name
    }

    fn user_agent(&self) -> &str {
        "/scheduler"
    }

    fn settable_gates(&self) -> LocalBoxFuture<'_, BTreeMap<String, bool>> {
        Box::pin(inquiry::settable_gates(&self.binary, &self.wanted_gates))
    }

    fn launch<'a>(
        &'a self,
        programs: &'a mut Programs,
        launch: Launch<'a>,
    ) -> LocalBoxFuture<'a, Result<Launched>> {
        Box::pin(self.start(programs, launch))
    }
}

impl KubeScheduler {
    async fn start(&self, programs: &mut Programs, launch: Launch<'_>) -> Result<Launched> {
        let config = programs.write("scheduler.json", self.config.complete(&launch).to_string())?;
        let mut command = Command::new(&self.binary);
        command.arg("--config").arg(config);
        command.env("KUBECONFIG", launch.kubeconfig);
        let port = programs.serve_securely(&programs.write_tls_files(&self.name)?, &mut command)?;
        // The scheduler has no API server to ask for authorisation. With no path allowed to
        // everyone, it lets in only the group `system:masters`.
        command.arg("--authorization-always-allow-paths=");
        command.args(feature_gates_flag(launch.feature_gates));
        command.args(&self.arguments);
        // The scheduler is ready once it has listed the cluster.
        let is_ready = async || port.get("/readyz").await.is_ok();
        programs.start_server(&self.name, command, is_ready).await?;
        let metrics = KubeSchedulerMetrics { port };
        Ok(Launched {
            version: metrics.version().await?,
            metrics: Some(Box::new(metrics)),
        })
    }
}
