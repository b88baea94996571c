//! Turns `--scheduler`, `--scheduler-config`, `--kube-version`, `--candidate-bin` and `--side-arg`
//! into the sides of an A/B run. A side is one scheduler that every workload runs against, and
//! results call it a variant.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::base::{Error, Result};
use crate::cli::selection::read_scheduler_config;
use crate::input::Document;
use crate::k8s::names::DEFAULT_SCHEDULER;
use crate::results::{TargetKind, Variant};
use crate::runner::Runner;
use crate::runner::batch::Side;
use crate::runner::target::Target;
use crate::scheduler::config::profile_names;
use crate::targets::live::{Description, LiveOptions};

/// The flags that would make `run` use one side alone. Each is a long name and its value.
pub(super) type SideFlags = Vec<(&'static str, PathBuf)>;

#[derive(clap::Args)]
pub(super) struct VariantFlags {
    /// The real scheduler to run: kube-scheduler, coscheduling, volcano, or a file that describes
    /// another, with its program after `=`. Several are compared with the first
    #[arg(long, value_name = "KIND[=BINARY]", conflicts_with_all = ["scheduler_bin", "candidate_bin"])]
    scheduler: Vec<String>,
    /// A KubeSchedulerConfiguration to use in place of the scenario's. Several are compared with
    /// the first
    #[arg(long, value_name = "FILE")]
    pub scheduler_config: Vec<PathBuf>,
    /// Another scheduler binary, to take turns with the target's and be compared with it
    #[arg(long, value_name = "FILE", help_heading = "Comparing")]
    candidate_bin: Vec<PathBuf>,
    /// An argument for the scheduler of one side alone, such as 2=--feature-gates=X=true. Sides
    /// count from 1. The next free number adds a side that differs from the first by ARG
    #[arg(long, value_name = "SIDE=ARG", value_parser = side_and_argument, help_heading = "Comparing")]
    side_arg: Vec<(usize, String)>,
}

/// Parses `SIDE=ARG`.
fn side_and_argument(text: &str) -> Result<(usize, String), &'static str> {
    let fix = "write the side's number, from 1, and then the argument, like 2=--v=4";
    let (side, argument) = text
        .split_once('=')
        .filter(|(_, argument)| !argument.is_empty())
        .ok_or(fix)?;
    let side = side.parse().ok().filter(|side| *side > 0).ok_or(fix)?;
    Ok((side, argument.to_owned()))
}

/// Returns the names, other than the default one, of the configs' profiles.
fn own_profile_names<'a>(configs: impl Iterator<Item = &'a Document>) -> Vec<String> {
    let mut names: IndexSet<String> = configs.flat_map(profile_names).collect();
    names.shift_remove(DEFAULT_SCHEDULER);
    Vec::from_iter(names)
}

impl VariantFlags {
    /// Returns a side for each combination of scheduler binary and config. The second list has the
    /// flags that choose each side, in the same order.
    pub fn sides(
        &self,
        runner: &Runner,
        versions: &[String],
    ) -> Result<(Vec<Side>, Vec<SideFlags>)> {
        let mut sides = Vec::new();
        let mut side_flags = Vec::new();
        let configs = self.configs()?;
        let compared_profiles = own_profile_names(configs.iter().flat_map(|(_, config)| config));
        for (target_flags, mut runner) in self.runners(runner, versions)? {
            runner.compared_profiles = compared_profiles.clone();
            for (config_flags, scheduler_config) in configs.iter().cloned() {
                let runner = runner.clone();
                sides.push(Side {
                    variant: None,
                    runner,
                    scheduler_config,
                });
                side_flags.push([target_flags.clone(), config_flags].concat());
            }
        }
        self.add_sides_for_arguments(&mut sides, &mut side_flags)?;
        let names = names(&side_flags);
        let has_variants = sides.len() > 1;
        for (index, side) in sides.iter_mut().enumerate() {
            side.variant = has_variants.then(|| Variant {
                name: names[index].clone(),
                index,
            });
            let Target::Live(options) = &mut side.runner.target else {
                continue;
            };
            options.side = side.variant.as_ref().map(|variant| variant.name.clone());
            if !self.side_arg.is_empty() {
                for (number, argument) in &self.side_arg {
                    if *number == index + 1 {
                        options.scheduler_arguments.push(argument.clone());
                    }
                }
                for argument in &options.scheduler_arguments {
                    side_flags[index].push(("scheduler-arg", argument.into()));
                }
            }
        }
        Ok((sides, side_flags))
    }

