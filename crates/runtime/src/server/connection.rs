//! Serves one HTTP/1.1 connection, and ends it if it stalls.
//!
//! hyper has one timeout for headers and idleness alike. They must differ: closing an idle
//! connection before the API server does could lose a request that it sends just then.

use std::io;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use futures::TryFutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::sync::watch;
use tokio::time::MissedTickBehavior;
use tower_service::Service;

use super::phase::Phase;
use crate::metrics::Metrics;

const HEADER_SECONDS: u8 = 10;
const ANSWER_SECONDS: u8 = 10;
/// The API server closes its own idle connections after 90 seconds.
const IDLE_SECONDS: u8 = 120;
const LARGEST_HEADERS: usize = 16 * 1024;
const LINGER: Duration = Duration::from_secs(2);

const IDLE: u8 = 0;
const READING_HEADERS: u8 = 1;
/// The handler has limits of its own.
const HANDLING: u8 = 2;
/// The client has not taken all of an answer.
const WRITING: u8 = 3;

/// What a connection is doing, and for how many seconds.
#[derive(Default)]
struct Activity {
    state: AtomicU8,
    seconds: AtomicU8,
}

impl Activity {
    fn enter(&self, state: u8) {
        self.state.store(state, Relaxed);
        self.seconds.store(0, Relaxed);
    }

    fn has_stalled_after_a_second(&self) -> bool {
        let seconds = self.seconds.fetch_add(1, Relaxed);
        match self.state.load(Relaxed) {
            IDLE => seconds >= IDLE_SECONDS,
            READING_HEADERS => seconds >= HEADER_SECONDS,
            WRITING => seconds >= ANSWER_SECONDS,
            _ => false,
        }
    }

    /// The time runs from the first write that waits, so reading a byte now and then gains a client nothing.
    fn note_write<T>(&self, poll: Poll<T>) -> Poll<T> {
        if poll.is_pending() && matches!(self.state.load(Relaxed), IDLE | READING_HEADERS) {
            self.enter(WRITING);
        }
        poll
    }
}

pub async fn serve(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    phase: watch::Receiver<Phase>,
    metrics: &Metrics,
) {
    let activity = Activity::default();
    {
        let service = service_fn(|request| {
            activity.enter(HANDLING);
            router.clone().call(request).map_ok(|mut response| {
                activity.enter(IDLE);
                if *phase.borrow() != Phase::Serving {
                    response
                        .headers_mut()
                        .insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        });
        let io = TokioIo::new(Watched {
            stream: &mut stream,
            activity: &activity,
        });
        let mut connection = pin!(
            http1::Builder::new()
                .max_buf_size(LARGEST_HEADERS)
                .serve_connection(io, service)
        );
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        // Time in which this task could not run is not the client's.
        seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                _ = &mut connection => break,
                _ = seconds.tick() => {}
            }
            let state = activity.state.load(Relaxed);
            if activity.has_stalled_after_a_second() {
                if state != IDLE {
                    metrics.refusal("timeout");
                }
                break;
            }
            if *phase.borrow() == Phase::Closing && state != READING_HEADERS {
                connection.as_mut().graceful_shutdown();
            }
        }
    }
    // Closing with a refused body unread would reset the connection, and the client would lose the reason.
    let linger = async {
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    tokio::time::timeout(LINGER, linger).await.ok();
}

/// Notes the first byte of each request, and an answer that the client does not take.
struct Watched<'a, S> {
    stream: &'a mut S,
    activity: &'a Activity,
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<'_, S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut *self.stream).poll_read(context, buffer);
        if poll.is_ready() && self.activity.state.load(Relaxed) == IDLE {
            self.activity.enter(READING_HEADERS);
        }
        poll
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<'_, S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.activity
            .note_write(Pin::new(&mut *self.stream).poll_write(context, bytes))
    }

    /// Without this, hyper copies each answer into a buffer that the connection then keeps.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.activity
            .note_write(Pin::new(&mut *self.stream).poll_write_vectored(context, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let poll = self
            .activity
            .note_write(Pin::new(&mut *self.stream).poll_flush(context));
        if poll.is_ready() && self.activity.state.load(Relaxed) == WRITING {
            self.activity.enter(IDLE);
        }
        poll
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_shutdown(context)
    }
}
