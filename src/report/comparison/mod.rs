//! Presents a comparison that `analysis` has made: its table, its headline and the notes beside
//! them. Every format shares these.

mod headline;
mod notes;
mod table;
mod verdicts;

pub(super) use headline::{case_headline, worst_headline};
pub(super) use notes::{doubts, losses, method_notes, reasons_set_aside, regression, regressions};
pub(super) use table::table;
pub(super) use verdicts::{case_verdict, metric_verdict, worst_first};
