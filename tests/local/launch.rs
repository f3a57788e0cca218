//! `op-launch`, with the double in place of `op`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use crate::support::doubles::{self, Shown, reference_to};
use crate::support::mock::{Mock, Reply};
use crate::support::{PROJECT, Ran, assert_mentions, run};

static OP: LazyLock<PathBuf> = LazyLock::new(|| doubles::build("op", false));
pub static SHOW: LazyLock<PathBuf> = LazyLock::new(|| doubles::build("show", false));
const TOKEN: (&str, &str) = ("OP_SERVICE_ACCOUNT_TOKEN", "test-token");

/// A container's secrets volume.
pub struct Volume(TempDir);

impl Volume {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn launch<V: AsRef<OsStr>>(&self, subcommand: &str, env: impl IntoIterator<Item = (V, V)>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_op-launch"));
        command.env_clear().envs(env).args([subcommand, "--dir"]).arg(self.0.path());
        if subcommand == "fetch" {
            command.arg("--op").arg(&*OP)
        } else {
            command.arg("--")
        };
        command
    }

    fn fetch(&self, env: &[(&str, &str)], arguments: &[&str]) -> Ran {
        run(self.launch("fetch", env.iter().copied()).args(arguments), "")
    }

    fn show(&self, env: &[(&str, &str)]) -> Ran {
        run(self.launch("exec", env.iter().copied()).arg(&*SHOW), "")
    }

