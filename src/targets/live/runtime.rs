//! The async runtime on which all live work runs.

use tokio::runtime::{Builder, Runtime};

use crate::base::{Error, Result};

/// Builds a runtime with one thread, so that the driver, the in-memory API server and the mock
/// extenders take at most one core from the scheduler, and pass work on without waking another
/// thread.
pub(super) fn runtime() -> Result<Runtime> {
    let runtime = Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| Error::run(format!("cannot start the async runtime: {error}")))
}
