//! Builds the command line that repeats one run of a batch on its own. Results store it with each
//! run.

use clap::ArgMatches;
use clap::parser::ValueSource;

use super::variants::SideFlags;
use crate::runner::batch::Job;
use crate::runner::redaction::shell_line;
use crate::scenario::format::BUILTIN_PREFIX;

/// The flags that are about the batch or its output. Every other flag affects each run, and is
/// copied into its command.
const BATCH_FLAGS: &[&str] = &[
    "filter",
    "labels",
    "seed",
    "repeat",
    "time-limit",
    "sweep",
    "shard",
    "jobs",
    "candidate-bin",
    "side-arg",
    "baseline",
    "tolerance",
    "metric",
    "force",
    "allow-inconclusive",
    "placements",
    "pod-log",
    "out",
    "export",
    "history",
    "open",
    "replace",
];

/// A flag as it was given on the command line.
struct GivenFlag {
    /// The long name, without its dashes.
    name: String,
    /// The values, of which a switch has none.
    values: Vec<String>,
}

/// The flags of this process's `schedbench run` that affect each run.
pub(super) struct Invocation {
    flags: Vec<GivenFlag>,
}

impl Invocation {
    /// Parses the process's arguments again, because the typed flags no longer have their text.
    pub fn of_this_process(program: &clap::Command) -> Self {
        let matches = program.clone().get_matches();
        let flags = match (
            program.find_subcommand("run"),
            matches.subcommand_matches("run"),
        ) {
            (Some(command), Some(matches)) => flags_to_repeat(command, matches),
            _ => Vec::new(),
        };
        Self { flags }
    }

    /// Returns the command for one job, or `None` if its scenario has no source to name. `side`
    /// holds the flags that choose the job's scheduler in an A/B run, and they take the place of
    /// the given flags with the same names.
    pub fn command(&self, job: &Job, side: &SideFlags) -> Option<String> {
        let mut source = job.plan.source.clone()?;
        // A name that starts with a dash would be read as a flag.
        if source.starts_with('-') {
            source.insert_str(0, "./");
        }
        let is_builtin = source.starts_with(BUILTIN_PREFIX);
        let mut words = vec!["schedbench".to_owned(), "run".to_owned(), source];
        if !is_builtin {
            words.push(format!("--filter=^{}$", regex::escape(&job.plan.name)));
        }
        for GivenFlag { name, values } in &self.flags {
            if side.iter().any(|(side_flag, _)| side_flag == name) {
                continue;
            }
            if values.is_empty() {
                words.push(format!("--{name}"));
            }
            for value in values {
                // A `--set` may be meant for another scenario of the batch.
                if name != "set" || sets_param_of(job, value) {
                    push_flag(&mut words, name, value);
                }
            }
        }
        for (name, value) in side {
            push_flag(&mut words, name, &value.to_string_lossy());
        }
        if let Some(profile) = &job.plan.stands_in_for {
            push_flag(&mut words, "scheduler-name", profile);
        }
        for (param, value) in job.point {
            push_flag(&mut words, "sweep", &format!("{param}={value}"));
        }
        push_flag(&mut words, "seed", &job.seed().0.to_string());
        Some(shell_line(&words))
    }
}

/// Whether the job's scenario has the param that `NAME=VALUE` sets.
fn sets_param_of(job: &Job, assignment: &str) -> bool {
    let name = assignment.split('=').next();
    name.is_some_and(|name| job.plan.params.contains_key(name))
}

fn flags_to_repeat(command: &clap::Command, matches: &ArgMatches) -> Vec<GivenFlag> {
    let mut flags = Vec::new();
    for flag in command.get_arguments() {
        let Some(name) = flag.get_long() else {
            continue;
        };
        let id = flag.get_id().as_str();
        let is_given = matches.value_source(id) == Some(ValueSource::CommandLine);
        if !is_given || BATCH_FLAGS.contains(&name) {
            continue;
        }
        let mut values = Vec::new();
        if flag.get_action().takes_values()
            && let Some(raw) = matches.get_raw(id)
        {
            values.extend(raw.map(|value| value.to_string_lossy().into_owned()));
        }
        flags.push(GivenFlag {
            name: name.to_owned(),
            values,
        });
    }
    flags
}

fn push_flag(words: &mut Vec<String>, name: &str, value: &str) {
    // On its own, a value that starts with a dash would be read as another flag.
    if value.starts_with('-') {
        words.push(format!("--{name}={value}"));
    } else {
        words.push(format!("--{name}"));
        words.push(value.to_owned());
    }
}
