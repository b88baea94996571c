//! `schedbench calibrate`: measures a real scheduler on this host, and writes the cost model that
//! fits the measurements. The measurements come from *probes*, which are short bursts of one kind
//! of pod.

use std::path::PathBuf;

use super::live::BinaryFlags;
use super::{Exit, output, signals};
use crate::base::{Result, Span};
use crate::k8s::parse_duration;
use crate::results::cost::CostModel;
use crate::runner::calibrate::Calibrator;
use crate::runner::files::{OutputFile, Overwrite};
use crate::runner::target::Target;
use crate::runner::{Runner, json};
use crate::targets::live::{ApiServerKind, LiveOptions};

const MIN_TIME_LIMIT: Span = Span::from_secs(30);
const MAX_TIME_LIMIT: Span = Span::from_secs(3600);

/// The targets that can be calibrated. `cluster` is not one, because the probes must set the
/// scheduler's config.
#[derive(Clone, Copy, clap::ValueEnum)]
enum TargetChoice {
    /// A real scheduler on an in-memory API endpoint
    KubeScheduler,
    /// A real scheduler, kube-apiserver and etcd, started here
    ControlPlane,
}

#[derive(clap::Args)]
pub(super) struct Args {
    /// The cost model to write, for `run --cost-model`
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Replace the file even if it is not a cost model
    #[arg(long)]
    replace: bool,
    /// What to measure
    #[arg(long, value_enum, default_value = "kube-scheduler")]
    target: TargetChoice,
    #[command(flatten)]
    binaries: BinaryFlags,
    /// Your own build of the scheduler
    #[arg(long, value_name = "FILE")]
    scheduler_bin: Option<PathBuf>,
    /// Be done within this time, from 30s to 1h. More time gives less noise
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_time_limit)]
    time_limit: Span,
}

fn parse_time_limit(text: &str) -> Result<Span, String> {
    let limit = parse_duration(text)?;
    if !(MIN_TIME_LIMIT..=MAX_TIME_LIMIT).contains(&limit) {
        return Err("use 30s to 1h".to_owned());
    }
    Ok(limit)
}

/// Tells from the start of a file whether `calibrate` wrote it. The indentation rules out results,
/// which quote a cost model at a deeper level, and a model written by hand has no `calibration`.
fn is_calibrated_model(opening: &str) -> bool {
    opening.contains(&format!("\n  \"kind\": \"{}\"", CostModel::KIND))
        && opening.contains("\n  \"calibration\": {")
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    let out = OutputFile {
        flag: "--out",
        path: &args.out,
        is_same_kind: is_calibrated_model,
        overwrite: Overwrite::from_flag(args.replace),
    };
    out.check(args.scheduler_bin.as_deref().as_slice())?;
    let api_server = match args.target {
        TargetChoice::KubeScheduler => ApiServerKind::Endpoint {
            latency: Span::ZERO,
        },
        TargetChoice::ControlPlane => ApiServerKind::ControlPlane,
    };
    let options = LiveOptions {
        scheduler: args.scheduler_bin.clone(),
        ..LiveOptions::new(api_server, args.binaries.binaries()?)
    };
    options.check()?;
    let runner = Runner {
        target: Target::Live(Box::new(options)),
        ..Runner::new()
    };
    signals::interrupt_on_stop(runner.control.clone())?;
    let calibrator = Calibrator::new(&runner, args.time_limit.into());
    let Some(model) = calibrator.run(|stage| output::note_unless_quiet("probing", stage))? else {
        return Ok(Exit::Interrupted);
    };
    out.write(&json::to_json(&model)?)?;
    let summary = crate::report::terminal_cost_model(&model);
    output::print_unless_quiet(&format!("{summary}\nWrote {}", args.out.display()))?;
    Ok(Exit::Success)
}
