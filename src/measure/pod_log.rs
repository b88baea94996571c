//! Keeps the life of every pod of a run: when it arrived, when and where it was bound, and when and
//! why it ended.

use indexmap::IndexMap;
use serde::Serialize;

use crate::base::{Event, Moment, NodeId, PodId};
use crate::scenario::{EndedPod, Script};

/// One pod's life, as a row of the CSV file. Times are in seconds from the run's start.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct PodLife {
    namespace: String,
    pod: String,
    group: String,
    workload: Option<String>,
    arrived: f64,
    bound: Option<f64>,
    node: Option<String>,
    ended: Option<f64>,
    cause: Option<&'static str>,
}

impl PodLife {
    /// The names of the fields above.
    pub const COLUMNS: [&str; 9] = [
        "namespace",
        "pod",
        "group",
        "workload",
        "arrived",
        "bound",
        "node",
        "ended",
        "cause",
    ];
}

#[derive(Default)]
pub(crate) struct PodLog(IndexMap<PodId, PodLife>);

impl PodLog {
    /// Takes an event that `script` has observed already.
    pub fn record(&mut self, now: Moment, event: &Event, script: &Script<'_>) {
        match *event {
            Event::Created { pod, intended, .. } => self.record_arrival(pod, intended, script),
            Event::Placed { pod, node } => {
                self.record_arrival(pod, now, script);
                self.record_bind(pod, node, now, script);
            }
            Event::Bound { pod, node, .. } => self.record_bind(pod, node, now, script),
            _ => {}
        }
    }

    fn record_arrival(&mut self, pod: PodId, arrived: Moment, script: &Script<'_>) {
        let Some((instance, group, _)) = script.pod(pod) else {
            return;
        };
        // A real server may show a pod only after the script has ended it.
        let life = self.0.entry(pod).or_default();
        life.namespace = instance.namespace().to_owned();
        life.pod = instance.name();
        life.group = script.group_name(group).to_owned();
        life.workload = script.workload_of(pod).map(str::to_owned);
        life.arrived = arrived.since_start().seconds();
    }

    fn record_bind(&mut self, pod: PodId, node: NodeId, now: Moment, script: &Script<'_>) {
        if let Some(life) = self.0.get_mut(&pod) {
            life.bound = Some(now.since_start().seconds());
            life.node = Some(script.node_name(node).to_owned());
        }
    }

    pub fn record_end(&mut self, now: Moment, ended: &EndedPod) {
        let life = self.0.entry(ended.pod).or_default();
        life.ended = Some(now.since_start().seconds());
        life.cause = Some(ended.cause.into());
    }

    /// Returns the lives of the pods that came to exist, oldest first.
    pub fn finish(mut self) -> Vec<PodLife> {
        self.0.sort_keys();
        let lives = self.0.into_values();
        lives.filter(|life| !life.pod.is_empty()).collect()
    }
}
