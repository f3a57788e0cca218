//! Puts the admission service on the runtime's HTTPS server.

mod routes;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use op_runtime::admin::{AdminRouter, Readiness};
use op_runtime::server::{HttpsServer, Limits};
use op_runtime::tasks::Tasks;
use op_runtime::tls::Acceptor;
use tokio::net::TcpListener;

use crate::admission::AdmissionService;

pub struct WebhookServer {
    pub service: AdmissionService,
    pub acceptor: Acceptor,
    pub listener: TcpListener,
    pub admin_listener: TcpListener,
    pub tasks: Tasks,
    /// How long the server goes on serving after SIGTERM.
    pub shutdown_delay: Duration,
}

impl WebhookServer {
    pub async fn run(self) -> anyhow::Result<()> {
        let limits = Limits::default();
        let server = HttpsServer {
            listener: self.listener,
            acceptor: self.acceptor,
            admin_listener: self.admin_listener,
            admin: admin_router(&self.service),
            refusals: self.service.metrics.refusals.clone(),
            router: routes::router(Arc::new(self.service), limits),
            limits,
            tasks: self.tasks,
            shutdown_delay: self.shutdown_delay,
        };
        server.run().await
    }
}

fn admin_router(service: &AdmissionService) -> AdminRouter {
    let mut readiness = Readiness::default();
    if let Some(namespaces) = service.policy.namespaces.clone() {
        readiness.require("namespaces not listed yet", move || namespaces.has_listed());
    }
    if let Some(gateway) = service.policy.gateway.clone() {
        let has_rules = move || gateway.state().is_some();
        readiness.require("the gateway's rules not read yet", has_rules);
    }
    let metrics = service.metrics.clone();
    AdminRouter::new(readiness, move || metrics.encode())
}
