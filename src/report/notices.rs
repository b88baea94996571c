//! The failures and the warnings of runs, each stated once with the cases that have it. A case is a
//! set of runs that differ only in their repeat.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::text;
use crate::analysis::{Case, failed_gates};
use crate::results::{RunRecord, RunStatus};

/// One line at the top of a report.
pub(super) struct Notice {
    pub text: String,
    /// The cases that the line stands for. There are none if it is not about runs.
    pub cases: Vec<Mention>,
}

pub(super) struct Mention {
    /// The case's position among all cases.
    pub index: usize,
    pub title: String,
    /// The message as this case has it.
    pub message: String,
}

impl From<String> for Notice {
    fn from(text: String) -> Self {
        Self {
            text,
            cases: Vec::new(),
        }
    }
}

impl Notice {
    pub fn has_one_wording(&self) -> bool {
        let mut messages = self.cases.iter().map(|case| &case.message);
        messages.all(|message| *message == self.cases[0].message)
    }
}

/// A message of one run. Messages with equal keys share a notice.
struct Message<'a, Key> {
    key: Key,
    text: &'a str,
}

/// Lists why runs did not finish, and their failed gates.
pub(super) fn failures(cases: &[Case]) -> Vec<Notice> {
    let notices = fold(cases, |run| {
        let ending = (run.status != RunStatus::Completed).then_some(&run.end_reason);
        let gates = failed_gates(run).map(|gate| &gate.message);
        let texts = ending.into_iter().chain(gates);
        texts.map(|text| Message { key: text, text }).collect()
    });
    notices.into_iter().map(|(_, notice)| notice).collect()
}

/// Lists the runs' warnings, beginning with those that change what a figure means. Warnings of
/// different runs share a notice if they differ only in their numbers.
pub(super) fn warnings(cases: &[Case]) -> Vec<Notice> {
    let mut notices = fold(cases, |run| {
        // Within one run such warnings are about different things, so each keeps its own notice.
        let mut met = FxHashMap::<String, usize>::default();
        let mut messages = Vec::new();
        for warning in &run.warnings {
            let wording = warning.message.replace(|c: char| c.is_ascii_digit(), "");
            let nth = met.entry(wording.clone()).or_default();
            *nth += 1;
            messages.push(Message {
                key: (warning.code.changes_meaning_of_figures(), wording, *nth),
                text: &warning.message,
            });
        }
        messages
    });
    notices.sort_by_key(|((changes_meaning, ..), _)| !changes_meaning);
    notices.into_iter().map(|(_, notice)| notice).collect()
}

fn fold<'a, Key: Eq + std::hash::Hash>(
    cases: &[Case<'a>],
    messages_of: impl Fn(&'a RunRecord) -> Vec<Message<'a, Key>>,
) -> Vec<(Key, Notice)> {
    let mut by_key = IndexMap::<Key, (usize, Vec<Mention>)>::new();
    for (index, case) in cases.iter().enumerate() {
        for message in case.runs.iter().flat_map(|run| messages_of(run)) {
            let (runs, mentions) = by_key.entry(message.key).or_default();
            *runs += 1;
            // The first repeat that has the message speaks for its case.
            if mentions.last().is_none_or(|last| last.index != index) {
                mentions.push(Mention {
                    index,
                    title: case.title(),
                    message: message.text.to_owned(),
                });
            }
        }
    }
    let all_runs: usize = cases.iter().map(|case| case.runs.len()).sum();
    let mut notices = Vec::new();
    for (key, (runs, cases)) in by_key {
        let mut notice = Notice {
            text: String::new(),
            cases,
        };
        notice.text = line(&notice, runs == all_runs);
        notices.push((key, notice));
    }
    notices
}

fn line(notice: &Notice, is_of_every_run: bool) -> String {
    let Mention { title, message, .. } = &notice.cases[0];
    let others = text::counted(notice.cases.len() as u64 - 1, "more run");
    if !notice.has_one_wording() {
        format!("{title}: {message} (likewise in {others})")
    } else if is_of_every_run {
        message.clone()
    } else if notice.cases.len() == 1 {
        format!("{title}: {message}")
    } else {
        format!("{title} and {others}: {message}")
    }
}
