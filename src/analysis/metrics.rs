//! A run's figures by name. A name is a path in the run's JSON, where lists are entered by their items' `name`.

use serde::Deserialize;
use serde_json::Value;

use super::Latencies;
use crate::manifest::input::choices;
use crate::model::Verb;
use crate::model::results::{ExtenderRecord, GroupRecord, Latency, RunRecord, VerbRecord, WindowRecord};

/// Keys that describe a run or list its details, and hold no figure to judge it by.
const NOT_METRICS: [&str; 13] = [
    "variant",
    "sweep",
    "seed",
    "repeat",
    "timeline",
    "utilisation",
    "failureReasons",
    "pending",
    "gates",
    "warnings",
    "provenance",
    "histogram",
    "lastError",
];

/// Lists whose items' names only the run itself can tell.
const NAMED_BY_THE_RUN: [&str; 7] = [
    "zones.",
    "timeSpent.",
    "live.",
    "placement.allocation.",
    "placement.stranded.",
    "placement.skew.",
    "placement.pendingDemand.",
];

const QUANTILES: [(&str, f64); 7] =
    [("min", 0.0), ("p50", 0.5), ("p90", 0.9), ("p95", 0.95), ("p99", 0.99), ("p999", 0.999), ("max", 1.0)];

pub(super) struct Metrics(Value);

impl Metrics {
    pub fn of(run: &RunRecord) -> Self {
        Self(serde_json::to_value(run).unwrap_or_default())
    }

    /// `Ok(None)` for a figure that is null, and an error that names the fix for one that does not exist.
    pub fn get(&self, path: &str) -> Result<Option<f64>, String> {
        let (mut parent, mut rest) = (&self.0, path);
        loop {
            let known = children(parent);
            // Names may hold dots, so the longest that fits is the one meant.
            let fits = |name: &str| rest.strip_prefix(name).is_some_and(|end| end.is_empty() || end.starts_with('.'));
            let Some(&(name, child)) = known.iter().filter(|(name, _)| fits(name)).max_by_key(|(name, _)| name.len())
            else {
                let word = rest.split('.').next().unwrap_or(rest);
                let fix = choices(word, known.iter().map(|(name, _)| *name));
                return Err(format!("`{path}` is not a metric: there is no `{word}`; {fix}"));
            };
            match (rest[name.len()..].strip_prefix('.'), child) {
                (None, Value::Number(_) | Value::Null) => return Ok(figure(parent, name)),
                (None, _) => {
                    let parts: Vec<&str> = children(child).into_iter().map(|(name, _)| name).collect();
                    return Err(format!("`{path}` is not a single figure: add one of: {}", parts.join(", ")));
                }
                (Some(_), Value::Null) if name == "simulator" => return Ok(None),
                (Some(_), Value::Number(_) | Value::Null) => {
                    return Err(format!("`{path}` is not a metric: end it at `{name}`"));
                }
                (Some(deeper), _) => (parent, rest) = (child, deeper),
            }
        }
    }
}

fn children(value: &Value) -> Vec<(&str, &Value)> {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, value)| !NOT_METRICS.contains(&name.as_str()) && !value.is_string() && !value.is_boolean())
            .map(|(name, value)| (name.as_str(), value))
            .collect(),
        Value::Array(items) => items.iter().filter_map(|item| Some((item.get("name")?.as_str()?, item))).collect(),
        _ => Vec::new(),
    }
}

/// The stored figure, unless pods that never bound change its rank.
fn figure(parent: &Value, name: &str) -> Option<f64> {
    if parent.get("censored").and_then(Value::as_u64).unwrap_or(0) == 0 {
        return parent[name].as_f64();
    }
    match QUANTILES.iter().find(|(known, _)| *known == name) {
        Some(&(_, quantile)) => Latencies::with_censored([&Latency::deserialize(parent).ok()?])?.quantile(quantile),
        None if name == "mean" => Some(f64::INFINITY),
        None => parent[name].as_f64(),
    }
}

/// A figure as gates see it: pods that never bound are infinitely late. `None` if it is null or unknown.
pub(crate) fn metric(run: &RunRecord, path: &str) -> Option<f64> {
    Metrics::of(run).get(path).ok().flatten()
}

/// Whether a run with these windows, pod groups and extenders will have `metric`.
pub(crate) fn check_metric_name(
    metric: &str,
    windows: &[String],
    groups: &[String],
    extenders: &[String],
) -> Result<(), String> {
    if NAMED_BY_THE_RUN.iter().any(|list| metric.starts_with(list)) {
        return Ok(());
    }
    let verbs = || Verb::ALL.iter().map(|verb| (verb.name().to_owned(), VerbRecord::default())).collect();
    let mut run = RunRecord {
        windows: windows.iter().map(|name| WindowRecord { name: name.clone(), ..Default::default() }).collect(),
        groups: groups.iter().map(|name| GroupRecord { name: name.clone(), ..Default::default() }).collect(),
        extenders: extenders.iter().map(|name| ExtenderRecord { name: name.clone(), verbs: verbs() }).collect(),
        ..RunRecord::default()
    };
    for figures in run.windows.iter_mut().map(|window| &mut window.figures).chain([&mut run.figures]) {
        figures.simulator = Some(Default::default());
    }
    Metrics::of(&run).get(metric).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(metric: &str) -> Result<(), String> {
        check_metric_name(metric, &["main".into()], &["web".into(), "web.v2".into()], &["gpu.example".into()])
    }

    #[test]
    fn names_follow_the_json_and_may_hold_dots() {
        for name in [
            "latency.p99",
            "work.nodesFiltered",
            "simulator.podsPerSecond",
            "windows.main.throughput.overall",
            "groups.web.v2.pods.unscheduled",
            "extenders.gpu.example.filter.latency.p99",
        ] {
            assert_eq!(check(name), Ok(()));
        }
    }

    #[test]
    fn a_wrong_name_gets_its_fix() {
        for (name, fix) in [
            ("latncy.p99", "did you mean `latency`?"),
            ("groups.wev.latency.p99", "did you mean `web`?"),
            ("throughput", "add one of: overall, whileBacklogged"),
            ("latency.p99.x", "end it at `p99`"),
            ("latency.histogram", "use one of"),
            ("status", "there is no `status`"),
            ("", "use one of"),
        ] {
            let error = check(name).unwrap_err();
            assert!(error.contains(fix), "{name}: {error}");
        }
    }
}
