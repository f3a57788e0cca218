//! Stated limits. `make bench` measures the memory that they bound.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::support::raw::{HEAD, connect, connector, request};
use crate::support::server::{Server, review};
use crate::support::shapes::amplifying;
use crate::support::{assert_mentions, key, pod, until};

/// All that comes until the server closes the connection.
fn rest(mut stream: impl Read) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

fn usual() -> Value {
    pod("inject: '*'", "containers: [{name: app, command: [/app]}]")
}

#[test]
fn a_thousand_stalled_connections_block_nobody_and_are_ended() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let server = Server::start(&[]);
    let open = connector(&server);
    let mut idle = open("");
    let silent: Vec<_> = (0..400).map(|_| connect(&server.address)).collect();
    let in_headers: Vec<_> = (0..300).map(|_| open(HEAD)).collect();
    let in_body: Vec<_> = (0..300)
        .map(|_| open(&format!("{HEAD}content-length: 8000000\r\n\r\n{{")))
        .collect();
    server.inject(&usual());

    assert!(silent.into_iter().all(|stream| rest(stream).is_empty()));
    assert!(in_headers.into_iter().all(|stream| rest(stream).is_empty()));
    assert!(in_body.into_iter().all(|stream| {
        let answer = rest(stream);
        answer.starts_with("HTTP/1.1 408") && answer.contains("connection: close")
    }));
    assert_mentions(
        &server.admin("/metrics").1,
        &["op_injector_refusals_total{reason=\"timeout\"} 1000\n"],
    );
    write!(idle, "{HEAD}connection: close\r\n\r\n").unwrap();
    assert!(
        rest(idle).starts_with("HTTP/1.1 400"),
        "an idle connection is kept longer"
    );
}

#[test]
fn large_bodies_in_flight_are_refused_and_usual_pods_are_not() {
    let server = Server::start(&[]);
    let open = connector(&server);
    let unfinished = format!(
        "{HEAD}content-length: {}\r\n\r\n{}",
        8 << 20,
        " ".repeat((8 << 20) - 1)
    );
    let holding: Vec<_> = (0..4).map(|_| open(&unfinished)).collect();
    let large = || {
        server
            .post("/inject", "application/json", " ".repeat(1 << 20))
            .0
    };
    until("the budget to be used up", || {
        large() == 503 || server.admin("/metrics").1.contains("\"busy\"")
    });
    server.inject(&usual());
    drop(holding);
    until("the budget to come back", || large() == 400);
    assert!(
        rest(open(&format!("{HEAD}x: {}\r\n\r\n", "x".repeat(70_000)))).starts_with("HTTP/1.1 431")
    );
}

#[test]
fn oversized_pods_are_denied_with_the_limit() {
    let server = Server::start(&[]);
    let deep = review(&usual()).to_string().replace(
        "\"spec\":{",
        &format!("\"spec\":{{\"x\":{}{},", "[".repeat(5000), "]".repeat(5000)),
    );
    assert_mentions(
        &server.post("/inject", "application/json", deep).1,
        &["705ab4f5", "\"allowed\":false", "256 levels"],
    );

    let containers = |count: usize| {
        (0..count)
            .map(|index| json!({"name": format!("c{index}"), "command": ["x"]}))
            .collect::<Value>()
    };
    let mut wide = usual();
    wide["spec"]["containers"][0]["args"] = vec![""; 300_000].into();
    assert_mentions(&server.denial(&wide), &["250,000 values"]);
    wide["spec"]["containers"] = containers(1001);
    assert_mentions(&server.denial(&wide), &["1000 containers"]);

    wide["spec"]["containers"] = containers(100);
    for index in 0..400 {
        wide["metadata"]["annotations"][key(&format!("env.V{index}"))] = "value".into();
    }
    assert_mentions(&server.denial(&wide), &["1.5 MiB", "scope settings"]);

    let mut named = usual();
    named["spec"]["containers"][0]["name"] = "n".repeat(64).into();
    assert_mentions(&server.denial(&named), &["63 characters"]);

    let mut composed = pod(
        "inject: app, mode: isolated",
        "containers: [{name: app, command: [x]}]",
    );
    composed["spec"]["containers"][0]["env"] = json!([{"name": "A", "value": "op://v/i/f"}, {"name": "B", "value": "$(A)".repeat(40_000)}]);
    assert_mentions(&server.denial(&composed), &["$(VAR) too often"]);

    let mut copied = pod(
        "inject: app, mode: isolated",
        "containers: [{name: app, command: [x]}]",
    );
    copied["spec"]["containers"][0]["env"] = (0..8)
        .map(|index| json!({"name": format!("V{index}"), "value": "[{,".repeat(35_000)}))
        .collect();
    assert_mentions(&server.denial(&copied), &["1.5 MiB"]);
    copied["metadata"]["annotations"][key("mode")] = "run".into();
    server.inject(&copied);
}

#[test]
fn answers_that_are_never_read_count_against_the_budget_and_are_given_up() {
    let (server, body) = (Server::start(&[]), amplifying());
    let open = connector(&server);
    let mut unread: Vec<_> = (0..24).map(|_| open(&request(&body))).collect();
    until("the budget to be used up", || server.refusals("busy") > 0);
    server.inject(&usual());
    until(
        "every connection to be ended, though each takes a byte now and then",
        || {
            for stream in &mut unread {
                stream.sock.read_exact(&mut [0]).ok();
            }
            server.refusals("busy") + server.refusals("timeout") == unread.len()
        },
    );
    until("the budget to come back", || {
        server.post("/inject", "application/json", body.clone()).0 == 200
    });
}

#[test]
fn a_request_that_drips_is_ended() {
    let server = Server::start(&[]);
    let open = connector(&server);
    let mut dripping = [
        open(&format!("{HEAD}x: ")),
        open(&format!("{HEAD}content-length: 100000\r\n\r\n")),
    ];
    until("both to be ended", || {
        for stream in &mut dripping {
            stream.write_all(b" ").ok();
        }
        server.refusals("timeout") == 2
    });
}

/// The costly ones are complete before the others begin, and would take both workers.
#[test]
fn ordinary_reviews_and_health_checks_overtake_costly_ones() {
    let server = Server::start(&[]);
    let mut costly = pod(
        "inject: '*', mode: isolated, service-account-secret: op",
        "{}",
    );
    costly["spec"]["containers"] = (0..200)
        .map(|index| json!({"name": format!("c{index}"), "command": ["x"]}))
        .collect();
    for index in 0..30 {
        costly["metadata"]["annotations"][key(&format!("env.V{index}"))] = "$(V0)".into();
    }
    let (open, body) = (connector(&server), review(&costly).to_string());
    let mut waiting: Vec<_> = (0..60).map(|_| open("")).collect();
    for stream in &mut waiting {
        stream.write_all(request(&body).as_bytes()).unwrap();
    }
    for _ in 0..3 {
        server.inject(&usual());
        assert_eq!(server.admin("/healthz").0, 200);
    }
    let metrics = server.admin("/metrics").1;
    let answered = metrics.lines().find_map(|line| {
        line.strip_prefix("op_injector_admission_duration_seconds_count{webhook=\"inject\"} ")
    });
    assert!(
        answered.unwrap().parse::<usize>().unwrap() < 40,
        "{metrics}"
    );
}
