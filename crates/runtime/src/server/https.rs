//! Runs a replica: an HTTPS port for any router, an admin port, and background tasks.

use std::time::Duration;

use anyhow::{Result, bail};
use axum::Router;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::connection::ConnectionServer;
use super::limits::Limits;
use super::listener::{ServedPort, spawn_admin};
use super::refusal::RefusalCounter;
use crate::admin::{AdminRouter, Readiness};
use crate::shutdown::{ServerPhase, StopSignal, StopSignals};
use crate::tasks::Tasks;
use crate::tls::Acceptor;

pub struct HttpsServer {
    pub listener: TcpListener,
    pub acceptor: Acceptor,
    pub router: Router,
    pub admin_listener: TcpListener,
    /// The server adds two conditions of readiness: it is not draining, and has a valid
    /// certificate.
    pub admin: AdminRouter,
    pub limits: Limits,
    pub refusals: RefusalCounter,
    pub tasks: Tasks,
    /// How long the server goes on serving after SIGTERM.
    pub shutdown_delay: Duration,
}

impl HttpsServer {
    /// Serves until a signal has come and the server has drained. Fails if a background task ends.
    pub async fn run(self) -> Result<()> {
        let signals = StopSignals::listen()?;
        self.run_until(signals.wait()).await
    }

    pub(super) async fn run_until(mut self, stop: impl Future<Output = StopSignal>) -> Result<()> {
        tracing::info!(
            address = %self.listener.local_addr()?,
            admin_address = %self.admin_listener.local_addr()?,
            version = env!("CARGO_PKG_VERSION"),
            "listening"
        );
        let phase = watch::Sender::new(ServerPhase::Serving);
        self.admin
            .require_first(server_readiness(phase.subscribe(), &self.acceptor));
        spawn_admin(
            self.admin_listener,
            self.admin,
            self.limits,
            self.refusals.clone(),
            &mut self.tasks,
        );
        let port = ServedPort {
            tls: Some(self.acceptor),
            max_connections: self.limits.max_connections,
            connections: ConnectionServer {
                router: self.router,
                limits: self.limits,
                phase: phase.subscribe(),
                refusals: self.refusals,
            },
        };
        let mut serving = tokio::spawn(port.serve(self.listener));

        let signal = tokio::select! {
            signal = stop => signal,
            error = self.tasks.first_to_end() => return Err(error),
            _ = &mut serving => bail!("the task that accepts connections has ended"),
        };
        let delay = match signal {
            // Clients go on calling a replica until it has left the Service's endpoints.
            StopSignal::Terminate => self.shutdown_delay,
            StopSignal::Interrupt => Duration::ZERO,
        };
        tracing::info!(delay = %humantime::format_duration(delay), "draining");
        phase.send_replace(ServerPhase::Draining);
        tokio::time::sleep(delay).await;

        phase.send_replace(ServerPhase::Closing);
        let closed = tokio::time::timeout(self.limits.close_timeout, serving).await;
        tracing::info!(finished = closed.is_ok(), "stopped");
        Ok(())
    }
}

fn server_readiness(phase: watch::Receiver<ServerPhase>, acceptor: &Acceptor) -> Readiness {
    let certificate = acceptor.certificate();
    let mut readiness = Readiness::default();
    readiness.require("draining", move || *phase.borrow() == ServerPhase::Serving);
    readiness.require("no valid certificate yet", move || certificate.is_valid());
    readiness
}
