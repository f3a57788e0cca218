//! `op-injector inject` on files as people save them.

use std::fs;

use serde_json::{Value, json};

use crate::support::{PROJECT, Ran, assert_mentions, injector, items, pod, run, yaml};

const POD: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: web
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
spec:
  zebra: first
  containers:
  - name: app
    command: [/app]
    args:
    - |
      two
      lines
";

fn inject(flags: &[&str], input: impl AsRef<[u8]>) -> Ran {
    run(
        injector()
            .args(["inject", "--offline", "-f", "-"])
            .args(flags),
        input,
    )
}

fn as_json(input: impl AsRef<[u8]>) -> Value {
    serde_json::from_str(&inject(&["-o", "json"], input).ok()).unwrap()
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let clean = inject(&[], POD).ok();
    let utf16: Vec<u8> = format!("\u{feff}{POD}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for variant in [
        POD.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{POD}").into(),
        format!("---\n# Source: empty.yaml\n---\n{POD}--- # the end\n...\n").into(),
        POD.replace("inject: app", "inject: &name app # comment")
            .replace("- name: app", "- name: *name")
            .into(),
        POD.replace("  zebra: first", "  <<: {zebra: first}").into(),
        format!("\u{feff}{:#}", yaml(POD)).into(),
        utf16,
    ] {
        assert_eq!(
            as_json(&variant),
            as_json(POD),
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
    assert_eq!(inject(&[], &clean).ok(), clean);
    assert!(
        clean.find("zebra") < clean.find("containers"),
        "key order is kept"
    );
}

#[test]
fn yaml_means_what_it_means_to_kubectl() {
    let text = fs::read_to_string(format!("{PROJECT}/tests/scalars.yaml")).unwrap();
    let read = as_json(&text);
    assert_eq!(
        read["plain"],
        json!([
            292,
            true,
            false,
            true,
            true,
            16,
            1000,
            1.5,
            null,
            "2026-01-01",
            "1:30",
            "1.2.3",
            "100m",
            "0x"
        ])
    );
    assert_eq!(
        read["keys"],
        json!({"true": "a", "no": "b", "1": "c", "8": "d", "<<": "e"})
    );
    assert_eq!(read["quoted"][0], "0444");
    assert_eq!(
        as_json(inject(&[], &text).ok()),
        read,
        "what is printed reads back the same"
    );
}

fn object(api_version: &str, kind: &str, spec: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "spec": spec})
}

#[test]
fn every_workload_kind_and_list_is_injected_and_the_rest_passes_through() {
    let template = pod(
        "inject: app, service-account-secret: op",
        "containers: [{name: app, command: [/app]}]",
    );
    let inner = json!({"template": template});
    let mut objects = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"]
        .map(|kind| object("apps/v1", kind, &inner))
        .to_vec();
    objects.extend([
        object("v1", "ReplicationController", &inner),
        object("batch/v1", "Job", &inner),
        object(
            "batch/v1",
            "CronJob",
            &json!({"jobTemplate": {"spec": inner}}),
        ),
        json!({"apiVersion": "v1", "kind": "List", "items": [template]}),
        json!({"apiVersion": "v1", "kind": "PodTemplate", "template": template}),
    ]);
    let others = [
        object("example.com/v1", "Deployment", &inner),
        object("example.com/v1", "AllowList", &json!(1)),
    ];
    let stream: String = objects
        .iter()
        .chain(&others)
        .map(Value::to_string)
        .collect();
    let printed = as_json(stream);
    let (injected, rest) = items(&printed["items"]).split_at(objects.len());
    assert!(
        injected
            .iter()
            .all(|object| object.to_string().contains("copy-op-bin"))
    );
    assert_eq!(rest, others);
}

