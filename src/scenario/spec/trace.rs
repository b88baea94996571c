//! The settings of a `trace` step.

use indexmap::IndexMap;

use super::{Share, Wait};
use crate::base::Span;
use crate::input::{ShortOrLong, Written};

/// The path of a CSV or JSON Lines file, or `{text: …}` with its content.
pub(crate) type TableSpec = ShortOrLong<String, InlineTable>;

/// A column's name, or its name and unit.
pub(crate) type ColumnSpec = ShortOrLong<String, ColumnWithUnit>;

grammar! {
    /// Nodes and pods from the rows of tables.
    struct TraceSpec {
        /// The name of the trace's node group and of its pod group. Pods are named NAME-ROW,
        /// counting from 0.
        name: String,
        nodes: Option<TableSpec>,
        pods: Option<TableSpec>,
        /// Which columns of the pods' table hold what, where their names do not tell.
        columns: ColumnsSpec,
        /// Replay this many times faster: arrivals and durations are divided by it.
        speed: Option<f64>,
        /// Shuffle the pods and cut or copy them to a given demand. They then arrive at once and
        /// never leave.
        inflate: Option<InflateSpec>,
        /// Count GPUs in thousandths, as `schedbench/gpu-milli`, in place of whole ones.
        share_gpus: bool,
        /// Count these pods in the results. If no step asks to be measured, all pods count.
        measure: Option<bool>,
        /// The state that the step waits for its pods to reach. `settled` by default.
        wait: Option<Wait>,
        /// How long the wait may go without progress. 10m by default.
        timeout: Option<Written<Span>>,
    }

    /// A table that is written in the scenario itself.
    struct InlineTable {
        text: String,
    }

    /// The columns of a table of pods.
    struct ColumnsSpec {
        /// When the pod arrives: seconds, a duration, or a date and time. Only the differences
        /// between pods matter.
        arrival: Option<ColumnSpec>,
        /// How long the pod runs once bound. With an empty cell, it runs for ever.
        duration: Option<ColumnSpec>,
        /// When the pod ended, in place of a duration.
        end: Option<ColumnSpec>,
        /// When the pod began to run, if `end` is not to be counted from its arrival.
        start: Option<ColumnSpec>,
        priority: Option<ColumnSpec>,
        namespace: Option<ColumnSpec>,
        /// The column of each request, by resource name.
        requests: IndexMap<String, ColumnSpec>,
        /// The column of each label, by label key.
        labels: IndexMap<String, ColumnSpec>,
    }

    /// A column of bare numbers.
    struct ColumnWithUnit {
        column: String,
        /// The numbers' unit, such as `m` or `Mi` for a request, and `ms` or `h` for a time.
        unit: String,
    }

    /// The total demand that the pods are cut or copied to reach.
    struct InflateSpec {
        resource: String,
        /// The share of what all nodes have of the resource, such as 130% or 1.3.
        to: Option<Written<Share>>,
    }
}
