//! Sums up why scheduling attempts failed, and why pods were left without a node.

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

/// For each reason, the number of failed attempts in which it was given.
#[derive(Default)]
pub(super) struct ReasonTally {
    attempts: IndexMap<String, u64, FxBuildHasher>,
}

impl ReasonTally {
    /// Counts one attempt for each distinct reason of `failure`.
    pub fn note(&mut self, failure: &Failure) {
        let mut counted = SmallVec::<[usize; 8]>::new();
        failure.each_reason(|reason| {
            let index = self.index_of(reason);
            if !counted.contains(&index) {
                counted.push(index);
                self.attempts[index] += 1;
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
    reasons: BTreeSet<&'a str>,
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
            key.reasons = BTreeSet::from([OTHERS]);
        }
        let cause = causes.entry(key).or_insert_with_key(|key| PendingCause {
            group: group_names[key.group.index()].clone(),
            measured: key.is_measured,
            pods: 0,
            reasons: key.reasons.iter().map(ToString::to_string).collect(),
            message: match &pod.last_failure {
                Some(failure) => failure.to_string(),
                None => String::new(),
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

fn reasons_of(pod: &PendingPod) -> BTreeSet<&str> {
    let mut reasons = BTreeSet::new();
    if let Some(failure) = &pod.last_failure {
        failure.each_reason(|reason| {
            reasons.insert(reason);
        });
    } else if pod.is_gated {
        reasons.insert(GATED);
    } else {
        reasons.insert(PendingCause::NOT_YET_TRIED);
    }
    reasons
}
