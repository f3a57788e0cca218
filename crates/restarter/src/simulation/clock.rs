//! The simulation's own time.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastrand::Rng;

/// A time is a number of seconds since the Unix epoch.
pub type Seconds = u64;

pub const MINUTE: Seconds = 60;
pub const STEP: Seconds = 30;
pub const START: Seconds = 1_800_000_000;
pub const END: Seconds = START + 150 * MINUTE;
pub const LONG_AGO: Seconds = START - 1_000_000;

pub fn time(seconds: Seconds) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

/// Whether an event with this mean time between occurrences happens in one step.
pub fn happens_every(mean: Seconds, rng: &mut Rng) -> bool {
    rng.u64(..mean) < STEP
}
