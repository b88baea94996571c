//! The settings of a `trace` step.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::{Share, Wait};
use crate::base::Span;
use crate::input::{ShortOrLong, Written};
use crate::k8s::Quantity;

/// The path of a CSV or JSON Lines file, or `{text: …}` with its content.
pub(crate) type TableSpec = ShortOrLong<String, InlineTable>;

/// A column, by itself or with its unit.
pub(crate) type ColumnSpec = ShortOrLong<ColumnId, ColumnWithUnit>;

/// A column's name, or in a table without a header its number, counting from 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "give a column's name, or its number")]
pub(crate) enum ColumnId {
    Number(usize),
    Name(String),
}

impl Default for ColumnId {
    fn default() -> Self {
        Self::Name(String::new())
    }
}

/// The mark before the decimals of a trace's numbers. The other mark may then set off thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum DecimalMark {
    /// Numbers are written like `1,024.5`.
    Point,
    /// Numbers are written like `1.024,5`.
    Comma,
}

/// What becomes of the rows of a trace that look like totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum TotalRows {
    /// They are passed over.
    Skip,
    /// They are pods or nodes like any other.
    Keep,
}

// Stored results identify their workload by a hash over the serialized steps. So an unset field is
// either left out, or serialized as it is in those results.
fn false_if_unset<S: Serializer>(value: &Option<bool>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(value.unwrap_or(false))
}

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
        /// Which columns of the nodes' table hold what, where their names do not tell.
        #[serde(skip_serializing_if = "Option::is_none")]
        node_columns: Option<NodeColumnsSpec>,
        /// What a node has of the resources that its row does not state.
        #[serde(skip_serializing_if = "IndexMap::is_empty")]
        node_capacity: IndexMap<String, Written<Quantity>>,
        /// A Pod, or a workload with a pod template, that every pod starts from: inline or as a
        /// path.
        #[serde(skip_serializing_if = "Option::is_none")]
        template: Option<Value>,
        /// The texts that stand for an empty cell, such as `None`.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        empty_cells: Vec<String>,
        /// Needed where a number such as 1.024 can be read in two ways.
        #[serde(skip_serializing_if = "Option::is_none")]
        decimal_mark: Option<DecimalMark>,
        /// Needed where a row may be a total.
        #[serde(skip_serializing_if = "Option::is_none")]
        total_rows: Option<TotalRows>,
        /// Replay this many times faster: arrivals and durations are divided by it.
        speed: Option<f64>,
        /// Accept that `speed` also divides the time that a pod waits for others to finish.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        scale_waits: bool,
        /// Shuffle the pods and cut or copy them to a given demand. They then arrive at once and
        /// never leave.
        inflate: Option<InflateSpec>,
        /// Count GPUs in thousandths, as `schedbench/gpu-milli`, in place of whole ones. Needed
        /// where a pod uses a part of a GPU.
        #[serde(serialize_with = "false_if_unset")]
        share_gpus: Option<bool>,
        /// Ask the scheduler to place the `workers` of each row all together or not at all. True by
        /// default.
        #[serde(skip_serializing_if = "Option::is_none")]
        gang: Option<bool>,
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
        /// The names of all columns in order, for a table that has no header.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        header: Vec<String>,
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
        /// How many pods the row stands for.
        #[serde(skip_serializing_if = "Option::is_none")]
        count: Option<ColumnSpec>,
        /// Makes the row a job of so many pods, which runs once all of them are bound.
        #[serde(skip_serializing_if = "Option::is_none")]
        workers: Option<ColumnSpec>,
        /// Each value of this column gets a group of its own in the results.
        #[serde(skip_serializing_if = "Option::is_none")]
        group: Option<ColumnSpec>,
        /// Make pods of only those rows that have one of some values in a column.
        #[serde(skip_serializing_if = "Option::is_none")]
        only: Option<RowFilter>,
        /// The column of each request, by resource name.
        requests: IndexMap<String, ColumnSpec>,
        /// The column of each label, by label key.
        labels: IndexMap<String, ColumnSpec>,
    }

    /// The rows that have one of `values` in a column.
    struct RowFilter {
        column: ColumnId,
        values: Vec<String>,
    }

    /// The columns of a table of nodes.
    struct NodeColumnsSpec {
        /// The names of all columns in order, for a table that has no header.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        header: Vec<String>,
        name: Option<ColumnSpec>,
        /// The column of each resource, by its name.
        capacity: IndexMap<String, ColumnSpec>,
        /// The column of each label, by label key.
        labels: IndexMap<String, ColumnSpec>,
    }

    /// A column of bare numbers.
    struct ColumnWithUnit {
        column: ColumnId,
        /// The numbers' unit, such as `m`, `%`, `Mi` or `4Ki` for an amount, and `ms`, `h` or
        /// `date` for a time.
        unit: String,
        /// The amount is that of all the row's pods together, and is divided among them.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        total: bool,
    }

    /// The total demand that the pods are cut or copied to reach.
    struct InflateSpec {
        resource: String,
        /// The share of what all nodes have of the resource, such as 130% or 1.3.
        to: Option<Written<Share>>,
    }
}

impl ColumnsSpec {
    pub fn all(&self) -> impl Iterator<Item = &ColumnSpec> {
        let single = [
            &self.arrival,
            &self.duration,
            &self.end,
            &self.start,
            &self.priority,
            &self.namespace,
            &self.count,
            &self.workers,
            &self.group,
        ];
        let by_key = self.requests.values().chain(self.labels.values());
        single.into_iter().flatten().chain(by_key)
    }
}

impl NodeColumnsSpec {
    pub fn all(&self) -> impl Iterator<Item = &ColumnSpec> {
        let by_key = self.capacity.values().chain(self.labels.values());
        self.name.iter().chain(by_key)
    }
}

impl ColumnSpec {
    pub fn long_form(&self) -> ColumnWithUnit {
        match self {
            Self::Short(column) => ColumnWithUnit {
                column: column.clone(),
                ..ColumnWithUnit::default()
            },
            Self::Long(long) => long.clone(),
        }
    }
}
