//! Costly reviews take turns on a thread of their own. The workers stay free for ordinary ones and for health checks,
//! and only one costly review holds memory at a time.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::pod::Pod;
use crate::settings::Setting;

/// A body, or a pod's settings times its containers, of this size takes a few milliseconds.
const COSTLY_BYTES: usize = 128 * 1024;
/// What injecting a container costs before any setting, in the same unit.
const CONTAINER_BYTES: usize = 1024;

pub fn is_costly_to_read(body: &[u8]) -> bool {
    body.len() > COSTLY_BYTES
}

/// Each container may get a copy of each setting, so a small pod can be a lot of work.
pub fn is_costly_to_decide<'a>(pod: &Pod<'_>, settings: impl Iterator<Item = Setting<'a>>) -> bool {
    let for_each: usize = settings.map(|setting| setting.written.len() + setting.value.len()).sum();
    pod.containers().count() * (CONTAINER_BYTES + for_each) > COSTLY_BYTES
}

pub struct SlowLane(Arc<Semaphore>);

impl Default for SlowLane {
    fn default() -> Self {
        Self(Semaphore::new(1).into())
    }
}

impl SlowLane {
    /// `None` if its turn does not come by `deadline`.
    pub async fn run<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let turn = tokio::time::timeout_at(deadline, self.0.clone().acquire_owned()).await.ok()?.ok()?;
        // The turn goes with the work, which runs to its end even if the client leaves.
        let task = tokio::task::spawn_blocking(move || (work(), turn));
        task.await.ok().map(|(outcome, _)| outcome)
    }
}
