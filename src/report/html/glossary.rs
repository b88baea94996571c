//! What the figures mean. The page ends with these explanations, and each figure links to its own,
//! because a report is often read by someone who has no manual at hand.

use crate::report::table::Cell;

pub(super) struct Term {
    /// The anchor on the page.
    pub id: &'static str,
    pub name: &'static str,
    /// How the titles, labels and metric names begin that this term explains.
    openings: &'static [&'static str],
    pub text: &'static str,
}

pub(super) const COMPARISON: &str = "term-comparison";

/// Returns the anchor of the term that explains a title, a label or a metric's name.
pub(super) fn anchor_for(label: &str) -> Option<&'static str> {
    let label = label.strip_prefix("Trend: ").unwrap_or(label);
    let openings = TERMS
        .iter()
        .flat_map(|term| term.openings.iter().map(|opening| (*opening, term.id)));
    let matching = openings.filter(|(opening, _)| label.starts_with(opening));
    let (_, id) = matching.max_by_key(|(opening, _)| opening.len())?;
    Some(id)
}

pub(super) fn anchor_for_cell(cell: &Cell) -> Option<&'static str> {
    cell.is_term.then(|| anchor_for(&cell.text)).flatten()
}

pub(super) const TERMS: &[Term] = &[
    Term {
        id: "term-clocks",
        name: "Modelled, real time, own wall time",
        openings: &["duration"],
        text: "Each figure names its clock. Modelled times come from a simulation, in which a cost \
               model prices the work that kube-scheduler would do. Real time is measured on a real \
               scheduler. Own wall time is how long schedbench itself took, and says nothing about \
               Kubernetes.",
    },
    Term {
        id: "term-runs",
        name: "Runs, repeats, groups and windows",
        openings: &[
            "Runs",
            "Repeats",
            "Pod groups",
            "Windows",
            "groups.",
            "windows.",
        ],
        text: "Repeats are runs of one scenario with different seeds. A group is the pods of one \
               step, and a window is a period in which pods are measured. These tables give the \
               bound pods, the throughput overall and while backlogged, and the latency at the \
               50th and the 99th percentile.",
    },
    Term {
        id: "term-pods",
        name: "Pods bound",
        openings: &["Pods bound", "Pods never bound", "pods."],
        text: "The measured pods that got a node. The others were still pending at the end, or \
               were deleted first. They give no latency, so a run that binds few pods can look \
               fast.",
    },
    Term {
        id: "term-throughput",
        name: "Throughput",
        openings: &["Throughput", "Binds per second", "throughput.overall"],
        text: "Binds per second, from the opening of a window to its last bind. If pods arrive \
               more slowly than the scheduler can bind them, this is only their rate of arrival.",
    },
    Term {
        id: "term-backlog",
        name: "Backlog, and throughput while backlogged",
        openings: &["While backlogged", "Pods/s while", "Backlog", "throughput."],
        text: "The backlog is the pods without a node. Throughput while backlogged counts only the \
               time in which some measured pod was waiting for its turn, so it shows the \
               scheduler's capacity.",
    },
    Term {
        id: "term-latency",
        name: "Latency",
        openings: &["Latency", "Creation to bind", "latency."],
        text: "The time from when the scenario meant to create a pod until the pod was bound. It \
               includes the wait behind other pods. p99 is the time within which 99% of the bound \
               pods were bound.",
    },
    Term {
        id: "term-attempt",
        name: "Attempt, and queue wait",
        openings: &["Attempt", "Queue wait", "attemptLatency.", "queueWait."],
        text: "An attempt is one try at placing one pod. Its queue wait is the time that the pod \
               spent in the scheduling queue before that try. A pod that is retried gives one \
               sample for each attempt.",
    },
    Term {
        id: "term-decision",
        name: "Decision time",
        openings: &["Decision", "Plugins' share"],
        text: "The wall time that schedbench's core takes for one scheduling cycle, with your \
               plugins and your extenders in Rust. It is measured in runs of its own, apart from \
               those that criterion times. A plugin's share includes the code that calls the \
               plugin and caches its answers.",
    },
    Term {
        id: "term-simulator",
        name: "Simulator speed",
        openings: &["Simulator speed", "simulator."],
        text: "The pods that schedbench simulates in one second of its own wall time.",
    },
    Term {
        id: "term-work",
        name: "kube-scheduler's work",
        openings: &["kube-scheduler's work", "Nodes filtered", "work."],
        text: "What kube-scheduler did in the measured windows, or in a simulation what it would \
               have done. It filters nodes until it has found enough that fit, and scores those.",
    },
    Term {
        id: "term-time-spent",
        name: "Where time went",
        openings: &["Where time went", "timeSpent."],
        text: "The scheduler's time in the measured windows, divided by kind of work. The shares \
               of each chart add up to that chart's own total.",
    },
    Term {
        id: "term-failures",
        name: "Failed attempts and pending pods",
        openings: &["Why "],
        text: "An attempt fails if no node fits the pod. Nodes can fail for different reasons, so \
               one attempt may count under several. A pending pod had no node when the run ended.",
    },
    Term {
        id: "term-extenders",
        name: "Extenders",
        openings: &["Extender", "extenders."],
        text: "An extender is a service that the scheduler calls to filter, score, preempt or \
               bind. Its latency is that of the calls that were answered or timed out. Calls that \
               failed in another way count only as errors.",
    },
    Term {
        id: "term-placement",
        name: "Placement",
        openings: &["Placement", "Node utilisation", "placement.", "zones."],
        text: "How the run left the cluster. Allocated is the share of a resource that bound pods \
               request. Stranded is free, but of no use because its node lacks another resource. \
               Skew is the count in the fullest zone or node less that in the emptiest.",
    },
    Term {
        id: "term-usage",
        name: "Usage over time",
        openings: &["Resources requested", "Nodes in use", "usage."],
        text: "How full the cluster was during the whole run. It counts what pods request, and not \
               what they would really use.",
    },
    Term {
        id: "term-workloads",
        name: "Workloads",
        openings: &[
            "Workloads",
            "workloads.",
            "availability.",
            "lostPods.",
            "groupOutcomes.",
        ],
        text: "A workload is a Deployment, a StatefulSet, a DaemonSet or the like, whose \
               controller replaces lost pods. It is down while none of its pods is ready.",
    },
    Term {
        id: "term-jobs",
        name: "Jobs",
        openings: &[
            "Job",
            "Deadlocked",
            "Wait of jobs",
            "What jobs held",
            "jobs.",
        ],
        text: "A job needs all of its pods at once. It starts when the last of them is bound, and \
               its wait runs from its arrival to that start. It is deadlocked if, at the end, it \
               holds nodes and cannot start.",
    },
    Term {
        id: "term-real-scheduler",
        name: "A real scheduler's own figures",
        openings: &[
            "Extension point",
            "Rate limiter",
            "The scheduler's queues",
            "Processes",
            "The harness",
            "First bind",
            "API requests",
            "live.",
        ],
        text: "These come from the scheduler's /metrics, from the operating system and from \
               schedbench's API client. The time to the first bind includes the start-up of the \
               programs, so it is no latency.",
    },
    Term {
        id: "term-gates",
        name: "Gates",
        openings: &["Gates"],
        text: "A gate is a bound that the scenario's `expect` list sets on one figure. For a gate, \
               a pod that never bound counts as infinitely late.",
    },
    Term {
        id: COMPARISON,
        name: "Comparison",
        openings: &["What changed"],
        text: "Each run is one sample. A figure has regressed or improved if the whole 95% \
               interval of its change lies beyond the tolerance, and is unchanged if the interval \
               lies within it. Otherwise the verdict is inconclusive.",
    },
];
