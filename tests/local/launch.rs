//! `op-launch`, with the double in place of `op`. What a fetch delivers is tested under every resolver.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::app_pod::AppPod;
use crate::support::doubles::{OP, Shown, reference_to};
use crate::support::resolvers::all;
use crate::support::{PROJECT, assert_mentions, run, without_records};
use crate::volume::{OnePassword, SHOW, TOKEN, Volume};

#[test]
fn all_references_take_one_call_in_a_clean_environment() {
    let server = OnePassword::answering(&[200]);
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
        ("OP_CONNECT_HOST", &server.url),
        ("OP_CONNECT_TOKEN", "test-c"),
    ];
    let mut app = AppPod::new(&[&env[..], &hostile].concat(), &[]);
    app.mount_ca_folder(Path::new("/op/ca/"));
    app.fetch().ok();
    let shown = Shown::parse(
        &app.show(&[&env[..], &[("OP_CONNECT_TOKEN", "")]].concat())
            .ok(),
    );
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
    let calls = server.calls();
    assert_eq!(calls.len(), 1);
    assert_eq!(
        calls[0].header("environment"),
        "HOME NO_PROXY OP_CACHE OP_CONFIG_DIR OP_CONNECT_HOST OP_CONNECT_TOKEN PATH SSL_CERT_DIR TMPDIR USER V0 V1 V2"
    );
    assert_eq!(app.files(), ["..values"]);
}

#[test]
fn bytes_that_are_not_utf8_are_kept() {
    let (reference, odd) = (
        reference_to(b"\xff\n\"$(X) op://"),
        OsStr::from_bytes(b"\xfe\x80"),
    );
    for resolver in all(&[&reference]) {
        let app = AppPod::with_resolver(&resolver, &[("A", &reference)], &[]);
        app.fetch().ok();
        let shown = Shown::parse(
            &run(
                app.exec_command(&[("A", &reference)])
                    .env("B", odd)
                    .arg(&*SHOW)
                    .arg(odd),
                "",
            )
            .ok(),
        );
        assert_eq!(
            shown.bytes("env"),
            [&b"A=\xff\n\"$(X) op://"[..], b"B=\xfe\x80"]
        );
        assert_eq!(shown.bytes("arg")[1], odd.as_bytes());
    }
}

#[test]
fn files_and_templates_are_written_whole_with_their_mode() {
    let binary: Vec<u8> = (0..=255).collect();
    let (reference, template) = (reference_to(&binary), "p={{ op://${STAGE}/i/f }} ${HOME}\n");
    let settings = [
        ("mode", "files"),
        ("file-mode", "0440"),
        ("file..key", &reference),
        ("template.config", template),
    ];
    let env = [
        ("STAGE", "prod"),
        ("HOME", "/data"),
        ("UNUSED", "op://v/missing/f"),
    ];
    for resolver in all(&[&reference, "op://prod/i/f"]) {
        let app = AppPod::with_resolver(&resolver, &env, &settings);
        for _ in 0..2 {
            app.fetch().ok();
        }
        assert_eq!(app.files(), [".key", "config"]);
        assert_eq!(fs::read(app.path(".key")).unwrap(), binary);
        assert_eq!(
            fs::read_to_string(app.path("config")).unwrap(),
            "p=prod.i.f.s3cret ${HOME}\n"
        );
        assert_eq!(
            fs::metadata(app.path("config"))
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o440
        );
        for name in ["../out", "/tmp/out", "..values", "."] {
            // Admission denies these names, so only an edited fetch spec can hold them.
            let mut edited = AppPod::with_resolver(&resolver, &[], &[("file.NAME", "op://v/i/f")]);
            edited.replace_in_fetch_spec("NAME", name);
            let message = edited.fetch().failure();
            assert_mentions(&message, &["not a plain file name"]);
        }
    }
}

