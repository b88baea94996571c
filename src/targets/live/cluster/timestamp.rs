//! The present time, as a run writes it into objects to show that they are alive.

use serde_json::Value;

/// Returns the current time in the form that the API takes. Only a Lease requires the fraction of a
/// second, and other kinds allow it.
pub(super) fn timestamp() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

/// Sets the heartbeat time of each of a node's conditions to now.
pub(super) fn stamp_heartbeats(conditions: &mut Value) {
    for condition in conditions.as_array_mut().into_iter().flatten() {
        condition["lastHeartbeatTime"] = timestamp().into();
    }
}
