//! Builds a [`Client`] from a kubeconfig: either the user's, or the one of a control plane that the
//! run started.

use std::path::PathBuf;

use http_body_util::Full;
use hyper::Request;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use kube::Config;
use kube::client::{Body, ConfigExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tower::{BoxError, ServiceBuilder};

use super::error::ApiError;
use super::transport::Transport;
use super::{Client, identity};
use crate::base::{Error, Result};
use crate::input::choices;
use crate::k8s::MinorVersion;

/// A cluster that the user named. There is deliberately no way to mean the current context.
#[derive(Clone, Debug)]
pub(crate) struct ClusterAccess {
    pub context: String,
    /// The kubeconfig's path. Without it, `KUBECONFIG` or the file in the home folder is read.
    pub kubeconfig: Option<PathBuf>,
}

impl ClusterAccess {
    /// Reads the kubeconfig, and checks that it has the context.
    pub fn read_kubeconfig(&self) -> Result<Kubeconfig> {
        let kubeconfig = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path),
            None => Kubeconfig::read(),
        };
        let kubeconfig = kubeconfig.map_err(|error| kubeconfig_error(&error))?;
        let wanted = &self.context;
        let known = kubeconfig
            .contexts
            .iter()
            .map(|context| context.name.as_str());
        if !known.clone().any(|name| name == wanted) {
            let fix = choices(wanted, known);
            return Err(Error::input(format!(
                "--context: the kubeconfig has no context `{wanted}`; {fix}"
            )));
        }
        Ok(kubeconfig)
    }
}

impl Client {
    /// Returns a client for the context that the user named. It sends no request yet.
    pub async fn for_cluster(access: &ClusterAccess) -> Result<Self> {
        let kubeconfig = access.read_kubeconfig()?;
        let options = KubeConfigOptions {
            context: Some(access.context.clone()),
            ..Default::default()
        };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        Self::new(config.map_err(|error| kubeconfig_error(&error))?)
    }

    /// Returns `None` if the server does not tell its version.
    pub async fn server_version(&self) -> Option<MinorVersion> {
        let version = self.kube.apiserver_version().await.ok()?;
        MinorVersion::parse(&version.git_version)
    }

    /// Connects, and returns the server's version too. A wrong address fails at once, but an outage
    /// after this first answer is waited out.
    pub async fn reach(access: &ClusterAccess) -> Result<(Self, String)> {
        let client = Self::for_cluster(access).await?;
        let version = client.kube.apiserver_version().await.map_err(|error| {
            ApiError::from(error).while_trying(format_args!("reach `{}`", access.context))
        })?;
        let mut version = version.git_version;
        if version.is_empty() {
            version = "unknown".to_owned();
        }
        Ok((Self::over(client.transport.waiting_out_outages()), version))
    }

    /// Returns a client for a server that this run started. It ignores any proxy that the
    /// environment names.
    pub async fn for_own_server(kubeconfig: &Value) -> Result<Self> {
        let kubeconfig = Kubeconfig::from_yaml(&kubeconfig.to_string())
            .map_err(|error| kubeconfig_error(&error))?;
        let config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        let mut config = config.map_err(|error| kubeconfig_error(&error))?;
        config.proxy_url = None;
        Self::new(config)
    }

    pub(super) fn new(mut config: Config) -> Result<Self> {
        // kube's own retries would add to the latencies without being counted.
        config.default_retry = false;
        let connection = if config.proxy_url.is_some() {
            config.try_into().map_err(identity::explain)
        } else {
            client_without_nagle(&config)
        };
        let connection = connection.map_err(|error| kubeconfig_error(&*error))?;
        Ok(Self::over(Transport::new(connection)))
    }
}

/// Builds a kube client whose sockets have `TCP_NODELAY` set. kube's default client leaves Nagle's
/// algorithm on, which can delay small requests.
fn client_without_nagle(config: &Config) -> Result<kube::Client, BoxError> {
    let mut sockets = HttpConnector::new();
    sockets.enforce_http(false);
    sockets.set_nodelay(true);
    sockets.set_connect_timeout(config.connect_timeout);
    let connector = identity::https_connector(config, sockets)?;
    let pool = hyper_util::client::legacy::Builder::new(TokioExecutor::new()).build(connector);
    // The body gets the type that the extender client uses, so that hyper is compiled only once.
    let send = move |request: Request<Body>| {
        let pool = pool.clone();
        let (head, body) = request.into_parts();
        async move {
            let request = Request::from_parts(head, Full::new(body.collect_bytes().await?));
            Ok::<_, BoxError>(pool.request(request).await?)
        }
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(send);
    Ok(kube::Client::new(service, &config.default_namespace))
}

fn kubeconfig_error(error: &dyn std::error::Error) -> Error {
    Error::input(format!(
        "cannot use the kubeconfig: {}",
        ApiError::without_status(error).message
    ))
}
