//! Limits how fast each namespace fills the audit log. The kubelet keeps only the last megabytes of
//! a log, so a flood from one namespace could otherwise push out the lines of the others.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::bucket::Bucket;

const BURST_OF_BYTES: u32 = 8 << 20;
const BYTES_PER_SECOND: u64 = 128 << 10;
const INTERVAL_OF_A_BYTE: Duration = Duration::from_nanos(1_000_000_000 / BYTES_PER_SECOND);

/// The requests whose token was not accepted share the empty name.
#[derive(Default)]
pub struct AuditShares(Mutex<HashMap<String, Share>>);

struct Share {
    bytes: Bucket,
    /// How many requests were refused with no line since the last line.
    unlogged: u64,
}

impl AuditShares {
    /// If this returns false, the request must be refused. It gets no line, and is only counted.
    pub fn admit(&self, namespace: &str) -> bool {
        match self.lock().get_mut(namespace) {
            Some(share) if !share.bytes.has_room(BURST_OF_BYTES, INTERVAL_OF_A_BYTE) => {
                share.unlogged += 1;
                false
            }
            _ => true,
        }
    }

    /// Returns the number of refusals that the next line must mention, and starts the count again.
    pub fn take_unlogged(&self, namespace: &str) -> u64 {
        let mut shares = self.lock();
        let share = shares.get_mut(namespace);
        share.map_or(0, |share| std::mem::take(&mut share.unlogged))
    }

    pub fn charge(&self, namespace: &str, bytes: usize) {
        let mut shares = self.lock();
        if shares.len() == shares.capacity() {
            shares.retain(|_, share| !share.bytes.is_full() || share.unlogged > 0);
        }
        let share = shares.entry(namespace.into()).or_insert_with(|| Share {
            bytes: Bucket::full(),
            unlogged: 0,
        });
        share.bytes.take(bytes as u64, INTERVAL_OF_A_BYTE);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Share>> {
        self.0.lock().expect("nothing panics with the lock")
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::AuditShares;

    #[tokio::test(start_paused = true)]
    async fn a_namespace_that_has_filled_its_share_waits_and_its_refusals_are_counted() {
        let shares = AuditShares::default();
        shares.charge("flood", 7 << 20);
        assert!(shares.admit("flood"));
        shares.charge("flood", 2 << 20);
        assert!(!shares.admit("flood") && shares.admit("shop"));

        tokio::time::sleep(Duration::from_secs(7)).await;
        assert!(!shares.admit("flood"));
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert!(shares.admit("flood"));
        assert_eq!(shares.take_unlogged("flood"), 2);
        assert_eq!(shares.take_unlogged("flood"), 0);
    }
}
