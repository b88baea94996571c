//! The workloads that calibration times. A probe is one kind of pod, measured in its own window, or
//! span of the run. A probe set is one run, which measures several probes on one cluster.

use std::time::Duration;

use serde_json::{Value, json};

use self::ExistingPods::{AntiAffine, Matching, Unrelated};
use self::Probe::{
    AllSampled, AntiAffinity, Backtracking, DefaultSpread, FewNodesFit, FewestSampled,
    HalfFitNowhere, IdleAntiAffinity, InTreeVolumes, LargeNodesExtender, ManyDevices,
    NamesExtender, NodeSpread, NodesExtender, OneDevice, Plain, PreferredAffinity, QuickPreemption,
    SelectedDevice, ThoroughPreemption, Unhurried, Volumes, ZoneAffinity, ZoneSpread,
};
use super::manifests::{
    GPU_DRIVER, ROLE, SCARCE_DEVICES, SCARCE_DRIVER, VolumeSource, claiming_with_fallback,
    fallback_template, mounting_claim, preferred_anti_affinity, required, spread, storage,
    with_spec,
};
use crate::k8s::names::{HOSTNAME, REGION, ZONE};
use crate::{Arrival, Claim, Devices, MockExtender, Nodes, Pods, Scenario, Step};

/// One kind of pod. Each adds one kind of work to that of plain pods, or changes the amount of one.
/// The variants' names are stored in cost models, as [`Probe::name`] spells them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Probe {
    Plain,
    /// Pods that arrive so slowly that none waits, which shows how long a bind takes.
    Unhurried,
    /// Plain pods, with `percentageOfNodesToScore` at 1.
    FewestSampled,
    /// Plain pods, with `percentageOfNodesToScore` at 100.
    AllSampled,
    /// Pods whose node affinity admits only one zone.
    FewNodesFit,
    /// Pods of which half ask for more CPU than any node has.
    HalfFitNowhere,
    /// Pods that mount a bound PersistentVolumeClaim.
    Volumes,
    /// Pods that mount an in-tree volume, on nodes that have volume limits.
    InTreeVolumes,
    ZoneSpread,
    NodeSpread,
    /// Pods with the soft constraints that kube-scheduler spreads by if a pod has none.
    DefaultSpread,
    AntiAffinity,
    ZoneAffinity,
    PreferredAffinity,
    /// Pods whose anti-affinity matches no pod, so that nodes and pods are walked but none is
    /// counted.
    IdleAntiAffinity,
    /// Pods that go to an extender which is sent only the nodes' names.
    NamesExtender,
    /// Pods that go to an extender which is sent whole Node objects.
    NodesExtender,
    /// Like `NodesExtender`, in a cluster whose Node objects are as large as real ones.
    LargeNodesExtender,
    /// Pods that preempt, and look for few candidate nodes.
    QuickPreemption,
    /// Pods that preempt, and look for many candidate nodes.
    ThoroughPreemption,
    /// Pods that claim any one device.
    OneDevice,
    /// Pods that claim one of the last quarter of a node's devices, so that their selector is
    /// evaluated on all the others first.
    SelectedDevice,
    /// Pods that claim many devices, which later attempts then have to list.
    ManyDevices,
    /// Pods whose first alternative fails only after every order of some devices has been tried.
    Backtracking,
}

/// The kind and number of the pods that are on nodes before the probes start.
#[derive(Clone, Copy)]
pub(super) enum ExistingPods {
    /// Pods in another namespace, which the probes' affinity and spread rules ignore.
    Unrelated(u32),
    /// Pods that the probes' rules select.
    Matching(u32),
    /// Matching pods that also have anti-affinity of their own to the probes' pods.
    AntiAffine(u32),
}

impl ExistingPods {
    pub fn count(self) -> u32 {
        let (Unrelated(count) | Matching(count) | AntiAffine(count)) = self;
        count
    }
}

/// A cluster, and the probes that one run measures on it in turn.
pub(super) struct ProbeSet {
    pub nodes: u32,
    /// How many devices each node has, in a multiple of 4.
    pub devices: u32,
    pub existing: ExistingPods,
    /// Pods with affinity and pods that fit nowhere come last, because they slow down all that
    /// follow.
    pub probes: &'static [Probe],
}

const ZONES: u32 = 10;
/// The least and the greatest number of pods in one probe's window.
const MIN_PODS: u32 = 12;
const MAX_PODS: u32 = 6000;
const WARM_UP_PODS: u32 = 100;
/// Existing pods are spread over at most this many nodes, because each such node takes a step of
/// the scenario.
const MAX_NODES_WITH_EXISTING_PODS: u32 = 1200;
/// The `role` label of matching existing pods, which the probes' pods then share.
const EXISTING_ROLE: &str = "peer";
/// How many devices a pod of the probe `ManyDevices` claims.
const MANY_DEVICES: u32 = 24;
const UNHURRIED_PER_SECOND: f64 = 25.0;

