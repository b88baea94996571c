//! Workloads that keep their pods, and what disrupts them. `.ci/checks/controllers.sh` holds the
//! same rules to the real controllers.

mod budgets;
mod controllers;
mod dumps;
mod figures;
mod manifests;
mod outages;
mod rollouts;
mod support;
