//! The records that the programs inside a pod write for `check` and `verify`.

use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes as codes;
use op_contract::log_record::LogRecord;
use op_contract::pod_output;

use crate::app_pod::AppPod;
use crate::support::connect::Connect;
use crate::support::resolvers::account_with;
use crate::support::{assert_mentions, run};
use crate::volume::{LOOPBACK, TOKEN};

#[track_caller]
fn failure_on(line: &str) -> Diagnostic {
    match LogRecord::decode(line) {
        Some(LogRecord::Failure(failure)) => failure,
        _ => panic!("not the record of a failure: {line}"),
    }
}

/// Runs a fetch that must fail. Its termination message must be its log, and then the record.
#[track_caller]
fn recorded_failure(app: &AppPod) -> Diagnostic {
    let log = app.fetch().failure();
    let termination_message = app.termination_message();
    let (message, record) = termination_message.trim_end().rsplit_once('\n').unwrap();
    assert_eq!(message, log.trim_end());
    failure_on(record)
}

#[test]
fn both_back_ends_record_the_same_code_for_the_same_cause() {
    let connect = Connect::start(LOOPBACK, &account_with(&["op://v/i/f"]));
    for (reference, token, code) in [
        ("op://missing/i/f", "test-t0ken", codes::NO_SUCH_VAULT),
        ("op://v/missing/f", "test-t0ken", codes::NO_SUCH_ITEM),
        ("op://v/i/missing", "test-t0ken", codes::NO_SUCH_FIELD),
        ("op://v/hôte/f", "test-t0ken", codes::UNUSABLE_REFERENCE),
        ("op://v/i/f", "expired-t0ken", codes::TOKEN_REFUSED),
        ("op://v/i/f", "", codes::NO_TOKEN),
    ] {
        let with_op = AppPod::new(&[("A", reference), (TOKEN.0, token)], &[]);
        let env = [("A", reference), ("OP_CONNECT_TOKEN", token)];
        for app in [with_op, AppPod::with_connect(&connect.url, &env, &[])] {
            let failure = recorded_failure(&app);
            assert_eq!(failure.code, code, "{failure:?}");
            assert!(failure.remedy.is_some(), "{failure:?}");
            assert!(!format!("{failure:?}").contains("t0ken"), "{failure:?}");
        }
    }
}

#[test]
fn a_fetch_that_is_pausing_records_the_failure_that_made_it_pause() {
    let app = AppPod::new(&[("A", "op://v/missing/f"), TOKEN], &[]);
    let first = recorded_failure(&app);
    assert_mentions(first.detail.as_ref().unwrap(), &["could not find item"]);
    assert_eq!(recorded_failure(&app), first);
    assert_mentions(&app.termination_message(), &["the next attempt is in"]);
}

#[test]
fn the_notes_of_a_failed_fetch_reach_the_pods_status() {
    let app = AppPod::new(&[TOKEN], &[("template.t", "{{ op://v/missing$NOPE/f }}")]);
    app.fetch().failure();
    assert_mentions(
        &app.termination_message(),
        &["cannot fetch file t", "note: template t uses $NOPE"],
    );
}

#[test]
fn a_fetch_refuses_a_spec_for_another_back_end() {
    let mut app = AppPod::new(&[("A", "op://v/i/f"), TOKEN], &[]);
    app.replace_in_fetch_spec(r#""backend":"op""#, r#""backend":"connect""#);
    let failure = recorded_failure(&app);
    assert_eq!(failure.code, codes::FETCH_FAILED);
    assert_mentions(&failure.cause, &["is for resolver connect"]);
    assert_eq!(app.files(), [""; 0]);
}

#[test]
fn op_launch_writes_its_record_on_the_line_before_its_message() {
    let app = AppPod::new(&[TOKEN], &[]);
    app.fetch().ok();
    let ran = run(app.exec_command(&[]).arg("/no/such/program"), "");
    let [record, message] = ran.err.lines().collect::<Vec<_>>()[..] else {
        panic!("{ran:?}");
    };
    let failure = failure_on(record);
    assert_eq!(failure.code, codes::LAUNCH_FAILED);
    assert_eq!(message, format!("op-launch: {failure}"));
    assert_mentions(message, &["cannot run /no/such/program"]);
}

#[test]
fn stored_records_are_read() {
    let fetch = pod_output::recorded_failure(include_str!("../stored/failed-fetch-v1")).unwrap();
    assert_eq!(fetch.code, codes::NO_SUCH_ITEM);
    assert_eq!(
        fetch.message(),
        "the vault has no such item; check its name, or use its id"
    );
    assert_mentions(&fetch.detail.unwrap(), &["could not find item missing"]);

    let log = include_str!("../stored/failed-refresh-v1");
    let records: Vec<LogRecord> = log.lines().filter_map(LogRecord::decode).collect();
    assert!(matches!(
        records[..],
        [
            LogRecord::RefreshWorking,
            LogRecord::Failure(_),
            LogRecord::RefreshFailing
        ]
    ));
    let round = pod_output::refresh_failure(log).unwrap();
    assert_eq!(round.code, codes::NO_SUCH_ITEM);
    assert_mentions(&round.message, &["cannot fetch file key"]);
}

#[test]
fn the_stored_report_of_a_sidecar_is_read() {
    let log = include_str!("../stored/refresh-report-v1");
    let [container] = &pod_output::refresh_report(log).unwrap()[..] else {
        panic!("the report has one container");
    };
    let receipt = container.decode_receipt().unwrap();
    let version = receipt.entries[0].item_version.as_ref().unwrap().version;
    assert_eq!(
        (&*container.name, container.has_watcher, version),
        ("app", true, Some(7))
    );
}
