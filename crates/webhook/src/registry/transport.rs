//! HTTP to registries. [`Hosts`] judges every hop of a request, and every reply is limited in size.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use op_runtime::budget::{ByteBudget, Reservation};
use op_runtime::tls::trust;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{ACCEPT, HeaderMap, LOCATION};
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Response, StatusCode, redirect};
use url::Url;

use super::error::LookupError;
use super::hosts::{self, HostAccess, Hosts};

const MAX_REPLY_BYTES: usize = 2 << 20;
const MAX_BYTES_IN_FLIGHT: usize = 16 << 20;
const MAX_REDIRECTS: usize = 5;
const ACCEPTED_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json, */*";

/// The transport holds no credentials or cookies, so all pods can share it.
pub struct RegistryTransport {
    pub hosts: Hosts,
    /// The client for [`HostAccess::Named`].
    named_client: Client,
    /// The client for [`HostAccess::Guarded`].
    guarded_client: Client,
    bytes_in_flight: ByteBudget,
}

pub struct RegistryReply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The body is empty unless the status is a success.
    pub body: Vec<u8>,
    /// The URL at which the redirects ended.
    pub url: Url,
    _reservation: Reservation,
}

impl RegistryTransport {
    pub fn new(hosts: Hosts, ca_file: Option<&Path>) -> anyhow::Result<Self> {
        let bundle = match ca_file {
            Some(path) => trust::read_bundle(path)?,
            None => Vec::new(),
        };
        let tls = trust::client_config(bundle)?;
        let named = client_builder().tls_backend_preconfigured(tls.clone());
        let guarded = client_builder().tls_backend_preconfigured(tls);
        Ok(Self {
            hosts,
            named_client: named.build()?,
            guarded_client: guarded.dns_resolver(NoLocalAddresses).build()?,
            bytes_in_flight: ByteBudget::new(MAX_BYTES_IN_FLIGHT),
        })
    }

    /// Follows redirects. `authorize` is applied only to the requests that go to `url`'s own
    /// origin.
    pub async fn send(
        &self,
        method: &Method,
        url: &Url,
        authorize: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<RegistryReply, LookupError> {
        let mut hop = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self
                .client_for(&hop)?
                .request(method.clone(), hop.clone())
                .header(ACCEPT, ACCEPTED_TYPES);
            if hop.origin() == url.origin() {
                request = authorize(request);
            }
            let response = request.send().await;
            let response = response.map_err(|error| report_network_error(error, &hop))?;
            if !response.status().is_redirection() {
                return self.read_reply(response, hop).await;
            }
            hop = redirect_target(&response, &hop).ok_or(LookupError::BadReply)?;
        }
        Err(LookupError::BadReply)
    }

    fn client_for(&self, url: &Url) -> Result<&Client, LookupError> {
        match self.hosts.access(url) {
            Some(HostAccess::Named) => Ok(&self.named_client),
            Some(HostAccess::Guarded) => Ok(&self.guarded_client),
            None => {
                tracing::warn!(
                    scheme = url.scheme(),
                    host = hosts::authority(url),
                    "a registry leads to a host that is not allowed"
                );
                Err(LookupError::DetourNotAllowed)
            }
        }
    }

    async fn read_reply(
        &self,
        mut response: Response,
        url: Url,
    ) -> Result<RegistryReply, LookupError> {
        let status = response.status();
        let mut body = Vec::new();
        let mut reservation = self.bytes_in_flight.empty_reservation();
        while status.is_success() {
            let chunk = match response.chunk().await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => break,
                Err(error) => return Err(report_network_error(error, &url)),
            };
            let size = body.len() + chunk.len();
            if size > MAX_REPLY_BYTES {
                return Err(LookupError::TooLarge);
            }
            if !reservation.grow_to(size) {
                return Err(LookupError::Busy);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(RegistryReply {
            status,
            headers: std::mem::take(response.headers_mut()),
            body,
            url,
            _reservation: reservation,
        })
    }
}

impl RegistryReply {
    pub fn require_success(self) -> Result<Self, LookupError> {
        match self.status.as_u16() {
            200..300 => Ok(self),
            401 | 403 => Err(LookupError::Unauthorized),
            404 => Err(LookupError::NotFound),
            429 => Err(LookupError::Throttled),
            408 | 500.. => Err(LookupError::Unreachable),
            _ => Err(LookupError::BadReply),
        }
    }
}

fn client_builder() -> ClientBuilder {
    Client::builder()
        // `send` follows redirects itself, so that it can judge each one.
        .redirect(redirect::Policy::none())
        .user_agent(concat!("op-injector/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(5))
        .pool_idle_timeout(Duration::from_secs(15))
        .pool_max_idle_per_host(4)
}

fn redirect_target(response: &Response, base: &Url) -> Option<Url> {
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    base.join(location).ok()
}

/// Logs the cause, and returns the error that the pod's author is shown.
fn report_network_error(error: reqwest::Error, url: &Url) -> LookupError {
    // The URL is left out, because a redirect's URL may be signed, which makes it a secret.
    let error = anyhow::Error::from(error.without_url());
    tracing::warn!(
        error = format!("{error:#}"),
        host = hosts::authority(url),
        "cannot reach a registry"
    );
    if error.chain().any(<dyn Error>::is::<OnlyLocalAddresses>) {
        LookupError::DetourNotAllowed
    } else {
        LookupError::Unreachable
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the name resolves only to loopback or link-local addresses")]
struct OnlyLocalAddresses;

/// A resolver that drops local addresses. The client connects to exactly the addresses that were
/// checked, so a name server cannot give one answer for the check and another for the connection.
struct NoLocalAddresses;

impl Resolve for NoLocalAddresses {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            // `Hosts` refuses a registry named `localhost`, so here that can only be a proxy's
            // name.
            let is_proxy = name.as_str() == "localhost";
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let addresses: Vec<_> = found
                .filter(|address| is_proxy || !hosts::is_local(address.ip()))
                .collect();
            if addresses.is_empty() {
                return Err(OnlyLocalAddresses.into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The system's resolver reads an IP address as itself, so no server is contacted.
    #[tokio::test]
    async fn resolved_local_addresses_are_dropped() {
        let local = NoLocalAddresses.resolve("127.0.0.2".parse().unwrap()).await;
        assert!(local.is_err_and(|error| error.is::<OnlyLocalAddresses>()));
        let other = NoLocalAddresses.resolve("192.0.2.7".parse().unwrap()).await;
        assert_eq!(other.unwrap().count(), 1);
    }
}
