//! When the queue's periodic flush retries a pod.

use crate::base::{Moment, Span};

/// How often the flush looks for pods that have been unschedulable too long.
pub(super) const FLUSH_PERIOD: Span = Span::from_secs(30);
/// After this long, the flush requeues an unschedulable pod even though no event has helped it.
pub(super) const MAX_TIME_UNSCHEDULABLE: Span = Span::from_secs(300);
/// A pod that is rejected just after one flush is requeued by the flush that comes so much later.
pub(crate) const RETRY_PERIOD: Span = Span::from_secs(330);

/// Returns the time of the flush that requeues a pod which was rejected at `rejected`.
pub(super) fn first_flush_for(rejected: Moment) -> Moment {
    (rejected + MAX_TIME_UNSCHEDULABLE).floor(FLUSH_PERIOD) + FLUSH_PERIOD
}
