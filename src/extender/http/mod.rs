//! The HTTP client for real extenders. A simulated run calls them through the `link` module. The
//! `trial` module sends them test calls after a run with a real scheduler, to find out whether they
//! work.

mod address;
mod client;
mod connections;
mod link;
mod tls;
#[cfg(feature = "live")]
pub(super) mod trial;
mod verifier;

use std::rc::Rc;

use self::address::Endpoints;
use self::client::{BackgroundRuntime, Client};
use self::connections::Connections;
use self::link::HttpLink;
use crate::base::Result;
use crate::input::Faults;
use crate::scheduler::config::ExtenderConfig;
use crate::scheduler::extenders::Extender;

/// Checks every extender's URLs and TLS settings, and reports all faults together.
pub(super) fn check(configs: &[ExtenderConfig], allow_remote: bool) -> Result<()> {
    let mut faults = Faults::default();
    for config in configs {
        let Some(endpoints) = faults.ok_or_record(Endpoints::of(config)) else {
            continue;
        };
        let fix = format_args!(
            "`{}` is not on loopback; pass --allow-remote-extenders if this run may send it \
             calls, binds included",
            config.name
        );
        faults.require(
            allow_remote || endpoints.are_on_loopback(),
            &config.place.key("urlPrefix"),
            fix,
        );
        faults.ok_or_record(tls::client_config(config, &endpoints));
    }
    faults.finish()
}

pub(super) fn connect(configs: &[ExtenderConfig]) -> Result<Vec<Extender>> {
    if configs.is_empty() {
        return Ok(Vec::new());
    }
    let background = Rc::new(BackgroundRuntime::start()?);
    let mut extenders = Vec::new();
    for config in configs {
        let endpoints = Endpoints::of(config)?;
        let client = Client::new(background.clone(), Connections::new(config, &endpoints)?);
        extenders.push(Extender {
            config: config.clone(),
            link: Box::new(HttpLink::new(config, endpoints, client)),
        });
    }
    Ok(extenders)
}
