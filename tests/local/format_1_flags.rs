//! The fetch in a pod of format 1, which has flags in place of a fetch spec, and no work volume.
//! No new pod is of that format, but a copy of an old pod may get a newer image.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::doubles::{OP, Shown, reference_to};
use crate::support::{assert_mentions, run};
use crate::volume::{OnePassword, TOKEN, Volume};

#[test]
fn the_fetchs_own_references_take_one_call_and_reach_the_app() {
    let (volume, server) = (Volume::new(), OnePassword::answering(&[200]));
    let env = [("A", "op://v/i/a"), ("B", "x{{ op://v/i/b }}")];
    let fetch_env = [env[0], env[1], TOKEN, server.proxy()];
    volume.fetch(&fetch_env, &["--ca-dir", "/op/ca/"]).ok();
    let shown = Shown::parse(&volume.show(&env).ok());
    assert_eq!(shown.texts("env"), ["A=v.i.a.s3cret", "B=xv.i.b.s3cret"]);
    let calls = server.calls();
    assert_eq!(calls.len(), 1);
    assert_mentions(calls[0].header("environment"), &["SSL_CERT_DIR"]);
}

#[test]
fn flags_name_the_files_and_templates_and_their_mode() {
    let binary: Vec<u8> = (0..=255).collect();
    let (reference, template) = (reference_to(&binary), "p={{ op://${STAGE}/i/f }} ${HOME}\n");
    let arguments = [
        "--files-only",
        "--file-mode",
        "0440",
        "--file",
        ".key",
        &reference,
        "--template",
        "config",
        template,
    ];
    let env = [
        TOKEN,
        ("STAGE", "prod"),
        ("HOME", "/data"),
        ("UNUSED", "op://v/missing/f"),
    ];
    let volume = Volume::new();
    for _ in 0..2 {
        volume.fetch(&env, &arguments).ok();
    }
    assert_eq!(volume.files(), [".key", "config"]);
    assert_eq!(fs::read(volume.path(".key")).unwrap(), binary);
    assert_eq!(
        fs::read_to_string(volume.path("config")).unwrap(),
        "p=prod.i.f.s3cret ${HOME}\n"
    );
    assert_eq!(
        fs::metadata(volume.path("config"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o440
    );
    for name in ["../out", "/tmp/out", "..values", "."] {
        let message = volume
            .fetch(&[TOKEN], &["--file", name, "op://v/i/f"])
            .failure();
        assert_mentions(&message, &["not a plain file name"]);
    }
}

#[test]
fn a_failure_names_the_file_and_a_restart_spares_the_quota() {
    let (volume, server) = (Volume::new(), OnePassword::answering(&[200]));
    for _ in 0..2 {
        let ran = volume.fetch(
            &[TOKEN, server.proxy()],
            &["--file", "key", "op://v/missing/f"],
        );
        assert_mentions(&ran.failure(), &["cannot fetch file key: ", "no such item"]);
    }
    assert_eq!(server.calls().len(), 1);
}

/// With no fetch spec, nothing says which variables come from Secrets.
#[test]
fn every_variable_that_is_part_of_a_reference_is_redacted() {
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
}

#[test]
fn a_daemon_that_op_leaves_behind_puts_nothing_on_the_apps_volume() {
    for _ in 0..20 {
        let volume = Volume::new();
        let mut fetch = Command::new(env!("CARGO_BIN_EXE_op-launch"));
        fetch.env_clear().envs([("A", "op://v/i/a"), TOKEN]);
        run(
            fetch
                .args(["fetch", "--op"])
                .arg(&*OP)
                .arg("--dir")
                .arg(volume.path("")),
            "",
        )
        .ok();
        assert_eq!(volume.files(), ["..values"]);
    }
}
