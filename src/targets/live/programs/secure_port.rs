//! A client for the HTTPS port of a program that the run started. It reads the program's readiness,
//! metrics and CPU profiles.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::authority::CertificateAuthority;
use crate::base::{Error, Result};

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);

/// An HTTPS client for one port. It writes HTTP/1.0 directly, because a profile is ended by
/// half-closing the connection, which HTTP client libraries do not offer.
#[derive(Clone)]
pub(crate) struct SecurePort {
    pub address: SocketAddr,
    tls: TlsConnector,
}

/// A CPU profile that is being taken.
pub(crate) struct CpuProfile(TlsStream<TcpStream>);

impl SecurePort {
    pub(super) fn new(port: u16, certificate_authority: &CertificateAuthority) -> Result<Self> {
        let failed = |error: rustls::Error| Error::run(format!("cannot set up TLS: {error}"));
        let mut roots = rustls::RootCertStore::empty();
        roots.add(certificate_authority.der()).map_err(failed)?;
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, which loopback does not need"
        )]
        let builder = rustls::ClientConfig::builder_with_provider(Arc::new(
            rustls::crypto::ring::default_provider(),
        ));
        let builder = builder
            .with_safe_default_protocol_versions()
            .map_err(failed)?;
        let credentials = certificate_authority.issue("schedbench")?;
        let chain = vec![credentials.certificate.der().clone()];
        let key = PrivatePkcs8KeyDer::from(credentials.key.serialize_der());
        let config = builder
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key.into())
            .map_err(failed)?;
        Ok(Self {
            address: (Ipv4Addr::LOCALHOST, port).into(),
            tls: Arc::new(config).into(),
        })
    }

    pub async fn get(&self, path: &str) -> io::Result<Vec<u8>> {
        tokio::time::timeout(RESPONSE_TIMEOUT, async {
            read_response(self.send_request(path).await?).await
        })
        .await?
    }

    /// Asks for a profile that would last a day, and that [`CpuProfile::finish`] cuts short.
    pub async fn start_profile(&self) -> io::Result<CpuProfile> {
        tokio::time::timeout(
            RESPONSE_TIMEOUT,
            self.send_request("/debug/pprof/profile?seconds=86400"),
        )
        .await?
        .map(CpuProfile)
    }

    async fn send_request(&self, path: &str) -> io::Result<TlsStream<TcpStream>> {
        let socket = TcpStream::connect(self.address).await?;
        socket.set_nodelay(true)?;
        let mut stream = self.tls.connect(self.address.ip().into(), socket).await?;
        let request = format!("GET {path} HTTP/1.0\r\nHost: {}\r\n\r\n", self.address);
        stream.write_all(request.as_bytes()).await?;
        stream.flush().await?;
        Ok(stream)
    }
}

impl CpuProfile {
    /// Ends the profile and returns it. Go stops profiling when its client closes the connection,
    /// and still writes what it has.
    pub async fn finish(mut self) -> io::Result<Vec<u8>> {
        self.0.shutdown().await?;
        tokio::time::timeout(RESPONSE_TIMEOUT, read_response(self.0)).await?
    }
}

/// Reads a response to its end, and returns the body if the status is 200.
async fn read_response(mut stream: TlsStream<TcpStream>) -> io::Result<Vec<u8>> {
    const END_OF_HEAD: &[u8] = b"\r\n\r\n";
    let mut response = Vec::new();
    stream.read_to_end(&mut response).await?;
    let head_length = response
        .windows(END_OF_HEAD.len())
        .position(|bytes| bytes == END_OF_HEAD)
        .ok_or_else(|| io::Error::other("the answer is not HTTP"))?;
    let body = response.split_off(head_length + END_OF_HEAD.len());
    let head = String::from_utf8_lossy(&response);
    let status_line = head.lines().next().unwrap_or("");
    let (_version, status) = status_line.split_once(' ').unwrap_or_default();
    if status.starts_with("200") {
        Ok(body)
    } else {
        Err(io::Error::other(format!("the answer is {status}")))
    }
}
