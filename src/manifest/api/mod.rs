//! The parts of Kubernetes' API types that scheduling depends on.

/// Declares API structs: camel-cased, with every field optional, as the API server decodes them.
macro_rules! api_types {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $kind:ty,)* })*) => {
        $(
            $(#[$meta])*
            #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize)]
            #[serde(default, rename_all = "camelCase")]
            pub(crate) struct $name {
                $($(#[$field_meta])* pub $field: $kind,)*
            }
        )*
    };
}

mod cluster;
mod fields;
mod node;
mod pod;
mod requests;
mod storage;

pub(crate) use cluster::*;
pub(crate) use fields::fields_without_effect;
pub(crate) use node::*;
pub(crate) use pod::*;
pub(crate) use requests::{RequestRules, container_totals, pod_requests};
pub(crate) use storage::*;
