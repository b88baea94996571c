//! Plugins that a library user wrote: their public contract, and what fits them into the framework.

mod adapter;
mod factory;
pub mod plugin;
mod state;
mod views;

pub(crate) use factory::user_plugin;
