//! The background tasks that a replica cannot do without. If a task ends, the replica exits, so
//! that the kubelet restarts it.

use std::collections::HashMap;

use anyhow::anyhow;
use tokio::task::{Id, JoinSet};

#[derive(Default)]
pub struct Tasks {
    running: JoinSet<()>,
    descriptions: HashMap<Id, &'static str>,
}

impl Tasks {
    /// `description` completes the words "the task that", as "watches namespaces" does.
    pub fn spawn(
        &mut self,
        description: &'static str,
        task: impl Future<Output = ()> + Send + 'static,
    ) {
        let handle = self.running.spawn(task);
        self.descriptions.insert(handle.id(), description);
    }

    /// Waits until a task returns or panics, and gives the error that the program should exit with.
    pub async fn first_to_end(&mut self) -> anyhow::Error {
        let id = match self.running.join_next_with_id().await {
            Some(Ok((id, ()))) => id,
            Some(Err(error)) => error.id(),
            None => std::future::pending().await,
        };
        anyhow!("the task that {} has ended", self.descriptions[&id])
    }
}
