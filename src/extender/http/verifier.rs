//! Verifies an extender's TLS certificate as kube-scheduler's Go client would.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, SignatureScheme};

/// The certificate authorities that a `tlsConfig` names.
#[derive(Debug)]
pub(super) struct CertificateAuthorities {
    pub certificates: Vec<CertificateDer<'static>>,
    /// Verifies chains that lead to one of `certificates`.
    pub chain_verifier: Arc<WebPkiServerVerifier>,
}

#[derive(Debug)]
pub(super) struct Verifier {
    /// The authorities to trust. With `None`, any certificate is accepted.
    pub authorities: Option<CertificateAuthorities>,
    pub provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(CertificateAuthorities {
            certificates,
            chain_verifier,
        }) = &self.authorities
        else {
            return Ok(ServerCertVerified::assertion());
        };
        match chain_verifier.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // Go lets a server present the CA's own certificate, which is what `openssl req -x509`
            // makes. rustls returns this error only after it has checked the validity period, so
            // only the name is left to check.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if certificates.contains(certificate) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider
            .signature_verification_algorithms
            .supported_schemes()
    }
}
