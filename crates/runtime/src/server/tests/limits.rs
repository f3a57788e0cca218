//! Each limit, met by a real client. `make bench` measures the memory that the limits bound.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use super::harness::{
    HEAD, LARGE_ANSWER_BYTES, SHORT, TestServer, read_status, read_to_end, request, until,
    without_timeouts,
};
use crate::server::Limits;

/// The size of an ordinary request's body.
const SMALL: usize = 4096;

fn start_of_large_body() -> String {
    format!("{HEAD}content-length: 8000000\r\n\r\n{{")
}

#[test]
fn the_default_limits_are_the_documented_ones() {
    let documented = Limits {
        max_connections: 2048,
        max_admin_connections: 1280,
        tells_peers_apart: false,
        max_requests_in_flight: 1024,
        max_header_bytes: 16 << 10,
        max_body_bytes: 8 << 20,
        max_bytes_in_flight: 32 << 20,
        uncharged_bytes: 48 << 10,
        handshake_timeout: Duration::from_secs(10),
        header_timeout: Duration::from_secs(10),
        body_timeout: Duration::from_secs(10),
        write_timeout: Duration::from_secs(10),
        idle_timeout: Duration::from_mins(2),
        check_interval: Duration::from_secs(1),
        linger_timeout: Duration::from_secs(2),
        close_timeout: Duration::from_secs(30),
    };
    assert_eq!(Limits::default(), documented);
}

#[test]
fn a_thousand_stalled_connections_block_nobody() {
    rlimit::increase_nofile_limit(8192).unwrap();
    let server = TestServer::start(Limits {
        // A thousand connections that each check often would only load the machine.
        check_interval: Duration::from_secs(1),
        ..without_timeouts()
    });
    let _silent: Vec<_> = (0..400).map(|_| server.connect()).collect();
    let _in_headers: Vec<_> = (0..300).map(|_| server.send(HEAD)).collect();
    let _in_body: Vec<_> = (0..300)
        .map(|_| server.send(&start_of_large_body()))
        .collect();

    assert_eq!(server.post("/small", SMALL), 200);
    assert_eq!(
        server.post("/small", 1 << 20),
        200,
        "a size that is only announced takes nothing from the budget"
    );
}

#[test]
fn a_connection_without_a_handshake_is_ended() {
    let server = TestServer::start(Limits {
        handshake_timeout: SHORT,
        ..without_timeouts()
    });
    let started = Instant::now();
    for stream in [(); 10].map(|()| server.connect()) {
        assert_eq!(read_to_end(stream), "");
        assert!(started.elapsed() >= SHORT);
    }
    server.wait_for_refusals("timeout", 10);
}

#[test]
fn unfinished_headers_are_ended_and_an_idle_connection_is_kept_longer() {
    let server = TestServer::start(Limits {
        header_timeout: SHORT,
        ..without_timeouts()
    });
    let mut idle = server.send("");
    let started = Instant::now();
    for client in [(); 10].map(|()| server.send(HEAD)) {
        assert_eq!(read_to_end(client), "");
        assert!(started.elapsed() >= SHORT);
    }
    server.wait_for_refusals("timeout", 10);

    idle.write_all(request("/small", 1).as_bytes()).unwrap();
    assert_eq!(read_status(&mut idle), 200);
}

#[test]
fn an_unfinished_body_is_refused() {
    let server = TestServer::start(Limits {
        body_timeout: SHORT,
        ..without_timeouts()
    });
    let started = Instant::now();
    for client in [(); 10].map(|()| server.send(&start_of_large_body())) {
        let answer = read_to_end(client);
        assert!(started.elapsed() >= SHORT);
        assert!(answer.starts_with("HTTP/1.1 408"), "{answer}");
        assert!(answer.contains("connection: close"), "{answer}");
        assert!(answer.ends_with("within 0.2 seconds\n"), "{answer}");
    }
    server.wait_for_refusals("timeout", 10);
}

#[test]
fn an_idle_connection_is_closed_in_the_end() {
    let server = TestServer::start(Limits {
        idle_timeout: SHORT,
        ..without_timeouts()
    });
    let started = Instant::now();
    assert_eq!(read_to_end(server.send("")), "");
    assert!(started.elapsed() >= SHORT);
}

