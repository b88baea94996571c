//! Declares every figure (one number in a run's results): its name, its unit, whether higher or
//! lower is better, and its value. A new figure needs one line here, and a test fails if a number
//! in the results has none.
//!
//! A `part` is a JSON object with fixed keys, and a `list` has items that the run names. Unless a
//! figure or an enclosing entry says otherwise, the figure covers the measured windows and every
//! target has it.

use super::job_declarations::jobs;
use super::properties::Availability::{OwnRealScheduler, OwnScheduler, RealScheduler, Simulation};
use super::properties::Direction::{Higher, Lower};
use super::properties::Period::{MeasuredWindows, WholeRun};
use super::properties::{Direction, List, Topic};
use super::time_declarations::{latency, times};
use super::tree::{Entry, Presence, figure, list, optional, part};
use super::usual_items;
use super::workload_declarations::{availability, lost_pods, workloads};
use crate::analysis::units::Unit::{self, Bytes, Count, PerSecond, Seconds, Share};
use crate::base::Verb;
use crate::results::live::{
    ClientRecord, HostSpeed, LiveRecord, ProcessRecord, SchedulerMetrics, Tally, Timing,
};
use crate::results::placement::PlacementRecord;
use crate::results::{
    ExtenderRecord, Figures, GroupOutcome, NODES_IN_USE, PodCounts, PodFigures, RunRecord,
    SimulatorSpeed, TargetKind, Throughput, UsageRecord, VerbRecord, WindowRecord, WorkFigures,
    ZoneRecord,
};

/// Declares the figures of `run`, in the order of its JSON.
pub(super) fn declare(run: &RunRecord) -> Entry {
    let windows = run.windows.iter().map(|window| (&window.name, window));
    let groups = run
        .groups
        .iter()
        .map(|group| (&group.name, &group.measured));
    let extenders = run.extenders.iter().map(|record| (&record.name, record));
    let zones = run.zones.iter().map(|zone| (&zone.name, zone));

    let mut entries = vec![
        figure("duration", Seconds, Lower, run.duration)
            .about(Topic::Duration)
            .over(WholeRun),
    ];
    entries.extend(window_figures(&run.figures));
    entries.extend([
        list("windows", List::Windows, windows, window),
        list("groups", List::Groups, groups, group),
        list("extenders", List::Extenders, extenders, extender).only_with(OwnScheduler),
        list("zones", List::Zones, zones, zone),
        time_spent(run),
        placement(&run.placement),
        list("usage", List::Usage, &run.usage, usage).over(WholeRun),
        workloads(&run.workloads),
        optional(run.availability.as_ref(), Presence::Null, availability),
        optional(run.jobs.as_ref(), Presence::Null, |record| {
            jobs(record, &Vec::from_iter(run.placement.allocation.keys()))
        }),
        optional(run.lost_pods.as_ref(), Presence::Null, lost_pods),
        optional(run.group_outcomes.as_ref(), Presence::Omitted, |outcomes| {
            group_outcomes(outcomes)
        }),
        optional(run.live.as_ref(), Presence::Omitted, |record| {
            live(
                record,
                run.provenance.scheduler_name(),
                run.figures.measured.pods.scheduled,
            )
        }),
    ]);
    part("", entries)
}

fn window(name: &str, window: &WindowRecord) -> Entry {
    let mut entries = vec![
        figure("openedAt", Seconds, Lower, window.opened_at),
        figure("closedAt", Seconds, Lower, window.closed_at),
    ];
    entries.extend(window_figures(&window.figures));
    part(name, entries)
}

/// Declares the figures that each window has, and that the run has for all its windows together.
fn window_figures(figures: &Figures) -> Vec<Entry> {
    let mut entries = pod_figures(&figures.measured);
    entries.push(work(&figures.work));
    entries.push(optional(
        figures.simulator.as_ref(),
        Presence::Null,
        simulator,
    ));
    entries
}

fn group(name: &str, figures: &PodFigures) -> Entry {
    part(name, pod_figures(figures))
}

fn pod_figures(figures: &PodFigures) -> Vec<Entry> {
    vec![
        pod_counts(&figures.pods),
        throughput(&figures.throughput),
        latency("latency", &figures.latency),
        times("queueWait", &figures.queue_wait).only_with(Simulation),
        times("attemptLatency", &figures.attempt_latency)
            .about(Topic::AttemptLatency)
            .only_with(Simulation),
    ]
}

