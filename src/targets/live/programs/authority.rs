//! The certificate authority of one run. etcd and the scheduler accept only clients with a
//! certificate that it has issued. kube-apiserver also accepts the run's bearer token.

use std::net::Ipv4Addr;

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::CertificateDer;

use crate::base::{Error, Result};

/// A self-signed certificate authority (CA), whose key is never written to disk.
pub(super) struct CertificateAuthority(CertifiedIssuer<'static, KeyPair>);

/// A TLS certificate and its private key.
pub(super) struct Credentials {
    pub certificate: Certificate,
    pub key: KeyPair,
}

impl CertificateAuthority {
    pub fn generate() -> Result<Self> {
        let mut params = CertificateParams::default();
        params
            .distinguished_name
            .push(DnType::CommonName, "schedbench authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate().map_err(key_error)?;
        CertifiedIssuer::self_signed(params, key)
            .map(Self)
            .map_err(key_error)
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn der(&self) -> CertificateDer<'static> {
        self.0.der().clone()
    }

    /// Issues a certificate that is both a server certificate for 127.0.0.1 and an administrator's
    /// client certificate. Kubernetes' programs let the group `system:masters` in without asking an
    /// API server.
    pub fn issue(&self, name: &str) -> Result<Credentials> {
        let mut params =
            CertificateParams::new([Ipv4Addr::LOCALHOST.to_string()]).map_err(key_error)?;
        params.distinguished_name.push(DnType::CommonName, name);
        params
            .distinguished_name
            .push(DnType::OrganizationName, "system:masters");
        params.extended_key_usages = vec![
            ExtendedKeyUsagePurpose::ServerAuth,
            ExtendedKeyUsagePurpose::ClientAuth,
        ];
        let key = KeyPair::generate().map_err(key_error)?;
        let certificate = params.signed_by(&key, &self.0).map_err(key_error)?;
        Ok(Credentials { certificate, key })
    }
}

pub(super) fn key_error(error: rcgen::Error) -> Error {
    Error::run(format!("cannot make a key: {error}"))
}
