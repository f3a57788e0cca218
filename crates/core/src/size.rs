//! A running estimate of the injected pod's size. It stops the work as soon as the API server could
//! not store the pod, which also bounds the time and memory that one review can take.

use op_contract::diagnostic::Diagnostic;

use crate::codes;
use crate::message::{Denial, DenialReason};

/// etcd's default limit on one object.
const MAX_POD_BYTES: usize = 1536 * 1024;
/// The JSON around the name and value of an env entry.
pub const ENV_ENTRY_BYTES: usize = r#"{"name":"","value":""},"#.len();

#[derive(Default, Clone, Copy)]
pub struct SizeEstimate {
    original_bytes: usize,
    added_bytes: usize,
}

impl SizeEstimate {
    pub fn starting_at(pod_bytes: usize) -> Self {
        Self {
            original_bytes: pod_bytes,
            added_bytes: 0,
        }
    }

    /// Denies the pod once it passes the limit. A pod that does not grow is never denied.
    pub fn add(&mut self, bytes: usize) -> Result<(), Denial> {
        self.added_bytes += bytes;
        if self.added_bytes == 0 || self.original_bytes + self.added_bytes <= MAX_POD_BYTES {
            return Ok(());
        }
        let diagnostic = Diagnostic::new(
            codes::POD_TOO_LARGE,
            "the injected pod would pass 1.5 MiB, more than the API server stores",
        )
        .with_remedy("inject fewer containers, or scope settings to the containers that need them");
        Err(DenialReason::TooLarge.deny(diagnostic))
    }
}
