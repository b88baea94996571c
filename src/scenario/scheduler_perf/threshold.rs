//! Converts a workload's `threshold`, the metric value that upstream expects it to reach, into a
//! gate: a pass/fail bound on the results.

use std::path::Path;

use super::file::{Case, MetricSelector, WorkloadFile};
use crate::input::ShortOrLong;
use crate::results::Gate;

/// The metric that a threshold applies to unless the file selects another.
const THROUGHPUT: &str = "SchedulingThroughput";

#[derive(Clone, Debug)]
pub(crate) struct Threshold {
    value: f64,
    selector: MetricSelector,
}

impl Threshold {
    /// Returns the threshold of a workload whose file is in `folder`. A threshold of zero is none.
    pub fn of(workload: &WorkloadFile, case: &Case, folder: &Path) -> Result<Option<Self>, String> {
        let value = match &workload.threshold {
            Some(ShortOrLong::Short(value)) => *value,
            Some(ShortOrLong::Long(by_topic)) => topic_of(folder)
                .and_then(|topic| by_topic.get(&topic).copied())
                .unwrap_or(0.0),
            None => 0.0,
        };
        if value < 0.0 {
            return Err("use 0 or more".to_owned());
        }
        let of_workload = workload.threshold_metric_selector.as_ref();
        let of_case = case.default_threshold_metric_selector.as_ref();
        let selector = match of_workload.or(of_case) {
            Some(selector) => selector.clone(),
            None => MetricSelector {
                name: THROUGHPUT.to_owned(),
                ..MetricSelector::default()
            },
        };
        Ok((value > 0.0).then_some(Self { value, selector }))
    }

    /// Returns upstream's name for the metric, such as `SchedulingThroughput/Average`.
    pub fn name(&self) -> String {
        let bucket = self.selector.data_bucket.as_deref().unwrap_or("Average");
        format!("{}/{bucket}", self.selector.name)
    }

    /// Returns schedbench's per-window metric that corresponds to upstream's, if there is one.
    pub fn metric(&self) -> Option<&'static str> {
        (self.name() == format!("{THROUGHPUT}/Average")).then_some("throughput.overall")
    }

    /// Makes a gate that is waived by default, since the threshold was set on upstream's machines.
    pub fn gate(&self, metric: &str) -> Gate {
        let (min, max) = if self.selector.expect_lower {
            (None, Some(self.value))
        } else {
            (Some(self.value), None)
        };
        let why = "upstream's floor for a real scheduler on six cores; --enforce-thresholds \
                   checks it on real targets";
        Gate {
            metric: metric.to_owned(),
            min,
            max,
            waived: Some(why.to_owned()),
            ..Gate::default()
        }
    }
}

/// Returns the topic of the workloads in `folder`, which is the folder's name, as in upstream's
/// test suites. A file may give a separate threshold for each topic.
fn topic_of(folder: &Path) -> Option<String> {
    // The dot makes an empty path stand for the current folder.
    let folder = std::path::absolute(folder.join(".")).ok()?;
    Some(folder.file_name()?.to_str()?.to_owned())
}
