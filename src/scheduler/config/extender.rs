//! The `extenders` block of a scheduler config, decoded and checked.

use serde::{Deserialize, Serialize};

use crate::base::{Span, Verb};
use crate::input::{Faults, Place, Written};
use crate::k8s::api;
use crate::k8s::names::is_extended_resource;

/// How the scheduler treats one extender, whether it is reached over HTTP or lives in this process.
#[derive(Clone, Debug)]
pub(crate) struct ExtenderConfig {
    /// The extender's name in results and messages. For an HTTP extender it is the URL prefix.
    pub name: String,
    /// The verbs that the extender has, each with its part of the URL.
    pub verbs: Vec<(Verb, String)>,
    pub weight: i64,
    pub timeout: Span,
    pub node_cache_capable: bool,
    pub ignorable: bool,
    pub managed_resources: Vec<ManagedResource>,
    pub enable_https: bool,
    pub tls: TlsConfig,
    /// Where the extender is configured, for error messages.
    pub place: Place,
}

/// An extended resource that an extender manages. Only pods that name one are sent to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ManagedResource {
    pub name: String,
    /// The scheduler does not check nodes for this resource.
    #[serde(default)]
    pub ignored_by_scheduler: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TlsConfig {
    pub insecure: bool,
    pub server_name: String,
    pub cert_file: String,
    pub key_file: String,
    pub ca_file: String,
    pub cert_data: String,
    pub key_data: String,
    pub ca_data: String,
}

/// One entry of `extenders`, as written.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ExtenderFile {
    url_prefix: String,
    filter_verb: String,
    prioritize_verb: String,
    preempt_verb: String,
    bind_verb: String,
    weight: i64,
    #[serde(rename = "enableHTTPS")]
    enable_https: bool,
    tls_config: TlsConfig,
    http_timeout: Option<Written<Span>>,
    node_cache_capable: bool,
    ignorable: bool,
    managed_resources: Vec<ManagedResource>,
}

impl ExtenderFile {
    /// Checks the entry and fills in its defaults.
    pub fn resolve(&self, place: Place, faults: &mut Faults) -> ExtenderConfig {
        let has_scheme = ["http://", "https://"]
            .iter()
            .any(|scheme| self.url_prefix.starts_with(scheme));
        faults.require(
            has_scheme,
            &place.key("urlPrefix"),
            "give a URL such as http://127.0.0.1:8888/scheduler",
        );
        let timeout = self
            .http_timeout
            .as_ref()
            .and_then(|timeout| faults.at(&place.key("httpTimeout"), timeout.value()));
        let paths = [
            &self.filter_verb,
            &self.prioritize_verb,
            &self.preempt_verb,
            &self.bind_verb,
        ];
        ExtenderConfig {
            name: self.url_prefix.clone(),
            verbs: Verb::ALL
                .into_iter()
                .zip(paths.map(String::clone))
                .filter(|(_, path)| !path.is_empty())
                .collect(),
            weight: self.weight,
            timeout: timeout
                .filter(|timeout| *timeout > Span::ZERO)
                .unwrap_or(ExtenderConfig::DEFAULT_TIMEOUT),
            node_cache_capable: self.node_cache_capable,
            ignorable: self.ignorable,
            managed_resources: self.managed_resources.clone(),
            enable_https: self.enable_https,
            tls: self.tls_config.clone(),
            place,
        }
    }
}

impl ExtenderConfig {
    pub const DEFAULT_TIMEOUT: Span = Span::from_secs(5);

    /// Returns the verb's part of the URL, if the extender has that verb.
    pub fn path(&self, verb: Verb) -> Option<&str> {
        self.verbs
            .iter()
            .find(|(known, _)| *known == verb)
            .map(|(_, path)| path.as_str())
    }

    pub fn has(&self, verb: Verb) -> bool {
        self.path(verb).is_some()
    }

    /// Whether the extender is asked about this pod. One that manages resources is asked only about
    /// pods that name one of them.
    pub fn is_interested_in(&self, pod: &api::PodSpec) -> bool {
        let managed = &self.managed_resources;
        let mut lists = pod
            .all_containers()
            .flat_map(|container| [&container.resources.requests, &container.resources.limits]);
        managed.is_empty()
            || lists.any(|list| {
                managed
                    .iter()
                    .any(|resource| list.contains_key(&resource.name))
            })
    }
}

/// Checks a set of extenders by kube-scheduler's rules.
pub(crate) fn check_extenders(extenders: &[ExtenderConfig], faults: &mut Faults) {
    let mut managed: Vec<&str> = Vec::new();
    for (index, extender) in extenders.iter().enumerate() {
        let place = &extender.place;
        let lacks_weight = extender.has(Verb::Prioritize) && extender.weight <= 0;
        faults.require(
            !lacks_weight,
            &place.key("weight"),
            "an extender that prioritizes needs a weight of 1 or more",
        );
        let binds_too = extender.has(Verb::Bind)
            && extenders[..index]
                .iter()
                .any(|earlier| earlier.has(Verb::Bind));
        faults.require(
            !binds_too,
            place,
            "only one extender may bind; remove the verb from one",
        );
        for (item_place, resource) in place
            .key("managedResources")
            .each(&extender.managed_resources)
        {
            let name = resource.name.as_str();
            let fix = format_args!(
                "`{name}` is not an extended resource; name one such as example.com/gpu"
            );
            faults.require(is_extended_resource(name), &item_place, fix);
            faults.require(
                !managed.contains(&name),
                &item_place,
                format_args!("`{name}` is managed twice; keep one"),
            );
            managed.push(name);
        }
    }
}
