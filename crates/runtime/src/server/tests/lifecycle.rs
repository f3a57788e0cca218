//! Readiness, draining and stopping.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::harness::{
    HEAD, SHORT, TestServer, read_status, read_to_end, request, until, without_timeouts,
};
use crate::admin::{AdminRouter, Readiness};
use crate::server::Limits;
use crate::shutdown::StopSignal;
use crate::tls::{Acceptor, CertificateMetrics, ServingCertificate};

#[test]
fn readiness_names_the_first_condition_that_does_not_hold() {
    let has_listed = Arc::new(AtomicBool::new(false));
    let mut readiness = Readiness::default();
    readiness.require("always holds", || true);
    let seen = has_listed.clone();
    readiness.require("not listed yet", move || seen.load(Ordering::SeqCst));
    let mut server = TestServer::start_with(without_timeouts(), |server| {
        server.admin = AdminRouter::new(readiness, String::new);
    });

    assert_eq!(server.admin("/healthz"), (200, "ok\n".into()));
    assert_eq!(server.admin("/readyz"), (503, "not listed yet\n".into()));
    has_listed.store(true, Ordering::SeqCst);
    assert_eq!(server.admin("/readyz"), (200, "ok\n".into()));

    has_listed.store(false, Ordering::SeqCst);
    server.signal(StopSignal::Terminate);
    until("the server's own condition to come first", || {
        server.admin("/readyz") == (503, "draining\n".into())
    });
}

#[test]
fn a_server_without_a_certificate_is_not_ready() {
    let server = TestServer::start_with(without_timeouts(), |server| {
        let unset = ServingCertificate::new(CertificateMetrics::default());
        server.acceptor = Acceptor::new(unset, None, &mut server.tasks).unwrap();
    });
    let expected = (503, "no valid certificate yet\n".into());
    assert_eq!(server.admin("/readyz"), expected);
}

#[test]
fn a_program_can_add_an_admin_route() {
    let server = TestServer::start(without_timeouts());
    assert_eq!(server.admin("/extra"), (200, "extra\n".into()));
}

#[test]
fn a_draining_server_answers_and_closes_each_connection() {
    let mut server = TestServer::start(without_timeouts());
    let mut earlier = server.send("");
    server.signal(StopSignal::Terminate);
    until("draining", || server.admin("/readyz").0 == 503);

    let request = request("/small", 1);
    earlier.write_all(request.as_bytes()).unwrap();
    for client in [earlier, server.send(&request)] {
        let answer = read_to_end(client);
        assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
        assert!(answer.contains("connection: close"), "{answer}");
    }
}

#[test]
fn after_the_delay_the_server_finishes_its_requests_and_ends() {
    let mut server = TestServer::start_with(without_timeouts(), |server| {
        server.shutdown_delay = SHORT;
    });
    // "100 Continue" shows that the handler has begun to read the body.
    let head = format!("{HEAD}expect: 100-continue\r\ncontent-length: 1\r\n\r\n");
    let mut unfinished = server.send(&head);
    assert_eq!(read_status(&mut unfinished), 100);

    let signalled = Instant::now();
    server.signal(StopSignal::Terminate);
    until("the port to close", || !server.is_listening());
    assert!(signalled.elapsed() >= SHORT);
    assert!(!server.has_ended());

    unfinished.write_all(b" ").unwrap();
    assert!(read_to_end(unfinished).contains("HTTP/1.1 200"));
    server.wait_for_end().unwrap();
}

#[test]
fn an_interrupt_skips_the_delay_and_a_stalled_request_is_not_awaited_for_ever() {
    let mut server = TestServer::start(Limits {
        close_timeout: SHORT,
        ..without_timeouts()
    });
    let head = format!("{HEAD}expect: 100-continue\r\ncontent-length: 1\r\n\r\n");
    let mut stalled = server.send(&head);
    assert_eq!(read_status(&mut stalled), 100);

    let signalled = Instant::now();
    server.signal(StopSignal::Interrupt);
    server.wait_for_end().unwrap();
    assert!(signalled.elapsed() >= SHORT);
}

#[test]
fn a_background_task_that_panics_ends_the_server() {
    let mut server = TestServer::start_with(without_timeouts(), |server| {
        let task = async { panic!("as the test wants") };
        server.tasks.spawn("goes wrong", task);
    });
    let error = server.wait_for_end().unwrap_err();
    assert_eq!(error.to_string(), "the task that goes wrong has ended");
}
