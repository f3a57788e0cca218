//! What a replica knows of the Lease and of its peers, and the role that follows from that.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// A replica that has had no leader for this long reads 1Password by itself. A leader that has died
/// is replaced much sooner, so this takes a broken network or a Lease that cannot be read.
const TIME_UNTIL_ALONE: Duration = Duration::from_secs(30);
/// In this time the other replicas see a new holder in the Lease, and call it.
const TIME_FOR_PEERS_TO_CALL: Duration = Duration::from_secs(4);
/// A replica that has not read the Lease for this long, as after a freeze, answers nothing until it
/// has read it again. So a replica that answers knows the floors of this long ago.
pub const LIFE_OF_A_LOOK: Duration = Duration::from_secs(10);
/// If reading the Lease fails for this long, starting pods matters more than the floors do.
const TIME_UNTIL_LEASE_IS_IGNORED: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// The replica is not ready, as another may have copies that it lacks.
    Starting,
    Leader,
    Follower,
    /// The leader does not answer, so the replica serves its own copies.
    CutOff,
    /// The replica has been cut off for so long that it reads 1Password by itself.
    Alone,
}

impl Role {
    pub const ALL: [Self; 5] = [
        Self::Starting,
        Self::Leader,
        Self::Follower,
        Self::CutOff,
        Self::Alone,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Leader => "leader",
            Self::Follower => "follower",
            Self::CutOff => "cut-off",
            Self::Alone => "alone",
        }
    }

    pub fn reads_1password(self) -> bool {
        matches!(self, Self::Leader | Self::Alone)
    }
}

pub struct ReplicaState {
    own_address: SocketAddr,
    started: Instant,
    role: Role,
    holder: Option<SocketAddr>,
    holder_since: Instant,
    /// When the last successful read of the Lease began.
    looked_at: Option<Instant>,
    lease_failing_since: Option<Instant>,
    peers: BTreeMap<SocketAddr, Peer>,
    /// True once the replica has whatever copies the others have.
    has_caught_up: bool,
    has_given_up_waiting: bool,
}

struct Peer {
    /// This is `None` while the peer answers.
    silent_since: Option<Instant>,
    has_more_copies: bool,
}

impl ReplicaState {
    pub fn new(own_address: SocketAddr, now: Instant) -> Self {
        Self {
            own_address,
            started: now,
            role: Role::Starting,
            holder: None,
            holder_since: now,
            looked_at: None,
            peers: BTreeMap::new(),
            has_caught_up: false,
            has_given_up_waiting: false,
            lease_failing_since: None,
        }
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn holder(&self) -> Option<SocketAddr> {
        self.holder
    }

    pub fn has_caught_up(&self) -> bool {
        self.has_caught_up
    }

    pub fn may_answer(&self, now: Instant) -> bool {
        let has_looked = self.looked_at.is_some_and(|at| now < at + LIFE_OF_A_LOOK);
        let ignores_lease = self
            .lease_failing_since
            .is_some_and(|since| now >= since + TIME_UNTIL_LEASE_IS_IGNORED);
        (has_looked || ignores_lease) && self.role != Role::Starting
    }

    pub fn is_silent(&self, address: SocketAddr) -> bool {
        let peer = self.peers.get(&address);
        peer.is_none_or(|peer| peer.silent_since.is_some())
    }

    pub fn note_look(&mut self, began: Instant) {
        self.looked_at = Some(began);
        self.lease_failing_since = None;
    }

    pub fn note_failed_look(&mut self, now: Instant) {
        self.lease_failing_since.get_or_insert(now);
    }

    pub fn note_holder(&mut self, holder: SocketAddr, now: Instant) {
        if self.holder.replace(holder) != Some(holder) {
            self.holder_since = now;
        }
    }

    pub fn note_no_need_to_copy(&mut self) {
        self.has_caught_up = true;
    }

    /// Returns true if the peer is new.
    pub fn add_peer(&mut self, address: SocketAddr) -> bool {
        let is_new = address != self.own_address && !self.peers.contains_key(&address);
        if is_new {
            let peer = Peer {
                silent_since: None,
                has_more_copies: true,
            };
            self.peers.insert(address, peer);
        }
        is_new
    }

    /// `role` is the role of the peer that has sent the page.
    pub fn note_page(&mut self, address: SocketAddr, role: Role, has_more: bool) {
        let peer = Peer {
            silent_since: None,
            has_more_copies: has_more,
        };
        self.peers.insert(address, peer);
        self.has_caught_up |= !has_more && role != Role::Starting;
    }

    pub fn note_silence(&mut self, address: SocketAddr, now: Instant) {
        if let Some(peer) = self.peers.get_mut(&address) {
            peer.silent_since.get_or_insert(now);
            peer.has_more_copies = false;
        }
    }

    /// Returns true if the peer has been silent for so long that it is forgotten.
    pub fn forget_if_gone(&mut self, address: SocketAddr, now: Instant) -> bool {
        let is_gone =
            self.holder != Some(address) && self.silence(address, now) >= TIME_UNTIL_ALONE;
        if is_gone {
            self.peers.remove(&address);
        }
        is_gone
    }

    /// This must follow each change, and be repeated as time passes.
    pub fn update_role(&mut self, now: Instant) {
        let leads = self.holder == Some(self.own_address);
        let is_copying = self.peers.values().any(|peer| peer.has_more_copies);
        if !is_copying {
            self.has_caught_up |= leads && now >= self.holder_since + TIME_FOR_PEERS_TO_CALL;
            self.has_given_up_waiting |= now >= self.started + TIME_UNTIL_ALONE;
        }

        self.role = match self.holder {
            _ if !self.has_caught_up && !self.has_given_up_waiting => Role::Starting,
            _ if leads => Role::Leader,
            Some(holder) if !self.is_silent(holder) => Role::Follower,
            Some(holder) if self.silence(holder, now) < TIME_UNTIL_ALONE => Role::CutOff,
            None if now < self.started + TIME_UNTIL_ALONE => Role::CutOff,
            _ => Role::Alone,
        };
    }

    fn silence(&self, address: SocketAddr, now: Instant) -> Duration {
        let since = self.peers.get(&address).and_then(|peer| peer.silent_since);
        since.map_or(Duration::ZERO, |since| now - since)
    }
}

#[cfg(test)]
mod tests {
    use super::{Duration, Instant, ReplicaState, Role, SocketAddr};

