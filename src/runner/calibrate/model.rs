//! Turns what the probes measured into the prices of a cost model, and says how well those prices
//! fit.
//!
//! A *probe* is a small workload that is timed on a real scheduler. A *price* is the time in
//! seconds that one unit of some kind of work takes.

use indexmap::IndexMap;

use crate::analysis::{Sample, Spread, fit_prices};
use crate::base::WorkCounts;
use crate::results::cost::{CYCLE_TERMS, CostModel, FitError, ProbeRecord, Terms};

/// What was measured in one window of one probe.
pub(super) struct Reading {
    /// The probe's name, with that of its set.
    pub probe: String,
    /// The work as the simulation counts it, since the model will be applied to such counts.
    pub work: WorkCounts,
    pub binds: u64,
    /// The real time in which some pod was waiting.
    pub seconds: f64,
    /// The median time of an attempt and its bind, for a probe in which no pod waited for another.
    /// Such a reading prices only the bind's API call, and is left out of the fit of the cycle.
    pub unqueued_latency: Option<f64>,
}

impl Reading {
    fn is_backlogged(&self) -> bool {
        self.unqueued_latency.is_none()
    }

    fn sample(&self) -> Sample<CYCLE_TERMS> {
        // A preemption's dry run and a visit to a node with nominated pods both copy a node and
        // filter it. No probe has one without the other, so they share a price.
        let node_copies = self.work.estimated_dry_runs + self.work.estimated_nodes_contested;
        let work = WorkCounts {
            estimated_dry_runs: node_copies,
            estimated_nodes_contested: 0,
            ..self.work
        };
        Sample {
            counts: Terms::OF_CYCLE.map(|term| (term.count)(&work) as f64),
            seconds: self.seconds,
        }
    }
}

/// Fits the price of each kind of work in a scheduling cycle.
fn cycle_prices(readings: &[Reading]) -> [f64; CYCLE_TERMS] {
    let backlogged = readings.iter().filter(|reading| reading.is_backlogged());
    let samples: Vec<_> = backlogged.map(Reading::sample).collect();
    fit_prices(&samples)
}

/// Returns the median, or 0 if there are no values.
fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    Spread::of(values).map_or(0.0, |spread| spread.median)
}

/// Rounds to three significant digits.
fn three_digits(number: f64) -> f64 {
    format!("{number:.2e}").parse().unwrap_or(number)
}

/// Fits all the prices of a cost model to the readings.
pub(super) fn fit_terms(readings: &[Reading]) -> Terms {
    let prices = cycle_prices(readings);
    // When a pod waits for no other, its latency minus its scheduling cycle is the bind's API call.
    let api_call_seconds = |reading: &Reading| {
        let latency = reading.unqueued_latency?;
        let cycle = reading.sample().predicted(&prices) / reading.binds as f64;
        Some(latency - cycle)
    };
    let api_call = median(readings.iter().filter_map(api_call_seconds));
    let mut terms = Terms::new(prices.map(three_digits), three_digits(api_call.max(0.0)));
    terms.node_contested = terms.dry_run;
    terms.attempt = terms.attempt.max(CostModel::MIN_ATTEMPT_SECONDS);
    terms
}

/// Returns the title of a kind of work that occurs in no reading, if there is one.
pub(super) fn unmeasured_work(readings: &[Reading]) -> Option<&'static str> {
    for term in Terms::OF_CYCLE {
        if readings
            .iter()
            .all(|reading| (term.count)(&reading.work) == 0)
        {
            return Some(term.title);
        }
    }
    None
}

/// The throughputs of one probe in pods per second, one for each pass.
#[derive(Default)]
struct Throughputs {
    measured: Vec<f64>,
    fitted: Vec<f64>,
}

/// Returns each probe's measured and fitted throughput, and the fit's relative error over all
/// windows.
pub(super) fn compare_with_fit(readings: &[Reading]) -> (Vec<ProbeRecord>, FitError) {
    let prices = cycle_prices(readings);
    let mut errors = Vec::new();
    let mut by_probe = IndexMap::<&str, Throughputs>::new();
    for reading in readings.iter().filter(|reading| reading.is_backlogged()) {
        let measured = reading.binds as f64 / reading.seconds;
        let fitted = reading.binds as f64 / reading.sample().predicted(&prices);
        errors.push((fitted / measured - 1.0).abs());
        let throughputs = by_probe.entry(&reading.probe).or_default();
        throughputs.measured.push(three_digits(measured));
        throughputs.fitted.push(fitted);
    }

    let mut probes = Vec::new();
    for (name, throughputs) in by_probe {
        probes.push(ProbeRecord {
            name: name.to_owned(),
            measured: throughputs.measured,
            fitted: three_digits(median(throughputs.fitted)),
        });
    }
    let worst = errors.iter().copied().fold(0.0, f64::max);
    let error = FitError {
        median: three_digits(median(errors)),
        worst: three_digits(worst),
    };
    (probes, error)
}
