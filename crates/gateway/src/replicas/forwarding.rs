//! Passes a request on to the leader.

use std::net::SocketAddr;

use anyhow::{Result, bail};
use op_runtime::api_error;
use op_runtime::server::Refusal;
use reqwest::StatusCode;
use secrecy::{ExposeSecret, SecretSlice};
use serde::Serialize;

use super::client::{length_of, read_body};
use super::protocol::Forwarded;
use super::shared::Replicas;

/// While the Lease changes hands, a request may first reach the last leader.
const MAX_HOPS: u8 = 2;

enum LeaderReply {
    Answer(SecretSlice<u8>),
    Refused(Refusal),
}

impl Replicas {
    /// Returns the leader's answer, or `None` if this replica must answer by itself.
    ///
    /// `hops` is how often the request has been passed on so far. `reserve` sets memory aside
    /// for an answer of that many bytes, and returns false if there is none.
    pub async fn forward(
        &self,
        route: &str,
        hops: u8,
        request: impl Serialize,
        reserve: impl FnOnce(usize) -> bool,
    ) -> Result<Option<SecretSlice<u8>>, Refusal> {
        let Some(leader) = self.leader_to_ask().await?.filter(|_| hops < MAX_HOPS) else {
            return Ok(None);
        };
        let forwarded = Forwarded {
            hops: hops + 1,
            request,
        };
        // The leader may need many seconds for 1Password, so only the pulls show that it is frozen.
        let outcome = tokio::select! {
            outcome = self.ask_leader(leader, route, &forwarded, reserve) => outcome,
            () = self.until_silent(leader) => return Ok(None),
        };
        match outcome {
            Ok(LeaderReply::Answer(body)) => Ok(Some(body)),
            Ok(LeaderReply::Refused(refusal)) => Err(refusal),
            Err(error) => {
                let error = api_error::describe(error.as_ref());
                tracing::warn!(%leader, error, "cannot pass a request on to the leader");
                self.note_silence(leader);
                Ok(None)
            }
        }
    }

    async fn ask_leader(
        &self,
        leader: SocketAddr,
        route: &str,
        request: &impl Serialize,
        reserve: impl FnOnce(usize) -> bool,
    ) -> Result<LeaderReply> {
        let response = self.client.post(leader, route, request).await?;
        match response.status() {
            StatusCode::OK if reserve(length_of(&response)) => {
                Ok(LeaderReply::Answer(read_body(response).await?))
            }
            StatusCode::OK => Ok(LeaderReply::Refused(Refusal::busy())),
            StatusCode::SERVICE_UNAVAILABLE => {
                let body = read_body(response).await?;
                let reason = String::from_utf8_lossy(body.expose_secret());
                Ok(LeaderReply::Refused(Refusal::unavailable(reason.trim())))
            }
            status => bail!("it answers {status}"),
        }
    }

    async fn until_silent(&self, peer: SocketAddr) {
        let mut changes = self.state.subscribe();
        changes.wait_for(|state| state.is_silent(peer)).await.ok();
    }
}
