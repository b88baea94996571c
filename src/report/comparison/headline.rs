//! Writes the one sentence that says what a comparison found, such as "Speed unchanged; 30% fewer
//! nodes; 20% more stranded CPU". Every clause of it stands for a row of the table or for a *loss*:
//! something that worked in the baseline and no longer does.
//!
//! A case is a set of runs that differ only in their repeat. A metric *decides* if it counts
//! towards the verdict, and is *set aside* if it cannot be compared.

use super::verdicts::{interval, worst_first};
use crate::analysis::{
    CaseComparison, CaseVerdict, Comparison, List, MetricComparison, Outcome, SetAside, Subject,
    show_number,
};
use crate::report::text;
use crate::results::RunRecord;

const MAX_LOSSES: usize = 2;
/// How many metrics are named that moved but do not decide the comparison.
const MAX_OTHER_METRICS: usize = 5;
/// A phase is blamed for a slowdown only if it accounts for this share of the time that was added.
const MIN_SHARE_TO_BLAME: f64 = 0.2;
/// From this factor on, a change of speed is given as a factor instead of a percentage, and one
/// change counts as far larger than another.
const LARGE_FACTOR: f64 = 2.0;

/// Returns the headline of the worst case, after the case's name if there are several. If no case
/// regressed but something else fails the comparisons, such as a missing run, that is the headline.
pub(crate) fn worst_headline(comparisons: &[&Comparison]) -> Option<String> {
    let cases = worst_first(comparisons.iter().flat_map(|comparison| &comparison.cases));
    let has_regression = cases
        .first()
        .is_some_and(|case| case.verdict == CaseVerdict::Regressed);
    let mut faults = comparisons.iter().flat_map(|comparison| &comparison.faults);
    if !has_regression && let Some(fault) = faults.next() {
        return fault.lines().next().map(str::to_owned);
    }
    match cases.as_slice() {
        [] => None,
        [only] => Some(case_headline(only)),
        [worst, ..] => Some(format!("{}: {}", worst.name, case_headline(worst))),
    }
}

/// Returns the headline of one case. It gives the losses, then the metrics that should decide, then
/// possible causes, and last the other metrics that moved.
pub(crate) fn case_headline(case: &CaseComparison) -> String {
    let mut clauses = loss_clauses(case);
    clauses.extend(speed_clauses(case));

    let wanted = case
        .metrics
        .iter()
        .filter(|metric| metric.should_decide && metric.subject != Subject::Speed);
    for metric in wanted.clone() {
        // With too few runs even an equal count of pods is inconclusive, which is not worth saying.
        let is_same_count = matches!(metric.subject, Subject::Pods | Subject::Jobs)
            && metric.baseline == metric.candidate;
        if metric.change.verdict != Outcome::Unchanged && !is_same_count {
            clauses.push(metric_clause(metric));
        }
    }
    if clauses.is_empty() {
        let names: Vec<&str> = wanted.map(|metric| metric.metric.name()).collect();
        clauses.push(format!("no change in {}", names.join(", ")));
    }

    clauses.extend(rate_limit_clause(case));
    clauses.extend(slower_phase_clause(case));
    clauses.extend(other_metric_clauses(case));
    capitalised(&clauses.join("; "))
}

/// Capitalises a sentence that starts with fixed text from this file. One that starts with the name
/// of a group or a metric keeps its case.
fn capitalised(sentence: &str) -> String {
    let own_words = [
        "speed ",
        "too few ",
        "no verdict ",
        "no change ",
        "throughput ",
        "overall throughput ",
        "the ",
    ];
    if own_words.iter().any(|word| sentence.starts_with(word)) {
        sentence[..1].to_uppercase() + &sentence[1..]
    } else {
        sentence.to_owned()
    }
}

fn loss_clauses(case: &CaseComparison) -> Vec<String> {
    let shown = case.losses.iter().take(MAX_LOSSES);
    let mut clauses: Vec<String> = shown.map(|loss| loss.summary.clone()).collect();
    let left_out = case.losses.len() - clauses.len();
    if left_out > 0 {
        clauses.push(format!("{left_out} more such losses"));
    }
    clauses
}

/// Describes the metrics of placement and cost that moved, but do not decide the comparison.
fn other_metric_clauses(case: &CaseComparison) -> Vec<String> {
    let moved = case.metrics.iter().filter(|metric| {
        metric.has_moved
            && !metric.should_decide
            && matches!(metric.subject, Subject::Placement | Subject::Cost)
    });
    let mut clauses: Vec<String> = moved
        .clone()
        .take(MAX_OTHER_METRICS)
        .map(metric_clause)
        .collect();
    let left_out = moved.count() - clauses.len();
    if left_out > 0 {
        clauses.push(format!("{left_out} more in the table"));
    }
    clauses
}

