//! Builders hand over typed values, which must be hashed and refused as written ones are.

use std::time::Duration;

use super::*;
use crate::distribution::Distribution;
use crate::extender::api::MockExtender;
use crate::scenario::Plan;

/// Stored results hold these hashes. With others, they would count as runs of another workload.
#[test]
fn the_hashes_of_a_built_scenario_never_change() {
    let extender = MockExtender::new("slow")
        .filter()
        .delay(Duration::from_millis(2))
        .timeout(Duration::from_secs(90));
    let pods = Pods::new("p", 2)
        .request("cpu", 1)
        .request("memory", Distribution::uniform("1024Mi", "2Gi"))
        .lifetime(Duration::from_secs(120));
    let scenario = Scenario::new("built")
        .extender(extender)
        .step(Nodes::new("w", 2).capacity("cpu", "8000m").padding("1024"))
        .step(Trace::new("t").pods_text("cpu\n1\n").inflate("cpu", 0.25))
        .step(pods)
        .step(RollingUpdate::of("p").max_surge("50%"))
        .step(Step::sleep(Duration::from_millis(1500)));
    let plan = Plan::of(&scenario).unwrap();
    assert_eq!(plan.steps_hash, "e0c29128260fec0f");
    assert_eq!(plan.extenders_hash, "3837d2086301aa4b");
}

#[test]
fn faulty_values_are_reported_together_at_their_fields() {
    let scenario = Scenario::new("s")
        .step(Nodes::new("w", 1).capacity("memory", "4GB"))
        .step(Pods::new("a", 1).request("cpu", Duration::from_secs(1)))
        .step(Pods::new("b", 1).lifetime(30))
        .step(Step::sleep(Duration::from_secs(400_000_000)))
        .expect(Expect::metric("pods.scheduled").min(f64::INFINITY));
    let error = Plan::of(&scenario).err().unwrap().to_string();
    let expected = [
        "steps[0].nodes.capacity.memory: `4GB` is not a quantity",
        "steps[1].pods.requests.cpu: `1s` is not a quantity",
        "steps[2].pods.lifetime: `30` is not a duration",
        "steps[3].sleep: `400000000s` is too long",
        "expect[0].min: `inf` is not a bound",
    ];
    assert_eq!(error.lines().count(), expected.len(), "{error}");
    for (line, fault) in error.lines().zip(expected) {
        assert!(line.contains(fault), "{line}");
    }
}
