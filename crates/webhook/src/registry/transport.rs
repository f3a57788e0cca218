//! HTTP to registries: every hop is judged by [`Hosts`], and every reply is limited in size.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{ACCEPT, HeaderMap, LOCATION};
use reqwest::{Client, Method, RequestBuilder, StatusCode, redirect};
use tokio::sync::Semaphore;
use url::Url;

use super::failure::Failure;
use super::hosts::{self, Access, Hosts};
use op_runtime::budget::Share;
use op_runtime::tls::trust;

const LARGEST_REPLY: usize = 2 << 20;
const BYTES_IN_FLIGHT: usize = 16 << 20;
const MOST_REDIRECTS: usize = 5;
const ACCEPTED: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json, */*";

/// Holds no credentials or cookies, so all pods can share it.
pub struct Transport {
    pub hosts: Hosts,
    named: Client,
    guarded: Client,
    bytes: Arc<Semaphore>,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Empty unless the status is a success.
    pub body: Vec<u8>,
    /// Where the redirects ended.
    pub url: Url,
    _share: Share,
}

impl Transport {
    pub fn new(hosts: Hosts, ca_file: Option<&Path>) -> anyhow::Result<Self> {
        let tls = trust::client_config(
            ca_file
                .map(trust::read_bundle)
                .transpose()?
                .unwrap_or_default(),
        )?;
        let client = || {
            Client::builder()
                .tls_backend_preconfigured(tls.clone())
                .redirect(redirect::Policy::none())
                .user_agent(concat!("op-injector/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(Duration::from_secs(5))
                .pool_idle_timeout(Duration::from_secs(15))
                .pool_max_idle_per_host(4)
        };
        Ok(Self {
            hosts,
            named: client().build()?,
            guarded: client().dns_resolver(NoLocalAddresses).build()?,
            bytes: Semaphore::new(BYTES_IN_FLIGHT).into(),
        })
    }

    /// `authorize` is applied only to requests for `url`'s own origin.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        authorize: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, Failure> {
        let mut next = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let client = match self.hosts.access(&next) {
                Some(Access::Named) => &self.named,
                Some(Access::Guarded) => &self.guarded,
                None => {
                    tracing::warn!(
                        scheme = next.scheme(),
                        host = hosts::authority(&next),
                        "a registry leads to a host that is not allowed"
                    );
                    return Err(Failure::DetourNotAllowed);
                }
            };
            let is_foreign = next.origin() != url.origin();
            let request = client
                .request(method.clone(), next.clone())
                .header(ACCEPT, ACCEPTED);
            let request = if is_foreign {
                request
            } else {
                authorize(request)
            };
            let mut response = request
                .send()
                .await
                .map_err(|error| unreachable(error, &next))?;
            let status = response.status();
            if status.is_redirection() {
                let location = response
                    .headers()
                    .get(LOCATION)
                    .and_then(|location| location.to_str().ok());
                next = location
                    .and_then(|location| next.join(location).ok())
                    .ok_or(Failure::BadReply)?;
                continue;
            }

            let (mut body, mut share) = (Vec::new(), Share::empty(&self.bytes));
            while status.is_success()
                && let Some(chunk) = response
                    .chunk()
                    .await
                    .map_err(|error| unreachable(error, &next))?
            {
                if body.len() + chunk.len() > LARGEST_REPLY {
                    return Err(Failure::TooLarge);
                }
                if !share.grow_to(body.len() + chunk.len()) {
                    return Err(Failure::Busy);
                }
                body.extend_from_slice(&chunk);
            }
            return Ok(Reply {
                status,
                headers: std::mem::take(response.headers_mut()),
                body,
                url: next,
                _share: share,
            });
        }
        Err(Failure::BadReply)
    }
}

impl Reply {
    pub fn success(self) -> Result<Self, Failure> {
        match self.status.as_u16() {
            200..300 => Ok(self),
            401 | 403 => Err(Failure::Unauthorized),
            404 => Err(Failure::NotFound),
            429 => Err(Failure::Throttled),
            408 | 500.. => Err(Failure::Unreachable),
            _ => Err(Failure::BadReply),
        }
    }
}

fn unreachable(error: reqwest::Error, url: &Url) -> Failure {
    // A redirect's URL may be signed, and so is a secret.
    let error = anyhow::Error::from(error.without_url());
    tracing::warn!(
        error = format!("{error:#}"),
        host = hosts::authority(url),
        "cannot reach a registry"
    );
    if error.chain().any(<dyn Error>::is::<OnlyLocalAddresses>) {
        Failure::DetourNotAllowed
    } else {
        Failure::Unreachable
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the name resolves only to loopback or link-local addresses")]
struct OnlyLocalAddresses;

/// Filters the very addresses that are connected to, so a name cannot change its answer in between.
struct NoLocalAddresses;

impl Resolve for NoLocalAddresses {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            // `Hosts` refuses this name as a target, so here it can only be the proxy's.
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

    /// The resolver reads an address as itself, so no name server is asked and nothing is contacted.
    #[tokio::test]
    async fn resolved_local_addresses_are_dropped() {
        let resolve = |name: &str| NoLocalAddresses.resolve(name.parse().unwrap());
        assert!(
            resolve("127.0.0.2")
                .await
                .is_err_and(|error| error.is::<OnlyLocalAddresses>())
        );
        assert_eq!(resolve("192.0.2.7").await.unwrap().count(), 1);
    }
}
