//! What the tasks and the requests of one replica share.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use op_runtime::server::Refusal;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::client::PeerClient;
use super::handover::{Floor, Floors};
use super::state::{LIFE_OF_A_LOOK, ReplicaState, Role};
use crate::cache::ItemCache;

/// A request waits this long for the next look at the Lease, or for the next renewal.
const MAX_WAIT_FOR_LEASE: Duration = Duration::from_secs(8);

pub struct ReplicaSettings {
    /// The address at which the other replicas reach this one.
    pub address: SocketAddr,
    /// A file with a token of the gateway's own service account, for the gateway's audience.
    pub identity_file: PathBuf,
}

pub struct Replicas {
    pub(super) address: SocketAddr,
    pub(super) cache: Arc<ItemCache>,
    pub(super) client: PeerClient,
    pub(super) state: watch::Sender<ReplicaState>,
    pub(super) floors: watch::Sender<Floors>,
}

impl Replicas {
    /// `name` is that of the gateway's `ConfigMap`.
    pub fn new(
        settings: ReplicaSettings,
        client: kube::Client,
        name: String,
        cache: Arc<ItemCache>,
    ) -> Arc<Self> {
        cache.set_reader(false);
        Arc::new(Self {
            address: settings.address,
            cache,
            client: PeerClient::new(client, name, settings.identity_file),
            state: watch::Sender::new(ReplicaState::new(settings.address, Instant::now())),
            floors: watch::Sender::new(Floors::new()),
        })
    }

    pub fn role(&self) -> Role {
        self.state.borrow().role()
    }

    /// A rollout removes an old replica as soon as a new one is ready. So a replica is ready only once
    /// it has copied the cache, or has shown that it can fill the cache from 1Password.
    pub fn has_caught_up(&self) -> bool {
        self.state.borrow().has_caught_up()
    }

    /// Returns once every replica that may answer a pod knows these floors.
    pub async fn publish_floors(&self, floors: Vec<Floor>) -> Result<(), Refusal> {
        if floors.is_empty() {
            return Ok(());
        }
        self.floors.send_modify(|own| own.demand(floors));
        let mut changes = self.floors.subscribe();
        let written = changes.wait_for(|own| own.pending.is_empty());
        let published_since = match timeout(MAX_WAIT_FOR_LEASE, written).await {
            Ok(Ok(own)) => own.published_since,
            _ => return Err(Refusal::unavailable("the gateway cannot write its Lease")),
        };
        sleep_until(published_since + LIFE_OF_A_LOOK).await;
        Ok(())
    }

    /// Waits until the replica may answer. Returns the leader's address if it is a follower.
    pub(super) async fn leader_to_ask(&self) -> Result<Option<SocketAddr>, Refusal> {
        let mut changes = self.state.subscribe();
        let is_fit = changes.wait_for(|state| state.may_answer(Instant::now()));
        match timeout(MAX_WAIT_FOR_LEASE, is_fit).await {
            Ok(Ok(state)) => Ok(state.holder().filter(|_| state.role() == Role::Follower)),
            _ => Err(Refusal::unavailable("the replica is still starting")),
        }
    }

    /// Every change of the state goes through here, so that the cache follows the role.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut ReplicaState) -> T) -> T {
        let mut outcome = None;
        self.state.send_modify(|state| {
            let earlier = state.role();
            outcome = Some(change(state));
            let has_contact = self.cache.time_since_contact().is_some();
            if earlier == Role::Alone && has_contact && self.cache.outage().is_none() {
                state.note_no_need_to_copy();
            }
            state.update_role(Instant::now());
            let role = state.role();
            if role != earlier {
                self.cache.set_reader(role.reads_1password());
                let holder = state.holder().map(|address| address.to_string());
                tracing::info!(role = role.label(), holder, "the replica has a new role");
            }
        });
        outcome.expect("send_modify has called the closure")
    }
}