fn pod_counts(pods: &PodCounts) -> Entry {
    let scheduled_share = per_pod(Some(pods.scheduled as f64), pods.created);
    let entries = [
        figure("created", Count, Higher, pods.created),
        figure("scheduled", Count, Higher, pods.scheduled),
        figure("unscheduled", Count, Lower, pods.unscheduled).about(Topic::UnscheduledPods),
        figure("deletedBeforeBind", Count, Lower, pods.deleted_before_bind),
        figure("scheduledShare", Share, Higher, scheduled_share),
    ];
    part("pods", entries)
}

/// Divides `amount` among `pods`. There is no result without an amount or without a pod.
fn per_pod(amount: Option<f64>, pods: u64) -> Option<f64> {
    (pods > 0).then_some(amount? / pods as f64)
}

fn throughput(rates: &Throughput) -> Entry {
    let unit = PerSecond("pods");
    let entries = [
        figure("overall", unit, Higher, rates.overall).about(Topic::OverallThroughput),
        figure("whileBacklogged", unit, Higher, rates.while_backlogged)
            .about(Topic::BackloggedThroughput),
    ];
    part("throughput", entries)
}

fn work(work: &WorkFigures) -> Entry {
    let count = |name, value| figure(name, Count, Lower, value);
    let estimate = |name, value| count(name, value).only_with(Simulation);
    let extender_bytes = work.estimated_extender_bytes;
    let entries = [
        count("attempts", work.attempts),
        count("failedAttempts", work.failed_attempts),
        count("nodesFiltered", work.nodes_filtered),
        count("nodesScored", work.nodes_scored),
        count("preemptionAttempts", work.preemption_attempts),
        count("preemptions", work.preemptions),
        count("victims", work.victims),
        estimate("estimatedDryRuns", work.estimated_dry_runs),
        estimate("estimatedNodesContested", work.estimated_nodes_contested),
        estimate("estimatedNodesWalked", work.estimated_nodes_walked),
        estimate("estimatedPodsWalked", work.estimated_pods_walked),
        estimate("estimatedPodsCompared", work.estimated_pods_compared),
        estimate("estimatedTermsMatched", work.estimated_terms_matched),
        estimate("estimatedDomains", work.estimated_domains),
        estimate("estimatedRuleScores", work.estimated_rule_scores),
        estimate("estimatedClaimChecks", work.estimated_claim_checks),
        estimate(
            "estimatedVolumesTranslated",
            work.estimated_volumes_translated,
        ),
        estimate("estimatedExtenderCalls", work.estimated_extender_calls),
        estimate("estimatedExtenderNames", work.estimated_extender_names),
        estimate("estimatedExtenderNodes", work.estimated_extender_nodes),
        figure("estimatedExtenderBytes", Bytes, Lower, extender_bytes).only_with(Simulation),
        estimate("estimatedClaimWrites", work.estimated_claim_writes),
        estimate("estimatedDevicesListed", work.estimated_devices_listed),
        estimate("estimatedDeviceSearches", work.estimated_device_searches),
        estimate("estimatedSlicesScanned", work.estimated_slices_scanned),
        estimate("estimatedDevicesRead", work.estimated_devices_read),
        estimate("estimatedSelectorRuns", work.estimated_selector_runs),
        estimate("estimatedSearchSteps", work.estimated_search_steps),
        estimate("estimatedTimeoutMillis", work.estimated_timeout_millis),
    ];
    part("work", entries)
        .about(Topic::Work)
        .only_with(OwnScheduler)
}

fn simulator(speed: &SimulatorSpeed) -> Entry {
    let rate = |name, things, value| figure(name, PerSecond(things), Higher, value);
    let entries = [
        rate("podsPerSecond", "pods", speed.pods_per_second),
        rate("attemptsPerSecond", "attempts", speed.attempts_per_second),
        figure("wallSeconds", Seconds, Lower, speed.wall_seconds),
    ];
    part("simulator", entries)
        .about(Topic::SimulatorSpeed)
        .only_with(Simulation)
}

fn extender(name: &str, extender: &ExtenderRecord) -> Entry {
    let verbs = Verb::ALL.map(|verb| {
        let record = extender.verbs.get(verb.name());
        optional(record, Presence::Omitted, |record| calls(verb, record))
    });
    part(name, verbs)
}

