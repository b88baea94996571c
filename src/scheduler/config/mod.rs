//! `KubeSchedulerConfiguration` v1: decoded, defaulted, merged and checked as kube-scheduler does
//! at start-up.

mod extender;
mod ineffective;
mod known_plugins;
mod plugins;
mod profile;
mod shipped;
mod unpriced;

use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use extender::{ExtenderConfig, ManagedResource, TlsConfig, check_extenders};
pub(crate) use plugins::Plugins;
pub(crate) use profile::{ConfiguredPlugin, Profile};
pub(crate) use shipped::{KIND, config_in, profile_names, serve_unnamed_pods};

use self::known_plugins::KnownPlugins;
use self::profile::{PluginConfig, configure_plugins};
use super::framework::{PluginFactory, PluginOrigin};
use super::plugins::in_tree_plugins;
use crate::base::limits::RATES;
use crate::base::{Error, Result, Span};
use crate::input::{Decoding, Document, Faults, Ignored, Place, decode_past_faults};
use crate::k8s::Release;
use crate::k8s::names::DEFAULT_SCHEDULER;

const API_GROUP: &str = "kubescheduler.config.k8s.io";

const DEFAULT_INITIAL_BACKOFF_SECONDS: u64 = 1;
const DEFAULT_MAX_BACKOFF_SECONDS: u64 = 10;
const DEFAULT_BURST: u32 = 100;

#[derive(Clone, Debug)]
pub(crate) struct SchedulerConfig {
    /// The release by whose rules the config was read, and by which its scheduler decides.
    pub release: Release,
    pub initial_backoff: Span,
    pub max_backoff: Span,
    pub profiles: Vec<Profile>,
    pub extenders: Vec<ExtenderConfig>,
    /// The limit on API requests, if the config sets `qps`. Upstream's default of 50 is not
    /// applied, since a benchmark would then measure the client and not the scheduler.
    pub rate_limit: Option<RateLimit>,
    /// The config as written.
    pub manifest: Value,
    /// An error that names the plugins that only a custom build of kube-scheduler could run.
    unknown_plugins: Option<Error>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RateLimit {
    pub per_second: f64,
    pub burst: u32,
}

/// The config as written. The `Ignored` fields are valid but do not affect scheduling.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ConfigFile {
    parallelism: Option<i32>,
    percentage_of_nodes_to_score: Option<i32>,
    pod_initial_backoff_seconds: Option<u64>,
    pod_max_backoff_seconds: Option<u64>,
    client_connection: ClientConnection,
    profiles: Vec<ProfileFile>,
    extenders: Vec<extender::ExtenderFile>,
    _api_version: Ignored,
    _kind: Ignored,
    _leader_election: Ignored,
    _enable_profiling: Ignored,
    _enable_contention_profiling: Ignored,
    _delay_cache_until_active: Ignored,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClientConnection {
    qps: f64,
    burst: u32,
    _kubeconfig: Ignored,
    _accept_content_types: Ignored,
    _content_type: Ignored,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProfileFile {
    scheduler_name: Option<String>,
    percentage_of_nodes_to_score: Option<i32>,
    plugins: plugins::PluginsFile,
    plugin_config: Vec<PluginConfig>,
}

impl SchedulerConfig {
    pub fn defaults(release: Release, user_plugins: &[PluginFactory]) -> Result<Self> {
        let empty = Document {
            value: json!({}),
            place: Place::described("the default scheduler config"),
        };
        Self::decode(&empty, release, user_plugins)
    }

    /// Returns the names of the settings that the config states.
    #[cfg(feature = "live")]
    pub fn stated_fields(&self) -> impl Iterator<Item = &String> {
        let fields = self
            .manifest
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys());
        fields.filter(|field| !matches!(field.as_str(), "apiVersion" | "kind"))
    }

    /// Drops `clientConnection`, because scheduler_perf gives the scheduler a client of its own
    /// whatever the config says.
    pub fn forget_client_connection(&mut self) {
        self.rate_limit = None;
        if let Some(fields) = self.manifest.as_object_mut() {
            fields.shift_remove("clientConnection");
        }
    }

    /// Fails if the config names plugins that the simulation does not have. Decoding leaves those
    /// out of the profiles.
    pub fn check_simulated(&self) -> Result<()> {
        self.unknown_plugins.clone().map_or(Ok(()), Err)
    }

    /// Returns the first of the user's plugins that a profile enables.
    pub fn user_plugin(&self) -> Option<&'static str> {
        let enabled = self.profiles.iter().flat_map(|profile| &profile.configured);
        let mut plugins = enabled.map(|configured| &configured.plugin);
        let first = plugins.find(|plugin| plugin.origin == PluginOrigin::User)?;
        Some(first.name)
    }

