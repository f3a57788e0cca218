//! The task that pulls one peer's changes into our cache. It also tells whether the peer answers.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use op_contract::diagnostic::one_line;
use op_runtime::api_error;
use secrecy::ExposeSecret;
use tokio::time::{Instant, sleep, timeout};

use super::client::read_body;
use super::protocol::{PULL_ROUTE, Page, PullRequest};
use super::shared::Replicas;
use super::state::Role;
use crate::cache::Cursor;

const INTERVAL: Duration = Duration::from_secs(1);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

impl Replicas {
    /// Starts to pull from the peer, unless that is under way.
    pub fn add_peer(self: &Arc<Self>, peer: SocketAddr) {
        if self.update(|state| state.add_peer(peer)) {
            tokio::spawn(self.clone().pull_until_gone(peer));
        }
    }

    async fn pull_until_gone(self: Arc<Self>, peer: SocketAddr) {
        let mut cursor = Cursor::default();
        let mut has_failed = false;
        loop {
            let outcome = self.pull_page(peer, &mut cursor).await;
            let had_failed = std::mem::replace(&mut has_failed, outcome.is_err());
            match outcome {
                Ok(NextPull::AtOnce) => continue,
                Ok(NextPull::Later) => {}
                Err(error) => {
                    if !had_failed {
                        let error = api_error::describe(error.as_ref());
                        tracing::info!(%peer, error, "another replica does not answer");
                    }
                    self.note_silence(peer);
                    if self.update(|state| state.forget_if_gone(peer, Instant::now())) {
                        return;
                    }
                }
            }
            sleep(INTERVAL).await;
        }
    }

    pub(super) fn note_silence(&self, peer: SocketAddr) {
        self.client.disconnect(peer);
        self.update(|state| state.note_silence(peer, Instant::now()));
    }

    async fn pull_page(&self, peer: SocketAddr, cursor: &mut Cursor) -> Result<NextPull> {
        let asked_at = Instant::now();
        let Page { role, changes } = self.ask_for_page(peer, *cursor).await?;
        if role == Role::Leader && !self.role().reads_1password() {
            self.cache.adopt_health(&changes);
        }
        let (next_cursor, has_more) = (changes.cursor, changes.has_more);
        self.cache.merge(changes, asked_at);
        *cursor = next_cursor;
        self.update(|state| state.note_page(peer, role, has_more));
        Ok(if has_more {
            NextPull::AtOnce
        } else {
            NextPull::Later
        })
    }

    async fn ask_for_page(&self, peer: SocketAddr, cursor: Cursor) -> Result<Page> {
        let from = self.address;
        let request = PullRequest { from, cursor };
        let response = timeout(ANSWER_TIMEOUT, self.client.post(peer, PULL_ROUTE, &request));
        let response = response.await.context("no answer in time")??;
        let status = response.status();
        let body = timeout(BODY_TIMEOUT, read_body(response)).await??;
        if !status.is_success() {
            let text = String::from_utf8_lossy(body.expose_secret());
            bail!("it answers {status}: {}", one_line(text.trim()));
        }
        // The decoder's own words are left out, because they may quote a value.
        serde_json::from_slice(body.expose_secret()).map_err(|_| anyhow!("its page is malformed"))
    }
}

enum NextPull {
    AtOnce,
    Later,
}
