//! Limits the bytes that concurrent tasks hold, with a semaphore that has a permit for each. It refuses; it never waits.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// One task's part of a budget, given back when dropped.
pub struct Share(OwnedSemaphorePermit);

impl Share {
    pub fn empty(budget: &Arc<Semaphore>) -> Self {
        Self(
            budget
                .clone()
                .try_acquire_many_owned(0)
                .expect("a budget is never closed"),
        )
    }

    /// `false` if the budget cannot cover `bytes`.
    #[must_use]
    pub fn grow_to(&mut self, bytes: usize) -> bool {
        let more = u32::try_from(bytes.saturating_sub(self.0.num_permits())).unwrap_or(u32::MAX);
        self.0
            .semaphore()
            .clone()
            .try_acquire_many_owned(more)
            .map(|granted| self.0.merge(granted))
            .is_ok()
    }
}
