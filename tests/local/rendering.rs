//! `render-volumes`, the safety net and the filters, under every resolver.

use serde_json::{Value, json};

use crate::kubelet::Kubelet;
use crate::support::connect::Connect;
use crate::support::doubles::reference_to;
use crate::support::in_process::TestInjector;
use crate::support::resolvers::{Resolver, account_with, all};
use crate::support::{assert_mentions, key, pod, yaml};
use crate::volume::{LOOPBACK, OnePassword, SHOW};

const VOLUMES: &str =
    "volumes: [{name: creds, secret: {secretName: s}}, {name: conf, configMap: {name: c}}]";
const MOUNTS: &str =
    "volumeMounts: [{name: creds, mountPath: /creds}, {name: conf, mountPath: /conf}]";
const RENDERED: &str = "render-volumes: 'creds, conf'";

fn asking(settings: &str, fields: &str) -> Value {
    pod(
        &format!("inject: '*', mode: isolated, service-account-secret: op, {settings}"),
        &format!(
            "{{{VOLUMES}, containers: [{{name: app, command: ['{}'], {fields}}}]}}",
            SHOW.display()
        ),
    )
}

fn kubelet(resolver: &Resolver, asked: &Value) -> Kubelet {
    let injected = resolver.inject(asked);
    let kubelet = Kubelet::new(&injected, [("op".into(), json!({"token": "test-t0ken"}))]);
    for volume in ["creds", "conf"] {
        kubelet.put(volume, "other", "plain");
    }
    kubelet
}

/// The copy of a file with this content, or why there is none.
fn render(resolver: &Resolver, content: &[u8]) -> Result<Vec<u8>, String> {
    let kubelet = kubelet(resolver, &asking(RENDERED, MOUNTS));
    kubelet.put("conf", "app.conf", content);
    let ran = kubelet.fetch("op-fetch-app", &[]);
    kubelet
        .copy("app", "conf/app.conf")
        .ok_or_else(|| ran.failure())
}

#[test]
fn a_file_keeps_every_byte_but_its_references() {
    let binary = reference_to(b"\0\xff\n");
    for resolver in all(&["op://v/i/f", "op://v/i/two words", &binary]) {
        for (content, expected) in [
            (&b"op://v/i/f"[..], &b"v.i.f.s3cret"[..]),
            (b" \top://v/i/two words\r\n\r\n", b"v.i.two words.s3cret"),
            (b"\xef\xbb\xbfop://v/i/f\r\n", b"v.i.f.s3cret"),
            (binary.as_bytes(), b"\0\xff\n"),
            (b"{{ op://v/i/f }}\n", b"v.i.f.s3cret\n"),
            (
                b"\xef\xbb\xbfa={{op://v/i/f}}\r\nb={{ op://v/i/f }}",
                b"\xef\xbb\xbfa=v.i.f.s3cret\r\nb=v.i.f.s3cret",
            ),
            (
                b"caf\xe9 {{{ op://v/i/f }}} {{ .A | toUpper }} {{ $(A) $$",
                b"caf\xe9 {v.i.f.s3cret} {{ .A | toUpper }} {{ $(A) $$",
            ),
            (b"op://v/i/f\nop://v/i/f\n", b"op://v/i/f\nop://v/i/f\n"),
            (
                b"\0{{ op://v/i/f }} {{ op://",
                b"\0{{ op://v/i/f }} {{ op://",
            ),
            (b"", b""),
        ] {
            assert_eq!(
                render(&resolver, content).as_deref(),
                Ok(expected),
                "{}",
                content.escape_ascii()
            );
        }
    }
}