    /// Adds a copy of the first side whenever `--side-arg` names the side just after the last one.
    fn add_sides_for_arguments(
        &self,
        sides: &mut Vec<Side>,
        side_flags: &mut Vec<SideFlags>,
    ) -> Result<()> {
        let numbers: BTreeSet<usize> = self.side_arg.iter().map(|(number, _)| *number).collect();
        let is_started_here = matches!(
            sides[0].runner.target.kind(),
            TargetKind::KubeScheduler | TargetKind::ControlPlane
        );
        if !numbers.is_empty() && !is_started_here {
            return Err(Error::input(
                "--side-arg needs --target kube-scheduler or control-plane",
            ));
        }
        for number in numbers {
            let next = sides.len() + 1;
            if number > next {
                return Err(Error::input(format!(
                    "--side-arg: there is no side {number}; use 1 to {next}"
                )));
            }
            if number == next {
                sides.push(sides[0].clone());
                side_flags.push(side_flags[0].clone());
            }
        }
        if !self.side_arg.is_empty() && sides.len() == 1 {
            let fix = "write 2=ARG to compare a side that has it with one that does not, or use \
                       --scheduler-arg";
            return Err(Error::input(format!(
                "--side-arg: there is only one side; {fix}"
            )));
        }
        Ok(())
    }

    /// Reads each `--scheduler-config`. Without any, the one entry is `None`, which stands for the
    /// scenario's own config.
    fn configs(&self) -> Result<Vec<(SideFlags, Option<Document>)>> {
        if self.scheduler_config.is_empty() {
            return Ok(vec![(SideFlags::new(), None)]);
        }
        let mut configs = Vec::new();
        for path in &self.scheduler_config {
            let mut flags = SideFlags::new();
            // A single config is the same for all sides, so it does not choose one.
            if self.scheduler_config.len() > 1 {
                flags.push(("scheduler-config", path.clone()));
            }
            configs.push((flags, Some(read_scheduler_config(path)?)));
        }
        Ok(configs)
    }

    /// Returns a runner for each `--kube-version`, or else for each scheduler binary.
    fn runners(&self, runner: &Runner, versions: &[String]) -> Result<Vec<(SideFlags, Runner)>> {
        let runner_at = |target: &Target, version: Option<&String>| -> Result<Runner> {
            let (target, release) = target.at_version(version.map(String::as_str))?;
            let mut runner = Runner {
                target,
                release,
                ..runner.clone()
            };
            runner.hand_scheduler_name_to_target();
            Ok(runner)
        };
        let mut runners = Vec::new();
        if versions.len() > 1 {
            self.check_versions_can_differ(&runner.target)?;
            for version in versions {
                let flags = vec![("kube-version", version.into())];
                runners.push((flags, runner_at(&runner.target, Some(version))?));
            }
        } else {
            for (flags, target) in self.targets(&runner.target)? {
                runners.push((flags, runner_at(&target, versions.first())?));
            }
        }
        Ok(runners)
    }

    fn check_versions_can_differ(&self, target: &Target) -> Result<()> {
        let is_scheduler_fixed = match target {
            Target::Sim => false,
            Target::Live(options) => {
                options.kind() == TargetKind::Cluster || options.scheduler.is_some()
            }
        };
        if is_scheduler_fixed || !self.candidate_bin.is_empty() || !self.scheduler.is_empty() {
            return Err(Error::input(
                "--kube-version: several versions cannot be combined with --scheduler, \
                 --scheduler-bin, --candidate-bin or --target cluster, which fix the scheduler; give only one",
            ));
        }
        Ok(())
    }

    /// Returns a copy of the target for each `--scheduler`. Without any, it returns the target
    /// itself, and then a copy for each `--candidate-bin`.
    fn targets(&self, target: &Target) -> Result<Vec<(SideFlags, Target)>> {
        if !self.scheduler.is_empty() {
            let mut targets = Vec::new();
            for choice in &self.scheduler {
                let mut flags = SideFlags::new();
                if self.scheduler.len() > 1 {
                    flags.push(("scheduler", choice.into()));
                }
                targets.push((flags, with_scheduler(target, choice)?));
            }
            return Ok(targets);
        }
        if self.candidate_bin.is_empty() {
            return Ok(vec![(SideFlags::new(), target.clone())]);
        }
        let options = match target {
            Target::Live(options) if options.kind() != TargetKind::Cluster => options,
            _ => {
                return Err(Error::input(
                    "--candidate-bin needs --target kube-scheduler or control-plane",
                ));
            }
        };
        let first = options.scheduler_program()?;
        let with_program = |program: &PathBuf| {
            if !program.is_file() {
                return Err(Error::input(format!(
                    "--candidate-bin: {} is not a file; name a scheduler binary",
                    program.display()
                )));
            }
            let options = LiveOptions {
                scheduler: Some(program.clone()),
                ..(**options).clone()
            };
            options.check()?;
            Ok((
                vec![("scheduler-bin", program.clone())],
                Target::Live(Box::new(options)),
            ))
        };
        [&first]
            .into_iter()
            .chain(&self.candidate_bin)
            .map(with_program)
            .collect()
    }
}

