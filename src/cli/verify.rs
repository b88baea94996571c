//! `schedbench verify`: runs scenarios on the real kube-scheduler, and checks each of its attempts
//! against schedbench's simulated scheduler.

use std::path::PathBuf;

use super::live::BinaryFlags;
use super::progress_bar::Bar;
use super::selection::Workloads;
use super::{Exit, explain, output, signals};
use crate::base::{Result, Span, WarningCode};
use crate::k8s::Release;
use crate::runner::Runner;
use crate::runner::target::Target;
use crate::runner::verify::{
    Agreement, Difference, FinalPlacements, Side, Standing, Tally, verify,
};
use crate::scenario::{Plan, ReleaseChoice};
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
    /// Also run each scenario under `sim` alone, and compare where the pods stand at the end. For
    /// scenarios in which each change waits until the pods have settled
    #[arg(long)]
    final_placements: bool,
}

impl Args {
    /// Returns a runner for the real scheduler, which plans by the rules of its release.
    fn runner(&self) -> Result<Runner> {
        let api_server = ApiServerKind::Endpoint {
            latency: Span::ZERO,
        };
        let binaries = self.binaries.binaries()?;
        let version = binaries.version.clone();
        let options = LiveOptions {
            scheduler: self.scheduler_bin.clone(),
            ..LiveOptions::new(api_server, binaries)
        };
        let (target, release) = Target::Live(Box::new(options)).at_version(version.as_deref())?;
        Ok(Runner {
            target,
            release,
            ..self.workloads.runner()
        })
    }
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    let runner = args.runner()?;
    note_rules(runner.release);
    let selection = args
        .workloads
        .scenarios
        .selection(args.scheduler_config.as_deref())?;
    let mut plans: Vec<_> = selection
        .entries()?
        .iter()
        .map(|entry| selection.plan(entry, &runner))
        .collect::<Result<_>>()?;
    let final_placements = if args.final_placements {
        FinalPlacements::Compare
    } else {
        FinalPlacements::Skip
    };
    signals::interrupt_on_stop(runner.control.clone())?;
    let mut exit = Exit::Success;
    let mut decisions = Tally::default();
    for plan in &mut plans {
        let bar = Bar::of_binds(
            &plan.name,
            plan.workload.expected_pods,
            runner.control.clone(),
        );
        let (agreement, ending) = verify(plan, &runner, final_placements)?;
        drop(bar);
        for warning in agreement.warnings.as_slice() {
            if matches!(
                warning.code,
                WarningCode::OtherRelease | WarningCode::FeatureGateNotSet
            ) {
                output::note("warning", &format!("{}: {}", plan.name, warning.message));
            }
        }
        let description = output::sanitize(&describe(plan, &agreement, final_placements));
        if agreement.first_difference.is_some() {
            output::print(&description)?;
        } else {
            output::print_unless_quiet(&description)?;
        }
        decisions.agreed += agreement.decisions.agreed;
        decisions.compared += agreement.decisions.compared;
        exit = exit.max(match ending {
            Ending::Interrupted => {
                output::note(
                    "note",
                    "the run was interrupted, so these are only its first decisions",
                );
                return Ok(Exit::Interrupted);
            }
            Ending::Failed(error) => {
                output::print_error(&error);
                error.kind().into()
            }
            Ending::Completed if agreement.first_difference.is_some() => Exit::GateFailed,
            Ending::Completed => Exit::Success,
        });
    }
    if plans.len() > 1 {
        output::print_unless_quiet(&format!("In all: {}", share(decisions)))?;
    }
    Ok(exit)
}

/// Warns if the core cannot follow the real scheduler's own release.
fn note_rules(choice: ReleaseChoice) {
    let message = match choice {
        ReleaseChoice::OfBinary(actual) => {
            let nearest = Release::nearest(actual).minor_version();
            if nearest == actual {
                return;
            }
            format!(
                "the scheduler is {actual}, which is not simulated, so it is held to the rules of \
                 {nearest}; a difference may be a change between the two"
            )
        }
        ReleaseChoice::OfScenario | ReleaseChoice::Named(_) => {
            "the scheduler does not tell its version, so it is held to the rules of each \
             scenario's own release; name the right one with --kube-version"
                .to_owned()
        }
    };
    output::note("warning", &message);
}

/// Says how many decisions agree. The share is rounded down, so only full agreement shows as 100%.
fn share(decisions: Tally) -> String {
    let Tally { agreed, compared } = decisions;
    let Some(hundredths_of_percent) = (agreed * 10_000).checked_div(compared) else {
        return "no decision was taken".to_owned();
    };
    let percent = hundredths_of_percent as f64 / 100.0;
    format!("{agreed} of {compared} decisions agree ({percent}%)")
}

fn describe(plan: &Plan, agreement: &Agreement, final_placements: FinalPlacements) -> String {
    let Tally { agreed, compared } = agreement.retries;
    let mut lines = vec![
        format!("{}: {}", plan.name, share(agreement.decisions)),
        format!(
            "  rules: Kubernetes {}",
            plan.config.release.minor_version()
        ),
        format!("  retries: {agreed} of {compared} agree"),
    ];
    if let Tally {
        agreed,
        compared: compared @ 1..,
    } = agreement.permits
    {
        lines.push(format!(
            "  waits and timeouts at Permit: {agreed} of {compared} agree"
        ));
    }
    if let Some(real) = &agreement.real {
        let simulated = &agreement.simulated;
        lines.push(format!(
            "  attempts: {} simulated, {} real",
            simulated.attempts, real.attempts
        ));
        lines.push(format!(
            "  nodes scored: {} simulated, {} real",
            simulated.nodes_scored, real.nodes_scored
        ));
    }
    lines.push(format!(
        "  left to chance: {} draws among nodes, {} contests among pods",
        agreement.draws, agreement.contests
    ));
    if let Some(Tally { agreed, compared }) = agreement.placements {
        lines.push(format!("  final placements: {agreed} of {compared} agree"));
    } else if final_placements == FinalPlacements::Compare && agreement.was_left_to_chance() {
        lines.push("  final placements: not compared, because chance or timing had a say".into());
    }
    if let Some(difference) = &agreement.first_difference {
        lines.push(format!("\n{}\n", describe_difference(difference)));
    }
    lines.join("\n")
}

fn describe_difference(difference: &Difference) -> String {
    match difference {
        Difference::Decision {
            number,
            real,
            simulated,
        } => {
            let pod = &simulated.pod;
            let reasons = explain::text(simulated, explain::DEFAULT_TOP);
            format!(
                "The first difference is decision {number}, on {pod}. The real scheduler \
                 {real}\nBy the simulated core, {reasons}"
            )
        }
        Difference::Attempt {
            pod,
            change,
            only_by,
        } => {
            let side = match only_by {
                Side::Real => "the real scheduler",
                Side::Simulated => "the simulated core",
            };
            format!("The first difference is a retry: after {change}, only {side} tried {pod}.")
        }
        Difference::Nomination(standing) => describe_standing("a nomination", standing),
        Difference::Permit(standing) => describe_standing("a wait", standing),
        Difference::Placement(standing) => describe_standing("a final placement", standing),
    }
}

fn describe_standing(what: &str, standing: &Standing) -> String {
    let Standing {
        pod,
        real,
        simulated,
    } = standing;
    format!(
        "The first difference is {what}: {pod} is {real} under the real scheduler, and \
         {simulated} in the simulation."
    )
}
