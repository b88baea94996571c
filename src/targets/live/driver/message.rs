//! Parses the message of a pod's PodScheduled condition, which is the only place where a real
//! scheduler says why it rejected the pod.
//!
//! A typical message is
//! `0/3 nodes are available: 1 Too many pods, 2 Insufficient cpu. preemption: ...`: a count of
//! nodes, the reasons, and then the PostFilter plugins' own message, which is called a note here.

use crate::base::{FailureKind, NO_NODES, PostFilterNote, ReasonCounts};
use crate::k8s::GROUP_NAME_PREFIX;

/// The words with which the PostFilter plugins' notes start. A reason may hold a full stop, so only
/// these tell where the reasons end.
const POST_FILTER_NOTE_STARTS: [&str; 5] = [
    "preemption: ",
    "no new claims to deallocate",
    "still not schedulable",
    "deallocation of",
    "not found",
];

/// Classifies a failure by the `reason` and the `message` of a PodScheduled condition that is
/// false.
pub(super) fn parse_failure_kind(reason: &str, message: &str) -> FailureKind {
    if reason == "SchedulerError" {
        return FailureKind::Error(message.to_owned().into());
    }
    if message == NO_NODES {
        return FailureKind::NoNodes;
    }
    parse_fit_error(message).unwrap_or_else(|| FailureKind::Other(message.to_owned().into()))
}

/// Replaces the names of the pod, of its group and of nodes, so that the pods that were rejected
/// for one reason have one message.
pub(super) fn fold_names(message: &str, pod: &str, is_node: impl Fn(&str) -> bool) -> String {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '.');
    let mut folded = String::new();
    for piece in message.split_inclusive(|letter| !is_in_name(letter)) {
        let word = piece.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric());
        folded.push_str(match word {
            _ if word == pod => "POD",
            _ if is_node(word) => "NODE",
            _ if word.starts_with(GROUP_NAME_PREFIX) => "GROUP",
            _ => word,
        });
        folded.push_str(&piece[word.len()..]);
    }
    folded
}

/// Parses a message of the form that kube-scheduler's `FitError` prints.
fn parse_fit_error(message: &str) -> Option<FailureKind> {
    let (nodes, rest) = message
        .strip_prefix("0/")?
        .split_once(" nodes are available:")?;
    let nodes = nodes.parse().ok()?;
    let (body, note) = rest.split_at(start_of_note(rest).unwrap_or(rest.len()));
    let body = body.trim_start();
    let body = body.strip_suffix('.').unwrap_or(body);
    let mut notes = Vec::new();
    if let Some(note) = note.strip_prefix(' ') {
        notes.push(PostFilterNote::Text(note.to_owned().into()));
    }
    Some(match reason_counts(body) {
        Some(reasons) => FailureKind::Filter {
            nodes,
            reasons,
            notes,
        },
        None => FailureKind::PreFilter {
            nodes,
            reason: body.to_owned().into(),
            notes,
        },
    })
}

/// Returns the offset of the space before the PostFilter note. The note either opens the text or
/// follows a full stop.
fn start_of_note(text: &str) -> Option<usize> {
    let follows_reasons = |offset: &usize| *offset == 0 || text[..*offset].ends_with('.');
    let starts = POST_FILTER_NOTE_STARTS.iter().filter_map(|words| {
        let marker = format!(" {words}");
        let mut offsets = text.match_indices(&marker).map(|(offset, _)| offset);
        offsets.find(follows_reasons)
    });
    starts.min()
}

/// Parses a list such as `1 Too many pods, 2 Insufficient cpu`. Returns `None` if it does not start
/// with a count.
fn reason_counts(body: &str) -> Option<ReasonCounts> {
    if body.is_empty() {
        return Some(ReasonCounts(Vec::new()));
    }
    let mut counts: Vec<(String, usize)> = Vec::new();
    for part in body.split(", ") {
        if let Some((count, reason)) = part.split_once(' ')
            && let Ok(count) = count.parse()
        {
            counts.push((reason.to_owned(), count));
        } else {
            // The comma before this part belongs to the previous reason.
            let (previous_reason, _) = counts.last_mut()?;
            previous_reason.extend([", ", part]);
        }
    }
    let counts = counts
        .into_iter()
        .map(|(reason, nodes)| (reason.into(), nodes));
    Some(ReasonCounts(counts.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Failure;

    fn parse_failure(reason: &str, message: &str) -> Failure {
        Failure {
            kind: parse_failure_kind(reason, message),
            nominated: false,
        }
    }

    #[test]
    fn a_message_yields_its_reasons_and_prints_as_it_came() {
        let cases: [(&str, &[&str]); 6] = [
            (
                "0/3 nodes are available: 1 Too many pods, 2 Insufficient nvidia.com/gpu. no new \
                 claims to deallocate, preemption: 0/3 nodes are available: 3 No preemption \
                 victims found for incoming pod.",
                &["Too many pods", "Insufficient nvidia.com/gpu"],
            ),
            (
                "0/9 nodes are available: 9 busy, try later. Sorry.",
                &["busy, try later. Sorry"],
            ),
            (
                "0/3 nodes are available: persistentvolumeclaim \"a\" not found. not found",
                &["persistentvolumeclaim \"a\" not found"],
            ),
            (
                "0/2 nodes are available: preemption: not eligible.",
                &["an extender gave no reason"],
            ),
            ("0/2 nodes are available:", &["an extender gave no reason"]),
            (
                "no nodes available to schedule pods",
                &["no nodes available to schedule pods"],
            ),
        ];
        for (message, expected) in cases {
            let failure = parse_failure("Unschedulable", message);
            let mut reasons = Vec::new();
            failure.each_reason(|reason| reasons.push(reason));
            assert_eq!(
                (failure.to_string().as_str(), reasons.as_slice()),
                (message, expected)
            );
        }
    }

    #[test]
    fn only_the_condition_s_reason_makes_an_error() {
        assert!(parse_failure("SchedulerError", "binding rejected").is_error());
        for reason in ["Unschedulable", "Schedulable"] {
            let failure = parse_failure(reason, "the group is not ready");
            assert!(!failure.is_error());
            assert_eq!(failure.to_string(), "the group is not ready");
        }
    }

    #[test]
    fn names_are_folded_only_as_whole_words() {
        let message =
            "Pod a/w-1 of a/schedbench-group-7 fits on n.1, not on n.10. Claim w-1-data: n.1.";
        assert_eq!(
            fold_names(message, "w-1", |name| name == "n.1"),
            "Pod a/POD of a/GROUP fits on NODE, not on n.10. Claim w-1-data: NODE."
        );
    }
}
