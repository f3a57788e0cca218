//! Second passes: restored copies, half-injected ones, and other webhooks.

use serde_json::{Value, json};

use crate::support::in_process::TestInjector;
use crate::support::{PROJECT, assert_mentions, items, key, list, names, pod, yaml};

const MODES: [&str; 7] = [
    "mode: run",
    "mode: isolated",
    "mode: files, file.key: op://v/i/f",
    "mode: isolated, resolver: connect, app:connect-secret: c, connect-host: h",
    "mode: files, file.key: op://v/i/f, resolver: connect, app:connect-secret: c, connect-host: h",
    "mode: isolated, file.key: op://v/i/f, refresh: 1h, refresh-signal: HUP",
    "mode: files, file.key: op://v/i/f, refresh: 5s, resolver: connect, app:connect-secret: c, connect-host: h",
];

fn injected(injector: &TestInjector, settings: &str) -> Value {
    let spec = "containers: [{name: app, command: [/app], args: [$(A)], env: [{name: A, value: 'op://v/i/f'}]}]";
    injector.inject(&pod(
        &format!("inject: '*', service-account-secret: op, {settings}"),
        spec,
    ))
}

/// Sorts the lists to whose end a repair appends, so that two pods can be compared.
fn sorted(mut pod: Value) -> Value {
    for pointer in ["/spec/volumes", "/spec/containers/0/volumeMounts"] {
        list(&mut pod, pointer).sort_by_key(Value::to_string);
    }
    for helper in list(&mut pod, "/spec/initContainers") {
        for field in ["env", "volumeMounts"] {
            if let Some(entries) = helper[field].as_array_mut() {
                entries.sort_by_key(Value::to_string);
            }
        }
    }
    pod
}

#[test]
fn every_dropped_part_is_put_back() {
    let injector = TestInjector::new(&[]);
    for mode in MODES {
        let whole = injected(&injector, mode);
        let mut dropped = 0;
        for pointer in [
            "/spec/volumes",
            "/spec/initContainers",
            "/spec/containers/0/volumeMounts",
            "/spec/initContainers/0/volumeMounts",
            "/spec/initContainers/1/volumeMounts",
            "/spec/initContainers/2/volumeMounts",
        ] {
            for index in 0..whole.pointer(pointer).map_or(0, |list| items(list).len()) {
                dropped += 1;
                let mut broken = whole.clone();
                list(&mut broken, pointer).remove(index);
                assert_eq!(
                    sorted(injector.inject(&broken)),
                    sorted(whole.clone()),
                    "{mode}: {pointer}/{index}"
                );
            }
        }
        assert!(dropped >= 4, "{mode}: {dropped}");
    }
}

#[test]
fn a_sidecar_that_would_block_the_start_or_change_the_class_is_mended() {
    let injector = TestInjector::new(&[]);
    let whole = injected(&injector, MODES[6]);
    let mut broken = whole.clone();
    broken["spec"]["initContainers"][1]
        .as_object_mut()
        .unwrap()
        .remove("restartPolicy");
    list(&mut broken, "/spec/initContainers").reverse();
    assert_eq!(injector.inject(&broken), whole);

    let mut resized = whole;
    resized["spec"]["containers"][0]["resources"] = yaml("limits: {cpu: '1', memory: 1Gi}");
    let resources = &injector.inject(&resized)["spec"]["initContainers"][1]["resources"];
    assert_eq!(
        *resources,
        yaml("{limits: {cpu: 50m, memory: 64Mi}, requests: {cpu: 50m, memory: 64Mi}}")
    );
}

#[test]
fn a_copy_that_lost_its_only_token_is_denied() {
    let injector = TestInjector::new(&[]);
    let spec = "containers: [{name: app, command: [/app], env: [{name: OP_SERVICE_ACCOUNT_TOKEN, value: t}]}]";
    let mut broken = injector.inject(&pod("inject: app, mode: isolated", spec));
    list(&mut broken, "/spec/initContainers").pop();
    assert_mentions(
        &injector.denial(&broken),
        &["op-fetch-app", "original manifest"],
    );
}

