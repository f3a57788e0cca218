//! A real server in this process, and a client that sends only what it is told to.
//!
//! The tests must hold on a loaded machine. So each test shortens only the time-out that it is
//! about, waits for states instead of sleeping, and bounds times only from below.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::routing::{get, post};
use prometheus_client::registry::Registry;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::admin::{AdminRouter, Readiness};
use crate::metrics;
use crate::server::listener::Address;
use crate::server::{HttpsServer, Limits, Refusal, RefusalCounter, RequestLimiter};
use crate::shutdown::StopSignal;
use crate::tasks::Tasks;
use crate::tls::authority::Authority;
use crate::tls::{Acceptor, CertificateMetrics, ServingCertificate, trust};

pub const SHORT: Duration = Duration::from_millis(200);
/// No test runs into a time-out of this length.
pub const NEVER: Duration = Duration::from_hours(1);
/// A test fails if something that must happen has not happened after this time.
const GIVE_UP_AFTER: Duration = Duration::from_mins(4);

/// The start of a request whose answer is "ok". The headers are not finished.
pub const HEAD: &str = "POST /small HTTP/1.1\r\nhost: localhost\r\n";
pub const LARGE_ANSWER_BYTES: usize = 4 << 20;

pub type TlsClient = StreamOwned<ClientConnection, TcpStream>;

/// The default limits of size and number, with no time-out that a slow machine could reach.
pub fn without_timeouts() -> Limits {
    Limits {
        handshake_timeout: NEVER,
        header_timeout: NEVER,
        body_timeout: NEVER,
        write_timeout: NEVER,
        idle_timeout: NEVER,
        linger_timeout: NEVER,
        close_timeout: NEVER,
        check_interval: SHORT / 4,
        ..Limits::default()
    }
}

pub struct TestServer {
    address: SocketAddr,
    admin_address: SocketAddr,
    client_config: Arc<ClientConfig>,
    pub limiter: Arc<RequestLimiter>,
    stop: Option<oneshot::Sender<StopSignal>>,
    running: JoinHandle<anyhow::Result<()>>,
    runtime: Runtime,
}

impl TestServer {
    pub fn start(limits: Limits) -> Self {
        Self::start_with(limits, |_| {})
    }

    /// `adjust` can change the server before it runs.
    pub fn start_with(limits: Limits, adjust: impl FnOnce(&mut HttpsServer)) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .unwrap();
        let handle = runtime.handle().clone();
        let _entered = handle.enter();

        let now = SystemTime::now();
        let authority = Authority::generate(now, NEVER).unwrap();
        let certificate = ServingCertificate::new(CertificateMetrics::default());
        certificate.set(authority.issue(&["localhost".into()], now, NEVER).unwrap());
        let root = CertificateDer::from_pem_slice(authority.root.pem().as_bytes()).unwrap();

        let mut registry = Registry::default();
        let refusals = RefusalCounter::register(&mut registry, "Refusals");
        let admin = AdminRouter::new(Readiness::default(), move || metrics::encode(&registry));
        let limiter = Arc::new(RequestLimiter::new(limits));
        let loopback: Address = "127.0.0.1:0".parse().unwrap();
        let mut tasks = Tasks::default();
        let mut server = HttpsServer {
            listener: loopback.bind().unwrap(),
            acceptor: Acceptor::new(certificate, None, &mut tasks).unwrap(),
            router: Router::new()
                .route("/small", post(small_answer))
                .route("/large", post(large_answer))
                .with_state(limiter.clone()),
            admin_listener: loopback.bind().unwrap(),
            admin: admin.route("/extra", get(async || "extra\n")),
            limits,
            refusals,
            tasks,
            shutdown_delay: NEVER,
        };
        adjust(&mut server);