#[test]
fn a_file_that_cannot_be_rendered_is_named_with_its_line_and_not_quoted() {
    let binary = reference_to(b"\xff");
    for resolver in all(&["op://v/i/f", &binary]) {
        for (third_line, cause) in [
            ("{{ op://v/i/f | toml }} PRIVATE", "unknown filter"),
            (
                "a: 'PRIVATE-{{ op://v/i/f | yaml }}'",
                "inside a longer value",
            ),
            (
                "a: 'db://PRIVATE:{{ op://v/i/f | yaml }}@h'",
                "inside a longer value",
            ),
            (
                "a: PRIVATE {{ op://v/i/f | yaml }}",
                "inside a longer value",
            ),
            (
                "a: 'PRIVATE: [{{ op://v/i/f | yaml }}]'",
                "inside a longer value",
            ),
            (
                "a: PRIVATE,{{ op://v/i/f | yaml }}",
                "inside a longer value",
            ),
            (
                "a: {{ op://v/i/f | yaml }} PRIVATE",
                "inside a longer value",
            ),
            ("{{ op://v/i/f PRIVATE\n  b: c }}", "malformed"),
            ("{{ op://v/i/f | base64 | json }}", "unknown filter"),
            ("{{ op://v/i/f PRIVATE", "not closed"),
            ("{{ op://v/i/f }\r\nPRIVATE: {{ .A }}", "not closed"),
            (
                "{{ op://v/i/f | json\r\nPRIVATE: {{ .A | toUpper }}",
                "not closed",
            ),
            ("{{ op://v/PRIVATE }}", "malformed"),
            ("{{ op://$(STAGE)/i/f }}", "not filled in files"),
            ("{{ op://v/missing/f }}", "no such item"),
        ] {
            let content = format!("PRIVATE\r\n{{{{ op://v/i/f }}}}\r\n{third_line}");
            let message = render(&resolver, content.as_bytes()).unwrap_err();
            assert_mentions(
                &message,
                &["line 3 of file app.conf in volume \"conf\"", cause],
            );
            assert!(!message.contains("PRIVATE"), "{message}");
        }
        for (content, cause) in [
            ("op://v/i/missing".into(), "no such field"),
            (format!("{{{{ {binary} | json }}}}"), "not UTF-8"),
            (format!("{{{{ {binary} | yaml }}}}"), "not UTF-8"),
            ("{{ op://v/i/f | base64-decode }}".into(), "not base64"),
        ] {
            let message = render(&resolver, content.as_bytes()).unwrap_err();
            assert_mentions(&message, &["file app.conf in volume \"conf\"", cause]);
        }

        let in_secret = kubelet(&resolver, &asking(RENDERED, MOUNTS));
        in_secret.put("creds", "password", "op://v/missing-PRIVATE/f");
        let message = in_secret.fetch("op-fetch-app", &[]).failure();
        assert!(
            message.contains("file password in volume \"creds\"") && !message.contains("PRIVATE"),
            "{message}"
        );
    }
}

#[test]
fn the_filter_yaml_gives_the_secret_however_a_yaml_writer_has_quoted_and_folded_it() {
    let secret = "it's \"x\" #1: \\\n";
    let reference = reference_to(secret);
    let content = format!(
        "plain: {{{{ {reference} | yaml }}}}\n\
         single: '{{{{ {reference} | yaml }}}}'\n\
         double: \"{{{{ {reference}\n  |\n  yaml }}}}\"\n\
         list: ['{{{{ {reference} | yaml }}}}','{{{{ {reference} | yaml }}}}']\n\
         folded: '{{{{ op://v/long\r\n    title/f | yaml }}}}'\n"
    );
    for resolver in all(&[&reference, "op://v/long title/f"]) {
        let rendered = render(&resolver, content.as_bytes()).unwrap();
        assert_eq!(
            yaml(str::from_utf8(&rendered).unwrap()),
            serde_json::json!({
                "plain": secret, "single": secret, "double": secret, "list": [secret, secret],
                "folded": "v.long title.f.s3cret",
            })
        );
        let later_mistake = format!("{content}{{{{ op://v }}}}");
        let message = render(&resolver, later_mistake.as_bytes()).unwrap_err();
        assert_mentions(&message, &["line 9 of"]);
    }
}

#[test]
fn the_filter_base64_decode_takes_wrapped_and_unpadded_text() {
    for encoded in ["AP9rZXk=", "AP9r\r\nZXk=\n", "AP9rZXk"] {
        let reference = reference_to(encoded);
        for resolver in all(&[&reference]) {
            let content = format!("{{{{ {reference} | base64-decode }}}}");
            let rendered = render(&resolver, content.as_bytes());
            assert_eq!(rendered.as_deref(), Ok(&b"\0\xffkey"[..]));
        }
    }
}

