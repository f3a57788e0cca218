//! `op-injector restarter`: rolls the workloads whose pods hold an outdated item.
//!
//! Watches keep an inventory of the cluster, and a poll keeps a catalog of 1Password's items. A
//! pure plan compares the two, and the control loop carries out the plan's steps. Whatever must
//! outlast the process is kept in a record on each workload.
//!
//! The plan is built up in this order:
//!
//! 1. `progress` and `holdings` say how far one workload has rolled, and what its pods hold.
//! 2. `assessment` puts that in the terms of the rules, and `triage` decides what it can from that.
//! 3. `turns` and `plan` weigh the workloads against each other.
//! 4. `survey` turns the plan into patches and findings.

mod admin;
mod assessment;
mod control;
mod dry_run;
mod holdings;
mod lease;
mod memory;
mod metrics;
mod plan;
mod poll;
mod progress;
mod recheck;
mod record;
mod reports;
#[cfg(test)]
mod simulation;
mod source;
mod status;
mod survey;
#[cfg(test)]
mod tests;
mod time;
mod triage;
mod turns;
pub mod usage;
mod view;
mod watch;
mod writes;

use std::sync::Arc;

use anyhow::Result;
use tokio::net::TcpListener;

use control::Control;
use metrics::Metrics;
use op_runtime::server::{self, Limits, RefusalCounter};
use op_runtime::shutdown::StopSignals;
use op_runtime::tasks::Tasks;
use watch::Watched;

pub use lease::RestarterLease;
pub use poll::Polling;
pub use source::{GatewaySource, VersionSource};
pub use status::Status;

pub struct Restarter {
    pub client: kube::Client,
    pub polling: Polling,
    /// The namespaces to watch. If the list is empty, all are watched.
    pub namespaces: Vec<String>,
    /// The most rollouts that may be under way at a time.
    pub concurrency: usize,
    /// Without a Lease, two restarters may each let a workload try the same change.
    pub lease: Option<RestarterLease>,
    pub admin_listener: TcpListener,
}

impl Restarter {
    /// Runs until a signal comes or a task ends. Each write to the cluster is a single request, so
    /// the restarter can stop at any moment and does not drain.
    pub async fn run(self) -> Result<()> {
        let signals = StopSignals::listen()?;
        tracing::info!(
            admin_address = %self.admin_listener.local_addr()?,
            version = env!("CARGO_PKG_VERSION"),
            "listening"
        );
        let metrics = Arc::new(Metrics::new(self.polling.interval));
        let mut tasks = Tasks::default();
        let watched = Watched::start(&self.client, &self.namespaces, &mut tasks);
        let (poll_sender, polls) = tokio::sync::watch::channel(poll::LatestPoll::default());
        let early_poll = Arc::new(tokio::sync::Notify::new());
        let (status_sender, status) = tokio::sync::watch::channel(Status::default());

        server::spawn_admin(
            self.admin_listener,
            admin::router(&watched, metrics.clone(), status),
            Limits::default(),
            // The restarter exports no metric of refusals.
            RefusalCounter::default(),
            &mut tasks,
        );
        tasks.spawn(
            "polls 1Password",
            poll::run(
                self.polling,
                watched.clone(),
                poll_sender,
                early_poll.clone(),
                metrics.clone(),
            ),
        );
        let control = Control::new(
            self.client,
            watched,
            metrics,
            self.concurrency,
            self.lease,
            recheck::Recheck::new(early_poll),
        );
        tasks.spawn("rolls workloads", control.run(polls, status_sender));
        tokio::select! {
            _ = signals.wait() => Ok(()),
            error = tasks.first_to_end() => Err(error),
        }
    }
}
