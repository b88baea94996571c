//! The workloads of Kubernetes' scheduler_perf benchmark: their fields, their Go templates, and how
//! their ops are lowered (translated) into the ops that a schedbench run executes. `format` finds
//! the workloads in a file.

mod amount_pattern;
mod blueprint;
mod file;
mod go_escapes;
mod go_functions;
pub(crate) mod go_template;
mod lowering;
mod objects;
mod pods;
mod threshold;
mod workload;

pub(super) use file::Case;
pub(super) use lowering::lower;
pub(super) use threshold::Threshold;
pub(super) use workload::PerfWorkload;