impl Probe {
    /// Returns the variant's name in kebab case, such as `zone-spread`.
    pub fn name(self) -> String {
        let mut name = String::new();
        for letter in format!("{self:?}").chars() {
            if letter.is_uppercase() && !name.is_empty() {
                name.push('-');
            }
            name.push(letter.to_ascii_lowercase());
        }
        name
    }

    fn preempts(self) -> bool {
        matches!(self, QuickPreemption | ThoroughPreemption)
    }

    /// Clamps a pod count, so that there are enough pods to measure and the cluster has room for
    /// all.
    pub fn clamp_count(self, wanted: f64, set: &ProbeSet) -> u32 {
        let devices = set.nodes * set.devices;
        let most = match self {
            QuickPreemption | ThoroughPreemption | AntiAffinity => set.nodes / 3,
            OneDevice | Backtracking => devices / 4,
            SelectedDevice => devices / 8,
            ManyDevices => devices / 2 / MANY_DEVICES,
            _ => MAX_PODS,
        };
        (wanted as u32).clamp(MIN_PODS, most.min(MAX_PODS))
    }

    fn pods(self, count: u32, set: &ProbeSet) -> Pods {
        // Unless there are existing pods to match, a probe's rules select only its own pods, so
        // that the order of the probes hardly matters.
        let role = match set.existing {
            Unrelated(_) => self.name(),
            Matching(_) | AntiAffine(_) => EXISTING_ROLE.to_owned(),
        };
        let role = role.as_str();
        let pods = small_pods(&self.name(), count)
            .label(ROLE, role)
            .measure(true);
        match self {
            Plain => pods,
            Unhurried => pods.arrival(Arrival::constant(UNHURRIED_PER_SECOND)),
            FewestSampled | AllSampled => pods.scheduler_name(&self.name()),
            FewNodesFit => pods.require_nodes("zone", &["zone-1"]),
            HalfFitNowhere => pods
                .mix(1.0, |fitting| fitting)
                .mix(1.0, |huge| huge.request("cpu", 100_000)),
            Volumes | InTreeVolumes => with_spec(pods, mounting_claim()),
            ZoneSpread => with_spec(pods, spread(&[(ZONE, 50)], "DoNotSchedule", role)),
            NodeSpread => with_spec(pods, spread(&[(HOSTNAME, 2)], "DoNotSchedule", role)),
            DefaultSpread => with_spec(
                pods,
                spread(&[(HOSTNAME, 3), (ZONE, 5)], "ScheduleAnyway", role),
            ),
            AntiAffinity => with_spec(pods, required("podAntiAffinity", HOSTNAME, role)),
            IdleAntiAffinity => with_spec(pods, required("podAntiAffinity", HOSTNAME, "nobody")),
            ZoneAffinity => with_spec(pods, required("podAffinity", REGION, role)),
            PreferredAffinity => with_spec(pods, preferred_anti_affinity(HOSTNAME, role)),
            NamesExtender | NodesExtender | LargeNodesExtender => pods.request(&self.resource(), 1),
            QuickPreemption | ThoroughPreemption => pods
                .scheduler_name(&self.name())
                .request("cpu", 3)
                .priority(10),
            OneDevice => pods.claim(Claim::new(GPU_DRIVER, 1)),
            SelectedDevice => {
                let selector = format!("device.attributes['{GPU_DRIVER}'].quarter == 4");
                pods.claim(Claim::new(GPU_DRIVER, 1).selector(&selector))
            }
            ManyDevices => pods.claim(Claim::new(GPU_DRIVER, MANY_DEVICES)),
            Backtracking => with_spec(pods, claiming_with_fallback()),
        }
    }

    /// Returns the extended resource that sends this probe's pods, and no others, to its extender.
    fn resource(self) -> String {
        format!("example.com/{}", self.name())
    }

    /// Returns the scheduler profile that this probe needs, if the default one will not do.
    fn profile(self) -> Option<Value> {
        let candidates = |least: u32| {
            let args =
                json!({"minCandidateNodesAbsolute": least, "minCandidateNodesPercentage": 0});
            json!({"pluginConfig": [{"name": "DefaultPreemption", "args": args}]})
        };
        let mut profile = match self {
            FewestSampled => json!({"percentageOfNodesToScore": 1}),
            AllSampled => json!({"percentageOfNodesToScore": 100}),
            QuickPreemption => candidates(10),
            ThoroughPreemption => candidates(300),
            _ => return None,
        };
        profile["schedulerName"] = self.name().into();
        Some(profile)
    }

    fn extender(self) -> Option<MockExtender> {
        let extender = MockExtender::new(self.name())
            .filter()
            .manages(&self.resource(), true);
        match self {
            NamesExtender => Some(extender.prioritize(1).node_cache_capable()),
            NodesExtender | LargeNodesExtender => Some(extender),
            _ => None,
        }
    }
}

/// Returns unmeasured pods whose manifests are as large as those of scheduler_perf, but which ask
/// for so little that room never runs out.
fn small_pods(name: &str, count: u32) -> Pods {
    Pods::new(name, count)
        .request("cpu", "10m")
        .request("memory", "50Mi")
        .measure(false)
}

