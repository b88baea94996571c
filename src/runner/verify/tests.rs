//! Tests of the shadow, with made-up observations in place of a real scheduler's.

use std::sync::Arc;

use serde_json::{Value, json};

use super::agreement::{Agreement, Difference, Side, Tally};
use super::shadow::{ExtenderBinds, Shadow};
use crate::base::{Moment, NodeId, PodId, Seed, Span};
use crate::input::{Decoding, Document, Place};
use crate::k8s::{NodeInstance, NodeTemplate, PodInstance, PodTemplate};
use crate::scheduler::config::SchedulerConfig;
use crate::scheduler::{AttemptOptions, Caches, Scheduler};
use crate::targets::live::{AttemptOutcome, Observation, Observer, RealAttempt};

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

/// Pod 2's first attempt, in which it preempts these pods.
fn preemption(victims: &[u32]) -> Observation {
    let mut core = crowded();
    let popped = core.take(id(2)).unwrap();
    let attempt = core.attempt(
        popped,
        NOW,
        AttemptOptions::default(),
        &mut Default::default(),
    );
    let failed_attempt = attempt.decision.err().unwrap();
    let failure = core.put_back(id(2), failed_attempt, NOW, NOW).failure;
    Observation::Attempted(RealAttempt {
        outcome: AttemptOutcome::Rejected(failure.to_string()),
        preempts_on: Some(NodeId::new(0)),
        victims: victims.iter().copied().map(id).collect(),
        ..RealAttempt::new(id(2))
    })
}

fn success() -> Observation {
    Observation::Attempted(RealAttempt {
        outcome: AttemptOutcome::Chose(NodeId::new(0)),
        ..RealAttempt::new(id(2))
    })
}

fn agreement_after(observations: impl IntoIterator<Item = Observation>) -> Agreement {
    let mut shadow = Shadow::new(crowded(), ExtenderBinds::Skip, Span::SECOND);
    for observation in observations.into_iter().chain([Observation::AtRest]) {
        shadow.observe(NOW, observation).unwrap();
    }
    shadow.finish()
}

fn lone_attempt(agreement: Agreement) -> Option<(String, Side)> {
    match agreement.first_difference? {
        Difference::Attempt {
            change, only_by, ..
        } => Some((change, only_by)),
        _ => None,
    }
}

#[test]
fn a_preemption_with_the_same_victims_and_the_same_retry_agrees() {
    let agreement = agreement_after([
        preemption(&[1, 0]),
        Observation::Nominated(id(2), Some(NodeId::new(0))),
        Observation::Gone(id(1)),
        Observation::DeletionAnswered(id(1)),
        Observation::Gone(id(0)),
        success(),
        Observation::Bound(id(2)),
    ]);
    assert!(agreement.first_difference.is_none());
    let expected = Tally {
        compared: 2,
        agreed: 2,
    };
    assert_eq!(agreement.decisions, expected);
}

#[test]
fn a_victim_that_only_the_core_picked_is_a_difference() {
    let agreement = agreement_after([preemption(&[0])]);
    let Some(Difference::Decision { real, .. }) = agreement.first_difference else {
        panic!("the victims differ");
    };
    assert!(real.starts_with("nominated it to n, preempted default/p0, and said"));
}

#[test]
fn a_retry_that_the_real_scheduler_leaves_out_is_a_difference() {
    let agreement = agreement_after([
        preemption(&[0, 1]),
        Observation::Gone(id(0)),
        Observation::DeletionAnswered(id(0)),
        Observation::Gone(id(1)),
    ]);
    let change = "the deletion of the pod default/p1".to_owned();
    assert_eq!(lone_attempt(agreement), Some((change, Side::Simulated)));
}

#[test]
fn a_retry_that_nothing_called_for_is_a_difference() {
    let agreement = agreement_after([
        preemption(&[0, 1]),
        Observation::MarkedAsVictim(id(0)),
        preemption(&[0, 1]),
    ]);
    let change = "the preemption of the pod default/p0".to_owned();
    assert_eq!(lone_attempt(agreement), Some((change, Side::Real)));
}

#[test]
fn a_nomination_that_only_the_core_keeps_is_a_difference() {
    let agreement = agreement_after([preemption(&[0, 1]), Observation::Nominated(id(2), None)]);
    let Some(Difference::Nomination(standing)) = agreement.first_difference else {
        panic!("the nominations differ");
    };
    assert_eq!(standing.real, "not nominated");
    assert_eq!(standing.simulated, "nominated to n");
}

#[test]
fn a_pod_that_is_not_retried_after_its_backoff_is_a_difference() {
    let mut shadow = Shadow::new(crowded(), ExtenderBinds::Skip, Span::SECOND);
    for observation in [
        Observation::Gone(id(0)),
        Observation::Gone(id(1)),
        success(),
        Observation::BindFailed(id(2)),
        Observation::AtRest,
    ] {
        shadow.observe(NOW, observation).unwrap();
    }
    assert!(!shadow.expects_attempt());
    let later = NOW + Span::from_secs(60);
    shadow.observe(later, Observation::AtRest).unwrap();
    let change = "the end of its backoff".to_owned();
    assert_eq!(
        lone_attempt(shadow.finish()),
        Some((change, Side::Simulated))
    );
}
