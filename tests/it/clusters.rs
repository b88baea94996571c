//! Scenarios that start from a user's own data.

mod anonymizing;
mod snapshots;
mod trace_mappings;
mod traces;
