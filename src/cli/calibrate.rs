use std::path::PathBuf;

use super::live::BinaryFlags;
use super::{Exit, output, signals};
use crate::manifest::parse_duration;
use crate::model::{Result, Span};
use crate::runner::calibrate::Calibrator;
use crate::runner::target::Target;
use crate::runner::{Runner, files, json};
use crate::target::live::{LiveOptions, Venue};

/// The probes set the scheduler's config, which a cluster's scheduler does not let them.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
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
    /// What to measure
    #[arg(long, value_enum, default_value = "kube-scheduler")]
    target: Kind,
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
    let is_sensible = |limit: &Span| (Span::from_secs(30)..=Span::from_secs(3600)).contains(limit);
    Some(parse_duration(text)?).filter(is_sensible).ok_or_else(|| "use 30s to 1h".to_owned())
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    files::check_writable("--out", &args.out, args.scheduler_bin.as_deref().as_slice())?;
    let venue = match args.target {
        Kind::KubeScheduler => Venue::Endpoint { latency: Span::ZERO },
        Kind::ControlPlane => Venue::ControlPlane,
    };
    let options =
        LiveOptions { scheduler: args.scheduler_bin.clone(), ..LiveOptions::new(venue, args.binaries.binaries()) };
    options.check()?;
    let runner = Runner { target: Target::Live(Box::new(options)), ..Runner::new() };
    signals::interrupt_on_stop(runner.control.clone())?;
    let calibrator = Calibrator::new(&runner, args.time_limit.into());
    let Some(model) = calibrator.run(|stage| output::aside("probing", stage))? else { return Ok(Exit::Interrupted) };
    files::write_whole(&args.out, &json::to_json(&model)?)?;
    output::tell(&format!("{}\nWrote {}", crate::report::terminal_cost_model(&model), args.out.display()))?;
    Ok(Exit::Success)
}
