//! The floor is the least that a webhook on our stack can cost: axum and rustls read the body, and
//! return 1.5 KB. It has as many workers as the real server, and prints its address.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::response::IntoResponse;
use axum::routing::post;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tower_service::Service;

static ANSWER: [u8; 1536] = [b'x'; 1536];

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    let acceptor = self_signed_acceptor()?;
    // `with_state` builds the routes once. Without it, axum would build them for each request.
    let router = Router::new().route("/inject", post(answer)).with_state(());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?);
    loop {
        let (stream, _) = listener.accept().await?;
        tokio::spawn(serve(stream, acceptor.clone(), router.clone()));
    }
}

fn self_signed_acceptor() -> anyhow::Result<TlsAcceptor> {
    let pair = rcgen::generate_simple_self_signed(["localhost".into()])?;
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![pair.cert.into()], pair.signing_key.into())?;
    Ok(TlsAcceptor::from(Arc::new(config)))
}

async fn serve(stream: TcpStream, acceptor: TlsAcceptor, router: Router) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let stream = TokioIo::new(acceptor.accept(stream).await?);
    let service = service_fn(|request| router.clone().call(request));
    let connection = http1::Builder::new().serve_connection(stream, service);
    Ok(connection.await?)
}

async fn answer(_body: Bytes) -> impl IntoResponse {
    ([("content-type", "application/json")], &ANSWER[..])
}
