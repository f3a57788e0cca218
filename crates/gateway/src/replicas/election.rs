//! Decides whether a replica may hold the Lease. The holder's identity is its address.
//!
//! As in Kubernetes' own controllers, a Lease has expired once we have seen no renewal for its
//! duration. The times in it are never compared with our clock.

use std::net::SocketAddr;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::time::Instant;

const LEASE_SECONDS: u16 = 10;
/// A replica that lacks the others' copies waits this much longer, so that one that has them wins.
const HANDICAP: Duration = Duration::from_secs(5);
/// The fault may be the leader's own node, so another replica gets its turn after this time.
const MAX_OUTAGE_OF_A_LEADER: Duration = Duration::from_mins(1);
/// A leader that gives the Lease up sets this duration. It stays the holder, so that the followers
/// have someone to ask until one of them has taken over.
const RELEASED_SECONDS: i32 = 1;

pub struct Election {
    own_address: SocketAddr,
    /// The Lease as last read, and the time at which it was first seen in that form.
    last_seen: Option<(LeaseSpec, Instant)>,
    /// Since when this replica has led and been unable to reach 1Password.
    failing_since: Option<Instant>,
}

pub fn holder_of(lease: &LeaseSpec) -> Option<SocketAddr> {
    lease.holder_identity.as_ref()?.parse().ok()
}

pub fn release(lease: &mut LeaseSpec) {
    lease.lease_duration_seconds = Some(RELEASED_SECONDS);
}

impl Election {
    pub fn new(own_address: SocketAddr) -> Self {
        Self {
            own_address,
            last_seen: None,
            failing_since: None,
        }
    }

    /// A holder that has our address is this process, or one that has ended. A replica that lacks
    /// the others' copies takes the Lease only from a holder that is gone.
    pub fn may_hold(&mut self, lease: &LeaseSpec, has_caught_up: bool, now: Instant) -> bool {
        let unchanged_since = match self.last_seen.take() {
            Some((earlier, since)) if earlier == *lease => since,
            _ => now,
        };
        self.last_seen = Some((lease.clone(), unchanged_since));
        let mut expiry = Duration::from_secs(LEASE_SECONDS.into());
        if !has_caught_up {
            expiry += HANDICAP;
        }
        holder_of(lease).is_none_or(|holder| holder == self.own_address)
            || (has_caught_up && lease.lease_duration_seconds == Some(RELEASED_SECONDS))
            || now - unchanged_since >= expiry
    }

    /// While the API server is away, a live holder cannot renew either. So that time does not count.
    pub fn note_failed_look(&mut self) {
        self.last_seen = None;
    }

    /// `is_failing` says whether this replica leads and cannot reach 1Password.
    pub fn must_yield(&mut self, is_failing: bool, now: Instant) -> bool {
        self.failing_since = is_failing.then(|| self.failing_since.unwrap_or(now));
        self.failing_since
            .is_some_and(|since| now - since >= MAX_OUTAGE_OF_A_LEADER)
    }

    /// Takes or renews the Lease.
    pub fn claim(&self, lease: &mut LeaseSpec, now: MicroTime) {
        if holder_of(lease) != Some(self.own_address) {
            lease.holder_identity = Some(self.own_address.to_string());
            lease.acquire_time = Some(now.clone());
        }
        lease.renew_time = Some(now);
        lease.lease_duration_seconds = Some(LEASE_SECONDS.into());
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;

    use super::{Duration, Election, Instant, LeaseSpec, MicroTime, release};

    #[test]
    fn a_lease_passes_on_when_it_is_released_or_not_renewed_whatever_the_holders_clock_says() {
        let [mut first, mut second, mut restarted] =
            [1, 2, 1].map(|number| Election::new(([10, 0, 0, number], 8443).into()));
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let in_1970 = |seconds| MicroTime(Timestamp::from_second(seconds).unwrap());
        let mut lease = LeaseSpec::default();
        assert!(first.may_hold(&lease, true, at(0)));
        first.claim(&mut lease, in_1970(0));
        assert!(!second.may_hold(&lease, true, at(0)));
        assert!(restarted.may_hold(&lease, true, at(0)));

        first.claim(&mut lease, in_1970(9));
        assert!(!second.may_hold(&lease, true, at(10)));
        assert!(!second.may_hold(&lease, true, at(19)));
        assert!(!second.may_hold(&lease, false, at(20)));
        assert!(second.may_hold(&lease, true, at(20)));
        assert!(second.may_hold(&lease, false, at(25)));
        second.note_failed_look();
        assert!(!second.may_hold(&lease, true, at(25)));

        second.claim(&mut lease, in_1970(20));
        assert!(!first.may_hold(&lease, true, at(21)));
        release(&mut lease);
        assert!(!first.may_hold(&lease, false, at(22)));
        assert!(first.may_hold(&lease, true, at(22)));
    }

    #[test]
    fn a_leader_yields_after_a_minute_in_which_it_has_not_reached_1password() {
        let mut election = Election::new(([10, 0, 0, 1], 8443).into());
        let start = Instant::now();
        let steps = [(true, 0), (true, 59), (true, 60), (false, 62), (true, 64)];
        let yields = steps.map(|(is_failing, seconds)| {
            election.must_yield(is_failing, start + Duration::from_secs(seconds))
        });
        assert_eq!(yields, [false, false, true, false, false]);
    }
}
