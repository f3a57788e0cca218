//! Binds a port and accepts its connections, up to a limit.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;

use super::connection::ConnectionServer;
use super::limits::Limits;
use super::peers::OpenConnections;
use super::refusal::{RefusalCounter, RefusalReason};
use crate::admin::AdminRouter;
use crate::shutdown::ServerPhase;
use crate::tasks::Tasks;
use crate::tls::Acceptor;

/// By default, the kernel would buffer megabytes of each unread answer, and charge that memory to
/// the container.
const SEND_BUFFER_BYTES: u32 = 64 * 1024;
/// A burst of pods opens many more connections at once than the default backlog of 128 holds.
const BACKLOG: u32 = 4096;
const DELAY_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);

/// Where to listen. It is written `IP:PORT`, or `:PORT` for every interface.
#[derive(Clone)]
pub enum Address {
    Exact(SocketAddr),
    EveryInterface { port: u16 },
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = match text.strip_prefix(':') {
            Some(port) => port.parse().ok().map(|port| Self::EveryInterface { port }),
            None => text.parse().ok().map(Self::Exact),
        };
        address.ok_or("expected IP:PORT or :PORT")
    }
}

impl Address {
    pub fn bind(&self) -> anyhow::Result<TcpListener> {
        let address = match *self {
            Self::Exact(address) => address,
            // An IPv6 socket serves both families. IPv4 is the fallback for a kernel without IPv6.
            Self::EveryInterface { port } => match listen((Ipv6Addr::UNSPECIFIED, port).into()) {
                Ok(listener) => return Ok(listener),
                Err(_) => (Ipv4Addr::UNSPECIFIED, port).into(),
            },
        };
        listen(address).with_context(|| format!("cannot listen on {address}"))
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.set_send_buffer_size(SEND_BUFFER_BYTES)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves the admin routes over plain HTTP until the program ends. The port never drains, because
/// probes and scrapes go on while a replica stops.
pub fn spawn_admin(
    listener: TcpListener,
    admin: AdminRouter,
    limits: Limits,
    refusals: RefusalCounter,
    tasks: &mut Tasks,
) {
    tasks.spawn("serves health and metrics", async move {
        let (_sender, always_serving) = watch::channel(ServerPhase::Serving);
        let port = ServedPort {
            tls: None,
            max_connections: limits.max_admin_connections,
            connections: ConnectionServer {
                router: admin.into_router(),
                limits,
                phase: always_serving,
                refusals,
            },
        };
        port.serve(listener).await;
    });
}

/// Says how the connections of one port are served.
pub(super) struct ServedPort {
    /// With `None`, the port speaks plain HTTP.
    pub tls: Option<Acceptor>,
    pub max_connections: usize,
    pub connections: ConnectionServer,
}

impl ServedPort {
    /// Returns once the phase is `Closing` and every connection has ended.
    pub async fn serve(self, listener: TcpListener) {
        let mut phase = self.connections.phase.clone();
        let port = Arc::new(self);
        let mut open_connections = OpenConnections::default();
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                Some(()) = open_connections.next_to_end() => continue,
                () = wait_for_closing(&mut phase) => break,
            };
            match accepted {
                // Dropping the stream closes the connection.
                Ok((_, peer)) if !port.make_room(peer, &mut open_connections) => {}
                Ok((stream, peer)) => {
                    open_connections.spawn(peer.ip(), port.clone().serve_connection(stream, peer));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(DELAY_AFTER_ACCEPT_ERROR).await;
                }
            }
        }
        drop(listener);
        while open_connections.next_to_end().await.is_some() {}
    }

    /// Returns whether a new connection from `peer` may be served.
    fn make_room(&self, peer: SocketAddr, open: &mut OpenConnections) -> bool {
        if open.count() < self.max_connections {
            return true;
        }
        let server = &self.connections;
        server.refusals.count(RefusalReason::TooManyConnections);
        server.limits.tells_peers_apart && open.evict_for(peer.ip())
    }

    async fn serve_connection(self: Arc<Self>, stream: TcpStream, peer: SocketAddr) {
        let server = &self.connections;
        stream.set_nodelay(true).ok();
        let Some(tls) = &self.tls else {
            return server.serve(stream, peer).await;
        };
        match tokio::time::timeout(server.limits.handshake_timeout, tls.accept(stream)).await {
            Ok(Ok(stream)) => server.serve(stream, peer).await,
            Ok(Err(error)) => {
                tracing::debug!(%error, %peer, "TLS handshake failed");
                server.refusals.count(RefusalReason::Handshake);
            }
            Err(_elapsed) => server.refusals.count(RefusalReason::Timeout),
        }
    }
}

async fn wait_for_closing(phase: &mut watch::Receiver<ServerPhase>) {
    let closing = phase.wait_for(|phase| *phase == ServerPhase::Closing);
    closing.await.ok();
}
