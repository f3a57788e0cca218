//! A small HTTP server that records its requests.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::certificates::Pair;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

pub struct Reply(pub u16, pub Vec<(&'static str, String)>, pub Vec<u8>);

impl Reply {
    pub fn status(status: u16) -> Self {
        Self(status, Vec::new(), b"TEXT-FROM-THE-SERVER".to_vec())
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self(200, Vec::new(), body.into())
    }

    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.1.push((name, value.into()));
        self
    }
}

pub struct Mock {
    pub host: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    pub fn start(
        ip: &str,
        tls: Option<&Pair>,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((ip, 0)).unwrap();
        let this = Self {
            host: listener.local_addr().unwrap().to_string(),
            requests: Arc::default(),
        };
        let tls = tls.map(|pair| {
            let chain = vec![CertificateDer::from_pem_slice(pair.certificate.as_bytes()).unwrap()];
            let builder = rustls::ServerConfig::builder_with_provider(
                rustls::crypto::aws_lc_rs::default_provider().into(),
            );
            let builder = builder
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_no_client_auth();
            Arc::new(
                builder
                    .with_single_cert(
                        chain,
                        PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).unwrap(),
                    )
                    .unwrap(),
            )
        });
        let requests = this.requests.clone();
        let answer = Arc::new(move |request: Request| {
            requests.lock().unwrap().push(request.clone());
            answer(&request)
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (answer, tls) = (answer.clone(), tls.clone());
                std::thread::spawn(move || match tls {
                    Some(tls) => serve(
                        rustls::StreamOwned::new(
                            rustls::ServerConnection::new(tls).unwrap(),
                            stream,
                        ),
                        &*answer,
                    ),
                    None => serve(stream, &*answer),
                });
            }
        });
        this
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(stream: impl Read + Write, answer: &dyn Fn(Request) -> Reply) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let head: Vec<String> = stream
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let mut start = head.first()?.split(' ').map(String::from);
    let headers: BTreeMap<String, String> = head
        .iter()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.to_lowercase(), value.into()))
        .collect();
    let mut body = String::new();
    stream
        .by_ref()
        .take(
            headers
                .get("content-length")
                .map_or(0, |length| length.parse().unwrap()),
        )
        .read_to_string(&mut body)
        .ok()?;
    let request = Request {
        method: start.next()?,
        path: start.next()?,
        headers,
        body,
    };
    let is_head = request.method == "HEAD";

    let Reply(status, headers, body) = answer(request);
    let mut head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n",
        body.len()
    );
    for (name, value) in headers {
        write!(head, "{name}: {value}\r\n").unwrap();
    }
    stream
        .get_mut()
        .write_all(&[head.as_bytes(), b"\r\n", if is_head { &[] } else { &body }].concat())
        .ok()?;
    stream.get_mut().flush().ok()
}
