//! Reads from kube-scheduler's log which pods it has tried, and with what outcome. The API does not
//! show an attempt that ends as the one before it did.
//!
//! An entry has the form `I0102 15:04:05.000000 7 file.go:1] "Message" key="value"`. A value with
//! several lines stands between `<` and ` >`, with a tab before each line.

use std::fs::File;
use std::io::Read;

use crate::base::{Error, NO_NODES, Result};

/// An entry that tells of an attempt. Pods are named as `NAMESPACE/NAME`.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum LogEntry {
    AttemptBegan {
        pod: String,
    },
    BatchExpired,
    PreemptsOn {
        pod: String,
        node: String,
    },
    /// A background task has begun to delete the victims.
    PreemptionBegan {
        preemptor: String,
    },
    VictimDeleted {
        preemptor: String,
        victim: String,
    },
    /// Another preemption has deleted the victim first, or it was sent back to the queue.
    VictimNotDeleted {
        preemptor: String,
    },
    PreemptionEnded {
        preemptor: String,
    },
    Rejected {
        pod: String,
        message: String,
    },
    /// The attempt, or the bind after it, has ended in an error.
    Failed {
        pod: String,
        message: String,
    },
    /// A Permit plugin has asked the pod to wait.
    MustWait {
        pod: String,
    },
    /// The pod's node has been announced, and it now does nothing but wait.
    Waits {
        pod: String,
    },
    RejectedAtPermit {
        pod: String,
        message: String,
    },
    BindsVolumes {
        pod: String,
        node: String,
    },
    BindRefused {
        pod: String,
    },
}

pub(super) struct SchedulerLog {
    file: File,
    /// What has been read of a line whose end has not been written yet.
    unparsed: Vec<u8>,
}

impl SchedulerLog {
    pub fn new(file: File) -> Self {
        Self {
            file,
            unparsed: Vec::new(),
        }
    }

    pub fn read_new_entries(&mut self) -> Result<Vec<LogEntry>> {
        self.file
            .read_to_end(&mut self.unparsed)
            .map_err(|error| Error::run(format!("cannot read the scheduler's log: {error}")))?;
        let Some(last_newline) = self.unparsed.iter().rposition(|byte| *byte == b'\n') else {
            return Ok(Vec::new());
        };
        let whole_lines: Vec<u8> = self.unparsed.drain(..=last_newline).collect();
        Ok(parse_entries(&String::from_utf8_lossy(&whole_lines)))
    }
}

fn parse_entries(text: &str) -> Vec<LogEntry> {
    let mut entries: Vec<String> = Vec::new();
    for line in text.lines() {
        match entries.last_mut() {
            Some(entry) if line.starts_with(['\t', ' ']) => entry.extend(["\n", line]),
            _ => entries.push(line.to_owned()),
        }
    }
    let parsed = entries.iter().filter_map(|entry| parse_entry(entry));
    parsed.collect()
}

fn parse_entry(entry: &str) -> Option<LogEntry> {
    let (_, after_header) = entry.split_once("] ")?;
    let (message, mut rest) = split_value(after_header)?;
    let mut pairs = Vec::new();
    while let Some((key, after_key)) = rest.trim_start().split_once('=')
        && let Some((value, after_value)) = split_value(after_key)
    {
        pairs.push((key, value));
        rest = after_value;
    }
    let value_of = |wanted: &str| {
        let (_, value) = pairs.iter().find(|(key, _)| *key == wanted)?;
        Some(value.clone())
    };
    Some(match message.as_str() {
        "Attempting to schedule pod" => LogEntry::AttemptBegan {
            pod: value_of("pod")?,
        },
        "OpportunisticBatch found unusable state" if value_of("reason")? == "expired" => {
            LogEntry::BatchExpired
        }
        "the target node for the preemption is determined" => LogEntry::PreemptsOn {
            pod: value_of("pod")?,
            node: value_of("node")?,
        },
        "Preemptor Pod preempted victim Pod" => LogEntry::VictimDeleted {
            preemptor: value_of("preemptor")?,
            victim: value_of("victim")?,
        },
        "Start the preemption asynchronously" => LogEntry::PreemptionBegan {
            preemptor: value_of("preemptor")?,
        },
        "Victim Pod is already deleted"
        | "Preemptor rejected a pod in preBind"
        | "Could not add DisruptionTarget condition due to preemption"
        | "Tried to preempted pod" => LogEntry::VictimNotDeleted {
            preemptor: value_of("preemptor")?,
        },
        "Async Preemption finished completely" => LogEntry::PreemptionEnded {
            preemptor: value_of("preemptor")?,
        },
        "Unable to schedule pod; no fit; waiting" => LogEntry::Rejected {
            pod: value_of("pod")?,
            message: value_of("err")?,
        },
        "Unable to schedule pod; no nodes are registered to the cluster; waiting" => {
            LogEntry::Rejected {
                pod: value_of("pod")?,
                message: NO_NODES.to_owned(),
            }
        }
        "Error scheduling pod; retrying" => LogEntry::Failed {
            pod: value_of("pod")?,
            message: value_of("err")?,
        },
        "One or more plugins asked to wait and no plugin rejected pod" => LogEntry::MustWait {
            pod: value_of("pod")?,
        },
        "Pod waiting on permit" => LogEntry::Waits {
            pod: value_of("pod")?,
        },
        "Pod rejected while waiting on permit" => LogEntry::RejectedAtPermit {
            pod: value_of("pod")?,
            message: value_of("status")?,
        },
        "BindPodVolumes" => LogEntry::BindsVolumes {
            pod: value_of("pod")?,
            node: value_of("node")?,
        },
        "Failed to bind pod" => LogEntry::BindRefused {
            pod: value_of("pod")?,
        },
        _ => return None,
    })
}

/// Splits off the value with which `text` begins.
fn split_value(text: &str) -> Option<(String, &str)> {
    if let Some(lines) = text.strip_prefix("<\n\t") {
        let (value, rest) = lines.split_once("\n >")?;
        return Some((value.replace("\n\t", "\n"), rest));
    }
    if text.starts_with('"') {
        // Go quotes printable text as JSON does.
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let value = strings.next()?.ok()?;
        return Some((value, &text[strings.byte_offset()..]));
    }
    let (value, rest) = text.split_once(' ').unwrap_or((text, ""));
    Some((value.to_owned(), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_read_whatever_their_values_hold() {
        let header = "I0102 15:04:05.000000       7 schedule_one.go:1]";
        let log = format!(
            "{header} \"Attempting to schedule pod\" cycle=3 pod=\"default/a\"\n\
             {header} Caches populated\n\
             {header} \"Unable to schedule pod; no fit; waiting\" pod=\"default/a\" \
             err=\"claim \\\"c\\\" says pod=\\\"b\\\"\"\n\
             {header} \"Error scheduling pod; retrying\" err=<\n\tone\n\ttwo\n > pod=\"x/b\"\n"
        );
        let expected = [
            LogEntry::AttemptBegan {
                pod: "default/a".to_owned(),
            },
            LogEntry::Rejected {
                pod: "default/a".to_owned(),
                message: "claim \"c\" says pod=\"b\"".to_owned(),
            },
            LogEntry::Failed {
                pod: "x/b".to_owned(),
                message: "one\ntwo".to_owned(),
            },
        ];
        assert_eq!(parse_entries(&log), expected);
    }
}