    fn address(number: u8) -> SocketAddr {
        ([10, 0, 0, number], 8443).into()
    }

    fn role_after(state: &mut ReplicaState, seconds: u64) -> Role {
        state.update_role(state.started + Duration::from_secs(seconds));
        state.role()
    }

    /// The replica has the address 1.
    fn with_holder(number: u8) -> ReplicaState {
        let now = Instant::now();
        let mut state = ReplicaState::new(address(1), now);
        state.note_holder(address(number), now);
        assert_eq!(state.add_peer(address(number)), number != 1);
        state
    }

    #[test]
    fn a_new_replica_is_not_ready_before_it_has_a_whole_copy_however_long_that_takes() {
        let mut state = with_holder(2);
        state.note_page(address(2), Role::Starting, false);
        assert_eq!(role_after(&mut state, 5), Role::Starting);
        state.note_page(address(2), Role::Leader, true);
        assert_eq!(role_after(&mut state, 100), Role::Starting);
        state.note_page(address(2), Role::Leader, false);
        assert_eq!(role_after(&mut state, 100), Role::Follower);
    }

    #[test]
    fn a_leader_that_has_restarted_waits_for_its_followers_copies() {
        let mut state = with_holder(1);
        assert_eq!(role_after(&mut state, 3), Role::Starting);
        assert_eq!(role_after(&mut state, 4), Role::Leader);

        let mut called = with_holder(1);
        called.add_peer(address(2));
        assert_eq!(role_after(&mut called, 5), Role::Starting);
        called.note_page(address(2), Role::CutOff, false);
        assert_eq!(role_after(&mut called, 5), Role::Leader);

        let mut first = with_holder(1);
        first.note_no_need_to_copy();
        assert_eq!(role_after(&mut first, 0), Role::Leader);
    }

    #[test]
    fn a_follower_reads_1password_only_after_30_seconds_without_its_leader() {
        let mut state = with_holder(2);
        state.note_page(address(2), Role::Leader, false);
        let silent_since = state.started + Duration::from_secs(100);
        state.note_silence(address(2), silent_since);
        assert_eq!(role_after(&mut state, 129), Role::CutOff);
        assert_eq!(role_after(&mut state, 130), Role::Alone);
        assert!(!state.forget_if_gone(address(2), silent_since + Duration::from_hours(1)));
        state.note_page(address(2), Role::Leader, false);
        assert_eq!(role_after(&mut state, 131), Role::Follower);
    }

    #[test]
    fn a_replica_that_cannot_read_the_lease_serves_alone() {
        let mut state = ReplicaState::new(address(1), Instant::now());
        assert_eq!(role_after(&mut state, 29), Role::Starting);
        assert_eq!(role_after(&mut state, 30), Role::Alone);
        assert!(!state.has_caught_up());
    }

    #[test]
    fn a_leader_that_was_frozen_answers_nothing_until_it_has_looked_at_the_lease() {
        let mut state = with_holder(1);
        let after = |seconds| state.started + Duration::from_secs(seconds);
        let (look, soon, thaw) = (after(5), after(14), after(15));
        role_after(&mut state, 5);
        state.note_look(look);
        assert!(state.may_answer(soon) && !state.may_answer(thaw));
        state.note_failed_look(thaw);
        assert!(!state.may_answer(thaw + Duration::from_secs(29)));
        assert!(state.may_answer(thaw + Duration::from_secs(30)));
        state.note_look(thaw);
        assert!(state.may_answer(thaw));
        assert!(!state.may_answer(thaw + Duration::from_secs(30)));
    }
}
