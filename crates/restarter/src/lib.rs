//! `op-injector restarter`: rolls the workloads whose pods hold an outdated item.
//!
//! Watches keep an inventory of the cluster, and a poll keeps a catalog of 1Password's items. [`plan`] judges the two,
//! and [`control`] carries its steps out. All that must outlast the process is in a [`record`] on each workload.

mod admin;
mod control;
mod metrics;
mod plan;
mod poll;
mod record;
mod status;
mod subject;
mod survey;
#[cfg(test)]
mod tests;
pub mod usage;
mod watch;
mod writes;

use std::sync::Arc;

use anyhow::Result;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use control::Control;
use metrics::Metrics;
use op_runtime::server;
use op_runtime::tasks::Tasks;
use watch::Watched;

pub use poll::Polling;
pub use status::Status;

pub struct Restarter {
    pub client: kube::Client,
    pub polling: Polling,
    /// Empty means all.
    pub namespaces: Vec<String>,
    pub concurrency: usize,
    pub admin_listener: TcpListener,
}

impl Restarter {
    /// Each write is one request, so it can stop at any moment.
    pub async fn run(self) -> Result<()> {
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        tracing::info!(admin_address = %self.admin_listener.local_addr()?, version = env!("CARGO_PKG_VERSION"), "listening");
        let (metrics, mut tasks) = (
            Arc::new(Metrics::new(self.polling.interval)),
            Tasks::default(),
        );
        let watched = Watched::start(&self.client, &self.namespaces, &mut tasks);
        let (poll_sender, polls) = tokio::sync::watch::channel(poll::Latest::default());
        let (status_sender, status) = tokio::sync::watch::channel(Status::default());

        let admin = admin::router(watched.clone(), metrics.clone(), status);
        tasks.spawn(
            "serves health and metrics",
            server::serve_plain(self.admin_listener, admin),
        );
        tasks.spawn(
            "polls 1Password",
            poll::run(self.polling, watched.clone(), poll_sender, metrics.clone()),
        );
        let control = Control::new(self.client, watched, metrics, self.concurrency);
        tasks.spawn("rolls workloads", control.run(polls, status_sender));
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            error = tasks.first_to_end() => Err(error),
        }
    }
}
