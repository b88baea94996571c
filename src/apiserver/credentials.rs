//! The self-signed certificate that clients trust and the bearer token that they send. Both are
//! generated afresh for each endpoint (a running API server), and reach clients through its
//! kubeconfig.

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio_rustls::TlsAcceptor;

use crate::base::{Error, Result};

/// The name of HTTP/2 in TLS protocol negotiation (ALPN).
pub(super) const HTTP2: &[u8] = b"h2";

const TOKEN_BYTES: usize = 24;

pub(super) struct Credentials {
    pub acceptor: TlsAcceptor,
    certificate_pem: String,
    token: String,
}

/// Returns bytes from the operating system's secure generator.
pub(super) fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::run(format!("cannot get random bytes: {error}")))?;
    Ok(bytes)
}

fn tls_error(error: impl Display) -> Error {
    Error::run(format!("cannot set up TLS for the API endpoint: {error}"))
}

impl Credentials {
    pub fn generate() -> Result<Self> {
        let certified =
            rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).map_err(tls_error)?;
        let key = PrivatePkcs8KeyDer::from(certified.signing_key.serialize_der());
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, which loopback does not need"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(tls_error)?
            .with_no_client_auth()
            .with_single_cert(vec![certified.cert.der().clone()], key.into())
            .map_err(tls_error)?;
        // Over HTTP/1.1 client-go keeps only 25 idle connections, so a quick scheduler would spend
        // most of its time on handshakes.
        config.alpn_protocols = vec![HTTP2.into(), b"http/1.1".into()];
        let token = URL_SAFE_NO_PAD.encode(random_bytes::<TOKEN_BYTES>()?);
        Ok(Self {
            acceptor: Arc::new(config).into(),
            certificate_pem: certified.cert.pem(),
            token,
        })
    }

    /// Checks an `Authorization` header, in constant time so that timing does not leak the token.
    pub fn accept(&self, authorization: &[u8]) -> bool {
        authorization
            .strip_prefix(b"Bearer ")
            .is_some_and(|token| token.ct_eq(self.token.as_bytes()).into())
    }

    /// Returns a kubeconfig for the endpoint that listens on `address`.
    pub fn kubeconfig(&self, address: SocketAddr) -> Value {
        let cluster = json!({
            "server": format!("https://{address}"),
            "certificate-authority-data": STANDARD.encode(&self.certificate_pem),
        });
        let context = json!({"cluster": "schedbench", "user": "schedbench"});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "schedbench", "cluster": cluster}],
            "users": [{"name": "schedbench", "user": {"token": self.token}}],
            "contexts": [{"name": "schedbench", "context": context}],
            "current-context": "schedbench",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn http2_is_preferred_as_it_is_by_kube_apiserver() {
        let credentials = Credentials::generate().unwrap();
        assert_eq!(credentials.acceptor.config().alpn_protocols[0], b"h2");
    }
}
