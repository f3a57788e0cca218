//! Both item stores, called in process against the doubles for Connect and `op`.
//!
//! These tests are a program of their own, because the store for `op` makes its process adopt
//! orphans, which would include those of other tests.

#[path = "support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fs, thread};

use op_contract::failure_codes as codes;
use op_onepassword::op_env::OpEnv;
use op_onepassword::store::{ConnectStore, ItemFilter, ItemStore, OpStore, StoreError};
use serde_json::{Value, json};

use support::connect::{Connect, id_of};
use support::parallel::in_parallel;
use support::{doubles, run, until};

static OP: LazyLock<PathBuf> = LazyLock::new(|| doubles::build("op", false));
/// No call of a test that passes comes near this limit.
const AMPLE: Duration = Duration::from_mins(1);

fn account() -> Value {
    let fields = json!([{"label": "password", "value": "first"}]);
    json!([{"name": "shop", "items": [
        {"title": "db", "fields": fields, "files": [{"name": "key.bin", "hex": "00ff0a"}]},
        {"title": "slow", "fields": fields},
        {"title": "old", "state": "ARCHIVED", "fields": fields},
    ]}])
}

fn env(variables: &[(&str, &str)]) -> OpEnv {
    let mut env = OpEnv::default();
    for (name, value) in variables {
        env.insert(name, value.as_bytes());
    }
    env
}

fn op_store(program: &Path, server: &Connect, token: &str) -> OpStore {
    let connection = env(&[
        ("OP_SERVICE_ACCOUNT_TOKEN", token),
        ("HTTPS_PROXY", &server.url),
    ]);
    OpStore::new(program.into(), connection).unwrap()
}

fn both_stores(server: &Connect, token: &str) -> [Box<dyn ItemStore>; 2] {
    let connection = env(&[
        ("OP_CONNECT_HOST", &server.url),
        ("OP_CONNECT_TOKEN", token),
    ]);
    [
        Box::new(ConnectStore::new(&connection, None, AMPLE).unwrap()),
        Box::new(op_store(&OP, server, token)),
    ]
}

fn password(store: &dyn ItemStore, title: &str, timeout: Duration) -> Result<String, StoreError> {
    let item = store.item(&id_of("shop"), &id_of(title), timeout)?;
    Ok(item.fields[0].text().into())
}

/// A server that holds each request for the item `slow` until the test releases it.
struct StallingServer {
    server: Connect,
    has_stalled: Arc<AtomicBool>,
    is_released: Arc<AtomicBool>,
}

impl StallingServer {
    fn start() -> Self {
        let has_stalled = Arc::new(AtomicBool::new(false));
        let is_released = Arc::new(AtomicBool::new(false));
        let (own_has_stalled, own_is_released) = (has_stalled.clone(), is_released.clone());
        let server = Connect::with_faults("127.0.0.1", None, &account(), move |request| {
            let slow = id_of("slow");
            if request.path.ends_with(&slow) || request.header("names").ends_with(&slow) {
                own_has_stalled.store(true, SeqCst);
                until("the release", || own_is_released.load(SeqCst));
            }
            None
        });
        Self {
            server,
            has_stalled,
            is_released,
        }
    }
}

#[test]
fn both_stores_give_the_same_answers() {
    let server = Connect::start("127.0.0.1", &account());
    let shop = id_of("shop");
    for store in both_stores(&server, "test-t0ken") {
        let vaults = store.vaults(AMPLE).unwrap();
        assert_eq!(vaults.len(), 1);
        assert_eq!(vaults[0].id, shop);
        assert_eq!(vaults[0].name.as_deref(), Some("shop"));

        let versions: Vec<_> = store
            .item_versions(&shop, &|_| true, AMPLE)
            .unwrap()
            .into_iter()
            .filter(|item| !item.state.is_gone())
            .map(|item| (item.id, item.version))
            .collect();
        assert_eq!(versions, [(id_of("db"), Some(1)), (id_of("slow"), Some(1))]);

        for (filter, titles) in [
            (ItemFilter::Title("db"), &["db"][..]),
            (ItemFilter::Title("DB"), &[]),
            (ItemFilter::Title("old"), &[]),
            (ItemFilter::Matching(&|_| true), &["db", "slow"]),
        ] {
            let found = store.find_items(&shop, filter, AMPLE).unwrap();
            let found: Vec<String> = found.into_iter().filter_map(|item| item.name).collect();
            assert_eq!(found, titles);
        }

        let item = store.item(&shop, &id_of("db"), AMPLE).unwrap();
        assert_eq!(item.fields[0].text(), "first");
        let content = store.attachment(&shop, &item.id, &item.files[0], AMPLE);
        assert_eq!(content.unwrap(), [0x00, 0xff, 0x0a]);

        let error = store
            .item_versions(&id_of("absent"), &|_| true, AMPLE)
            .err()
            .unwrap();
        assert_eq!(error.diagnostic().code, codes::NO_SUCH_VAULT);
        assert!(error.is_about_a_reference());
        for title in ["old", "absent"] {
            let error = password(&*store, title, AMPLE).unwrap_err();
            assert_eq!(error.diagnostic().code, codes::NO_SUCH_ITEM, "{title}");
        }
    }
}

