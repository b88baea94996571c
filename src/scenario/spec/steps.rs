//! The list of steps, and the settings of the steps that change or wait for existing groups.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    DrainSpec, JobsSpec, NodesSpec, OutageSpec, PodsSpec, Requests, SnapshotSpec, TraceSpec, Wait,
};
use crate::base::Span;
use crate::input::{OneOrMany, Written};
use crate::k8s::{Labels, PodsOrPercent};

/// One step. Steps run in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) enum StepSpec {
    Nodes(Box<NodesSpec>),
    Pods(Box<PodsSpec>),
    Jobs(Box<JobsSpec>),
    Snapshot(Box<SnapshotSpec>),
    Trace(Box<TraceSpec>),
    /// Applies manifests as `kubectl apply` does, and runs the workloads among them. It takes a
    /// manifest, a list of them, the path of a file or a folder, or settings with those in `from`.
    Create(#[cfg_attr(test, schemars(schema_with = "super::CreateSpec::schema"))] Value),
    Patch(PatchSpec),
    Delete(DeleteSpec),
    Drain(DrainSpec),
    Outage(OutageSpec),
    Barrier(BarrierSpec),
    /// Let time pass.
    Sleep(Written<Span>),
    Churn(ChurnSpec),
    RollingUpdate(RollingUpdateSpec),
    Window(WindowSpec),
}

grammar! {
    /// Changes the pods or the nodes of a group, oldest first.
    struct PatchSpec {
        pods: Option<String>,
        nodes: Option<String>,
        /// Take only the group's members that have these labels.
        selector: Labels,
        /// How many members to take. All by default.
        count: Option<u64>,
        /// How many members to take per second. All at once by default.
        rate: Option<f64>,
        /// A JSON merge patch, in which null removes a field.
        merge: Value,
        /// Start the next step without waiting for this one to end.
        background: bool,
    }

    /// Deletes the pods or the nodes of a group, oldest first. A node takes its pods with it.
    struct DeleteSpec {
        pods: Option<String>,
        nodes: Option<String>,
        /// Take only the group's members that have these labels.
        selector: Labels,
        /// How many members to take. All by default.
        count: Option<u64>,
        /// How many members to take per second. All at once by default.
        rate: Option<f64>,
        /// Give pods no grace period.
        force: bool,
        /// Start the next step without waiting for this one to end.
        background: bool,
    }

    /// Waits for pods of earlier steps.
    struct BarrierSpec {
        /// The pod groups to wait for. All by default.
        pods: OneOrMany<String>,
        /// The state that the pods must reach. `settled` by default.
        until: Option<Wait>,
        /// How long the wait may go without progress. 10m by default.
        timeout: Option<Written<Span>>,
    }

    /// Keeps replacing the oldest pods or nodes of a group with new ones.
    struct ChurnSpec {
        pods: Option<String>,
        nodes: Option<String>,
        every: Option<Written<Span>>,
        /// How many to replace each time. 1 by default.
        count: Option<u32>,
        /// How long the churn lasts. By default it runs in the background until the last step ends.
        r#for: Option<Written<Span>>,
        /// Count the new pods in the results.
        measure: Option<bool>,
        /// Start the next step without waiting for this one to end.
        background: bool,
    }

    /// Replaces a group's pods with a new revision, by the strategy of its workload.
    struct RollingUpdateSpec {
        pods: String,
        /// How many pods may exist above a workload's size: a number or a percentage. By default
        /// the workload's own limit, which for a Deployment is 25%.
        max_surge: Option<Written<PodsOrPercent>>,
        /// How many of a workload's pods may be unavailable: a number or a percentage. By default
        /// the workload's own limit, which for a Deployment is 25%.
        max_unavailable: Option<Written<PodsOrPercent>>,
        /// Requests that change in the new revision.
        requests: Requests,
        /// Count the new pods in the results.
        measure: Option<bool>,
        /// How long the update may go without progress. 10m by default.
        timeout: Option<Written<Span>>,
    }

    /// Measures the pods of several steps together, except those of steps with `measure: false`.
    struct WindowSpec {
        name: String,
        steps: Vec<StepSpec>,
    }
}