impl ProbeSet {
    pub fn name(&self) -> String {
        let existing = match self.existing {
            Unrelated(0) => String::new(),
            Unrelated(count) => format!(", {count} other pods"),
            Matching(count) => format!(", {count} matching pods"),
            AntiAffine(count) => format!(", {count} pods with terms"),
        };
        let plural = if self.nodes == 1 { "" } else { "s" };
        let devices = match self.devices {
            0 => String::new(),
            count => format!(" of {count} devices"),
        };
        format!("{} node{plural}{devices}{existing}", self.nodes)
    }

    /// Returns the number of pods that have to be created, or even scheduled, before the first
    /// probe.
    pub fn set_up_pods(&self) -> u32 {
        self.existing.count() + WARM_UP_PODS + self.victims()
    }

    /// Returns the number of pods that fill the nodes for the probes to preempt.
    fn victims(&self) -> u32 {
        if self.probes.iter().any(|probe| probe.preempts()) {
            2 * self.nodes
        } else {
            0
        }
    }

    /// Builds the set's scenario. `counts` has the number of pods for each probe.
    pub fn scenario(&self, counts: &[u32]) -> Scenario {
        let mut profiles = vec![json!({"schedulerName": "default-scheduler"})];
        profiles.extend(self.probes.iter().filter_map(|probe| probe.profile()));
        let mut scenario = Scenario::new(&self.name())
            .scheduler(json!({"profiles": profiles}))
            .step(self.nodes_step());
        for extender in self.probes.iter().filter_map(|probe| probe.extender()) {
            scenario = scenario.extender(extender);
        }

        let volume_source = if self.probes.contains(&InTreeVolumes) {
            VolumeSource::InTree
        } else {
            VolumeSource::Csi
        };
        scenario = scenario.step(Step::create(storage(self.nodes, volume_source)));
        if self.probes.contains(&Backtracking) {
            scenario = scenario.step(Step::create(fallback_template()));
        }
        for pods in self.existing_pod_steps() {
            scenario = scenario.step(pods);
        }
        let victims = small_pods("victim", self.victims())
            .request("cpu", "1500m")
            .grace_period(Duration::ZERO);
        // The scheduler is slower at first, and it binds the warm-up pods only once it has seen the
        // existing ones.
        let warm_up = small_pods("warm-up", WARM_UP_PODS).request("cpu", "1m");
        scenario = scenario.step(victims).step(warm_up);

        for (probe, count) in self.probes.iter().zip(counts) {
            scenario = scenario.step(probe.pods(*count, self));
        }
        scenario
    }

    fn nodes_step(&self) -> Nodes {
        let mut nodes = Nodes::new("node", self.nodes).zones(ZONES).regions(1);
        // Only preemption needs nodes that can fill up.
        if self.victims() == 0 {
            nodes = nodes
                .capacity("cpu", 1000)
                .capacity("memory", "4Ti")
                .capacity("pods", 30_000);
        }
        if self.probes.contains(&LargeNodesExtender) {
            nodes = nodes.padding("8Ki");
        }
        if self.devices > 0 {
            let gpus = Devices::new(GPU_DRIVER, self.devices)
                .attribute("model", "any")
                .attribute("quarter", [1, 2, 3, 4])
                .version("driverVersion", "1.0.0")
                .capacity("memory", "80Gi");
            nodes = nodes.devices(gpus);
        }
        if self.probes.contains(&Backtracking) {
            nodes = nodes.devices(Devices::new(SCARCE_DRIVER, SCARCE_DEVICES));
        }
        nodes
    }

    /// Returns one scenario step for each node that has existing pods.
    fn existing_pod_steps(&self) -> Vec<Pods> {
        let total = self.existing.count();
        let used_nodes = total.min(self.nodes / 2).min(MAX_NODES_WITH_EXISTING_PODS);
        let mut steps = Vec::new();
        for index in 0..used_nodes {
            let count = total * (index + 1) / used_nodes - total * index / used_nodes;
            let pods = small_pods(&format!("existing-{index}"), count);
            let pods = match self.existing {
                Unrelated(_) => pods.namespace("others"),
                Matching(_) | AntiAffine(_) => pods.label(ROLE, EXISTING_ROLE),
            };
            let mut spec = match self.existing {
                Unrelated(_) | Matching(_) => json!({}),
                AntiAffine(_) => required("podAntiAffinity", HOSTNAME, EXISTING_ROLE),
            };
            // Consecutive nodes are in different zones. Taking them in evenly spaced blocks of one
            // node from each zone fills the zones evenly, and leaves gaps in the scan order.
            let block_spacing = (self.nodes / used_nodes) * ZONES;
            let node = (index / ZONES) * block_spacing + index % ZONES;
            spec["nodeName"] = format!("node-{node}").into();
            steps.push(with_spec(pods, spec));
        }
        steps
    }
}
