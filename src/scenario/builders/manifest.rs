//! Takes in the manifests that users hand to builders, whatever their Rust type.

use serde::Serialize;
use serde_json::Value;

/// Converts a manifest to JSON. Builders cannot fail, so a manifest that cannot be serialized
/// becomes a value that holds the reason, and planning refuses that value.
pub(super) fn to_json(manifest: impl Serialize) -> Value {
    serde_json::to_value(manifest)
        .unwrap_or_else(|error| serde_json::json!({"cannot be serialized": error.to_string()}))
}
