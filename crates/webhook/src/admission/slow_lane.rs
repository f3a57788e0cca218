//! Costly reviews take turns on a thread outside the async runtime. So the runtime's workers stay
//! free for ordinary reviews and health checks, and only one costly pod is decoded at a time.

use std::sync::Arc;

use op_core::pod::Pod;
use op_core::settings::{Key, Setting};
use tokio::sync::Semaphore;
use tokio::time::Instant;

/// Work is estimated in bytes handled. This much takes a few milliseconds.
const COSTLY_BYTES: usize = 128 * 1024;
/// The work of injecting a container that has no settings.
const BYTES_PER_CONTAINER: usize = 1024;

pub fn is_costly_to_read(body: &[u8]) -> bool {
    body.len() > COSTLY_BYTES
}

/// A small pod can be a lot of work: each container may get a copy of each setting, and each
/// variable is compared with each pattern in the setting `literal`.
pub fn is_costly_to_decide<'a>(pod: &Pod<'_>, settings: impl Iterator<Item = Setting<'a>>) -> bool {
    let mut bytes_per_container = BYTES_PER_CONTAINER;
    let mut bytes_per_variable = 0;
    for setting in settings {
        bytes_per_container += setting.written.len() + setting.value.len();
        if setting.key == Some(Key::Literal) {
            bytes_per_variable += setting.value.len();
        }
    }
    let mut work = 0;
    for (_, container) in pod.containers() {
        work += bytes_per_container + container.env.len() * bytes_per_variable;
    }
    work > COSTLY_BYTES
}

pub struct SlowLane {
    /// The semaphore has a single permit.
    turn: Arc<Semaphore>,
}

impl Default for SlowLane {
    fn default() -> Self {
        Self {
            turn: Arc::new(Semaphore::new(1)),
        }
    }
}

impl SlowLane {
    /// Returns `None` if the work's turn has not come by `deadline`, or if the work panics.
    pub async fn run<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let waiting = self.turn.clone().acquire_owned();
        let Ok(Ok(turn)) = tokio::time::timeout_at(deadline, waiting).await else {
            return None;
        };
        // The thread keeps the turn, because the work runs to its end even if the client leaves.
        let task = tokio::task::spawn_blocking(move || (work(), turn));
        let (output, _turn) = task.await.ok()?;
        Some(output)
    }
}
