//! `schedbench verify`: runs scenarios on the real kube-scheduler, and checks each of its decisions
//! against schedbench's simulated scheduler.

use std::fmt::Write;
use std::path::PathBuf;

use super::live::BinaryFlags;
use super::progress_bar::Bar;
use super::selection::Workloads;
use super::{Exit, explain, output, signals};
use crate::base::{Result, Seed, Span};
use crate::runner::verify::{Agreement, verify};
use crate::targets::Ending;
use crate::targets::live::{ApiServerKind, LiveOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    workloads: Workloads,
    /// A KubeSchedulerConfiguration to use in place of the scenario's
    #[arg(long, value_name = "FILE")]
    scheduler_config: Option<PathBuf>,
    #[command(flatten)]
    binaries: BinaryFlags,
    /// Your own build of the scheduler
    #[arg(long, value_name = "FILE")]
    scheduler_bin: Option<PathBuf>,
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    let runner = args.workloads.runner();
    let selection = args
        .workloads
        .scenarios
        .selection(args.scheduler_config.as_deref())?;
    let plans: Vec<_> = selection
        .entries()?
        .iter()
        .map(|entry| selection.plan(entry, &runner))
        .collect::<Result<_>>()?;
    let api_server = ApiServerKind::Endpoint {
        latency: Span::ZERO,
    };
    let options = LiveOptions {
        scheduler: args.scheduler_bin.clone(),
        ..LiveOptions::new(api_server, args.binaries.binaries()?)
    };
    signals::interrupt_on_stop(runner.control.clone())?;
    let mut exit = Exit::Success;
    let mut agreed = 0;
    let mut decisions = 0;
    for plan in &plans {
        let bar = Bar::of_binds(
            &plan.name,
            plan.workload.expected_pods,
            runner.control.clone(),
        );
        let (agreement, ending) =
            verify(plan, Seed(runner.seed), options.clone(), &runner.control)?;
        drop(bar);
        let description = output::sanitize(&describe(&plan.name, &agreement));
        if agreement.first_difference.is_some() {
            output::print(&description)?;
        } else {
            output::print_unless_quiet(&description)?;
        }
        agreed += agreement.agreed;
        decisions += agreement.decisions;
        exit = exit.max(match ending {
            Ending::Interrupted => return Ok(Exit::Interrupted),
            Ending::Failed(error) => {
                output::print_error(&error);
                error.kind().into()
            }
            Ending::Completed if agreement.first_difference.is_some() => Exit::GateFailed,
            Ending::Completed => Exit::Success,
        });
    }
    if plans.len() > 1 {
        output::print_unless_quiet(&format!("In all: {}", share(agreed, decisions)))?;
    }
    Ok(exit)
}

/// Says how many decisions agree. The share is rounded down, so only full agreement shows as 100%.
fn share(agreed: u64, decisions: u64) -> String {
    let Some(hundredths_of_percent) = (agreed * 10_000).checked_div(decisions) else {
        return "no decision was taken".to_owned();
    };
    let percent = hundredths_of_percent as f64 / 100.0;
    format!("{agreed} of {decisions} decisions agree ({percent}%)")
}

fn describe(name: &str, agreement: &Agreement) -> String {
    let mut text = format!("{name}: {}", share(agreement.agreed, agreement.decisions));
    if let Some(real) = &agreement.real {
        let simulated = &agreement.simulated;
        _ = write!(
            text,
            "\n  attempts: {} simulated, {} real",
            simulated.attempts, real.attempts
        );
        if real.attempts > simulated.attempts {
            text.push_str(
                " (a retry that ends as the last one did shows nothing in the API, and is not \
                 compared)",
            );
        }
        _ = write!(
            text,
            "\n  nodes scored: {} simulated, {} real",
            simulated.nodes_scored, real.nodes_scored
        );
    }
    if let Some(difference) = &agreement.first_difference {
        let decision = difference.decision;
        let pod = &difference.simulated.pod;
        let real = &difference.real;
        _ = write!(
            text,
            "\n\nThe first difference is decision {decision}, on {pod}. The real scheduler {real}"
        );
        _ = write!(
            text,
            "\nBy the simulated core, {}\n",
            explain::text(&difference.simulated, explain::DEFAULT_TOP)
        );
    }
    text
}
