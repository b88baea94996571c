//! Turns an extender's `tlsConfig` into a rustls client configuration, by kube-scheduler's rules.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper_rustls::ConfigBuilderExt;
use rustls::client::WebPkiServerVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};

use super::address::Endpoints;
use super::verifier::{CertificateAuthorities, Verifier};
use crate::base::Result;
use crate::input::Place;
use crate::scheduler::config::ExtenderConfig;

const MAX_PEM_FILE_BYTES: u64 = 16 << 20;

/// Builds the TLS client configuration. It checks the whole `tlsConfig`, even if the extender's URL
/// is plain HTTP.
pub(super) fn client_config(
    config: &ExtenderConfig,
    endpoints: &Endpoints,
) -> Result<ClientConfig> {
    let tls = &config.tls;
    let place = config.place.key("tlsConfig");
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum algorithms, but it is the provider that kube is built \
                  with"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| place.error(error))?;
    // The name is used later, by the connector, but a bad one is reported here with the rest.
    server_name(config)?;

    let ca = Pem::read(&place, "ca", &tls.ca_data, &tls.ca_file)?;
    if ca.is_some() && tls.insecure {
        let fix = "give a CA or `insecure`, not both";
        return Err(place.key("insecure").error(fix));
    }
    let authorities = ca.map(|pem| pem.authorities(&provider)).transpose()?;
    // As upstream, `enableHTTPS` without a CA turns verification off.
    let uses_system_roots =
        authorities.is_none() && !tls.insecure && !config.enable_https && endpoints.use_tls();
    let builder = if uses_system_roots {
        builder
            .with_native_roots()
            .map_err(|error| place.error(format_args!("{error}; give a `caFile`")))?
    } else {
        let verifier = Arc::new(Verifier {
            authorities,
            provider,
        });
        builder
            .dangerous()
            .with_custom_certificate_verifier(verifier)
    };

    let certificate = Pem::read(&place, "cert", &tls.cert_data, &tls.cert_file)?;
    let key = Pem::read(&place, "key", &tls.key_data, &tls.key_file)?;
    match (certificate, key) {
        (None, None) => Ok(builder.with_no_client_auth()),
        (Some(certificate), Some(key)) => builder
            .with_client_auth_cert(certificate.certificates()?, key.private_key()?)
            .map_err(|error| {
                key.place.error(format_args!(
                    "{error}; give the key of the client certificate"
                ))
            }),
        _ => Err(place.error("a client certificate and its key go together; give both or neither")),
    }
}

/// Returns the name to expect in the server's certificate, if it is not the URL's host.
pub(super) fn server_name(config: &ExtenderConfig) -> Result<Option<ServerName<'static>>> {
    let name = &config.tls.server_name;
    if name.is_empty() {
        return Ok(None);
    }
    let place = config.place.key("tlsConfig").key("serverName");
    ServerName::try_from(name.clone()).map(Some).map_err(|_| {
        place.error(format_args!(
            "`{name}` is not a host name; give the one in the certificate"
        ))
    })
}

/// PEM text, with the field of the config that it came from.
struct Pem {
    text: Vec<u8>,
    place: Place,
}

impl Pem {
    /// Reads the field `{stem}Data` or, if that is empty, the file that `{stem}File` names.
    fn read(tls: &Place, stem: &str, data: &str, file: &str) -> Result<Option<Self>> {
        if !data.is_empty() {
            let place = tls.key(format!("{stem}Data"));
            let text = STANDARD
                .decode(data.replace(['\n', '\r'], ""))
                .map_err(|_| place.error("give the PEM text in base64"))?;
            Ok(Some(Self { text, place }))
        } else if !file.is_empty() {
            let place = tls.key(format!("{stem}File"));
            let text = read_file(Path::new(file)).map_err(|fix| place.error(fix))?;
            Ok(Some(Self { text, place }))
        } else {
            Ok(None)
        }
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&self.text).collect();
        match parsed {
            Ok(certificates) if !certificates.is_empty() => Ok(certificates),
            _ => Err(self
                .place
                .error("found no certificate; give one in PEM form")),
        }
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>> {
        PrivateKeyDer::from_pem_slice(&self.text)
            .map_err(|_| self.place.error("found no key; give one in PEM form"))
    }

    fn authorities(&self, provider: &Arc<CryptoProvider>) -> Result<CertificateAuthorities> {
        let certificates = self.certificates()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        let chain_verifier =
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider.clone()).build();
        let chain_verifier = chain_verifier.map_err(|_| {
            self.place
                .error("found no valid certificate; give the CA's, in PEM form")
        })?;
        Ok(CertificateAuthorities {
            certificates,
            chain_verifier,
        })
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |error: std::io::Error| format!("cannot read {}: {error}", path.display());
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > MAX_PEM_FILE_BYTES {
        return Err(format!(
            "{} is not a PEM file; give the path of one",
            path.display()
        ));
    }
    std::fs::read(path).map_err(unreadable)
}
