//! Serves HTTP within limits.

pub mod body;
mod connection;
pub mod listener;
pub mod phase;

use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::sync::watch;

use phase::Phase;

/// Health and metrics for a program that has no webhook, under the same limits.
pub async fn serve_plain(listener: TcpListener, router: axum::Router) {
    let (_always, always_serving) = watch::channel(Phase::Serving);
    listener::serve(listener, None, router, always_serving, Arc::default()).await;
}
