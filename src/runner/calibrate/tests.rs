//! Tests of the calibration, in which the simulation stands in for the real scheduler.

use super::*;

/// The "real" scheduler is the simulation under other prices, so the true prices are known and
/// there is no noise.
#[test]
fn the_probes_tell_every_term_from_the_others() {
    let truth = serde_json::json!({
        "attempt": 4e-4, "nodeFiltered": 1e-6, "nodeScored": 5e-6, "nodeWalked": 2e-7,
        "podWalked": 3e-7, "failedAttempt": 3e-3, "dryRun": 2e-5, "nodeContested": 2e-5,
        "domain": 1e-6, "podCompared": 5e-7, "termMatched": 2e-6, "ruleScore": 3e-6,
        "claimCheck": 4e-6, "victim": 1e-3, "extenderCall": 6e-4, "extenderName": 2e-6,
        "extenderNode": 5e-5, "volumeTranslated": 9e-6, "extenderByte": 1e-8, "apiCall": 1e-4,
        "claimWrite": 3e-4, "deviceListed": 1e-6, "deviceSearch": 1e-5, "sliceScanned": 2e-8,
        "deviceRead": 1e-6, "selectorRun": 4e-6, "searchStep": 1e-7,
    });
    let costs = CostModel {
        seconds: serde_json::from_value(truth.clone()).unwrap(),
        ..CostModel::default()
    };
    let real = Runner {
        costs,
        ..Runner::new()
    };
    let mut calibrator = Calibrator::new(&real, Duration::ZERO);
    for set in PROBE_SETS
        .iter()
        .filter(|set| set.nodes + set.set_up_pods() < 10_000)
    {
        calibrator
            .run_set(set, &vec![20; set.probes.len()])
            .unwrap();
    }
    let model = calibrator.fit_model().unwrap();

    let found = serde_json::to_value(model.seconds).unwrap();
    assert_eq!(
        found.as_object().unwrap().len(),
        crate::results::cost::CYCLE_TERMS + 1
    );
    for (term, price) in found.as_object().unwrap() {
        let ratio = price.as_f64().unwrap() / truth[term].as_f64().unwrap();
        assert!(
            (0.9..1.1).contains(&ratio),
            "{term} is {ratio} times its price: {found:#}"
        );
    }
    let calibration = model.calibration.unwrap();
    assert!(
        calibration.error.median < 0.01 && calibration.range.nodes == 4000,
        "{calibration:?}"
    );
}

#[test]
fn too_few_probes_give_no_model() {
    let real = Runner::new();
    let mut calibrator = Calibrator::new(&real, Duration::from_secs(30));
    calibrator.run_set(&PROBE_SETS[0], &[20; 3]).unwrap();
    let error = calibrator.fit_model().unwrap_err().to_string();
    assert!(error.contains("raise --time-limit"), "{error}");
}
