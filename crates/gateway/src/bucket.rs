//! A token bucket, on tokio's clock.

use std::time::Duration;

use tokio::time::Instant;

/// The bucket is kept as the time at which all that was taken from it will have come back. Its
/// caller gives the `interval` in which one token comes back, as that may change.
#[derive(Clone, Copy)]
pub struct Bucket {
    full_at: Instant,
}

impl Bucket {
    pub fn full() -> Self {
        Self::full_in(Duration::ZERO)
    }

    pub fn full_in(time: Duration) -> Self {
        Self {
            full_at: Instant::now() + time,
        }
    }

    pub fn time_until_full(self) -> Duration {
        self.full_at.saturating_duration_since(Instant::now())
    }

    pub fn is_full(self) -> bool {
        self.full_at <= Instant::now()
    }

    /// Whether a bucket that holds `burst` tokens has one left.
    pub fn has_room(self, burst: u32, interval: Duration) -> bool {
        self.full_at <= Instant::now() + interval * (burst - 1)
    }

    /// The bucket may go into debt.
    pub fn take(&mut self, cost: u64, interval: Duration) {
        let cost = u32::try_from(cost).unwrap_or(u32::MAX);
        self.full_at = self.full_at.max(Instant::now()) + interval * cost;
    }

    /// Keeps the number of tokens that are missing, when their interval changes.
    pub fn change_interval(&mut self, old: Duration, new: Duration) {
        if !old.is_zero() {
            *self = Self::full_in(new.mul_f64(self.time_until_full().div_duration_f64(old)));
        }
    }

    /// Forgets whatever was taken beyond `most` tokens.
    pub fn limit_debt(&mut self, most: u32, interval: Duration) {
        self.full_at = self.full_at.min(Instant::now() + interval * most);
    }
}
