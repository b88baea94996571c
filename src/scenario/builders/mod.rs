//! The builders with which library users write a [`Scenario`] in Rust. They only collect settings
//! into the types of `spec`; all errors are reported together when the scenario runs.

/// Adds the setters that several steps share, to a builder whose spec has fields of these names.
macro_rules! shared_setters {
    ($($field:ident),*) => { $(shared_setters!(@$field);)* };
    (@measure) => {
        /// Sets whether the pods of this step count in the results. If no step asks to be measured,
        /// all pods count.
        pub fn measure(mut self, measure: bool) -> Self {
            self.0.measure = Some(measure);
            self
        }
    };
    (@startup) => {
        /// How long after its bind a pod counts as ready. At once by default.
        pub fn startup(mut self, startup: std::time::Duration) -> Self {
            self.0.startup = Some(startup.into());
            self
        }
    };
    (@wait) => {
        /// The state that the step waits for its pods to reach.
        /// [`Wait::Settled`](crate::Wait::Settled) by default.
        pub fn wait(mut self, wait: crate::Wait) -> Self {
            self.0.wait = Some(wait);
            self
        }
    };
    (@timeout) => {
        /// How long the step may wait without progress before the run fails. Ten minutes by
        /// default.
        pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
            self.0.timeout = Some(timeout.into());
            self
        }
    };
}

mod arrival;
mod create;
mod devices;
mod disruptions;
mod expect;
mod jobs;
mod manifest;
mod mix;
mod nodes;
mod pods;
mod scenario;
mod snapshot;
mod steps;
#[cfg(test)]
mod tests;
mod trace;

pub use arrival::Arrival;
pub use create::Create;
pub use devices::{Claim, Devices};
pub use disruptions::{Drain, Outage};
pub use expect::Expect;
pub use jobs::Jobs;
pub use nodes::Nodes;
pub use pods::{Affinity, Pods, Spread};
pub use scenario::Scenario;
pub use snapshot::Snapshot;
pub use steps::{Barrier, Churn, Delete, Patch, RollingUpdate, Step, Window};
pub use trace::{Column, Trace};
