//! Plugins that a library user wrote: their public contract, and the adapter to the framework.

mod adapter;
mod factory;
pub mod plugin;
mod state;
mod views;

pub(crate) use factory::user_plugin;
