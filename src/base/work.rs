//! Counts of the work that kube-scheduler does, such as attempts and nodes filtered. The cost model
//! turns them into simulated time, and the results report them.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Sub};

use serde::{Deserialize, Serialize};

use super::Span;

/// The counts of stored results, by their names in camel case. They are read through this, because
/// the compiler takes many minutes to optimise a derived reader of so many optional numbers.
type StoredCounts = BTreeMap<String, Option<u64>>;

#[inline(never)]
fn stored_count(stored: &StoredCounts, field: &str) -> Option<u64> {
    let letters = field.replace('_', "");
    *stored
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(&letters))?
        .1
}

/// Declares [`WorkCounts`] and [`WorkFigures`] from the counts that a real scheduler reports too,
/// and those that only the simulation estimates.
macro_rules! work_counts {
    (
        counted { $($(#[$counted_doc:meta])* $counted:ident,)* }
        estimated { $($(#[$estimated_doc:meta])* $estimated:ident,)* }
    ) => {
        work_counts! { $($(#[$counted_doc])* $counted,)* $($(#[$estimated_doc])* $estimated,)* }

        impl WorkFigures {
            /// Clears every estimate, for targets other than the simulation, which make none.
            pub fn forget_estimates(&mut self) {
                $(self.$estimated = None;)*
            }
        }
    };
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// What kube-scheduler would have done, whatever shortcuts the simulation takes.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub(crate) struct WorkCounts {
            $($(#[$doc])* pub $field: u64,)*
        }

        /// [`WorkCounts`] as the results store them. A count is null if the target cannot measure
        /// it.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(from = "StoredCounts", rename_all = "camelCase")]
        pub(crate) struct WorkFigures {
            $(pub $field: Option<u64>,)*
        }

        impl From<StoredCounts> for WorkFigures {
            #[inline(never)]
            fn from(stored: StoredCounts) -> Self {
                Self { $($field: stored_count(&stored, stringify!($field)),)* }
            }
        }

        impl From<WorkCounts> for WorkFigures {
            fn from(counts: WorkCounts) -> Self {
                Self { $($field: Some(counts.$field),)* }
            }
        }

        impl WorkFigures {
            /// Returns the counts, or `None` if any of them is unknown.
            #[cfg(feature = "cli")]
            pub fn counts(self) -> Option<WorkCounts> {
                Some(WorkCounts { $($field: self.$field?,)* })
            }
        }

        impl AddAssign for WorkCounts {
            #[inline]
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }

        impl WorkCounts {
            pub fn times(self, factor: u64) -> Self {
                Self { $($field: self.$field.saturating_mul(factor),)* }
            }
        }

        impl Sub for WorkCounts {
            type Output = Self;
            fn sub(self, earlier: Self) -> Self {
                Self { $($field: self.$field - earlier.$field,)* }
            }
        }
    };
}

work_counts! {
    counted {
        /// Scheduling attempts, whatever their outcome.
        attempts,
        /// Attempts that ended without a node to bind to.
        failed_attempts,
        /// Nodes that were filtered, including the feasible node beyond the wanted number that ends
        /// a scan.
        nodes_filtered,
        /// Feasible nodes, in the attempts that found more than one.
        nodes_scored,
        /// Times that DefaultPreemption ran, whether or not it found a node.
        preemption_attempts,
        /// Times that DefaultPreemption nominated a node.
        preemptions,
        /// Pods that preemption chose to remove.
        victims,
    }
    estimated {
        /// Nodes on which preemption tried removing pods.
        estimated_dry_runs,
        /// Filter runs and preemption dry runs on nodes that had pods nominated to them.
        estimated_nodes_contested,
        /// Nodes that topology spreading and pod affinity visit to count pods, before filtering and
        /// scoring.
        estimated_nodes_walked,
        /// Pods on the nodes that spreading and pod affinity visit.
        estimated_pods_walked,
        /// Visited pods that are in the incoming pod's namespace, so that their labels have to be
        /// read.
        estimated_pods_compared,
        /// Matches of an affinity term with a pod, the incoming one or one on a node.
        estimated_terms_matched,
        /// Topology domains that spread constraints keep a count for.
        estimated_domains,
        /// Scored nodes, counted once for each of node affinity, spreading and pod affinity that
        /// scored them.
        estimated_rule_scores,
        /// Filtered nodes, once for each of the pod's volumes that may need attaching.
        estimated_claim_checks,
        /// In-tree volumes, of the pod or on a filtered node, that are turned into CSI ones to be
        /// counted against limits.
        estimated_volumes_translated,
        /// Calls to extenders that the cycle waits for.
        estimated_extender_calls,
        /// Node names in calls to extenders and in their replies. This count and the next two leave
        /// out the calls to a mock that sets its own delay for the payload.
        estimated_extender_names,
        /// Whole Node objects in calls to extenders and in their replies.
        estimated_extender_nodes,
        /// Bytes in calls to extenders and in their replies.
        estimated_extender_bytes,
        /// Writes to the API server, by the scheduler and the claim controller, for the resource
        /// claims of pods that found their devices.
        estimated_claim_writes,
        /// Devices in use, which are listed in each attempt that has to allocate some.
        estimated_devices_listed,
        /// Nodes on which the allocator searched for devices.
        estimated_device_searches,
        /// ResourceSlices that were looked at to find those of a node.
        estimated_slices_scanned,
        /// Devices in the slices of the searched nodes.
        estimated_devices_read,
        /// Evaluations of a CEL selector on a device.
        estimated_selector_runs,
        /// Levels that the searches entered, and devices that they looked at.
        estimated_search_steps,
        /// Milliseconds that the cycle waited for searches that ran into `filterTimeout`.
        estimated_timeout_millis,
    }
}

/// The part of one attempt's work that is for resource claims.
#[derive(Default)]
pub(crate) struct DeviceWork {
    pub claim_writes: u64,
    pub devices_listed: u64,
    pub searches: u64,
    pub slices_scanned: u64,
    pub devices_read: u64,
    pub selector_runs: u64,
    pub steps: u64,
    /// How long the cycle waited for searches that timed out. Those are in no other count.
    pub waited: Span,
}

impl DeviceWork {
    pub fn add_to(&self, work: &mut WorkCounts) {
        work.estimated_claim_writes += self.claim_writes;
        work.estimated_devices_listed += self.devices_listed;
        work.estimated_device_searches += self.searches;
        work.estimated_slices_scanned += self.slices_scanned;
        work.estimated_devices_read += self.devices_read;
        work.estimated_selector_runs += self.selector_runs;
        work.estimated_search_steps += self.steps;
        work.estimated_timeout_millis += self.waited.nanos().div_ceil(1_000_000);
    }
}
