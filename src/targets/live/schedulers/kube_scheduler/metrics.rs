//! Reads kube-scheduler's own metrics by their names: its counts of work, its queues and its
//! timings.

use futures::future::LocalBoxFuture;
use indexmap::IndexMap;

use crate::base::{Error, Result, Span, WorkCounts};
use crate::results::live::{SERIAL_PHASES, SchedulerMetrics};
use crate::results::{TimeKind, TimeShare};
use crate::targets::live::metrics::{MetricsSource, SchedulerStatus, SchedulerWork, Scrape};
use crate::targets::live::programs::{CpuProfile, SecurePort};

const ATTEMPTS: &str = "scheduler_schedule_attempts_total";
const EXTENSION_POINTS: &str = "scheduler_framework_extension_point_duration_seconds";
const EVENTS_HANDLED: &str = "scheduler_event_handling_duration_seconds_count";
const PENDING_PODS: &str = "scheduler_pending_pods";
const API_REQUESTS: &str = "rest_client_requests_total";
const BUILD_INFO: &str = "kubernetes_build_info";

pub(super) struct KubeSchedulerMetrics {
    pub port: SecurePort,
}

impl KubeSchedulerMetrics {
    /// Returns the scheduler's release, such as `v1.34.3`.
    pub async fn version(&self) -> Result<Option<String>> {
        let reading = self.read().await?;
        let build_info = reading.samples(BUILD_INFO).next();
        let version = build_info.and_then(|sample| sample.label("git_version"));
        Ok(version.map(str::to_owned))
    }

    /// Reads the scheduler's `/metrics`, and keeps those that schedbench uses.
    async fn read(&self) -> Result<Scrape> {
        let failed =
            |why: String| Error::run(format!("cannot read the scheduler's /metrics: {why}"));
        let body = self.port.get("/metrics").await;
        let body = body.map_err(|error| failed(error.to_string()))?;
        let wanted = [
            "scheduler_",
            "rest_client_rate_limiter_",
            API_REQUESTS,
            BUILD_INFO,
        ];
        Scrape::parse(&String::from_utf8_lossy(&body), &wanted).map_err(failed)
    }
}

impl MetricsSource for KubeSchedulerMetrics {
    fn scrape(&self) -> LocalBoxFuture<'_, Result<Scrape>> {
        Box::pin(self.read())
    }

    fn start_profile(&self) -> Option<LocalBoxFuture<'_, std::io::Result<CpuProfile>>> {
        Some(Box::pin(self.port.start_profile()))
    }

    fn status(&self, reading: &Scrape) -> Option<SchedulerStatus> {
        // The cache's gauge is refreshed only once a second, and its name changed in 1.33.
        let cached = |gauge| reading.count(gauge, &[("type", "nodes")]);
        Some(SchedulerStatus {
            binds: binds(reading),
            nodes_added: reading.count(EVENTS_HANDLED, &[("event", "NodeAdd")]),
            nodes_deleted: reading.count(EVENTS_HANDLED, &[("event", "NodeDelete")]),
            nodes_cached: cached("scheduler_cache_size")
                .max(cached("scheduler_scheduler_cache_size")),
            active_pods: reading.count(PENDING_PODS, &[("queue", "active")]),
            backoff_pods: reading.count(PENDING_PODS, &[("queue", "backoff")]),
        })
    }

    fn work(&self, growth: &Scrape) -> Option<SchedulerWork> {
        let seconds = growth.sum("scheduler_scheduling_algorithm_duration_seconds_sum", &[]);
        Some(SchedulerWork {
            counts: work_counts(growth),
            cycle_time: Span::from_secs_f64(seconds),
        })
    }

    /// Returns the time in each phase. Binding is left out, because it runs concurrently with the
    /// scheduling cycle.
    fn time_spent(&self, growth: &Scrape) -> Vec<TimeShare> {
        let share = |phase: &str| {
            let seconds = growth.sum(
                &format!("{EXTENSION_POINTS}_sum"),
                &[("extension_point", phase)],
            );
            (seconds > 0.0).then(|| TimeShare {
                kind: TimeKind::Phase,
                name: phase.to_owned(),
                seconds,
            })
        };
        SERIAL_PHASES.into_iter().filter_map(share).collect()
    }

    fn summary(&self, growth: &Scrape, last: &Scrape) -> Option<SchedulerMetrics> {
        Some(summary(growth, last))
    }
}

