//! Accepts connections, up to a limit.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::connection;
use super::phase::Phase;
use crate::metrics::Metrics;
use crate::tls::Acceptor;

const MOST_CONNECTIONS: usize = 2048;
const MOST_ADMIN_CONNECTIONS: usize = 1280;
/// The kernel would let each unread answer fill megabytes, and charge them to the container.
const SEND_BUFFER_BYTES: u32 = 64 * 1024;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// `IP:PORT`, or `:PORT` for every interface.
#[derive(Clone)]
pub struct Address(Vec<SocketAddr>);

impl FromStr for Address {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text
            .strip_prefix(':')
            .and_then(|port| port.parse::<u16>().ok())
        {
            // The IPv6 socket serves both families; the other is for kernels without IPv6.
            Some(port) => Ok(Self(vec![
                (Ipv6Addr::UNSPECIFIED, port).into(),
                (Ipv4Addr::UNSPECIFIED, port).into(),
            ])),
            None => Ok(Self(vec![
                text.parse().map_err(|_| "expected IP:PORT or :PORT")?,
            ])),
        }
    }
}

impl Address {
    pub fn bind(&self) -> anyhow::Result<TcpListener> {
        let bind = |address: &SocketAddr| {
            let socket = if address.is_ipv6() {
                TcpSocket::new_v6()
            } else {
                TcpSocket::new_v4()
            }?;
            socket.set_reuseaddr(true)?;
            socket.set_send_buffer_size(SEND_BUFFER_BYTES)?;
            socket.bind(*address)?;
            // A burst of pods opens many connections at once, and the default backlog is 128.
            socket.listen(4096)
        };
        let (last, others) = self.0.split_last().context("no address")?;
        others
            .iter()
            .find_map(|address| bind(address).ok())
            .map_or_else(|| bind(last), Ok)
            .with_context(|| format!("cannot listen on {last}"))
    }
}

/// Returns once the phase is `Closing` and every connection has ended.
pub async fn serve(
    listener: TcpListener,
    tls: Option<Acceptor>,
    router: Router,
    mut phase: watch::Receiver<Phase>,
    metrics: Arc<Metrics>,
) {
    let limit = if tls.is_some() {
        MOST_CONNECTIONS
    } else {
        MOST_ADMIN_CONNECTIONS
    };
    let tls = tls.map(Arc::new);
    let mut connections = JoinSet::new();
    let for_connections = phase.clone();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            Some(_) = connections.join_next() => continue,
            () = closing(&mut phase) => break,
        };
        let (stream, peer) = match accepted {
            Ok(_) if connections.len() >= limit => {
                metrics.refusal("too_many_connections");
                continue;
            }
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        stream.set_nodelay(true).ok();
        let (tls, router, phase, metrics) = (
            tls.clone(),
            router.clone(),
            for_connections.clone(),
            metrics.clone(),
        );
        connections.spawn(async move {
            let Some(tls) = tls else {
                return connection::serve(stream, router, phase, &metrics).await;
            };
            match tokio::time::timeout(HANDSHAKE_TIME, tls.accept(stream)).await {
                Ok(Ok(stream)) => connection::serve(stream, router, phase, &metrics).await,
                Ok(Err(error)) => {
                    tracing::debug!(%error, %peer, "TLS handshake failed");
                    metrics.refusal("handshake");
                }
                Err(_) => metrics.refusal("timeout"),
            }
        });
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

pub(super) async fn closing(phase: &mut watch::Receiver<Phase>) {
    phase.wait_for(|phase| *phase == Phase::Closing).await.ok();
}
