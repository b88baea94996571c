//! Decodes the latency histograms that results store, so that runs can be merged and any quantile
//! can be taken.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::Deserializer;

use crate::base::Span;
use crate::results::{Latency, Summary};

/// A distribution of times in seconds, in which pods that never bound rank last.
#[derive(Clone, Debug, Default)]
pub(crate) struct Latencies {
    /// The cumulative distribution, in ascending order of time.
    steps: Vec<Step>,
    /// The number of pods that never bound.
    censored: u64,
}

/// One step of the cumulative distribution, made from one histogram bucket.
#[derive(Clone, Copy, Debug)]
struct Step {
    seconds: f64,
    /// The number of samples in this step and all earlier ones.
    cumulative_samples: u64,
}

impl Latencies {
    /// Merges the samples of all `summaries`. Returns `None` if a histogram is missing or damaged.
    pub fn of<'a>(summaries: impl IntoIterator<Item = &'a Summary>) -> Option<Self> {
        let mut buckets = Vec::new();
        for summary in summaries.into_iter().filter(|summary| summary.count > 0) {
            let histogram = decode(summary.histogram.as_deref()?)?;
            // A bucket's upper edge may lie above the exact maximum.
            let longest = summary.max.unwrap_or(f64::INFINITY);
            for bucket in histogram.iter_recorded() {
                let upper_edge = Span::from_nanos(bucket.value_iterated_to()).seconds();
                buckets.push((upper_edge.min(longest), bucket.count_at_value()));
            }
        }
        buckets.sort_by(|(one, _), (other, _)| one.total_cmp(other));

        let mut steps = Vec::with_capacity(buckets.len());
        let mut cumulative_samples = 0u64;
        for (seconds, samples) in buckets {
            cumulative_samples = cumulative_samples.saturating_add(samples);
            steps.push(Step {
                seconds,
                cumulative_samples,
            });
        }
        Some(Self { steps, censored: 0 })
    }

    /// Like [`Self::of`], but also counts the pods that never bound.
    pub fn with_censored<'a>(
        latencies: impl IntoIterator<Item = &'a Latency> + Clone,
    ) -> Option<Self> {
        let mut merged = Self::of(
            latencies
                .clone()
                .into_iter()
                .map(|latency| &latency.samples),
        )?;
        for latency in latencies {
            merged = merged.and_censored(latency.censored);
        }
        Some(merged)
    }

    /// Counts this many more pods that never bound.
    pub fn and_censored(mut self, pods: u64) -> Self {
        self.censored = self.censored.saturating_add(pods);
        self
    }

    /// The number of pods that never bound.
    pub fn censored(&self) -> u64 {
        self.censored
    }

    /// The number of samples, without the pods that never bound.
    pub fn samples(&self) -> u64 {
        self.steps.last().map_or(0, |step| step.cumulative_samples)
    }

    /// The number of samples that took at most `seconds`.
    pub fn samples_up_to(&self, seconds: f64) -> u64 {
        let end = self.steps.partition_point(|step| step.seconds <= seconds);
        self.steps[..end]
            .last()
            .map_or(0, |step| step.cumulative_samples)
    }

    /// Returns a quantile by the nearest-rank method, or `None` if there are no pods. It is
    /// infinite where that rank is a pod that never bound.
    pub fn quantile(&self, quantile: f64) -> Option<f64> {
        /// Keeps a rank from being rounded up: 0.07 × 100 is a little over 7 in binary.
        const ROUNDING: f64 = 1e-9;

        let total = self.samples().saturating_add(self.censored);
        if total == 0 {
            return None;
        }
        let rank = ((quantile * total as f64 - ROUNDING).ceil() as u64).max(1);
        let index = self
            .steps
            .partition_point(|step| step.cumulative_samples < rank);
        Some(
            self.steps
                .get(index)
                .map_or(f64::INFINITY, |step| step.seconds),
        )
    }

    /// Returns each time with its number of samples, in ascending order.
    pub fn counts(&self) -> impl Iterator<Item = (f64, u64)> {
        let cumulative = self.steps.iter().map(|step| step.cumulative_samples);
        let earlier_samples = std::iter::once(0).chain(cumulative);
        self.steps
            .iter()
            .zip(earlier_samples)
            .map(|(step, earlier)| (step.seconds, step.cumulative_samples - earlier))
    }

    /// Returns the mean and the standard deviation, without the pods that never bound.
    pub fn mean_and_deviation(&self) -> (f64, f64) {
        let samples = self.samples().max(1) as f64;
        let total: f64 = self.counts().map(|(time, count)| time * count as f64).sum();
        let mean = total / samples;
        let squares: f64 = self
            .counts()
            .map(|(time, count)| (time - mean).powi(2) * count as f64)
            .sum();
        (mean, (squares / samples).sqrt())
    }
}

/// Decodes an HdrHistogram from base64.
fn decode(text: &str) -> Option<Histogram<u64>> {
    let bytes = STANDARD.decode(text).ok()?;
    Deserializer::new().deserialize(&mut bytes.as_slice()).ok()
}

/// Returns a summary of samples that took these numbers of milliseconds.
#[cfg(test)]
pub(super) fn summary_of_millis(millis: impl IntoIterator<Item = u64>) -> Summary {
    use hdrhistogram::serialization::{Serializer, V2DeflateSerializer};
    let mut histogram = Histogram::<u64>::new(3).unwrap();
    for time in millis {
        histogram.record(time * 1_000_000).unwrap();
    }
    let mut bytes = Vec::new();
    V2DeflateSerializer::new()
        .serialize(&histogram, &mut bytes)
        .unwrap();
    let seconds_at = |quantile| Some(histogram.value_at_quantile(quantile) as f64 / 1e9);
    Summary {
        count: histogram.len(),
        mean: Some(histogram.mean() / 1e9),
        p50: seconds_at(0.5),
        p99: seconds_at(0.99),
        max: seconds_at(1.0),
        histogram: Some(STANDARD.encode(bytes)),
        ..Summary::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_histograms_rank_all_their_samples() {
        let merged =
            Latencies::of(&[summary_of_millis(51..=100), summary_of_millis(1..=50)]).unwrap();
        let millis = |quantile| (merged.quantile(quantile).unwrap() * 1e3).round();
        assert_eq!([0.0, 0.07, 0.5, 1.0].map(millis), [1.0, 7.0, 50.0, 100.0]);
        assert_eq!(merged.samples_up_to(0.0105), 10);
    }

    #[test]
    fn a_damaged_histogram_gives_nothing() {
        let damaged = Summary {
            histogram: Some("AAAA".into()),
            ..summary_of_millis([1])
        };
        assert!(Latencies::of([&damaged]).is_none());
    }
}
