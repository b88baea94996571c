//! Describes the cost model behind modelled figures, and how far it can be trusted.
//!
//! A cost model gives a *price* in seconds to each *term*, which is one kind of the scheduler's
//! work. `calibrate` fits it to *probes*, short bursts of pods on a real scheduler.

use super::table::{Cell, Table};
use super::text;
use crate::results::RunRecord;
use crate::results::cost::Calibration;

fn calibration(run: &RunRecord) -> Option<&Calibration> {
    run.provenance.cost_model.as_ref()?.calibration.as_ref()
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// Returns the label for a run's times: the clock, and the fit error if the cost model was
/// calibrated.
pub(super) fn clock_and_fit_error(run: &RunRecord) -> String {
    let clock = text::clock(run.clock);
    match calibration(run) {
        Some(calibration) => format!("{clock}, fit error {}", percent(calibration.error.median)),
        None => clock.to_owned(),
    }
}

/// Says in a sentence or two where a simulated run's times come from.
pub(super) fn caveat(run: &RunRecord) -> String {
    let origin = run
        .provenance
        .cost_model
        .as_ref()
        .map_or("", |model| &model.origin);
    match calibration(run) {
        Some(calibration) => format!(
            "Modelled figures come from a cost model ({origin}). {}",
            describe(calibration)
        ),
        None => "Modelled figures come from a cost model that was not calibrated, so their error \
                 is unknown."
            .to_owned(),
    }
}

/// Says how well a model fitted its probes, and how large they were.
pub(super) fn describe(calibration: &Calibration) -> String {
    let Calibration { error, range, .. } = calibration;
    format!(
        "On the probes that the model was fitted to, its throughput is off by a median of {} and \
         at most {}. Those probes have up to {} and {}.",
        percent(error.median),
        percent(error.worst),
        text::counted(range.nodes as u64, "node"),
        text::counted(range.pods as u64, "pod"),
    )
}

/// Lists each term of the run's cost model that costs anything, with its price.
pub(super) fn prices(run: &RunRecord) -> String {
    let Some(model) = &run.provenance.cost_model else {
        return String::new();
    };
    // Going through JSON gives each term the name that it has in a cost model's file.
    let terms = serde_json::json!(model.seconds);
    let mut prices = Vec::new();
    for (term, seconds) in terms.as_object().into_iter().flatten() {
        if let Some(seconds) = seconds.as_f64().filter(|seconds| *seconds > 0.0) {
            prices.push(format!("{term} {}", text::time(seconds)));
        }
    }
    prices.join(", ")
}

/// Returns the measured and the fitted throughput of each probe.
pub(super) fn probe_table(calibration: &Calibration) -> Table {
    let rows = calibration.probes.iter().map(|probe| {
        let measured = |pass: usize| Cell::number(probe.measured.get(pass).copied());
        vec![
            Cell::text(&probe.name),
            measured(0),
            measured(1),
            Cell::number(Some(probe.fitted)),
        ]
    });
    Table::new("Pods/s", &["Probe", "Measured", "Again", "Fitted"], rows)
}
