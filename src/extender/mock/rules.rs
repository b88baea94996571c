//! A mock extender's settings after they have been checked. The `check` module makes them from a
//! `MockSpec`, and the `behaviour` module answers calls by them.

use std::ops::Range;

use super::call_times::CallTimes;
use super::pool::Pool;
use super::spec::ScoreRule;
use crate::base::{Span, Verb};
use crate::distribution::Sampler;
use crate::extender::api::Verdict;
use crate::k8s::LabelSelector;

#[derive(Clone, Debug)]
pub(super) struct Rules {
    pub delay: Option<Sampler>,
    pub delay_per_node: Span,
    pub rejection: Option<Rejection>,
    pub scores: Scores,
    /// The limited resources that binds take from, with nothing taken yet. Each run takes from a
    /// copy of its own.
    pub pools: Vec<Pool>,
    pub failures: Failures,
    /// This is set if the mock's copies must fail the same calls.
    pub call_times: Option<CallTimes>,
}

/// The nodes that filter and preempt reject.
#[derive(Clone, Debug)]
pub(super) struct Rejection {
    /// The share of nodes, from 0 to 1, that is rejected at random.
    pub share: f64,
    /// The nodes that are always rejected.
    pub selector: Option<LabelSelector>,
    pub verdict: Verdict,
}

/// How prioritize scores a node.
#[derive(Clone, Debug)]
pub(super) enum Scores {
    Rule(ScoreRule),
    /// Matching nodes get the highest score, and the others 0.
    Prefer(LabelSelector),
}

/// The calls that fail on purpose.
#[derive(Clone, Debug)]
pub(super) struct Failures {
    /// The verbs whose calls may fail.
    pub verbs: Vec<Verb>,
    pub error_rate: f64,
    pub timeout_rate: f64,
    pub outage: Option<Outage>,
}

#[derive(Clone, Debug)]
pub(super) struct Outage {
    /// The time of the outage, counted from the start of the run.
    pub during: Range<Span>,
    /// Whether calls get no answer, and so time out, instead of failing at once.
    pub hangs: bool,
}

/// The way in which a call fails on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InjectedFailure {
    /// The call gets no answer.
    Hang,
    /// The call fails at once.
    Unavailable,
    /// The call fails after its usual delay.
    ServerError,
}

impl Failures {
    /// Decides whether a call fails. `draw` is a random number from 0 to 1.
    pub fn of_call(&self, verb: Verb, started: Span, draw: f64) -> Option<InjectedFailure> {
        if !self.verbs.contains(&verb) {
            return None;
        }
        if let Some(outage) = &self.outage
            && outage.during.contains(&started)
        {
            return Some(if outage.hangs {
                InjectedFailure::Hang
            } else {
                InjectedFailure::Unavailable
            });
        }
        if draw < self.timeout_rate {
            Some(InjectedFailure::Hang)
        } else if draw < self.timeout_rate + self.error_rate {
            Some(InjectedFailure::ServerError)
        } else {
            None
        }
    }
}
