//! Sends requests to one Connect server with one token, and works out why a request has failed.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN};
use op_runtime::tls::trust;
use reqwest::blocking::{Client, Response};
use reqwest::header::{AUTHORIZATION, CONNECTION, HeaderValue};
use reqwest::redirect;
use rustls::CertificateError;
use url::{Position, Url};

use super::proxy;
use crate::error_chain::{causes, root_cause};
use crate::op_env::OpEnv;
use crate::store::error::StoreError;

pub struct Transport {
    client: Client,
    server: Url,
    authorization: HeaderValue,
    /// The name of the variable that has given the proxy, if a proxy is used.
    proxy_variable: Option<&'static str>,
    is_failing: AtomicBool,
}

impl Transport {
    pub fn new(
        connection: &OpEnv,
        ca_dir: Option<&Path>,
        connection_timeout: Duration,
    ) -> Result<Self, StoreError> {
        let token = connection
            .get(CONNECT_TOKEN)
            .ok_or(StoreError::NoConnectToken)?;
        let mut authorization = HeaderValue::from_bytes(&[b"Bearer ", token].concat())
            .map_err(|_| StoreError::TokenRefused)?;
        authorization.set_sensitive(true);
        let server = connection
            .get(CONNECT_HOST)
            .and_then(parse_server_url)
            .ok_or(StoreError::BadConnectHost)?;

        let private_cas = rustls_native_certs::load_certs_from_paths(None, ca_dir).certs;
        let tls = trust::client_config(private_cas)
            .map_err(|error| StoreError::ClientCannotStart(error.to_string()))?;
        let mut builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(redirect::Policy::none())
            .user_agent(concat!("op-injector/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(connection_timeout)
            .no_proxy();
        let (proxy_variable, proxy) = proxy::for_server(&server, connection)?.unzip();
        if let Some(proxy) = proxy {
            builder = builder.proxy(proxy);
        }
        let client = builder
            .build()
            .map_err(|error| StoreError::ClientCannotStart(error.to_string()))?;
        Ok(Self {
            client,
            server,
            authorization,
            proxy_variable,
            is_failing: AtomicBool::new(false),
        })
    }

    /// Returns the reply if its status is 200. `timeout` also covers the reading of its body.
    ///
    /// `path` follows `/v1/`. Any text of a user's in it must be percent-encoded.
    pub fn get(&self, path: &str, timeout: Duration) -> Result<Response, StoreError> {
        let outcome = self.send(path, timeout);
        let has_failed = outcome.as_ref().is_err_and(StoreError::is_transient);
        self.is_failing.store(has_failed, Relaxed);
        outcome
    }

    fn send(&self, path: &str, timeout: Duration) -> Result<Response, StoreError> {
        let url = format!("{}/v1/{path}", self.server.as_str().trim_end_matches('/'));
        let mut request = self
            .client
            .get(url)
            .header(AUTHORIZATION, self.authorization.clone())
            .timeout(timeout);
        // A Service picks a replica for each connection, so one that is kept stays with a broken one.
        if self.is_failing.load(Relaxed) {
            request = request.header(CONNECTION, "close");
        }
        let response = request
            .send()
            .map_err(|error| self.classify_send_error(&error, timeout))?;
        match response.status().as_u16() {
            200 => Ok(response),
            300..=399 => Err(StoreError::Redirected),
            401 => Err(StoreError::TokenRefused),
            407 => Err(StoreError::ProxyLoginRefused),
            // A new server answers 408 if its first sync takes long. A proxy in front of a server
            // may give any of the others.
            status @ (408 | 429 | 500..=599) => Err(StoreError::NotSynced(status)),
            status => Err(StoreError::UnexpectedStatus(status)),
        }
    }

    /// If a proxy is used, the error then says so, because the proxy itself may have answered.
    pub fn mention_proxy(&self, error: StoreError) -> StoreError {
        match self.proxy_variable {
            Some(variable) if !error.is_about_a_reference() => StoreError::ThroughProxy {
                error: error.into(),
                variable,
            },
            _ => error,
        }
    }

    fn classify_send_error(&self, error: &reqwest::Error, timeout: Duration) -> StoreError {
        if let Some(tls_error) = causes(error).find_map(|cause| cause.downcast_ref()) {
            return classify_tls_error(tls_error);
        }
        let is_not_http = causes(error)
            .filter_map(|cause| cause.downcast_ref())
            .any(hyper::Error::is_parse);
        if is_not_http {
            return StoreError::WrongProtocol("HTTP");
        }
        if error.is_timeout() && !error.is_connect() {
            return timed_out(timeout);
        }
        let reason = root_cause(error);
        // hyper-util does not export the type of this error.
        if reason.contains("proxy authorization required") {
            return StoreError::ProxyLoginRefused;
        }
        StoreError::Unreachable {
            server: self.server[Position::BeforeHost..Position::AfterPort].into(),
            reason,
        }
    }
}

/// Says why the body of a reply could not be read to its end.
pub fn classify_body_error(error: &io::Error, timeout: Duration) -> StoreError {
    let is_timeout = causes(error)
        .filter_map(|cause| cause.downcast_ref())
        .any(reqwest::Error::is_timeout);
    if is_timeout {
        timed_out(timeout)
    } else {
        StoreError::ReplyCutShort
    }
}

fn timed_out(timeout: Duration) -> StoreError {
    StoreError::TimedOut {
        seconds: timeout.as_secs(),
    }
}

fn classify_tls_error(error: &rustls::Error) -> StoreError {
    let rustls::Error::InvalidCertificate(flaw) = error else {
        return StoreError::WrongProtocol("TLS");
    };
    match flaw {
        CertificateError::Expired
        | CertificateError::ExpiredContext { .. }
        | CertificateError::NotValidYetContext { .. } => {
            StoreError::WrongCertificate("outside its dates")
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            StoreError::WrongCertificate("for another name")
        }
        _ => StoreError::UntrustedCertificate,
    }
}

/// Accepts an HTTP or HTTPS URL that has no login, query or fragment.
fn parse_server_url(text: &[u8]) -> Option<Url> {
    let url = Url::parse(str::from_utf8(text).ok()?).ok()?;
    let has_login = !url.username().is_empty() || url.password().is_some();
    let ends_with_its_path = url[Position::AfterPath..].is_empty();
    let is_http = ["http", "https"].contains(&url.scheme());
    (is_http && !has_login && ends_with_its_path).then_some(url)
}
