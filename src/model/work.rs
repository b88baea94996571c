use std::ops::{AddAssign, Sub};

use serde::{Deserialize, Serialize};

macro_rules! work_counts {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// What kube-scheduler would have done, whatever shortcuts the simulation takes.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub(crate) struct WorkCounts {
            $($(#[$doc])* pub $field: u64,)*
        }

        /// [`WorkCounts`] as stored: null where the target cannot tell.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(crate) struct WorkFigures {
            $(pub $field: Option<u64>,)*
        }

        impl From<WorkCounts> for WorkFigures {
            fn from(counts: WorkCounts) -> Self {
                Self { $($field: Some(counts.$field),)* }
            }
        }

        impl AddAssign for WorkCounts {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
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
    attempts,
    /// Attempts that ended without a node to bind to.
    failed_attempts,
    /// Nodes that scans visited, the one that ends a scan included.
    nodes_filtered,
    nodes_scored,
    /// Times that DefaultPreemption ran, fruitless ones included.
    preemption_attempts,
    /// Times that it nominated a node.
    preemptions,
    victims,
    /// Nodes on which preemption tried removing pods.
    estimated_dry_runs,
    /// Nodes that spread and affinity walk before filtering and scoring.
    estimated_nodes_walked,
    /// Pods that they match against selectors on those walks.
    estimated_pods_walked,
}