/// Describes the change in speed. Throughput stands for speed, and a latency is added only if it
/// has another verdict or changed far more.
fn speed_clauses(case: &CaseComparison) -> Vec<String> {
    let deciding: Vec<_> = wanted_speed_metrics(case)
        .filter(|metric| metric.decides)
        .collect();
    if deciding
        .iter()
        .all(|metric| metric.change.verdict == Outcome::Unchanged)
    {
        return Vec::from_iter(unchanged_speed_clause(case).map(str::to_owned));
    }
    let first = deciding[0];
    let mut clauses = Vec::new();
    let mut earlier_verdicts = Vec::new();
    for (index, metric) in deciding.into_iter().enumerate() {
        let verdict = metric.change.verdict;
        let is_new_verdict = !earlier_verdicts.contains(&verdict);
        let is_far_larger = metric.has_moved && factor(metric) > factor(first) * LARGE_FACTOR;
        if index == 0 && metric.metric.unit().is_rate() {
            clauses.push(throughput_clause(metric));
        } else if verdict != Outcome::Unchanged && (is_new_verdict || is_far_larger) {
            clauses.push(metric_clause(metric));
        }
        earlier_verdicts.push(verdict);
    }
    clauses
}

fn wanted_speed_metrics<'a>(
    case: &'a CaseComparison,
) -> impl Iterator<Item = &'a MetricComparison> {
    case.metrics
        .iter()
        .filter(|metric| metric.subject == Subject::Speed && metric.should_decide)
}

/// Describes the speed of a case in which no deciding metric of speed changed. That may be because
/// they were all set aside.
fn unchanged_speed_clause(case: &CaseComparison) -> Option<&'static str> {
    let is_judged = wanted_speed_metrics(case).any(|metric| metric.decides);
    let is_set_aside =
        |reason| wanted_speed_metrics(case).any(|metric| metric.set_aside == Some(reason));
    let has_slower_window = case
        .deciding()
        .any(|metric| metric.subject == Subject::Window);
    if is_set_aside(SetAside::WithinModelError) {
        Some("speed unchanged, within the cost model's error")
    } else if is_judged && has_slower_window {
        Some("speed unchanged overall")
    } else if is_judged {
        Some("speed unchanged")
    } else if is_set_aside(SetAside::Unpriced) {
        Some("no verdict on speed, as the cost model cannot price this change")
    } else if is_set_aside(SetAside::DifferentWorkloads) {
        Some("no verdict on speed, as the workloads differ")
    } else {
        None
    }
}

/// Returns the larger side's value divided by the smaller side's.
fn factor(metric: &MetricComparison) -> f64 {
    let ratio = 1.0 + metric.change.estimate;
    ratio.max(1.0 / ratio)
}

/// Names the two sides' rate limits if they differ, because a rate limit can explain any change in
/// throughput.
fn rate_limit_clause(case: &CaseComparison) -> Option<String> {
    let baseline = case.baseline.first();
    let candidate = case.candidate.first();
    let are_known = baseline.provenance.client_rate_limit.is_some()
        && candidate.provenance.client_rate_limit.is_some();
    let before = text::rate_limit([baseline]);
    let after = text::rate_limit([candidate]);
    (are_known && before != after).then(|| format!("{after}, against {before}"))
}

fn throughput_clause(metric: &MetricComparison) -> String {
    let change = &metric.change;
    if change.verdict == Outcome::Unchanged {
        "throughput unchanged".to_owned()
    } else if metric.candidate.is_none() {
        "no pod is bound any more".to_owned()
    } else if !change.estimate.is_finite() {
        metric_clause(metric)
    } else if change.verdict != Outcome::Inconclusive {
        faster_or_slower(metric)
    } else if change.interval.is_some() {
        format!("speed inconclusive ({})", interval(metric))
    } else {
        let change = faster_or_slower(metric);
        format!("too few runs to judge speed, which looks {change}")
    }
}

/// Describes a change in throughput. A large one is given as a factor, because "95% slower" would
/// read as far milder than "20 times as slow".
fn faster_or_slower(metric: &MetricComparison) -> String {
    let estimate = metric.change.estimate;
    let factor = factor(metric);
    if factor >= LARGE_FACTOR {
        let decimals = if factor < 10.0 { 1 } else { 0 };
        let direction = if estimate < 0.0 { "slow" } else { "fast" };
        format!("{factor:.decimals$} times as {direction}")
    } else {
        let direction = if estimate < 0.0 { "slower" } else { "faster" };
        format!("{} {direction}", percent(estimate))
    }
}