    /// Decodes and checks a config, which may enable `user_plugins` beside the default ones. It may
    /// leave out `apiVersion` and `kind`.
    pub fn decode(
        document: &Document,
        release: Release,
        user_plugins: &[PluginFactory],
    ) -> Result<Self> {
        check_version(document)?;
        let place = &document.place;
        let known = KnownPlugins::new(in_tree_plugins(release), user_plugins)?;
        let mut faults = Faults::default();
        let mut file: ConfigFile =
            decode_past_faults(&document.value, place, Decoding::Strict, &mut faults)?.value;
        faults.require(
            file.parallelism.is_none_or(|workers| workers > 0),
            &place.key("parallelism"),
            "use 1 or more",
        );
        let percentage =
            check_percentage(file.percentage_of_nodes_to_score, place, &mut faults).unwrap_or(0);
        let initial = file
            .pod_initial_backoff_seconds
            .unwrap_or(DEFAULT_INITIAL_BACKOFF_SECONDS);
        let max = file
            .pod_max_backoff_seconds
            .unwrap_or(DEFAULT_MAX_BACKOFF_SECONDS);
        faults.require(
            initial > 0,
            &place.key("podInitialBackoffSeconds"),
            "use 1 or more",
        );
        let fix = format_args!("{max} is below podInitialBackoffSeconds; use {initial} or more");
        faults.require(max >= initial, &place.key("podMaxBackoffSeconds"), fix);
        if file.profiles.is_empty() {
            file.profiles.push(ProfileFile::default());
        }
        let mut profiles: Vec<Profile> = Vec::new();
        for (item_place, profile) in place.key("profiles").each(&file.profiles) {
            // Only a config's sole profile may leave out its name.
            let sole_name = (file.profiles.len() == 1).then(|| DEFAULT_SCHEDULER.to_owned());
            let name = profile
                .scheduler_name
                .clone()
                .or(sole_name)
                .unwrap_or_default();
            let is_unique = !name.is_empty() && profiles.iter().all(|earlier| earlier.name != name);
            faults.require(
                is_unique,
                &item_place.key("schedulerName"),
                "give each profile its own `schedulerName`",
            );
            let own_percentage = check_percentage(
                profile.percentage_of_nodes_to_score,
                &item_place,
                &mut faults,
            );
            profile
                .plugins
                .check_points(release, &item_place.key("plugins"), &mut faults);
            let plugins = Plugins::merge(
                &profile.plugins,
                &known,
                &item_place.key("plugins"),
                &mut faults,
            );
            let configured = configure_plugins(
                &profile.plugin_config,
                &plugins,
                &known,
                release,
                &item_place.key("pluginConfig"),
                &mut faults,
            );
            profiles.push(Profile {
                name,
                percentage_of_nodes_to_score: own_percentage.unwrap_or(percentage),
                plugins,
                configured,
            });
        }
        let extenders = place.key("extenders").each(&file.extenders);
        let extenders: Vec<_> = extenders
            .map(|(item_place, extender)| extender.resolve(item_place, &mut faults))
            .collect();
        check_extenders(&extenders, &mut faults);
        let ClientConnection { qps, burst, .. } = file.client_connection;
        let fix = "use 0.000001 or more a second, or 0 for no limit";
        faults.require(
            qps <= 0.0 || qps >= *RATES.start(),
            &place.key("clientConnection").key("qps"),
            fix,
        );
        faults.finish_with(Ok(Self {
            release,
            initial_backoff: Span::from_secs(initial),
            max_backoff: Span::from_secs(max),
            profiles,
            extenders,
            rate_limit: (qps > 0.0).then_some(RateLimit {
                per_second: qps,
                burst: if burst == 0 { DEFAULT_BURST } else { burst },
            }),
            manifest: document.value.clone(),
            unknown_plugins: known.unknown.take().into_iter().reduce(Error::and),
        }))
    }
}

fn check_percentage(percentage: Option<i32>, owner: &Place, faults: &mut Faults) -> Option<usize> {
    let percentage = percentage?;
    let fix = "use 1 to 100, or 0 to adapt to the cluster's size";
    faults.require(
        (0..=100).contains(&percentage),
        &owner.key("percentageOfNodesToScore"),
        fix,
    );
    usize::try_from(percentage).ok()
}

fn check_version(document: &Document) -> Result<()> {
    let place_of = |field| document.place.key(field);
    match document.value["kind"].as_str() {
        None | Some(KIND) => {}
        Some("Policy") => {
            return Err(place_of("kind").error(format!(
                "Policy files were removed in 1.23; write a {KIND} with `profiles`"
            )));
        }
        Some(other) => {
            return Err(place_of("kind").error(format!("expected {KIND}, found {other}")));
        }
    }
    let Some(version) = document.value["apiVersion"].as_str() else {
        return Ok(());
    };
    match version.strip_prefix(API_GROUP) {
        Some("/v1") => Ok(()),
        Some("/v1alpha1" | "/v1alpha2" | "/v1beta1" | "/v1beta2" | "/v1beta3") => {
            Err(place_of("apiVersion").error(format!(
                "kube-scheduler no longer reads {version}; {API_GROUP}/v1 replaces it"
            )))
        }
        _ => Err(place_of("apiVersion")
            .error(format!("unknown version `{version}`; use {API_GROUP}/v1"))),
    }
}
