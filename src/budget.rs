//! A limit on something that concurrent tasks share, such as bytes held. It refuses; it never waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Clone)]
pub struct Budget(Arc<AtomicUsize>);

/// Given back when dropped.
pub struct Share {
    budget: Budget,
    amount: usize,
}

impl Budget {
    pub fn new(total: usize) -> Self {
        Self(Arc::new(AtomicUsize::new(total)))
    }

    pub fn empty_share(&self) -> Share {
        Share { budget: self.clone(), amount: 0 }
    }

    pub fn take_one(&self) -> Option<Share> {
        let mut share = self.empty_share();
        share.grow_to(1).then_some(share)
    }
}

impl Share {
    /// `false` if the budget cannot cover `amount`.
    #[must_use]
    pub fn grow_to(&mut self, amount: usize) -> bool {
        let more = amount.saturating_sub(self.amount);
        let granted =
            self.budget.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(more)).is_ok();
        self.amount += if granted { more } else { 0 };
        granted
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.0.fetch_add(self.amount, Ordering::Relaxed);
    }
}
