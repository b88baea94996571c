//! What schedbench writes into an output folder, apart from the logs and the formats of `--export`,
//! which are declared in their own modules.

use std::path::{Path, PathBuf};

use super::outline::holds_our_runs;
use crate::report::{FORMATS, Output};

pub(crate) const RESULTS_FILE: &str = "results.json";

pub(super) const RESULTS: Output = Output::File {
    name: RESULTS_FILE,
    is_ours: holds_our_runs,
    blank: None,
};

pub(crate) const HTML_REPORT: Output = Output::File {
    name: "index.html",
    is_ours: |text| {
        text.contains("· schedbench</title>") && text.contains("content=\"default-src 'none';")
    },
    blank: None,
};

pub(crate) const COMPARISON: Output = Output::File {
    name: "comparison.json",
    is_ours: |text| text.starts_with("{\n  \"schemaVersion\": 1,\n  \"comparisons\": [{"),
    blank: None,
};

/// Returns every output that is made from results.
pub(super) fn derived_outputs() -> impl Iterator<Item = Output> {
    let exports = FORMATS.iter().map(|format| format.output);
    [HTML_REPORT, COMPARISON].into_iter().chain(exports)
}

/// Returns the results file that `path` stands for: the path itself, or `results.json` in it if it
/// is a folder.
pub(crate) fn file_at(path: &Path) -> PathBuf {
    if path.is_dir() {
        path.join(RESULTS_FILE)
    } else {
        path.to_owned()
    }
}

#[cfg(all(test, feature = "report"))]
mod tests {
    use super::*;
    use crate::report::{NewFile, Report};
    use crate::results::ResultsFile;

    /// A file that is not recognised would make its folder unwritable for the next command.
    #[test]
    fn each_output_recognises_the_files_that_it_writes_and_no_others() {
        let stored = include_str!("../../../tests/data/released/results.json");
        let results: ResultsFile = serde_json::from_str(stored).unwrap();
        let report = Report::of(&results);
        let mut files = vec![
            NewFile::new(RESULTS, stored),
            NewFile::new(HTML_REPORT, report.html().unwrap()),
        ];
        for format in FORMATS {
            let rendered = (format.render)(&report).unwrap();
            assert!(!rendered.is_empty(), "{}", format.name);
            files.extend(rendered);
        }
        for output in derived_outputs().chain([RESULTS]) {
            for file in &files {
                let file_name = file.name.rsplit('/').next().unwrap();
                let text = str::from_utf8(&file.content).unwrap();
                let is_its_own = file.output.name() == output.name();
                let pair = format!("{} and {}", output.name(), file.name);
                assert_eq!(output.recognises(file_name, text), is_its_own, "{pair}");
                assert!(
                    !output.recognises(file_name, "My notes on schedbench"),
                    "{pair}"
                );
            }
        }
    }
}
