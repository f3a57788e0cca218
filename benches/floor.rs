//! The least that a webhook on this stack can cost: axum and rustls read the body and return 1.5 KB.
//! It has the server's runtime, and prints its address.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tower_service::Service;

static ANSWER: [u8; 1536] = [b'x'; 1536];

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    let pair = rcgen::generate_simple_self_signed(["localhost".into()])?;
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()?
    .with_no_client_auth()
    .with_single_cert(vec![pair.cert.into()], pair.signing_key.into())?;
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let answer = async |_: Bytes| ([("content-type", "application/json")], &ANSWER[..]);
    let router = Router::new().route("/inject", post(answer)).with_state(());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?);
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let (acceptor, router): (_, Router) = (acceptor.clone(), router.clone());
        tokio::spawn(async move {
            let service = hyper::service::service_fn(|request| router.clone().call(request));
            anyhow::Ok(
                http1::Builder::new()
                    .serve_connection(TokioIo::new(acceptor.accept(stream).await?), service)
                    .await?,
            )
        });
    }
}
