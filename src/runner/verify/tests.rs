//! Tests of the shadow, with made-up observations in place of a real scheduler's.

use std::sync::Arc;

use serde_json::{Value, json};

use super::agreement::{Agreement, Difference, Side, Tally};
use super::shadow::{ExtenderBinds, Shadow};
use crate::base::{Moment, NodeId, PodId, Seed, Span};
use crate::input::{Decoding, Document, Place};
use crate::k8s::{
    Gang, GangApi, GangId, NodeInstance, NodeTemplate, PodInstance, PodTemplate, Release,
};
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

/// Replays a gang of two on a node with room for one, in which the first pod has won that node.
/// `later` happens so many seconds after.
fn agreement_on_gang(really_waits: bool, seconds: u64, later: Option<Observation>) -> Agreement {
    let document = |value: Value| Document {
        value,
        place: Place::described("a test"),
    };
    let gates = GangApi::GATES.map(|gate| (gate.to_string(), true)).into();
    let release = Release::named("1.35").unwrap().with_gates(&gates);
    let config = SchedulerConfig::defaults(release, &[]).unwrap();
    let mut core = Scheduler::new(&config, Vec::new(), Seed(1), Caches::On).unwrap();
    let node =
        json!({"kind": "Node", "metadata": {"name": "n"}, "status": {"allocatable": {"pods": 1}}});
    let node = NodeTemplate::decode(document(node), Decoding::Strict).unwrap();
    core.put_node(
        NodeId::new(0),
        &Arc::new(NodeInstance::verbatim(node, 0)),
        NOW,
    );
    let pod =
        json!({"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "c"}]}});
    let member = PodInstance {
        gang: Some(GangId::new(0)),
        ..PodInstance::of(
            PodTemplate::decode(document(pod), Decoding::Strict).unwrap(),
            0,
        )
    };
    let gang = Gang {
        id: GangId::new(0),
        size: 2,
        member,
    };
    core.create_gang(&gang, NOW);
    for serial in 0..2 {
        let pod = core.compile(id(serial), &gang.member).unwrap();
        core.add_pending(pod, NOW);
    }

    let mut shadow = Shadow::new(core, ExtenderBinds::Skip, Span::SECOND);
    let attempt = RealAttempt {
        outcome: AttemptOutcome::Chose(NodeId::new(0)),
        waits_at_permit: really_waits,
        ..RealAttempt::new(id(0))
    };
    shadow
        .observe(NOW, Observation::Attempted(attempt))
        .unwrap();
    for observation in later.into_iter().chain([Observation::AtRest]) {
        shadow
            .observe(NOW + Span::from_secs(seconds), observation)
            .unwrap();
    }
    shadow.finish()
}

#[test]
fn a_wait_at_permit_agrees_only_if_it_begins_and_ends_on_both_sides() {
    let timeout = || {
        Some(Observation::RejectedAtPermit {
            pod: id(0),
            has_timed_out: true,
        })
    };
    for (really_waits, seconds, later, agreed, compared) in [
        (true, 10, None, 1, 1),
        (true, 299, timeout(), 2, 2),
        (false, 10, None, 0, 1),
        (true, 10, timeout(), 1, 2),
        (true, 400, None, 1, 2),
        (true, 10, Some(Observation::Bound(id(0))), 1, 2),
    ] {
        let permits = agreement_on_gang(really_waits, seconds, later).permits;
        assert_eq!(permits, Tally { compared, agreed }, "after {seconds} s");
    }
}
