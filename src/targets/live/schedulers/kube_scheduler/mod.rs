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
use super::under_test::{Launch, Launched, PodAssignment, SchedulerProgram, SchedulerUnderTest};
use crate::base::{Result, Span};
use crate::scenario::Plan;
use crate::targets::live::lockstep::VERBOSITY_FLAG;
use crate::targets::live::options::LiveOptions;
use crate::targets::live::programs::{Programs, feature_gates_flag, inquiry};

const NAME: &str = "kube-scheduler";

struct KubeScheduler {
    binary: PathBuf,
    /// The user's own flags. They come last, so they win.
    arguments: Vec<String>,
    config: Config,
    wanted_gates: BTreeMap<String, bool>,
}

/// Returns how to start and measure kube-scheduler for this plan. It starts nothing.
pub(super) fn describe(plan: &Plan, options: &LiveOptions) -> Result<SchedulerUnderTest> {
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
        binary: options.scheduler_program()?,
        arguments,
        config: Config {
            written: plan.config.manifest.clone(),
            parallelism,
        },
        wanted_gates: plan.workload.feature_gates.clone(),
    };
    let profiles = plan.config.profiles.iter();
    Ok(SchedulerUnderTest {
        program: Some(Rc::new(program)),
        pods: PodAssignment::Profiles(profiles.map(|profile| profile.name.clone()).collect()),
        extenders: plan.config.extenders.clone(),
        max_backoff: plan.config.max_backoff,
        quiet_period,
    })
}

impl SchedulerProgram for KubeScheduler {
    fn name(&self) -> &str {
        NAME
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
        let port = programs.serve_securely(&programs.write_tls_files(NAME)?, &mut command)?;
        // The scheduler has no API server to ask for authorisation. With no path allowed to
        // everyone, it lets in only the group `system:masters`.
        command.arg("--authorization-always-allow-paths=");
        command.args(feature_gates_flag(launch.feature_gates));
        command.args(&self.arguments);
        // The scheduler is ready once it has listed the cluster.
        let is_ready = async || port.get("/readyz").await.is_ok();
        programs.start_server(NAME, command, is_ready).await?;
        let metrics = KubeSchedulerMetrics { port };
        Ok(Launched {
            version: metrics.version().await?,
            metrics: Some(Box::new(metrics)),
        })
    }
}
