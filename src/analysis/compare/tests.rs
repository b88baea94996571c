//! Tests of comparisons on made-up runs, including how often noise alone gives a wrong verdict.

use std::time::Duration;

use rand::RngExt;

use super::*;
use crate::analysis::estimate::Method;
use crate::analysis::metrics::Metric;
use crate::base::{Seed, WarningCode};
use crate::results::{Clock, RunStatus, Variant};

const DEFAULT: Criteria = Criteria {
    tolerance: 0.05,
    metrics: Vec::new(),
    force: false,
    allows_inconclusive: false,
};

fn run(clock: Clock, seed: u64, throughput: f64, latency: f64) -> RunRecord {
    let repeatable = clock == Clock::Simulated;
    let mut run = RunRecord {
        name: "basic".into(),
        clock,
        seed,
        repeatable,
        ..RunRecord::default()
    };
    run.figures.measured.pods.scheduled = 1000;
    run.figures.measured.throughput.while_backlogged = Some(throughput);
    run.figures.measured.latency.samples.p99 = Some(latency);
    run
}

fn simulated(seed: u64, throughput: f64) -> RunRecord {
    run(Clock::Simulated, seed, throughput, 1.0)
}

/// Draws factors around 1 with a normal spread of `deviation`.
fn noise(deviation: f64) -> impl FnMut() -> f64 {
    let mut generator = Seed(7).generator();
    move || {
        let (radius, turn): (f64, f64) = (generator.random(), generator.random());
        1.0 + deviation * (-2.0 * (1.0 - radius).ln()).sqrt() * (turn * std::f64::consts::TAU).cos()
    }
}

/// Whether a run's throughput and latency are off by the same factor.
#[derive(Clone, Copy, PartialEq)]
enum Noise {
    Shared,
    Independent,
}

/// Counts the failures among 1,000 comparisons with ten runs a side and normal noise of 5%.
fn failures(slowdown: f64, kind: Noise) -> usize {
    let mut noise = noise(0.05);
    let mut side = |slowdown: f64| -> Vec<RunRecord> {
        let mut noisy = |seed| {
            let first = noise();
            let second = if kind == Noise::Shared {
                first
            } else {
                noise()
            };
            run(
                Clock::Real,
                seed,
                300.0 / slowdown / first,
                slowdown * second,
            )
        };
        (0..10).map(&mut noisy).collect()
    };
    (0..1000)
        .filter(|_| {
            compare(&side(1.0), &side(slowdown), &DEFAULT)
                .unwrap()
                .failed()
        })
        .count()
}

#[test]
fn noise_seldom_fails() {
    // Independent noise gives a false alarm the most chances.
    let false_alarms = failures(1.0, Noise::Independent);
    println!("{false_alarms} of 1,000 identical pairs failed");
    assert!(false_alarms <= 50);
}

#[test]
fn a_slowdown_of_15_percent_is_caught() {
    // Shared noise gives a slowdown the fewest chances to show.
    let caught = failures(1.15, Noise::Shared);
    println!("{caught} of 1,000 slowdowns were caught");
    assert!(caught >= 950);
}

#[derive(Debug, Default)]
struct Endings {
    passed: usize,
    inconclusive: usize,
    regressed: usize,
    rounds: usize,
}

/// How A/B runs end under the stopping rule, with time for 30 rounds and noise of `deviation` in
/// each figure.
fn endings(tries: usize, slowdown: f64, deviation: f64) -> Endings {
    const ROUND: Duration = Duration::from_secs(5);
    let rule = StoppingRule {
        criteria: DEFAULT,
        baseline: None,
        time_limit: ROUND * 30,
    };
    let mut noise = noise(deviation);
    let mut endings = Endings::default();
    for _ in 0..tries {
        let mut runs = Vec::new();
        let mut repeat = 0;
        while rule.wants_another_round(&runs, ROUND * repeat) {
            for (index, slowdown) in [1.0, slowdown].into_iter().enumerate() {
                let timed = run(
                    Clock::Real,
                    repeat.into(),
                    300.0 / slowdown / noise(),
                    slowdown * noise(),
                );
                runs.push(RunRecord {
                    repeat,
                    variant: Some(Variant {
                        name: index.to_string(),
                        index,
                    }),
                    ..timed
                });
            }
            repeat += 1;
        }
        endings.rounds += repeat as usize;
        let comparison = compare_variants(&runs, &DEFAULT).unwrap().unwrap();
        if comparison.failed() {
            endings.regressed += 1;
        } else if comparison.lacks_evidence() {
            endings.inconclusive += 1;
        } else {
            endings.passed += 1;
        }
    }
    endings
}

