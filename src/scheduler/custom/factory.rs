//! Makes a user's plugin known to scheduler configs.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::adapter::{Adapter, BuiltPlugin};
use super::plugin::Plugin;
use crate::base::{Error, Result};
use crate::input::{Document, decode};
use crate::scheduler::framework::{PluginFactory, PluginOrigin};

/// Returns the factory of a user's plugin. `build` makes an instance from the arguments that a
/// profile gives it.
pub(crate) fn user_plugin<P: Plugin, A: DeserializeOwned>(
    build: impl Fn(A) -> Result<P, String> + Send + Sync + 'static,
) -> PluginFactory {
    let mut factory = PluginFactory::new::<Adapter<P>>(PluginOrigin::User, move |given| {
        let built = decode_args(given)
            .and_then(|args| build(args).map_err(|fault| given.place.error(fault)));
        built.map(BuiltPlugin).map_err(|error| {
            Error::input(format!(
                "{error} (in the arguments of the plugin {})",
                P::NAME
            ))
        })
    });
    factory.has_reservations = size_of::<P::Reservation>() > 0;
    factory
}

fn decode_args<A: DeserializeOwned>(given: &Document) -> Result<A> {
    if given.value.is_null() || given.value == json!({}) {
        // Absent arguments are null to a type such as `()`, and an empty map to a struct.
        decode(&Value::Null, &given.place).or_else(|_| decode(&json!({}), &given.place))
    } else {
        decode(&given.value, &given.place)
    }
}
