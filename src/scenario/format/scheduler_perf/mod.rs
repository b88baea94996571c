//! Reads the workload files of Kubernetes' scheduler_perf benchmark, unchanged. A file lists test
//! cases, each with a list of ops and several workloads that give the ops' params their values.
//! Each workload becomes one scenario.

mod file;
mod go_escapes;
mod go_functions;
pub(crate) mod go_template;
mod lowering;
mod objects;
mod threshold;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use self::file::Case;
use self::threshold::Threshold;
use super::overrides::Overrides;
use super::params::Params;
use super::{Content, Entry};
use crate::base::{Result, WarningCode};
use crate::input::{Decoding, Document, Faults, Place, decode_past_faults};
use crate::results::Gate;
use crate::scenario::plan::{Plan, Workload};

/// One workload of one test case. The serialised fields go into the hash that tells whether two
/// runs had the same workload.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct PerfWorkload {
    ops: Arc<[Value]>,
    default_pod_template: Option<String>,
    feature_gates: BTreeMap<String, bool>,
    params: Params,
    #[serde(skip)]
    scheduler_config: Option<String>,
    #[serde(skip)]
    threshold: Option<Threshold>,
    /// Where the test case is in its file.
    #[serde(skip)]
    case_place: Place,
    /// Where the workload is in its file.
    #[serde(skip)]
    place: Place,
}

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
        let Some(decoded) = faults.keep(decoded) else {
            continue;
        };
        let found = entries_of_case(&decoded.value, &place, source, folder, &mut faults);
        // A faulty case will never be planned, so its first workload is planned here to find the
        // rest of its faults.
        if !case_faults.is_empty()
            && let Some(entry) = found.first()
        {
            let scenario = entry.instantiate(&Overrides::default());
            case_faults.keep(scenario.and_then(|scenario| Plan::of(&scenario)));
        }
        faults.keep(case_faults.finish());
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

impl PerfWorkload {
    pub(super) fn with_params(&self, params: Params) -> Self {
        Self {
            params,
            ..self.clone()
        }
    }

    /// The path of the case's scheduler config, and the field that gives it.
    pub fn scheduler_config(&self) -> Option<(Value, Place)> {
        self.scheduler_config
            .as_deref()
            .map(|path| (path.into(), self.case_place.key("schedulerConfigPath")))
    }

    /// Adds the ops to `workload`, and gives upstream's threshold as a gate on each window.
    pub fn lower(&self, workload: &mut Workload, folder: &Path) -> Result<Vec<(Gate, Place)>> {
        lowering::lower(self, workload, folder)?;
        workload.feature_gates = self.feature_gates.clone();
        let Some(threshold) = &self.threshold else {
            return Ok(Vec::new());
        };
        let Some(metric) = threshold.metric() else {
            workload.warnings.raise(
                WarningCode::ThresholdNotChecked,
                format!(
                    "upstream's threshold on {} has no counterpart in these results",
                    threshold.name()
                ),
            );
            return Ok(Vec::new());
        };
        let gates = workload
            .windows
            .iter()
            .map(|window| threshold.gate(&format!("windows.{window}.{metric}")));
        Ok(gates
            .map(|gate| (gate, self.place.key("threshold")))
            .collect())
    }
}
