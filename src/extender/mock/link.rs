//! Connects the simulated scheduler to a mock extender in the same process. Nothing is sent, but
//! each call counts the bytes that its request and reply would have had over HTTP.

use super::Mock;
use crate::base::{Moment, Reason, Seed, Span, Verb};
use crate::extender::api::{self, Call, Extender, Failure, Verdict};
use crate::extender::wire::{self, BYTES_PER_MIB, ByteCount, NodeFormat, Requests, write_reply};
use crate::scheduler::cluster::{NodeState, Pod, Slot};
use crate::scheduler::extenders::{
    self, CallError, ExtenderLink, ExtenderRejection, Filtered, HostScores, PendingReply, Reply,
};
use crate::scheduler::{Candidate, CycleContext};

/// Returns the mock in its starting state, as an extender that the simulated scheduler calls.
pub(crate) fn in_process(mock: &Mock, seed: Seed) -> extenders::Extender {
    extenders::Extender {
        config: mock.config.clone(),
        link: Box::new(MockLink::new(mock, seed)),
    }
}

struct MockLink {
    extender: Box<dyn Extender>,
    requests: Requests,
    /// The URL that error messages give for the mock.
    url: String,
    timeout: Span,
    node_format: NodeFormat,
    delay_per_mebibyte: Span,
}

/// The verb, size and time of a request. Its text is counted but never built.
#[derive(Clone, Copy)]
struct SentRequest {
    verb: Verb,
    size: ByteCount,
    time: Moment,
}

impl SentRequest {
    /// Returns an empty request, whose `size` the caller then writes to.
    fn new(verb: Verb, time: Moment) -> Self {
        Self {
            verb,
            size: ByteCount(0),
            time,
        }
    }
}

/// A call that the mock has answered, but whose reply has not been measured yet.
struct AnsweredCall<T> {
    request: SentRequest,
    delay: Span,
    answer: Result<T, Failure>,
}

impl MockLink {
    fn new(mock: &Mock, seed: Seed) -> Self {
        Self {
            extender: mock.instantiate(seed),
            requests: Requests::new(NodeFormat::of(&mock.config)),
            url: format!("mock://{}", mock.config.name),
            timeout: mock.config.timeout,
            node_format: NodeFormat::of(&mock.config),
            delay_per_mebibyte: mock.delay_per_mebibyte.unwrap_or_default(),
        }
    }

    /// Calls one of the mock's verbs, through `call_verb`, with views of the pod and the nodes. The
    /// nodes must have been written to `request`, because writing caches the hashes of their names.
    fn ask<'a, T>(
        &mut self,
        request: SentRequest,
        pod: &Pod,
        nodes: impl Iterator<Item = &'a NodeState>,
        call_verb: impl FnOnce(
            &mut dyn Extender,
            &mut Call,
            &api::Pod<'_>,
            &[api::Node<'_>],
        ) -> Result<T, Failure>,
    ) -> AnsweredCall<T> {
        let view = |node: &'a NodeState| api::Node {
            name: &node.info.name,
            key: self.requests.sent(node).key,
            labels: &node.info.labels,
            allocatable: node.info.template.node.allocatable(),
        };
        let nodes: Vec<api::Node<'_>> = nodes.map(view).collect();
        let instance = pod.instance();
        let mut call = Call::new(request.time.since_start());
        let pod = api::Pod {
            name: &instance.name(),
            object: &instance.template.pod,
            overrides: &instance.overrides(),
        };
        let answer = call_verb(&mut *self.extender, &mut call, &pod, &nodes);
        AnsweredCall {
            request,
            delay: call.delay,
            answer,
        }
    }

    /// Works out how long the call took, and what the scheduler gets from it. `receive` counts the
    /// bytes of a successful reply, and returns what the scheduler would read in them.
    fn reply<T, U>(
        &self,
        answered: AnsweredCall<T>,
        receive: impl FnOnce(&mut ByteCount, T) -> U,
    ) -> Reply<U> {
        let verb = answered.request.verb;
        let url = || format!("{}/{}", self.url, verb.name());
        let mut received = ByteCount(0);
        let answer = match answered.answer {
            Ok(answer) => Ok(receive(&mut received, answer)),
            Err(failure) => {
                let status = write_reply::failure(&mut received, verb, &failure);
                Err(CallError {
                    message: wire::failure_text(&failure, status, verb.name(), &url()),
                    timed_out: false,
                })
            }
        };
        let bytes_sent = answered.request.size.0;
        let bytes_received = received.0;
        let mebibytes = (bytes_sent + bytes_received) as f64 / BYTES_PER_MIB as f64;
        let transfer_time = Span::from_secs_f64(self.delay_per_mebibyte.seconds() * mebibytes);
        let elapsed = answered.delay + transfer_time;
        if elapsed > self.timeout {
            let error = CallError {
                message: wire::timeout_text(&url()),
                timed_out: true,
            };
            return Reply {
                answer: Err(error),
                elapsed: self.timeout,
                bytes_sent,
                bytes_received: 0,
            };
        }
        Reply {
            answer,
            elapsed,
            bytes_sent,
            bytes_received,
        }
    }
}

