//! Lists the subcommands, and calls the chosen one.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use super::{
    Exit, calibrate, compare, completions, explain, extender, init, list, live, output, panics,
    report, run, snapshot, validate, verify,
};
use crate::base::Result;
use crate::host::temporary;
use crate::scenario::format::JSON_SCHEMA;

/// Benchmarks Kubernetes scheduling against a simulated core or the real kube-scheduler.
#[derive(Parser)]
#[command(version, after_help = "Start with: schedbench run builtin:quickstart")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Leave out progress and summaries; failures, warnings and errors still show
    #[arg(long, short, global = true, help_heading = "Output")]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios, and write results.json and index.html
    #[command(
        after_help = "Example:\n  schedbench run app.yaml --set nodes=500 --repeat 5 --baseline before"
    )]
    Run(Box<run::Args>),
    /// Show why one pod does or does not fit each node of a cluster
    #[command(after_help = "Example:\n  schedbench explain --cluster dump.yaml --pod pod.yaml")]
    Explain(explain::Args),
    /// Compare two results, and fail on a regression
    #[command(after_help = "Example:\n  schedbench compare before after --tolerance 2%")]
    Compare(compare::Args),
    /// Draw one report from stored results
    #[command(
        after_help = "Example:\n  schedbench report shard-1 shard-2 --out merged --export junit"
    )]
    Report(report::Args),
    /// Save what scheduling needs of a cluster or of its dump, for a scenario to start from
    #[command(after_help = "Example:\n  schedbench snapshot --context prod --out cluster.json")]
    Snapshot(snapshot::Args),
    /// Check scenario files without running them
    #[command(after_help = "Example:\n  schedbench validate app.yaml")]
    Validate(validate::Args),
    /// List the built-in scenarios, or those of some files
    #[command(after_help = "Example:\n  schedbench list performance-config.yaml --labels short")]
    List(list::Args),
    /// Write a scenario file to start from
    #[command(after_help = "Example:\n  schedbench init app.yaml --from preemption")]
    Init(init::Args),
    /// Print the JSON Schema of scenario files
    #[command(after_help = "Example:\n  schedbench schema >scenario.schema.json")]
    Schema,
    /// Print a script that completes subcommands and flags in a shell
    #[command(after_help = "Example:\n  schedbench completions bash >schedbench.bash")]
    Completions(completions::Args),
    /// Hold the simulated core to the real kube-scheduler, decision by decision
    #[command(after_help = "Example:\n  schedbench verify builtin:quickstart")]
    Verify(verify::Args),
    /// Fit a cost model to the real scheduler on this host, so that simulated times predict it
    #[command(after_help = "Example:\n  schedbench calibrate --out costs.json")]
    Calibrate(calibrate::Args),
    /// Serve a scenario's mock extenders over HTTP on loopback
    #[command(after_help = "Example:\n  schedbench extender builtin:extender-gpu --duration 10m")]
    Extender(extender::Args),
    #[command(flatten)]
    Live(live::Command),
}

fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Run(args) => run::run(*args, Arguments::command()),
        Command::Explain(args) => explain::run(&args),
        Command::Compare(args) => compare::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Snapshot(args) => snapshot::run(args),
        Command::Validate(args) => validate::run(&args),
        Command::List(args) => list::run(args),
        Command::Init(args) => init::run(&args),
        Command::Schema => {
            output::print(JSON_SCHEMA.trim_end())?;
            Ok(Exit::Success)
        }
        Command::Completions(args) => completions::run(&args, Arguments::command()),
        Command::Verify(args) => verify::run(&args),
        Command::Calibrate(args) => calibrate::run(&args),
        Command::Extender(args) => extender::run(args),
        Command::Live(command) => live::run(command),
    }
}

/// Runs the `schedbench` program on this process's arguments.
pub fn main() -> ExitCode {
    let Arguments { command, quiet } = Arguments::parse();
    output::set_quiet(quiet);
    // An earlier command that was killed may have left temporary files behind.
    temporary::sweep();
    let exit = panics::catch_panics(|| Exit::or_print_error(dispatch(command)));
    ExitCode::from(exit.code())
}
