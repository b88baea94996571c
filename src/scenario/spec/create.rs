//! The settings of a `create` step. The step is stored as it was written, because its short form is
//! a manifest, which may have any field.

use serde_json::Value;

use super::Wait;
use crate::base::{Result, Span};
use crate::distribution::DistributionSpec;
use crate::input::{OneOrMany, Place, Written, decode};

grammar! {
    /// The long form of a `create` step.
    struct CreateSpec {
        /// A manifest, a list of them, or the path of a file or a folder.
        from: Value,
        /// The objects to pass over, each as KIND or KIND/NAME.
        leave_out: OneOrMany<String>,
        /// The namespace of the objects that state none. `default` by default.
        namespace: Option<String>,
        /// How long after its bind a pod counts as ready. At once by default.
        startup: Option<Written<Span>>,
        /// How long after its bind a Job's pod finishes: a constant or a distribution. By default
        /// it never does.
        lifetime: Option<DistributionSpec<Span>>,
        /// Count the pods in the results. Those of workloads count by default.
        measure: Option<bool>,
        /// The state that the step waits for its pods to reach. By default it waits until the pods
        /// of its workloads have settled.
        wait: Option<Wait>,
        /// How long the wait may go without progress. 10m by default.
        timeout: Option<Written<Span>>,
    }
}

impl CreateSpec {
    /// Returns whether a step is written as settings, and not as the manifests alone.
    pub fn is_long_form(written: &Value) -> bool {
        written.get("from").is_some() && written.get("kind").is_none()
    }

    /// Reads a step in either form.
    pub fn of(written: &Value, place: &Place) -> Result<Self> {
        if Self::is_long_form(written) {
            return decode(written, place);
        }
        Ok(Self {
            from: written.clone(),
            ..Self::default()
        })
    }

    /// Returns the JSON Schema of a step in either form.
    #[cfg(test)]
    pub fn schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let manifests = serde_json::json!({"not": {"type": "object", "required": ["from"]}});
        schemars::json_schema!({"anyOf": [generator.subschema_for::<Self>(), manifests]})
    }
}
