//! The macro that declares API types, and the trait that lists their fields, from which a cluster
//! snapshot knows which ones to keep.

use serde::de::DeserializeOwned;
use serde_aux::serde_introspection::serde_introspect;

/// Declares API structs as the API server decodes them: in camel case, and with every field
/// optional.
///
/// A struct holds only the fields that scheduling reads. `ignoring { a, b }` after it lists the
/// other valid fields, so that a misspelt field can be told from a harmless one. `ignoring all
/// other_fields;` accepts any field. That suits types in which a misspelling does no harm, and
/// types whose content the API server writes.
macro_rules! api_types {
    ($(
        $(#[$meta:meta])*
        struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty,)* }
        $(ignoring { $($(#[$ignored_meta:meta])* $ignored:ident),* $(,)? })?
        $(ignoring all $others:ident;)?
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(crate) struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
            $($(
                $(#[$ignored_meta])*
                #[serde(skip_serializing)]
                pub $ignored: $crate::input::Ignored,
            )*)?
            // The deserializer lets a struct with a field named `*` accept any other field.
            $(#[serde(rename = "*")] pub $others: $crate::input::Ignored,)?
        }

        impl $crate::k8s::api::ApiType for $name {
            const NAME: &str = stringify!($name);
            const READ_FIELD_COUNT: usize = <[&str]>::len(&[$(stringify!($field)),*]);
        }
    )*};
}

/// A struct that `api_types!` has declared.
pub(crate) trait ApiType: DeserializeOwned {
    const NAME: &str;
    /// How many of the struct's fields scheduling reads. They come before the ignored ones.
    const READ_FIELD_COUNT: usize;

    /// The fields that scheduling reads, as manifests name them.
    fn read_fields() -> &'static [&'static str] {
        &serde_introspect::<Self>()[..Self::READ_FIELD_COUNT]
    }

    /// The valid fields that have no bearing on scheduling.
    fn ignored_fields() -> &'static [&'static str] {
        &serde_introspect::<Self>()[Self::READ_FIELD_COUNT..]
    }
}
