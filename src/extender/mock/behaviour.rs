//! Decides what a mock extender answers, by its rules and on top of a user's own extender if it has
//! one. The answers are the same whether the mock is called in process or over HTTP.

use std::time::Duration;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::pool::Pool;
use super::rules::{InjectedFailure, Rules, Scores};
use super::spec::ScoreRule;
use crate::base::{Seed, Span, Verb};
use crate::extender::api::{Call, Extender, Failure, FailureForm, Node, Pod, Verdict};
use crate::extender::wire::status;

/// The highest score that an extender is meant to give.
const MAX_SCORE: i64 = 10;

/// What a pod requests from each [`Pool`] (a limited resource that the mock hands out), in the
/// order of the pools.
type PoolRequests = SmallVec<[i64; 2]>;

/// What a bound pod has taken from the pools.
struct Allocation {
    node_key: u64,
    amounts: PoolRequests,
}

/// The state of a mock during one run.
pub(super) struct Behaviour {
    rules: Rules,
    custom: Option<Box<dyn Extender>>,
    seed: Seed,
    /// How many calls of each verb there have been.
    calls: [u64; Verb::ALL.len()],
    /// The allocation of each bound pod, by its namespace and name.
    allocations: FxHashMap<(String, String), Allocation>,
}

/// Turns a seed into a uniform random number from 0 up to, but not including, 1.
fn fraction(draw: Seed) -> f64 {
    const BITS: u32 = f64::MANTISSA_DIGITS;
    (draw.0 >> (u64::BITS - BITS)) as f64 / (1u64 << BITS) as f64
}

/// Fails the call unless a user's extender gave exactly one answer for each node.
fn one_per_node<T>(answers: Vec<T>, nodes: &[Node<'_>]) -> Result<Vec<T>, Failure> {
    if answers.len() != nodes.len() {
        let message = format!(
            "the extender gave {} answers for {} nodes",
            answers.len(),
            nodes.len()
        );
        return Err(message.into());
    }
    Ok(answers)
}

fn fail_with(status: u16) -> Result<(), Failure> {
    Err(Failure(FailureForm::Status(status)))
}

impl Behaviour {
    pub fn new(rules: Rules, custom: Option<Box<dyn Extender>>, seed: Seed) -> Self {
        Self {
            rules,
            custom,
            seed,
            calls: Default::default(),
            allocations: FxHashMap::default(),
        }
    }

    /// Adds the mock's delay to the call, and fails the call if the rules say so.
    fn begin_call(&mut self, verb: Verb, call: &mut Call, nodes: usize) -> Result<(), Failure> {
        let number = self.calls[verb as usize];
        self.calls[verb as usize] += 1;
        let draw = self.seed.named(verb.name()).numbered(number);
        let failure_draw = fraction(draw.named("trouble"));
        let started = match &self.rules.call_times {
            Some(times) => times.first_start(verb, number, call.started),
            None => call.started,
        };
        match self.rules.failures.of_call(verb, started, failure_draw) {
            Some(InjectedFailure::Hang) => {
                call.delay(Duration::MAX);
                fail_with(status::GATEWAY_TIMEOUT)
            }
            Some(InjectedFailure::Unavailable) => fail_with(status::SERVICE_UNAVAILABLE),
            Some(InjectedFailure::ServerError) => {
                call.delay += self.delay(draw, nodes);
                fail_with(status::INTERNAL_SERVER_ERROR)
            }
            None => {
                call.delay += self.delay(draw, nodes);
                Ok(())
            }
        }
    }

    fn delay(&self, draw: Seed, nodes: usize) -> Span {
        let per_call = match &self.rules.delay {
            Some(delay) => delay.duration(draw),
            None => Span::ZERO,
        };
        per_call + self.rules.delay_per_node.times(nodes as u64)
    }

    /// Returns the seed of the random choices about a pod. It depends only on names, so that a
    /// retry, another scheduler config and another target all get the same answer.
    fn draws(&self, purpose: &str, pod: &Pod<'_>) -> Seed {
        self.seed
            .named(purpose)
            .named(pod.namespace())
            .named(pod.name)
    }

    fn needs(&self, pod: &Pod<'_>) -> PoolRequests {
        self.rules
            .pools
            .iter()
            .map(|pool| pod.request(&pool.resource))
            .collect()
    }

    /// Returns the first pool that has too little left for the pod on this node.
    fn exhausted_pool(&self, needs: &PoolRequests, node: &Node<'_>) -> Option<&Pool> {
        self.rules
            .pools
            .iter()
            .zip(needs)
            .find(|(pool, need)| !pool.has_room(node.key, **need))
            .map(|(pool, _)| pool)
    }

    /// Applies the rejection rule to the nodes that are still kept.
    fn reject(&self, pod: &Pod<'_>, nodes: &[Node<'_>], verdicts: &mut [Verdict]) {
        let Some(rejection) = &self.rules.rejection else {
            return;
        };
        let draws = self.draws("reject", pod);
        for (node, verdict) in nodes.iter().zip(verdicts) {
            if *verdict != Verdict::Keep {
                continue;
            }
            let is_selected = rejection
                .selector
                .as_ref()
                .is_some_and(|selector| selector.matches(node.labels));
            if is_selected || fraction(draws.numbered(node.key)) < rejection.share {
                *verdict = rejection.verdict.clone();
            }
        }
    }

    /// Returns how many tenths are taken of the node's fullest pool.
    fn tenths_taken(&self, node: &Node<'_>) -> i64 {
        let pools = self.rules.pools.iter();
        pools
            .filter_map(|pool| pool.tenths_taken(node.key))
            .max()
            .unwrap_or(0)
    }

    fn score(&self, draws: Seed, node: &Node<'_>) -> i64 {
        match &self.rules.scores {
            Scores::Rule(ScoreRule::Random) => {
                (draws.numbered(node.key).0 % (MAX_SCORE as u64 + 1)) as i64
            }
            Scores::Rule(ScoreRule::Zero) => 0,
            Scores::Rule(ScoreRule::Pack) => self.tenths_taken(node),
            Scores::Rule(ScoreRule::Spread) => MAX_SCORE - self.tenths_taken(node),
            Scores::Prefer(selector) => MAX_SCORE * i64::from(selector.matches(node.labels)),
        }
    }
}

