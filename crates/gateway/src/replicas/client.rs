//! Calls another replica at its own address. Like a pod's fetch, the client trusts only the gateway's
//! CA, uses no proxy, and follows no redirect.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result};
use op_contract::gateway::config_map;
use op_runtime::tls::trust;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Response, redirect};
use secrecy::SecretSlice;
use serde::Serialize;

/// This is longer than any caller waits, and only frees what a lost request holds.
const REQUEST_TIMEOUT: Duration = Duration::from_mins(2);
/// The server closes an idle connection after 10 seconds, and must not be the first to do so.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct PeerClient {
    kube: kube::Client,
    config_map: String,
    identity_file: PathBuf,
    pools: Mutex<HashMap<SocketAddr, Pool>>,
}

/// The connections to one replica.
#[derive(Clone)]
struct Pool {
    client: Client,
    origin: String,
}

impl PeerClient {
    pub fn new(kube: kube::Client, config_map: String, identity_file: PathBuf) -> Self {
        Self {
            kube,
            config_map,
            identity_file,
            pools: Mutex::default(),
        }
    }

    /// Returns as soon as the answer's headers have come.
    pub async fn post(
        &self,
        peer: SocketAddr,
        route: &str,
        request: &impl Serialize,
    ) -> Result<Response> {
        let pool = self.pool(peer).await?;
        // The kubelet replaces the token before it expires.
        let token = std::fs::read_to_string(&self.identity_file)
            .with_context(|| format!("cannot read {}", self.identity_file.display()))?;
        let request = pool
            .client
            .post(format!("{}{route}", pool.origin))
            .bearer_auth(token.trim())
            .header(CONTENT_TYPE, "application/json")
            .body(serde_json::to_vec(request)?);
        Ok(request.send().await?)
    }

    /// The next call reads the CA again, and makes a new connection.
    pub fn disconnect(&self, peer: SocketAddr) {
        self.pools().remove(&peer);
    }

    async fn pool(&self, peer: SocketAddr) -> Result<Pool> {
        if let Some(pool) = self.pools().get(&peer) {
            return Ok(pool.clone());
        }
        let data = op_runtime::config_map::read(&self.kube, &self.config_map).await?;
        let endpoint = config_map::read_endpoint(&data).context("no CA is published yet")?;
        let client = Client::builder()
            .tls_backend_preconfigured(trust::client_config_for_only(&endpoint.ca)?)
            .resolve(&endpoint.host, peer)
            .no_proxy()
            .redirect(redirect::Policy::none())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .timeout(REQUEST_TIMEOUT)
            .build()?;
        let origin = format!("https://{}:{}", endpoint.host, peer.port());
        let pool = Pool { client, origin };
        self.pools().insert(peer, pool.clone());
        Ok(pool)
    }

    fn pools(&self) -> MutexGuard<'_, HashMap<SocketAddr, Pool>> {
        self.pools.lock().expect("nothing panics with the lock")
    }
}

pub fn length_of(response: &Response) -> usize {
    let length = response.content_length().unwrap_or_default();
    length.try_into().unwrap_or_default()
}

/// The body is never in memory twice, and is wiped when it is dropped.
pub async fn read_body(mut response: Response) -> reqwest::Result<SecretSlice<u8>> {
    let mut body = Vec::with_capacity(length_of(&response));
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
    }
    Ok(body.into())
}
