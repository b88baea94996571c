//! HTTP basic authentication, which keeps other processes from calling the mocks of a run. Go sends
//! it for a URL that has a password, and it costs a call far less than TLS would.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;
use subtle::ConstantTimeEq;

pub(super) struct Credentials {
    user_and_password: String,
    /// The `Authorization` header that a caller must send.
    authorization: String,
}

impl Credentials {
    pub fn new(password: &str) -> Self {
        let user_and_password = format!("schedbench:{password}");
        Self {
            authorization: format!("Basic {}", STANDARD.encode(&user_and_password)),
            user_and_password,
        }
    }

    /// Returns `url` with the user and password in it.
    pub fn add_to(&self, url: &str) -> String {
        url.replacen("://", &format!("://{}@", self.user_and_password), 1)
    }

    /// Checks a request's credentials, in constant time so that timing does not leak the password.
    pub fn accept(&self, headers: &HeaderMap) -> bool {
        headers
            .get(AUTHORIZATION)
            .is_some_and(|sent| sent.as_bytes().ct_eq(self.authorization.as_bytes()).into())
    }
}
