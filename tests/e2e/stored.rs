//! Pods that an earlier release injected, created again.

use std::fs;

use serde_json::{Value, json};

use crate::harness::REGISTRY;
use crate::harness::images::{APP, FIRST_RELEASE, LENIENT_OP, SCRATCH};
use crate::harness::install::MAIN;
use crate::support::{PROJECT, items, key, names, yaml};

/// The golden inputs `format-1-*` that have a fetch, and that are not denied.
const COPIES: [&str; 13] = [
    "whole-isolated",
    "lost-volumes",
    "lost-mounts",
    "lost-installer",
    "lost-fetch",
    "lost-all-helpers",
    "lost-wrapper",
    "lost-layout",
    "helpers-swapped",
    "env-added",
    "env-from-added",
    "container-added",
    "wrapped-again",
];

/// The golden input of this name, rewritten to use programs and images that exist in the cluster.
fn runnable(name: &str) -> Value {
    let mut text =
        fs::read_to_string(format!("{PROJECT}/tests/golden/format-1-{name}.yaml")).unwrap();
    let op_image = format!("1password/op:{LENIENT_OP}");
    for (written, real) in [
        ("localhost/op-injector:0.1.0", FIRST_RELEASE),
        ("1password/op:2", &op_image),
        ("$(STAGE)", "prod"),
        ("/other", "/bin/env"),
        ("/app", "/show"),
        ("/web", "/show"),
        ("/early", "/show"),
    ] {
        text = text.replace(written, real);
    }
    let mut pod = yaml(&text);
    pod["spec"]["restartPolicy"] = "Never".into();
    for list in ["containers", "initContainers"] {
        let containers = pod["spec"]
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for container in containers.filter(|container| container["image"] == container["name"]) {
            container["image"] = APP.into();
        }
    }
    pod
}

#[test]
fn pods_of_format_1_run_with_their_own_op_launch_whole_or_damaged() {
    let namespace = MAIN.namespace("format-1");
    namespace
        .change(&json!({"annotations": {key("env.FROM_CHART"): "", key("version"): LENIENT_OP}}));
    namespace.add(
        "configmaps",
        &json!({"metadata": {"name": "c"}, "data": {"IMPORTED": "op://v/i/imported"}}),
    );
    namespace.add(
        "secrets",
        &json!({"metadata": {"name": "late"}, "stringData": {"IMPORTED": "op://v/i/imported"}}),
    );
    let mut arguments_checked = 0;
    for name in COPIES {
        let pod = runnable(name);
        let ended = namespace.run(&pod);
        let shown = namespace.shown(&format!("format-1-{name}"), "app");
        assert!(
            shown.env()["A"] == "v.i.a.s3cret" && !shown.texts("env").concat().contains("op://"),
            "{name}"
        );
        assert!(
            shown.texts("arg")[1..]
                .iter()
                .all(|word| word == "v.i.a.s3cret"),
            "{name}"
        );
        arguments_checked += shown.texts("arg").len() - 1;

        let installer = items(&ended["spec"]["initContainers"])
            .iter()
            .find(|helper| helper["name"] == "copy-op-launch");
        let had_installer = names(&pod["spec"]["initContainers"]).contains(&"copy-op-launch");
        let expected = if had_installer {
            FIRST_RELEASE.into()
        } else {
            format!("{REGISTRY}/op-injector:dev")
        };
        assert_eq!(installer.unwrap()["image"], expected, "{name}");
    }
    assert!(arguments_checked >= 6, "{arguments_checked}");
}

/// The layout and the names in this file are as the first release wrote them.
#[test]
fn a_pod_of_format_1_runs_with_todays_op_launch() {
    let namespace = MAIN.namespace("stored");
    namespace.add(
        "configmaps",
        &json!({"metadata": {"name": "settings"}, "data": {"HOST": "db"}}),
    );
    let text = include_str!("../stored/pod-isolated-v1.yaml").replace(
        "localhost/op-injector:0.1.0",
        &format!("{REGISTRY}/op-injector:dev"),
    );
    let mut pod = yaml(
        &text
            .replace("image: app", &format!("image: {SCRATCH}"))
            .replace("- /app\n", "- /show\n"),
    );
    pod["spec"]["containers"]
        .as_array_mut()
        .unwrap()
        .truncate(1);
    (pod["spec"]["restartPolicy"], pod["metadata"]["labels"]) =
        ("Never".into(), json!({"skip": "true"}));
    namespace.run(&pod);
    let shown = namespace.shown("isolated", "app");
    assert_eq!(
        [&shown.env()["URL"], &shown.texts("arg")[1]],
        [
            "postgres://app:prod.db.password.s3cret@db/app",
            "--password=prod.db.password.s3cret"
        ]
    );
}