fn calls(verb: Verb, record: &VerbRecord) -> Entry {
    let share = |name, value| figure(name, Share, Lower, value);
    let entries = [
        figure("calls", Count, Lower, record.calls).about(Topic::ExtenderCalls(verb)),
        figure("errors", Count, Lower, record.errors),
        figure("timeouts", Count, Lower, record.timeouts),
        figure("skipped", Count, Lower, record.skipped),
        figure("bytesSent", Bytes, Lower, record.bytes_sent),
        figure("bytesReceived", Bytes, Lower, record.bytes_received),
        times("latency", &record.latency),
        share("shareOfSchedulingTime", record.share_of_scheduling_time),
        share("overheadShare", record.overhead_share),
        figure("callsInRun", Count, Lower, record.calls_in_run)
            .about(Topic::ExtenderCalls(verb))
            .over(WholeRun),
        figure("errorsInRun", Count, Lower, record.errors_in_run).over(WholeRun),
    ];
    part(verb.name(), entries).about(Topic::Extender(verb))
}

fn zone(name: &str, zone: &ZoneRecord) -> Entry {
    let entries = [
        figure("nodes", Count, Lower, zone.nodes).over(WholeRun),
        list("binds", List::ZoneBinds, &zone.binds, |group, binds| {
            figure(group, Count, Higher, *binds)
        }),
    ];
    part(name, entries)
}

fn time_spent(run: &RunRecord) -> Entry {
    let shares = run.time_spent.iter();
    let seconds_by_name = shares.map(|share| (&share.name, &share.seconds));
    let item =
        |name: &str, seconds: &f64| part(name, [figure("seconds", Seconds, Lower, *seconds)]);
    list("timeSpent", List::TimeSpent, seconds_by_name, item)
        .with_zero_for(timed_phases(run))
        .about(Topic::TimeSpent)
        .only_with(OwnScheduler)
}

/// Returns the phases that the run would have listed if they had taken any time.
fn timed_phases(run: &RunRecord) -> Vec<String> {
    let has_scheduler_metrics = run
        .live
        .as_ref()
        .is_some_and(|live| live.scheduler.is_some());
    if run.target != TargetKind::Sim && !has_scheduler_metrics {
        return Vec::new();
    }
    let mut extender_verbs = Vec::new();
    for extender in &run.extenders {
        for verb in extender.verbs.keys() {
            extender_verbs.push((extender.name.as_str(), verb.as_str()));
        }
    }
    usual_items::phases(run.target, extender_verbs)
}

fn placement(record: &PlacementRecord) -> Entry {
    let allocation = |resource: &str, share: &f64| figure(resource, Share, Higher, *share);
    let stranded = |resource: &str, share: &f64| figure(resource, Share, Lower, *share);
    let skew = |key: &str, pods: &u64| figure(key, Count, Lower, *pods);
    let demand = |resource: &str, amount: &f64| {
        figure(resource, Unit::of_resource(resource), Lower, *amount)
    };
    let entries = [
        figure("nodes", Count, Lower, record.nodes).about(Topic::Other),
        figure("nodesInUse", Count, Lower, record.nodes_in_use),
        list(
            "allocation",
            List::Allocation,
            &record.allocation,
            allocation,
        ),
        list("stranded", List::Stranded, &record.stranded, stranded),
        list("skew", List::Skew, &record.skew, skew),
        figure("preemptions", Count, Lower, record.preemptions)
            .over(MeasuredWindows)
            .only_with(OwnScheduler),
        figure("victims", Count, Lower, record.victims)
            .about(Topic::Victims)
            .over(MeasuredWindows),
        figure("boundPods", Count, Higher, record.bound_pods),
        figure("pendingPods", Count, Lower, record.pending_pods).about(Topic::PendingPods),
        list(
            "pendingDemand",
            List::PendingDemand,
            &record.pending_demand,
            demand,
        ),
    ];
    part("placement", entries)
        .about(Topic::Placement)
        .over(WholeRun)
}

fn usage(name: &str, usage: &UsageRecord) -> Entry {
    let (unit, better) = if name == NODES_IN_USE {
        (Count, Lower)
    } else {
        (Share, Higher)
    };
    let entries = [
        figure("mean", unit, better, usage.mean),
        figure("peak", unit, better, usage.peak),
    ];
    part(name, entries).about(Topic::Placement)
}

fn group_outcomes(outcomes: &[GroupOutcome]) -> Entry {
    let outcomes = outcomes.iter().map(|outcome| (&outcome.name, outcome));
    list(
        "groupOutcomes",
        List::GroupOutcomes,
        outcomes,
        group_outcome,
    )
    .over(WholeRun)
}

fn group_outcome(name: &str, outcome: &GroupOutcome) -> Entry {
    let entries = [
        figure("bound", Count, Higher, outcome.bound),
        figure("preempted", Count, Lower, outcome.preempted),
    ];
    part(name, entries)
}

