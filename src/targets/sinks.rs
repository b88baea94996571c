//! Hands what a target sees to the script, which plays the scenario, and to the measurements.

use super::control::Control;
use crate::base::{Event, Moment, PodId, Result, Seed, Span};
use crate::k8s::{Object, ObjectChange};
use crate::measure::{JobTallies, Ledger, PodLog, Recorder, Usage, record_workloads};
use crate::results::RunRecord;
use crate::scenario::{Change, Order, Plan, Script, Wake};

/// The receivers of every event of a run.
pub(crate) struct EventSinks<'a> {
    pub script: Script<'a>,
    pub recorder: Recorder,
    usage: Usage,
    jobs: JobTallies,
    /// This is `None` unless the user has asked for the log.
    pub pod_log: Option<PodLog>,
    control: &'a Control,
    pub(super) binds: u64,
}

impl<'a> EventSinks<'a> {
    /// For `quiet_period`, see [`Script::new`].
    pub fn new(plan: &'a Plan, seed: Seed, quiet_period: Span, control: &'a Control) -> Self {
        let verbs_by_extender = plan.extenders().map(|extender| {
            let verbs = extender.verbs.iter().map(|(verb, _)| *verb).collect();
            (extender.name.clone(), verbs)
        });
        let recorder = Recorder::new(
            &plan.workload.pod_groups,
            plan.workload.windows.iter().cloned().collect(),
            verbs_by_extender.collect(),
        );
        control.set_binds(0);
        Self {
            script: Script::new(plan, seed, quiet_period),
            recorder,
            usage: Usage::default(),
            jobs: JobTallies::default(),
            pod_log: plan.logs_pods.then(PodLog::default),
            control,
            binds: 0,
        }
    }

    /// Polls the script, as [`Script::poll`] describes, and measures what it has changed.
    #[inline]
    pub fn poll(&mut self, now: Moment, orders: &mut Vec<Order>) -> Result<Wake> {
        let wake = self.script.poll(now, orders);
        self.measure_changes(now);
        wake
    }

    /// Passes an event to every receiver, and publishes the count of binds.
    pub fn tell(&mut self, now: Moment, event: &Event) {
        // The script forgets a deleted pod when it observes the event, so this comes first.
        if let Event::Deleted { pod } = *event
            && let Some((instance, _, Some(node))) = self.script.pod(pod)
        {
            self.usage.remove_pod(now, instance, node);
        }
        self.script.observe(now, event);
        match *event {
            Event::Bound { pod, .. } => {
                self.binds += 1;
                self.control.set_binds(self.binds);
                self.measure_bound_pod(now, pod);
            }
            Event::Placed { pod, .. } => {
                self.measure_bound_pod(now, pod);
                if let Some((_, group, _)) = self.script.pod(pod) {
                    self.recorder.record_created_on_node(group);
                }
            }
            Event::Terminating { .. } | Event::Withdrawn { .. } | Event::Deleted { .. } => {
                self.measure_changes(now);
            }
            _ => {}
        }
        self.recorder.record(now, event);
        if let Some(log) = &mut self.pod_log {
            log.record(now, event, &self.script);
        }
    }

    /// Passes on a resource claim as the API server has it now, or had it last.
    pub fn tell_of_claim(&mut self, now: Moment, claim: &Object, change: ObjectChange) {
        self.script.observe_claim(claim, change);
        self.measure_changes(now);
    }

    #[inline]
    fn measure_bound_pod(&mut self, now: Moment, pod: PodId) {
        if let Some((instance, _, Some(node))) = self.script.pod(pod) {
            self.usage.add_pod(now, instance, node);
        }
    }

    #[inline]
    fn measure_changes(&mut self, now: Moment) {
        if self.script.has_changes() {
            self.measure_each_change(now);
        }
    }

    #[inline(never)]
    fn measure_each_change(&mut self, now: Moment) {
        let (changes, devices) = self.script.take_changes();
        for change in changes {
            match change {
                Change::NodePut { node, instance } => self.usage.put_node(now, node, &instance),
                Change::NodeDeleted { node, pods } => self.usage.remove_node(now, node, &pods),
                Change::PodPatched { node, old, new } => {
                    self.usage.remove_pod(now, &old, node);
                    self.usage.add_pod(now, &new, node);
                }
                Change::DevicesCounted { class, count } => {
                    self.usage.count_devices(now, &class, count)
                }
                Change::Job(group, change) => self.jobs.record(now, group, change, devices),
                Change::PodEnded(ended) => {
                    self.recorder.record_end(&ended);
                    if let Some(log) = &mut self.pod_log {
                        log.record_end(now, &ended);
                    }
                }
            }
        }
    }

    pub fn is_interrupted(&self) -> bool {
        self.control.is_interrupted()
    }

    /// Fills in everything that was measured of `run`, which ended at `ended`. Returns the script,
    /// which holds the final pods and nodes.
    pub fn finish(mut self, ended: Moment, run: &mut RunRecord) -> Script<'a> {
        self.script.report_waiting_jobs(ended);
        self.measure_changes(ended);
        let script = self.script;
        self.jobs.finish(|group| script.group_name(group), run);
        let pods_without_node = || {
            let pods = script.pods().filter(|(.., node)| node.is_none());
            pods.map(|(id, pod, _)| (id, pod))
        };
        run.pending_workloads = Some(self.recorder.pending_workloads(pods_without_node()));
        self.recorder.finish(ended, run);
        self.usage.finish(ended, run);
        let pods = script.pods().map(|(_, pod, node)| (pod, node));
        let mut ledger = Ledger::of(script.nodes(), pods, script.devices());
        if script.devices().inventory().claims().next().is_some() {
            ledger.add_device_demand(&script.devices().demand_of(pods_without_node()));
        }
        ledger.finish(run);
        run.placement.bound_pods = Some(script.bound_pods() as u64);
        record_workloads(&script, ended, run);
        script
    }
}
