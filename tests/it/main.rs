//! Tests of the product as users meet it: through the builders and through the program.
#![cfg(feature = "cli")]

mod background;
mod clusters;
mod cost_models;
mod decisions;
mod devices;
mod explain;
mod extenders;
mod input_files;
mod install;
mod jobs;
mod layout;
mod library;
mod limits;
mod live;
mod manual;
mod memory;
mod node_changes;
mod output;
mod plugins;
mod real_files;
mod released_files;
mod releases;
mod reporting;
mod retries;
mod scenario_files;
mod scheduler_perf;
mod secrets;
mod snapshot_rights;
mod steps;
mod support;
mod verdicts;
mod workloads;
