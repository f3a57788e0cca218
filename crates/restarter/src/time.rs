//! The restarter keeps times as Unix seconds, as its record does.

use std::time::{SystemTime, UNIX_EPOCH};

pub const MINUTE: u64 = 60;

pub fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}