/// Returns the target with the scheduler that `choice` names as `KIND[=BINARY]`.
fn with_scheduler(target: &Target, choice: &str) -> Result<Target> {
    let Target::Live(options) = target else {
        return Err(Error::input(
            "--scheduler needs --target kube-scheduler, control-plane or cluster, since only \
             kube-scheduler is simulated",
        ));
    };
    let (kind, program) = match choice.split_once('=') {
        Some((kind, "")) => {
            return Err(Error::input(format!(
                "--scheduler: name the program after `{kind}=`, or leave out the `=`"
            )));
        }
        Some((kind, program)) => (kind, Some(PathBuf::from(program))),
        None => (choice, None),
    };
    if program.is_some() && options.kind() == TargetKind::Cluster {
        return Err(Error::input(format!(
            "--scheduler: a cluster runs its own schedulers, so write only `{kind}`"
        )));
    }
    Ok(Target::Live(Box::new(LiveOptions {
        description: Description::named(kind)?,
        scheduler: program,
        ..(**options).clone()
    })))
}

/// Names the sides after what they differ in, in the shortest way that tells all of them apart: by
/// the kind of scheduler, by file name, by folder, by whole path, or else with a number.
fn names(side_flags: &[SideFlags]) -> Vec<String> {
    let by_kind = names_by(side_flags, |choice| {
        file_label(Path::new(choice.to_str()?.split('=').next()?))
    });
    let by_file = names_by(side_flags, file_label);
    let by_folder = names_by(side_flags, |path| path.parent()?.file_name());
    let by_path = names_by(side_flags, |path| Some(path.as_os_str()));
    for names in [&by_kind, &by_file, &by_folder, &by_path] {
        let distinct: IndexSet<&String> = names.iter().collect();
        if distinct.len() == names.len() {
            return names.clone();
        }
    }
    let with_number = |(name, number): (&String, u32)| {
        if name.is_empty() {
            format!("side {number}")
        } else {
            format!("{name} ({number})")
        }
    };
    by_file.iter().zip(1..).map(with_number).collect()
}

/// Names each side by the values of its flags. A value that `shorten` cannot shorten stays whole.
fn names_by(side_flags: &[SideFlags], shorten: fn(&Path) -> Option<&OsStr>) -> Vec<String> {
    let mut names = Vec::new();
    for flags in side_flags {
        let mut parts = Vec::new();
        for (_, path) in flags {
            let part = shorten(path).unwrap_or(path.as_os_str());
            parts.push(part.display().to_string());
        }
        names.push(parts.join(" + "));
    }
    names
}

/// Returns a file's name, without its extension if it is a config.
fn file_label(path: &Path) -> Option<&OsStr> {
    match path.extension().and_then(OsStr::to_str) {
        Some("yaml" | "yml" | "json") => path.file_stem(),
        _ => path.file_name(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sides_get_short_distinct_names() {
        let of = |paths: [&str; 2]| names(&paths.map(|path| vec![("flag", path.into())]));
        assert_eq!(of(["configs/a.yaml", "b.yaml"]), ["a", "b"]);
        assert_eq!(
            of(["old/kube-scheduler", "new/kube-scheduler"]),
            ["old", "new"]
        );
        assert_eq!(
            of(["1.33/bin/sched", "1.34/bin/sched"]),
            ["1.33/bin/sched", "1.34/bin/sched"]
        );
        assert_eq!(
            of(["volcano=./a", "own/mine.yaml=./a"]),
            ["volcano", "mine"]
        );
        assert_eq!(of(["volcano=./old", "volcano=./new"]), ["old", "new"]);
        assert_eq!(of(["a.yaml", "a.yaml"]), ["a (1)", "a (2)"]);
    }
}
