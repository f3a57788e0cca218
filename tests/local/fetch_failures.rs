//! A fetch that fails: what it says, and what it costs.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::time::Duration;

use crate::support::assert_mentions;
use crate::volume::{OP, OnePassword, TOKEN, Volume};

const GOOD: [(&str, &str); 3] = [
    ("A", "op://v/i/a"),
    ("B", "op://v/other/b"),
    ("Z", "x{{ op://w/i/z }}"),
];
/// The longest that the kubelet waits before it restarts a container.
const RESTART: Duration = Duration::from_mins(5);

/// The time of the last attempt is that of its record.
fn let_pass(volume: &Volume, time: Duration) {
    let record = File::options()
        .write(true)
        .open(volume.path("..failed"))
        .unwrap();
    record
        .set_modified(record.metadata().unwrap().modified().unwrap() - time)
        .unwrap();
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
        let (volume, server) = (Volume::new(), OnePassword::answering(&[200]));
        let message = volume
            .fetch(
                &[&GOOD[..], &[("BAD", reference), TOKEN, server.proxy()]].concat(),
                &[],
            )
            .failure();
        assert_mentions(&message, &["cannot fetch variable BAD: ", cause]);
        assert_eq!(
            (server.calls().len(), volume.files()),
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
    let message = Volume::new().fetch(&alike, &[]).failure();
    assert_mentions(&message, &["cannot fetch variable ONE or variable TWO: "]);
    let message = Volume::new()
        .fetch(&[TOKEN], &["--file", "key", "op://v/missing/f"])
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
        let message = Volume::new()
            .fetch(
                &[&GOOD[..], &[(TOKEN.0, token), server.proxy()]].concat(),
                &[],
            )
            .failure();
        assert!(
            message.contains(cause) && !message.contains("variable ") && !message.contains(token),
            "{message}"
        );
        assert_eq!(server.calls().len(), 1, "{message}");
    }
    // Nothing listens on port 1.
    let unreachable = [TOKEN, ("HTTPS_PROXY", "http://127.0.0.1:1")];
    let message = Volume::new()
        .fetch(&unreachable, &["--file", "innocent", "op://v/i/f"])
        .failure();
    assert!(
        message.contains("cannot reach 1Password") && !message.contains("innocent"),
        "{message}"
    );
}

#[test]
fn connect_is_waited_for_only_while_it_may_be_syncing() {
    for (token, reference, statuses, succeeds, calls) in [
        ("test-c", "op://v/i/a", &[503, 500, 200][..], true, 3),
        ("test-c", "op://v/i/a", &[429], false, 1),
        ("test-c", "op://v/missing/a", &[200], false, 1),
        // An old server may answer its very first request with 401.
        ("test-c", "op://v/i/a", &[401, 200], true, 2),
        ("wrong", "op://v/i/a", &[200], false, 2),
    ] {
        let server = OnePassword::answering(statuses);
        let env = [
            GOOD[1],
            ("A", reference),
            ("OP_CONNECT_HOST", &server.url),
            ("OP_CONNECT_TOKEN", token),
        ];
        let ran = Volume::new().fetch(&env, &[]);
        assert_eq!(
            (ran.code == Some(0), server.calls().len()),
            (succeeds, calls),
            "{statuses:?}: {}",
            ran.err
        );
    }
}

#[test]
fn op_is_given_a_time_limit() {
    let server = OnePassword::new(|| {
        std::thread::sleep(Duration::from_secs(20));
        200
    });
    let env = [
        GOOD[0],
        ("OP_CONNECT_HOST", &server.url),
        ("OP_CONNECT_TOKEN", "test-c"),
    ];
    assert_mentions(
        &Volume::new().fetch(&env, &["--time-limit", "2"]).failure(),
        &["op did not answer in time"],
    );
    assert!(server.calls().len() <= 1, "it is not tried again");
}

#[test]
fn notices_do_not_crowd_out_the_error() {
    let volume = Volume::new();
    let notices = "echo 'A new version of 1Password CLI is available.' >&2\n".repeat(20);
    let op = volume.script(&format!("{notices}exec {} \"$@\"", OP.display()));
    let message = volume
        .fetch(&[("A", "op://v/missing/f"), TOKEN], &["--op", &op])
        .failure();
    assert_mentions(
        &message,
        &["op said: could not resolve item UUID for item missing"],
    );
    assert!(
        !message.contains("new version") && !message.contains("non-standard"),
        "{message}"
    );

    let killed = volume.script("kill -KILL $$");
    assert_mentions(
        &volume
            .fetch(&[GOOD[0], TOKEN], &["--op", &killed])
            .failure(),
        &["SIGKILL"],
    );
}

