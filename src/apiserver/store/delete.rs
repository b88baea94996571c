//! Deletes objects from the store. An object with a grace period or a finalizer is only marked as
//! terminating, and a later delete or update removes it.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::collection_id::PODS;
use super::preconditions::check_preconditions;
use super::update::is_due_for_removal;
use super::{ChangeKind, CollectionId, ObjectKey, Revision, Store};
use crate::apiserver::json::{format_time, get_or_insert, items, now, parse_time, set, text};
use crate::apiserver::refusal::ApiResult;

/// The options of a delete request. The store has no garbage collector, so it ignores
/// `propagationPolicy`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DeleteOptions {
    pub grace_period_seconds: Option<i64>,
    pub preconditions: Value,
    pub dry_run: Option<Vec<String>>,
}

/// What a deletion did, with the object's latest state.
pub(crate) enum DeleteOutcome {
    Removed(Arc<Revision>),
    /// A grace period or a finalizer delays the object's removal.
    Terminating(Arc<Revision>),
}

/// Returns the grace period of a pod's deletion. Only a pod that may be running gets one.
fn grace_seconds(pod: &Value, asked: Option<i64>) -> i64 {
    let is_unbound = text(&pod["spec"]["nodeName"]).is_empty();
    let has_finished = matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed");
    if is_unbound || has_finished {
        return 0;
    }
    let in_spec = pod["spec"]["terminationGracePeriodSeconds"].as_i64();
    let seconds = asked.or(in_spec).unwrap_or(0);
    // Upstream treats a negative grace period as one second.
    if seconds < 0 {
        1
    } else {
        seconds.min(i32::MAX.into())
    }
}

/// Returns the time from which `grace` counts, or `None` if the deletion changes nothing. Deleting
/// an object again can only shorten its grace period, which still counts from the first deletion.
fn grace_start(metadata: &Value, grace: i64, options: &DeleteOptions) -> Option<i64> {
    let deadline = parse_time(&metadata["deletionTimestamp"]);
    let earlier_grace = metadata["deletionGracePeriodSeconds"].as_i64();
    let (Some(deadline), Some(earlier_grace)) = (deadline, earlier_grace) else {
        return Some(now());
    };
    let shortens = grace < earlier_grace && (grace == 0 || options.grace_period_seconds.is_some());
    shortens.then(|| deadline.saturating_sub(earlier_grace))
}

fn mark_terminating(metadata: &mut Value, start: i64, grace: i64) {
    if metadata["deletionTimestamp"].is_null() {
        let next_generation = metadata["generation"]
            .as_u64()
            .map(|generation| generation + 1);
        set(metadata, "generation", next_generation);
    }
    let deadline = start.saturating_add(grace);
    set(metadata, "deletionTimestamp", format_time(deadline));
    set(metadata, "deletionGracePeriodSeconds", grace);
}

impl Store {
    pub fn delete(
        &mut self,
        id: CollectionId,
        key: &ObjectKey,
        options: &DeleteOptions,
    ) -> ApiResult<DeleteOutcome> {
        let mut revision = self.get(id, key)?.clone();
        let mut object = revision.value();
        check_preconditions(self.resource(id), &object, &options.preconditions)?;
        if id != PODS && items(&object["metadata"]["finalizers"]).is_empty() {
            let last = self.commit(id, object, ChangeKind::Removed);
            return Ok(DeleteOutcome::Removed(last));
        }
        let grace = if id == PODS {
            grace_seconds(&object, options.grace_period_seconds)
        } else {
            0
        };
        let metadata = get_or_insert(&mut object, "metadata");
        if let Some(start) = grace_start(metadata, grace, options) {
            mark_terminating(metadata, start, grace);
            // As upstream, watchers see a pod terminate before it goes, even with no grace period.
            if !(self.deletes_in_one_change && is_due_for_removal(&object)) {
                revision = self.commit(id, object.clone(), ChangeKind::Stored);
            }
        }
        if is_due_for_removal(&object) {
            let last = self.commit(id, object, ChangeKind::Removed);
            return Ok(DeleteOutcome::Removed(last));
        }
        Ok(DeleteOutcome::Terminating(revision))
    }
}
