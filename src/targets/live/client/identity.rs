//! Lets the client present a certificate of X.509 version 1, which `openssl x509 -req` long made by
//! default.
//!
//! API servers accept such a certificate, and rustls can send it. But kube has rustls check first
//! that the certificate matches its key, and that check parses version 3 only.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use kube::Config;
use kube::client::ConfigExt;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use serde_json::Value;
use tower::BoxError;

/// Returns kube's own connector, or one without the key check if the certificate is of version 1.
pub(super) fn https_connector(
    config: &Config,
    sockets: HttpConnector,
) -> Result<HttpsConnector<HttpConnector>, BoxError> {
    match config.rustls_https_connector_with_connector(sockets.clone()) {
        Err(error) if is_x509_v1_error(&error) && config.auth_info.exec.is_none() => {
            without_key_check(config, sockets)
        }
        connector => connector.map_err(explain),
    }
}

/// Rewords the error for a certificate of version 1. kube calls it an invalid key, which sends the
/// user looking in the wrong place.
pub(super) fn explain(error: kube::Error) -> BoxError {
    if !is_x509_v1_error(&error) {
        return error.into();
    }
    "the client certificate is of X.509 version 1, which works neither through a proxy nor from an \
     exec plugin; have it issued again as version 3"
        .into()
}

/// Whether the error is due to an X.509 version 1 certificate. This has to search the error's text,
/// because rustls wraps the cause in a type that shows nothing else.
fn is_x509_v1_error(error: &kube::Error) -> bool {
    format!("{error:?}").contains("UnsupportedCertVersion")
}

/// Builds a TLS connector that sends the client certificate without checking that it matches its
/// key.
fn without_key_check(
    config: &Config,
    sockets: HttpConnector,
) -> Result<HttpsConnector<HttpConnector>, BoxError> {
    let user = serde_json::to_value(&config.auth_info)?;
    let chain = CertificateDer::pem_slice_iter(&pem_of(&user, "client-certificate")?)
        .collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_slice(&pem_of(&user, "client-key")?)?;

    let mut anonymous = config.clone();
    anonymous.auth_info = Default::default();
    let mut tls = anonymous.rustls_client_config()?;
    let key = tls.crypto_provider().key_provider.load_private_key(key)?;
    tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));

    let mut builder = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    if let Some(name) = &config.tls_server_name {
        builder = builder
            .with_server_name_resolver(FixedServerNameResolver::new(name.clone().try_into()?));
    }
    Ok(builder.enable_http1().wrap_connector(sockets))
}

/// Reads a certificate or a key of a kubeconfig's user, which has either the content under
/// `FIELD-data` or a path under `FIELD`.
fn pem_of(user: &Value, field: &str) -> Result<Vec<u8>, BoxError> {
    match user[format!("{field}-data")].as_str() {
        Some(data) => Ok(STANDARD.decode(data)?),
        None => Ok(std::fs::read(user[field].as_str().unwrap_or_default())?),
    }
}
