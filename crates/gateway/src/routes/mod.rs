//! The HTTP side of the gateway.

mod fetch;
mod replicas;
mod service;
mod versions;

use std::sync::Arc;

use axum::Router;
use axum::routing::post;
use op_contract::gateway;

pub use service::Service;

use crate::replicas::protocol;

pub fn router(service: Service) -> Router {
    Router::new()
        .route(gateway::v1::ROUTE, post(fetch::handle))
        .route(gateway::versions::ROUTE, post(versions::handle))
        .route(protocol::PULL_ROUTE, post(replicas::handle_pull))
        .route(protocol::FETCH_ROUTE, post(replicas::handle_fetch))
        .route(protocol::VERSIONS_ROUTE, post(replicas::handle_versions))
        .with_state(Arc::new(service))
}