#[test]
fn op_keeps_its_folders_off_the_apps_volume_and_has_a_passwd_entry() {
    let server = OnePassword::answering(&[200]);
    let env = [
        ("A", "op://v/i/a"),
        ("TMPDIR", "/apps"),
        TOKEN,
        server.proxy(),
    ];
    let app = AppPod::new(&env, &[]);
    let volume = app.volume();
    let passwd = volume.work.path().join("passwd");
    fs::write(
        &passwd,
        "left:x:1:1:by an earlier fetch, and longer than what replaces it:/:/\n".repeat(9),
    )
    .unwrap();
    app.fetch().ok();
    let folders: Vec<String> = server.calls()[0]
        .header("folders")
        .split(' ')
        .map(String::from)
        .collect();
    assert!(
        folders.len() == 3
            && folders
                .iter()
                .all(|folder| folder.starts_with(volume.work.path().to_str().unwrap()))
    );

    let (entry, uid) = (
        fs::read_to_string(&passwd).unwrap(),
        run(Command::new("id").arg("-u"), "").ok(),
    );
    let fields: Vec<&str> = entry.split(':').collect();
    assert_eq!(
        (fields.len(), fields[2], fields[5]),
        (7, uid.trim(), folders[1].trim_end_matches("/0"))
    );
    assert_eq!(
        fs::read_dir(&volume.work).unwrap().count(),
        1,
        "op's session is gone"
    );
}

#[test]
fn a_daemon_that_op_leaves_behind_has_no_effect() {
    // The daemon holds op's standard error open until the test ends.
    let app = AppPod::new(&[("A", "op://v/i/a"), TOKEN], &[]);
    let volume = app.volume();
    let wait = format!(
        "for _ in $(seq 600); do [ -d {} ] && sleep 0.1; done",
        volume.work.path().display()
    );
    let op = volume.script(&format!(
        "({wait}; touch {}) &\nexec {} \"$@\"",
        app.path("late").display(),
        OP.display()
    ));
    app.fetch_with_flags(&["--op", &op]).ok();
    assert_eq!(app.files(), ["..values"]);
}

#[test]
fn a_template_gets_variables_in_any_case_and_spelling() {
    let env = [
        ("STAGE", "prod"),
        ("Region", "eu"),
        ("region", "us"),
        ("home", "own"),
        ("HOME", "/data"),
    ];
    let cases = [
        ("op://${stage:-dev}/i/f", "prod.i.f"),
        ("op://${ stage }/i/f", "prod.i.f"),
        ("op://${ Stage :- dev }/i/f", "prod.i.f"),
        ("op://$stage/i/f", "prod.i.f"),
        ("op://${absent:-dev}/i/f", "dev.i.f"),
        ("op://$region/i/f", "us.i.f"),
        // op is given these names for its own use, and the template must not read those values.
        ("op://v/${USER:-nobody}/f", "v.nobody.f"),
        ("op://${home}/i/f", "own.i.f"),
    ];
    for resolver in all(&cases.map(|(_, expected)| format!("op://{}", expected.replace('.', "/"))))
    {
        for (reference, expected) in cases {
            let template = format!("{{{{ {reference} }}}}");
            let app = AppPod::with_resolver(&resolver, &env, &[("template.t", &template)]);
            app.fetch().ok();
            assert_eq!(
                fs::read_to_string(app.path("t")).unwrap(),
                format!("{expected}.s3cret"),
                "{reference}"
            );
        }
    }
}

#[test]
fn a_variable_that_a_template_does_not_get_is_mentioned() {
    for resolver in all(&["op://v/db/f"]) {
        let said = |text: &str| {
            AppPod::with_resolver(
                &resolver,
                &[("OP_ITEM", "x"), ("EMPTY", "")],
                &[("template.t", text)],
            )
            .fetch()
            .err
        };
        assert_mentions(
            &said("op://v/${OP_ITEM:-db}/f"),
            &["note: template t", "$OP_ITEM, which is withheld"],
        );
        assert_mentions(
            &said("op://v/db${SUFIX}/f"),
            &["note: template t", "$SUFIX, which is not set"],
        );
        assert_eq!(
            said("op://v/db${empty}/f op://v/${ABSENT:-db}/f $OUTSIDE"),
            ""
        );
    }
}

