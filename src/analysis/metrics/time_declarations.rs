//! Declares the figures of a set of times: its count, its mean and its percentiles.

use super::properties::Direction::{Higher, Lower};
use super::tree::{Entry, MaybeInfinite, figure, part};
use crate::analysis::latencies::Latencies;
use crate::analysis::units::Unit::{Count, Seconds};
use crate::results::{Latency, Summary};

/// Declares a set of waits, in which those that never ended count as infinitely long.
pub(super) fn latency(name: &str, latency: &Latency) -> Entry {
    let mut entries = vec![
        figure("censored", Count, Lower, latency.censored),
        figure("count", Count, Higher, latency.samples.count),
    ];
    if latency.censored == 0 {
        entries.extend(statistics(&latency.samples));
    } else {
        entries.extend(statistics(&with_censored_pods(latency)));
    }
    part(name, entries)
}

/// Works out a latency's statistics again, with the pods that never bound as infinitely late. The
/// stored ones cover only the pods that bound.
fn with_censored_pods(latency: &Latency) -> Summary {
    let latencies = Latencies::with_censored([latency]);
    let quantile = |quantile| latencies.as_ref()?.quantile(quantile);
    Summary {
        count: latency.samples.count,
        min: quantile(0.0),
        mean: Some(f64::INFINITY),
        p50: quantile(0.5),
        p90: quantile(0.9),
        p95: quantile(0.95),
        p99: quantile(0.99),
        p999: quantile(0.999),
        max: quantile(1.0),
        histogram: None,
    }
}

/// Declares a set of times that has a sample for each attempt or each call.
pub(super) fn times(name: &str, times: &Summary) -> Entry {
    let mut entries = vec![figure("count", Count, Lower, times.count)];
    entries.extend(statistics(times));
    part(name, entries)
}

fn statistics(times: &Summary) -> [Entry; 8] {
    let time = |name, value| figure(name, Seconds, Lower, MaybeInfinite(value));
    [
        time("min", times.min),
        time("mean", times.mean),
        time("p50", times.p50),
        time("p90", times.p90),
        time("p95", times.p95),
        time("p99", times.p99),
        time("p999", times.p999),
        time("max", times.max),
    ]
}
