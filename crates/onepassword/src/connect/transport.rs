//! Requests to one Connect server, with one token.

use std::error::Error;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN};
use op_launch::fetch::Passed;
use reqwest::blocking::{Client, Response};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::redirect;
use rustls::CertificateError;
use url::{Position, Url};

use super::fault::Fault;
use super::proxy;
use op_runtime::tls::trust;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub struct Transport {
    client: Client,
    server: Url,
    authorization: HeaderValue,
    /// The variable that names the proxy, if one is used.
    proxy: Option<&'static str>,
    /// For each request. From `started`, also for all repeats of those that may get better.
    patience: Duration,
    started: Instant,
    has_waited: AtomicBool,
    requests: AtomicU64,
}

impl Transport {
    pub fn new(
        credentials: &Passed<'_>,
        ca_dir: Option<&Path>,
        patience: Duration,
    ) -> Result<Self, Fault> {
        let token = credentials.get(CONNECT_TOKEN).ok_or(Fault::NoToken)?;
        let mut authorization =
            HeaderValue::from_bytes(&[b"Bearer ", *token].concat()).map_err(|_| Fault::Token)?;
        authorization.set_sensitive(true);
        let server = credentials
            .get(CONNECT_HOST)
            .copied()
            .and_then(server_url)
            .ok_or(Fault::BadHost)?;

        let bundle = rustls_native_certs::load_certs_from_paths(None, ca_dir).certs;
        let tls = trust::client_config(bundle).map_err(|error| Fault::Client(error.to_string()))?;
        let mut builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(redirect::Policy::none())
            .user_agent(concat!("op-injector/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(patience / 3)
            .no_proxy();
        let (proxy_name, proxy) = proxy::for_server(&server, credentials)?.unzip();
        if let Some(proxy) = proxy {
            builder = builder.proxy(proxy);
        }
        let client = builder
            .build()
            .map_err(|error| Fault::Client(error.to_string()))?;
        Ok(Self {
            client,
            server,
            authorization,
            proxy: proxy_name,
            patience,
            started: Instant::now(),
            has_waited: false.into(),
            requests: 0.into(),
        })
    }

    /// `path` follows `/v1/`, and must hold no text of a user's that is not encoded. `read` is given each reply of 200.
    pub fn get<T>(
        &self,
        path: &str,
        mut read: impl FnMut(Response) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut pause = FIRST_PAUSE;
        loop {
            let is_first = self.requests.fetch_add(1, Relaxed) == 0;
            match self.send(path).and_then(&mut read) {
                // Old servers answer their very first request with 401.
                Err(Fault::Token) if is_first => std::thread::sleep(self.patience / 30),
                Err(fault)
                    if fault.may_pass() && self.started.elapsed() + pause < self.patience =>
                {
                    if !self.has_waited.swap(true, Relaxed) {
                        eprintln!(
                            "waiting for Connect, for up to {} seconds",
                            self.patience.as_secs()
                        );
                    }
                    std::thread::sleep(pause);
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                outcome => return outcome,
            }
        }
    }

    /// For a caller whose standard error is no log of plain lines.
    pub fn quiet(self) -> Self {
        Self {
            has_waited: true.into(),
            ..self
        }
    }

    /// So far, with repeats.
    pub fn requests(&self) -> u64 {
        self.requests.load(Relaxed)
    }

    /// Any answer may be the proxy's own.
    pub fn with_its_route(&self, fault: Fault) -> Fault {
        match self.proxy {
            Some(name) if !fault.is_about_a_reference() => Fault::ThroughProxy(fault.into(), name),
            _ => fault,
        }
    }

    fn send(&self, path: &str) -> Result<Response, Fault> {
        let url = format!("{}/v1/{path}", self.server.as_str().trim_end_matches('/'));
        // Unlike the client's own time limit, a request's covers the whole body.
        let request = self
            .client
            .get(url)
            .header(AUTHORIZATION, self.authorization.clone())
            .timeout(self.patience);
        let response = request
            .send()
            .map_err(|error| self.why_unanswered(&error))?;
        match response.status().as_u16() {
            200 => Ok(response),
            300..=399 => Err(Fault::Redirect),
            401 => Err(Fault::Token),
            407 => Err(Fault::ProxyLogin),
            // 502 and 504 come from a proxy in front of a server that is starting.
            status @ (500 | 502..=504) => Err(Fault::NotSynced(status)),
            status => Err(Fault::Status(status)),
        }
    }

    fn why_unanswered(&self, error: &reqwest::Error) -> Fault {
        if let Some(tls) = causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            return about_tls(tls);
        }
        if causes(error)
            .filter_map(|cause| cause.downcast_ref::<hyper::Error>())
            .any(hyper::Error::is_parse)
        {
            return Fault::Protocol("HTTP");
        }
        if error.is_timeout() && !error.is_connect() {
            return Fault::Slow(self.patience.as_secs());
        }
        match causes(error)
            .last()
            .map(ToString::to_string)
            .unwrap_or_default()
        {
            why if why.contains("proxy authorization required") => Fault::ProxyLogin,
            why => Fault::Unreachable {
                place: self.server[Position::BeforeHost..Position::AfterPort].into(),
                why,
            },
        }
    }

    /// For an error in reading a reply's body.
    pub fn why_unfinished(&self, error: &io::Error) -> Fault {
        let mut of_client =
            causes(error).filter_map(|cause| cause.downcast_ref::<reqwest::Error>());
        if of_client.any(reqwest::Error::is_timeout) {
            Fault::Slow(self.patience.as_secs())
        } else {
            Fault::CutShort
        }
    }
}

fn server_url(text: &[u8]) -> Option<Url> {
    let url = Url::parse(str::from_utf8(text).ok()?).ok()?;
    let has_more = !url.username().is_empty()
        || url.password().is_some()
        || !url[Position::AfterPath..].is_empty();
    (["http", "https"].contains(&url.scheme()) && !has_more).then_some(url)
}

fn about_tls(error: &rustls::Error) -> Fault {
    use CertificateError::{
        Expired, ExpiredContext, NotValidForName, NotValidForNameContext, NotValidYetContext,
    };
    match error {
        rustls::Error::InvalidCertificate(
            Expired | ExpiredContext { .. } | NotValidYetContext { .. },
        ) => Fault::WrongCertificate("outside its dates"),
        rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            Fault::WrongCertificate("for another name")
        }
        rustls::Error::InvalidCertificate(_) => Fault::Untrusted,
        _ => Fault::Protocol("TLS"),
    }
}

/// `io::Error::source` would skip the error that it wraps.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| {
        match error.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper
                .get_ref()
                .map(|inner| inner as &(dyn Error + 'static)),
            None => error.source(),
        }
    })
}
