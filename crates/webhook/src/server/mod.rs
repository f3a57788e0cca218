//! The webhook server.

mod admin;
mod routes;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::admission::AdmissionService;
use op_runtime::server::listener;
use op_runtime::server::phase::Phase;
use op_runtime::tasks::Tasks;
use op_runtime::tls::Acceptor;
use routes::LONGEST_REVIEW;

pub struct Server {
    pub admission: Arc<AdmissionService>,
    pub acceptor: Acceptor,
    pub listener: TcpListener,
    pub admin_listener: TcpListener,
    pub tasks: Tasks,
    pub shutdown_delay: Duration,
}

impl Server {
    pub async fn run(mut self) -> Result<()> {
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        let (phase, phases) = watch::channel(Phase::Serving);
        let (_always, always_serving) = watch::channel(Phase::Serving);
        let metrics = self.admission.metrics.clone();
        tracing::info!(address = %self.listener.local_addr()?, admin_address = %self.admin_listener.local_addr()?, version = env!("CARGO_PKG_VERSION"), "listening");

        let admin = admin::router(
            self.admission.clone(),
            self.acceptor.certificate(),
            phases.clone(),
        );
        self.tasks.spawn(
            "serves health and metrics",
            listener::serve(
                self.admin_listener,
                None,
                admin,
                always_serving,
                metrics.clone(),
            ),
        );
        let mut webhook = tokio::spawn(listener::serve(
            self.listener,
            Some(self.acceptor),
            routes::router(self.admission),
            phases,
            metrics,
        ));

        let delay = tokio::select! {
            _ = terminate.recv() => self.shutdown_delay,
            _ = interrupt.recv() => Duration::ZERO,
            error = self.tasks.first_to_end() => return Err(error),
            _ = &mut webhook => bail!("the task that accepts connections has ended"),
        };
        // The API server goes on calling this replica until it has left the Service's endpoints.
        tracing::info!(delay = %humantime::format_duration(delay), "draining");
        phase.send_replace(Phase::Draining);
        tokio::time::sleep(delay).await;
        phase.send_replace(Phase::Closing);
        let finished = tokio::time::timeout(LONGEST_REVIEW, webhook).await.is_ok();
        tracing::info!(finished, "stopped");
        Ok(())
    }
}
