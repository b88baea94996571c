//! Retries a pod's creation while admission does not yet know a PriorityClass that the run has just
//! created.

use std::time::{Duration, Instant};

use hyper::StatusCode;

use crate::targets::live::client::{ApiError, ApiResult};

const TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(10);

/// Calls `create`, which creates a pod, and calls it again while the API server's cache lacks the
/// pod's PriorityClass.
pub(crate) async fn retry_until_class_is_known<T, F: Future<Output = ApiResult<T>>>(
    create: impl Fn() -> F,
) -> ApiResult<T> {
    let started = Instant::now();
    loop {
        match create().await {
            Err(error) if lacks_class_of_run(&error) && started.elapsed() < TIMEOUT => {
                tokio::time::sleep(PAUSE).await
            }
            answer => return answer,
        }
    }
}

fn lacks_class_of_run(error: &ApiError) -> bool {
    error.is(StatusCode::FORBIDDEN)
        && error
            .message
            .contains("no PriorityClass with name schedbench-")
}
