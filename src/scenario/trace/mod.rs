//! Nodes and pods from the rows of CSV or JSON Lines.

mod cells;
mod footer;
mod layout;
mod nodes;
mod pods;
mod spreadsheet;
mod table;
mod timetable;

pub(super) use layout::name_and_unit;
pub(super) use nodes::read_nodes;
pub(super) use pods::read_pods;
pub(super) use table::Table;
pub(super) use timetable::{inflated, replayed};

pub(super) const GPU: &str = "nvidia.com/gpu";
pub(super) const GPU_MILLI: &str = "schedbench/gpu-milli";
pub(super) const GPU_COUNT_LABEL: &str = "schedbench/gpus";
pub(super) const GPU_MODEL_LABEL: &str = "nvidia.com/gpu.product";