#[test]
fn filters_give_the_same_in_variables_and_files() {
    let secret = "a \"b\" 'c' \\ &=/:@%+~\n\té😀\u{7f}\u{85}\u{2028}";
    let reference = reference_to(secret);
    for resolver in all(&[&reference]) {
        let [json, url, base64] = ["json", "url", "base64"].map(|filter| {
            let text = format!("{{{{ {reference} | {filter} }}}}");
            let env = format!("env: [{{name: A, value: '{text}'}}, {{name: B, value: '<$(A)>'}}]");
            let asked = resolver.adapt(&asking("", &env));
            assert_eq!(resolver.injector().admit(&asked).warnings, [""; 0]);
            let kubelet = kubelet(&resolver, &asked);
            kubelet.fetch("op-fetch-app", &[]).ok();
            let filtered = String::from_utf8(render(&resolver, text.as_bytes()).unwrap()).unwrap();
            assert_eq!(kubelet.show("app").env()["B"], format!("<{filtered}>"));
            filtered
        });
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), secret);
        assert!(
            yaml(&format!("a: {json}"))["a"] == secret
                && !json.contains(['\u{7f}', '\u{85}', '\u{2028}'])
        );
        assert_eq!(
            url,
            "a%20%22b%22%20%27c%27%20%5C%20%26%3D%2F%3A%40%25%2B~%0A%09%C3%A9%F0%9F%98%80%7F%C2%85%E2%80%A8"
        );
        assert_eq!(
            base64::Engine::decode(&base64::prelude::BASE64_STANDARD, base64).unwrap(),
            secret.as_bytes()
        );
    }
    let misspelt = asking("env.A: '{{ op://v/i/f | jsno }}'", "");
    assert_mentions(
        &TestInjector::new(&[]).admit(&misspelt).warnings.concat(),
        &["env \"A\" has an unknown filter"],
    );
    assert_mentions(
        &kubelet(&Resolver::Op, &misspelt)
            .fetch("op-fetch-app", &[])
            .failure(),
        &["variable A", "unknown filter"],
    );
}

#[test]
fn all_embedded_references_join_the_one_call_and_each_whole_file_takes_one() {
    let connect = Connect::start(
        LOOPBACK,
        &account_with(&["op://v/i/a", "op://v/i/b", "op://v/i/c"]),
    );
    let mut asked = asking(
        &format!("{RENDERED}, env.A: op://v/i/a, file.c: op://v/i/c"),
        MOUNTS,
    );
    let mut second = asked["spec"]["containers"][0].clone();
    second["name"] = "second".into();
    asked["spec"]["containers"]
        .as_array_mut()
        .unwrap()
        .push(second);
    let kubelet = kubelet(&Resolver::Op, &asked);
    for (name, content) in [
        ("a", "op://v/i/a"),
        ("b", "{{ op://v/i/b }}{{ op://v/i/a | url }}"),
        ("c", "op://v/i/c"),
    ] {
        kubelet.put("creds", name, content);
        kubelet.put("conf", name, content);
    }
    kubelet
        .fetch("op-fetch-app", &[("HTTPS_PROXY", &connect.url)])
        .ok();
    assert_eq!(connect.paths(), ["/run", "/read"]);
    assert_eq!(kubelet.copy("second", "conf/c").unwrap(), b"v.i.c.s3cret");
    assert!(!kubelet.file("app", "..values").contains("v.i.b"));
}

#[test]
fn only_what_a_container_mounts_is_fetched_or_searched() {
    let mounts = "volumeMounts: [{name: creds, mountPath: /p, subPath: ./password}]";
    for settings in [RENDERED, ""] {
        let kubelet = kubelet(&Resolver::Op, &asking(settings, mounts));
        kubelet.put(
            "creds",
            "password",
            if settings.is_empty() {
                "plain"
            } else {
                "op://v/i/f"
            },
        );
        kubelet.put("creds", "password-of-another", "op://v/missing/f");
        assert_eq!(kubelet.fetch("op-fetch-app", &[]).err, "");
        assert_eq!(
            kubelet.copy("app", "creds/password").is_some(),
            !settings.is_empty()
        );
        assert_eq!(kubelet.copy("app", "creds/other"), None);
    }
}

#[test]
fn a_mounted_reference_stops_the_start_or_is_mentioned() {
    for resolver in all(&["op://v/i/f"]) {
        for (settings, volume, content, stops) in [
            ("", "creds", "op://v/i/f\n", true),
            (
                "mode: files, file.f: op://v/i/f",
                "creds",
                "\u{feff}op://v/i/f",
                true,
            ),
            ("", "creds", "{{ op://v/i/f | url }}\r\n", true),
            ("render-volumes: cerds", "creds", "op://v/i/f", true),
            ("render-volumes: 'conf, cerds'", "creds", "op://v/i/f", true),
            ("", "creds", "a\npassword={{ op://v/i/f }}", false),
            ("", "creds", "{{ op://v/i/f }} {{ op://v/i/f }}", false),
            ("", "conf", "op://v/i/f", false),
            ("render-volumes: conf", "creds", "op://v/i/f", false),
            ("render-volumes: none", "creds", "op://v/i/f", false),
            (RENDERED, "conf", "requirepass op://v/i/f", false),
        ] {
            let mut asked = asking("", MOUNTS);
            json_patch::merge(&mut asked["metadata"], &pod(settings, "{}")["metadata"]);
            let kubelet = kubelet(&resolver, &asked);
            kubelet.put(volume, "password", content);
            let ran = kubelet.fetch("op-fetch-app", &[]);
            assert_eq!(
                (ran.code != Some(0), ran.err.starts_with("note: ")),
                (stops, !stops),
                "{settings}: {ran:?}"
            );
            assert_mentions(
                &ran.err,
                &[&format!("file password in volume \"{volume}\"")],
            );
            assert!(
                !ran.err.contains("v/i/f")
                    && (settings == RENDERED || ran.err.contains("render-volumes")),
                "{ran:?}"
            );
        }
    }
    let innocent = kubelet(&Resolver::Op, &asking("", MOUNTS));
    innocent.put("creds", "url", "hadoop://host {{ .A }}");
    assert_eq!(innocent.fetch("op-fetch-app", &[]).err, "");
}