fn binds(scrape: &Scrape) -> u64 {
    scrape.count(ATTEMPTS, &[("result", "scheduled")])
}

/// Returns the scheduler's work from the growth of its metrics between two scrapes. The counts that
/// only the simulator estimates have no metric, and stay zero.
fn work_counts(growth: &Scrape) -> WorkCounts {
    let attempts = growth.count(ATTEMPTS, &[]);
    WorkCounts {
        attempts,
        failed_attempts: attempts.saturating_sub(binds(growth)),
        nodes_filtered: nodes_evaluated(growth, "Filter"),
        nodes_scored: nodes_evaluated(growth, "Score"),
        preemption_attempts: growth.count("scheduler_preemption_attempts_total", &[]),
        preemptions: growth.count("scheduler_preemption_victims_count", &[]),
        victims: growth.count("scheduler_preemption_victims_sum", &[]),
        ..WorkCounts::default()
    }
}

/// Returns how many nodes were evaluated at an extension point. In each profile, the plugin with
/// the highest count has seen every node that any other has.
fn nodes_evaluated(growth: &Scrape, point: &str) -> u64 {
    let mut by_profile = IndexMap::<Option<&str>, u64>::new();
    let samples = growth.samples("scheduler_plugin_evaluation_total");
    for sample in samples.filter(|sample| sample.label("extension_point") == Some(point)) {
        let most = by_profile.entry(sample.label("profile")).or_default();
        *most = (*most).max(sample.value as u64);
    }
    by_profile.values().sum()
}

fn summary(growth: &Scrape, last: &Scrape) -> SchedulerMetrics {
    SchedulerMetrics {
        attempts: growth.timings("scheduler_scheduling_attempt_duration_seconds", &["result"]),
        extension_points: growth.timings(EXTENSION_POINTS, &["extension_point"]),
        plugins: growth.timings(
            "scheduler_plugin_execution_duration_seconds",
            &["plugin", "extension_point"],
        ),
        queue_incoming: growth.tallies("scheduler_queue_incoming_pods_total", &["queue", "event"]),
        queue_pending: last.tallies(PENDING_PODS, &["queue"]),
        rate_limiter: growth.timings("rest_client_rate_limiter_duration_seconds", &["verb"]),
        api_requests: last
            .samples(API_REQUESTS)
            .next()
            .map(|_| growth.count(API_REQUESTS, &[])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::live::Timing;

    fn attempts(buckets: [u32; 3], total: f64) -> Scrape {
        let name = "scheduler_scheduling_attempt_duration_seconds";
        let mut text = format!("{name}_sum{{result=\"scheduled\"}} {total}\n");
        text += &format!("{name}_count{{result=\"scheduled\"}} {}\n", buckets[2]);
        for (bound, below) in ["2", "10", "+Inf"].iter().zip(buckets) {
            text += &format!("{name}_bucket{{result=\"scheduled\",le=\"{bound}\"}} {below}\n");
        }
        Scrape::parse(&text, &["scheduler_"]).unwrap()
    }

    #[test]
    fn timings_cover_only_what_happened_between_two_readings() {
        let mut growth = Scrape::default();
        let last = attempts([1025, 1075, 1100], 900.0);
        growth.add_growth(&attempts([1000, 1000, 1000], 100.0), &last);
        let name = "scheduled".to_owned();
        let expected = Timing {
            name,
            count: 100,
            total: 800.0,
            mean: 8.0,
            p50: Some(6.0),
            p90: None,
            p99: None,
            max: None,
        };
        assert_eq!(summary(&growth, &last).attempts, [expected]);
    }

    #[test]
    fn nodes_filtered_adds_up_each_profile_s_busiest_plugin() {
        let line = |(plugin, profile, count)| {
            let labels =
                format!("extension_point=\"Filter\",plugin=\"{plugin}\",profile=\"{profile}\"");
            format!("scheduler_plugin_evaluation_total{{{labels}}} {count}\n")
        };
        let text = [("A", "one", 50), ("B", "one", 30), ("B", "two", 7)]
            .map(line)
            .concat();
        let reading = Scrape::parse(&text, &["scheduler_"]).unwrap();
        assert_eq!(work_counts(&reading).nodes_filtered, 57);
    }
}
