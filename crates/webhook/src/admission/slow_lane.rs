//! Costly reviews take turns on a thread of their own. The workers stay free for ordinary ones and for health checks,
//! and only one costly review holds memory at a time.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use op_core::pod::Pod;
use op_core::settings::{Key, Setting};

/// A body, or a pod's settings times its containers, of this size takes a few milliseconds.
const COSTLY_BYTES: usize = 128 * 1024;
/// What injecting a container costs before any setting, in the same unit.
const CONTAINER_BYTES: usize = 1024;

pub fn is_costly_to_read(body: &[u8]) -> bool {
    body.len() > COSTLY_BYTES
}

/// Each container may get a copy of each setting, and each variable meets each pattern, so a small pod can be a lot of work.
pub fn is_costly_to_decide<'a>(pod: &Pod<'_>, settings: impl Iterator<Item = Setting<'a>>) -> bool {
    let variables: usize = pod
        .containers()
        .map(|(_, container)| container.env.len())
        .sum();
    let (mut for_each_container, mut for_each_variable) = (CONTAINER_BYTES, 0);
    for setting in settings {
        for_each_container += setting.written.len() + setting.value.len();
        if setting.key == Some(Key::Literal) {
            for_each_variable += setting.value.len();
        }
    }
    let containers = pod.containers().count();
    containers * for_each_container + variables * for_each_variable > COSTLY_BYTES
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
        let turn = tokio::time::timeout_at(deadline, self.0.clone().acquire_owned())
            .await
            .ok()?
            .ok()?;
        // The turn goes with the work, which runs to its end even if the client leaves.
        let task = tokio::task::spawn_blocking(move || (work(), turn));
        task.await.ok().map(|(outcome, _)| outcome)
    }
}
