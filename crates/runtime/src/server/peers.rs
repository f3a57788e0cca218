//! The open connections of one port, by the address that each comes from.

use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;

use tokio::task::{AbortHandle, JoinSet};

/// The address of a request's client, as an extension of the request.
#[derive(Clone, Copy)]
pub struct PeerAddress(pub IpAddr);

#[derive(Default)]
pub(super) struct OpenConnections {
    tasks: JoinSet<()>,
    /// Each peer's connections, oldest first. A connection that was evicted is no longer here,
    /// although its task may not have ended yet.
    by_peer: HashMap<IpAddr, VecDeque<AbortHandle>>,
    peer_by_task: HashMap<tokio::task::Id, IpAddr>,
}

impl OpenConnections {
    pub fn count(&self) -> usize {
        self.peer_by_task.len()
    }

    pub fn spawn(&mut self, peer: IpAddr, serve: impl Future<Output = ()> + Send + 'static) {
        let handle = self.tasks.spawn(serve);
        self.peer_by_task.insert(handle.id(), peer);
        self.by_peer.entry(peer).or_default().push_back(handle);
    }

    /// Closes the oldest connection of the peer that has the most, if that leaves it no fewer than
    /// `newcomer` will have. Returns whether there is room now.
    pub fn evict_for(&mut self, newcomer: IpAddr) -> bool {
        let own_count = self.by_peer.get(&newcomer).map_or(0, VecDeque::len);
        let largest = self
            .by_peer
            .values_mut()
            .max_by_key(|handles| handles.len());
        let Some(oldest) = largest
            .filter(|handles| handles.len() > own_count + 1)
            .and_then(VecDeque::pop_front)
        else {
            return false;
        };
        oldest.abort();
        self.peer_by_task.remove(&oldest.id());
        true
    }

    /// Waits for one connection to end. Returns `None` at once if none is open.
    pub async fn next_to_end(&mut self) -> Option<()> {
        let id = match self.tasks.join_next_with_id().await? {
            Ok((id, ())) => id,
            Err(error) => error.id(),
        };
        if let Some(peer) = self.peer_by_task.remove(&id)
            && let Some(handles) = self.by_peer.get_mut(&peer)
        {
            handles.retain(|handle| handle.id() != id);
            if handles.is_empty() {
                self.by_peer.remove(&peer);
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::{IpAddr, OpenConnections};

    #[tokio::test]
    async fn the_peer_with_the_most_connections_makes_room_until_all_have_a_fair_share() {
        let [greedy, other] = [1, 2].map(|last| IpAddr::from([127, 0, 0, last]));
        let mut open = OpenConnections::default();
        for _ in 0..7 {
            open.spawn(greedy, pending());
        }
        assert!(!open.evict_for(greedy));
        while open.evict_for(other) {
            open.spawn(other, pending());
            open.next_to_end().await.unwrap();
        }
        let counts = [greedy, other].map(|peer| open.by_peer[&peer].len());
        assert_eq!((counts, open.count()), ([4, 3], 7));
    }
}
