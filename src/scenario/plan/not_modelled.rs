//! The refusal of an object that would change the answer, and that no run takes into account.

use crate::base::Error;
use crate::input::Place;
use crate::k8s::ObjectKey;

/// `effect` says what the object would do to pods.
pub(super) fn not_modelled(key: &ObjectKey, place: &Place, effect: &str) -> Error {
    let ObjectKey { kind, name, .. } = key;
    place.unsupported(format!(
        "the {kind} `{name}` {effect}, which is not modelled; to run without it, remove it or \
         write `create: {{from: PATH, leaveOut: [{kind}/{name}]}}`"
    ))
}
