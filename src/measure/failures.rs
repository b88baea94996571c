//! Sums up why scheduling attempts failed, and why pods were left without a node.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::pending_pod::PendingPod;
use crate::base::{Failure, GroupId};
use crate::results::{FailureReason, PendingCause};

/// The most reasons that are counted separately. Reasons that name a pod or a PersistentVolumeClaim
/// are all different, so there could be millions. Past this many, the rest are counted together as
/// [`OTHERS`].
const MAX_DISTINCT: usize = 100;
const OTHERS: &str = "other reasons";
const GATED: &str = "held by a scheduling gate, or meant for another scheduler";
const RESERVED: &str = "has a node reserved, and waits for the rest of its gang";
const PASSED_OVER: &str = "the scheduler passed it over without saying why";
const PERMIT_TIMEOUT: &str = "rejected due to timeout after waiting ";

/// Leaves out how long a pod has waited at Permit, which differs for each.
fn generalized(reason: &str) -> Cow<'_, str> {
    let after_timeout = reason.strip_prefix(PERMIT_TIMEOUT);
    match after_timeout.and_then(|rest| rest.split_once(' ')) {
        Some((_length, plugin)) => format!("{PERMIT_TIMEOUT}{plugin}").into(),
        None => reason.into(),
    }
}

/// For each reason, the number of failed attempts in which it was given.
#[derive(Default)]
pub(super) struct ReasonTally {
    attempts: IndexMap<String, u64, FxBuildHasher>,
}

impl ReasonTally {
    /// Counts so many `attempts` for each distinct reason of `failure`.
    pub fn note(&mut self, failure: &Failure, attempts: u64) {
        let mut counted = SmallVec::<[usize; 8]>::new();
        failure.each_reason(|reason| {
            let index = self.index_of(&generalized(reason));
            if !counted.contains(&index) {
                counted.push(index);
                self.attempts[index] += attempts;
            }
        });
    }

    /// Returns the index of the entry that counts `reason`, which is added if it is new.
    fn index_of(&mut self, reason: &str) -> usize {
        if let Some(index) = self.attempts.get_index_of(reason) {
            return index;
        }
        let has_room = self.attempts.len() < MAX_DISTINCT;
        let key = if has_room { reason } else { OTHERS };
        let entry = self.attempts.entry(key.to_owned());
        let index = entry.index();
        entry.or_default();
        index
    }

    /// Returns the reasons, the most frequent first.
    pub fn finish(&self) -> Vec<FailureReason> {
        let mut reasons = Vec::new();
        for (reason, &attempts) in &self.attempts {
            let reason = reason.clone();
            reasons.push(FailureReason { reason, attempts });
        }
        reasons.sort_by(|a, b| b.attempts.cmp(&a.attempts).then(a.reason.cmp(&b.reason)));
        reasons
    }
}

/// What the pods of one [`PendingCause`] have in common.
#[derive(PartialEq, Eq, Hash)]
struct CauseKey<'a> {
    group: GroupId,
    is_measured: bool,
    reasons: BTreeSet<Cow<'a, str>>,
}

/// Groups pods by why they are pending. The causes of measured pods come first, and within each
/// part the causes with the most pods.
pub(super) fn pending_causes<'a>(
    pods: impl Iterator<Item = &'a PendingPod>,
    group_names: &[String],
) -> Vec<PendingCause> {
    let mut causes = IndexMap::<CauseKey, PendingCause>::new();
    for pod in pods {
        let mut key = CauseKey {
            group: pod.group,
            is_measured: pod.tally.is_some(),
            reasons: reasons_of(pod),
        };
        if causes.len() >= MAX_DISTINCT && !causes.contains_key(&key) {
            key.reasons = BTreeSet::from([OTHERS.into()]);
        }
        let cause = causes.entry(key).or_insert_with_key(|key| PendingCause {
            group: group_names[key.group.index()].clone(),
            measured: key.is_measured,
            pods: 0,
            reasons: key.reasons.iter().map(ToString::to_string).collect(),
            message: match &pod.last_failure {
                Some(failure) if pod.reservation.is_none() => failure.to_string(),
                _ => String::new(),
            },
        });
        cause.pods += 1;
    }
    let mut causes: Vec<PendingCause> = causes.into_values().collect();
    causes.sort_by_cached_key(|cause| {
        let importance = Reverse((cause.measured, cause.pods));
        (importance, cause.group.clone(), cause.reasons.clone())
    });
    causes
}

fn reasons_of(pod: &PendingPod) -> BTreeSet<Cow<'_, str>> {
    let mut reasons = BTreeSet::new();
    if pod.reservation.is_some() {
        reasons.insert(RESERVED.into());
    } else if let Some(failure) = &pod.last_failure {
        failure.each_reason(|reason| {
            reasons.insert(generalized(reason));
        });
    } else if pod.is_passed_over {
        reasons.insert(PASSED_OVER.into());
    } else if pod.is_gated {
        reasons.insert(GATED.into());
    } else {
        reasons.insert(PendingCause::NOT_YET_TRIED.into());
    }
    reasons
}
