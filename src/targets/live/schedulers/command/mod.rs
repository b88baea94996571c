//! A scheduler with a command line of its own, started as its description says.

mod metrics;
mod port;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use futures::future::LocalBoxFuture;

use self::metrics::DescribedMetrics;
use self::port::PlainPort;
use super::description::spec::CommandSpec;
use super::description::{Description, placeholders};
use super::under_test::{Launch, Launched, SchedulerProgram};
use crate::base::Result;
use crate::targets::live::metrics::MetricsSource;
use crate::targets::live::programs::{Programs, free_ports, inquiry};

pub(super) struct DescribedScheduler {
    pub description: Description,
    pub command: CommandSpec,
    pub binary: PathBuf,
    /// The `schedulerName` of the run's pods.
    pub scheduler_name: String,
    /// The user's own flags. They come last, so they win.
    pub arguments: Vec<String>,
}

impl SchedulerProgram for DescribedScheduler {
    fn name(&self) -> &str {
        &self.description.name
    }

    fn user_agent(&self) -> &str {
        ""
    }

    fn settable_gates(&self) -> LocalBoxFuture<'_, BTreeMap<String, bool>> {
        Box::pin(std::future::ready(BTreeMap::new()))
    }

    fn launch<'a>(
        &'a self,
        programs: &'a mut Programs,
        launch: Launch<'a>,
    ) -> LocalBoxFuture<'a, Result<Launched>> {
        Box::pin(self.start(programs, launch))
    }
}

impl DescribedScheduler {
    async fn start(&self, programs: &mut Programs, launch: Launch<'_>) -> Result<Launched> {
        let version = self.version().await;
        let [port] = free_ports()?;
        let port = PlainPort::on_loopback(port);
        let period = format!("{}s", self.description.period.seconds());
        let values = [
            ("kubeconfig", launch.kubeconfig.to_string_lossy().into()),
            ("schedulerName", self.scheduler_name.as_str().into()),
            ("period", period.into()),
            ("address", port.address.to_string().into()),
            ("port", port.address.port().into()),
            ("folder", self.description.folder.to_string_lossy().into()),
            (
                "scratch",
                programs.make_folder("scratch")?.to_string_lossy().into(),
            ),
        ];
        let mut command = Command::new(&self.binary);
        for argument in &self.command.arguments {
            command.arg(placeholders::fill_text(argument, &values));
        }
        command.args(&self.arguments);
        for (variable, value) in &self.command.environment {
            command.env(variable, placeholders::fill_text(value, &values));
        }
        command.env("KUBECONFIG", launch.kubeconfig);

        let ready = &self.command.ready;
        let log = programs.log_file(self.name());
        let is_ready = async || {
            let text = match &ready.path {
                Some(path) => port.get(path).await.ok(),
                None => log.text().ok(),
            };
            text.is_some_and(|text| text.contains(&ready.contains))
        };
        programs
            .start_server(self.name(), command, is_ready)
            .await?;
        let metrics = self.command.metrics.clone();
        let metrics =
            metrics.map(|spec| Box::new(DescribedMetrics { port, spec }) as Box<dyn MetricsSource>);
        Ok(Launched { version, metrics })
    }

    async fn version(&self) -> Option<String> {
        let spec = self.command.version.as_ref()?;
        let printed = inquiry::output_of(&self.binary, &spec.arguments).await?;
        let stated = printed
            .lines()
            .filter_map(|line| line.trim().strip_prefix(&spec.after));
        let version = stated.map(str::trim).find(|version| !version.is_empty())?;
        Some(version.to_owned())
    }
}
