//! Writes figures and names as short pieces of text, so that every format words them alike.

use indexmap::IndexSet;

use crate::analysis::show_number;
pub(super) use crate::analysis::{show_bytes as bytes, show_share as share};
use crate::base::Span;
use crate::results::placement::PlacementRecord;
use crate::results::{Clock, RunRecord};

/// Stands for a figure that is null.
pub(super) const NO_VALUE: &str = "–";

pub(super) fn count(count: u64) -> String {
    show_number(count as f64)
}

/// Writes a number with its noun, such as "1 pod" or "1,000 pods".
pub(super) fn counted(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", count(number))
}

pub(super) fn time(seconds: f64) -> String {
    if seconds.is_finite() {
        Span::from_secs_f64(seconds).to_string()
    } else {
        "never".to_owned()
    }
}

/// Shortens an RFC 3339 time to the form `2000-01-01 00:00`.
pub(super) fn date_and_minute(timestamp: &str) -> String {
    shortened_time(timestamp, "2000-01-01 00:00".len())
}

/// Shortens an RFC 3339 time to the form `2000-01-01 00:00:00`.
pub(super) fn date_and_second(timestamp: &str) -> String {
    shortened_time(timestamp, "2000-01-01 00:00:00".len())
}

fn shortened_time(timestamp: &str, length: usize) -> String {
    let start: String = timestamp.chars().take(length).collect();
    start.replace('T', " ")
}

/// Writes a time with its share of `total_seconds`, such as "120 ms · 75%".
pub(super) fn time_and_share(seconds: f64, total_seconds: f64) -> String {
    format!("{} · {}", time(seconds), share(seconds / total_seconds))
}

/// Writes a relative change as a percentage with its sign, such as "+12.5%" for 0.125.
pub(super) fn change(relative: f64) -> String {
    match relative * 100.0 {
        f64::INFINITY => "+∞".to_owned(),
        f64::NEG_INFINITY => "-∞".to_owned(),
        percent if percent.abs() < 0.05 => "0.0%".to_owned(),
        percent if percent >= 1000.0 => format!("+{}%", show_number(percent)),
        percent => format!("{percent:+.1}%"),
    }
}

/// Writes a share that the user chose as a percentage. It is rounded to six decimals, so that the
/// error of floating point adds no digits.
pub(super) fn tolerance(share: f64) -> String {
    format!("{}%", (share * 1e8).round() / 1e6)
}

pub(super) fn or_no_value(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or_else(|| NO_VALUE.to_owned(), show)
}

pub(super) const fn clock(clock: Clock) -> &'static str {
    match clock {
        Clock::Simulated => "modelled",
        Clock::Real => "real time",
    }
}

/// Names the clock of `runs`, or says that they have different ones.
pub(super) fn common_clock<'a>(runs: impl IntoIterator<Item = &'a RunRecord>) -> &'static str {
    let mut clocks = runs.into_iter().map(|run| run.clock);
    let first = clocks.next().unwrap_or_default();
    if clocks.all(|other| other == first) {
        clock(first)
    } else {
        "modelled or real time, by target"
    }
}

/// Describes the limit on the scheduler's API requests in `runs`. Reports show it beside every
/// throughput, because the limit can be the bottleneck.
pub(super) fn rate_limit<'a>(runs: impl IntoIterator<Item = &'a RunRecord>) -> String {
    let describe = |run: &RunRecord| match run.provenance.client_rate_limit.map(|limit| limit.qps) {
        Some(Some(qps)) => format!("rate limit {} requests/s", show_number(qps)),
        Some(None) => "no rate limit".to_owned(),
        None => "rate limit unknown".to_owned(),
    };
    let limits: IndexSet<String> = runs.into_iter().map(describe).collect();
    Vec::from_iter(limits).join(" or ")
}

/// Writes the rate limit of the scheduler's client as one word, for files that programs read.
pub(super) fn client_qps(run: &RunRecord) -> String {
    match run.provenance.client_rate_limit.map(|limit| limit.qps) {
        Some(Some(qps)) => qps.to_string(),
        Some(None) => "unlimited".to_owned(),
        None => "unknown".to_owned(),
    }
}

pub(super) fn have_one_rate_limit<'a>(runs: impl IntoIterator<Item = &'a RunRecord>) -> bool {
    let limits: Vec<_> = runs
        .into_iter()
        .map(|run| run.provenance.client_rate_limit)
        .collect();
    limits.iter().all(|limit| *limit == limits[0])
}

/// Describes what the reader of a throughput has to know: the clock and the rate limit.
pub(super) fn conditions<'a>(runs: impl IntoIterator<Item = &'a RunRecord> + Clone) -> String {
    format!("{}; {}", common_clock(runs.clone()), rate_limit(runs))
}

/// Replaces control characters with spaces, so that the text stays on one line and holds nothing
/// that a terminal would obey.
pub(super) fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub(super) fn zone(name: &str) -> &str {
    if name.is_empty() { "(no zone)" } else { name }
}

/// Returns a topology key without its prefix, such as `zone` for `topology.kubernetes.io/zone`.
pub(super) fn topology_key(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}

/// Sums up a placement in one line: the nodes in use, the skews and the preempted pods.
pub(super) fn placement(placement: &PlacementRecord) -> String {
    let in_use = count(placement.nodes_in_use);
    let nodes = counted(placement.nodes, "node");
    let mut parts = vec![format!("{in_use} of {nodes} in use")];
    for (key, &skew) in &placement.skew {
        parts.push(format!("{} skew {}", topology_key(key), count(skew)));
    }
    if let Some(victims @ 1..) = placement.victims {
        parts.push(counted(victims, "pod") + " preempted");
    }
    parts.join(", ")
}
