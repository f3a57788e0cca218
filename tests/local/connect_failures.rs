//! A Connect server that is starting, broken or no Connect server at all.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;

use crate::app_pod::AppPod;
use crate::support::assert_mentions;
use crate::support::connect::{Connect, id_of};
use crate::support::doubles::reference_to;
use crate::support::mock::Reply;
use crate::support::parallel::in_parallel;
use crate::support::resolvers::account_with;
use crate::volume::LOOPBACK;

const ENV: [(&str, &str); 1] = [("A", "op://v/i/f")];
/// Gives each request, and the wait for a server, 2 seconds.
const SHORT: [&str; 2] = ["--time-limit", "8"];

/// Answers `reply` on the routes that hold `route`.
fn broken(route: &'static str, reply: impl Fn() -> Reply + Send + Sync + 'static) -> Connect {
    let account = account_with(&["op://v/i/f", &reference_to([0xff])]);
    Connect::with_faults(LOOPBACK, None, &account, move |request| {
        request.path.contains(route).then(&reply)
    })
}

/// A server that gives `write` each connection, once its request has come.
fn raw(write: fn(&mut TcpStream) -> std::io::Result<()>) -> String {
    let listener = TcpListener::bind((LOOPBACK, 0)).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            write(&mut stream).ok();
        }
    });
    url
}

#[test]
fn it_waits_only_for_what_can_get_better() {
    let cases = [
        (&[503, 500, 502][..], None, 6),
        // An old server may answer its very first request with 401.
        (&[401], None, 4),
        (&[401, 401], Some("refuses the token"), 2),
        (&[200, 503, 401], None, 5),
        (&[503, 401, 401], Some("refuses the token"), 3),
        (&[200, 401], Some("refuses the token"), 2),
        (&[200, 200, 503], None, 4),
        (&[200, 403, 403], Some("outside the token's scope"), 3),
        (&[404], Some("answers 404; check connect-host"), 1),
        (&[429], None, 4),
        (&[407], Some("proxy refuses"), 1),
    ];
    in_parallel(cases, |(statuses, cause, requests)| {
        let count = AtomicUsize::new(0);
        let connect = Connect::with_faults(LOOPBACK, None, &account_with(&[ENV[0].1]), move |_| {
            statuses
                .get(count.fetch_add(1, SeqCst))
                .filter(|status| **status != 200)
                .copied()
                .map(Reply::status)
        });
        let ran = AppPod::with_connect(&connect.url, &ENV, &[]).fetch();
        assert_eq!(
            (ran.code == Some(0), connect.paths().len()),
            (cause.is_none(), requests),
            "{statuses:?}: {ran:?}"
        );
        assert_mentions(&ran.err, cause.as_slice());
    });
}

#[test]
fn it_gives_up_in_the_stated_time_and_blames_no_variable() {
    let syncing = broken("/vaults", || Reply::status(503));
    // Nothing listens on port 1.
    let cases = [
        (&*syncing.url, "has not synced"),
        ("http://127.0.0.1:1", "at 127.0.0.1:1: Connection refused"),
    ];
    in_parallel(cases, |(url, cause)| {
        let message = AppPod::with_connect(url, &ENV, &[])
            .fetch_with_flags(&SHORT)
            .failure();
        assert_mentions(
            &message,
            &["waiting for up to 2s, as ", "cannot fetch secrets: ", cause],
        );
    });
    assert!(
        (1..=5).contains(&syncing.paths().len()),
        "{:?}",
        syncing.paths()
    );
}

#[test]
fn that_time_is_for_all_requests_together() {
    // Each route recovers soon enough by itself, but the waits for all routes together pass the
    // limit.
    let count = AtomicUsize::new(0);
    let connect = Connect::with_faults(LOOPBACK, None, &account_with(&[ENV[0].1]), move |_| {
        (count.fetch_add(1, SeqCst) % 4 != 3).then(|| Reply::status(503))
    });
    let message = AppPod::with_connect(&connect.url, &ENV, &[])
        .fetch_with_flags(&SHORT)
        .failure();
    assert_eq!(message.matches("waiting for up to").count(), 1, "{message}");
}

#[test]
fn a_restart_asks_at_once() {
    let count = AtomicUsize::new(0);
    let connect =
        Connect::with_faults(LOOPBACK, None, &account_with(&[ENV[0].1]), move |request| {
            (request.path.contains("/items/") && count.fetch_add(1, SeqCst) < 3)
                .then(|| Reply::status(404))
        });
    let app = AppPod::with_connect(&connect.url, &ENV, &[]);
    for _ in 0..3 {
        assert_mentions(&app.fetch().failure(), &["no such item"]);
    }
    app.fetch().ok();
    assert_eq!(app.files(), ["..values"]);
}

