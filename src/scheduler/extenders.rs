//! How the scheduler calls extenders, and what it makes of their answers and failures. The calls
//! themselves go through an [`ExtenderLink`], which `crate::extender` implements.

use std::cmp::Reverse;
use std::sync::Arc;

use smallvec::SmallVec;

use super::cluster::{Cluster, NodeState, Pod, Slot};
use super::config::ExtenderConfig;
pub(crate) use super::framework::ExtenderRejection;
use super::framework::{Candidate, CycleContext, no_victims_error};
use crate::base::{CallOutcome, ExtenderCall, Moment, NodeCounts, PodId, Reason, Span, Verb};

/// Extenders score from 0 to 10 and plugins from 0 to 100, so an extender's score is scaled up.
const SCORE_SCALE: i64 = 10;

/// The outcome of one call, and what it cost.
pub(crate) struct Reply<T> {
    pub answer: Result<T, CallError>,
    pub elapsed: Span,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

pub(crate) struct CallError {
    pub message: String,
    pub timed_out: bool,
}

/// An extender's answer to a filter call.
#[derive(Default)]
pub(crate) struct Filtered {
    pub kept: Vec<Slot>,
    /// The kept nodes came back as whole Node objects. Upstream rebuilds its nodes from those, and
    /// so scores them as if they had no pods.
    pub without_pods: bool,
    pub failed: Vec<ExtenderRejection>,
}

/// A call that may still be under way.
pub(crate) trait PendingReply<T> {
    /// Returns the reply if it comes within `limit` of the call's start. With no limit it always
    /// does.
    fn wait(&mut self, limit: Option<Span>) -> Option<Reply<T>>;
}

/// A reply that is already at hand serves as a finished call.
impl<T> PendingReply<T> for Option<Reply<T>> {
    fn wait(&mut self, _: Option<Span>) -> Option<Reply<T>> {
        self.take()
    }
}

/// An extender's scores by node name, in the order in which it gave them.
pub(crate) type HostScores = Vec<(String, i64)>;

/// The connection to one extender, over HTTP or within this process. It has a method for each verb.
pub(crate) trait ExtenderLink {
    fn filter(&mut self, context: CycleContext<'_>, nodes: &[Slot], now: Moment)
    -> Reply<Filtered>;
    fn prioritize(
        &mut self,
        context: CycleContext<'_>,
        nodes: &[Slot],
        now: Moment,
    ) -> Box<dyn PendingReply<HostScores>>;
    fn preempt(
        &mut self,
        context: CycleContext<'_>,
        candidates: &[Candidate],
        now: Moment,
    ) -> Reply<Vec<Candidate>>;
    fn bind(&mut self, pod: &Pod, node: &NodeState, now: Moment) -> Box<dyn PendingReply<()>>;
    /// Tells the extender that a pod has left its node.
    fn release(&mut self, _pod: &Pod) {}
}

pub(crate) struct Extender {
    pub config: ExtenderConfig,
    pub link: Box<dyn ExtenderLink>,
}

impl Extender {
    fn is_interested(&self, verb: Verb, pod: &Pod) -> bool {
        self.config.has(verb) && self.config.is_interested_in(pod.spec.api())
    }
}

/// A bind that an extender has taken on.
pub(crate) struct ExtenderBind {
    extender: usize,
    pub reply: Box<dyn PendingReply<()>>,
}

/// A scheduler's extenders, and the log of the calls to them.
pub(super) struct Extenders {
    /// The required extenders come before the ignorable ones, as upstream orders them.
    all: Vec<Extender>,
    /// The name of each extender in `all`, to be shared with the log.
    names: Vec<Arc<str>>,
    /// The calls that the scheduler's caller has not yet drained.
    pub calls: Vec<ExtenderCall>,
    /// How long calls have held up the current cycle.
    pub blocked: Span,
}

impl Extenders {
    pub fn new(mut extenders: Vec<Extender>) -> Self {
        extenders.sort_by_key(|extender| extender.config.ignorable);
        let names = extenders
            .iter()
            .map(|extender| extender.config.name.as_str().into())
            .collect();
        Self {
            all: extenders,
            names,
            calls: Vec::new(),
            blocked: Span::ZERO,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn any_has(&self, verb: Verb) -> bool {
        self.all.iter().any(|extender| extender.config.has(verb))
    }

    /// Returns the indices of the extenders that have the verb and are interested in the pod.
    fn interested(&self, verb: Verb, pod: &Pod) -> SmallVec<[usize; 4]> {
        (0..self.all.len())
            .filter(|index| self.all[*index].is_interested(verb, pod))
            .collect()
    }

    /// Logs a call that held up the cycle for `blocking`. Returns its answer, `None` if it failed
    /// and may be ignored, or the error that ends the attempt.
    fn record_call<T>(
        &mut self,
        index: usize,
        verb: Verb,
        reply: Reply<T>,
        blocking: Span,
    ) -> Result<Option<T>, Reason> {
        let skipped = self.all[index].config.ignorable || verb == Verb::Prioritize;
        let (outcome, answer) = match reply.answer {
            Ok(answer) => (CallOutcome::Answered, Ok(Some(answer))),
            Err(CallError { message, timed_out }) => {
                let answer = if skipped {
                    Ok(None)
                } else {
                    Err(message.clone().into())
                };
                let outcome = CallOutcome::Failed {
                    message,
                    timed_out,
                    skipped,
                };
                (outcome, answer)
            }
        };
        self.blocked += blocking;
        self.calls.push(ExtenderCall {
            extender: self.names[index].clone(),
            verb,
            elapsed: reply.elapsed,
            blocking,
            overhead: Span::ZERO,
            bytes_sent: reply.bytes_sent,
            bytes_received: reply.bytes_received,
            carried: NodeCounts::default(),
            outcome,
        });
        answer
    }

    /// Logs what the latest call carried both ways. `nodes` travelled as names if the extender is
    /// `nodeCacheCapable` and as objects otherwise, while `names` travelled as names in any case.
    fn note_carried(&mut self, index: usize, nodes: usize, names: usize) {
        let objects = if self.all[index].config.node_cache_capable {
            0
        } else {
            nodes
        };
        if let Some(call) = self.calls.last_mut() {
            call.carried = NodeCounts {
                names: names + nodes - objects,
                objects,
            };
        }
    }

    /// Passes the nodes through each interested extender in turn.
    pub fn filter(
        &mut self,
        context: CycleContext<'_>,
        nodes: Vec<Slot>,
        started: Moment,
    ) -> Result<Filtered, Reason> {
        let mut filtered = Filtered {
            kept: nodes,
            ..Filtered::default()
        };
        for index in self.interested(Verb::Filter, context.pod) {
            if filtered.kept.is_empty() {
                break;
            }
            let now = started + self.blocked;
            let reply = self.all[index].link.filter(context, &filtered.kept, now);
            let elapsed = reply.elapsed;
            let offered = filtered.kept.len();
            if let Some(answer) = self.record_call(index, Verb::Filter, reply, elapsed)? {
                self.note_carried(index, offered + answer.kept.len(), answer.failed.len());
                filtered.kept = answer.kept;
                filtered.without_pods |= answer.without_pods;
                filtered.failed.extend(answer.failed);
            }
        }
        Ok(filtered)
    }

    #[inline]
    pub fn would_call(&self, verb: Verb, pod: &Pod) -> bool {
        self.all
            .iter()
            .any(|extender| extender.is_interested(verb, pod))
    }

    /// Whether an extender is interested in the pod but has no prioritize verb. Upstream takes that
    /// for a score of 0 on every node.
    pub fn scores_all_with_zero(&self, pod: &Pod) -> bool {
        let mut configs = self.all.iter().map(|extender| &extender.config);
        configs
            .any(|config| !config.has(Verb::Prioritize) && config.is_interested_in(pod.spec.api()))
    }

    /// Calls the interested extenders in parallel. Returns what each of their scores adds to its
    /// node's total.
    pub fn prioritize(
        &mut self,
        context: CycleContext<'_>,
        nodes: &[Slot],
        started: Moment,
    ) -> Vec<(Slot, i64)> {
        let now = started + self.blocked;
        let mut pending = Vec::new();
        for index in self.interested(Verb::Prioritize, context.pod) {
            pending.push((index, self.all[index].link.prioritize(context, nodes, now)));
        }
        let mut replies = Vec::new();
        for (index, mut call) in pending {
            if let Some(reply) = call.wait(None) {
                replies.push((index, reply));
            }
        }
        // The calls overlap, so only the slowest one holds up the cycle.
        replies.sort_by_key(|(_, reply)| Reverse(reply.elapsed));
        let mut additions = Vec::new();
        for (rank, (index, reply)) in replies.into_iter().enumerate() {
            let blocking = if rank == 0 { reply.elapsed } else { Span::ZERO };
            let weight = self.all[index].config.weight;
            let Ok(Some(scores)) = self.record_call(index, Verb::Prioritize, reply, blocking)
            else {
                continue;
            };
            self.note_carried(index, nodes.len(), nodes.len());
            for (host, score) in scores {
                if let Some(node) = context.cluster.find_node(&host) {
                    let addition = score.wrapping_mul(weight).wrapping_mul(SCORE_SCALE);
                    additions.push((node.slot, addition));
                }
            }
        }
        additions
    }

    /// Passes the preemption candidates through each interested extender in turn.
    pub fn preempt(
        &mut self,
        context: CycleContext<'_>,
        mut candidates: Vec<Candidate>,
        started: Moment,
    ) -> Result<Vec<Candidate>, Reason> {
        for index in self.interested(Verb::Preempt, context.pod) {
            if candidates.is_empty() {
                break;
            }
            let now = started + self.blocked;
            let reply = self.all[index].link.preempt(context, &candidates, now);
            let elapsed = reply.elapsed;
            let Some(answer) = self.record_call(index, Verb::Preempt, reply, elapsed)? else {
                continue;
            };
            candidates = answer;
            if self.all[index].config.ignorable {
                candidates.retain(|candidate| !candidate.victims.is_empty());
            } else if let Some(empty) = candidates
                .iter()
                .find(|candidate| candidate.victims.is_empty())
            {
                return Err(no_victims_error(context.node(empty.node)));
            }
        }
        Ok(candidates)
    }

    /// Hands an assumed pod to the extender that binds it, if one does.
    pub fn start_bind(
        &mut self,
        pod: PodId,
        cluster: &Cluster,
        now: Moment,
    ) -> Option<ExtenderBind> {
        let (node, bound) = cluster.bound_pod(pod)?;
        let extender = *self.interested(Verb::Bind, bound).first()?;
        Some(ExtenderBind {
            extender,
            reply: self.all[extender].link.bind(bound, node, now),
        })
    }

    /// Logs a bind call, and returns whether the extender bound the pod.
    pub fn finish_bind(&mut self, bind: &ExtenderBind, reply: Reply<()>) -> Result<bool, Reason> {
        self.record_call(bind.extender, Verb::Bind, reply, Span::ZERO)
            .map(|answer| answer.is_some())
    }

    pub fn release(&mut self, pod: &Pod) {
        for extender in &mut self.all {
            extender.link.release(pod);
        }
    }
}
