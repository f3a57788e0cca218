use super::{
    RefreshFailure, fetch_notes, helper_failure, launch_failure, message_for_people, read_op_error,
    recorded_failure, refresh_failure,
};
use crate::diagnostic::{Code, Diagnostic};
use crate::failure_codes as codes;
use crate::log_record::LogRecord;

const NO_ITEM_IN_0_2_0: &str = "op-launch: cannot fetch variable BAD: the vault has no such item; \
    check its name, or use its id. op said: could not resolve item UUID for item missing: \
    could not find item missing in vault v\n\
    To spare the service account's quota, the next attempt is in about 10 min. \
    To ask now, delete the pod.\n";

fn record(code: Code, cause: &str) -> String {
    LogRecord::Failure(Diagnostic::new(code, cause)).encode()
}

#[test]
fn a_record_beats_the_words_beside_it() {
    let line = record(codes::RATE_LIMITED, "new words");
    let expected = Some(Diagnostic::new(codes::RATE_LIMITED, "new words"));
    assert_eq!(
        helper_failure(&format!("{NO_ITEM_IN_0_2_0}{line}\n")),
        expected
    );
    assert_eq!(launch_failure(&format!("{line}\nreworded\n")), expected);
}

#[test]
fn no_part_of_a_record_is_shown_wherever_the_kubelet_cuts_it() {
    let line = record(codes::NO_SUCH_ITEM, "the vault has no such item");
    for length in 0..=line.len() {
        let message = format!("{NO_ITEM_IN_0_2_0}{}", &line[..length]);
        assert_eq!(message_for_people(&message), NO_ITEM_IN_0_2_0.trim());
        assert_eq!(helper_failure(&message).unwrap().code, codes::NO_SUCH_ITEM);
    }
}

#[test]
fn no_part_of_a_record_is_shown_where_the_end_of_a_log_starts() {
    let line = record(codes::UNREACHABLE, "cause");
    let failing = LogRecord::RefreshFailing.encode();
    for start in 0..line.len() {
        let message = format!("{}\nthe message\n{failing}\n", &line[start..]);
        assert_eq!(message_for_people(&message), "the message");
    }
}

#[test]
fn a_forged_record_gives_plain_and_bounded_text() {
    let words = format!("a\nfault\u{1b}{}", "x".repeat(10_000));
    let forged = Diagnostic::new(Code::new("Bad\ncode"), &words)
        .in_container("other")
        .with_remedy(&words)
        .with_detail(&words);
    let failure = recorded_failure(&LogRecord::Failure(forged).encode()).unwrap();
    assert_eq!(failure.code, codes::FETCH_FAILED);
    assert_eq!(failure.container, None);
    for text in [
        failure.cause,
        failure.remedy.unwrap(),
        failure.detail.unwrap(),
    ] {
        assert!(text.starts_with("a fault x"));
        assert_eq!(text.len(), 4096);
    }

    let later = Code::new("of-a-later-release");
    let failure = recorded_failure(&record(later.clone(), "cause")).unwrap();
    assert_eq!(failure.code, later);
}

#[test]
fn an_app_that_went_on_has_no_launch_failure() {
    let line = record(codes::LAUNCH_FAILED, "cause");
    for log in [
        format!("{line}\nop-launch: cause\nthe app's own line\n"),
        "the app cannot fetch x: PRIVATE; sorry\n".to_owned(),
        "op-launch: files have changed; sent HUP\n".to_owned(),
        String::new(),
    ] {
        assert_eq!(launch_failure(&log), None, "{log}");
    }
}

#[test]
fn the_last_state_of_the_sidecar_counts() {
    let working = LogRecord::RefreshWorking.encode();
    let failing = LogRecord::RefreshFailing.encode();
    let failure = record(codes::UNREACHABLE, "cause");
    let log = format!("started\n{working}\n{failure}\nthe message\nwaiting\n{failing}\n");
    let expected = RefreshFailure {
        code: codes::UNREACHABLE,
        message: "the message".into(),
    };
    assert_eq!(refresh_failure(&log), Some(expected));
    assert_eq!(refresh_failure(&format!("{log}again\n{working}\n")), None);

    // A round that left no record does not get the cause of an earlier round.
    let later = refresh_failure(&format!("{log}waiting\n{failing}\n")).unwrap();
    assert_eq!(later.code, codes::FETCH_FAILED);
}

#[test]
fn only_the_notes_of_a_fetch_are_repeated() {
    let notes: Vec<String> = fetch_notes("other\nnote: a\tb\nnot a note: c\n").collect();
    assert_eq!(notes, ["a b"]);
}

