//! The sides of an A/B run, from flags that were given more than once.

use std::path::{Path, PathBuf};

use super::live;
use crate::manifest::input::Source;
use crate::model::Result;
use crate::model::results::Variant;
use crate::runner::Runner;
use crate::runner::batch::Side;

/// Flags that were given more than once, each with the value for one side.
pub(super) type Chosen = Vec<(&'static str, String)>;

/// A side for each scheduler with each config, and what was chosen for it.
pub(super) fn sides(runner: &Runner, target: &live::Flags, configs: &[PathBuf]) -> Result<(Vec<Side>, Vec<Chosen>)> {
    let (mut sides, mut choices) = (Vec::new(), Vec::new());
    let paths: Vec<Option<&PathBuf>> = if configs.is_empty() { vec![None] } else { configs.iter().map(Some).collect() };
    for (chosen, target) in [(Chosen::new(), target.target()?)] {
        for path in &paths {
            let scheduler_config =
                path.map(|path| Source::read(path)?.document("a KubeSchedulerConfiguration")).transpose()?;
            sides.push(Side {
                variant: None,
                runner: Runner { target: target.clone(), ..runner.clone() },
                scheduler_config,
            });
            let config =
                path.filter(|_| configs.len() > 1).map(|path| ("scheduler-config", path.display().to_string()));
            choices.push(chosen.iter().cloned().chain(config).collect());
        }
    }
    if sides.len() > 1 {
        for (index, name) in names(&choices).into_iter().enumerate() {
            sides[index].variant = Some(Variant { name, index });
        }
    }
    Ok((sides, choices))
}

/// The shortest kind of name that tells all sides apart.
fn names(choices: &[Chosen]) -> Vec<String> {
    let named = |shorten: fn(&Path) -> Option<&std::ffi::OsStr>| -> Vec<String> {
        let short = |value: &String| {
            shorten(Path::new(value)).map_or(value.clone(), |name| name.to_string_lossy().into_owned())
        };
        choices
            .iter()
            .map(|chosen| chosen.iter().map(|(_, value)| short(value)).collect::<Vec<_>>().join(" + "))
            .collect()
    };
    let are_distinct = |names: &Vec<String>| names.iter().collect::<indexmap::IndexSet<_>>().len() == names.len();
    let short = named(|path| {
        if path.extension().is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending == *known)) {
            path.file_stem()
        } else {
            path.file_name()
        }
    });
    let numbered = short.iter().zip(1..).map(|(name, number)| format!("{name} ({number})")).collect();
    [short, named(|path| path.parent()?.file_name()), named(|_| None)]
        .into_iter()
        .find(are_distinct)
        .unwrap_or(numbered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sides_get_short_distinct_names() {
        let of = |paths: [&str; 2]| names(&paths.map(|path| vec![("flag", path.to_owned())]));
        assert_eq!(of(["configs/a.yaml", "b.yaml"]), ["a", "b"]);
        assert_eq!(of(["old/kube-scheduler", "new/kube-scheduler"]), ["old", "new"]);
        assert_eq!(of(["1.33/bin/sched", "1.34/bin/sched"]), ["1.33/bin/sched", "1.34/bin/sched"]);
        assert_eq!(of(["a.yaml", "a.yaml"]), ["a (1)", "a (2)"]);
    }
}