#[test]
fn a_moved_token_still_beats_an_inherited_one() {
    let injector = TestInjector::new(&[
        "--default=connect-secret=c",
        "--default=connect-host=http://c",
    ]);
    let spec = "containers: [{name: app, command: [/app], envFrom: [{secretRef: {name: s}}], env: [{name: OP_SERVICE_ACCOUNT_TOKEN, value: t}]}]";
    let first = injector.inject(&pod("inject: app, mode: isolated", spec));
    assert_eq!(
        names(&first["spec"]["initContainers"][1]["env"]),
        [
            "OP_LAUNCH_app_0_OP_SERVICE_ACCOUNT_TOKEN",
            "OP_LAUNCH_SPEC_0"
        ]
    );
    assert_eq!(injector.admit(&first).patch, "");
}

#[test]
fn another_webhooks_wrapper_brings_no_second_one() {
    let injector = TestInjector::new(&[]);
    for mode in &MODES[..2] {
        let ours = injected(&injector, mode);
        let words: Vec<&str> = items(&ours["spec"]["containers"][0]["command"])
            .iter()
            .map(|word| word.as_str().unwrap())
            .collect();
        for (command, args) in [
            (
                json!([&["/other", "--"], &words[..]].concat()),
                json!(["$(A)"]),
            ),
            (json!(["/other"]), json!([&words[..], &["$(A)"]].concat())),
            (
                json!(["sh", "-c", format!("exec {}", words.join(" "))]),
                json!([]),
            ),
        ] {
            let mut wrapped = ours.clone();
            wrapped["spec"]["containers"][0]["command"] = command.clone();
            wrapped["spec"]["containers"][0]["args"] = args.clone();
            let again = &injector.inject(&wrapped)["spec"]["containers"][0];
            assert_eq!((&again["command"], &again["args"]), (&command, &args));
            assert_eq!(
                again["env"], ours["spec"]["containers"][0]["env"],
                "what op-launch is told stays"
            );
        }
    }
}

#[test]
fn a_script_that_calls_op_itself_is_still_wrapped() {
    let injected = TestInjector::new(&[]).inject(&pod(
        "inject: app",
        "containers: [{name: app, command: [sh, -c, '/op/bin/op run -- a && b']}]",
    ));
    assert_eq!(
        injected["spec"]["containers"][0]["command"][0],
        "/op/bin/op"
    );
}

#[test]
fn a_container_added_later_is_picked_up_and_runs_after_the_helpers() {
    let injector = TestInjector::new(&[]);
    for (mode, expected) in [
        (MODES[0], &["copy-op-bin", "early"][..]),
        (MODES[1], &["copy-op-launch", "op-fetch-app", "early"]),
    ] {
        let mut grown = injected(&injector, mode);
        list(&mut grown, "/spec/initContainers")
            .insert(0, json!({"name": "early", "command": ["/early"]}));
        let again = injector.inject(&grown);
        assert_eq!(names(&again["spec"]["initContainers"]), expected);
        assert_eq!(
            items(&again["spec"]["initContainers"]).last().unwrap()["command"][3],
            "/early"
        );
        assert_eq!(again["spec"]["containers"], grown["spec"]["containers"]);
        assert_eq!(injector.admit(&again).patch, "");
    }
}

#[test]
fn env_added_later_reaches_the_fetch_container() {
    let injector = TestInjector::new(&[]);
    let mut changed = injected(&injector, MODES[1]);
    let app = list(&mut changed, "/spec/containers/0/env");
    app[0]["value"] = "op://v/i/other".into();
    app.extend([
        json!({"name": "LATE", "value": "x$(A)"}),
        json!({"name": "OP_SERVICE_ACCOUNT_TOKEN", "value": "new"}),
    ]);
    list(&mut changed, "/spec/initContainers/1/env")
        .push(json!({"name": "ONLY_HERE", "value": "kept"}));

    let again = injector.inject(&changed);
    let fetch = &again["spec"]["initContainers"][1]["env"];
    assert_eq!(
        names(&again["spec"]["containers"][0]["env"]),
        ["A", "LATE", "OP_LAUNCH_LAYOUT"]
    );
    let copies = [
        "0_A",
        "1_LATE",
        "2_OP_SERVICE_ACCOUNT_TOKEN",
        "3_OP_LAUNCH_LAYOUT",
    ]
    .map(|rest| format!("OP_LAUNCH_app_{rest}"));
    assert_eq!(
        names(fetch),
        [
            "ONLY_HERE",
            &copies[0],
            &copies[1],
            &copies[2],
            &copies[3],
            "OP_LAUNCH_SPEC_0"
        ]
    );
    assert_eq!(
        [&fetch[1]["value"], &fetch[3]["value"]],
        ["op://v/i/other", "new"]
    );
    assert_eq!(injector.admit(&again).patch, "");
}

