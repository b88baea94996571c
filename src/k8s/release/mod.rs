//! The releases of Kubernetes whose rules are simulated, with a file for each.

mod facts;
mod v1_34;

pub(crate) use facts::Release;

/// The release whose rules a run follows.
pub(crate) const DEFAULT_RELEASE: &Release = &v1_34::RELEASE;
