//! A running estimate of the injected pod's size, which stops the work as soon as the pod could not be stored.

use crate::message::{Denial, DenialReason};

/// etcd's default limit on one object.
const LARGEST_POD: usize = 1536 * 1024;
/// The JSON around an entry's name and value.
pub const ENTRY_BYTES: usize = r#"{"name":"","value":""},"#.len();

#[derive(Default, Clone, Copy)]
pub struct Size {
    before: usize,
    added: usize,
}

impl Size {
    pub fn starting_at(pod_bytes: usize) -> Self {
        Self {
            before: pod_bytes,
            added: 0,
        }
    }

    pub fn add_entry(&mut self, bytes: usize) -> Result<(), Denial> {
        self.add(bytes + ENTRY_BYTES)
    }

    /// A pod that does not grow is never refused.
    pub fn add(&mut self, bytes: usize) -> Result<(), Denial> {
        self.added += bytes;
        if self.added > 0 && self.before + self.added > LARGEST_POD {
            return Err(Denial::new(
                DenialReason::TooLarge,
                "the injected pod would pass 1.5 MiB, more than the API server stores; \
                 inject fewer containers, or scope settings to the containers that need them",
            ));
        }
        Ok(())
    }
}