/// Names the phase that added the most time, if the candidate is slower and that phase accounts for
/// a good part of the slowdown.
fn slower_phase_clause(case: &CaseComparison) -> Option<String> {
    let worse = case
        .metrics
        .iter()
        .filter(|metric| metric.has_moved && metric.is_worse());
    if !worse.clone().any(|metric| metric.subject == Subject::Speed) {
        return None;
    }
    let added = |metric: &MetricComparison| {
        metric.candidate.unwrap_or(0.0) - metric.baseline.unwrap_or(0.0)
    };
    let slower_phases = worse.filter(|metric| metric.subject == Subject::Phase);
    let phase = slower_phases.max_by(|a, b| added(a).total_cmp(&added(b)))?;
    let busy_time = |run: &RunRecord| {
        let measured = &run.figures.measured;
        Some(measured.pods.scheduled as f64 / measured.throughput.while_backlogged?)
    };
    let added_in_all =
        case.candidate.spread(busy_time)?.median - case.baseline.spread(busy_time)?.median;
    let name = phase.metric.item(List::TimeSpent)?;
    (added(phase) >= added_in_all * MIN_SHARE_TO_BLAME)
        .then(|| format!("the time in {name} grew {}", from_to(phase)))
}

/// Says how one metric changed, in words that can be read without the table.
fn metric_clause(metric: &MetricComparison) -> String {
    let (kind, noun) = noun_for(metric);
    let estimate = metric.change.estimate;
    let percent_would_mislead = !estimate.is_finite()
        || metric.candidate == Some(0.0)
        || metric.metric.item(List::Skew).is_some();
    if metric.set_aside.is_some() {
        format!("no verdict on {noun}")
    } else if metric.change.verdict == Outcome::Inconclusive && metric.decides {
        format!("{noun} inconclusive ({})", interval(metric))
    } else if percent_would_mislead {
        format!("{noun} {}", from_to(metric))
    } else {
        format!(
            "{} {} {noun}",
            percent(estimate),
            kind.comparative(estimate)
        )
    }
}

/// The grammar of a noun, which decides the words for its rise and its fall.
#[derive(Clone, Copy)]
enum NounKind {
    /// There are more or fewer of it.
    Count,
    /// There is more or less of it.
    Amount,
    /// It is higher or lower.
    Level,
}

impl NounKind {
    fn comparative(self, change: f64) -> &'static str {
        let (rise, fall) = match self {
            Self::Count => ("more", "fewer"),
            Self::Amount => ("more", "less"),
            Self::Level => ("higher", "lower"),
        };
        if change > 0.0 { rise } else { fall }
    }
}

/// Returns the plain words for what a metric counts or measures, or else its own name.
fn noun_for(row: &MetricComparison) -> (NounKind, String) {
    use NounKind::{Amount, Count, Level};

    let metric = &row.metric;
    if let Some(resource) = metric.item(List::Stranded) {
        return (Amount, format!("stranded {}", resource_noun(resource)));
    }
    if let Some(resource) = metric.item(List::Allocation) {
        return (Amount, format!("allocated {}", resource_noun(resource)));
    }
    if row.subject == Subject::Window
        && let Some(window) = metric.item(List::Windows)
    {
        return (Level, format!("throughput in {window}"));
    }
    if let Some(key) = metric.item(List::Skew) {
        return (Amount, format!("{} skew", text::topology_key(key)));
    }
    let (kind, noun) = match metric.name() {
        "pods.scheduled" => (Count, "pods bound"),
        "pods.scheduledShare" => (Level, "share of pods bound"),
        "throughput.overall" => (Level, "overall throughput"),
        "throughput.whileBacklogged" => (Level, "throughput"),
        "jobs.started" => (Count, "jobs started"),
        "jobs.completed" => (Count, "jobs completed"),
        "jobs.waiting" => (Count, "jobs left waiting"),
        "jobs.deadlocked" => (Count, "deadlocked jobs"),
        "jobs.wait.p50" => (Level, "median wait of jobs"),
        "jobs.wait.p99" => (Level, "p99 wait of jobs"),
        "latency.p99" => (Level, "p99 latency"),
        "placement.nodesInUse" => (Count, "nodes"),
        "placement.pendingPods" => (Count, "pending pods"),
        "placement.victims" => (Count, "preempted pods"),
        "live.cpuSecondsPerPod" => (Amount, "CPU time per pod"),
        "live.requestsPerPod" => (Count, "API requests per pod"),
        name if name.ends_with(".peakMemoryBytes") => (Amount, "peak memory"),
        name => (Level, name),
    };
    (kind, noun.to_owned())
}

fn resource_noun(name: &str) -> &str {
    match name {
        "cpu" => "CPU",
        "pods" => "pod slots",
        other => other,
    }
}

/// Gives both sides' values, such as "from 2 to 5".
fn from_to(metric: &MetricComparison) -> String {
    let show = |value: Option<f64>| match value {
        Some(value) => metric.metric.unit().show(value),
        None => "nothing".to_owned(),
    };
    format!(
        "from {} to {}",
        show(metric.baseline),
        show(metric.candidate)
    )
}

/// Writes the size of a change in whole percents. It has a decimal only where it would otherwise
/// read as about 0% or as 100%.
fn percent(change: f64) -> String {
    let size = change.abs() * 100.0;
    if size < 0.95 || (99.5..100.0).contains(&size) {
        format!("{size:.1}%")
    } else {
        format!("{}%", show_number(size.round()))
    }
}
