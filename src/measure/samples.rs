//! Collects durations in an HDR histogram, which gives percentiles in constant memory.

use base64::Engine;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Serializer, V2DeflateSerializer};

use crate::base::Span;
use crate::results::Summary;

const SIGNIFICANT_DIGITS: u8 = 3;

/// A histogram takes up to 300 KiB, and a scenario may measure thousands of small groups. So this
/// many samples are kept as they are.
const MAX_LISTED: usize = 256;

/// A histogram of times in nanoseconds. The total and the extremes are kept beside it, because its
/// buckets would make them inexact.
#[derive(Clone, Default)]
pub(crate) struct Samples {
    /// Each time with its count. This is empty once there is a histogram.
    listed: Vec<(Span, u64)>,
    histogram: Option<Histogram<u64>>,
    total_nanos: u128,
    /// The shortest and the longest time.
    extremes: Option<(Span, Span)>,
}

#[inline]
fn record_in(histogram: &mut Histogram<u64>, span: Span, count: u64) {
    // The histogram grows to take values of up to centuries. A larger value is counted in its top
    // bucket.
    if histogram.record_n(span.nanos(), count).is_err() {
        histogram.saturating_record_n(span.nanos(), count);
    }
}

/// Returns the time at a quantile of `total` sorted samples, by the histogram's rule for its rank.
fn listed_at(sorted: &[(Span, u64)], quantile: f64, total: u64) -> Option<Span> {
    let rank = (quantile * total as f64).ceil() as u64;
    let mut counted = 0;
    for &(time, count) in sorted {
        counted += count;
        if counted >= rank {
            return Some(time);
        }
    }
    None
}

impl Samples {
    fn histogram_of_listed(&self) -> Option<Histogram<u64>> {
        let mut histogram = Histogram::new(SIGNIFICANT_DIGITS).ok()?;
        for &(span, count) in &self.listed {
            record_in(&mut histogram, span, count);
        }
        Some(histogram)
    }

    /// Moves the listed samples into a histogram, unless there is one.
    fn make_histogram(&mut self) {
        if self.histogram.is_none() {
            self.histogram = self.histogram_of_listed();
            self.listed = Vec::new();
        }
    }

    #[inline]
    fn add(&mut self, span: Span, count: u64) {
        if let Some(histogram) = &mut self.histogram {
            return record_in(histogram, span, count);
        }
        self.listed.push((span, count));
        if self.listed.len() > MAX_LISTED {
            self.make_histogram();
        }
    }

    fn widen_extremes(&mut self, lowest: Span, highest: Span) {
        self.extremes = Some(match self.extremes {
            Some((min, max)) => (min.min(lowest), max.max(highest)),
            None => (lowest, highest),
        });
    }

    pub fn record(&mut self, span: Span) {
        self.record_many(span, 1);
    }

    #[inline]
    pub fn record_many(&mut self, span: Span, count: u64) {
        self.total_nanos += u128::from(span.nanos()) * u128::from(count);
        self.widen_extremes(span, span);
        self.add(span, count);
    }

    /// Adds all of `other`'s samples.
    pub fn merge(&mut self, other: &Self) {
        let Some((min, max)) = other.extremes else {
            return;
        };
        if self.extremes.is_none() {
            return self.clone_from(other);
        }
        self.total_nanos += other.total_nanos;
        self.widen_extremes(min, max);
        for &(span, count) in &other.listed {
            self.add(span, count);
        }
        if let Some(added) = &other.histogram {
            self.make_histogram();
            if let Some(histogram) = &mut self.histogram {
                // Adding fails only for a histogram that may not grow, and this one may.
                let _ = histogram.add(added);
            }
        }
    }

    pub fn summary(&self) -> Summary {
        let Some((min, max)) = self.extremes else {
            return Summary::default();
        };
        let of_listed = self
            .histogram
            .is_none()
            .then(|| self.histogram_of_listed())
            .flatten();
        let Some(histogram) = self.histogram.as_ref().or(of_listed.as_ref()) else {
            return Summary::default();
        };
        let mut sorted = self.listed.clone();
        sorted.sort_unstable();
        // The edge of a bucket may lie beyond the exact extremes.
        let seconds_at = |quantile| {
            // A search of the histogram would visit thousands of empty buckets.
            let nanos = match listed_at(&sorted, quantile, histogram.len()) {
                Some(time) => histogram.highest_equivalent(time.nanos()),
                None => histogram.value_at_quantile(quantile),
            };
            let time = Span::from_nanos(nanos);
            Some(time.clamp(min, max).seconds())
        };
        let mut encoded = Vec::new();
        let is_encoded = V2DeflateSerializer::new()
            .serialize(histogram, &mut encoded)
            .is_ok();
        Summary {
            count: histogram.len(),
            min: Some(min.seconds()),
            mean: Some(self.total_nanos as f64 / histogram.len() as f64 / 1e9),
            p50: seconds_at(0.5),
            p90: seconds_at(0.9),
            p95: seconds_at(0.95),
            p99: seconds_at(0.99),
            p999: seconds_at(0.999),
            max: Some(max.seconds()),
            histogram: is_encoded
                .then(|| base64::engine::general_purpose::STANDARD.encode(encoded)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listed_samples_have_the_summary_of_their_histogram() {
        for count in [1, 2, 10, 19, 20, 100, 256] {
            let mut listed = Samples::default();
            for index in 0..count {
                listed.record_many(
                    Span::from_nanos(index * 7919 % 257 * 1_000_003),
                    1 + index % 3,
                );
            }
            let mut counted = listed.clone();
            counted.make_histogram();
            assert_eq!(listed.summary(), counted.summary());
        }
    }
}
