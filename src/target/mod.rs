//! What a script runs against.

#[cfg(feature = "live")]
pub(crate) mod live;
