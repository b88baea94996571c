//! A client for the HTTP port on which a scheduler tells its readiness and its metrics.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct PlainPort {
    pub address: SocketAddr,
    client: Client<HttpConnector, Empty<Bytes>>,
}

impl PlainPort {
    pub fn on_loopback(port: u16) -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, port).into(),
            client: Client::builder(TokioExecutor::new()).build_http(),
        }
    }

    /// Returns the page at `path`. Any answer but a success is an error.
    pub async fn get(&self, path: &str) -> Result<String, Box<dyn std::error::Error>> {
        let url = format!("http://{}{path}", self.address).parse()?;
        let exchange = async {
            let response = self.client.get(url).await?;
            if !response.status().is_success() {
                return Err(format!("the answer is {}", response.status()).into());
            }
            let body = response.into_body().collect().await?.to_bytes();
            Ok(String::from_utf8_lossy(&body).into_owned())
        };
        tokio::time::timeout(RESPONSE_TIMEOUT, exchange).await?
    }
}
