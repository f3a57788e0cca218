//! Serves one HTTP/1.1 connection, and ends it if it stalls.
//!
//! hyper has a single time-out for both slow headers and an idle connection, so this file keeps its
//! own. The idle time-out must be much longer: if we closed an idle connection before the client
//! did, a request that the client sent at that moment would be lost.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::{Mutex, MutexGuard};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Request};
use axum::response::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::sync::watch;
use tokio::time::MissedTickBehavior;
use tower_service::Service;

use super::limits::Limits;
use super::peers::PeerAddress;
use super::refusal::{RefusalCounter, RefusalReason};
use crate::shutdown::ServerPhase;

/// What the connections of one port share.
pub(super) struct ConnectionServer {
    pub router: Router,
    pub limits: Limits,
    pub phase: watch::Receiver<ServerPhase>,
    pub refusals: RefusalCounter,
}

impl ConnectionServer {
    pub async fn serve(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin, peer: SocketAddr) {
        self.serve_requests(&mut stream, peer).await;
        let timeout = self.limits.linger_timeout;
        tokio::time::timeout(timeout, linger(stream)).await.ok();
    }

    async fn serve_requests(&self, stream: impl AsyncRead + AsyncWrite + Unpin, peer: SocketAddr) {
        let tracker = &ActivityTracker::default();
        let mut connection = pin!(
            http1::Builder::new()
                .max_buf_size(self.limits.max_header_bytes)
                .serve_connection(
                    TokioIo::new(TrackedStream { stream, tracker }),
                    service_fn(|request| {
                        tracker.enter(Activity::Handling);
                        self.answer(request, peer, tracker)
                    }),
                )
        );
        let mut checks = tokio::time::interval(self.limits.check_interval);
        // Time is counted in checks, and missed checks are not made up for. So the client is not
        // blamed for time in which this task could not run.
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                _ = &mut connection => return,
                _ = checks.tick() => {}
            }
            let activity = tracker.activity();
            if tracker.check_for_stall(&self.limits) {
                if activity != Activity::Idle {
                    self.refusals.count(RefusalReason::Timeout);
                }
                return;
            }
            // A graceful shutdown would drop a request whose headers have only partly arrived.
            if self.phase() == ServerPhase::Closing && activity != Activity::ReadingHeaders {
                connection.as_mut().graceful_shutdown();
            }
        }
    }

    async fn answer(
        &self,
        mut request: Request<Incoming>,
        peer: SocketAddr,
        tracker: &ActivityTracker,
    ) -> Result<Response, Infallible> {
        if self.limits.tells_peers_apart {
            let address = PeerAddress(peer.ip().to_canonical());
            request.extensions_mut().insert(address);
        }
        let mut response = self.router.clone().call(request).await?;
        tracker.enter(Activity::Idle);
        self.refusals.record_response(&response);
        if self.phase() != ServerPhase::Serving {
            // The client's next connection goes to another replica.
            let close = HeaderValue::from_static("close");
            response.headers_mut().insert(CONNECTION, close);
        }
        Ok(response)
    }

    fn phase(&self) -> ServerPhase {
        *self.phase.borrow()
    }
}

/// Reads until the client closes. If we closed with a refused body unread, the kernel would reset
/// the connection, and the client would never see the refusal.
async fn linger(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<u64> {
    stream.shutdown().await?;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Activity {
    #[default]
    Idle,
    ReadingHeaders,
    Handling,
    /// The client has not yet taken all of an answer.
    Writing,
}

/// Knows what a connection is doing, and for how long it has done so.
#[derive(Default)]
struct ActivityTracker(Mutex<TimedActivity>);

#[derive(Default)]
struct TimedActivity {
    activity: Activity,
    lasted: Duration,
}

impl ActivityTracker {
    fn lock(&self) -> MutexGuard<'_, TimedActivity> {
        self.0.lock().expect("nothing panics with the lock held")
    }

    fn activity(&self) -> Activity {
        self.lock().activity
    }

    fn enter(&self, activity: Activity) {
        *self.lock() = TimedActivity {
            activity,
            lasted: Duration::ZERO,
        };
    }

    /// Returns whether the activity has passed its time-out. Each call counts as one interval.
    fn check_for_stall(&self, limits: &Limits) -> bool {
        let mut current = self.lock();
        let timeout = match current.activity {
            Activity::Idle => limits.idle_timeout,
            Activity::ReadingHeaders => limits.header_timeout,
            Activity::Writing => limits.write_timeout,
            // A handler has time-outs of its own.
            Activity::Handling => return false,
        };
        let has_stalled = current.lasted >= timeout;
        current.lasted += limits.check_interval;
        has_stalled
    }

    /// The write time-out runs from the first write that has to wait. Later writes do not restart
    /// it, so a client gains nothing by taking a byte now and then.
    fn note_write<T>(&self, poll: Poll<T>) -> Poll<T> {
        if poll.is_pending() && matches!(self.activity(), Activity::Idle | Activity::ReadingHeaders)
        {
            self.enter(Activity::Writing);
        }
        poll
    }
}

/// Tells the tracker when a request's first byte arrives, and when an answer has to wait.
struct TrackedStream<'a, S> {
    stream: S,
    tracker: &'a ActivityTracker,
}

impl<S: AsyncRead + Unpin> AsyncRead for TrackedStream<'_, S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_read(context, buffer);
        if poll.is_ready() && self.tracker.activity() == Activity::Idle {
            self.tracker.enter(Activity::ReadingHeaders);
        }
        poll
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for TrackedStream<'_, S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.tracker.note_write(poll)
    }

    /// Without vectored writes, hyper copies each answer into a buffer that the connection keeps,
    /// and that no budget covers.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.tracker.note_write(poll)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_flush(context);
        if poll.is_ready() && self.tracker.activity() == Activity::Writing {
            self.tracker.enter(Activity::Idle);
        }
        self.tracker.note_write(poll)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
