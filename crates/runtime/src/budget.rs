//! Limits the bytes that concurrent tasks hold in memory. A budget refuses; it never waits.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A number of bytes that tasks share. The semaphore has one permit for each byte.
pub struct ByteBudget(Arc<Semaphore>);

/// The bytes that one task has taken from a budget. Dropping the reservation gives them back.
pub struct Reservation(OwnedSemaphorePermit);

impl ByteBudget {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Semaphore::new(bytes)))
    }

    pub fn empty_reservation(&self) -> Reservation {
        let permit = self.0.clone().try_acquire_many_owned(0);
        Reservation(permit.expect("a budget is never closed"))
    }

    #[cfg(test)]
    pub(crate) fn free_bytes(&self) -> usize {
        self.0.available_permits()
    }
}

impl Reservation {
    /// Makes the reservation cover `bytes` in all. Returns false if the budget has too little left.
    #[must_use]
    pub fn grow_to(&mut self, bytes: usize) -> bool {
        let missing = bytes.saturating_sub(self.0.num_permits());
        let missing = u32::try_from(missing).unwrap_or(u32::MAX);
        match self.0.semaphore().clone().try_acquire_many_owned(missing) {
            Ok(granted) => {
                self.0.merge(granted);
                true
            }
            Err(_) => false,
        }
    }
}
