//! Connects the simulated scheduler to a real extender: it writes each request, posts it, and reads
//! the reply as kube-scheduler would.

use super::address::Endpoints;
use super::client::{Client, PostedCall};
use crate::base::{Moment, Span, Verb};
use crate::extender::wire::{NodeFormat, Requests, read_reply};
use crate::scheduler::cluster::{NodeState, Pod, Slot};
use crate::scheduler::config::ExtenderConfig;
use crate::scheduler::extenders::{
    CallError, ExtenderLink, Filtered, HostScores, PendingReply, Reply,
};
use crate::scheduler::{Candidate, CycleContext};

/// The [`ExtenderLink`] to a real extender. It is given nodes as [`Slot`]s, which are their indices
/// in the simulated cluster.
pub(super) struct HttpLink {
    config: ExtenderConfig,
    endpoints: Endpoints,
    client: Client,
    requests: Requests,
    /// The length of each verb's latest request, from which the next one's buffer is sized.
    last_lengths: [usize; Verb::ALL.len()],
}

impl HttpLink {
    pub fn new(config: &ExtenderConfig, endpoints: Endpoints, client: Client) -> Self {
        let requests = Requests::new(NodeFormat::of(config));
        Self {
            config: config.clone(),
            endpoints,
            client,
            requests,
            last_lengths: Default::default(),
        }
    }

    fn post(&mut self, verb: Verb, write: impl FnOnce(&mut Requests, &mut String)) -> PostedCall {
        let last_length = &mut self.last_lengths[verb as usize];
        // A little headroom saves copying the buffer when this request is slightly longer.
        let mut body = String::with_capacity(*last_length + *last_length / 8);
        write(&mut self.requests, &mut body);
        *last_length = body.len();
        self.client.post(self.endpoints.get(verb), body)
    }

    /// Posts the request that filter and prioritize share.
    fn post_pod_and_nodes(
        &mut self,
        verb: Verb,
        context: CycleContext<'_>,
        slots: &[Slot],
    ) -> PostedCall {
        let nodes = slots.iter().map(|slot| context.cluster.node(*slot));
        self.post(verb, |requests, body| {
            requests.pod_and_nodes(body, context.pod, nodes)
        })
    }
}

/// Decodes the body of a reply. A body that cannot be decoded fails the call.
fn decoded<T>(raw: Reply<Vec<u8>>, decode: impl FnOnce(&str) -> Result<T, String>) -> Reply<T> {
    let answer = raw.answer.and_then(|body| {
        // Go replaces invalid UTF-8 inside a string with U+FFFD.
        let text = String::from_utf8_lossy(&body);
        decode(&text).map_err(|message| CallError {
            message: read_reply::truncate_message(&message),
            timed_out: false,
        })
    });
    Reply {
        answer,
        elapsed: raw.elapsed,
        bytes_sent: raw.bytes_sent,
        bytes_received: raw.bytes_received,
    }
}

/// A call that is under way, with the function that will decode its reply.
struct Pending<T> {
    posted: PostedCall,
    decode: fn(&str) -> Result<T, String>,
}

impl<T> PendingReply<T> for Pending<T> {
    fn wait(&mut self, limit: Option<Span>) -> Option<Reply<T>> {
        let raw = match limit {
            Some(limit) => self.posted.reply_within(limit.into())?,
            None => self.posted.reply(),
        };
        Some(decoded(raw, self.decode))
    }
}

impl ExtenderLink for HttpLink {
    fn filter(&mut self, context: CycleContext<'_>, nodes: &[Slot], _: Moment) -> Reply<Filtered> {
        let raw = self
            .post_pod_and_nodes(Verb::Filter, context, nodes)
            .reply();
        decoded(raw, |body| {
            read_reply::filter(body, &self.config, context.cluster, nodes)
        })
    }

    fn prioritize(
        &mut self,
        context: CycleContext<'_>,
        nodes: &[Slot],
        _: Moment,
    ) -> Box<dyn PendingReply<HostScores>> {
        Box::new(Pending {
            posted: self.post_pod_and_nodes(Verb::Prioritize, context, nodes),
            decode: read_reply::prioritize,
        })
    }

    fn preempt(
        &mut self,
        context: CycleContext<'_>,
        candidates: &[Candidate],
        _: Moment,
    ) -> Reply<Vec<Candidate>> {
        let posted = self.post(Verb::Preempt, |requests, body| {
            requests.preempt(body, context, candidates)
        });
        decoded(posted.reply(), |body| {
            read_reply::preempt(body, &self.config, context.cluster)
        })
    }

    fn bind(&mut self, pod: &Pod, node: &NodeState, _: Moment) -> Box<dyn PendingReply<()>> {
        let posted = self.post(Verb::Bind, |requests, body| requests.bind(body, pod, node));
        Box::new(Pending {
            posted,
            decode: read_reply::bind,
        })
    }
}
