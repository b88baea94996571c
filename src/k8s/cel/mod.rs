//! Device selectors, which are expressions in the Common Expression Language (CEL).
//!
//! The `cel` crate parses and evaluates them. This folder adds what is Kubernetes' own: the
//! `device` variable, quantities, versions, the API server's checks and the texts of errors.

mod check;
mod device;
mod environment;
mod quantity;
mod selector;
#[cfg(test)]
mod tests;
mod types;
mod version;

pub(crate) use device::DeviceVariable;
pub(crate) use selector::Selector;
