//! Attributes a real scheduler's time to its plugins. A phase is one extension point of the
//! scheduling cycle, such as Filter.
//!
//! The scheduler's total for each phase is exact. Its plugins are timed in only some cycles, and
//! when it is busy it drops most of those timings, more of later phases than of earlier ones. So
//! the samples of different phases cannot be added up. They only say how one phase divides, and
//! only where there are enough of them.

use indexmap::IndexMap;

use crate::results::WorkFigures;
use crate::results::live::{SERIAL_PHASES, SchedulerMetrics, Timing};

/// A plugin with fewer samples in a phase gets no share of that phase.
const MIN_SAMPLES: u64 = 30;
/// A plugin's samples must also be as many as this number of cycles would give. Filter and Score
/// are timed once for each node, so a single slow cycle can give hundreds of slow samples.
const MIN_CYCLES: u64 = 10;
/// A phase is not divided among its plugins if one sample could make up more than this share of its
/// sampled time, since that sample may have caught a pause of the process.
const MAX_SHARE_OF_ONE_SAMPLE: f64 = 0.2;

/// The time of the scheduling cycles, without binding. Its parts add up to the total of the cycle's
/// phases.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct PluginTime {
    pub plugins: IndexMap<String, SampledTime>,
    /// For each phase, the time that cannot be attributed to a plugin.
    pub unattributed: IndexMap<&'static str, SampledTime>,
}

/// An estimated time, with the number of samples that it rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct SampledTime {
    pub seconds: f64,
    pub samples: u64,
}

/// Divides each phase's exact time among its plugins, in proportion to their sampled times.
pub(crate) fn time_by_plugin(metrics: &SchedulerMetrics, work: &WorkFigures) -> PluginTime {
    let mut time = PluginTime::default();
    for phase in SERIAL_PHASES {
        let exact = metrics
            .extension_points
            .iter()
            .find(|point| point.name == phase);
        let Some(total) = exact.map(|point| point.total).filter(|total| *total > 0.0) else {
            continue;
        };
        let timings: Vec<(&str, &Timing)> = metrics
            .plugins
            .iter()
            .filter_map(|timing| Some((plugin_in(phase, timing)?, timing)))
            .collect();
        let sampled: f64 = timings.iter().map(|(_, timing)| timing.total).sum();
        let has_outlier = timings
            .iter()
            .any(|(_, timing)| may_hold_outlier(timing, sampled));
        if sampled <= 0.0 || has_outlier {
            let whole_phase = SampledTime {
                seconds: total,
                samples: timings.iter().map(|(_, timing)| timing.count).sum(),
            };
            time.unattributed.insert(phase, whole_phase);
            continue;
        }
        for (plugin, timing) in timings {
            let sum = if timing.count >= samples_needed(timing, work) {
                time.plugins.entry(plugin.to_owned()).or_default()
            } else {
                time.unattributed.entry(phase).or_default()
            };
            sum.seconds += total * timing.total / sampled;
            sum.samples += timing.count;
        }
    }
    time
}

/// Returns how many samples a plugin needs in a phase to get a share of that phase.
fn samples_needed(timing: &Timing, work: &WorkFigures) -> u64 {
    let nodes = match timing.name.rsplit_once('/') {
        Some((_, "Filter")) => work.nodes_filtered,
        Some((_, "Score")) => work.nodes_scored,
        _ => None,
    };
    let samples_per_cycle = nodes.unwrap_or(0) / work.attempts.unwrap_or(1).max(1);
    MIN_SAMPLES.max(MIN_CYCLES * samples_per_cycle)
}

/// Returns the name of the plugin that was timed, if that was within `phase`.
fn plugin_in<'a>(phase: &str, timing: &'a Timing) -> Option<&'a str> {
    let (plugin, point) = timing.name.rsplit_once('/')?;
    let is_part_of_score = phase == "Score" && point == "ScoreExtensionNormalize";
    (point == phase || is_part_of_score).then_some(plugin)
}

/// Whether a single sample of `timing` could dominate the phase's sampled time.
fn may_hold_outlier(timing: &Timing, sampled_in_phase: f64) -> bool {
    match timing.max {
        Some(longest) => longest.min(timing.total) > sampled_in_phase * MAX_SHARE_OF_ONE_SAMPLE,
        // The longest sample lies above the histogram's last bucket. If the median does too, the
        // plugin is simply slow.
        None => timing.p50.is_some(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(name: &str, count: u64, total: f64, longest: f64) -> Timing {
        Timing {
            name: name.to_owned(),
            count,
            total,
            p50: Some(0.0),
            max: Some(longest),
            ..Timing::default()
        }
    }

    #[test]
    fn a_plugin_gets_its_share_of_each_phase_that_has_enough_samples() {
        let phases = [
            ("PreFilter", 2.0),
            ("Filter", 4.0),
            ("PreScore", 1.0),
            ("Score", 8.0),
            ("Bind", 50.0),
        ];
        let metrics = SchedulerMetrics {
            extension_points: phases
                .map(|(name, total)| timing(name, 3000, total, 0.1))
                .to_vec(),
            plugins: vec![
                // These few samples are nearly all of the sampled time.
                timing("Busy/PreFilter", 7, 70.0, 11.0),
                timing("Fit/Filter", 900, 0.75, 0.01),
                timing("Ports/Filter", 900, 0.25, 0.01),
                timing("Fit/PreScore", 100, 0.1, 0.09),
                timing("Fit/Score", 500, 0.5, 0.01),
                timing("Spread/ScoreExtensionNormalize", 40, 0.5, 0.02),
            ],
            ..SchedulerMetrics::default()
        };
        let time = time_by_plugin(&metrics, &WorkFigures::default());
        let plugins: Vec<_> = time
            .plugins
            .iter()
            .map(|(name, time)| (name.as_str(), time.seconds, time.samples))
            .collect();
        assert_eq!(
            plugins,
            [("Fit", 7.0, 1400), ("Ports", 1.0, 900), ("Spread", 4.0, 40)]
        );
        let rest: Vec<_> = time
            .unattributed
            .iter()
            .map(|(phase, time)| (*phase, time.seconds, time.samples))
            .collect();
        assert_eq!(rest, [("PreFilter", 2.0, 7), ("PreScore", 1.0, 100)]);
    }

    #[test]
    fn the_many_samples_of_a_few_cycles_share_nothing_out() {
        let work = WorkFigures {
            attempts: Some(600),
            nodes_filtered: Some(60_000),
            ..WorkFigures::default()
        };
        for (samples, is_shared_out) in [(200, false), (1000, true)] {
            let metrics = SchedulerMetrics {
                extension_points: vec![timing("Filter", 600, 4.0, 0.1)],
                plugins: vec![timing("Fit/Filter", samples, 0.5, 0.01)],
                ..SchedulerMetrics::default()
            };
            assert_eq!(
                time_by_plugin(&metrics, &work).plugins.contains_key("Fit"),
                is_shared_out,
                "{samples}"
            );
        }
    }
}
