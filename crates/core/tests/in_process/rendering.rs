//! How pods with `render-volumes` are admitted and repaired.

use serde_json::{Value, json};

use crate::support::in_process::TestInjector;
use crate::support::{assert_mentions, items, key, names, pod, yaml};

const VOLUMES: &str =
    "volumes: [{name: creds, secret: {secretName: s}}, {name: conf, configMap: {name: c}}]";
const MOUNTS: &str =
    "volumeMounts: [{name: creds, mountPath: /creds}, {name: conf, mountPath: /conf}]";
const RENDERED: &str = "render-volumes: 'creds, conf'";

fn asking(settings: &str, fields: &str) -> Value {
    pod(
        &format!("inject: '*', mode: isolated, service-account-secret: op, {settings}"),
        &format!("{{{VOLUMES}, containers: [{{name: app, command: [/app], {fields}}}]}}"),
    )
}

#[test]
fn a_denial_says_where_an_inherited_list_comes_from() {
    let mut asked = asking("", MOUNTS);
    asked["spec"]["volumes"][1] = json!({"name": "conf", "emptyDir": {}});
    let denial = TestInjector::new(&["--default=render-volumes=conf"]).denial(&asked);
    assert_mentions(
        &denial,
        &["\"conf\" cannot be rendered", "default \"render-volumes\""],
    );
}

#[test]
fn a_copy_of_the_pod_stays_rendered_whatever_it_has_lost() {
    let injector = TestInjector::new(&[]);
    for settings in [RENDERED, "render-volumes: none"] {
        let whole = injector.inject(&asking(settings, MOUNTS));
        let mut copy = whole.clone();
        copy["metadata"]["annotations"]
            .as_object_mut()
            .unwrap()
            .remove(&key("render-volumes"));
        assert_eq!(injector.admit(&copy).patch, "");
        if settings == RENDERED {
            copy["spec"]["initContainers"].as_array_mut().unwrap().pop();
            copy["spec"]["volumes"]
                .as_array_mut()
                .unwrap()
                .retain(|volume| volume["name"] != "op-rendered-app");
            let mended = injector.inject(&copy);
            assert_eq!(
                mended["spec"]["initContainers"],
                whole["spec"]["initContainers"]
            );
            assert!(names(&mended["spec"]["volumes"]).contains(&"op-rendered-app"));
            copy["spec"]["volumes"].as_array_mut().unwrap().remove(0);
            assert_mentions(&injector.denial(&copy), &["\"creds\" cannot be rendered"]);
        }
    }
}

#[test]
fn a_container_that_clones_the_mounts_waits_for_the_fetch_and_gets_a_warning() {
    let injector = TestInjector::new(&[]);
    let mut edited = injector.inject(&asking(RENDERED, MOUNTS));
    let mounts = items(&edited["spec"]["containers"][0]["volumeMounts"])[..2].to_vec();
    edited["spec"]["initContainers"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({"name": "clone", "volumeMounts": mounts}));
    let answer = injector.admit(&edited);
    assert_eq!(
        names(&answer.pod["spec"]["initContainers"]),
        ["copy-op-launch", "op-fetch-app", "clone"]
    );
    assert_mentions(
        &answer.warnings.concat(),
        &["\"clone\"", "another container's secrets"],
    );
}

#[test]
fn a_pod_of_the_first_release_is_not_told_what_its_image_would_ignore() {
    let mut stored = yaml(include_str!(
        "../../../../tests/stored/pod-isolated-v1.yaml"
    ));
    let inheriting = TestInjector::new(&[
        "--default=render-volumes=a",
        "--default=env-from-item=op://v/i",
    ])
    .admit(&stored);
    assert_eq!((&*inheriting.patch, inheriting.warnings.len()), ("", 2));
    stored["metadata"]["annotations"][key("files-from-item")] = "op://v/i".into();
    assert_mentions(
        &TestInjector::new(&[]).denial(&stored),
        &["files-from-item", "original manifest"],
    );
}
