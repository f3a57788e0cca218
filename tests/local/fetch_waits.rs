//! A fetch that waits through passing faults, for as long as `fetch-timeout` says.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use op_contract::failure_codes::SERVER_ERROR;
use op_contract::pod_output;

use crate::app_pod::AppPod;
use crate::support::assert_mentions;
use crate::support::connect::Connect;
use crate::support::mock::Reply;
use crate::support::resolvers::account_with;
use crate::volume::LOOPBACK;

const ENV: [(&str, &str); 1] = [("A", "op://v/i/f")];

fn connect_that_is_down_for(time: Duration) -> Connect {
    let back = Instant::now() + time;
    Connect::with_faults(LOOPBACK, None, &account_with(&[ENV[0].1]), move |_| {
        (Instant::now() < back).then(|| Reply::status(503))
    })
}

#[test]
fn by_default_it_outlasts_half_a_minute_and_logs_the_cause_once() {
    let connect = connect_that_is_down_for(Duration::from_secs(33));
    let ran = AppPod::with_connect(&connect.url, &ENV, &[]).fetch();
    assert_eq!(ran.code, Some(0), "{ran:?}");
    let message = "waiting for up to 15m, as the server answers 503";
    assert_eq!(ran.err.matches(message).count(), 1, "{ran:?}");
    let cause = pod_output::cause_of_wait(&ran.err).unwrap();
    assert_eq!(cause.code, SERVER_ERROR);
}

#[test]
fn the_setting_ends_the_wait() {
    for (timeout, attempts) in [("0s", 1..=1), ("2s", 2..=5)] {
        let connect = connect_that_is_down_for(Duration::from_mins(1));
        let app = AppPod::with_connect(&connect.url, &ENV, &[("fetch-timeout", timeout)]);
        assert_mentions(&app.fetch().failure(), &["cannot fetch", "answers 503"]);
        assert!(attempts.contains(&connect.paths().len()), "{timeout}");
    }
}

#[test]
fn its_last_attempt_is_at_the_end_of_the_time() {
    // The attempt before the last is after 3.75 seconds.
    let connect = connect_that_is_down_for(Duration::from_secs(6));
    let app = AppPod::with_connect(&connect.url, &ENV, &[("fetch-timeout", "6s")]);
    app.fetch().ok();
}

#[test]
fn a_request_that_hangs_is_made_again() {
    let requests = AtomicUsize::new(0);
    let connect = Connect::with_faults(LOOPBACK, None, &account_with(&[ENV[0].1]), move |_| {
        if requests.fetch_add(1, SeqCst) == 0 {
            std::thread::sleep(Duration::from_secs(50));
        }
        None
    });
    let ran = AppPod::with_connect(&connect.url, &ENV, &[]).fetch();
    assert_eq!(ran.code, Some(0), "{ran:?}");
    assert_mentions(&ran.err, &["as Connect did not answer within 30 seconds"]);
}

/// Answers every request with 503, and keeps the connection unless the request says otherwise.
fn refuse_each_request(mut stream: TcpStream) {
    let reader = BufReader::new(stream.try_clone().unwrap());
    let mut is_last = false;
    for line in reader.lines().map_while(Result::ok) {
        is_last |= line == "connection: close";
        if line.is_empty() {
            let answer = b"HTTP/1.1 503 X\r\ncontent-length: 0\r\n\r\n";
            if stream.write_all(answer).is_err() || is_last {
                return;
            }
        }
    }
}

#[test]
fn it_does_not_stay_on_the_connection_of_a_broken_replica() {
    let listener = TcpListener::bind((LOOPBACK, 0)).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let connections = Arc::new(AtomicUsize::new(0));
    let counter = connections.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            counter.fetch_add(1, SeqCst);
            std::thread::spawn(|| refuse_each_request(stream));
        }
    });
    let app = AppPod::with_connect(&url, &ENV, &[("fetch-timeout", "5s")]);
    assert_mentions(&app.fetch().failure(), &["answers 503"]);
    assert!(connections.load(SeqCst) > 1);
}
