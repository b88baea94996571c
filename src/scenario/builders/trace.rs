//! The builder of a `trace` step.

use std::path::Path;

use serde::Serialize;

use super::manifest::to_json;
use crate::input::{ShortOrLong, Written};
use crate::scenario::spec::{
    ColumnId, ColumnSpec, ColumnWithUnit, DecimalMark, InflateSpec, InlineTable, NodeColumnsSpec,
    RowFilter, Share, TableSpec, TotalRows, TraceSpec,
};
use crate::scenario::trace;

/// Nodes and pods from the rows of CSV, JSON or the Standard Workload Format.
/// The columns of Alibaba's openb trace are
/// recognized without a mapping.
///
/// ```
/// use schedbench::{Runner, Scenario, Trace};
///
/// let trace = Trace::new("jobs")
///     .nodes_text("name,cpu,memory\nbig,16,64Gi")
///     .pods_text("cpu,memory\n2,1Gi\n2,4Gi")
///     .inflate("cpu", 1.5);
/// let run = Runner::new().run(&Scenario::new("overfull").step(trace))?;
/// assert_eq!(run.metric("pods.created"), Some(12.0));
/// assert_eq!(run.metric("pods.scheduled"), Some(8.0));
/// # Ok::<(), schedbench::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Trace(pub(super) TraceSpec);

/// A column of a [`Trace`]'s table. A name converts into one.
#[derive(Clone, Debug)]
pub struct Column(ColumnSpec);

impl Column {
    /// A column of bare numbers in a unit: such as `m` or `Mi` for a request, and `ms` or `h` for a
    /// time.
    pub fn with_unit(name: &str, unit: &str) -> Self {
        Self::from(name).unit(unit)
    }

    /// The column with this number, counting from 1, in a table that has no header.
    pub fn number(number: usize) -> Self {
        Self(ShortOrLong::Short(ColumnId::Number(number)))
    }

    /// States the unit of the column's bare numbers.
    pub fn unit(self, unit: &str) -> Self {
        Self(ShortOrLong::Long(ColumnWithUnit {
            unit: unit.to_owned(),
            ..self.0.long_form()
        }))
    }

    /// Takes the column's amounts for those of all the pods of a row together.
    pub fn total(self) -> Self {
        Self(ShortOrLong::Long(ColumnWithUnit {
            total: true,
            ..self.0.long_form()
        }))
    }
}

impl From<&str> for Column {
    fn from(name: &str) -> Self {
        Self(ShortOrLong::Short(ColumnId::Name(name.to_owned())))
    }
}

fn table_in_file(path: &Path) -> TableSpec {
    ShortOrLong::Short(path.to_string_lossy().into_owned())
}

fn inline_table(text: &str) -> TableSpec {
    ShortOrLong::Long(InlineTable {
        text: text.to_owned(),
    })
}

impl Trace {
    /// The resource of whole GPUs.
    pub const GPU: &str = trace::GPU;
    /// With [`share_gpus`](Self::share_gpus), the resource of thousandths of a GPU, summed over a
    /// pod's GPUs.
    pub const GPU_MILLI: &str = trace::GPU_MILLI;
    /// With [`share_gpus`](Self::share_gpus), the pod label that says how many GPUs its thousandths
    /// are spread over.
    pub const GPU_COUNT_LABEL: &str = trace::GPU_COUNT_LABEL;
    /// The node label that names its model of GPU.
    pub const GPU_MODEL_LABEL: &str = trace::GPU_MODEL_LABEL;

    /// An empty trace, whose node group and pod group are both called `name`.
    pub fn new(name: &str) -> Self {
        Self(TraceSpec {
            name: name.to_owned(),
            ..TraceSpec::default()
        })
    }

    /// Creates a node for each row of a file.
    pub fn nodes_file(mut self, path: impl AsRef<Path>) -> Self {
        self.0.nodes = Some(table_in_file(path.as_ref()));
        self
    }

    /// Creates a node for each row of `text`.
    pub fn nodes_text(mut self, text: &str) -> Self {
        self.0.nodes = Some(inline_table(text));
        self
    }

    /// Creates a pod for each row of a file.
    pub fn pods_file(mut self, path: impl AsRef<Path>) -> Self {
        self.0.pods = Some(table_in_file(path.as_ref()));
        self
    }

    /// Creates a pod for each row of `text`.
    pub fn pods_text(mut self, text: &str) -> Self {
        self.0.pods = Some(inline_table(text));
        self
    }

    /// The column that says when a pod arrives.
    pub fn arrival_from(mut self, column: impl Into<Column>) -> Self {
        self.0.columns.arrival = Some(column.into().0);
        self
    }

    /// The column that says how long a pod runs once bound.
    pub fn duration_from(mut self, column: impl Into<Column>) -> Self {
        self.0.columns.duration = Some(column.into().0);
        self
    }

    /// The columns that say when a pod began to run and when it ended, in place of a duration.
    pub fn span_from(mut self, start: impl Into<Column>, end: impl Into<Column>) -> Self {
        self.0.columns.start = Some(start.into().0);
        self.0.columns.end = Some(end.into().0);
        self
    }

    /// The column of priorities.
    pub fn priority_from(mut self, column: impl Into<Column>) -> Self {
        self.0.columns.priority = Some(column.into().0);
        self
    }

    /// The column of namespaces.
    pub fn namespace_from(mut self, column: impl Into<Column>) -> Self {
        self.0.columns.namespace = Some(column.into().0);
        self
    }