impl Extender for Behaviour {
    fn filter(
        &mut self,
        call: &mut Call,
        pod: &Pod<'_>,
        nodes: &[Node<'_>],
    ) -> Result<Vec<Verdict>, Failure> {
        self.begin_call(Verb::Filter, call, nodes.len())?;
        let mut verdicts = match &mut self.custom {
            Some(custom) => one_per_node(custom.filter(call, pod, nodes)?, nodes)?,
            None => vec![Verdict::Keep; nodes.len()],
        };
        self.reject(pod, nodes, &mut verdicts);
        let needs = self.needs(pod);
        for (node, verdict) in nodes.iter().zip(&mut verdicts) {
            if *verdict != Verdict::Keep {
                continue;
            }
            // Preemption sees only what the scheduler's own plugins count, so it cannot make room
            // in a pool.
            if let Some(pool) = self.exhausted_pool(&needs, node) {
                *verdict = Verdict::RejectUnresolvable(pool.rejection_reason.clone());
            }
        }
        Ok(verdicts)
    }

    fn prioritize(
        &mut self,
        call: &mut Call,
        pod: &Pod<'_>,
        nodes: &[Node<'_>],
    ) -> Result<Vec<i64>, Failure> {
        self.begin_call(Verb::Prioritize, call, nodes.len())?;
        let mut scores = match &mut self.custom {
            Some(custom) => one_per_node(custom.prioritize(call, pod, nodes)?, nodes)?,
            None => vec![0; nodes.len()],
        };
        let draws = self.draws("score", pod);
        for (node, score) in nodes.iter().zip(&mut scores) {
            *score = score.saturating_add(self.score(draws, node));
        }
        Ok(scores)
    }

    fn preempt(
        &mut self,
        call: &mut Call,
        pod: &Pod<'_>,
        nodes: &[Node<'_>],
    ) -> Result<Vec<Verdict>, Failure> {
        self.begin_call(Verb::Preempt, call, nodes.len())?;
        let mut verdicts = match &mut self.custom {
            Some(custom) => one_per_node(custom.preempt(call, pod, nodes)?, nodes)?,
            None => vec![Verdict::Keep; nodes.len()],
        };
        self.reject(pod, nodes, &mut verdicts);
        Ok(verdicts)
    }

    fn bind(&mut self, call: &mut Call, pod: &Pod<'_>, node: &Node<'_>) -> Result<(), Failure> {
        // A pod is bound again when its first binding was lost, and must not take from the pools
        // twice.
        self.release(pod.namespace(), pod.name);
        self.begin_call(Verb::Bind, call, 1)?;
        let needs = self.needs(pod);
        if let Some(pool) = self.exhausted_pool(&needs, node) {
            return Err((*pool.rejection_reason).into());
        }
        if let Some(custom) = &mut self.custom {
            custom.bind(call, pod, node)?;
        }
        for (pool, need) in self.rules.pools.iter_mut().zip(&needs) {
            pool.take(node.key, *need);
        }
        let key = (pod.namespace().to_owned(), pod.name.to_owned());
        let allocation = Allocation {
            node_key: node.key,
            amounts: needs,
        };
        self.allocations.insert(key, allocation);
        Ok(())
    }

    fn release(&mut self, namespace: &str, name: &str) {
        // A mock without the bind verb has no allocations, and need not build a key for each
        // deleted pod.
        if self.allocations.is_empty() {
            return;
        }
        let key = (namespace.to_owned(), name.to_owned());
        let Some(allocation) = self.allocations.remove(&key) else {
            return;
        };
        for (pool, amount) in self.rules.pools.iter_mut().zip(allocation.amounts) {
            pool.give_back(allocation.node_key, amount);
        }
        if let Some(custom) = &mut self.custom {
            custom.release(namespace, name);
        }
    }
}
