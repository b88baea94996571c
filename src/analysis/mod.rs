//! Judging results: gates, and comparisons of one set of runs with another.

mod cases;
mod compare;
mod estimate;
mod gates;
mod latencies;
mod metrics;
mod over_time;
mod statistics;

pub(crate) use cases::{Case, cases, failed_gates, run_label, zone_skew};
pub(crate) use compare::{CaseComparison, Comparison, Criteria, MetricComparison, compare, compare_variants};
pub(crate) use estimate::{Method, Outcome};
pub(crate) use gates::check_gates;
pub(crate) use latencies::Latencies;
pub(crate) use metrics::{check_metric_name, metric, show_metric, show_number};
pub(crate) use over_time::{coarsened, throughput_quantile};