/// Divides the nodes of a filter call into kept and rejected ones. Each [`Slot`] is a node's index
/// in the simulated cluster.
fn partition_by_verdict(slots: &[Slot], verdicts: Vec<Verdict>, format: NodeFormat) -> Filtered {
    let mut filtered = Filtered {
        without_pods: format == NodeFormat::Objects,
        ..Filtered::default()
    };
    for (&node, verdict) in slots.iter().zip(verdicts) {
        let is_resolvable = matches!(verdict, Verdict::Reject(_));
        match verdict {
            Verdict::Keep => filtered.kept.push(node),
            Verdict::Reject(reason) | Verdict::RejectUnresolvable(reason) => {
                filtered.failed.push(ExtenderRejection {
                    node,
                    reason: Reason::Shared(reason),
                    is_resolvable,
                });
            }
        }
    }
    filtered
}

impl ExtenderLink for MockLink {
    fn filter(
        &mut self,
        context: CycleContext<'_>,
        slots: &[Slot],
        now: Moment,
    ) -> Reply<Filtered> {
        let nodes = slots.iter().map(|slot| context.cluster.node(*slot));
        let mut request = SentRequest::new(Verb::Filter, now);
        self.requests
            .pod_and_nodes(&mut request.size, context.pod, nodes.clone());
        let answered = self.ask(
            request,
            context.pod,
            nodes.clone(),
            |mock, call, pod, nodes| mock.filter(call, pod, nodes),
        );
        self.reply(answered, |received, verdicts| {
            let texts = nodes.map(|node| self.requests.sent(node).text());
            write_reply::filter(received, self.node_format, texts.zip(&verdicts));
            partition_by_verdict(slots, verdicts, self.node_format)
        })
    }

    fn prioritize(
        &mut self,
        context: CycleContext<'_>,
        slots: &[Slot],
        now: Moment,
    ) -> Box<dyn PendingReply<HostScores>> {
        let nodes = slots.iter().map(|slot| context.cluster.node(*slot));
        let mut request = SentRequest::new(Verb::Prioritize, now);
        self.requests
            .pod_and_nodes(&mut request.size, context.pod, nodes.clone());
        let answered = self.ask(
            request,
            context.pod,
            nodes.clone(),
            |mock, call, pod, nodes| mock.prioritize(call, pod, nodes),
        );
        let reply = self.reply(answered, |received, scores| {
            let scored = nodes.zip(scores.iter().copied());
            let by_quoted_name = scored
                .clone()
                .map(|(node, score)| (&*self.requests.sent(node).quoted_name, score));
            write_reply::prioritize(received, by_quoted_name);
            scored
                .map(|(node, score)| (node.info.name.clone(), score))
                .collect()
        });
        Box::new(Some(reply))
    }

    fn preempt(
        &mut self,
        context: CycleContext<'_>,
        candidates: &[Candidate],
        now: Moment,
    ) -> Reply<Vec<Candidate>> {
        let nodes = candidates
            .iter()
            .map(|candidate| context.cluster.node(candidate.node));
        let mut request = SentRequest::new(Verb::Preempt, now);
        self.requests
            .preempt(&mut request.size, context, candidates);
        let answered = self.ask(request, context.pod, nodes, |mock, call, pod, nodes| {
            mock.preempt(call, pod, nodes)
        });
        self.reply(answered, |received, verdicts| {
            let mut kept = Vec::new();
            for (candidate, verdict) in candidates.iter().zip(verdicts) {
                if verdict == Verdict::Keep {
                    kept.push(candidate.clone());
                }
            }
            let victims = kept
                .iter()
                .map(|candidate| wire::MetaVictims::of(candidate, context.cluster));
            write_reply::preempt(received, victims);
            kept
        })
    }

    fn bind(&mut self, pod: &Pod, node: &NodeState, now: Moment) -> Box<dyn PendingReply<()>> {
        let mut request = SentRequest::new(Verb::Bind, now);
        self.requests.bind(&mut request.size, pod, node);
        let nodes = std::iter::once(node);
        let answered = self.ask(request, pod, nodes, |mock, call, pod, nodes| {
            mock.bind(call, pod, &nodes[0])
        });
        let reply = self.reply(answered, |received, ()| write_reply::bind(received));
        // The mock may have accepted the pod although the call timed out.
        if reply.answer.is_err() {
            self.release(pod);
        }
        Box::new(Some(reply))
    }

    fn release(&mut self, pod: &Pod) {
        self.extender.release(pod.spec.namespace(), &pod.name());
    }
}
