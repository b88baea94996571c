//! Reads traces: tables in CSV, JSON or the Standard Workload Format whose rows are the nodes or
//! the pods of a real cluster.
//!
//! `parse` turns a file into a [`Table`], and `layout` finds its columns. `nodes` and `pods` make
//! objects of the rows, and `timetable` decides when the pods arrive.

mod cells;
mod column;
mod json;
mod layout;
mod marks;
mod nodes;
mod parse;
mod pod_cells;
mod pod_columns;
mod pod_of_row;
mod pods;
mod shared_gpus;
mod spreadsheet;
mod swf;
mod table;
mod timetable;
mod totals;
mod varied_labels;

pub(super) use nodes::read_nodes;
pub(super) use parse::Mapping;
pub(super) use pods::{TracedPods, read_pods};
pub(super) use shared_gpus::{check_nodes_share_gpus, shared_gpus_plugin};
pub(super) use table::Table;
pub(super) use timetable::{inflated, jobs_of_rows, replayed};

/// The resource that counts whole GPUs.
pub(super) const GPU: &str = "nvidia.com/gpu";
/// The resource that counts thousandths of a GPU, where pods share GPUs.
pub(super) const GPU_MILLI: &str = "schedbench/gpu-milli";
/// The label that says how many GPUs a pod's thousandths are spread over.
pub(super) const GPU_COUNT_LABEL: &str = "schedbench/gpus";
/// The label that names the model of a node's GPUs.
pub(super) const GPU_MODEL_LABEL: &str = "nvidia.com/gpu.product";

/// How many units of [`GPU_MILLI`] make one GPU.
const THOUSANDTHS_PER_GPU: u128 = 1000;
