//! Judges stored results, and runs nothing: it looks up figures (the numbers in a run's results) by
//! name, checks gates (a scenario's `expect` entries), compares one set of runs with another, and
//! fits a cost model to measured times.

mod cases;
mod compare;
mod estimate;
#[cfg(feature = "cli")]
mod fit;
mod gates;
mod latencies;
mod metrics;
mod over_time;
mod planned_run;
mod plugin_time;
mod statistics;
mod units;

pub(crate) use cases::{
    Case, Spread, cases, failed_gates, run_label, seed_to_show, workload_label, zone_skew,
};
pub(crate) use compare::{
    CaseComparison, CaseVerdict, Comparison, Criteria, MetricComparison, SetAside, StoppingRule,
    Subject, compare_results, compare_variants,
};
pub(crate) use estimate::{MAX_REPEATS, Method, Outcome};
#[cfg(feature = "cli")]
pub(crate) use fit::{Sample, fit_prices};
pub(crate) use gates::check_gates;
pub(crate) use latencies::Latencies;
pub(crate) use metrics::{List, Metric, RunFigures, Topic};
pub(crate) use over_time::{coarsened, throughput_quantile};
pub(crate) use planned_run::PlannedRun;
pub(crate) use plugin_time::time_by_plugin;
pub(crate) use units::{Unit, show_bytes, show_number, show_share};
