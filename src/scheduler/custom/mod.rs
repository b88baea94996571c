//! Plugins that a library user wrote: their public contract, and what fits them into the framework.

mod adapter;
mod books;
pub mod plugin;
mod registry;
mod views;

pub(crate) use registry::Registry;
