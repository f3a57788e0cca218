//! One fetch for a whole pod.

use serde_json::{Value, json};

use crate::harness::NODE;
use crate::harness::images::SCRATCH;
use crate::harness::install::{Install, MAIN};
use crate::harness::namespace::{RESTRICTED, one_shot_pod};
use crate::support::mock::{Mock, Reply};
use crate::support::resolvers::{Resolver, both};
use crate::support::{key, names, twins};

#[test]
fn random_containers_get_what_secret_key_ref_would_give() {
    for resolver in both(NODE, &twins::references("twins-connect")) {
        let namespace = MAIN.namespace(&format!("twins-{}", resolver.name()));
        namespace.change(&json!({"annotations": {key("env.FROM_CHART"): ""}}));
        for (name, data) in twins::objects() {
            namespace.add(
                "secrets",
                &json!({"metadata": {"name": name}, "stringData": data}),
            );
            namespace.add(
                "configmaps",
                &json!({"metadata": {"name": name}, "data": data}),
            );
        }
        let mut compared = 0;
        for seed in 0..12 {
            let [asked, oracle] = twins::pods(seed, SCRATCH, "/show");
            namespace.add("pods", &oracle);
            assert_eq!(
                names(&namespace.run(&resolver.adapt(&asked))["spec"]["initContainers"]),
                resolver.helpers("op-fetch-app-0")
            );
            namespace.await_success(&format!("oracle-{seed}"));
            for container in names(&asked["spec"]["containers"]) {
                let [asked, oracle] = ["asked", "oracle"]
                    .map(|name| namespace.shown(&format!("{name}-{seed}"), container));
                assert_eq!(
                    (asked.env(), asked.texts("arg")),
                    (oracle.env(), oracle.texts("arg")),
                    "seed {seed}, {container}"
                );
                compared += 1;
            }
        }
        assert!(compared > 18, "{compared}");
    }
}

#[test]
fn three_containers_that_share_21_references_make_one_call_and_see_only_their_own() {
    let namespace = MAIN.namespace("one-call");
    let one_password = Mock::start(NODE, None, |_| Reply::status(200));
    let container = |name: &str| {
        let script =
            "echo $V20 $OWN; find /op ! -type d; cat /op/secrets/..values /proc/self/environ";
        format!(
            "{{name: {name}, command: [sh, -c, '{script}'], env: [{{name: OWN, value: 'op://v/only-{name}/f'}}]}}"
        )
    };
    let settings = format!(
        "inject: '*', mode: isolated, service-account-secret: op, env.HTTPS_PROXY: 'http://{}'",
        one_password.host
    );
    let mut pod = one_shot_pod(
        "three",
        &settings,
        &format!(
            "containers: [{}]",
            ["a", "b", "c"].map(container).join(", ")
        ),
    );
    for index in 0..21 {
        pod["metadata"]["annotations"][key(&format!("env.V{index}"))] =
            format!("op://v/i/f{index}").into();
    }
    let ended = namespace.run(&pod);
    assert_eq!(
        names(&ended["spec"]["initContainers"]),
        ["copy-op-launch", "op-fetch-a"]
    );
    assert_eq!(one_password.requests().len(), 1);
    for name in ["a", "b", "c"] {
        let seen = namespace.log("three", name);
        assert!(
            seen.starts_with(&format!("v.i.f20.s3cret v.only-{name}.f.s3cret\n")),
            "{seen}"
        );
        assert!(
            !seen.replace(&format!("only-{name}"), "").contains("only-") && !seen.contains("t0ken"),
            "{seen}"
        );
        assert_eq!(
            seen.lines().filter(|line| line.starts_with("/op/")).count(),
            2,
            "{seen}"
        );
    }
}

#[test]
fn private_files_belong_to_the_app() {
    for resolver in both(NODE, &["op://v/i/key"]) {
        read_private_files(&MAIN, &resolver);
    }
}

pub fn read_private_files(install: &Install, resolver: &Resolver) {
    let namespace = install.namespace(&format!("private-files-{}", resolver.name()));
    let container = |name: &str| {
        format!(
            "{{name: {name}, image: '{SCRATCH}', args: ['file:/op/secrets/key'], {RESTRICTED}}}"
        )
    };
    let settings = "inject: '*', mode: files, service-account-secret: op, file.key: op://v/i/key, file-mode: '0600'";
    let mut pod = one_shot_pod(
        "private",
        settings,
        &format!(
            "containers: [{}]",
            ["a", "b", "root"].map(container).join(", ")
        ),
    );
    pod["spec"]["securityContext"] = json!({"runAsNonRoot": true, "fsGroup": 2000});
    pod["spec"]["containers"][1]["securityContext"]["runAsUser"] = 1_000_700_000.into();
    let root: &mut Value = &mut pod["spec"]["containers"][2]["securityContext"];
    (root["runAsUser"], root["runAsNonRoot"]) = (0.into(), false.into());
    namespace.run(&resolver.adapt(&pod));
    for (name, uid) in [("a", "1000"), ("b", "1000700000"), ("root", "0")] {
        let shown = namespace.shown("private", name);
        assert_eq!(
            ["file", "owner", "mode"].map(|kind| shown.texts(kind).concat()),
            ["v.i.key.s3cret", uid, "600"]
        );
    }
}