#[test]
fn many_mentions_in_one_volume_do_not_hide_a_password_in_another() {
    let kubelet = kubelet(&Resolver::Op, &asking("render-volumes: none", MOUNTS));
    for number in 0..40 {
        kubelet.put("conf", &format!("page-{number}"), "See op://v/i/f");
        kubelet.put("conf", &format!("whole-{number}"), "op://v/i/f");
    }
    kubelet.put("creds", "password", "op://v/i/f");
    let ran = kubelet.fetch("op-fetch-app", &[]);
    assert_mentions(
        &ran.err,
        &[
            "file password in volume \"creds\"",
            "page-0",
            "whole-0",
            "39 more",
        ],
    );
}

#[test]
fn mode_files_mentions_a_reference_that_a_variable_imports() {
    let fields = "env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: s, key: password}}}]";
    let mut asked = asking("file.f: op://v/i/f", fields);
    asked["metadata"]["annotations"][key("mode")] = "files".into();
    let objects = [
        ("op".into(), json!({"token": "test-t0ken"})),
        ("s".into(), json!({"password": "op://v/PRIVATE/f"})),
    ];
    let ran =
        Kubelet::new(&TestInjector::new(&[]).inject(&asked), objects).fetch("op-fetch-app", &[]);
    assert_mentions(&ran.err, &["note: variable PASSWORD", "use mode isolated"]);
    assert!(
        ran.code == Some(0) && !ran.err.contains("PRIVATE"),
        "{ran:?}"
    );
}

#[test]
fn a_value_too_long_for_op_to_pass_on_gets_a_remedy() {
    let kubelet = kubelet(&Resolver::Op, &asking(RENDERED, MOUNTS));
    kubelet.put("conf", "big", "key: {{ op://v/long/200000 }}");
    assert_mentions(
        &kubelet.fetch("op-fetch-app", &[]).failure(),
        &["127 KiB", "a file of its own"],
    );
}

#[test]
fn a_copy_that_encloses_our_own_mounts_has_their_mount_points() {
    let asked = asking(RENDERED, "volumeMounts: [{name: conf, mountPath: /op}]");
    let kubelet = kubelet(&Resolver::Op, &asked);
    kubelet.fetch("op-fetch-app", &[]).ok();
    for folder in ["bin", "secrets"] {
        assert!(
            kubelet
                .volume
                .path("..volumes/copy/app/conf")
                .join(folder)
                .is_dir(),
            "{folder}"
        );
    }
}

#[test]
fn a_volume_past_the_limit_is_refused_and_not_paid_for_again_and_again() {
    let (kubelet, one_password) = (
        kubelet(&Resolver::Op, &asking(RENDERED, MOUNTS)),
        OnePassword::answering(&[200]),
    );
    kubelet.put("conf", "big", "{{ op://v/long/100000 }}".repeat(40_000));
    for _ in 0..3 {
        assert_mentions(
            &kubelet
                .fetch("op-fetch-app", &[one_password.proxy()])
                .failure(),
            &["file big", "passes 8 MiB"],
        );
    }
    assert_eq!(one_password.calls().len(), 1);
}

#[test]
fn a_fetch_that_runs_again_replaces_the_copy() {
    let kubelet = kubelet(&Resolver::Op, &asking(RENDERED, MOUNTS));
    kubelet.put("conf", "a", "op://v/i/first");
    kubelet.fetch("op-fetch-app", &[]).ok();
    kubelet.put("conf", "a", "op://v/i/second");
    std::fs::remove_file(kubelet.volume.path("..volumes/source/conf/..1/other")).unwrap();
    kubelet.fetch("op-fetch-app", &[]).ok();
    assert_eq!(kubelet.copy("app", "conf/a").unwrap(), b"v.i.second.s3cret");
    let entries = std::fs::read_dir(kubelet.volume.path("..volumes/copy/app/conf")).unwrap();
    assert_eq!(entries.count(), 3, "only the file, `..data` and its folder");
}
