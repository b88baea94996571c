//! Reads several stored results at once: to merge them into one, or to follow a trend through past
//! ones.
//!
//! A *shard* is the part of a batch of runs that one command ran, when several commands share the
//! batch. A *round* is one repeat of one workload on every scheduler that is compared.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use walkdir::WalkDir;

use super::Results;
use super::folder::RESULTS_FILE;
use crate::base::{Error, Result};
use crate::results::{Refusal, ResultsFile, RunRecord, SCHEMA_VERSION, Shard};

/// How many levels of folders are searched for past results.
const MAX_FOLDER_DEPTH: usize = 8;

pub(crate) struct Merged {
    pub results: ResultsFile,
    /// The shards that belong with the given ones but were not given. `results` lists them as not
    /// run.
    pub missing_shards: Vec<Shard>,
}

/// Merges the results at `paths`. A run that is given twice counts once, or it would pass for a
/// repeat.
pub(crate) fn merge(paths: &[PathBuf]) -> Result<Merged> {
    let mut files = Vec::new();
    for path in paths {
        let Results(file) = Results::read(path)?;
        files.push(file);
    }
    files.sort_by_key(|file| file.shard.map(|shard| shard.index));
    let missing_shards = missing_shards(&files)?;
    let mut results = ResultsFile {
        schema_version: SCHEMA_VERSION,
        ..ResultsFile::default()
    };
    for run in in_run_order(&files) {
        // The start time is compared first, because whole records are slow to compare.
        let is_copy = |other: &RunRecord| {
            other.provenance.started_at == run.provenance.started_at && other == run
        };
        if !results.runs.iter().any(is_copy) {
            results.runs.push(run.clone());
        }
    }
    let stored_refusals = files.into_iter().flat_map(|file| file.refused);
    let shard_refusals = missing_shards.iter().copied().map(Refusal::of_shard);
    for refusal in stored_refusals.chain(shard_refusals) {
        if !results.refused.contains(&refusal) {
            results.refused.push(refusal);
        }
    }
    Ok(Merged {
        results,
        missing_shards,
    })
}

fn missing_shards(files: &[ResultsFile]) -> Result<Vec<Shard>> {
    let shards: Vec<Shard> = files.iter().filter_map(|file| file.shard).collect();
    let counts: IndexSet<usize> = shards.iter().map(|shard| shard.count).collect();
    if let (Some(one), Some(other)) = (counts.first(), counts.get_index(1)) {
        return Err(Error::input(format!(
            "some results are shards of {one} and some of {other}; merge one set at a time"
        )));
    }
    let all = counts
        .into_iter()
        .flat_map(|count| (1..=count).map(move |index| Shard { index, count }));
    Ok(all.filter(|shard| !shards.contains(shard)).collect())
}

/// Returns the runs in the order that one batch would have run them in. Rounds were dealt to the
/// shards round-robin, so taking one round from each shard in turn restores the order. Runs that
/// are not from shards come first.
fn in_run_order(files: &[ResultsFile]) -> Vec<&RunRecord> {
    let same_round = |a: &RunRecord, b: &RunRecord| {
        (&a.name, &a.sweep, a.repeat) == (&b.name, &b.sweep, b.repeat)
    };
    let mut rounds = Vec::new();
    for file in files {
        for (index, runs) in file.runs.chunk_by(same_round).enumerate() {
            let turn = file.shard.is_some().then_some(index);
            rounds.push((turn, runs));
        }
    }
    rounds.sort_by_key(|(turn, _)| *turn);
    rounds.into_iter().flat_map(|(_, runs)| runs).collect()
}

/// Reads every `results.json` in and below `folder`, except those of shards. Also returns an error
/// for each file that could not be read.
pub(crate) fn history(folder: &Path) -> Result<(Vec<ResultsFile>, Vec<Error>)> {
    let mut found = Vec::new();
    let mut faults = Vec::new();
    for path in find_results(folder)? {
        match Results::read(path) {
            Ok(Results(file)) if file.shard.is_some() => {}
            Ok(Results(mut file)) => {
                // These two parts are most of a run's size, and a trend does not use them.
                for run in &mut file.runs {
                    run.timeline = Default::default();
                    run.utilisation = Default::default();
                }
                found.push(file);
            }
            Err(fault) => faults.push(fault),
        }
    }
    Ok((found, faults))
}

fn find_results(folder: &Path) -> Result<Vec<PathBuf>> {
    let cannot_list = |why: &dyn Display| {
        Error::input(format!(
            "{}: cannot be listed: {why}; name a folder",
            folder.display()
        ))
    };
    if folder.is_file() {
        return Err(cannot_list(&"it is a file"));
    }
    let mut paths = Vec::new();
    let walk = WalkDir::new(folder)
        .max_depth(MAX_FOLDER_DEPTH + 1)
        .sort_by_file_name();
    for entry in walk {
        let path = entry.map_err(|error| cannot_list(&error))?.into_path();
        if path.ends_with(RESULTS_FILE) && path.is_file() {
            paths.push(path);
        }
    }
    Ok(paths)
}
