//! Summarises the counters and histograms of a scrape by their labels, for a run's results.

use std::collections::BTreeMap;

use super::text::{Sample, Scrape};
use crate::results::live::{Tally, Timing};

/// One bucket of a Prometheus histogram.
#[derive(Clone, Copy, Default)]
struct Bucket {
    upper_bound: f64,
    /// How many observations were at most `upper_bound`, including those of the lower buckets.
    cumulative_count: f64,
}

impl Scrape {
    /// Returns a metric's count for each combination of values of `labels`, unless that count is
    /// zero.
    pub fn tallies(&self, metric: &str, labels: &[&str]) -> Vec<Tally> {
        let mut tallies = Vec::new();
        for (name, count) in self.sums_by(metric, labels) {
            if count > 0.0 {
                tallies.push(Tally {
                    name,
                    count: count as u64,
                });
            }
        }
        tallies
    }

    /// Returns a histogram's mean and percentiles for each combination of values of `labels`.
    pub fn timings(&self, histogram: &str, labels: &[&str]) -> Vec<Timing> {
        let totals = self.sums_by(&format!("{histogram}_sum"), labels);
        let bucket_labels = [labels, &["le"]].concat();
        let bucket_counts = self.sums_by(&format!("{histogram}_bucket"), &bucket_labels);
        let mut timings = Vec::new();
        for Tally { name, count } in self.tallies(&format!("{histogram}_count"), labels) {
            let buckets = buckets_of(&name, &bucket_counts);
            let [p50, p90, p99, max] =
                [0.5, 0.9, 0.99, 1.0].map(|share| value_at_rank(&buckets, share * count as f64));
            let total = totals.get(&name).copied().unwrap_or_default();
            timings.push(Timing {
                name,
                count,
                total,
                mean: total / count as f64,
                p50,
                p90,
                p99,
                max,
            });
        }
        timings
    }

    /// Adds up the samples of a metric that have the same [`series_name`].
    pub fn sums_by(&self, metric: &str, labels: &[&str]) -> BTreeMap<String, f64> {
        let mut sums = BTreeMap::new();
        for sample in self.samples(metric) {
            *sums.entry(series_name(sample, labels)).or_default() += sample.value;
        }
        sums
    }
}

/// Joins the sample's values of `labels` with slashes, as in `NodeAffinity/Filter`.
fn series_name(sample: Sample, labels: &[&str]) -> String {
    let values = labels.iter().map(|label| sample.label(label).unwrap_or(""));
    values.collect::<Vec<_>>().join("/")
}

/// Returns the buckets of one series in rising order. The keys of `bucket_counts` are
/// `SERIES/UPPER_BOUND`.
fn buckets_of(series: &str, bucket_counts: &BTreeMap<String, f64>) -> Vec<Bucket> {
    let mut buckets = Vec::new();
    for (key, count) in bucket_counts {
        if let Some((name, bound)) = key.rsplit_once('/')
            && name == series
            && let Ok(upper_bound) = bound.parse()
        {
            buckets.push(Bucket {
                upper_bound,
                cumulative_count: *count,
            });
        }
    }
    buckets.sort_by(|left, right| left.upper_bound.total_cmp(&right.upper_bound));
    buckets
}

/// Estimates the observation of this rank by linear interpolation within its bucket. Returns `None`
/// if that bucket has no upper bound.
fn value_at_rank(buckets: &[Bucket], rank: f64) -> Option<f64> {
    let index = buckets
        .iter()
        .position(|bucket| bucket.cumulative_count >= rank)?;
    let bucket = buckets[index];
    if !bucket.upper_bound.is_finite() {
        return None;
    }
    let previous = buckets[..index].last().copied().unwrap_or_default();
    let width = bucket.upper_bound - previous.upper_bound;
    let rank_in_bucket = rank - previous.cumulative_count;
    let count_in_bucket = bucket.cumulative_count - previous.cumulative_count;
    Some(previous.upper_bound + width * rank_in_bucket / count_in_bucket)
}
