//! A fetch that fails: what it says, and what it costs.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::time::Duration;

use crate::app_pod::AppPod;
use crate::support::assert_mentions;
use crate::support::doubles::OP;
use crate::support::parallel::in_parallel;
use crate::volume::{OnePassword, TOKEN};

const GOOD: [(&str, &str); 3] = [
    ("A", "op://v/i/a"),
    ("B", "op://v/other/b"),
    ("Z", "x{{ op://w/i/z }}"),
];
/// The longest that the kubelet waits before it restarts a container.
const RESTART: Duration = Duration::from_mins(5);

/// Makes the last failure seem older. The fetch reads its time from the file `..failed`.
fn let_pass(app: &AppPod, time: Duration) {
    let record = File::options()
        .write(true)
        .open(app.path("..failed"))
        .unwrap();
    record
        .set_modified(record.metadata().unwrap().modified().unwrap() - time)
        .unwrap();
}

/// In a day of failures, the fetch must ask at least once an hour, and spend under 100 requests.
#[track_caller]
fn assert_cost_of_a_day(server: &OnePassword) {
    let (calls, cost) = (server.calls().len(), server.cost());
    assert!(
        calls >= 24 && (24..100).contains(&cost),
        "{calls} calls cost {cost}"
    );
}

#[test]
fn the_variable_is_found_from_what_op_names_with_no_extra_call() {
    for (reference, cause) in [
        ("op://v/missing/f", "no such item"),
        (
            "op://v/missing item/section/f?attribute=otp",
            "no such item",
        ),
        ("op://v/missing too many requests/f", "no such item"),
        ("op://v/twice/f", "several items"),
        ("op://missing/i/a", "no such vault"),
        ("op://v/i/missing", "no such field"),
        ("op://v/i/section/missing", "no such field"),
        ("op://v/hôte/f", "use its id"),
        ("op://v/i/a?atribute=otp", "malformed"),
    ] {
        let server = OnePassword::answering(&[200]);
        let env = [&GOOD[..], &[("BAD", reference), TOKEN, server.proxy()]].concat();
        let app = AppPod::new(&env, &[]);
        let message = app.fetch().failure();
        assert_mentions(&message, &["cannot fetch variable BAD: ", cause]);
        assert_eq!(
            (server.calls().len(), app.files()),
            (1, vec!["..failed".into()]),
            "{reference}"
        );
    }
    let alike = [
        ("ONE", "op://v/missing/a"),
        ("TWO", "op://w/missing/b"),
        ("LONGER", "op://x/missing-not/c"),
        TOKEN,
    ];
    let message = AppPod::new(&alike, &[]).fetch().failure();
    assert_mentions(&message, &["cannot fetch variable ONE or variable TWO: "]);
    let message = AppPod::new(&[TOKEN], &[("file.key", "op://v/missing/f")])
        .fetch()
        .failure();
    assert_mentions(
        &message,
        &["cannot fetch file key: ", "could not find item missing"],
    );
}

#[test]
fn a_fault_that_no_reference_causes_blames_none_and_makes_no_extra_call() {
    for (token, statuses, cause) in [
        ("expired-t0ken", &[200][..], "refuses the token"),
        (TOKEN.1, &[503], "(503) the server is not ready"),
        (TOKEN.1, &[500, 200], "(500) Internal Server Error"),
        (TOKEN.1, &[429], "rate limit is used up"),
    ] {
        let server = OnePassword::answering(statuses);
        let message = AppPod::new(
            &[&GOOD[..], &[(TOKEN.0, token), server.proxy()]].concat(),
            &[],
        )
        .fetch()
        .failure();
        assert!(
            message.contains(cause) && !message.contains("variable ") && !message.contains(token),
            "{message}"
        );
        assert_eq!(server.calls().len(), 1, "{message}");
    }
    // Nothing listens on port 1.
    let unreachable = [TOKEN, ("HTTPS_PROXY", "http://127.0.0.1:1")];
    let message = AppPod::new(&unreachable, &[("file.innocent", "op://v/i/f")])
        .fetch()
        .failure();
    assert!(
        message.contains("cannot reach 1Password") && !message.contains("innocent"),
        "{message}"
    );
}

#[test]
fn connect_is_waited_for_only_while_it_may_be_syncing() {
    let cases = [
        ("test-c", "op://v/i/a", &[503, 500, 200][..], true, 3),
        ("test-c", "op://v/i/a", &[429], false, 1),
        ("test-c", "op://v/missing/a", &[200], false, 1),
        // An old server may answer its very first request with 401.
        ("test-c", "op://v/i/a", &[401, 200], true, 2),
        ("wrong", "op://v/i/a", &[200], false, 2),
    ];
    in_parallel(cases, |(token, reference, statuses, succeeds, calls)| {
        let server = OnePassword::answering(statuses);
        let env = [
            GOOD[1],
            ("A", reference),
            ("OP_CONNECT_HOST", &server.url),
            ("OP_CONNECT_TOKEN", token),
        ];
        let ran = AppPod::new(&env, &[]).fetch();
        assert_eq!(
            (ran.code == Some(0), server.calls().len()),
            (succeeds, calls),
            "{statuses:?}: {}",
            ran.err
        );
    });
}

#[test]
fn op_is_given_a_time_limit() {
    // On a busy machine, a short limit can pass before `op` has made its call.
    for seconds in ["1", "4", "16"] {
        let server = OnePassword::new(|| {
            std::thread::sleep(Duration::from_mins(1));
            200
        });
        let env = [
            GOOD[0],
            ("OP_CONNECT_HOST", &server.url),
            ("OP_CONNECT_TOKEN", "test-c"),
        ];
        let ran = AppPod::new(&env, &[]).fetch_with_flags(&["--time-limit", seconds]);
        assert_mentions(&ran.failure(), &["op did not answer in time"]);
        if !server.calls().is_empty() {
            assert_eq!(server.calls().len(), 1, "it is not tried again");
            return;
        }
    }
    panic!("op never made its call");
}

