//! Scenarios that start from a user's own data.

mod snapshots;
mod traces;
