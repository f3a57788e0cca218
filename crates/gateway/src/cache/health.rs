//! Whether 1Password answers at all. The `probe` decides that, and calls only raise a suspicion. So
//! a fault of one item, or one namespace's slow listing, changes nothing for the others.

use std::sync::Mutex;
use std::time::Duration;

use op_onepassword::store::StoreError;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

#[derive(Clone, Default)]
pub enum Condition {
    #[default]
    Up,
    /// The probe is late. A request that the cache can answer no longer waits for a call.
    Slow,
    /// The probe has failed with this error. No call is made until it succeeds again.
    Down(StoreError),
}

#[derive(Default)]
pub struct Health {
    condition: watch::Sender<Condition>,
    suspicion: Notify,
    last_contact: Mutex<Option<Instant>>,
}

impl Health {
    pub fn set(&self, condition: Condition) {
        self.condition.send_replace(condition);
    }

    pub fn is_slow(&self) -> bool {
        matches!(*self.condition.borrow(), Condition::Slow)
    }

    /// The cause of the outage, if 1Password is down.
    pub fn outage(&self) -> Option<StoreError> {
        match &*self.condition.borrow() {
            Condition::Down(error) => Some(error.clone()),
            Condition::Up | Condition::Slow => None,
        }
    }

    /// Notes that 1Password was read `age` ago.
    pub fn note_contact(&self, age: Duration) {
        let mut last = self.last_contact.lock().expect("nothing panics with it");
        *last = Instant::now().checked_sub(age).max(*last);
    }

    pub fn time_since_contact(&self) -> Option<Duration> {
        let last = self.last_contact.lock().expect("nothing panics with it");
        last.map(|time| time.elapsed())
    }

    /// Asks for a probe.
    pub fn suspect(&self) {
        self.suspicion.notify_one();
    }

    pub async fn until_suspected(&self) {
        self.suspicion.notified().await;
    }

    pub async fn until_slow(&self) {
        self.until(|| self.is_slow().then_some(())).await;
    }

    pub async fn until_down(&self) -> StoreError {
        self.until(|| self.outage()).await
    }

    /// Waits for the end of the current outage, or else of the next.
    pub async fn until_back(&self) {
        self.until_down().await;
        self.until(|| self.outage().is_none().then_some(())).await;
    }

    async fn until<T>(&self, look: impl Fn() -> Option<T>) -> T {
        let mut changes = self.condition.subscribe();
        loop {
            if let Some(found) = look() {
                return found;
            }
            changes.changed().await.expect("self holds the sender");
        }
    }
}