#[test]
fn credentials_that_cannot_work_are_named() {
    let connect = Connect::start(LOOPBACK, &account_with(&[ENV[0].1]));
    let fetch = |name: &str, value: &str| {
        AppPod::with_connect(&connect.url, &[ENV[0], (name, value)], &[]).fetch()
    };
    for (name, value, cause) in [
        ("OP_CONNECT_TOKEN", "", "no Connect token"),
        (
            "OP_CONNECT_TOKEN",
            "test-t0ken\r\nX-Other: header",
            "refuses the token",
        ),
        ("OP_CONNECT_HOST", "", "set connect-host"),
        ("OP_CONNECT_HOST", "localhost:1", "must be a URL"),
        (
            "OP_CONNECT_HOST",
            "http://ann:s3cret@127.0.0.1:1",
            "no login",
        ),
        ("OP_CONNECT_HOST", "http://127.0.0.1:1/?a=", "must be a URL"),
    ] {
        assert_mentions(
            &fetch(name, value).failure(),
            &["cannot fetch secrets: ", cause],
        );
    }
    assert_eq!(connect.paths(), [""; 0]);
    assert_mentions(
        &fetch("OP_CONNECT_TOKEN", "expired-t0ken").failure(),
        &["refuses the token"],
    );
    fetch("OP_CONNECT_TOKEN", " test-t0ken\r\n").ok();
    fetch("OP_CONNECT_HOST", &format!("{}/\n", connect.url)).ok();
    AppPod::with_connect("", &[("PLAIN", "no reference")], &[])
        .fetch()
        .ok();
}

#[test]
fn a_reply_that_is_not_connects_is_refused_and_not_quoted() {
    for (route, body) in [
        ("/vaults", "<html>s3cret</html>"),
        ("/vaults", ""),
        ("/vaults", r#"{"id":"s3cret"}"#),
        ("/vaults", r#"[{"id":"../../s3cret","name":"v"}]"#),
        ("filter", r#"["s3cret"]"#),
        ("/items/", "{}"),
        ("/items/", r#"{"id":"i","fields":"s3cret"}"#),
        (
            "/items/",
            r#"{"id":"i","files":[{"id":"f?s3cret","name":"f"}]}"#,
        ),
    ] {
        let body = body.replace(r#""i""#, &format!("{:?}", id_of("i")));
        let connect = broken(route, {
            let body = body.clone();
            move || Reply::ok(body.clone())
        });
        assert_mentions(
            &AppPod::with_connect(&connect.url, &ENV, &[])
                .fetch()
                .failure(),
            &["not the JSON that Connect"],
        );
        assert!(
            (1..=3).contains(&connect.paths().len())
                && !connect.paths().concat().contains("s3cret"),
            "{body}"
        );
    }
    let other = raw(|stream| stream.write_all(b"SSH-2.0-s3cret\r\n"));
    assert_mentions(
        &AppPod::with_connect(&other, &ENV, &[]).fetch().failure(),
        &["does not speak HTTP"],
    );
}

#[test]
fn a_reply_past_its_limit_is_refused() {
    let long =
        |mebibytes: usize| json!([{"id": "a", "name": "x".repeat(mebibytes << 20)}]).to_string();
    let many = |count: usize| json!(vec![json!({"id": "a"}); count]);
    for (route, body, cause) in [
        ("/vaults", long(2), "the list of vaults"),
        ("filter", long(8), "the list of items"),
        ("filter", many(2001).to_string(), "the list of items"),
        (
            "/items/",
            json!({"id": "a", "fields": many(2001)}).to_string(),
            "the item, at over",
        ),
        (
            "/items/",
            json!({"id": "a", "other": long(2)}).to_string(),
            "the item, at over",
        ),
        (
            "/items/",
            json!({"id": id_of("hex"), "files": [{"id": "a", "name": "ff", "size": 9 << 20}]})
                .to_string(),
            "the attachment",
        ),
        ("/content", long(8), "the attachment"),
    ] {
        let connect = broken(route, move || Reply::ok(body.clone()));
        let app = AppPod::with_connect(&connect.url, &[], &[("file.big", &reference_to([0xff]))]);
        let message = app.fetch().failure();
        assert_mentions(&message, &[cause, "larger than"]);
        assert_eq!(app.files(), ["..failed"]);
    }
    let endless = raw(|stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n[")?;
        (0..10_000).try_for_each(|_| stream.write_all(&[b' '; 10_000]))
    });
    assert_mentions(
        &AppPod::with_connect(&endless, &ENV, &[]).fetch().failure(),
        &["larger than"],
    );
}

#[test]
fn a_reply_that_is_slow_or_cut_short_says_so() {
    let silent = raw(|_| {
        std::thread::sleep(Duration::from_secs(20));
        Ok(())
    });
    let dripping = raw(|stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n[")?;
        for _ in 0..200 {
            std::thread::sleep(Duration::from_millis(100));
            stream.write_all(b" ")?;
        }
        Ok(())
    });
    let short_of_its_length =
        raw(|stream| stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n[]"));
    let with_no_length =
        raw(|stream| stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n[{\"id\":\"s3cret"));
    let cases = [
        (silent, "did not answer within 2 seconds"),
        (dripping, "did not answer within 2 seconds"),
        (short_of_its_length, "cut short"),
        (with_no_length, "cut short"),
    ];
    in_parallel(cases, |(url, cause)| {
        assert_mentions(
            &AppPod::with_connect(&url, &ENV, &[])
                .fetch_with_flags(&SHORT)
                .failure(),
            &[cause],
        );
    });
}