#[test]
fn an_error_of_op_is_told_from_an_error_of_the_app() {
    let error = "[ERROR] 2026/01/02 03:04:05";
    for (log, is_surely_from_op) in [
        (format!("{error} could not find item i in vault v"), true),
        (
            format!("Using configuration at x\n\n{error} my.1password.com: dial tcp"),
            true,
        ),
        (format!("{error} dial tcp db:5432"), false),
        (format!("starting\n{error} (401) Unauthorized"), false),
    ] {
        let logged = read_op_error(&log).unwrap();
        assert_eq!(logged.is_surely_from_op, is_surely_from_op, "{log}");
    }
    assert!(read_op_error("ERROR: dial tcp").is_none());
}

#[test]
fn a_fetch_of_0_2_0_with_op_is_understood() {
    let expected = Diagnostic::new(codes::NO_SUCH_ITEM, "the vault has no such item")
        .with_remedy("check its name, or use its id")
        .with_detail(
            "could not resolve item UUID for item missing: could not find item missing in vault v",
        );
    assert_eq!(helper_failure(NO_ITEM_IN_0_2_0), Some(expected));

    let silence = "op-launch: still waiting for op, which has 120 seconds\n\
        op-launch: cannot fetch secrets of container \"b\": op did not answer in time; \
        check DNS, proxies, NetworkPolicies and any service mesh\n";
    let expected = Diagnostic::new(codes::NO_ANSWER, "op did not answer in time")
        .with_remedy("check DNS, proxies, NetworkPolicies and any service mesh");
    assert_eq!(helper_failure(silence), Some(expected));
}

#[test]
fn a_fetch_of_0_2_0_with_connect_is_understood() {
    let no_item = "error: cannot fetch variable A: the vault has no such item; check its name, \
        and that it is not archived. The reference is op://v/dc/f; did you mean \"db\"?\n";
    let expected = Diagnostic::new(codes::NO_SUCH_ITEM, "the vault has no such item")
        .with_remedy("check its name, and that it is not archived")
        .with_detail("The reference is op://v/dc/f; did you mean \"db\"?");
    assert_eq!(helper_failure(no_item), Some(expected));

    let untrusted = "error: cannot fetch secrets: Connect's certificate is not trusted; \
        put its CA in the ConfigMap that init.caConfigMap names\n";
    let failure = helper_failure(untrusted).unwrap();
    assert_eq!(failure.code, codes::UNTRUSTED_CERTIFICATE);
}

#[test]
fn a_fetch_of_0_1_0_is_understood() {
    for (message, code) in [
        (
            "op-launch: cannot fetch file key: [ERROR] 2026/01/02 03:04:05 could not read secret \
             'op://v/missing/f': \"missing\" isn't an item in the \"v\" vault.\n",
            codes::NO_SUCH_ITEM,
        ),
        (
            "op-launch: cannot fetch variable A: 1Password's rate limit is used up: \
             [ERROR] 2026/01/02 03:04:05 Too many requests. Your client has been rate-limited.\n",
            codes::RATE_LIMITED,
        ),
        (
            "op-launch: cannot fetch variable A: cannot run op: \
             No such file or directory (os error 2)\n",
            codes::FETCH_FAILED,
        ),
    ] {
        assert_eq!(helper_failure(message).unwrap().code, code, "{message}");
    }
}

#[test]
fn op_launch_of_older_releases_is_understood() {
    for (cause, code) in [
        (
            "cannot run /app: No such file or directory (os error 2)",
            codes::LAUNCH_FAILED,
        ),
        (
            "the item has no field with a value",
            codes::ITEM_HAS_NO_FIELDS,
        ),
    ] {
        let failure = launch_failure(&format!("op-launch: {cause}\n"));
        assert_eq!(failure, Some(Diagnostic::new(code, cause)));
    }
}

#[test]
fn a_sidecar_of_0_2_0_is_understood() {
    let message = "error: cannot fetch secrets: Connect refuses the token; \
        check that its Secret holds a whole, current token of this server";
    let log = format!(
        "op-refresh: working for app, every 5 seconds\n{message}\n\
         op-refresh: the files stay as they are for app; the next attempt is in 9 seconds\n"
    );
    let expected = RefreshFailure {
        code: codes::TOKEN_REFUSED,
        message: message.into(),
    };
    assert_eq!(refresh_failure(&log), Some(expected));
    let recovered = format!("{log}op-refresh: working again for app\n");
    assert_eq!(refresh_failure(&recovered), None);
}
