//! Names the figures of a run, for gates (a scenario's `expect` checks), comparisons and reports. A
//! *figure* is one number in a run's results. A *metric* is a figure's name, such as
//! `groups.web.latency.p99`: its dotted path in the run's JSON, in which an item of a list goes by
//! its `name`.
//!
//! `declarations` states every figure once, with its name, its unit, whether higher or lower is
//! better, and its value. A name is parsed against those declarations into a [`Metric`], and
//! [`RunFigures`] gives that metric's value in one run.

mod declarations;
mod job_declarations;
mod metric;
mod parse;
mod properties;
mod run_figures;
#[cfg(test)]
mod tests;
mod time_declarations;
mod tree;
pub(super) mod usual_items;
mod workload_declarations;

pub(crate) use metric::Metric;
pub(super) use properties::{Availability, Direction, Period};
pub(crate) use properties::{List, Topic};
pub(crate) use run_figures::RunFigures;
