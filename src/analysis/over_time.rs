//! Works on a run's timeline for the reports: takes quantiles of its throughput, and reduces it to
//! as many points as a chart can show.

use crate::results::Timeline;

/// Returns a quantile of binds per second, sampled about once a second within `spans`, each of
/// which is a start and an end in seconds.
///
/// As in scheduler_perf, the partly idle samples at either end of a span's binds do not count. The
/// result is `None` if that leaves no sample.
pub(crate) fn throughput_quantile(
    timeline: &Timeline,
    spans: &[(f64, f64)],
    quantile: f64,
) -> Option<f64> {
    let intervals_per_sample = ((1.0 / timeline.interval).round() as usize).max(1);
    let sample_seconds = intervals_per_sample as f64 * timeline.interval;
    let index_at =
        |seconds: f64| ((seconds / timeline.interval).ceil() as usize).min(timeline.binds.len());
    let mut rates = Vec::new();
    for &(start, end) in spans {
        let Some(binds) = timeline.binds.get(index_at(start)..index_at(end)) else {
            continue;
        };
        for sample in between_first_and_last_bind(binds).chunks_exact(intervals_per_sample) {
            rates.push(sample.iter().sum::<u64>() as f64 / sample_seconds);
        }
    }
    rates.sort_by(f64::total_cmp);
    let rank = ((quantile * rates.len() as f64).ceil() as usize).max(1);
    rates.get(rank - 1).copied()
}

/// Returns the intervals that lie strictly between the first and the last that have a bind.
fn between_first_and_last_bind(binds: &[u64]) -> &[u64] {
    let first = binds.iter().position(|count| *count > 0);
    let last = binds.iter().rposition(|count| *count > 0);
    match (first, last) {
        (Some(first), Some(last)) if first < last => &binds[first + 1..last],
        _ => &[],
    }
}

/// Returns the timeline with neighbouring intervals merged, so that it has at most `max_intervals`.
pub(crate) fn coarsened(timeline: &Timeline, max_intervals: usize) -> Timeline {
    let merged = timeline.binds.len().div_ceil(max_intervals).max(1);
    let sum = |counts: &[u64]| counts.iter().sum::<u64>();
    let peak = |counts: &[u64]| counts.iter().copied().max().unwrap_or(0);
    let longest = |times: &[Option<f64>]| times.iter().flatten().copied().reduce(f64::max);
    let latency_mean = timeline
        .latency_mean
        .chunks(merged)
        .zip(timeline.binds.chunks(merged))
        .map(|(means, binds)| mean_weighted_by_binds(means, binds))
        .collect();
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let usage = timeline.usage.iter();
    let usage =
        usage.map(|(name, values)| (name.clone(), values.chunks(merged).map(mean).collect()));
    Timeline {
        interval: timeline.interval * merged as f64,
        binds: timeline.binds.chunks(merged).map(sum).collect(),
        failed_attempts: timeline.failed_attempts.chunks(merged).map(sum).collect(),
        extender_errors: timeline.extender_errors.chunks(merged).map(sum).collect(),
        pending: timeline.pending.chunks(merged).map(peak).collect(),
        latency_mean,
        latency_max: timeline.latency_max.chunks(merged).map(longest).collect(),
        usage: usage.collect(),
    }
}

/// Combines the mean latencies of several intervals. Returns `None` if they have no binds.
fn mean_weighted_by_binds(means: &[Option<f64>], binds: &[u64]) -> Option<f64> {
    let total: f64 = means
        .iter()
        .zip(binds)
        .map(|(mean, binds)| mean.unwrap_or(0.0) * *binds as f64)
        .sum();
    let mean = total / binds.iter().sum::<u64>() as f64;
    mean.is_finite().then_some(mean)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_ends_are_no_samples_but_idle_gaps_are() {
        let timeline = Timeline {
            interval: 0.5,
            binds: vec![0, 1, 5, 5, 0, 0, 10, 10, 2, 0],
            ..Timeline::default()
        };
        let rate_at = |quantile| throughput_quantile(&timeline, &[(0.0, 5.0)], quantile);
        assert_eq!(
            [0.0, 0.5, 0.99].map(rate_at),
            [Some(0.0), Some(10.0), Some(20.0)]
        );
        assert_eq!(throughput_quantile(&timeline, &[(0.0, 1.0)], 0.5), None);
    }

    #[test]
    fn coarsening_weighs_latency_by_binds() {
        let timeline = Timeline {
            interval: 1.0,
            binds: vec![1, 3, 0],
            latency_mean: vec![Some(2.0), Some(6.0), None],
            ..Timeline::default()
        };
        let coarse = coarsened(&timeline, 2);
        assert_eq!(
            (coarse.interval, coarse.binds, coarse.latency_mean),
            (2.0, vec![4, 0], vec![Some(5.0), None])
        );
    }
}