        let (stop, stopped) = oneshot::channel();
        Self {
            address: server.listener.local_addr().unwrap(),
            admin_address: server.admin_listener.local_addr().unwrap(),
            client_config: Arc::new(trust::client_config(vec![root]).unwrap()),
            limiter,
            stop: Some(stop),
            running: runtime
                .spawn(server.run_until(async { stopped.await.unwrap_or(StopSignal::Interrupt) })),
            runtime,
        }
    }

    pub fn signal(&mut self, signal: StopSignal) {
        assert!(self.stop.take().unwrap().send(signal).is_ok());
    }

    pub fn has_ended(&self) -> bool {
        self.running.is_finished()
    }

    pub fn wait_for_end(&mut self) -> anyhow::Result<()> {
        until("the server to end", || self.has_ended());
        self.runtime.block_on(&mut self.running).unwrap()
    }

    /// Connects, and does not begin a handshake.
    pub fn connect(&self) -> TcpStream {
        connect(self.address)
    }

    pub fn is_listening(&self) -> bool {
        TcpStream::connect(self.address).is_ok()
    }

    /// Connects, finishes the handshake and sends `text`.
    pub fn send(&self, text: &str) -> TlsClient {
        let name = "localhost".try_into().unwrap();
        let connection = ClientConnection::new(self.client_config.clone(), name).unwrap();
        let mut client = TlsClient::new(connection, self.connect());
        client.conn.complete_io(&mut client.sock).unwrap();
        client.write_all(text.as_bytes()).unwrap();
        client
    }

    /// Sends a whole request on a new connection, and returns the answer's status.
    pub fn post(&self, path: &str, body_bytes: usize) -> u16 {
        read_status(&mut self.send(&request(path, body_bytes)))
    }

    /// The status and body of an answer from the admin port.
    pub fn admin(&self, path: &str) -> (u16, String) {
        let mut stream = connect(self.admin_address);
        let request = format!("GET {path} HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        let status = read_status(&mut stream);
        let rest = read_to_end(stream);
        (status, rest.split_once("\r\n\r\n").unwrap().1.into())
    }

    /// Returns `None` if the metric has no series for this reason.
    pub fn refusals(&self, reason: &str) -> Option<usize> {
        let (status, metrics) = self.admin("/metrics");
        assert_eq!(status, 200);
        let series = format!("refusals_total{{reason=\"{reason}\"}} ");
        let count = metrics
            .lines()
            .find_map(|line| line.strip_prefix(&series))?;
        Some(count.parse().unwrap())
    }

    #[track_caller]
    pub fn wait_for_refusals(&self, reason: &str, count: usize) {
        until("the refusals to be counted", || {
            self.refusals(reason) >= Some(count)
        });
        assert_eq!(self.refusals(reason), Some(count));
    }

    pub fn free_bytes(&self) -> usize {
        self.limiter.bytes_in_flight.free_bytes()
    }
}

type SharedLimiter = State<Arc<RequestLimiter>>;

async fn small_answer(State(limiter): SharedLimiter, body: Body) -> Result<Bytes, Refusal> {
    answer_with(b"ok".to_vec(), &limiter, body).await
}

async fn large_answer(State(limiter): SharedLimiter, body: Body) -> Result<Bytes, Refusal> {
    answer_with(vec![b'x'; LARGE_ANSWER_BYTES], &limiter, body).await
}

async fn answer_with(
    answer: Vec<u8>,
    limiter: &RequestLimiter,
    body: Body,
) -> Result<Bytes, Refusal> {
    let (_body, reservation) = limiter.read_body(body).await?;
    let _in_flight = limiter.start_request()?;
    limiter.hold_answer(answer, reservation)
}

fn connect(address: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_nodelay(true).unwrap();
    stream.set_read_timeout(Some(GIVE_UP_AFTER)).unwrap();
    stream.set_write_timeout(Some(GIVE_UP_AFTER)).unwrap();
    stream
}

pub fn request(path: &str, body_bytes: usize) -> String {
    let body = " ".repeat(body_bytes);
    format!("POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {body_bytes}\r\n\r\n{body}")
}

/// Reads the start of an answer, up to its status.
pub fn read_status(stream: &mut impl Read) -> u16 {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).unwrap();
    let start = str::from_utf8(&start).unwrap();
    start.strip_prefix("HTTP/1.1 ").unwrap().parse().unwrap()
}

/// Reads until the server closes the connection.
pub fn read_to_end(mut stream: impl Read) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < GIVE_UP_AFTER,
            "gave up waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}