#[test]
fn values_that_may_come_from_a_secret_are_redacted() {
    let hidden = ("HIDDEN", "missing-PRIVATE");
    let layout = (
        "OP_LAUNCH_LAYOUT",
        r#"{"version":1,"env":[["A",[7,"HIDDEN",2]]],"args":[]}"#,
    );
    let composed = "op://v/missing-PRIVATE/f";
    for (env, arguments) in [
        (&[("A", composed), layout][..], &[][..]),
        (&[], &["--template", "t", "{{ op://v/${hidden}/f }}"]),
    ] {
        let message = Volume::new()
            .fetch(&[env, &[hidden, TOKEN]].concat(), arguments)
            .failure();
        assert!(
            message.contains("could not find item <HIDDEN>") && !message.contains("PRIVATE"),
            "{message}"
        );
    }
    let volume = Volume::new();
    let op =
        volume.script("echo '[ERROR] proxyconnect tcp: user ann, password PRIVATE' >&2; exit 1");
    let message = volume
        .fetch(
            &[GOOD[0], TOKEN, ("HTTPS_PROXY", "http://ann:PRIVATE@proxy")],
            &["--op", &op],
        )
        .failure();
    assert_mentions(
        &message,
        &["proxyconnect tcp: user ann, password <HTTPS_PROXY>"],
    );

    let coincidence = Volume::new()
        .fetch(
            &[("A", "op://v/missing/f"), ("USER", "missing"), TOKEN],
            &[],
        )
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
        (bad, "op://v/i/f", ""),
        ("op://v/i/c", bad, ""),
        ("", "op://v/i/f", bad),
    ] {
        let status = Arc::new(AtomicU16::new(404));
        let answer = status.clone();
        let (volume, server) = (
            Volume::new(),
            OnePassword::new(move || answer.load(Relaxed)),
        );
        let mut env = vec![("C", variable), TOKEN, server.proxy()];
        env.extend(many.iter().map(|(name, value)| (&**name, &**value)));
        let start = || {
            volume.fetch(
                &env,
                &[
                    "--file",
                    "a",
                    "op://v/i/f",
                    "--file",
                    "b",
                    file,
                    "--template",
                    "t",
                    template,
                ],
            )
        };

        for _ in 0..24 * 12 {
            assert_mentions(&start().failure(), &["could not find item mended"]);
            let_pass(&volume, RESTART);
        }
        assert!(server.cost() < 100, "{}", server.cost());

        // The worst moment to mend it is just after an attempt.
        let calls = server.calls().len();
        while server.calls().len() == calls {
            let_pass(&volume, RESTART);
            assert_mentions(&start().failure(), &["delete the pod"]);
        }
        status.store(200, Relaxed);
        let restarts = (1..12).find(|_| {
            let_pass(&volume, RESTART);
            start().code == Some(0)
        });
        assert!(restarts.is_some() && !volume.files().contains(&"..failed".into()));
    }
}

#[test]
fn a_day_of_an_error_that_names_nothing_costs_under_100_requests_too() {
    let (volume, server) = (Volume::new(), OnePassword::answering(&[500]));
    let many: Vec<(String, String)> = (0..50)
        .map(|index| (format!("V{index}"), format!("op://v/i{index}/f")))
        .collect();
    let mut env = vec![TOKEN, server.proxy()];
    env.extend(many.iter().map(|(name, value)| (&**name, &**value)));
    assert!(
        !volume.fetch(&env, &[]).failure().contains("delete the pod"),
        "the pod may never restart it"
    );
    for _ in 0..24 * 12 {
        let_pass(&volume, RESTART);
        volume.fetch(&env, &[]).failure();
    }
    assert!(server.cost() < 100, "{}", server.cost());
}

#[test]
fn a_restart_does_not_wait_if_asking_is_free_or_the_question_has_changed() {
    let fails_often = |volume: &Volume, env: &[(&str, &str)]| {
        for _ in 0..4 {
            volume.fetch(env, &[]).failure();
        }
    };
    let (volume, outage) = (
        Volume::new(),
        OnePassword::answering(&[503, 503, 503, 503, 200]),
    );
    fails_often(&volume, &[GOOD[0], TOKEN, outage.proxy()]);
    volume.fetch(&[GOOD[0], TOKEN, outage.proxy()], &[]).ok();

    let (volume, server) = (
        Volume::new(),
        OnePassword::answering(&[404, 404, 404, 404, 200]),
    );
    let connect = [
        ("A", "op://v/mended/f"),
        ("OP_CONNECT_HOST", &server.url),
        ("OP_CONNECT_TOKEN", "test-c"),
    ];
    fails_often(&volume, &connect);
    volume.fetch(&connect, &[]).ok();

    for mended in [
        [GOOD[0], TOKEN],
        [("A", "op://v/mended/f"), (TOKEN.0, "test-wider")],
    ] {
        let (volume, server) = (Volume::new(), OnePassword::answering(&[404, 200]));
        fails_often(&volume, &[("A", "op://v/mended/f"), TOKEN, server.proxy()]);
        volume
            .fetch(&[mended[0], mended[1], server.proxy()], &[])
            .ok();
    }
}
