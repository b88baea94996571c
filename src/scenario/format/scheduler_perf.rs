//! Reads the workload files of Kubernetes' scheduler_perf benchmark, unchanged. A file lists test
//! cases, each with a list of ops and several workloads that give the ops' params their values.
//! Each workload becomes one scenario.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::entry::{Content, Entry};
use super::overrides::Overrides;
use crate::base::Result;
use crate::input::{Decoding, Document, Faults, Place, decode_past_faults};
use crate::scenario::Plan;
use crate::scenario::scheduler_perf::{Case, PerfWorkload, Threshold};

/// Whether a document is meant to be a scheduler_perf file.
pub(super) fn recognizes(value: &Value) -> bool {
    let has_ops = |case: &Value| {
        case.as_object().is_some_and(|fields| {
            fields
                .keys()
                .any(|key| key.eq_ignore_ascii_case("workloadTemplate"))
        })
    };
    value
        .as_array()
        .is_some_and(|cases| cases.iter().any(has_ops))
}

/// Returns an entry for each workload of each test case, named `CASE/WORKLOAD`.
pub(super) fn entries(document: &Document, source: &str, folder: &Path) -> Result<Vec<Entry>> {
    let cases = document.value.as_array().map_or(&[][..], Vec::as_slice);
    let mut entries = Vec::new();
    let mut faults = Faults::default();
    if cases.is_empty() {
        faults.add(
            &document.place,
            "a scheduler_perf file lists at least one test case",
        );
    }
    for (place, case) in document.place.each(cases) {
        let mut case_faults = Faults::default();
        let decoded = decode_past_faults(case, &place, Decoding::AnyCase, &mut case_faults);
        let faulty_case = |error| Entry {
            name: case["name"].as_str().unwrap_or("unnamed").to_owned(),
            description: String::new(),
            labels: Vec::new(),
            params: Default::default(),
            source: source.to_owned(),
            folder: PathBuf::from(folder),
            content: Content::FaultyPerf(error),
        };
        let decoded = match decoded {
            Ok(decoded) => decoded,
            Err(error) => {
                entries.push(faulty_case(error));
                continue;
            }
        };
        let has_unread_field = !case_faults.is_empty();
        let mut found = entries_of_case(&decoded.value, &place, source, folder, &mut case_faults);
        // A case with errors never reaches planning, which does the remaining validation, so its
        // first workload is planned here to report all errors at once.
        if has_unread_field && let Some(entry) = found.first() {
            let scenario = entry.instantiate(&Overrides::default());
            case_faults.ok_or_record(scenario.and_then(|scenario| Plan::of(&scenario)));
        }
        // The fault comes up when a workload of the case is used, so that the other cases still
        // run.
        if let Err(error) = case_faults.finish() {
            for entry in &mut found {
                entry.content = Content::FaultyPerf(error.clone());
            }
            if found.is_empty() {
                found.push(faulty_case(error));
            }
        }
        entries.extend(found);
    }
    faults.finish_with(Ok(entries))
}

fn entries_of_case(
    case: &Case,
    case_place: &Place,
    source: &str,
    folder: &Path,
    faults: &mut Faults,
) -> Vec<Entry> {
    if case.workload_template.is_empty() {
        faults.add(&case_place.key("workloadTemplate"), "list at least one op");
    }
    if case.workloads.is_empty() {
        faults.add(&case_place.key("workloads"), "list at least one workload");
    }
    let ops: Arc<[Value]> = case.workload_template.as_slice().into();
    let mut entries = Vec::new();
    for (place, workload) in case_place.key("workloads").each(&case.workloads) {
        let mut feature_gates = case.feature_gates.clone();
        feature_gates.extend(workload.feature_gates.clone());
        let threshold = Threshold::of(workload, case, folder);
        let content = PerfWorkload {
            ops: ops.clone(),
            default_pod_template: case.default_pod_template_path.clone(),
            feature_gates,
            params: workload.params.clone(),
            scheduler_config: case.scheduler_config_path.clone(),
            threshold: faults.at(&place.key("threshold"), threshold).flatten(),
            case_place: case_place.clone(),
            place,
        };
        entries.push(Entry {
            name: format!("{}/{}", case.name, workload.name),
            description: String::new(),
            labels: case
                .labels
                .iter()
                .chain(&workload.labels)
                .cloned()
                .collect(),
            params: workload.params.clone(),
            source: source.to_owned(),
            folder: working_folder(folder, case),
            content: Content::Perf(Arc::new(content)),
        });
    }
    entries
}

/// Returns the folder that a case's paths are relative to. Older releases of Kubernetes kept one
/// file in `config/` and ran from the folder above, so the paths in that file begin with `config/`.
fn working_folder(folder: &Path, case: &Case) -> PathBuf {
    let text = json!([
        case.workload_template,
        case.default_pod_template_path,
        case.scheduler_config_path
    ])
    .to_string();
    if text.contains("\"config/") && !folder.join("config").is_dir() {
        folder.join("..")
    } else {
        folder.to_owned()
    }
}
