//! `schedbench extender`: serves a scenario's mock extenders over HTTP, for a scheduler that the
//! user runs, and prints the scheduler config that points to them.

use std::fmt::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;
use tokio::time::Instant;

use super::selection::{Scenarios, Workloads};
use super::{Exit, output, signals};
use crate::base::{CallOutcome, Error, Result, Seed, Span, Verb};
use crate::extender::MockServer;
use crate::k8s::parse_duration;
use crate::scenario::Plan;

/// How often the server's log of calls is drained and counted, which keeps it from growing.
const COUNT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    workloads: Workloads,
    /// The loopback address to serve on; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8888")]
    listen: SocketAddr,
    /// Stop after this long, such as 10m, without waiting for Ctrl-C
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<Span>,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let plan = plan(&args.workloads.scenarios)?;
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|error| Error::run(format!("cannot serve: {error}")))?;
    runtime.block_on(serve(&plan, &args))
}

/// Plans the selected scenario. There must be exactly one, and it must have a mock extender.
fn plan(scenarios: &Scenarios) -> Result<Plan> {
    let selection = scenarios.selection(None)?;
    let plan = match selection.entries()?.as_slice() {
        [entry] => Plan::of(&entry.instantiate(&selection.overrides)?)?,
        many => {
            return Err(Error::input(format!(
                "this selects {} scenarios; name one, or use --filter",
                many.len()
            )));
        }
    };
    let fix = "declares no mock extender; add an `extenders:` list, as in builtin:extender-gpu";
    if plan.mocks.is_empty() {
        Err(Error::input(format!("{}: {fix}", plan.name)))
    } else {
        Ok(plan)
    }
}

async fn serve(plan: &Plan, args: &Args) -> Result<Exit> {
    let seed = Seed(args.workloads.seed);
    let (stop_sender, mut stop) = tokio::sync::mpsc::unbounded_channel();
    signals::on_stop(move || _ = stop_sender.send(()))?;
    let server = MockServer::start(&plan.mocks, seed, args.listen).await?;
    plan.each_node(seed, |node| server.note_node(node))?;
    if plan.mocks.iter().any(|mock| mock.config.has(Verb::Bind)) {
        let limit = "served alone, a mock creates no Binding and sees no deletion; for a real \
                     scheduler, use `schedbench run --target kube-scheduler`";
        output::note("warning", limit);
    }
    server.restart_clock();
    output::print(&config_block(&server.config_entries()))?;
    output::note_unless_quiet(
        "serving",
        "add the block to a KubeSchedulerConfiguration; Ctrl-C stops",
    );
    let end = args
        .duration
        .map(|duration| Instant::now() + Duration::from(duration));
    let mut served = Served::default();
    let exit = loop {
        let next_count = Instant::now() + COUNT_INTERVAL;
        let wake_time = end.map_or(next_count, |end| end.min(next_count));
        tokio::select! {
            _ = stop.recv() => break Exit::Interrupted,
            () = tokio::time::sleep_until(wake_time) => served.count(&server),
        }
        if end.is_some_and(|end| end <= Instant::now()) {
            break Exit::Success;
        }
    };
    served.count(&server);
    for ((extender, verb), CallCounts { calls, errors }) in served.0 {
        output::note_unless_quiet(
            "served",
            &format!("{extender} {}: {calls} calls, {errors} failed", verb.name()),
        );
    }
    Ok(exit)
}

/// The calls that have been served, by extender and verb.
#[derive(Default)]
struct Served(IndexMap<(Arc<str>, Verb), CallCounts>);

#[derive(Default)]
struct CallCounts {
    calls: u64,
    errors: u64,
}

impl Served {
    fn count(&mut self, server: &MockServer) {
        for call in server.drain_calls() {
            let counts = self.0.entry((call.extender, call.verb)).or_default();
            counts.calls += 1;
            if call.outcome != CallOutcome::Answered {
                counts.errors += 1;
            }
        }
    }
}

/// Renders a scheduler config's `extenders` list as YAML. Each value is written as JSON, which is
/// valid YAML too.
fn config_block(entries: &[Value]) -> String {
    let mut yaml = "extenders:\n".to_owned();
    for entry in entries.iter().filter_map(Value::as_object) {
        for (index, (key, value)) in entry.iter().enumerate() {
            let marker = if index == 0 { '-' } else { ' ' };
            _ = writeln!(yaml, "  {marker} {key}: {value}");
        }
    }
    yaml
}