#[test]
fn a_template_keeps_all_but_its_references() {
    for resolver in all(&["op://v/ann/f", "op://v/i/f", "op://v/i/two words"]) {
        let render = |text: &str| {
            let app = AppPod::with_resolver(&resolver, &[("USER", "ann")], &[("template.t", text)]);
            let ran = app.fetch();
            fs::read_to_string(app.path("t")).map_err(|_| ran.failure())
        };
        for (text, expected) in [
            ("op://v/$user/f {{ \"{{ x }}\" }}", "v.ann.f.s3cret {{ x }}"),
            (
                "\u{feff}a={{op://v/i/f}}{{ op://v/i/two words }}\r\n",
                "\u{feff}a=v.i.f.s3cretv.i.two words.s3cret\r\n",
            ),
            (r#"{{ "say \"op://v/i/f\"" }}"#, r#"say "op://v/i/f""#),
            (
                "{\"a\":\"op://v/i/f\"} hadoop://x \\op://y $USER }} é",
                "{\"a\":\"v.i.f.s3cret\"} hadoop://x \\op://y $USER }} é",
            ),
            ("no reference", "no reference"),
        ] {
            assert_eq!(render(text).as_deref(), Ok(expected), "{}", resolver.name());
        }
        for text in [
            "{{ .Name }}",
            "{{ op://v/i/f",
            "{{ \"open }}",
            "see op://v",
            "{{ op://v/i/missing }}",
        ] {
            assert_mentions(&render(text).unwrap_err(), &["cannot fetch file t: "]);
        }
    }
}

#[test]
fn white_space_around_credentials_is_dropped() {
    let server = OnePassword::answering(&[200]);
    let host = format!("{}\n", server.url);
    AppPod::new(&[("A", "op://v/i/a"), (TOKEN.0, "test-token\n")], &[])
        .fetch()
        .ok();
    AppPod::new(
        &[
            ("A", "op://v/i/a"),
            ("OP_CONNECT_TOKEN", " test-c\r\n"),
            ("OP_CONNECT_HOST", &host),
        ],
        &[],
    )
    .fetch()
    .ok();
    assert_eq!(server.calls().len(), 1);
}

#[test]
fn exec_stops_rather_than_pass_a_reference_on() {
    let app = AppPod::new(&[("A", "op://v/i/a"), TOKEN], &[]);
    assert_mentions(
        &without_records(&app.show(&[]).failure()),
        &["cannot read the saved values"],
    );
    app.fetch().ok();
    let layout = (
        "OP_LAUNCH_LAYOUT",
        r#"{"version":1,"env":[["B",[5,"A"]]],"args":[]}"#,
    );
    for (env, parts) in [
        (
            &[("FROM_IMAGE", "op://v/i/other")][..],
            ["variable FROM_IMAGE", "not fetched"],
        ),
        (
            &[("A", "op://v/i/a"), ("B", "edited op://v/i/a"), layout],
            ["variable B", "changed after"],
        ),
        (
            &[("A", "op://v/i/a"), ("B", "op://op://v/i/a"), layout],
            ["variable B", "built from another secret"],
        ),
        (
            &[("OP_LAUNCH_LAYOUT", r#"{"version":3,"env":[],"args":[]}"#)],
            ["OP_LAUNCH_LAYOUT", "format"],
        ),
    ] {
        assert_mentions(&without_records(&app.show(env).failure()), &parts);
    }
}

#[test]
fn exec_searches_path_and_becomes_the_command() {
    let app = AppPod::new(&[], &[]);
    app.fetch().ok();
    let path = format!("/nonexistent:{}", SHOW.parent().unwrap().display());
    let child = app
        .exec_command(&[("PATH", &path)])
        .arg("show-local")
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let pid = child.id().to_string();
    let shown = Shown::parse(str::from_utf8(&child.wait_with_output().unwrap().stdout).unwrap());
    assert_eq!(
        [shown.texts("pid"), shown.texts("arg")],
        [[pid], ["show-local".into()]]
    );
    assert_eq!(
        run(app.exec_command(&[("PATH", &path)]).arg("absent"), "").code,
        Some(127)
    );
}

#[test]
fn saved_values_of_version_1_open() {
    let (volume, stored) = (
        Volume::new(),
        fs::read(format!("{PROJECT}/tests/stored/values-v1")).unwrap(),
    );
    let path = volume.path("..values");
    fs::write(&path, &stored).unwrap();
    assert_eq!(
        Shown::parse(
            &volume
                .show(&[("A", "op://v/i/a"), ("B", "op://v/i/empty")])
                .ok()
        )
        .texts("env"),
        ["A=two\nlines", "B="]
    );
    fs::write(&path, &stored[..stored.len() - 1]).unwrap();
    assert_mentions(
        &without_records(&volume.show(&[]).failure()),
        &["cut short"],
    );
}
