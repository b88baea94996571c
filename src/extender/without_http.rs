//! Stands in for the HTTP client in a build without it, and refuses every real extender.

use crate::base::Result;
use crate::scheduler::config::ExtenderConfig;
use crate::scheduler::extenders::Extender;

pub(super) fn check(configs: &[ExtenderConfig], _allow_remote: bool) -> Result<()> {
    let fix = "this build cannot call extenders over HTTP; turn on schedbench's `http` feature";
    match configs.first() {
        Some(config) => Err(config.place.unsupported(fix)),
        None => Ok(()),
    }
}

pub(super) fn connect(configs: &[ExtenderConfig]) -> Result<Vec<Extender>> {
    check(configs, false).map(|()| Vec::new())
}
