//! Tests of the recorder, on short sequences of events whose figures can be worked out by hand.

use std::sync::Arc;

use super::Recorder;
use crate::base::{Event, Failure, GroupId, Moment, NodeId, PodId, Span, WindowId};
use crate::results::RunRecord;

/// Feeds events to a recorder that has one pod group and one window, which is open from the start.
struct Feed(Recorder);

fn pod(serial: u32) -> PodId {
    PodId {
        serial,
        slot: serial,
    }
}

fn moment(seconds: f64) -> Moment {
    Moment::START + Span::from_secs_f64(seconds)
}

fn creation(serial: u32, seconds: f64) -> Event {
    Event::Created {
        pod: pod(serial),
        group: GroupId::new(0),
        window: Some(WindowId::new(0)),
        intended: moment(seconds),
        gated: false,
    }
}

impl Feed {
    fn new() -> Self {
        let mut recorder =
            Recorder::new(&["group".to_owned()], vec!["window".to_owned()], Vec::new());
        recorder.record(
            moment(0.0),
            &Event::WindowOpened {
                window: WindowId::new(0),
            },
        );
        Self(recorder)
    }

    fn create(&mut self, serial: u32, seconds: f64) {
        self.0.record(moment(seconds), &creation(serial, seconds));
    }

    fn create_gated(&mut self, serial: u32, seconds: f64) {
        let mut event = creation(serial, seconds);
        if let Event::Created { gated, .. } = &mut event {
            *gated = true;
        }
        self.0.record(moment(seconds), &event);
    }

    fn bind(&mut self, serial: u32, seconds: f64) {
        self.0.record(
            moment(seconds),
            &Event::Bound {
                pod: pod(serial),
                node: NodeId::new(0),
                timing: None,
            },
        );
    }

    fn reject(&mut self, serial: u32, seconds: f64) {
        self.fail(serial, seconds, Failure::error("no room"));
    }

    /// Rejects a pod, for which preemption has nominated a node.
    fn nominate(&mut self, serial: u32, seconds: f64) {
        let failure = Failure {
            nominated: true,
            ..Failure::error("no room")
        };
        self.fail(serial, seconds, failure);
    }

    fn fail(&mut self, serial: u32, seconds: f64, failure: Failure) {
        let event = Event::Rejected {
            pod: pod(serial),
            failure: Arc::new(failure),
            timing: None,
        };
        self.0.record(moment(seconds), &event);
    }

    fn end(self, seconds: f64) -> RunRecord {
        let mut run = RunRecord::default();
        self.0.finish(moment(seconds), &mut run);
        run
    }
}

#[test]
fn microsecond_samples_keep_their_size() {
    let mut feed = Feed::new();
    for serial in 0..1000 {
        feed.create(serial, serial.into());
        feed.bind(serial, f64::from(serial) + 1e-6);
    }
    let latency = feed.end(1000.0).figures.measured.latency.samples;
    assert_eq!(latency.count, 1000);
    assert_eq!(latency.p50, Some(1e-6));
    assert_eq!(latency.p99, Some(1e-6));
}

#[test]
fn percentiles_are_right_to_three_digits_and_the_maximum_is_exact() {
    let mut feed = Feed::new();
    for serial in 1..=1000 {
        feed.create(serial, 0.0);
    }
    for serial in 1..=1000 {
        feed.bind(serial, f64::from(serial) * 0.123_456);
    }
    let latency = feed.end(200.0).figures.measured.latency.samples;
    for (measured, exact) in [
        (latency.p50, 61.728),
        (latency.p90, 111.1104),
        (latency.p99, 122.221_44),
    ] {
        assert!(
            (measured.unwrap() / exact - 1.0).abs() < 0.001,
            "{measured:?} for {exact}"
        );
    }
    assert_eq!(latency.max, Some(123.456));
}

#[test]
fn idle_gaps_count_against_overall_throughput_but_an_idle_tail_does_not() {
    for ended in [5.0, 500.0] {
        let mut feed = Feed::new();
        for serial in 0..30 {
            feed.create(serial, 0.0);
        }
        for serial in 0..10 {
            feed.bind(serial, f64::from(serial + 1) / 10.0);
        }
        for serial in 10..30 {
            feed.bind(serial, 4.0 + f64::from(serial - 9) / 20.0);
        }
        let run = feed.end(ended);
        assert_eq!(run.figures.measured.throughput.overall, Some(6.0));
        assert_eq!(run.timeline.binds.iter().sum::<u64>(), 30);
    }
}

#[test]
fn a_run_shorter_than_a_second_has_a_throughput() {
    let mut feed = Feed::new();
    for serial in 0..5 {
        feed.create(serial, 0.0);
    }
    for serial in 0..5 {
        feed.bind(serial, f64::from(serial + 1) / 100.0);
    }
    let throughput = feed.end(0.05).figures.measured.throughput;
    assert_eq!(throughput.overall, Some(100.0));
    assert_eq!(throughput.while_backlogged, Some(100.0));
}

#[test]
fn pods_that_never_fit_are_censored_and_never_zeros() {
    let mut feed = Feed::new();
    for serial in 0..10 {
        feed.create(serial, 0.0);
    }
    for serial in 0..5 {
        feed.bind(serial, f64::from(serial + 1));
    }
    for serial in 5..10 {
        feed.reject(serial, f64::from(serial + 1));
    }
    let run = feed.end(10.0);
    let figures = &run.figures.measured;
    assert_eq!(figures.latency.samples.count, 5);
    assert_eq!(figures.latency.censored, 5);
    assert_eq!(figures.latency.samples.min, Some(1.0));
    assert_eq!(figures.pods.unscheduled, 5);
    assert_eq!(figures.throughput.while_backlogged, Some(1.0));
    assert_eq!(run.pending[0].pods, 5);
    assert_eq!(run.failure_reasons[0].attempts, 5);
}

#[test]
fn with_no_bind_figures_are_null() {
    let mut feed = Feed::new();
    feed.create(0, 0.0);
    feed.0.record(moment(1.0), &Event::Deleted { pod: pod(0) });
    let figures = feed.end(2.0).figures.measured;
    assert_eq!(figures.throughput.overall, None);
    assert_eq!(figures.throughput.while_backlogged, None);
    assert_eq!(figures.latency.samples.p99, None);
    assert_eq!(figures.pods.deleted_before_bind, 1);
    assert_eq!(figures.pods.unscheduled, 0);
    assert_eq!(figures.latency.censored, 1);
}

#[test]
fn capacity_leaves_out_idle_time_gates_and_outright_rejections() {
    let mut feed = Feed::new();
    feed.create(0, 0.0);
    feed.create_gated(1, 0.0);
    feed.create(2, 0.0);
    feed.bind(0, 1.0);
    feed.reject(2, 2.0);
    feed.0.record(moment(10.0), &Event::Ungated { pod: pod(1) });
    feed.bind(1, 11.0);
    feed.create(3, 20.0);
    feed.nominate(3, 21.0);
    feed.bind(3, 24.0);
    feed.bind(2, 40.0);
    let throughput = feed.end(50.0).figures.measured.throughput;
    assert_eq!(throughput.overall, Some(4.0 / 40.0));
    assert_eq!(throughput.while_backlogged, Some(3.0 / 6.0));
}
