//! Gives a simulated run its extenders, both real ones and mocks.

#[cfg(feature = "http")]
use super::http;
use super::mock::{Mock, in_process};
#[cfg(not(feature = "http"))]
use super::without_http as http;
use crate::base::{Result, Seed};
use crate::scheduler::config::ExtenderConfig;
use crate::scheduler::extenders;

/// Connects the extenders of one simulated run: first those of the scheduler config, which are
/// called over HTTP, and then the mocks, each in its starting state.
pub(crate) fn connect(
    mocks: &[Mock],
    http: &[ExtenderConfig],
    seed: Seed,
) -> Result<Vec<extenders::Extender>> {
    let mut all = http::connect(http)?;
    all.extend(mocks.iter().map(|mock| in_process(mock, seed)));
    Ok(all)
}

/// Checks, without calling them, that a scheduler config's extenders can and may be called.
pub(crate) fn check_urls(http: &[ExtenderConfig], allow_remote: bool) -> Result<()> {
    http::check(http, allow_remote)
}