fn live(live: &LiveRecord, scheduler: &str, pods_scheduled: u64) -> Entry {
    let processes = live.processes.iter().map(|record| (&record.name, record));
    let scheduler_cpu = live
        .processes
        .iter()
        .find(|process| process.name == scheduler)
        .map(|process| process.cpu_seconds_in_windows);
    let requests = live
        .scheduler
        .as_ref()
        .and_then(|metrics| metrics.api_requests);
    let cpu_per_pod = per_pod(scheduler_cpu, pods_scheduled);
    let requests_per_pod = per_pod(requests.map(|count| count as f64), pods_scheduled);
    let entries = [
        figure("firstBind", Seconds, Lower, live.first_bind).over(WholeRun),
        optional(live.scheduler.as_ref(), Presence::Null, scheduler_metrics),
        list("processes", List::Processes, processes, process),
        client(&live.client),
        optional(live.host_speed.as_ref(), Presence::Null, host_speed),
        figure("cpuSecondsPerPod", Seconds, Lower, cpu_per_pod).only_with(OwnRealScheduler),
        figure("requestsPerPod", Count, Lower, requests_per_pod).only_with(OwnRealScheduler),
    ];
    part("live", entries)
        .about(Topic::Live)
        .only_with(RealScheduler)
}

fn scheduler_metrics(metrics: &SchedulerMetrics) -> Entry {
    let attempts = metrics.attempts.iter().map(|timing| (&timing.name, timing));
    let entries = [
        list("attempts", List::Attempts, attempts, attempt_timing)
            .with_zero_for(usual_items::ATTEMPT_RESULTS),
        timings(
            "extensionPoints",
            List::ExtensionPoints,
            &metrics.extension_points,
        )
        .with_zero_for(usual_items::extension_points()),
        timings("plugins", List::Plugins, &metrics.plugins),
        tallies(
            "queueIncoming",
            List::QueueIncoming,
            &metrics.queue_incoming,
        ),
        tallies("queuePending", List::QueuePending, &metrics.queue_pending)
            .with_zero_for(usual_items::QUEUES),
        timings("rateLimiter", List::RateLimiter, &metrics.rate_limiter),
        figure("apiRequests", Count, Lower, metrics.api_requests),
    ];
    part("scheduler", entries).only_with(OwnRealScheduler)
}

fn attempt_timing(result: &str, record: &Timing) -> Entry {
    if result == usual_items::SCHEDULED {
        timing(result, record, Higher)
    } else {
        timing(result, record, Lower)
    }
}

fn timings(name: &str, kind: List, timings: &[Timing]) -> Entry {
    let timings = timings.iter().map(|timing| (&timing.name, timing));
    list(name, kind, timings, |name, item| timing(name, item, Lower))
}

fn timing(name: &str, timing: &Timing, better_count: Direction) -> Entry {
    let entries = [
        figure("count", Count, better_count, timing.count),
        figure("total", Seconds, Lower, timing.total),
        figure("mean", Seconds, Lower, timing.mean),
        figure("p50", Seconds, Lower, timing.p50),
        figure("p90", Seconds, Lower, timing.p90),
        figure("p99", Seconds, Lower, timing.p99),
        figure("max", Seconds, Lower, timing.max),
    ];
    part(name, entries)
}

fn tallies(name: &str, kind: List, tallies: &[Tally]) -> Entry {
    let counts = tallies.iter().map(|tally| (&tally.name, &tally.count));
    list(name, kind, counts, |name, count| {
        part(name, [figure("count", Count, Lower, *count)])
    })
}

fn process(name: &str, process: &ProcessRecord) -> Entry {
    let in_windows = process.cpu_seconds_in_windows;
    let entries = [
        figure("cpuSeconds", Seconds, Lower, process.cpu_seconds).over(WholeRun),
        figure("cpuSecondsInWindows", Seconds, Lower, in_windows),
        figure("peakMemoryBytes", Bytes, Lower, process.peak_memory_bytes).over(WholeRun),
    ];
    part(name, entries)
}

fn client(client: &ClientRecord) -> Entry {
    let entries = [
        figure("requests", Count, Lower, client.requests),
        figure("throttled", Count, Lower, client.throttled),
        figure("watchRestarts", Count, Lower, client.watch_restarts),
        figure("relists", Count, Lower, client.relists),
    ];
    part("client", entries).over(WholeRun)
}

fn host_speed(speed: &HostSpeed) -> Entry {
    let entries = [
        figure("referenceSeconds", Seconds, Lower, speed.reference_seconds),
        figure("stolenShare", Share, Lower, speed.stolen_share),
    ];
    part("hostSpeed", entries).only_with(OwnRealScheduler)
}
