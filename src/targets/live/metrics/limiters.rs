//! Warns when a rate limiter or an expired watch distorted a run's timings.

use crate::base::{Span, WarningCode, Warnings};
use crate::results::live::{ClientRecord, SchedulerMetrics};

/// A mean wait for the scheduler's own rate limiter of at least this many seconds is worth a
/// warning.
const MIN_WAIT_FOR_WARNING: f64 = 0.01;

pub(crate) fn warn_of_limiters(
    metrics: Option<&SchedulerMetrics>,
    client: ClientRecord,
    warnings: &mut Warnings,
) {
    if let Some(seconds) = metrics.and_then(mean_limiter_wait)
        && seconds >= MIN_WAIT_FOR_WARNING
    {
        let wait = Span::from_secs_f64(seconds);
        let advice = "raise or remove clientConnection.qps to measure the scheduler itself";
        let message = format!(
            "the scheduler's requests waited {wait} on average for its own rate limiter; {advice}"
        );
        warnings.raise(WarningCode::PacedByLimiter, message);
    }
    if client.throttled > 0 {
        let count = client.throttled;
        let advice = "the waits are part of the latencies";
        let message =
            format!("the API server throttled {count} of schedbench's requests; {advice}");
        warnings.raise(WarningCode::PacedByServer, message);
    }
    if client.relists > 0 {
        let message =
            "the watch of pods expired and they were listed again, so some binds were seen late";
        warnings.raise(WarningCode::WatchExpired, message);
    }
}

/// Returns the mean wait in seconds, or `None` if no request passed the limiter.
fn mean_limiter_wait(metrics: &SchedulerMetrics) -> Option<f64> {
    let mut requests = 0;
    let mut seconds = 0.0;
    for waits in &metrics.rate_limiter {
        requests += waits.count;
        seconds += waits.total;
    }
    (requests > 0).then(|| seconds / requests as f64)
}
