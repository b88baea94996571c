//! Works out and checks the URL of each of a real extender's verbs, from its `urlPrefix`.

use std::net::IpAddr;
use std::sync::Arc;

use hyper::Uri;

use crate::base::{Result, Verb};
use crate::scheduler::config::ExtenderConfig;

/// Where the calls of one verb go.
pub(super) struct Endpoint {
    pub verb: Verb,
    pub uri: Uri,
    /// The verb as the config spells it.
    pub path: String,
}

/// The endpoints of one extender.
pub(super) struct Endpoints {
    prefix: Uri,
    by_verb: [Arc<Endpoint>; Verb::ALL.len()],
}

impl Endpoints {
    pub fn of(config: &ExtenderConfig) -> Result<Self> {
        let prefix = config.name.trim_end_matches('/');
        let parsed = parse(prefix).map_err(|fix| config.place.key("urlPrefix").error(fix))?;
        let [filter, prioritize, preempt, bind] = Verb::ALL.map(|verb| {
            let path = config.path(verb).unwrap_or_default().to_owned();
            let uri = parse(&format!("{prefix}/{path}"));
            let uri =
                uri.map_err(|fix| config.place.key(format!("{}Verb", verb.name())).error(fix));
            uri.map(|uri| Arc::new(Endpoint { verb, uri, path }))
        });
        Ok(Self {
            prefix: parsed,
            by_verb: [filter?, prioritize?, preempt?, bind?],
        })
    }

    pub fn get(&self, verb: Verb) -> Arc<Endpoint> {
        self.by_verb[verb as usize].clone()
    }

    pub fn use_tls(&self) -> bool {
        self.prefix.scheme_str() == Some("https")
    }

    pub fn are_on_loopback(&self) -> bool {
        is_loopback(&self.prefix)
    }
}

/// Parses a URL that can be called. The error tells the user how to fix it.
fn parse(url: &str) -> Result<Uri, String> {
    let invalid = |why: &dyn std::fmt::Display| {
        format!(
            "`{url}` cannot be called ({why}); give a URL such as http://127.0.0.1:8888/scheduler"
        )
    };
    let uri: Uri = url.parse().map_err(|error| invalid(&error))?;
    let authority = uri
        .authority()
        .filter(|authority| !authority.host().is_empty())
        .ok_or_else(|| invalid(&"it has no host"))?;
    if authority.as_str().contains('@') {
        return Err(
            "the URL is the extender's name in results; remove the user and password from it"
                .to_owned(),
        );
    }
    let states_port = authority.as_str().len() > authority.host().len();
    if states_port && authority.port().is_none() {
        return Err(invalid(&"its port is not a number up to 65535"));
    }
    Ok(uri)
}

/// Whether the URL's host is a loopback address. No DNS look-up is made, because what a name other
/// than `localhost` resolves to can change between the check and a call.
fn is_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default();
    let address = host
        .trim_start_matches('[')
        .trim_end_matches(']')
        .parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_addresses_and_localhost_count_as_loopback() {
        let cases = [
            ("http://127.0.0.1:8888/x", true),
            ("https://LocalHost", true),
            ("http://[::1]:8888", true),
            ("http://192.0.2.1", false),
            ("http://127.0.0.1.example", false),
            ("http://extender.example/127.0.0.1", false),
        ];
        for (url, expected) in cases {
            assert_eq!(is_loopback(&parse(url).unwrap()), expected, "{url}");
        }
    }

    #[test]
    fn urls_that_would_not_go_where_they_seem_to_are_refused() {
        for url in [
            "http://",
            "http://:80",
            "http://a b",
            "http://localhost:99999",
            "http://localhost@a.example",
        ] {
            assert!(parse(url).is_err(), "{url}");
        }
    }
}
