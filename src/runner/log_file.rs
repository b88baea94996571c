//! Gives a real scheduler's log the name and the heading under which the output folder keeps it.

use xxhash_rust::xxh3::xxh3_64;

use crate::analysis::{run_label, workload_label};
use crate::report::{NewFile, Output};
use crate::results::RunRecord;
use crate::results::live::file_stem;

pub(crate) const LOGS: Output = Output::Folder {
    name: "logs",
    is_ours: |file_name, text| file_name.ends_with(".log") && text.starts_with(HEADING),
};
/// Every log begins with these words, which tell it from a user's own file in that folder.
const HEADING: &str = "# schedbench: the scheduler's log in ";

/// Makes the log file of one run. Its name holds the run's `position` in the batch, which keeps
/// apart workloads whose names differ only in punctuation. It also holds a hash of the run's start
/// time, which keeps apart the logs of commands that `report` merges into one folder.
pub(super) fn log_file(run: &RunRecord, position: usize, log: &str) -> NewFile {
    let side = run.variant.as_ref().map(|variant| variant.name.as_str());
    let stem = file_stem(&workload_label(run), side, run.seed);
    let start_hash = xxh3_64(run.provenance.started_at.as_bytes()) as u32;
    let name = format!("{}-{stem}-{start_hash:08x}.log", position + 1);
    let label = run_label(run);
    let text = format!("{HEADING}{label:?}, repeat {}\n{log}", run.repeat);
    NewFile::within(LOGS, &name, text)
}
