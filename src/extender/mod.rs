//! Scheduler extenders: mocks, your own logic in Rust, and real ones over HTTP.
//!
//! A [`MockExtender`] says which verbs an extender has, how slow it is and how it fails. To make
//! the decisions yourself, implement [`Extender`] and attach it with [`MockExtender::custom`]. A
//! real extender needs nothing from here: name it in the `extenders` block of the scheduler config.

pub(crate) mod api;
#[cfg(feature = "http")]
mod http;
mod mock;
#[cfg(feature = "http")]
mod server;
mod setup;
mod wire;
#[cfg(not(feature = "http"))]
mod without_http;

pub use api::{Call, Extender, Failure, MockExtender, Node, Pod, Verdict};
#[cfg(feature = "live")]
pub(crate) use http::trial::try_extender;
pub(crate) use mock::{Mock, MockSpec};
#[cfg(feature = "http")]
pub(crate) use server::MockServer;
pub(crate) use setup::{check_urls, connect};