#[test]
fn a_request_that_drips_is_ended() {
    let server = TestServer::start(Limits {
        header_timeout: SHORT,
        body_timeout: SHORT,
        ..without_timeouts()
    });
    let started = Instant::now();
    let mut dripping = [
        server.send(&format!("{HEAD}x: ")),
        server.send(&format!("{HEAD}content-length: 100000\r\n\r\n")),
    ];
    until("both requests to be ended", || {
        for client in &mut dripping {
            client.write_all(b" ").ok();
        }
        server.refusals("timeout") == Some(2)
    });
    assert!(started.elapsed() >= SHORT);
}

#[test]
fn large_bodies_in_flight_are_refused_and_small_ones_are_not() {
    let limits = without_timeouts();
    let server = TestServer::start(limits);
    let mut unfinished = request("/small", limits.max_body_bytes);
    unfinished.pop();
    let holders = [(); 4].map(|()| server.send(&unfinished));

    // A request that came before the server had read all four bodies could take part of the budget,
    // and have a holder refused in its place.
    let charged = holders.len() * (limits.max_body_bytes - 1 - limits.uncharged_bytes);
    until("the server to read the bodies", || {
        server.free_bytes() == limits.max_bytes_in_flight - charged
    });
    assert_eq!(server.post("/small", 1 << 20), 503);
    assert_eq!(server.refusals("busy"), Some(1));
    assert_eq!(server.post("/small", SMALL), 200);

    drop(holders);
    until("the budget to come back", || {
        server.free_bytes() == limits.max_bytes_in_flight
    });
    assert_eq!(server.post("/small", 1 << 20), 200);
}

#[test]
fn unread_answers_count_against_the_budget() {
    let limits = without_timeouts();
    let server = TestServer::start(limits);
    let mut unread = Vec::new();
    for _ in 0..limits.max_bytes_in_flight / LARGE_ANSWER_BYTES {
        let mut client = server.send(&request("/large", 1));
        assert_eq!(read_status(&mut client), 200);
        unread.push(client);
    }
    assert_eq!(server.post("/large", 1), 503);
    assert_eq!(server.refusals("busy"), Some(1));
    assert_eq!(server.post("/small", SMALL), 200);

    drop(unread);
    until("the budget to come back", || {
        server.free_bytes() == limits.max_bytes_in_flight
    });
    assert_eq!(server.post("/large", 1), 200);
}

#[test]
fn an_answer_is_given_up_though_its_client_takes_a_byte_now_and_then() {
    let limits = Limits {
        write_timeout: SHORT,
        ..without_timeouts()
    };
    let server = TestServer::start(limits);
    let started = Instant::now();
    let mut slow_readers = [(); 4].map(|()| server.send(&request("/large", 1)));
    until("every connection to be ended", || {
        for client in &mut slow_readers {
            client.sock.read_exact(&mut [0]).ok();
        }
        server.refusals("timeout") == Some(slow_readers.len())
    });
    assert!(started.elapsed() >= SHORT);
    until("the budget to come back", || {
        server.free_bytes() == limits.max_bytes_in_flight
    });
}

#[test]
fn connections_and_requests_beyond_their_limits_are_refused() {
    let server = TestServer::start(Limits {
        max_connections: 2,
        max_requests_in_flight: 1,
        ..without_timeouts()
    });
    let [mut first, mut second] = [server.send(""), server.send("")];
    assert_eq!(read_to_end(server.connect()), "");
    server.wait_for_refusals("too_many_connections", 1);

    let in_flight = server.limiter.start_request().ok().unwrap();
    first.write_all(request("/small", 1).as_bytes()).unwrap();
    assert_eq!(read_status(&mut first), 503);
    drop(in_flight);
    second.write_all(request("/small", 1).as_bytes()).unwrap();
    assert_eq!(read_status(&mut second), 200);
}

#[test]
fn oversized_headers_are_refused() {
    let server = TestServer::start(without_timeouts());
    let mut client = server.send(&format!("{HEAD}x: {}\r\n\r\n", "x".repeat(70_000)));
    assert_eq!(read_status(&mut client), 431);
}
