//! Manages the resources that a schedbench command uses on its machine: memory, and temporary files
//! that must not outlast the command. It also turns a panic into an error.

pub(crate) mod memory;
pub(crate) mod temporary;

use std::any::Any;

use crate::base::Error;

/// Turns the payload of a caught panic into the error that ends a run.
pub(crate) fn error_of_panic(panic: &(dyn Any + Send)) -> Error {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted
        .or_else(|| panic.downcast_ref::<&str>().copied())
        .unwrap_or("no message");
    Error::run(format!("schedbench panicked: {message}"))
}
