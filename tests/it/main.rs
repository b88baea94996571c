//! Tests of the product as users meet it: through the builders and through the program.
#![cfg(feature = "cli")]

mod clusters;
mod extenders;
mod live;
mod reporting;
mod support;
