//! The tasks that a replica cannot do without. If one ends, the replica exits, so that it is restarted.

use std::collections::HashMap;

use anyhow::anyhow;
use tokio::task::{Id, JoinSet};

#[derive(Default)]
pub struct Tasks {
    running: JoinSet<()>,
    jobs: HashMap<Id, &'static str>,
}

impl Tasks {
    /// `job` reads on from "the task that".
    pub fn spawn(&mut self, job: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.jobs.insert(self.running.spawn(task).id(), job);
    }

    pub async fn first_to_end(&mut self) -> anyhow::Error {
        let id = match self.running.join_next_with_id().await {
            Some(Ok((id, ()))) => id,
            Some(Err(error)) => error.id(),
            None => std::future::pending().await,
        };
        anyhow!("the task that {} has ended", self.jobs[&id])
    }
}
