//! Tests of the shadow, with made-up events in place of a real scheduler's.

use std::sync::Arc;

use serde_json::{Value, json};

use super::shadow::{ExtenderBinds, Shadow};
use crate::base::{Event, Failure, Moment, NodeId, PodId, Seed};
use crate::input::{Decoding, Document, Place};
use crate::k8s::{NodeInstance, NodeTemplate, PodInstance, PodTemplate};
use crate::scheduler::config::SchedulerConfig;
use crate::scheduler::{AttemptOptions, Caches, Scheduler};
use crate::targets::live::Observer;

const NOW: Moment = Moment::START;

fn id(serial: u32) -> PodId {
    PodId {
        serial,
        slot: serial,
    }
}

/// Pods 0 and 1 fill a node that pod 2 needs for itself.
fn crowded() -> Scheduler {
    let document = |value: Value| Document {
        value,
        place: Place::described("a test"),
    };
    let mut core = Scheduler::new(
        &SchedulerConfig::defaults(crate::k8s::DEFAULT_RELEASE, &[]).unwrap(),
        Vec::new(),
        Seed(1),
        Caches::On,
    )
    .unwrap();
    let node = json!({
        "kind": "Node",
        "metadata": {"name": "n"},
        "status": {"allocatable": {"cpu": 2, "pods": 9}},
    });
    let node = NodeTemplate::decode(document(node), Decoding::Strict).unwrap();
    let node = Arc::new(NodeInstance::verbatim(node, 0));
    core.put_node(NodeId::new(0), &node, NOW);
    for (serial, cpu) in [(0, 1), (1, 1), (2, 2)] {
        let container = json!({"name": "c", "resources": {"requests": {"cpu": cpu}}});
        let manifest = json!({
            "kind": "Pod",
            "metadata": {"name": format!("p{serial}")},
            "spec": {"priority": cpu, "containers": [container]},
        });
        let template = PodTemplate::decode(document(manifest), Decoding::Strict).unwrap();
        let pod = core
            .compile(id(serial), &PodInstance::of(template, 0))
            .unwrap();
        if serial < 2 {
            core.add_bound(pod, NodeId::new(0), NOW);
        } else {
            core.add_pending(pod, NOW);
        }
    }
    core
}

/// The reason that a scheduler gives when it first rejects pod 2.
fn failure_of_preemptor() -> Arc<Failure> {
    let mut core = crowded();
    let popped = core.take(id(2)).unwrap();
    let attempt = core.attempt(popped, NOW, AttemptOptions::default());
    let failed_attempt = attempt.decision.err().unwrap();
    Arc::new(core.put_back(id(2), failed_attempt, NOW, NOW).failure)
}

#[test]
fn a_victim_that_only_the_core_picked_is_a_difference() {
    let rejected = Event::Rejected {
        pod: id(2),
        failure: failure_of_preemptor(),
        timing: None,
    };
    let bound = Event::Bound {
        pod: id(2),
        node: NodeId::new(0),
        timing: None,
    };
    for (real_victims, expected) in [(2, None), (1, Some("spared p1"))] {
        let mut shadow = Shadow::new(crowded(), ExtenderBinds::Skip);
        shadow.event(NOW, &rejected, Some("n")).unwrap();
        for serial in 0..real_victims {
            let deleted = Event::Deleted { pod: id(serial) };
            shadow.event(NOW, &deleted, None).unwrap();
        }
        shadow.event(NOW, &bound, None).unwrap();
        let difference = shadow.finish(NOW).first_difference;
        let real_action = difference
            .as_ref()
            .and_then(|difference| difference.real.split(',').next());
        assert_eq!(real_action, expected);
    }
}