#[test]
fn a_store_remembers_neither_an_error_nor_a_value() {
    let server = Connect::start("127.0.0.1", &account());
    for store in both_stores(&server, "test-t0ken") {
        server.state().outage = Some(503);
        assert!(password(&*store, "db", AMPLE).is_err());
        server.state().outage = None;
        for value in ["second", "third"] {
            server.state().edit("db", &[("password", value)]);
            assert_eq!(password(&*store, "db", AMPLE).unwrap(), value);
        }
    }
}

#[test]
fn calls_that_end_or_run_out_of_time_do_not_disturb_a_call_that_is_waiting() {
    in_parallel([0, 1], |index| {
        let stalling = StallingServer::start();
        let store = &*both_stores(&stalling.server, "test-t0ken")[index];
        thread::scope(|scope| {
            let waiting = scope.spawn(|| password(store, "slow", AMPLE));
            until("the slow call", || stalling.has_stalled.load(SeqCst));

            in_parallel(0..4, |_| {
                assert_eq!(password(store, "db", AMPLE).unwrap(), "first");
            });
            let hasty = password(store, "slow", Duration::from_secs(1));
            assert_eq!(hasty.unwrap_err().diagnostic().code, codes::NO_ANSWER);

            assert!(!waiting.is_finished());
            stalling.is_released.store(true, SeqCst);
            assert_eq!(waiting.join().unwrap().unwrap(), "first");
        });
    });
}

#[test]
fn an_id_never_becomes_a_path_or_a_flag_and_an_error_never_shows_the_token() {
    let server = Connect::start("127.0.0.1", &account());
    for store in both_stores(&server, "test-t0ken") {
        for id in ["../vaults", "--help", "a b", ""] {
            assert!(store.item_versions(id, &|_| true, AMPLE).is_err(), "{id}");
            assert!(store.item(&id_of("shop"), id, AMPLE).is_err(), "{id}");
        }
    }
    assert_eq!(server.paths(), [""; 0]);

    for store in both_stores(&server, "expired-t0ken") {
        let error = store.vaults(AMPLE).err().unwrap();
        assert_eq!(error.diagnostic().code, codes::TOKEN_REFUSED);
        assert!(!format!("{error} {error:?}").contains("t0ken"), "{error:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_daemons_and_the_folder_of_a_call_are_removed_and_other_processes_are_spared() {
    let folder = tempfile::tempdir().unwrap();
    let notes = folder.path().display();
    // The hidden daemon has a session of its own, no environment, and a child.
    let script = format!(
        r#"#!/bin/sh
        echo "$HOME" >{notes}/home
        cut -d' ' -f5 /proc/$$/stat /proc/$PPID/stat >{notes}/process-groups
        sh -c 'echo $$ >{notes}/plain; kill -STOP $$' &
        env -i setsid sh -c 'sleep 60 & echo $! >{notes}/child; echo $$ >{notes}/hidden; wait' &
        until [ -s {notes}/plain ] && [ -s {notes}/hidden ]; do sleep 0.01; done
        exec {} "$@"
        "#,
        OP.display()
    );
    // Linux refuses to run a file that a fork of this process has open for writing.
    let program = folder.path().join("op");
    run(
        Command::new("install").arg("/dev/stdin").arg(&program),
        script,
    )
    .ok();
    let mut bystander = Command::new("sleep").arg("60").spawn().unwrap();

    let server = Connect::start("127.0.0.1", &account());
    let vaults = op_store(&program, &server, "test-t0ken").vaults(AMPLE);
    assert_eq!(vaults.unwrap().len(), 1);
    assert!(!exists(folder.path(), "home", "/"));
    assert!(!exists(folder.path(), "plain", "/proc"));
    // While a call of another test is running, the hidden daemon could be that call's.
    let store = op_store(&OP, &server, "test-t0ken");
    until("the hidden daemon to be ended", || {
        store.vaults(AMPLE).unwrap();
        !exists(folder.path(), "hidden", "/proc") && !exists(folder.path(), "child", "/proc")
    });

    assert!(bystander.try_wait().unwrap().is_none());
    bystander.kill().unwrap();
    bystander.wait().unwrap();
    // Ctrl-C reaches `op` only if it stays in our process group.
    let groups = fs::read_to_string(folder.path().join("process-groups")).unwrap();
    let (of_op, ours) = groups.trim().split_once('\n').unwrap();
    assert_eq!(of_op, ours);
}

/// Whether `parent` has the entry whose name the file `note` holds.
fn exists(notes: &Path, note: &str, parent: &str) -> bool {
    let name = fs::read_to_string(notes.join(note)).unwrap();
    Path::new(parent).join(name.trim()).exists()
}
