//! Writes a mock extender's replies as JSON, with a function for each verb and one for failures.

use super::node_list::{NodeFormat, NodeText, put_nodes};
use super::sink::Sink;
use super::status;
use super::write_request::MetaVictims;
use crate::base::Verb;
use crate::extender::api::{Failure, FailureForm, Verdict};

pub(in crate::extender) fn filter<'a, 'b>(
    out: &mut impl Sink,
    format: NodeFormat,
    nodes: impl Iterator<Item = (NodeText<'a>, &'b Verdict)> + Clone,
) {
    let kept = nodes
        .clone()
        .filter(|(_, verdict)| **verdict == Verdict::Keep)
        .map(|(node, _)| node);
    let failed = nodes.clone().filter_map(|(node, verdict)| match verdict {
        Verdict::Reject(reason) => Some((node, &**reason)),
        _ => None,
    });
    let unresolvable = nodes.filter_map(|(node, verdict)| match verdict {
        Verdict::RejectUnresolvable(reason) => Some((node, &**reason)),
        _ => None,
    });
    out.put("{");
    put_nodes(out, format, kept);
    out.put(r#","FailedNodes":{"#);
    put_reasons(out, failed);
    out.put(r#"},"FailedAndUnresolvableNodes":{"#);
    put_reasons(out, unresolvable);
    out.put(r#"},"Error":""}"#);
}

/// Writes a `"node":"reason"` member for each rejected node.
fn put_reasons<'a, 'b>(
    out: &mut impl Sink,
    rejected: impl Iterator<Item = (NodeText<'a>, &'b str)>,
) {
    out.put_each(rejected, |out, (node, reason)| {
        out.put(node.quoted_name);
        out.put(":");
        out.put_quoted(reason);
    });
}

/// Writes a score for each node. The names in `scores` must already be quoted as JSON strings.
pub(in crate::extender) fn prioritize<'a>(
    out: &mut impl Sink,
    scores: impl Iterator<Item = (&'a str, i64)>,
) {
    out.put("[");
    out.put_each(scores, |out, (name, score)| {
        out.put(r#"{"Host":"#);
        out.put(name);
        out.put(r#","Score":"#);
        out.put_number(score);
        out.put("}");
    });
    out.put("]");
}

pub(in crate::extender) fn preempt<'a>(
    out: &mut impl Sink,
    kept: impl Iterator<Item = MetaVictims<'a>>,
) {
    out.put(r#"{"NodeNameToMetaVictims":{"#);
    out.put_each(kept, |out, victims| victims.write(out));
    out.put("}}");
}

pub(in crate::extender) fn bind(out: &mut impl Sink) {
    out.put(r#"{"Error":""}"#);
}

/// Writes the body of a failed call, and returns its HTTP status. A scheduler reads a non-empty
/// `Error` only in the replies of filter and bind, so any other failure needs an error status.
pub(in crate::extender) fn failure(out: &mut impl Sink, verb: Verb, failure: &Failure) -> u16 {
    match &failure.0 {
        FailureForm::Status(status) => *status,
        FailureForm::Message(message) => {
            out.put(r#"{"Error":"#);
            out.put_quoted(message);
            out.put("}");
            if matches!(verb, Verb::Filter | Verb::Bind) && !message.is_empty() {
                status::OK
            } else {
                status::INTERNAL_SERVER_ERROR
            }
        }
    }
}