    /// The column that says how much of a resource a pod requests.
    pub fn request_from(mut self, resource: &str, column: impl Into<Column>) -> Self {
        self.0
            .columns
            .requests
            .insert(resource.to_owned(), column.into().0);
        self
    }

    /// The column that holds the values of a label.
    pub fn label_from(mut self, key: &str, column: impl Into<Column>) -> Self {
        self.0
            .columns
            .labels
            .insert(key.to_owned(), column.into().0);
        self
    }

    /// The column that says how many pods a row stands for.
    pub fn count_from(mut self, column: impl Into<Column>) -> Self {
        self.0.columns.count = Some(column.into().0);
        self
    }

    /// The column that makes each row a job of so many pods, which runs once all of them are bound.
    pub fn workers_from(mut self, column: impl Into<Column>) -> Self {
        self.0.columns.workers = Some(column.into().0);
        self
    }

    /// Sets whether the scheduler is asked to place the workers of each row all together or not at
    /// all, as it is by default.
    pub fn gang(mut self, is_gang: bool) -> Self {
        self.0.gang = Some(is_gang);
        self
    }

    /// The column whose values each get a group of their own in the results, called `NAME/VALUE`.
    pub fn group_from(mut self, column: impl Into<Column>) -> Self {
        self.0.columns.group = Some(column.into().0);
        self
    }

    /// Makes pods of only those rows that have one of `values` in a column.
    pub fn only(mut self, column: impl Into<Column>, values: &[&str]) -> Self {
        self.0.columns.only = Some(RowFilter {
            column: column.into().0.long_form().column,
            values: values.iter().map(|value| (*value).to_owned()).collect(),
        });
        self
    }

    /// Names all columns of a table of pods that has no header.
    pub fn header(mut self, names: &[&str]) -> Self {
        self.0.columns.header = names.iter().map(|name| (*name).to_owned()).collect();
        self
    }

    /// Names all columns of a table of nodes that has no header.
    pub fn node_header(mut self, names: &[&str]) -> Self {
        self.node_columns().header = names.iter().map(|name| (*name).to_owned()).collect();
        self
    }

    /// The column of the nodes' names.
    pub fn node_name_from(mut self, column: impl Into<Column>) -> Self {
        self.node_columns().name = Some(column.into().0);
        self
    }

    /// The column that says how much of a resource a node has.
    pub fn node_capacity_from(mut self, resource: &str, column: impl Into<Column>) -> Self {
        self.node_columns()
            .capacity
            .insert(resource.to_owned(), column.into().0);
        self
    }

    /// The column that holds the values of a node label.
    pub fn node_label_from(mut self, key: &str, column: impl Into<Column>) -> Self {
        self.node_columns()
            .labels
            .insert(key.to_owned(), column.into().0);
        self
    }

    fn node_columns(&mut self) -> &mut NodeColumnsSpec {
        self.0.node_columns.get_or_insert_default()
    }

    /// How much of a resource a node has if its row does not say, such as `256Gi`.
    pub fn node_capacity(mut self, resource: &str, amount: &str) -> Self {
        self.0
            .node_capacity
            .insert(resource.to_owned(), Written::parse(amount));
        self
    }

    /// Starts every pod from a Pod or a workload's pod template: anything that serializes to one,
    /// or a path.
    pub fn template(mut self, manifest: impl Serialize) -> Self {
        self.0.template = Some(to_json(manifest));
        self
    }

    /// Reads a cell with this text, such as `None`, as an empty one.
    pub fn empty_cell(mut self, text: &str) -> Self {
        self.0.empty_cells.push(text.to_owned());
        self
    }

    /// Says how to read a number such as `1.024`.
    pub fn decimal_mark(mut self, mark: DecimalMark) -> Self {
        self.0.decimal_mark = Some(mark);
        self
    }

    /// Says what becomes of the rows that may be totals.
    pub fn total_rows(mut self, choice: TotalRows) -> Self {
        self.0.total_rows = Some(choice);
        self
    }

    /// Accepts that [`speed`](Self::speed) also divides the time that a pod waits for others to
    /// finish. Without this, such a wait ends the run with an error.
    pub fn scale_waits(mut self) -> Self {
        self.0.scale_waits = true;
        self
    }

    /// Replays this many times faster: arrivals and durations are divided by it.
    pub fn speed(mut self, factor: f64) -> Self {
        self.0.speed = Some(factor);
        self
    }

    /// Shuffles the pods from the run's seed, then drops the last or appends random copies until
    /// they ask for `share` (1.3 is 130%) of what all nodes have of `resource`. They arrive at
    /// once, in that order, and never leave. A pod that takes part of a GPU counts as that part.
    pub fn inflate(mut self, resource: &str, share: f64) -> Self {
        self.0.inflate = Some(InflateSpec {
            resource: resource.to_owned(),
            to: Some(Share::as_number(share)),
        });
        self
    }

    /// Makes pods request [`GPU_MILLI`](Self::GPU_MILLI), which nodes then offer too. A trace with
    /// parts of GPUs needs either this or [`whole_gpus`](Self::whole_gpus).
    pub fn share_gpus(mut self) -> Self {
        self.0.share_gpus = Some(true);
        self
    }

    /// Gives a whole GPU to a pod that uses a part of one.
    pub fn whole_gpus(mut self) -> Self {
        self.0.share_gpus = Some(false);
        self
    }

    shared_setters!(measure, wait, timeout);
}