#[test]
fn the_stopping_rule_passes_equal_sides_and_stops_early_on_a_slowdown() {
    let equal = endings(30, 1.0, 0.03);
    assert_eq!(equal.passed, 30, "{equal:?}");
    let slower = endings(30, 1.2, 0.03);
    assert!(
        slower.regressed == 30 && slower.rounds < 30 * 8,
        "{slower:?}"
    );
}

#[test]
#[ignore = "takes minutes; it gives the figures in docs/ci.md"]
fn the_stopping_rule_s_error_rates() {
    for deviation in [0.04, 0.1] {
        for slowdown in [1.0, 1.05, 1.0 / 0.9] {
            let endings = endings(1000, slowdown, deviation);
            println!("noise {deviation}, times {slowdown:.2} as long: {endings:?}");
            assert!(slowdown > 1.0 || endings.regressed <= 10);
        }
    }
}

#[test]
fn simulated_runs_pair_by_seed() {
    let baseline = [
        simulated(1, 100.0),
        simulated(2, 400.0),
        simulated(3, 900.0),
    ];
    let candidate = [simulated(3, 810.0), simulated(1, 90.0), simulated(2, 360.0)];
    let comparison = compare(&baseline, &candidate, &DEFAULT).unwrap();
    let case = &comparison.cases[0];
    assert_eq!(
        (case.method, case.verdict),
        (Method::Paired, CaseVerdict::Regressed)
    );
    assert!((case.metrics[0].change.estimate + 0.1).abs() < 1e-9);
}

#[test]
fn only_the_deciding_metrics_fail() {
    let mut runs = [simulated(1, 100.0), simulated(1, 100.0)];
    runs[0].figures.work.attempts = Some(100);
    runs[1].figures.work.attempts = Some(200);
    let failed =
        |criteria| compare(&runs[..1], &runs[1..], &criteria).map(|comparison| comparison.failed());
    let named = |metric: &str| Criteria {
        metrics: vec![Metric::parse(metric).unwrap()],
        ..DEFAULT
    };
    assert_eq!(failed(DEFAULT), Ok(false));
    assert_eq!(failed(named("work.attempts")), Ok(true));
    assert_eq!(
        failed(named("work.victims")),
        Ok(true),
        "a null metric never passes"
    );
    assert!(failed(named("groups.absent.latency.p99")).is_err());
}

#[test]
fn a_missing_or_unfinished_run_fails() {
    let baseline = [simulated(1, 100.0)];
    let renamed = RunRecord {
        name: "other".into(),
        ..simulated(1, 100.0)
    };
    let unfinished = RunRecord {
        status: RunStatus::Failed,
        ..simulated(1, 100.0)
    };
    for candidate in [renamed, unfinished] {
        assert!(compare(&baseline, &[candidate], &DEFAULT).unwrap().failed());
    }
}

#[test]
fn other_clocks_and_cost_models_are_refused_unless_forced() {
    let priced = |attempt: f64| {
        let mut run = simulated(1, 100.0);
        let model =
            serde_json::json!({"apiVersion": "", "kind": "", "seconds": {"attempt": attempt}});
        run.provenance.cost_model = Some(serde_json::from_value(model).unwrap());
        run
    };
    let baseline = [priced(0.01)];
    for candidate in [[priced(0.02)], [run(Clock::Real, 1, 100.0, 1.0)]] {
        assert!(
            compare(&baseline, &candidate, &DEFAULT)
                .unwrap_err()
                .to_string()
                .contains("--force")
        );
        let forced = compare(
            &baseline,
            &candidate,
            &Criteria {
                force: true,
                ..DEFAULT
            },
        )
        .unwrap();
        assert_eq!(forced.warnings[0].code, WarningCode::Forced);
    }
}

#[test]
fn another_host_or_workload_is_warned_of() {
    let mut runs = [simulated(1, 100.0), simulated(1, 100.0)];
    runs[0].provenance.host.cores = 2;
    runs[1].provenance.host.cores = 64;
    runs[1].provenance.workload_hash = "other".into();
    let comparison = compare(&runs[..1], &runs[1..], &DEFAULT).unwrap();
    let codes: Vec<WarningCode> = comparison
        .warnings
        .iter()
        .map(|warning| warning.code.clone())
        .collect();
    assert_eq!(
        codes,
        [WarningCode::DifferentWorkload, WarningCode::DifferentHost]
    );
    assert!(!comparison.failed());
}