    fn files(&self) -> Vec<String> {
        let mut names: Vec<String> =
            fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

/// A Connect server that answers with each status in turn, and then with the last.
fn connect(statuses: &'static [u16]) -> (Mock, String) {
    let calls = AtomicUsize::new(0);
    let mock = Mock::start("127.0.0.1", None, move |_| {
        Reply::status(statuses[calls.fetch_add(1, Ordering::Relaxed).min(statuses.len() - 1)])
    });
    let url = format!("http://{}", mock.host);
    (mock, url)
}

#[test]
fn all_references_take_one_call_in_a_clean_environment() {
    let (volume, (server, url)) = (Volume::new(), connect(&[200]));
    let env = [
        ("A", "op://v/i/a"),
        ("B", "op://v/i/b\n"),
        ("SAME", "op://v/i/a"),
        ("E", "{{x}} {{ op://v/i/a }}{{op://v/i/c}}"),
        ("PATH", "/app"),
        ("HOME", "/data"),
    ];
    let hostile = [
        ("OP_CONFIG_DIR", "/"),
        ("SSL_CERT_FILE", "/x"),
        ("NO_PROXY", "*"),
        ("OP_CONNECT_HOST", &url),
        ("OP_CONNECT_TOKEN", "test-c"),
    ];
    volume.fetch(&[&env[..], &hostile].concat(), &["--ca-dir", "/op/ca/"]).ok();
    let shown = Shown::parse(&volume.show(&[&env[..], &[("OP_CONNECT_TOKEN", "")]].concat()).ok());
    assert_eq!(
        shown.texts("env"),
        [
            "A=v.i.a.s3cret",
            "B=v.i.b.s3cret",
            "E={{x}} v.i.a.s3cretv.i.c.s3cret",
            "HOME=/data",
            "PATH=/app",
            "SAME=v.i.a.s3cret"
        ]
    );
    let calls = server.requests();
    assert_eq!(calls.len(), 1);
    assert_eq!(
        calls[0].header("environment"),
        "NO_PROXY OP_CACHE OP_CONFIG_DIR OP_CONNECT_HOST OP_CONNECT_TOKEN OP_LAUNCH_VALUE_0 OP_LAUNCH_VALUE_1 OP_LAUNCH_VALUE_2 SSL_CERT_DIR"
    );
    assert_eq!(volume.files(), ["..values"]);
}

#[test]
fn bytes_that_are_not_utf8_are_kept() {
    let (volume, reference) = (Volume::new(), reference_to(b"\xff\n\"$(X) op://"));
    volume.fetch(&[("A", &reference), TOKEN], &[]).ok();
    let odd = OsStr::from_bytes(b"\xfe\x80");
    let shown =
        Shown::parse(&run(volume.launch("exec", [("A", &*reference)]).env("B", odd).arg(&*SHOW).arg(odd), "").ok());
    assert_eq!(shown.bytes("env"), [&b"A=\xff\n\"$(X) op://"[..], b"B=\xfe\x80"]);
    assert_eq!(shown.bytes("arg")[1], odd.as_bytes());
}

#[test]
fn files_and_templates_are_written_whole_with_their_mode() {
    let (volume, binary) = (Volume::new(), (0..=255).collect::<Vec<u8>>());
    let arguments = [
        "--files-only",
        "--file-mode",
        "0440",
        "--file",
        ".key",
        &reference_to(&binary),
        "--template",
        "config",
        "p={{ op://${STAGE}/i/f }} ${HOME}\n",
    ];
    for _ in 0..2 {
        volume.fetch(&[TOKEN, ("STAGE", "prod"), ("HOME", "/data"), ("UNUSED", "op://v/missing/f")], &arguments).ok();
    }
    assert_eq!(volume.files(), [".key", "config"]);
    assert_eq!(fs::read(volume.0.path().join(".key")).unwrap(), binary);
    assert_eq!(fs::read_to_string(volume.0.path().join("config")).unwrap(), "p=prod.i.f.s3cret ${HOME}\n");
    assert_eq!(fs::metadata(volume.0.path().join("config")).unwrap().permissions().mode() & 0o777, 0o440);
    for name in ["../out", "/tmp/out", "..values", "."] {
        assert_mentions(&volume.fetch(&[TOKEN], &["--file", name, "op://v/i/f"]).failure(), &["not a plain file name"]);
    }
}

#[test]
fn a_failure_names_the_variable_or_file_and_no_secret() {
    for bad in 0..5 {
        let references: Vec<_> = (0..5)
            .map(|index| {
                (format!("V{index}"), format!("op://v{index}/{}/f", if index == bad { "missing" } else { "i" }))
            })
            .collect();
        let volume = Volume::new();
        let message = run(volume.launch("fetch", references).envs([TOKEN]), "").failure();
        assert!(
            message.contains(&format!("cannot fetch variable V{bad}: ")) && !message.contains("s3cret"),
            "{message}"
        );
        assert_eq!(volume.files(), ["..failed"]);
    }
    assert_mentions(
        &Volume::new().fetch(&[TOKEN], &["--file", "key", "op://v/missing/f"]).failure(),
        &["file key", "could not find"],
    );
    let quoted = Volume::new().fetch(&[("A", "op://v/i/f"), ("B", "op://v/missing/rate-limit"), TOKEN], &[]).failure();
    assert_mentions(&quoted, &["cannot fetch variable B: op failed"]);
    let message = Volume::new().fetch(&[("A", "op://v/i/f"), (TOKEN.0, "expired-t0ken")], &[]).failure();
    assert!(message.contains("401") && !message.contains("t0ken"), "{message}");
}

#[test]
fn a_restarted_fetch_spends_one_read_while_its_failure_lasts() {
    let (proxy, url) = connect(&[200]);
    let good = [("A", "op://v/i/a"), ("B", "op://v/i/b"), TOKEN, ("HTTPS_PROXY", &url)];
    for (variable, file) in [("op://v/missing/c", "op://v/i/f"), ("op://v/i/c", "op://v/missing/f")] {
        let volume = Volume::new();
        let attempt = || {
            volume
                .fetch(&[&good[..], &[("C", variable)]].concat(), &["--file", "a", "op://v/i/f", "--file", "b", file])
                .failure()
        };
        let (first, before) = (attempt(), proxy.requests().len());
        assert_eq!(attempt(), first);
        let calls = &proxy.requests()[before..];
        assert!(calls.len() == 1 && !calls[0].header("environment").contains("VALUE_1"), "{calls:?}");
        volume.fetch(&good, &["--file", "b", "op://v/i/f"]).ok();
        assert!(!volume.files().contains(&"..failed".into()));
    }
}

#[test]
fn connect_is_waited_for_and_a_rate_limit_is_not() {
    let two = [("A", "op://v/i/a"), ("B", "op://v/i/b")];
    let (starting, url) = connect(&[503, 503, 200]);
    Volume::new().fetch(&[two[0], ("OP_CONNECT_HOST", &url), ("OP_CONNECT_TOKEN", "test-c")], &[]).ok();
    assert_eq!(starting.requests().len(), 3);

    let (limited, url) = connect(&[429]);
    assert_mentions(
        &Volume::new()
            .fetch(&[two[0], two[1], ("OP_CONNECT_HOST", &url), ("OP_CONNECT_TOKEN", "test-c")], &[])
            .failure(),
        &["rate limit"],
    );
    assert_eq!(limited.requests().len(), 1);

    let (down, url) = connect(&[503]);
    Volume::new().fetch(&[two[0], TOKEN, ("HTTPS_PROXY", &url)], &[]).failure();
    assert_eq!(down.requests().len(), 1, "a service account's requests are counted, so it is tried once");
}

#[test]
fn exec_stops_rather_than_pass_a_reference_on() {
    let volume = Volume::new();
    assert_mentions(&volume.show(&[]).failure(), &["cannot read the saved values"]);
    volume.fetch(&[("A", "op://v/i/a"), TOKEN], &[]).ok();
    let layout = ("OP_LAUNCH_LAYOUT", r#"{"version":1,"env":[["B",[5,"A"]]],"args":[]}"#);
    for (env, parts) in [
        (&[("FROM_IMAGE", "op://v/i/other")][..], ["variable FROM_IMAGE", "not fetched"]),
        (&[("A", "op://v/i/a"), ("B", "edited op://v/i/a"), layout], ["variable B", "changed after"]),
        (&[("A", "op://v/i/a"), ("B", "op://op://v/i/a"), layout], ["variable B", "built from another secret"]),
        (&[("OP_LAUNCH_LAYOUT", r#"{"version":2,"env":[],"args":[]}"#)], ["OP_LAUNCH_LAYOUT", "format"]),
    ] {
        assert_mentions(&volume.show(env).failure(), &parts);
    }
}

#[test]
fn exec_searches_path_and_becomes_the_command() {
    let volume = Volume::new();
    volume.fetch(&[], &[]).ok();
    let path = format!("/nonexistent:{}", SHOW.parent().unwrap().display());
    let child = volume
        .launch("exec", [("PATH", &*path)])
        .arg("show-local")
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let pid = child.id().to_string();
    let shown = Shown::parse(str::from_utf8(&child.wait_with_output().unwrap().stdout).unwrap());
    assert_eq!([shown.texts("pid"), shown.texts("arg")], [[pid], ["show-local".into()]]);
    assert_eq!(run(volume.launch("exec", [("PATH", &*path)]).arg("absent"), "").code, Some(127));
}

#[test]
fn saved_values_of_version_1_open() {
    let (volume, stored) = (Volume::new(), fs::read(format!("{PROJECT}/tests/stored/values-v1")).unwrap());
    let path = volume.0.path().join("..values");
    fs::write(&path, &stored).unwrap();
    assert_eq!(
        Shown::parse(&volume.show(&[("A", "op://v/i/a"), ("B", "op://v/i/empty")]).ok()).texts("env"),
        ["A=two\nlines", "B="]
    );
    fs::write(&path, &stored[..stored.len() - 1]).unwrap();
    assert_mentions(&volume.show(&[]).failure(), &["cut short"]);
}