#[test]
fn errors_name_the_file_the_document_and_the_field() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.yaml");
    for (broken, parts) in [
        (
            POD.replace("[/app]", "/app"),
            &["document 2 (Pod web)", "spec.containers[0].command"][..],
        ),
        (
            POD.replace("secret: op", "secret: yes"),
            &[
                "document 2",
                "metadata.annotations.operator.1password.io/service-account-secret",
            ],
        ),
        (
            POD.replace("secret: op", "secret: No Such"),
            &["document 2", "container \"app\"", "name/key"],
        ),
        (
            POD.replace("kind: Pod\n", ""),
            &["document 2", "kind is missing"],
        ),
        (POD.replace("[/app]", "[/app"), &["document 2", "line"]),
    ] {
        fs::write(&path, format!("{POD}---\n{broken}")).unwrap();
        let ran = run(
            injector().args(["inject", "--offline", "-f"]).arg(&path),
            "",
        );
        assert_eq!(ran.out, "");
        assert_mentions(&ran.failure(), &[&["app.yaml"], parts].concat());
    }
    assert_mentions(&inject(&[], "# nothing\n").failure(), &["no manifest"]);
    assert_mentions(
        &inject(&[], b"kind: caf\xe9").failure(),
        &["standard input", "UTF-8"],
    );
    assert_mentions(
        &run(injector().args(["inject", "-f", "absent.yaml"]), "").failure(),
        &["absent.yaml"],
    );
}

#[test]
fn strict_fails_on_warnings_and_defaults_stand_in_for_the_cluster() {
    let no_credentials = POD.replace("    operator.1password.io/service-account-secret: op\n", "");
    let lenient = inject(&[], &no_credentials);
    assert_mentions(
        &lenient.err,
        &[
            "warning: standard input: document 1 (Pod web)",
            "no 1Password credentials",
        ],
    );
    lenient.ok();
    inject(&["--strict"], &no_credentials).failure();
    inject(
        &["--strict", "--default", "service-account-secret=op"],
        &no_credentials,
    )
    .ok();
}

#[test]
fn diff_shows_only_the_change() {
    let diff = inject(
        &["--diff"],
        format!("apiVersion: v1\nkind: Service\n---\n{POD}"),
    )
    .ok();
    assert_mentions(
        &diff,
        &[
            "--- standard input: document 2 (Pod web)",
            "\n+    - /op/bin/op\n",
        ],
    );
    assert!(
        !diff.contains("Service") && !diff.lines().skip(1).any(|line| line.starts_with('-')),
        "{diff}"
    );
    assert_eq!(inject(&["--diff"], inject(&[], POD).ok()).ok(), "");
}

#[test]
fn completions_know_the_flags() {
    assert_mentions(
        &run(injector().args(["completions", "bash"]), "").ok(),
        &["--strict", "--standalone"],
    );
}

/// Runs `inject` with a limit on its address space, so that a failure cannot harm the machine.
fn inject_with_memory_limit(arguments: &str, input: &str) -> Ran {
    let script = format!("ulimit -v 2000000; exec \"$0\" inject --offline {arguments} -f -");
    run(
        std::process::Command::new("sh").env_clear().args([
            "-c",
            &script,
            env!("CARGO_BIN_EXE_op-injector"),
        ]),
        input,
    )
}

/// A YAML list that repeats the list of the level below ten times.
fn alias_level(below: usize) -> String {
    let aliases = vec![format!("*l{below}"); 10].join(",");
    let level = below + 1;
    format!("l{level}: &l{level} [{aliases}]\n")
}

#[test]
fn small_files_that_would_fill_the_memory_are_refused() {
    let nested_keys = format!("a: {}x{}\n", "{? ".repeat(40), " : 1}".repeat(40));
    assert_mentions(
        &inject_with_memory_limit("", &nested_keys).failure(),
        &["cannot be a key"],
    );

    let bomb = format!(
        "apiVersion: v1\nkind: X\nl0: &l0 x\n{}---\n",
        (0..5).map(alias_level).collect::<String>()
    );
    inject_with_memory_limit("", &bomb).ok();
    assert_mentions(
        &inject_with_memory_limit("", &bomb.repeat(200)).failure(),
        &["aliases make the file too large"],
    );
}

#[test]
fn a_diff_ends_though_nearly_every_line_changes() {
    let mut asked = pod(
        "inject: app, mode: isolated",
        "containers: [{name: app, command: [x]}]",
    );
    asked["spec"]["containers"][0]["env"] = (0..10_000)
        .map(|index| json!({"name": format!("V{index}"), "value": "x"}))
        .collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": vec![asked; 6]});
    assert_mentions(
        &inject_with_memory_limit("--diff", &list.to_string()).ok(),
        &["+      - name: OP_LAUNCH_app_9999_V9999"],
    );
}