#[test]
fn notices_do_not_crowd_out_the_error() {
    let app = AppPod::new(&[("A", "op://v/missing/f"), TOKEN], &[]);
    let notices = "echo 'A new version of 1Password CLI is available.' >&2\n".repeat(20);
    let op = app
        .volume()
        .script(&format!("{notices}exec {} \"$@\"", OP.display()));
    let message = app.fetch_with_flags(&["--op", &op]).failure();
    assert_mentions(
        &message,
        &["op said: could not resolve item UUID for item missing"],
    );
    assert!(
        !message.contains("new version") && !message.contains("non-standard"),
        "{message}"
    );

    let killed = app.volume().script("kill -KILL $$");
    assert_mentions(
        &AppPod::new(&[GOOD[0], TOKEN], &[])
            .fetch_with_flags(&["--op", &killed])
            .failure(),
        &["SIGKILL"],
    );
}

#[test]
fn a_proxys_password_is_redacted_and_a_plain_variable_is_not() {
    let proxy = ("HTTPS_PROXY", "http://ann:PRIVATE@proxy");
    let app = AppPod::new(&[GOOD[0], TOKEN, proxy], &[]);
    let op = app
        .volume()
        .script("echo '[ERROR] proxyconnect tcp: user ann, password PRIVATE' >&2; exit 1");
    let message = app.fetch_with_flags(&["--op", &op]).failure();
    assert_mentions(
        &message,
        &["proxyconnect tcp: user ann, password <HTTPS_PROXY>"],
    );

    let coincidence = AppPod::new(
        &[("A", "op://v/missing/f"), ("USER", "missing"), TOKEN],
        &[],
    )
    .fetch()
    .failure();
    assert_mentions(&coincidence, &["could not find item missing"]);
}

#[test]
fn a_day_of_crashing_costs_under_100_requests_and_a_mended_item_is_found_within_the_hour() {
    let bad = "op://v/mended/f";
    let many: Vec<(String, String)> = (0..50)
        .map(|index| (format!("V{index}"), format!("op://v/i{index}/f")))
        .collect();
    for (variable, file, template) in [
        (bad, "op://v/i/f", "plain"),
        ("op://v/i/c", bad, "plain"),
        ("", "op://v/i/f", bad),
    ] {
        let status = Arc::new(AtomicU16::new(404));
        let answer = status.clone();
        let server = OnePassword::new(move || answer.load(Relaxed));
        let mut env = vec![("C", variable), TOKEN, server.proxy()];
        env.extend(many.iter().map(|(name, value)| (&**name, &**value)));
        let settings = [
            ("file.a", "op://v/i/f"),
            ("file.b", file),
            ("template.t", template),
        ];
        let app = AppPod::new(&env, &settings);

        for _ in 0..24 * 12 {
            assert_mentions(&app.fetch().failure(), &["could not find item mended"]);
            let_pass(&app, RESTART);
        }
        assert_cost_of_a_day(&server);

        // The worst moment to mend it is just after an attempt.
        let calls = server.calls().len();
        while server.calls().len() == calls {
            let_pass(&app, RESTART);
            assert_mentions(&app.fetch().failure(), &["delete the pod"]);
        }
        status.store(200, Relaxed);
        let restarts = (1..12).find(|_| {
            let_pass(&app, RESTART);
            app.fetch().code == Some(0)
        });
        assert!(restarts.is_some() && !app.files().contains(&"..failed".into()));
    }
}

#[test]
fn a_day_of_an_error_that_names_nothing_costs_under_100_requests_too() {
    let server = OnePassword::answering(&[500]);
    let many: Vec<(String, String)> = (0..50)
        .map(|index| (format!("V{index}"), format!("op://v/i{index}/f")))
        .collect();
    let mut env = vec![TOKEN, server.proxy()];
    env.extend(many.iter().map(|(name, value)| (&**name, &**value)));
    let app = AppPod::new(&env, &[]);
    assert!(
        !app.fetch().failure().contains("delete the pod"),
        "the pod may never restart it"
    );
    for _ in 0..24 * 12 {
        let_pass(&app, RESTART);
        app.fetch().failure();
    }
    assert_cost_of_a_day(&server);
}

fn after_four_failures(env: &[(&str, &str)]) -> AppPod {
    let app = AppPod::new(env, &[]);
    for _ in 0..4 {
        app.fetch().failure();
    }
    app
}

#[test]
fn a_restart_does_not_wait_if_asking_is_free_or_the_question_has_changed() {
    let outage = OnePassword::answering(&[503, 503, 503, 503, 200]);
    after_four_failures(&[GOOD[0], TOKEN, outage.proxy()])
        .fetch()
        .ok();

    let server = OnePassword::answering(&[404, 404, 404, 404, 200]);
    let connect = [
        ("A", "op://v/mended/f"),
        ("OP_CONNECT_HOST", &server.url),
        ("OP_CONNECT_TOKEN", "test-c"),
    ];
    after_four_failures(&connect).fetch().ok();

    for [reference, token] in [
        [GOOD[0], TOKEN],
        [("A", "op://v/mended/f"), (TOKEN.0, "test-wider")],
    ] {
        let server = OnePassword::answering(&[404, 200]);
        let mut app = after_four_failures(&[("A", "op://v/mended/f"), TOKEN, server.proxy()]);
        app.set_env(&[reference, token, server.proxy()]);
        app.fetch().ok();
    }
}