#[test]
fn a_restored_pod_keeps_its_mode_when_the_default_changes() {
    let (run, isolated) = (
        TestInjector::new(&[]),
        TestInjector::new(&["--default=mode=isolated"]),
    );
    let answer = isolated.admit(&injected(&run, ""));
    assert_eq!(answer.patch, "");
    assert_mentions(&answer.warnings[0], &["already injected in mode run"]);
    assert_eq!(run.admit(&injected(&isolated, "")).patch, "");

    let mut asked = injected(&run, "");
    asked["metadata"]["annotations"][key("mode")] = "isolated".into();
    assert_mentions(
        &run.denial(&asked),
        &["already injected in mode run", "original manifest"],
    );
}

/// These files are never regenerated: they are pods as released versions left them.
#[test]
fn stored_pods_need_no_change() {
    let injector = TestInjector::new(&[]);
    for version in [
        "run-v1",
        "isolated-v1",
        "files-v1",
        "isolated-v2",
        "recorded-v2",
    ] {
        let answer = injector.admit(&yaml(
            &std::fs::read_to_string(format!("{PROJECT}/tests/stored/pod-{version}.yaml")).unwrap(),
        ));
        assert_eq!((answer.denial, &*answer.patch), (None, ""), "{version}");
    }
}

/// Their `op-launch` makes no passwd file, and knows only the flags of its day.
#[test]
fn a_stored_pod_that_lost_its_fetch_gets_one_that_its_image_can_run() {
    let injector = TestInjector::new(&[]);
    let mut stored = yaml(include_str!("../../../../tests/stored/pod-files-v1.yaml"));
    let mut lost = list(&mut stored, "/spec/initContainers").pop().unwrap();
    lost["securityContext"]
        .as_object_mut()
        .unwrap()
        .remove("seccompProfile");
    let repaired = injector.inject(&stored);
    assert_eq!(repaired["spec"]["initContainers"][1], lost);
}

#[test]
fn a_lost_token_is_not_replaced_silently() {
    let injector = TestInjector::new(&["--default=service-account-secret=other"]);
    let spec = "containers: [{name: app, command: [/app], env: [{name: OP_SERVICE_ACCOUNT_TOKEN, value: t}]}]";
    let mut broken = injector.inject(&pod("inject: app, mode: isolated", spec));
    list(&mut broken, "/spec/initContainers").clear();
    assert_mentions(
        &injector.admit(&broken).warnings.concat(),
        &["its token went", "original manifest"],
    );
}

fn app_with_uid_1000(name: &str) -> String {
    format!("{{name: {name}, command: [/app], securityContext: {{runAsUser: 1000}}}}")
}

#[test]
fn a_fetch_follows_the_uid_that_must_own_its_files() {
    let injector = TestInjector::new(&[]);
    let settings = "inject: '*', service-account-secret: op, mode: files, file.key: op://v/i/f, file-mode: '0600'";
    let mut changed = injector.inject(&pod(
        settings,
        &format!(
            "containers: [{}, {}]",
            app_with_uid_1000("a"),
            app_with_uid_1000("b")
        ),
    ));
    changed["spec"]["containers"][0]["securityContext"]["runAsUser"] = 2000.into();
    assert_mentions(&injector.denial(&changed), &["\"a\"", "its uid changed"]);

    changed["spec"]["containers"][1]["securityContext"]["runAsUser"] = 2000.into();
    let again = injector.inject(&changed);
    assert_eq!(
        again["spec"]["initContainers"][1]["securityContext"]["runAsUser"],
        2000
    );
    assert_eq!(injector.admit(&again).patch, "");
}

#[test]
fn a_copy_without_one_container_and_its_volume_is_still_valid() {
    let injector = TestInjector::new(&[]);
    let spec = "containers: [{name: a, command: [/a]}, {name: b, command: [/b]}]";
    let mut fewer = injector.inject(&pod(
        "inject: '*', service-account-secret: op, mode: isolated",
        spec,
    ));
    list(&mut fewer, "/spec/containers").pop();
    list(&mut fewer, "/spec/volumes").retain(|volume| volume["name"] != "op-secrets-b");
    let spec = &injector.inject(&fewer)["spec"];
    let mounted = names(&spec["initContainers"][1]["volumeMounts"]);
    assert!(mounted.contains(&"op-secrets-a"), "{spec}");
    assert!(
        mounted
            .iter()
            .all(|name| names(&spec["volumes"]).contains(name)),
        "{spec}"
    );
}
